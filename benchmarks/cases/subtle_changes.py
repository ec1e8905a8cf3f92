"""Changes that are hardly larger than a codec's own errors: how often the changed file passes for a copy."""

import io
from collections.abc import Iterator
from itertools import product

import numpy as np
import pillow_heif
from PIL import Image, ImageDraw

import knnrs
from benchmarks.harness import case, data_folder, show_figure
from knnrs.matching.descent import reproduces
from knnrs.matching.lazy_image import LazyImage
from knnrs.parallel import map_ordered

_CODECS = ("WEBP", 80), ("HEIF", 50), ("AVIF", 60)
_PAGES = 20


@case
def removable_subtle_changes() -> None:
    """Photos beside a JPEG of them with noise added, and small copies of pages beside another digit."""
    pillow_heif.register_heif_opener()
    photos = [path for path in sorted(data_folder("corel1000").rglob("*.jpg")) if int(path.stem) % 50 == 23]
    photos += sorted(data_folder("holidays").glob("*.jpg"))[23::40]
    for title, pairs in (
        ("noisy versions", (pair for photo in photos for pair in _noisy_versions(knnrs.read_image(photo)))),
        ("pages", (pair for seed in range(_PAGES) for pair in _pages_with_another_digit(seed))),
    ):
        passed = list(map_ordered(lambda pair: bool(reproduces(*map(LazyImage.read, pair))[0]), pairs))
        show_figure(f"of {len(passed)} {title}, those that pass for a keeper", sum(passed), at_most=0)


def _noisy_versions(pixels: np.ndarray) -> Iterator[tuple[bytes, bytes]]:
    random = np.random.default_rng(0)
    for codec in _CODECS:
        clean = knnrs.read_image(file := _saved(Image.fromarray(pixels), *codec))
        for sigma, channels, quality in product((1, 2, 4), (1, 3), (75, 85, 95)):
            noisy = (clean + random.normal(0.5, sigma, (*clean.shape[:2], channels))).clip(0, 255)
            yield _saved(Image.fromarray(noisy.astype(np.uint8)), "JPEG", quality), file


def _pages_with_another_digit(seed: int) -> Iterator[tuple[bytes, bytes]]:
    """The print is 6 to 12 pixels high in the copies."""
    random = np.random.default_rng([seed, 1])
    digits = random.integers(0, 10, (20, 40))
    changed, place = digits.copy(), tuple(random.integers(digits.shape))
    changed[place] = (digits[place] + random.integers(1, 10)) % 10
    keeper, other = _page(digits), Image.open(io.BytesIO(_page(changed)))
    filters = Image.Resampling.LANCZOS, Image.Resampling.BILINEAR
    for side, filter, codec in product((200, 280, 400), filters, (*_CODECS, ("JPEG", 60), ("PNG", 0))):
        yield keeper, _saved(other.resize((side, side), filter), *codec)


def _page(digits: np.ndarray) -> bytes:
    page = Image.new("RGB", (800, 800), "white")
    text = "\n".join("".join(map(str, line)) for line in digits)
    ImageDraw.Draw(page).text((40, 30), text, "black", font_size=24, spacing=12)
    return _saved(page, "JPEG", 92)


def _saved(image: Image.Image, format: str, quality: int) -> bytes:
    image.save(file := io.BytesIO(), format, quality=quality, speed=9, enc_params={"preset": "fast"})
    return file.getvalue()
