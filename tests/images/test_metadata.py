"""A file is contained in another only if nothing besides its pixels would be lost with it."""

import io
import pickle
import struct
import time
import zlib

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, PngImagePlugin, TiffImagePlugin

import pictures
from knnrs.images.metadata import Metadata, read_metadata

SCENE = Image.fromarray(pictures.scene(1, (96, 64)))
OTHER, THIRD = SCENE.rotate(180), SCENE.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
FORMATS = ["JPEG", "PNG", "WEBP", "GIF", "TIFF", "BMP", "AVIF", "HEIF", "JPEG2000", "PPM"]
WITH_EXIF = ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"]
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
SWAPPED = SRGB.replace(b"rXYZ", b"....").replace(b"gXYZ", b"rXYZ").replace(b"....", b"gXYZ")
CLIP = b"\0\0\0\x10ftypmp42\0\0\0\0\0\0\0\x10mdat12345678"


def saved(format="JPEG", image=SCENE, **options):
    file = io.BytesIO()
    if format == "HEIF":
        heif = pytest.importorskip("pillow_heif").from_pillow(image)
        for frame in options.pop("append_images", ()):
            heif.add_from_pillow(frame)
        heif.save(file, **options)
    else:
        image.copy().save(file, format, **options)
    return file.getvalue()


def read(data):
    return read_metadata(io.BytesIO(data))


def lost(member, keeper=None):
    return read(member).lacking_in(Metadata() if keeper is None else read(keeper))


def exif(order="<", gps=True, time="2020:01:02 03:04:05", fields=()):
    tags = Image.Exif()
    tags.endian = order
    tags[0x010F] = "Acme"
    tags.get_ifd(0x8769).update({0x9003: time, 0x829A: TiffImagePlugin.IFDRational(1, 250), **dict(fields)})
    if gps:
        tags.get_ifd(0x8825).update({1: "N", 2: (1.0, 2.0, 3.5)})
    return tags.tobytes()


def directory(*entries, following=0, tail=b""):
    """An EXIF block of one directory, from (number, type, count, value or offset)."""
    table = b"".join(struct.pack("<HHII", *entry) for entry in entries)
    return (
        b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + table + struct.pack("<I", following) + tail
    )


def xmp(body="", attributes=""):
    return (
        '<x:xmpmeta xmlns:x="adobe:ns:meta/" x:xmptk="A toolkit">'
        '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about="" '
        'xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:dc="http://purl.org/dc/elements/1.1/" '
        f'xmlns:tiff="http://ns.adobe.com/tiff/1.0/" {attributes}>{body}</rdf:Description>'
        "</rdf:RDF></x:xmpmeta>"
    ).encode()


def array(name, kind, *items):
    return f"<{name}><rdf:{kind}>{''.join(f'<rdf:li>{i}</rdf:li>' for i in items)}</rdf:{kind}></{name}>"


def segment(marker, payload):
    return bytes([0xFF, marker]) + struct.pack(">H", len(payload) + 2) + payload


def chunk(name, payload):
    return struct.pack(">I", len(payload)) + name + payload + struct.pack(">I", zlib.crc32(name + payload))


def box(name, payload):
    return struct.pack(">I", len(payload) + 8) + name + payload


def resource(number, value):
    return b"8BIM" + struct.pack(">HHI", number, 0, len(value)) + value + bytes(len(value) % 2)


def datasets(*pairs):
    return b"".join(struct.pack(">BBBH", 0x1C, 2, number, len(value)) + value for number, value in pairs)


def insert(data, place, more):
    return data[:place] + more + data[place:]


def jpeg_with(*segments):
    return insert(saved(), 2, b"".join(segments))


def png_with(*chunks):
    return insert(saved("PNG"), -12, b"".join(chunks))


def webp_with(name, payload):
    body = saved("WEBP")[8:] + name + struct.pack("<I", len(payload)) + payload + bytes(len(payload) % 2)
    return b"RIFF" + struct.pack("<I", len(body)) + body


