import io

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms, ImageDraw, ImageEnhance, ImageFilter, ImageOps

import edits
import pictures
from knnrs import read_image
from knnrs.matching.descent import reproduces
from knnrs.matching.lazy_image import LazyImage

ONE_WAY, NEITHER, BOTH = (True, False), (False, False), (True, True)
FORMATS = [("JPEG", 30), ("JPEG", 80), ("JPEG", 98), ("WEBP", 80), ("AVIF", 70), ("HEIF", 60), ("PNG", None)]


def opened(data):
    return Image.open(io.BytesIO(data))


def saved(image, format="JPEG", quality=92, **options):
    if format == "HEIF":
        pillow_heif = pytest.importorskip("pillow_heif")
        pillow_heif.from_pillow(image).save(file := io.BytesIO(), quality=quality)
        return file.getvalue()
    # What the AVIF encoder writes depends on its number of threads.
    return pictures.encode(image, format, quality=quality, max_threads=2, **options)


def outcome(a, b):
    return tuple(map(bool, reproduces(LazyImage.read(a), LazyImage.read(b))))


@pytest.fixture(scope="module")
def scene():
    return edits.exposure(Image.fromarray(pictures.photo("chelsea")[20:260, 60:380]), 0)


@pytest.fixture(scope="module")
def original(scene):
    return saved(scene)


@pytest.mark.parametrize("factor", [1, 0.45])
@pytest.mark.parametrize(("format", "quality"), FORMATS)
def test_an_original_reproduces_its_copy_and_not_the_reverse(original, format, quality, factor):
    assert outcome(original, saved(edits.resized(opened(original), factor), format, quality)) == ONE_WAY


@pytest.mark.parametrize(("format", "quality"), [("PNG", None), ("WEBP", 90), ("HEIF", 70)])
@pytest.mark.parametrize("copy_quality", [75, 100])
def test_an_original_of_another_format_reproduces_its_jpeg(scene, format, quality, copy_quality):
    original = saved(scene, format, quality)
    assert outcome(original, saved(read_image(original), quality=copy_quality)) == ONE_WAY


@pytest.mark.parametrize("size", [(97, 61), (250, 186), (500, 372)])
@pytest.mark.parametrize("filter", [cv2.INTER_NEAREST, cv2.INTER_LINEAR, cv2.INTER_CUBIC, cv2.INTER_AREA])
def test_other_resizers(original, filter, size):
    copy = cv2.resize(read_image(original), size, interpolation=filter)
    assert outcome(original, saved(copy, quality=85)) == ONE_WAY


def test_a_webp_may_smear_the_seams_of_a_collage(scene):
    collage = Image.new("RGB", (640, 480), "#6b4a18")
    collage.paste("#0a0a0a", (320, 0, 640, 480))
    collage.paste(scene.filter(ImageFilter.GaussianBlur(2)), (0, 240))
    original = saved(edits.exposure(collage, 0))
    assert outcome(original, saved(opened(original), "WEBP", 60)) == ONE_WAY


def test_a_reduction_in_two_steps_is_within_the_tolerance(original):
    assert outcome(original, saved(edits.resized(edits.resized(opened(original), 0.8), 0.5))) == ONE_WAY


@pytest.mark.parametrize(("format", "quality"), FORMATS)
@pytest.mark.parametrize(
    "edit",
    [
        edits.dotted,
        lambda image: edits.resized(edits.dotted(image, 8), 0.4),
        lambda image: ImageEnhance.Brightness(image).enhance(1.08),
        lambda image: ImageEnhance.Color(image).enhance(1.4),
        ImageOps.grayscale,
    ],
    ids=["dot", "reduced dot", "brighter", "more colour", "grey"],
)
def test_a_change_is_seen_in_every_format(original, edit, format, quality):
    assert outcome(original, saved(edit(opened(original)), format, quality)) == NEITHER


@pytest.mark.parametrize("quality", [50, 92])
def test_a_noisy_or_blurred_version_replaces_nothing_and_is_not_replaced(scene, quality):
    original = saved(scene, quality=quality)
    noise = np.random.default_rng(1).normal(0, 3, (scene.height, scene.width, 1))
    noisy = (read_image(original) + noise).clip(0, 255).astype(np.uint8)
    for version in (noisy, opened(original).filter(ImageFilter.GaussianBlur(0.8))):
        assert outcome(original, saved(version, quality=97)) == NEITHER


@pytest.mark.parametrize(("format", "quality"), [("WEBP", 60), ("WEBP", 90), ("HEIF", 40)])
@pytest.mark.parametrize("noisy_format", ["PNG", "JPEG"])
def test_a_webp_or_heic_is_not_replaced_by_a_noisy_version_of_it(scene, format, quality, noisy_format):
    original = saved(scene, format, quality)
    noise = np.random.default_rng(1).normal(0.5, 3, (scene.height, scene.width, 1))
    noisy = (read_image(original) + noise).clip(0, 255).astype(np.uint8)
    assert not outcome(saved(noisy, noisy_format), original)[0]


