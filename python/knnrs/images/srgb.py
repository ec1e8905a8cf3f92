"""Brings samples of any depth, colour space and transparency to opaque 8-bit sRGB."""

import functools
import io
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

if TYPE_CHECKING:
    from PIL.ImageCms import ImageCmsTransform

_ROWS_AT_ONCE = 64


def scale_to_bytes(samples: NDArray[Any]) -> NDArray[np.uint8]:
    """Maps the range that the samples were evidently recorded in to 0..255."""
    if samples.dtype == np.uint8:
        return samples
    result = _scaled(samples)
    # Colours of 12 bits often come with an alpha of 16.
    if samples.dtype.kind in "iu" and samples.shape[2:] in ((2,), (4,)):
        result[:, :, :-1] = _scaled(samples[:, :, :-1])
    return result


def _scaled(samples: NDArray[Any]) -> NDArray[np.uint8]:
    if samples.dtype.kind == "f":
        samples = np.where(np.isfinite(samples), samples, 0)
    low, high = min(float(samples.min()), 0.0), float(samples.max())
    if samples.dtype.kind in "iu":
        # Sensors of 12 bits are usually saved in 16, where they would look black.
        white = next((top for top in (255, 4095, 65535) if high <= top), high)
    else:
        white = 255 if 16 < high <= 255 else max(high, 1.0)
    gain = 255 / ((high if low < 0 else white) - low or 1)
    result = np.empty(samples.shape, np.uint8)
    for top in range(0, len(samples), _ROWS_AT_ONCE):
        rows = slice(top, top + _ROWS_AT_ONCE)
        result[rows] = np.rint((samples[rows] - low) * gain)
    return result


def to_plain_mode(image: Image.Image) -> Image.Image:
    """The image in a mode that can be averaged: L, LA, RGB, RGBA or CMYK."""
    if image.mode.startswith(("I", "F")):
        samples = np.asarray(image)
        grey = Image.fromarray(scale_to_bytes(samples))
        if "transparency" in image.info:
            grey.putalpha(Image.fromarray(samples != image.info["transparency"]))
        return grey
    if image.mode in ("1", "L", "LA", "La"):
        mode = "LA" if image.has_transparency_data else "L"
    elif image.mode == "CMYK":
        mode = "CMYK"
    else:
        mode = "RGBA" if image.has_transparency_data else "RGB"
    return image if image.mode == mode else image.convert(mode)


def to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """Converts an image in a plain mode to RGB through its ICC profile, and fills in what is transparent."""
    alpha = image.getchannel("A") if image.mode.endswith("A") else None
    if alpha is not None:
        image = image.convert(image.mode[:-1])
    if profile and (transform := _transform(profile, image.mode)):
        image = transform.apply(image)
    elif image.mode != "RGB":
        image = image.convert("RGB")
    if alpha is None:
        return image
    return Image.composite(image, Image.new("RGB", image.size, _backdrop(image, alpha)), alpha)


def _backdrop(image: Image.Image, alpha: Image.Image) -> str:
    """White, as in most flattened copies, unless a light shape would vanish on it."""
    visible = np.asarray(alpha) > np.asarray(alpha).max() // 2
    light = np.asarray(image.convert("L"))[visible] > 230
    return "gray" if light.size and visible.mean() < 0.95 and light.mean() > 0.25 else "white"


@functools.lru_cache(maxsize=32)
def _transform(profile: bytes, mode: str) -> "ImageCmsTransform | None":
    """None for a profile that changes nothing, and for a damaged one, which viewers ignore too."""
    from PIL import ImageCms

    try:
        transform = ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB")
    except ImageCms.PyCMSError:
        return None
    if mode == "RGB":
        colors = (np.indices((16, 16, 16)).reshape(3, 1, -1).T * 17).astype(np.uint8)
        converted = np.asarray(transform.apply(Image.fromarray(colors)), dtype=np.int16)
        if np.abs(converted - colors).max() <= 1:
            return None
    return transform
