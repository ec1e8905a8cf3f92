"""Reads a picture's samples as they are stored, for comparisons that must not overlook a single level."""

import io
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import Base as Tag

from knnrs.images.decode import Picture, explaining_damage, orientation_of, to_array
from knnrs.images.depth import UnsupportedSamplesError, depth_of, read_deep_samples
from knnrs.images.formats import HEADER_BYTES, check_header, load_whole, open_image
from knnrs.images.jpeg_pixels import sound_jpeg_pixels
from knnrs.images.pixel_limit import own_pixel_limit
from knnrs.images.srgb import to_plain_mode

_SIGNED = 2
# For each EXIF orientation: whether rows and columns change places, and then the steps along both.
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


def read_samples(source: Path | bytes | Picture) -> NDArray[Any]:
    """The first frame, upright and without colour management, as uint8, uint16, int32 or float32.

    The shape is (h, w, c), with c = 1 (grey), 2 (grey, alpha), 3 (RGB) or 4 (RGBA). Palettes and
    transparent colours are expanded, and samples of fewer than 8 bits are stretched to 0..255.
    Deeper ones are not scaled: those of a 10-bit file reach 1,023.

    Raises `UnreadableImageError` as `read_image` does, and `UnsupportedSamplesError` for CMYK, Lab,
    further channels and whatever else cannot be given exactly.
    """
    if isinstance(source, Picture):
        return source.pixels
    file, name = _opened(source)
    with file, explaining_damage(name), own_pixel_limit():
        image = open_image(file, name)
        if (samples := sound_jpeg_pixels(image)) is None:
            load_whole(image)
            samples = _samples(image, file)
        swap, down, across = _UPRIGHT.get(orientation_of(image), (False, 1, 1))
    return np.ascontiguousarray((samples.swapaxes(0, 1) if swap else samples)[::down, ::across])


def as_stored(upright: NDArray[Any], orientation: int) -> NDArray[Any]:
    """Upright samples as a file with this EXIF orientation holds them."""
    swap, down, across = _UPRIGHT.get(orientation, (False, 1, 1))
    samples = upright[::down, ::across]
    return np.ascontiguousarray(samples.swapaxes(0, 1) if swap else samples)


def same_samples(first: NDArray[Any], second: NDArray[Any]) -> bool:
    """Whether they are equal at one depth, where grey equals its RGB and no alpha equals an opaque one."""
    if first.dtype != second.dtype or first.shape[:2] != second.shape[:2]:
        return False
    if first.shape != second.shape:
        first, second = _as_color(first), _as_color(second)
    return np.array_equal(first, second, equal_nan=first.dtype.kind == "f")


def premultiplied(samples: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """As RGB, or, if anything is transparent, as RGBA with the colours multiplied by alpha."""
    colors = _as_color(samples)
    return colors if colors.shape[2] == 3 else np.asarray(Image.fromarray(colors).convert("RGBa"))


def through_straight_alpha(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Premultiplied RGBA after the rounding and clipping of a file, which keeps colours apart from alpha."""
    return np.asarray(
        Image.frombytes("RGBa", pixels.shape[1::-1], pixels.tobytes()).convert("RGBA").convert("RGBa")
    )


def _as_color(samples: NDArray[Any]) -> NDArray[Any]:
    if samples.shape[2] < 3:
        samples = samples.take([0, 0, 0, 1][: samples.shape[2] + 2], axis=2)
    opaque = np.iinfo(samples.dtype).max if samples.dtype.kind in "iu" else 1
    return samples[..., :3] if (samples[..., 3:] == opaque).all() else samples


def sample_depth(file: Path | bytes | IO[bytes]) -> int:
    """The bits a sample of what `read_samples` gives, 8 or more, from the header alone."""
    if isinstance(file, Path | bytes):
        opened, name = _opened(file)
        with opened, explaining_damage(name):
            return sample_depth(opened)
    position = file.tell()
    try:
        file.seek(0)
        with explaining_damage(""):
            return depth_of(file, check_header(file.read(HEADER_BYTES), ""))
    finally:
        file.seek(position)


def _opened(source: Path | bytes) -> tuple[IO[bytes], str]:
    return (source.open("rb"), str(source)) if isinstance(source, Path) else (io.BytesIO(source), "")


def _samples(image: Image.Image, file: IO[bytes]) -> NDArray[Any]:
    if image.mode in ("CMYK", "LAB"):
        raise UnsupportedSamplesError(f"its samples are {image.mode}")
    format, tags = image.format or "", getattr(image, "tag_v2", {})
    is_deep = depth_of(file, format) > 8
    if image.mode == "F" or (image.mode.startswith("I;16") and format in ("PNG", "TIFF")):
        samples = np.atleast_3d(np.asarray(image))
        if "transparency" in image.info:
            opaque = samples != image.info["transparency"]
            samples = np.dstack([samples, opaque * np.uint16(0xFFFF)])
    elif is_deep or _SIGNED in tags.get(Tag.SampleFormat, ()):
        samples = read_deep_samples(file, format)
    else:
        samples = np.atleast_3d(to_array(to_plain_mode(image)))
    has_alpha = samples.shape[2] in (2, 4)
    if samples.shape[2] < tags.get(Tag.SamplesPerPixel, 1) or (image.mode.endswith("A") and not has_alpha):
        raise UnsupportedSamplesError("it has channels that are not read")
    # An AVIF file counts as deep if any of its images is, which may be a gain map.
    if samples.shape[1::-1] != image.size or (is_deep and samples.itemsize == 1 and format != "AVIF"):
        raise UnsupportedSamplesError("its samples are not read at their own size and depth")
    return _in_usual_type(samples)


def _in_usual_type(samples: NDArray[Any]) -> NDArray[Any]:
    if samples.dtype.kind == "u" and samples.itemsize <= 2:
        return samples.astype(samples.dtype.newbyteorder("="), copy=False)
    with np.errstate(over="ignore"):
        usual = samples.astype(np.float32 if samples.dtype.kind == "f" else np.int32, copy=False)
    if usual is not samples and not np.array_equal(usual, samples, equal_nan=True):
        raise UnsupportedSamplesError(f"its {samples.dtype} samples do not fit {usual.dtype}")
    return usual
