"""Damage that a decoder passes over is found, and the quirks of sound files are not taken for it."""

import io
import re
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

import pictures
from knnrs import UnreadableImageError
from knnrs.images.decode import decode
from knnrs.images.integrity import find_damage

SCENE = pictures.scene(1)
END = b"\xff\xd9"
CODINGS = {
    "baseline": {},
    "optimised": {"optimize": True},
    "progressive": {"progressive": True},
    "restarts": {"restart_marker_rows": 1},
}
OTHER_FORMATS = ["PNG", "WEBP", "GIF", "AVIF", "JPEG2000"]


@pytest.fixture(params=CODINGS)
def jpeg(request):
    return pictures.encode(SCENE, quality=92, **CODINGS[request.param])


def with_quirks(jpeg):
    """An unknown JFIF version, zeros between segments, a thumbnail's markers, and a blank scan header."""
    jpeg = jpeg.replace(b"JFIF\0\1", b"JFIF\0\7").replace(b"\xff\xdb", b"\0\0\xff\xff\xdb", 1)
    if b"\xff\xc2" not in jpeg:
        jpeg = jpeg.replace(b"\x11\0\x3f\0", b"\x11\0\0\0", 1)
    return jpeg[:2] + b"\xff\xe9\0\x08\xff\xd8\xff\xda" + END + jpeg[2:]


def test_quirks_and_trailers_are_no_damage(jpeg):
    padded = [jpeg[:-2] + bytes(count) + END for count in (1, 20, 5000)]
    aligned = re.sub(rb"(?=\xff[\xd0-\xd7])", b"\0\0", jpeg)
    trailers = [jpeg + bytes(9000), jpeg + jpeg[:900]]
    for sound in (jpeg, with_quirks(jpeg), aligned, *padded, *trailers):
        assert find_damage(sound) is None


@pytest.mark.parametrize("coding", CODINGS)
@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
def test_a_flat_area_is_no_damage_though_it_is_coded_as_zeros(mode, coding):
    page = Image.new("RGB", (1024, 1024), "white")
    page.paste(Image.fromarray(SCENE[:32, :32]))
    assert find_damage(pictures.encode(page.convert(mode), **CODINGS[coding])) is None


@pytest.mark.parametrize("share", [0.3, 0.9])
@pytest.mark.parametrize("write", [bytes, with_quirks])
def test_a_lost_tail_is_found(jpeg, share, write):
    jpeg = write(jpeg)
    cut = jpeg[: int(share * len(jpeg))]
    for damaged in (cut, cut + END, cut.ljust(len(jpeg), b"\0"), cut.ljust(len(jpeg) - 2, b"\0") + END):
        assert find_damage(damaged)


def test_a_cut_between_progressive_scans_is_found():
    jpeg = pictures.encode(SCENE, progressive=True)
    for scan in re.finditer(b"\xff\xda", jpeg):
        assert find_damage(jpeg[: scan.start()] + END) == "is cut off"


def test_a_zeroed_sector_is_found():
    jpeg = pictures.encode(SCENE, quality=92)
    for at in range(1024, len(jpeg) - 512, 512):
        assert find_damage(jpeg[:at] + bytes(512) + jpeg[at + 512 :])


def test_bad_restart_markers_are_found():
    jpeg = pictures.encode(SCENE, **CODINGS["restarts"])
    for wrong in (b"\xff\xd5", b""):
        assert "restart" in find_damage(jpeg.replace(b"\xff\xd3", wrong, 1))


def test_many_flipped_bits_are_found(jpeg):
    rng, found = np.random.default_rng(0), 0
    for at in rng.integers(1000, len(jpeg) - 2, 200):
        found += bool(find_damage(jpeg[:at] + bytes([jpeg[at] ^ 1 << rng.integers(8)]) + jpeg[at + 1 :]))
    assert found >= 10  # Huffman codes mostly fall back into step, and leave a valid file.


@pytest.mark.parametrize("enough_pixels", [None, 2000])
def test_a_decode_without_warnings_spares_the_second_and_hides_no_damage(jpeg, enough_pixels):
    rng = np.random.default_rng(1)
    flipped = (jpeg[:at] + bytes([jpeg[at] ^ 16]) + jpeg[at + 1 :] for at in rng.integers(700, len(jpeg), 60))
    zeroed = (jpeg[:at] + bytes(512) + jpeg[at + 512 :] for at in rng.integers(700, len(jpeg) - 600, 20))
    for data in (jpeg, *flipped, *zeroed):
        with suppress(UnreadableImageError):
            is_sound = decode(data, enough_pixels).is_sound_jpeg
            assert find_damage(data, is_sound_jpeg=is_sound) == find_damage(data)
    assert decode(jpeg, enough_pixels).is_sound_jpeg == (Image.open(io.BytesIO(jpeg)).mode == "RGB")


def test_every_flipped_bit_of_a_png_is_found():
    png = pictures.encode(SCENE[:8, :8], "PNG")
    assert all(find_damage(png[:at] + bytes([png[at] ^ 4]) + png[at + 1 :]) for at in range(8, len(png)))


@pytest.mark.parametrize("format", [*OTHER_FORMATS, "HEIF"])
def test_other_formats_show_a_lost_tail(format):
    noise = np.random.default_rng(0).integers(0, 256, (160, 160, 3), np.uint8)
    if format == "HEIF":
        pytest.importorskip("pillow_heif").from_pillow(Image.fromarray(noise)).save(file := io.BytesIO())
    content = file.getvalue() if format == "HEIF" else pictures.encode(noise, format)
    assert find_damage(content) is None and find_damage(content + b"a trailer of some length") is None
    cut = content[: len(content) // 3]
    assert find_damage(cut) and find_damage(cut.ljust(len(content), b"\0"))


@pytest.mark.parametrize("format", [*OTHER_FORMATS, "JPEG", "TIFF"])
def test_no_content_raises(format):
    content, rng = pictures.encode(SCENE[:16, :16], format), np.random.default_rng(0)
    for _ in range(500):
        damaged = bytearray(content[: rng.integers(1, 3 * len(content))])
        damaged[rng.integers(len(damaged))] = rng.choice([0, 1, 2, 255])
        assert find_damage(bytes(damaged)) != ""


def test_public_test_files_are_sound(data):
    files = (path for path in data.rglob("*") if path.is_file())
    assert [path for path in files if find_damage(path.read_bytes())] == []
