"""Samples come back exactly as they were stored, or not at all."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image

import pictures
from deep_files import deep_png, deep_tiff, with_opencv
from knnrs import UnreadableImageError
from knnrs.images.decode import read_picture
from knnrs.images.depth import UnsupportedSamplesError
from knnrs.images.samples import read_samples, sample_depth


def noise(channels, dtype="u2", top=65536, size=(34, 40)):
    return np.random.default_rng(0).integers(0, top, (*size, channels)).astype(dtype)


def assert_stored(content, samples, depth):
    np.testing.assert_array_equal(read_samples(content), samples, strict=True)
    assert sample_depth(content) == depth


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("format", ["PNG", "TIFF", "JPEG2000"])
def test_eight_bits(format, channels):
    samples = noise(channels, "u1", 256)
    assert_stored(pictures.encode(samples.squeeze(), format), samples, 8)


@pytest.mark.parametrize("top", [3, 4096, 65536])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_sixteen_bit_png(channels, top):
    assert_stored(deep_png(noise(channels, top=top)), noise(channels, top=top), 16)


@pytest.mark.parametrize("options", [{}, {"byteorder": ">"}, {"compression": "zlib"}, {"tile": (16, 16)}])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_sixteen_bit_tiff(channels, options):
    assert_stored(deep_tiff(noise(channels), **options), noise(channels), 16)


@pytest.mark.parametrize(("stored", "read"), [("i1", "i4"), ("i2", "i4"), ("i4", "i4"), ("f4", "f4")])
def test_signed_and_float_samples(stored, read):
    samples = noise(1, stored, 100) - 50
    assert_stored(deep_tiff(samples), samples.astype(read), 8 * samples.itemsize)


def test_float_color_keeps_small_values_and_nan():
    samples = noise(3, "f4") * np.float32(1e-9)
    samples[0, 0] = np.nan
    assert_stored(deep_tiff(samples), samples, 32)


@pytest.mark.parametrize("depth", [10, 16])
@pytest.mark.parametrize(("magic", "channels"), [(b"P5", 1), (b"P6", 3)])
def test_deep_pnm(magic, channels, depth):
    samples = noise(channels, top=2**depth)
    header = b"%s\n# 255\n40 34\n%d\n" % (magic, 2**depth - 1)
    assert_stored(header + samples.astype(">u2").tobytes(), samples, depth)


@pytest.mark.parametrize("channels", [1, 3])
def test_deep_jpeg_2000(channels):
    samples = noise(channels, top=4096)
    assert_stored(with_opencv(".jp2", samples, cv2.IMWRITE_JPEG2000_COMPRESSION_X1000, 1000), samples, 16)


@pytest.mark.skipif(not cv2.haveImageWriter(".avif"), reason="this build of OpenCV lacks AVIF")
@pytest.mark.parametrize("depth", [10, 12])
def test_deep_avif(depth):
    samples = noise(3, top=2**depth)
    options = cv2.IMWRITE_AVIF_DEPTH, depth, cv2.IMWRITE_AVIF_QUALITY, 100
    assert_stored(with_opencv(".avif", samples, *options), samples, depth)


def test_deep_heif():
    samples, file = noise(3, top=1024, size=(64, 64)), io.BytesIO()
    heif = pytest.importorskip("pillow_heif").from_bytes("RGB;16", (64, 64), (samples << 6).tobytes())
    heif.save(file, quality=-1, chroma=444, matrix_coefficients=0)
    assert_stored(file.getvalue(), samples, 10)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "deep PNG", "deep TIFF"])
def test_samples_lie_as_the_picture_is_shown(format, orientation):
    exif, scene = Image.Exif(), pictures.scene(1, (48, 32))
    exif[0x0112] = orientation
    if format == "deep PNG":
        content = deep_png(scene * np.uint16(257), eXIf=exif.tobytes()[6:])
    elif format == "deep TIFF":
        content = deep_tiff(scene * np.uint16(257), extratags=[(0x0112, "H", 1, orientation)])
    else:
        content = pictures.encode(scene, format, exif=exif)
    samples = read_samples(content)
    assert samples.shape[:2] == ((48, 32) if orientation >= 5 else (32, 48))
    np.testing.assert_array_equal(samples.astype("u1"), read_picture(content).pixels)


def test_palettes_and_transparent_colors_are_expanded():
    image = Image.fromarray(np.uint8([[0, 1]]))
    image.putpalette([1, 2, 3, 4, 5, 6])
    assert_stored(pictures.encode(image, "PNG"), np.uint8([[[1, 2, 3], [4, 5, 6]]]), 8)
    assert read_samples(pictures.encode(image, "GIF", transparency=1))[0, :, 3].tolist() == [255, 0]
    assert read_samples(deep_png(np.uint16([[[7], [8]]]), tRNS=b"\0\7")).tolist() == [[[7, 0], [8, 65535]]]


@pytest.mark.parametrize(
    "make",
    [
        lambda: pictures.encode(Image.new("CMYK", (8, 8))),
        lambda: pictures.encode(Image.new("LAB", (8, 8)), "TIFF"),
        lambda: deep_tiff(noise(4, "u1", 256), extrasamples=["unspecified"]),
        lambda: deep_tiff(noise(3).transpose(2, 0, 1), planarconfig="separate", photometric="rgb"),
        lambda: deep_tiff(noise(1, "u4") + 2**31),
        lambda: deep_tiff(noise(3, "f8") / 3),
    ],
    ids=["CMYK", "Lab", "a spare channel", "deep planes", "uint32", "float64"],
)
def test_what_cannot_be_given_exactly_is_refused(make):
    with pytest.raises(UnsupportedSamplesError):
        read_samples(make())


def test_every_kind_of_source(tmp_path):
    path = pictures.save(tmp_path / "a.png", noise(3, "u1", 256))
    np.testing.assert_array_equal(read_samples(path), read_samples(read_picture(path)))
    with path.open("rb") as file:
        file.seek(5)
        assert (sample_depth(file), sample_depth(path), file.tell()) == (8, 8, 5)
    path.write_bytes(deep_png(noise(3))[:500])
    assert sample_depth(path) == 16
    with pytest.raises(UnreadableImageError, match=r"a\.png: .*cut off"):
        read_samples(path)


def test_public_test_files_are_read_at_their_depth(data):
    pytest.importorskip("pillow_heif")
    for name, depth in {"pngsuite/basi6a16.png": 16, "heif/heif/RGBA_12__128x128.heif": 12}.items():
        samples = read_samples(data / "formats" / name)
        assert samples.shape[2] == 4
        assert sample_depth(data / "formats" / name) == int(samples.max()).bit_length() == depth