def gif_with(label, *blocks):
    return insert(
        saved("GIF"), -1, bytes([0x21, label]) + b"".join(bytes([len(b)]) + b for b in blocks) + b"\0"
    )


def raw_profile(name, block):
    text = b"\n%s\n%8d\n%s\n" % (name, len(block), block.hex("\n", 36).encode())
    return chunk(b"zTXt", b"Raw profile type " + name + b"\0\0" + zlib.compress(text))


def animation(format, *frames, **options):
    return saved(format, save_all=True, append_images=[frame.copy() for frame in frames], **options)


def plain_bmp_with_alpha():
    """As programs wrote it before BMP had masks, which Pillow now uses."""
    pixels = Image.merge("RGBA", [*SCENE.split(), SCENE.convert("L")]).tobytes("raw", "BGRA")
    header = struct.pack("<IiiHHII16x", 40, *SCENE.size, 1, 32, 0, len(pixels))
    return b"BM" + struct.pack("<III", 54 + len(pixels), 0, 54) + header + pixels


@pytest.mark.parametrize("mode", ["RGB", "L", "RGBA"])
@pytest.mark.parametrize("format", FORMATS)
def test_a_bare_save_by_pillow_has_no_tags(format, mode):
    if (format, mode) != ("JPEG", "RGBA"):
        assert read(saved(format, SCENE.crop((0, 0, 95, 63)).convert(mode))) == Metadata()


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".webp", ".tif", ".bmp", ".jp2", ".ppm"])
def test_a_bare_save_by_opencv_has_no_tags(suffix):
    assert lost(cv2.imencode(suffix, np.asarray(SCENE))[1].tobytes()) == ()


@pytest.mark.parametrize(
    ("format", "options"),
    [
        ("JPEG", {"progressive": True, "restart_marker_rows": 1}),
        ("JPEG", {"dpi": (72, 72), "keep_rgb": True}),
        ("JPEG", {"comment": "CREATOR: gd-jpeg v1.0 (using IJG JPEG v80), quality = 90\n"}),
        ("JPEG", {"comment": "Lavc59.37.100\0"}),
        ("JPEG", {"exif": directory((0x0112, 3, 1, 6), (0x0131, 2, 4, 0x414141), (0xA001, 3, 1, 1))}),
        ("JPEG", {"xmp": xmp(attributes='xmp:CreatorTool="Paint" tiff:Orientation="6" xmp:Rating="0"')}),
        ("PNG", {"dpi": (96, 96)}),
        ("TIFF", {"big_tiff": True}),
        ("TIFF", {"compression": "jpeg"}),
        ("JPEG2000", {"no_jp2": True, "tile_size": (32, 32)}),
        ("HEIF", {"thumbnails": [32]}),
        ("HEIF", {"tile_size": 64}),
    ],
)
def test_what_any_save_rewrites_is_no_tag(format, options):
    assert lost(saved(format, **options)) == ()


