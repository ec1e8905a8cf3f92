"""Edits that no threshold was set on, and that no test uses. They only measure."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from tests import edits


def warmer(image: Image.Image) -> Image.Image:
    return image.convert("RGB", (1.2, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0.75, 0))


def grainy(image: Image.Image) -> Image.Image:
    grain = np.random.default_rng(0).normal(0, 9, (*image.size[::-1], 1))
    return Image.fromarray(np.clip(np.asarray(image) + grain, 0, 255).astype(np.uint8))


def tilt_shifted(image: Image.Image) -> Image.Image:
    sharp_band = ImageOps.solarize(Image.linear_gradient("L")).point(lambda value: 3 * value - 60)
    return Image.composite(image, image.filter(ImageFilter.GaussianBlur(3)), sharp_band.resize(image.size))


def cloned_patch(image: Image.Image) -> Image.Image:
    retouched = image.copy()
    retouched.paste(edits.part(image, 0.1, 0.6, 0.3, 0.85), (image.width * 3 // 5, image.height // 2))
    return retouched


def redacted(image: Image.Image) -> Image.Image:
    marked = image.copy()
    for box in ((0.2, 0.3, 0.55, 0.38), (0.5, 0.7, 0.9, 0.76)):
        ImageDraw.Draw(marked).rectangle(np.multiply(box, image.size * 2).tolist(), "black")
    return marked


def video_thumbnail(image: Image.Image) -> Image.Image:
    still = ImageOps.fit(image, (320, 180))
    draw = ImageDraw.Draw(still, "RGBA")
    draw.circle((160, 90), 28, "#000000a0")
    draw.regular_polygon((162, 90, 14), 3, 30, "white")
    return still


def instant_print(image: Image.Image) -> Image.Image:
    faded = ImageEnhance.Contrast(ImageOps.fit(image, (260, 260))).enhance(0.75)
    card = ImageOps.expand(faded, (14, 14, 14, 60), "ivory")
    return card.rotate(-6, Image.Resampling.BICUBIC, expand=True, fillcolor="#70584a")


def with_grid(image: Image.Image) -> Image.Image:
    pixels = np.array(image)
    pixels[:: image.height // 3] = pixels[:, :: image.width // 3] = 255
    return Image.fromarray(pixels)


def shaken(image: Image.Image) -> Image.Image:
    return Image.fromarray(cv2.blur(np.asarray(image), (5, 1)))


EDITS = {
    "warmer": warmer,
    "equalised": ImageOps.equalize,
    "64 colours, dithered": lambda image: image.quantize(palette=image.quantize(64)).convert("RGB"),
    "film grain": grainy,
    "motion blur": shaken,
    "tilt-shift": tilt_shifted,
    "cloned patch": cloned_patch,
    "redacted": redacted,
    "grid lines": with_grid,
    "video thumbnail": video_thumbnail,
    "instant print": instant_print,
    "banner": lambda image: edits.resized(edits.part(image, 0, 0.3, 1, 0.65), 1.5),
}