@pytest.mark.parametrize(("format", "quality"), [("WEBP", 80), ("HEIF", 50), ("AVIF", 60)])
@pytest.mark.parametrize(("sigma", "jpeg_quality"), [(1, 75), (2, 75), (2, 85)])
def test_the_errors_of_a_coarse_jpeg_do_not_pass_for_detail(scene, format, quality, sigma, jpeg_quality):
    original = saved(scene, format, quality)
    noise = np.random.default_rng(1).normal(0.5, sigma, (scene.height, scene.width, 3))
    noisy = (read_image(original) + noise).clip(0, 255).astype(np.uint8)
    assert not outcome(saved(noisy, quality=jpeg_quality), original)[0]


@pytest.mark.parametrize(("format", "quality"), [("JPEG", 50), ("WEBP", 75), ("HEIF", 45)])
@pytest.mark.parametrize("side", [200, 280])
def test_another_digit_shows_in_print_a_few_pixels_high(format, quality, side):
    def page(total):
        image, digits = Image.new("RGB", (800, 800), "white"), np.random.default_rng(0)
        lines = [" ".join(map(str, digits.integers(1000, 10_000, 10))) for _ in range(20)]
        lines[7] = f"{total} {lines[7][5:]}"
        ImageDraw.Draw(image).text((40, 30), "\n".join(lines), "black", font_size=24, spacing=12)
        return saved(image)

    small = saved(opened(page(1475)).resize((side, side), Image.Resampling.BILINEAR), format, quality)
    assert outcome(page(1475), small) == ONE_WAY
    assert outcome(page(1435), small) == NEITHER


@pytest.mark.parametrize(("format", "quality"), [("JPEG", 75), ("JPEG", 92), ("WEBP", 85), ("HEIF", 60)])
def test_two_shots_from_a_tripod(scene, format, quality):
    assert outcome(*(saved(edits.exposure(scene, seed), format, quality) for seed in (1, 2))) == NEITHER


@pytest.mark.parametrize(("format", "quality"), [("JPEG", 85), ("PNG", None), ("WEBP", 80), ("HEIF", 50)])
def test_an_original_is_not_replaced_by_what_was_made_from_it(scene, format, quality):
    original = saved(scene, format, quality)
    seen = Image.fromarray(read_image(original))
    larger = edits.resized(seen, 1.5, Image.Resampling.BICUBIC)
    versions = {
        "sharpened": saved(ImageEnhance.Sharpness(seen).enhance(1.6)),
        "blurred": saved(seen.filter(ImageFilter.GaussianBlur(0.6)), "PNG"),
        "CMYK": saved(seen.convert("CMYK"), quality=85),
        "enlarged and sharpened": saved(larger.filter(ImageFilter.UnsharpMask(1, 60, 0)), quality=90),
        "enlarged with a palette": saved(larger, "GIF"),
        "enlarged at 16 bits": cv2.imencode(".png", np.asarray(larger)[..., ::-1] * np.uint16(257))[
            1
        ].tobytes(),
        "enlarged in two steps": saved(edits.resized(larger, 1.3), "PNG"),
    }
    assert [name for name, version in versions.items() if outcome(original, version)[1]] == []


@pytest.mark.parametrize(
    ("format", "quality", "factor"),
    [("PNG", None, 0.5), ("JPEG", 75, 0.5), ("WEBP", 75, 0.75), ("AVIF", 80, 1)],
)
def test_one_changed_digit_shows_though_the_resizer_is_not_quite_known(format, quality, factor):
    def reduced(total):
        page = np.asarray(edits.part(edits.invoice(total), 0, 0.5, 0.6, 1), np.float32)
        size = round(page.shape[1] * factor), round(page.shape[0] * factor)
        planes = [Image.fromarray(plane).resize(size, Image.Resampling.LANCZOS) for plane in cv2.split(page)]
        return saved(np.dstack(planes).clip(0, 255).astype(np.uint8), format, quality)

    keeper = saved(edits.part(edits.invoice("1,340.00"), 0, 0.5, 0.6, 1), "PNG")
    assert (outcome(keeper, reduced("1,340.00")), outcome(keeper, reduced("1,840.00"))) == (ONE_WAY, NEITHER)