def test_the_chunks_that_imagemagick_always_writes_are_no_tags():
    standard = png_with(
        chunk(b"gAMA", struct.pack(">I", 45455)),
        chunk(b"cHRM", struct.pack(">8I", 31270, 32900, 64000, 33000, 30000, 60000, 15000, 6000)),
        chunk(b"bKGD", b"\0\xff" * 3),
        chunk(b"tIME", bytes(7)),
        chunk(b"tEXt", b"date:create\x002020-01-02"),
        chunk(b"tEXt", b"Software\0Paint"),
        chunk(b"cICP", bytes([1, 13, 0, 1])),
    )
    assert lost(standard) == ()


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (lambda: saved(comment="Created with GIMP, for Anna"), "a comment"),
        (lambda: saved(dpi=(600, 600)), "a density of 600 dpi"),
        (lambda: saved("TIFF", software="a setting; " * 50), "EXIF tags"),
        (lambda: saved() + CLIP, "a video clip"),
        (lambda: saved() + b"Image_UTC_Data123SEFT", "a Samsung trailer"),
        (lambda: saved() + saved(), "an embedded image"),
        (lambda: saved("AVIF") + box(b"mpvd", CLIP), "a video clip"),
        (lambda: jpeg_with(segment(0xE9, b"?")), "an unknown APP9 segment"),
        (lambda: jpeg_with(segment(0xE1, b"FLIR\0...")), "a thermal image"),
        (lambda: jpeg_with(segment(0xFE, b""), b"stray"), "data between segments"),
        (lambda: jpeg_with(segment(0xED, b"Photoshop 3.0\0" + resource(2000, b"path"))), "a clipping path"),
        (lambda: png_with(chunk(b"gAMA", struct.pack(">I", 100_000))), "a gamma"),
        (lambda: png_with(chunk(b"bKGD", bytes(6))), "a background colour"),
        (lambda: png_with(chunk(b"cICP", bytes([9, 16, 0, 1]))), "a colour profile"),
        (lambda: png_with(chunk(b"pHYs", struct.pack(">IIB", 1, 2, 0))), "a pixel aspect ratio"),
        (lambda: png_with(chunk(b"tEXt", b"parameters\0a prompt")), 'the text "parameters"'),
        (lambda: png_with(chunk(b"tEXt", b"\x1b[2J" + b"k" * 70 + b"\0x")), f'the text "?[2J{"k" * 20}"'),
        (lambda: png_with(chunk(b"tIME", bytes(7)), chunk(b"IDAT", b"more")), "an unknown IDAT chunk"),
        (lambda: png_with(chunk(b"tIME", bytes(7))[:-1] + b"?"), "unreadable tIME chunk"),
        (lambda: saved("TIFF", SCENE.convert("RGBX")), "extra channels"),
        (plain_bmp_with_alpha, "extra channels"),
        (lambda: saved("HEIF", color_primaries=9, transfer_characteristics=16), "a colour profile"),
        (lambda: b"P2 # of the cellar\n2 1 255\n1 2\n", "a comment"),
        (lambda: b"P1 2 1 01\nP1 2 1 10\n", "data after the picture"),
        (lambda: b"no picture", "unreadable data"),
    ],
)
def test_content_is_named_and_is_contained_only_in_its_like(data, words):
    assert lost(data()) == lost(data(), saved()) == (words,)
    assert lost(data(), data()) == lost(saved(), data()) == ()


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("format", WITH_EXIF)
def test_exif_is_compared_tag_by_tag_across_formats(format, order):
    original, export = saved(exif=exif()), saved(format, exif=exif(order))
    assert lost(export, original) == lost(original, export) == ()
    assert lost(export, saved(exif=exif(gps=False))) == ("GPS",)
    assert lost(export, saved(exif=exif(time="2020:01:02 04:04:05"))) == ("the time it was taken",)
    assert lost(export) == ("GPS", "the time it was taken", "camera settings")


def test_exif_that_pillow_would_skip_is_content():
    keeper = saved(exif=directory((0x010F, 2, 2, 0x41)))
    for entry in [(0x9999, 99, 1, 7), (0x9999, 7, 100, 5000)]:
        member = saved(exif=directory(entry, (0x010F, 2, 2, 0x41)))
        assert lost(member, keeper) == ("unreadable EXIF",)
        assert lost(keeper, member) == ()
    assert lost(saved(exif=directory((0x010F, 2, 2, 0x41), tail=b"more")), keeper) == (
        "unreferenced EXIF data",
    )


def test_the_exif_thumbnail_is_no_tag():
    second = directory((0x0201, 4, 1, 44), (0x0202, 4, 1, 9), tail=b"thumbnail")[14:]
    assert lost(saved(exif=directory(following=14, tail=second))) == ()


