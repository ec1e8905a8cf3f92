"""A file as people really save it reads like a clean one, or is refused with the cause."""

import csv
import io
import pickle
import struct

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageDraw, ImageFile

import pictures
from deep_files import deep_png, deep_tiff, png_chunk, with_opencv
from knnrs import UnreadableImageError, read_image
from knnrs.images.decode import read_picture
from knnrs.images.samples import read_samples

SCENE = cv2.GaussianBlur(pictures.scene(1, (96, 64)), (0, 0), 1.5)
# For each EXIF orientation, how the upright picture lies in the file.
AS_STORED = {
    1: lambda image: image,
    2: np.fliplr,
    3: lambda image: np.rot90(image, 2),
    4: np.flipud,
    5: lambda image: image.transpose(1, 0, 2),
    6: np.rot90,
    7: lambda image: np.rot90(image, 2).transpose(1, 0, 2),
    8: lambda image: np.rot90(image, -1),
}


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(float) - b).mean()


def oriented(orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    return exif


def png_header(width, height):
    header = struct.pack(">IIB4x", width, height, 8)
    return b"\x89PNG\r\n\x1a\n" + png_chunk(b"IHDR", header) + png_chunk(b"IDAT")


@pytest.mark.parametrize("orientation", AS_STORED)
@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "TIFF", "HEIF"])
def test_every_orientation_is_turned_once(tmp_path, format, orientation):
    stored, path = Image.fromarray(AS_STORED[orientation](SCENE)), tmp_path / "picture"
    if format == "HEIF":
        heif = pytest.importorskip("pillow_heif").from_pillow(stored)
        heif.save(path, quality=60, exif=oriented(orientation).tobytes(), enc_params={"preset": "ultrafast"})
    else:
        stored.save(path, format, exif=oriented(orientation))
    picture = read_picture(path)
    assert (picture.width, picture.height) == (96, 64)
    assert difference(picture.pixels, SCENE) < 9


def test_a_pil_image_is_turned_and_left_as_it_was():
    image = Image.open(io.BytesIO(pictures.encode(AS_STORED[6](SCENE), exif=oriented(6))))
    assert difference(read_image(image), SCENE) < 9
    assert (image.size, image.getexif()[0x0112]) == ((64, 96), 6)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_metadata_does_not_hide_the_picture():
    orientation, damaged = struct.pack("<HHII", 0x0112, 3, 1, 6), struct.pack("<HHII", 0x8769, 2, 4, 0xFFFFFF)
    exif = b"Exif\0\0II*\0\x08\0\0\0\x02\0" + orientation + damaged + bytes(4)
    assert difference(read_image(pictures.encode(AS_STORED[6](SCENE), exif=exif)), SCENE) < 9
    assert (
        difference(read_image(pictures.encode(SCENE, exif=b"Exif\0\0junk", icc_profile=b"junk")), SCENE) < 9
    )


@pytest.mark.parametrize(
    ("dtype", "white", "suffix"),
    [
        ("u2", 65535, ".png"),
        ("u2", 65535, ".tif"),
        ("u2", 4095, ".tif"),
        ("u2", 4095, ".png"),
        ("u2", 255, ".png"),
        ("u2", 4095, ".pnm"),
        ("f4", 1, ".tif"),
        ("f4", 255, ".tif"),
    ],
)
@pytest.mark.parametrize("channels", [1, 3])
def test_deep_samples_are_scaled(dtype, white, suffix, channels):
    expected = SCENE if channels == 3 else np.repeat(SCENE[:, :, :1], 3, axis=2)
    samples = (SCENE[:, :, :channels] / 255 * white).astype(dtype)
    assert difference(read_image(samples), expected) < 0.6
    content = deep_tiff(samples) if suffix == ".tif" else with_opencv(suffix, samples)
    assert difference(read_image(content), expected) < 0.6


@pytest.mark.parametrize("orientation", AS_STORED)
@pytest.mark.parametrize(("dtype", "white"), [("u2", 65535), ("f4", 1)])
def test_deep_color_is_turned_once(tmp_path, dtype, white, orientation):
    tifffile = pytest.importorskip("tifffile")
    samples = (AS_STORED[orientation](SCENE) / 255 * white).astype(dtype)
    tifffile.imwrite(
        tmp_path / "a.tif", samples, photometric="rgb", extratags=[(0x0112, "H", 1, orientation)]
    )
    assert difference(read_image(tmp_path / "a.tif"), SCENE) < 0.6