@pytest.mark.parametrize(("format", "quality", "side"), [("PNG", None, 128), ("AVIF", 100, 256)])
def test_a_mask_of_many_classes_with_a_large_region_relabelled(format, quality, side):
    mask = np.random.default_rng(0).integers(0, 40, (8, 8), np.uint8).repeat(32, axis=0).repeat(32, axis=1)
    other = mask.copy()
    other[64:128, 64:128] += 1
    other = Image.fromarray(other).resize((side, side), Image.Resampling.NEAREST)
    assert outcome(saved(mask, "PNG"), saved(other, format, quality)) == NEITHER


def test_a_faint_retouching_shows_where_all_else_comes_out_exactly(original):
    pixels = read_image(original)
    pixels[100:108, 100:108] += 3
    assert outcome(original, saved(pixels, quality=90)) == NEITHER


def test_one_flipped_bit_never_wins(original):
    for place in range(2000, len(original) - 2, len(original) // 25):
        flipped = bytearray(original)
        flipped[place] ^= 1
        if b"\xff" not in flipped[place - 1 : place + 1] + original[place : place + 1]:
            assert outcome(original, bytes(flipped)) == NEITHER


def test_lossless_files_must_be_equal_at_their_own_depth():
    deep = np.random.default_rng(0).integers(7000, 7500, (60, 80, 3), np.uint16)
    other = deep.copy()
    other[5, 5, 1] += 1
    png, tiff, changed = (
        cv2.imencode(*each)[1].tobytes() for each in ((".png", deep), (".tif", deep), (".png", other))
    )
    assert (outcome(png, tiff), outcome(png, changed)) == (BOTH, NEITHER)
    assert outcome(png, saved(read_image(png), "PNG")) == ONE_WAY


def test_small_floats_are_told_apart():
    first, second = (np.random.default_rng(seed).random((40, 40), np.float32) / 1000 for seed in range(2))
    assert outcome(saved(first, "TIFF", None), saved(second, "TIFF", None)) == NEITHER


def test_transparency_counts_unless_all_is_opaque(scene):
    cut_out = edits.cut_out(scene, 0.1, 0.2)
    assert outcome(saved(scene, "PNG"), saved(scene.convert("RGBA"), "PNG")) == BOTH
    assert outcome(saved(cut_out, "PNG"), saved(edits.resized(cut_out, 0.5), "PNG")) == ONE_WAY
    assert outcome(saved(cut_out, "PNG"), saved(cut_out, "WEBP", 90)) == ONE_WAY
    for other in (scene, edits.flattened(cut_out, "white"), edits.cut_out(scene, 0.1, 0.15)):
        assert outcome(saved(cut_out, "PNG"), saved(other, "PNG")) == NEITHER


def test_a_reduced_mask_is_reproduced_only_with_the_same_labels():
    mask = pictures.label_mask(0, (1, 255))
    small = np.asarray(Image.fromarray(mask).resize((100, 100), Image.Resampling.NEAREST))
    assert outcome(saved(mask, "PNG"), saved(small, "PNG")) == ONE_WAY
    assert outcome(saved(mask, "PNG"), saved(np.where(small == 1, np.uint8(2), small), "PNG")) == NEITHER


def test_palette_indices_are_content():
    masks = [Image.fromarray(pictures.label_mask(seed)).convert("P") for seed in range(2)]
    for mask in masks:
        mask.putpalette([0, 0, 0] * 3)
    assert outcome(*(saved(mask, "PNG") for mask in masks)) == NEITHER


@pytest.mark.parametrize("orientation", range(2, 9))
def test_an_orientation_may_be_kept_or_applied(scene, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    original = saved(scene.crop((0, 0, 203, 149)), exif=exif)
    assert outcome(original, saved(opened(original), quality=70, exif=exif)) == ONE_WAY
    assert outcome(original, saved(edits.resized(ImageOps.exif_transpose(opened(original)), 0.5))) == ONE_WAY


def test_a_profile_may_be_kept_dropped_or_applied(scene):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"????").replace(b"gXYZ", b"rXYZ").replace(b"????", b"gXYZ")
    original = saved(scene, icc_profile=swapped)
    for copy in (
        saved(opened(original), quality=70, icc_profile=swapped),
        saved(opened(original), quality=70),
    ):
        assert outcome(original, copy) == ONE_WAY
    assert outcome(original, saved(read_image(original), quality=70)) == ONE_WAY


@pytest.mark.parametrize("size", [(1, 1), (3, 2), (7, 90), (900, 1)])
@pytest.mark.parametrize(("format", "quality"), [("JPEG", 90), ("WEBP", 90), ("PNG", None)])
def test_tiny_pictures(original, size, format, quality):
    tiny = opened(original).resize(size)
    assert not outcome(original, saved(tiny, format, quality))[1]
    assert outcome(saved(tiny, format, quality), saved(ImageOps.invert(tiny), format, quality)) == NEITHER