def test_a_maker_note_may_move_but_not_change():
    def with_note(offset, value):
        note = struct.pack("<HHHIII", 1, 6, 2, len(value), offset, 0) + value
        return saved(exif=exif(fields={0x927C: note}))

    assert lost(with_note(500, b"a long lens"), with_note(900, b"a long lens")) == ()
    assert lost(with_note(500, b"a long lens"), with_note(500, b"a wide lens")) == ("maker notes",)


def test_a_focal_length_may_be_rounded_as_exiftool_does():
    precise, rounded, other = (saved(exif=exif(fields={0x920A: length})) for length in (21.3125, 21.3, 21.4))
    assert lost(rounded, precise) == ()
    assert lost(other, precise) == ("camera settings",)


def test_xmp_is_compared_by_meaning_across_formats():
    original = saved(xmp=xmp(array("dc:subject", "Bag", "cat", "dog"), 'xmp:Rating="5"'))
    respelt = xmp("\n <xmp:Rating>5</xmp:Rating>" + array("dc:subject", "Seq", "dog"))
    respelt = b"<?xpacket begin='' id='W'?>" + respelt.replace(b"dc", b"core").replace(b"org/core", b"org/dc")
    exports = [
        *(saved(format, xmp=respelt) for format in ("JPEG", "WEBP", "AVIF", "HEIF")),
        saved("TIFF", tiffinfo={700: respelt}),
        png_with(chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(respelt))),
        insert(
            saved("GIF"), -1, b"!\xff\x0bXMP DataXMP" + respelt + b"\1" + bytes(range(255, -1, -1)) + b"\0"
        ),
        saved("JPEG2000") + box(b"uuid", bytes.fromhex("be7acfcb97a942e89c71999491e3afac") + respelt),
    ]
    for export in exports:
        assert lost(export) == ("5 stars", "keywords")
        assert lost(export, original) == ()
        assert lost(original, export) == ("keywords",)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (array("dc:creator", "Seq", "A", "B"), array("dc:creator", "Seq", "B", "A")),
        ('<dc:x dc:a="1" dc:b="2"/>', '<dc:x dc:a="2" dc:b="1"/>'),
        ('<dc:x xml:lang="de">Gift</dc:x>', '<dc:x xml:lang="en">Gift</dc:x>'),
        ('<dc:x rdf:resource="a"/>', '<dc:x rdf:resource="b"/>'),
        ("<!-- one -->", "<!-- two -->"),
        ("loose text", "other text"),
        ("<unclosed>", "<open>"),
        ("<tiff:XResolution>600/1</tiff:XResolution>", "<tiff:XResolution>72/1</tiff:XResolution>"),
    ],
)
def test_xmp_that_differs_is_not_contained(one, other):
    assert lost(saved(xmp=xmp(one)), saved(xmp=xmp(other)))


def test_extended_xmp_is_joined():
    packet = xmp(attributes='xmp:Rating="1"')
    head = b"http://ns.adobe.com/xmp/extension/\0" + b"A" * 32 + struct.pack(">I", len(packet))
    pieces = [segment(0xE1, head + struct.pack(">I", at) + packet[at : at + 200]) for at in (200, 0)]
    assert lost(jpeg_with(*pieces)) == ("1 star",)


def test_iptc_is_compared_dataset_by_dataset():
    block = resource(0x0404, datasets((25, b"cat"), (25, "café".encode()), (120, b"At home")))
    original = jpeg_with(segment(0xED, b"Photoshop 3.0\0" + block + resource(0x0425, b"a digest")))
    export = png_with(raw_profile(b"iptc", datasets((0, b"\0\4"), (25, "café".encode("latin-1")))))
    assert lost(export, original) == ()
    assert lost(original, export) == ("keywords", "a caption")