@pytest.mark.parametrize("opaque", [4095, 65535])
@pytest.mark.parametrize(("write", "channels"), [(deep_png, 1), (deep_png, 3), (deep_tiff, 3), (np.array, 3)])
def test_twelve_bits_with_alpha_are_scaled(write, channels, opaque):
    samples = np.dstack([SCENE[:, :, :channels] / 255 * 4095, np.full(SCENE.shape[:2], opaque)]).astype("u2")
    assert difference(read_image(write(samples)), read_image(SCENE[:, :, :channels])) < 0.6


def test_twelve_bits_in_a_png_are_turned_once():
    content = deep_png((AS_STORED[6](SCENE) / 255 * 4095).astype("u2"), eXIf=oriented(6).tobytes()[6:])
    assert difference(read_image(content), SCENE) < 0.6


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize(
    "format", ["JPEG", "MPO", "PNG", "GIF", "TIFF", "WEBP", "BMP", "AVIF", "JPEG2000", "PPM", "HEIF"]
)
def test_a_cut_off_file_is_refused_whatever_the_host_has_set(monkeypatch, format, lenient):
    if format == "HEIF":
        pytest.importorskip("pillow_heif").from_pillow(Image.fromarray(SCENE)).save(file := io.BytesIO())
    content = file.getvalue() if format == "HEIF" else pictures.encode(SCENE, format)
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", lenient)
    assert difference(read_image(content), SCENE) < 9
    for share in (0.3, 0.6, 0.95):
        with pytest.raises(UnreadableImageError):
            read_image(content[: int(share * len(content))])


