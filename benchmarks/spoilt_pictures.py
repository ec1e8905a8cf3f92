"""Ways to make a photo blurry or blank. The thresholds were set on `TUNING`, without a look at `HELD_OUT`."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter


def _filtered(image: Image.Image, kernel: np.ndarray) -> Image.Image:
    return Image.fromarray(cv2.filter2D(np.asarray(image), -1, kernel / kernel.sum()))


def _noisy(levels: np.ndarray, deviation: float, rng: np.random.Generator) -> Image.Image:
    return Image.fromarray((levels + rng.normal(0, deviation, levels.shape)).clip(0, 255).astype(np.uint8))


def gaussian(image, rng):
    return image.filter(ImageFilter.GaussianBlur(rng.uniform(2, 8)))


def noisy_gaussian(image, rng):
    return _noisy(np.asarray(gaussian(image, rng)), 3, rng)


def level_shake(image, rng):
    return _filtered(image, np.ones((1, rng.integers(11, 26))))


def slanting_shake(image, rng):
    angle, reach = rng.uniform(0, np.pi), rng.integers(5, 13)
    step = np.rint(reach * np.array([np.cos(angle), np.sin(angle)])).astype(int)
    return _filtered(image, cv2.line(np.zeros((27, 27)), (13 - step).tolist(), (13 + step).tolist(), 1))


def defocus(image, rng):
    return _filtered(image, cv2.circle(np.zeros((27, 27)), (13, 13), int(rng.integers(4, 13)), 1, -1))


def enlarged(image, rng):
    return image.reduce(int(rng.integers(5, 13))).resize(image.size, Image.Resampling.BICUBIC)


def one_colour(image, rng):
    return Image.new("RGB", image.size, tuple(rng.integers(0, 256, 3).tolist()))


def lens_cap(image, rng):
    return _noisy(np.full_like(image, rng.integers(2, 20)), rng.uniform(1, 6), rng)


def underexposed(image, rng):
    return ImageEnhance.Brightness(image).enhance(rng.uniform(0.02, 0.08))


def washed_out(image, rng):
    return Image.blend(image, Image.new("RGB", image.size, "white"), rng.uniform(0.93, 0.98))


def wall(image, rng):
    shading = np.linspace(0, rng.uniform(3, 15), image.width)[:, None]
    return _noisy(np.zeros_like(image) + rng.uniform(60, 220, 3) + shading, 2, rng)


def placeholder(image, rng):
    card = Image.new("RGB", image.size, (int(rng.integers(200, 256)),) * 3)
    ImageDraw.Draw(card).text((image.width / 2, image.height / 2), "no image", "grey", anchor="mm")
    return card


TUNING = {"blurry": (gaussian, noisy_gaussian, level_shake), "blank": (one_colour, lens_cap, underexposed)}
HELD_OUT = {"blurry": (slanting_shake, defocus, enlarged), "blank": (washed_out, wall, placeholder)}