def test_texts_that_repeat_a_files_own_exif_and_xmp_are_no_tags():
    packet = xmp("<xmp:Rating>5</xmp:Rating>")
    original = saved(exif=exif(), xmp=packet)
    repeats = [b"exif:Make\0Acme", b"exif:ExposureTime\x001/250", b"xmp:Rating\x005"]
    texts = [chunk(b"tEXt", text) for text in repeats]
    blocks = [raw_profile(b"exif", exif()), raw_profile(b"xmp", packet)]
    assert lost(png_with(*texts, *blocks), original) == ()
    assert len(lost(png_with(*texts), original)) == 3
    assert lost(png_with(chunk(b"tEXt", b"exif:Make\0Other"), *blocks), original) == ('the text "exif:Make"',)


def test_comments_and_densities_are_contained_across_formats():
    original = saved(comment="Anna", dpi=(300, 300))
    text = PngImagePlugin.PngInfo()
    text.add_text("Comment", "Anna", zip=True)
    exports = [saved(format, comment=b"Anna") for format in ("GIF", "JPEG2000")] + [
        saved("PNG", pnginfo=text)
    ]
    for export in exports + [saved(format, dpi=(300, 300)) for format in ("PNG", "TIFF", "BMP")]:
        assert len(lost(export)) == 1
        assert lost(export, original) == ()


@pytest.mark.parametrize("format", WITH_EXIF)
def test_any_profile_but_srgb_is_content(format):
    assert lost(saved(format, icc_profile=SRGB)) == ()
    assert lost(saved(format, icc_profile=SWAPPED), saved(icc_profile=SRGB)) == ("a colour profile",)
    assert lost(saved(format, icc_profile=SWAPPED), saved(icc_profile=SWAPPED)) == ()


def test_a_damaged_profile_is_content_and_a_long_one_is_joined():
    assert lost(saved(icc_profile=SRGB[:200])) == ("a colour profile",)
    long = SWAPPED + bytes(range(256)) * 600
    assert lost(saved("PNG", icc_profile=long), saved(icc_profile=long)) == ()


@pytest.mark.parametrize("format", ["PNG", "WEBP", "GIF", "TIFF", "AVIF", "HEIF"])
def test_further_frames_are_contained_only_in_the_same_frames(format):
    member = animation(format, OTHER, THIRD)
    words = ("2 more pages" if format == "TIFF" else "2 more frames",)
    for keeper in (saved(format), animation(format, OTHER), animation(format, THIRD, OTHER)):
        assert lost(member, keeper) == words
    assert lost(member, member + b"a trailer") == lost(saved(format), member) == ()


@pytest.mark.parametrize("format", ["PNG", "WEBP", "GIF"])
def test_the_timing_of_frames_is_content(format):
    assert lost(animation(format, OTHER, duration=50), animation(format, OTHER, duration=90)) == (
        "1 more frame",
    )


def test_the_images_of_an_mpo_are_known_by_their_bytes():
    member = animation("MPO", OTHER)
    assert lost(member, saved()) == lost(member, animation("MPO", THIRD)) == ("an embedded image",)
    assert lost(member, insert(member, 2, segment(0xFE, b"moves every offset"))) == ()
    assert lost(member + CLIP, member) == ("a video clip",)
    gain_map = OTHER.copy()
    gain_map.encoderinfo = {"xmp": xmp(attributes='xmlns:g="http://ns.adobe.com/hdr-gain-map/1.0/"')}
    assert lost(saved("MPO", save_all=True, append_images=[gain_map])) == ("a gain map",)