def test_the_hosts_setting_holds_even_while_a_file_is_read(monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    cut, seen = pictures.encode(SCENE)[:1500], set()

    class Watched(io.BytesIO):
        def read(self, size=-1):
            seen.add(ImageFile.LOAD_TRUNCATED_IMAGES)
            return super().read(size)

    with pytest.raises(OSError, match="truncated"):
        read_image(Image.open(Watched(cut)))
    assert seen == {True}
    assert Image.open(io.BytesIO(cut)).load()


def test_the_gain_map_of_a_phone_photo_is_no_frame():
    gain_map = Image.new("L", (48, 32))
    assert read_picture(pictures.encode(SCENE, "MPO", save_all=True, append_images=[gain_map])).frames == 1


def test_samples_that_are_not_numbers_are_black():
    assert read_image(np.array([[np.nan, np.inf, 1.0]]))[0, :, 0].tolist() == [0, 0, 255]


@pytest.mark.parametrize("color", ["black", "white", "gray"])
@pytest.mark.parametrize(
    ("mode", "format"), [("RGBA", "PNG"), ("LA", "PNG"), ("RGBA", "GIF"), ("RGBA", "WEBP")]
)
def test_a_shape_on_transparency_is_visible(color, mode, format):
    icon = Image.new("RGBA", (64, 64), color)
    icon.putalpha(0)
    ImageDraw.Draw(icon).ellipse((16, 16, 48, 48), color)
    pixels = read_image(pictures.encode(icon.convert(mode), format))
    assert difference(pixels[32, 32], pixels[0, 0]) > 100


def test_a_profile_is_applied():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    assert np.array_equal(read_image(pictures.encode(SCENE, "PNG", icc_profile=profile)), SCENE)
    assert difference(read_image(pictures.encode(SCENE, "PNG", icc_profile=swapped)), SCENE[:, :, ::-1]) < 1


def test_cmyk_is_converted():
    assert (
        difference(read_image(pictures.encode(Image.fromarray(SCENE).convert("CMYK"), quality=95)), SCENE) < 3
    )


@pytest.mark.parametrize("format", ["GIF", "TIFF", "MPO", "WEBP", "PNG"])
def test_the_first_of_several_frames_is_read(format):
    second = Image.fromarray(pictures.scene(2, (96, 64)))
    picture = read_picture(pictures.encode(SCENE, format, save_all=True, append_images=[second]))
    assert picture.frames == 2
    assert difference(picture.pixels, SCENE) < 9


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"%!PS-Adobe-3.0 EPSF-3.0\n%%BoundingBox: 0 0 9 9\n", "not a picture"),
        (pictures.encode(SCENE)[:1500], "cut off"),
        (pictures.encode(SCENE, "TIFF", tiffinfo={50706: b"\1\4\0\0"}), "RAW"),
        (png_header(20_000, 20_000), "limit of 300 megapixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals_name_the_file_and_the_cause(tmp_path, content, cause):
    (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(UnreadableImageError, match=rf"a\.jpg: .*{cause}") as caught:
        read_image(tmp_path / "a.jpg")
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("format", ["JPEG", "PNG", "GIF", "TIFF", "WEBP", "BMP", "AVIF", "JPEG2000", "PPM"])
def test_any_damage_is_read_or_refused(format):
    content, rng = pictures.encode(SCENE[:16, :16], format), np.random.default_rng(0)
    for _ in range(60):
        damaged = bytearray(content[: rng.integers(1, 2 * len(content))])
        damaged[rng.integers(min(len(damaged), 200))] = rng.integers(4)
        try:
            assert read_image(bytes(damaged), max_pixels=100).shape[2] == 3
        except UnreadableImageError as error:
            assert error.reason


@pytest.mark.parametrize(
    ("size", "format"), [((8000, 6000), "JPEG"), ((16320, 12240), "JPEG"), ((20000, 300), "PNG")]
)
def test_very_large_pictures_are_read(size, format):
    picture = read_picture(pictures.encode(Image.new("L", size, 200), format), max_pixels=200_000)
    assert (picture.width, picture.height) == size
    assert 180_000 <= picture.pixels.size / 3 <= 200_000
    assert np.all(picture.pixels == 200)


def test_a_200_megapixel_jpeg_with_a_preview_is_read():
    preview = Image.new("L", (160, 120), 200)
    content = pictures.encode(
        Image.new("L", (16320, 12240), 200), "MPO", save_all=True, append_images=[preview]
    )
    picture = read_picture(content, max_pixels=200_000)
    assert (picture.width, picture.height, picture.frames) == (16320, 12240, 1)


@pytest.mark.parametrize("format", ["JPEG", "MPO", "PNG", "GIF", "TIFF", "WEBP", "AVIF"])
def test_pillows_size_limit_holds_for_the_host_alone(monkeypatch, format):
    frames = {} if format == "JPEG" else {"save_all": True, "append_images": [Image.fromarray(255 - SCENE)]}
    content = pictures.encode(SCENE, format, **frames)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert read_picture(content).frames == 1 + bool(frames)
    assert read_samples(content).shape[:2] == SCENE.shape[:2]
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(content))


@given(st.integers(1, 400), st.integers(1, 400), st.integers(1, 5000))
def test_the_area_is_bounded_and_nothing_is_enlarged(width, height, max_pixels):
    rows, columns, _ = read_image(np.zeros((height, width), np.uint8), max_pixels=max_pixels).shape
    assert 1 <= rows <= height and 1 <= columns <= width and rows * columns <= max_pixels
    assert (rows, columns) == (height, width) or width * height > max_pixels


@pytest.mark.parametrize(
    "source", [np.zeros(5), np.zeros((0, 4, 3)), np.zeros((4, 4, 5)), np.array([["a"]]), 7]
)
def test_what_is_no_picture_is_refused(source):
    with pytest.raises((ValueError, TypeError), match="a picture"):
        read_image(source)


def test_public_test_files_of_one_picture_read_alike(data):
    pytest.importorskip("pillow_heif")

    def small(name):
        return cv2.resize(read_image(data / "formats" / name), (64, 64), interpolation=cv2.INTER_AREA)

    with (data / "formats" / "same_picture.tsv").open() as table:
        rows = list(csv.DictReader(table, delimiter="\t"))
    assert rows
    for row in rows:
        assert difference(small(row["file"]), small(row["same_picture_as"])) <= float(
            row["max_mean_abs_diff"]
        ), row


def test_public_test_files_have_their_known_values(data):
    assert read_image(data / "formats/pngsuite/basn0g16.png").mean() == pytest.approx(144, abs=1)
    assert read_image(data / "formats/icc/rgb-to-gbr-test.jpg")[0, 0] == pytest.approx([255, 198, 0], abs=3)


def test_a_file_that_was_just_written_is_read_from_its_start():
    Image.fromarray(SCENE).save(file := io.BytesIO(), "PNG")
    assert np.array_equal(read_image(file), SCENE)


def test_the_area_may_be_written_as_a_float():
    assert np.array_equal(read_image(SCENE, max_pixels=1e3), read_image(SCENE, max_pixels=1000))


def test_a_picture_that_is_copied_in_bands_keeps_every_pixel():
    pixels = np.random.default_rng(0).integers(0, 256, (1001, 900, 3), dtype=np.uint8)
    np.testing.assert_array_equal(read_image(Image.fromarray(pixels)), pixels)
