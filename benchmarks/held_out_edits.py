"""Edits that no threshold was set on, and that no test uses. They only measure."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageOps

from tests import edits


def hue_shifted(image: Image.Image) -> Image.Image:
    hue, *others = image.convert("HSV").split()
    return Image.merge("HSV", (hue.point(lambda value: (value + 40) % 256), *others)).convert("RGB")


def local_contrast(image: Image.Image) -> Image.Image:
    lab = cv2.cvtColor(np.asarray(image), cv2.COLOR_RGB2LAB)
    lab[..., 0] = cv2.createCLAHE(2.0).apply(lab[..., 0])
    return Image.fromarray(cv2.cvtColor(lab, cv2.COLOR_LAB2RGB))


def pixelated_face(image: Image.Image) -> Image.Image:
    marked, patch = image.copy(), edits.part(image, 0.35, 0.2, 0.65, 0.55)
    blocks = patch.reduce(12).resize(patch.size, Image.Resampling.NEAREST)
    marked.paste(blocks, (int(0.35 * image.width), int(0.2 * image.height)))
    return marked


def object_removed(image: Image.Image) -> Image.Image:
    mask = np.zeros(image.size[::-1], np.uint8)
    cv2.circle(mask, (image.width * 2 // 5, image.height * 3 // 5), min(image.size) // 8, 255, -1)
    return Image.fromarray(cv2.inpaint(np.asarray(image), mask, 3, cv2.INPAINT_TELEA))


def scribbled(image: Image.Image) -> Image.Image:
    marked = image.copy()
    path = np.multiply([(0.1, 0.8), (0.3, 0.55), (0.45, 0.7), (0.6, 0.3), (0.85, 0.2)], image.size)
    ImageDraw.Draw(marked).line(path.ravel().tolist(), "red", 5, "curve")
    ImageDraw.Draw(marked).ellipse(
        np.multiply((0.55, 0.1, 0.95, 0.45), image.size * 2).tolist(), None, "yellow", 4
    )
    return marked


def on_blurred_ground(image: Image.Image) -> Image.Image:
    story = ImageOps.fit(image, (image.width, image.width * 16 // 9)).filter(ImageFilter.GaussianBlur(18))
    shown = edits.resized(image, 0.85)
    story.paste(shown, ((story.width - shown.width) // 2, (story.height - shown.height) // 2))
    return story


def in_collage(image: Image.Image) -> Image.Image:
    collage = Image.new("RGB", (2 * image.width + 30, image.height + 20), "#303030")
    collage.paste(image, (10, 10))
    noise = np.random.default_rng(image.tobytes()[0]).integers(0, 256, (24, 32, 3), np.uint8)
    collage.paste(Image.fromarray(noise).resize(image.size), (image.width + 20, 10))
    return collage


def sheared(image: Image.Image) -> Image.Image:
    slant = 1, 0.15, -0.075 * image.height, 0, 1, 0
    return image.transform(image.size, Image.Transform.AFFINE, slant, Image.Resampling.BICUBIC)


def graduated_filter(image: Image.Image) -> Image.Image:
    fade = Image.linear_gradient("L").resize(image.size).point(lambda value: 140 - value * 140 // 255)
    return Image.composite(Image.new("RGB", image.size, "#ff8030"), image, fade)


EDITS = {
    "hue shift": hue_shifted,
    "local contrast": local_contrast,
    "posterised": lambda image: ImageOps.posterize(image, 3),
    "unsharp mask": lambda image: image.filter(ImageFilter.UnsharpMask(2, 150, 2)),
    "denoised": lambda image: Image.fromarray(cv2.bilateralFilter(np.asarray(image), 7, 40, 3)),
    "gamma and saturation": lambda image: ImageEnhance.Color(
        image.point(lambda value: 255 * (value / 255) ** 0.6)
    ).enhance(1.6),
    "graduated filter": graduated_filter,
    "pixelated face": pixelated_face,
    "object removed": object_removed,
    "scribbled on": scribbled,
    "on a blurred ground": on_blurred_ground,
    "in a collage": in_collage,
    "sheared": sheared,
    "upside down in a letterbox": lambda image: ImageOps.pad(ImageOps.flip(image), (320, 320)),
}