def tiled_heic(role, more=b""):
    """Grid 1 of tiles 2 and 3, and its auxiliary grid 4 of tiles 5 and 6. Nothing here would decode."""
    types = [b"grid", b"hvc1", b"hvc1"] * 2
    entries = [box(b"infe", struct.pack(">B3xH2x4sx", 2, n, type)) for n, type in enumerate(types, 1)]
    places = [struct.pack(">H2xHII", n, 1, 24 + 4 * (n - 1), 4) for n in range(1, 7)]
    links = [(b"dimg", 1, 2, 2, 3), (b"dimg", 4, 2, 5, 6), (b"auxl", 4, 1, 1)]
    references = [box(name, struct.pack(f">{len(ids)}H", *ids)) for name, *ids in links]
    properties = box(b"ipco", box(b"auxC", bytes(4) + role + b"\0"))
    tables = [
        box(b"pitm", struct.pack(">4xH", 1)),
        box(b"iinf", struct.pack(">4xH", 6) + b"".join(entries)),
        box(b"iloc", struct.pack(">4xBxH", 0x44, 6) + b"".join(places)),
        box(b"iref", bytes(4) + b"".join(references)),
        box(b"iprp", properties + box(b"ipma", struct.pack(">4xIHBB", 1, 4, 1, 1))),
    ]
    media = box(b"mdat", bytes(range(1, 25)) + more)
    return box(b"ftyp", b"heic" + bytes(4)) + media + box(b"meta", bytes(4) + b"".join(tables))


def test_a_tiled_heic_with_alpha_is_one_still_picture():
    assert lost(tiled_heic(b"urn:mpeg:hevc:2015:auxid:1")) == ()
    assert lost(tiled_heic(b"urn:mpeg:hevc:2015:auxid:1", b"of no item")) == ("unreferenced data",)


def test_an_auxiliary_image_is_known_by_all_its_tiles():
    member = tiled_heic(b"urn:mpeg:hevc:2015:auxid:2")
    assert lost(member, member.replace(bytes([23, 24]), b"..")) == ("a depth map",)
    assert lost(member, member.replace(bytes([11, 12]), b"..")) == ()


def test_pixels_outside_a_heics_crop_are_content():
    data = saved("HEIF", SCENE.resize((201, 141)))
    width = data.index(b"clap") + 4
    assert lost(data[:width] + struct.pack(">II", 50, 1) + data[width + 8 :]) == ("pixels outside its crop",)


def test_a_segment_between_scans_is_found():
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (400, 400, 3), np.uint8))
    data = saved(image=noise, progressive=True, quality=95)
    assert lost(insert(data, data.rindex(b"\xff\xda"), segment(0xFE, b"late"))) == ("a comment",)


@pytest.mark.parametrize("format", FORMATS)
def test_a_trailer_of_zeros_is_padding(format):
    assert lost(saved(format) + bytes(101)) == ()


def test_metadata_is_small_and_picklable():
    metadata = read(saved(exif=exif()) + CLIP * 100_000)
    assert len(pickle.dumps(metadata)) < 1000
    assert pickle.loads(pickle.dumps(metadata)) == metadata


@pytest.mark.parametrize(
    "data",
    [
        lambda: png_with(*[chunk(b"zTXt", b"k\0\0" + zlib.compress(bytes(10**7)))] * 300),
        lambda: saved(exif=directory((0x8769, 4, 1, 8))),
        lambda: directory(following=8)[6:],
        lambda: directory(*[(n, 7, 700_000, 0) for n in range(60_000)])[6:],
        lambda: saved(xmp=b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>'),
        lambda: webp_with(b"XMP ", b"<a>" * 100_000 + b"</a>" * 100_000),
        lambda: webp_with(b"XMP ", b'<a xmlns="' + b"n" * 10**6 + b'">' + b"<b/>" * 10**5 + b"</a>"),
        lambda: saved()[:-2] + b"\xff" * 10**6,
    ],
)
def test_loops_and_bombs_are_unreadable_content(data):
    data, start = data(), time.process_time()
    assert any(words.startswith("unreadable") for words in lost(data))
    assert time.process_time() - start < 5


def rich(format):
    options = {"exif": exif(), "xmp": xmp(array("dc:subject", "Bag", "cat")), "icc_profile": SWAPPED}
    if format in ("BMP", "JPEG2000", "PPM"):
        return saved(format)
    return animation("MPO" if format == "JPEG" else format, OTHER, **options)


@pytest.mark.parametrize("format", FORMATS)
def test_a_damaged_file_never_raises(format):
    whole = rich(format)
    places = st.integers(0, min(len(whole) - 1, 1500)) | st.integers(0, len(whole) - 1)

    @settings(max_examples=150)
    @given(st.dictionaries(places, st.integers(0, 255), max_size=8), st.none() | places)
    def check(changes, length):
        data = bytes(changes.get(place, byte) for place, byte in enumerate(whole[:length]))
        metadata = read(data)
        assert metadata.lacking_in(metadata) == ()
        assert all(words.isprintable() and len(words) < 60 for words in metadata.lacking_in(Metadata()))

    check()


PAYLOADS = st.binary(min_size=1, max_size=200).filter(lambda payload: payload.strip(b"\0\xff \t\r\n\v\f"))
NAMES = st.text("abcdefghijklmnopqrstuvwxyz", min_size=3, max_size=3).map(lambda name: b"q" + name.encode())


@pytest.mark.parametrize("format", FORMATS)
def test_any_trailer_is_lacking_in_the_original(format):
    originals = [saved(format), rich(format)]

    @given(st.sampled_from(originals), PAYLOADS)
    def check(original, trailer):
        assert lost(original + trailer, original)

    check()


@given(st.sampled_from([*range(0xE0, 0xF0), 0xFE]), PAYLOADS, st.data())
def test_any_segment_is_lacking_in_the_original(marker, payload, data):
    original = saved(progressive=True, exif=exif())
    places = [place for place in range(len(original)) if original[place : place + 2] == b"\xff\xda"]
    place = data.draw(st.sampled_from([2, *places, len(original) - 2]))
    assert lost(insert(original, place, segment(marker, payload)), original)


@given(NAMES, PAYLOADS)
def test_any_chunk_or_extension_is_lacking_in_the_original(name, payload):
    assert lost(png_with(chunk(name, payload)), saved("PNG"))
    assert lost(insert(saved("PNG"), 33, chunk(name, payload)), saved("PNG"))
    assert lost(webp_with(name, payload), saved("WEBP"))
    assert lost(gif_with(0xFF, name.ljust(11), payload), saved("GIF"))
    assert lost(gif_with(0x01, payload), saved("GIF"))


@pytest.mark.parametrize("format", ["AVIF", "HEIF", "JPEG2000"])
def test_any_box_is_lacking_in_the_original(format):
    original = saved(format)

    @given(NAMES | st.sampled_from([b"free", b"mdat", b"uuid", b"meta", b"moov", b"ftyp", b"jp2c"]), PAYLOADS)
    def check(name, payload):
        assert lost(original + box(name, payload), original)

    check()


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("heif/heif_other/pug.heic", {"a depth map", "a gain map", "GPS", "a colour profile"}),
        ("heif/heif_other/spatial_photo.heic", {"1 more frame"}),
        ("heif/heif_special/xiaomi.heic", {"GPS"}),
        ("pillow/frozenpond.mpo", {"an embedded image", "maker notes"}),
        ("pillow/iss634.webp", {"41 more frames"}),
        ("pillow/avif/star.avifs", {"4 more frames"}),
        ("icc/rgb-to-gbr-test.png", {"a colour profile"}),
    ],
)
def test_files_from_cameras_and_editors(data, name, expected):
    words = lost((data / "formats" / name).read_bytes())
    assert expected <= set(words)
    assert not any(word.startswith("unreadable") for word in words)


@pytest.mark.parametrize("name", ["flower", "flower2"])
def test_a_webp_export_is_contained_in_its_jpeg(data, name):
    export, original = ((data / "formats/pillow" / (name + end)).read_bytes() for end in (".webp", ".jpg"))
    assert lost(export)
    assert lost(export, original) == ()
