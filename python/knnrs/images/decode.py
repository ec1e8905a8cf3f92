"""Turns files, bytes, PIL images and arrays into upright sRGB pixels."""

import io
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from knnrs.errors import UnreadableImageError
from knnrs.images.depth import UnsupportedSamplesError, depth_of, read_deep_samples
from knnrs.images.formats import DAMAGE, count_frames, load_whole, open_image
from knnrs.images.jpeg_pixels import sound_jpeg_pixels
from knnrs.images.pixel_limit import own_pixel_limit
from knnrs.images.srgb import scale_to_bytes, to_plain_mode, to_srgb
from knnrs.memory_budget import reserved

# Part of the key of stored features: raise it when the same file would give other pixels.
DECODER_VERSION = 1
# Every request for this many pixels or fewer is served from the same reduced decode, so that
# features do not depend on which others were computed along with them.
SHARED_PIXELS = 512 * 384
# A reduction may fall this far short, which lets a 12 MP JPEG be decoded at an eighth.
_NEARLY = 0.9

# What is left of 4,095 when Pillow rounds 16 bits to 8.
_TWELVE_BIT_WHITE = 16
# Pillow holds a pixel in four bytes, and a change of mode makes a second copy.
_BYTES_A_PIXEL = 8
_BAND_PIXELS = 1 << 17
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True, eq=False)
class Picture:
    """Upright sRGB `pixels` (h, w, 3), perhaps shrunk from a picture of `width` x `height`.

    `is_sound_jpeg` says that the decoder, which reports any doubt about a JPEG's data, had none.
    `is_plain_lossless` says that the file is a PNG, BMP or PPM with no colour profile.
    """

    pixels: NDArray[np.uint8]
    width: int
    height: int
    frames: int = 1
    format: str | None = None
    is_sound_jpeg: bool = False
    is_plain_lossless: bool = False

    def shrunk(self, max_pixels: int | None) -> "Picture":
        """The picture averaged down to an area of at most `max_pixels`."""
        if max_pixels is None or self.pixels.shape[0] * self.pixels.shape[1] <= max_pixels:
            return self
        import cv2

        size = _size_within(self.width, self.height, int(max_pixels))
        return replace(self, pixels=np.asarray(cv2.resize(self.pixels, size, interpolation=cv2.INTER_AREA)))


ImageSource: TypeAlias = str | os.PathLike[str] | bytes | IO[bytes] | Image.Image | NDArray[Any] | Picture


def read_image(source: ImageSource, *, max_pixels: int | None = None) -> NDArray[np.uint8]:
    """Reads a picture as a viewer shows it: upright, opaque, sRGB, uint8, shaped (h, w, 3).

    `source` is a path, the bytes of a file, a binary file, a PIL image, or an array that is grey
    (h, w), RGB or RGBA. Of an animation or a document, the first frame is read. A picture whose area
    is above `max_pixels` is shrunk to fit, which for JPEG is also several times faster.

    Raises `UnreadableImageError`, with the cause, for a file that is damaged, is no picture, or is
    above 300 megapixels.
    """
    return read_picture(source, max_pixels=max_pixels).pixels


def read_picture(source: ImageSource, *, max_pixels: int | None = None) -> Picture:
    """`read_image`, together with the picture's full size, frame count and format."""
    if max_pixels is not None and max_pixels < 1:
        raise ValueError(f"max_pixels must be at least 1, not {max_pixels}")
    return decode(source, decoded_pixels(max_pixels)).shrunk(max_pixels)


def decoded_pixels(max_pixels: int | None) -> int | None:
    """What to ask of `decode` for a picture that will be shrunk to `max_pixels`."""
    return None if max_pixels is None else max(max_pixels, SHARED_PIXELS)


def decode(source: ImageSource, enough_pixels: int | None) -> Picture:
    """Reads a picture, reduced by a whole factor that leaves about `enough_pixels` or more."""
    if isinstance(source, Picture):
        return source
    if isinstance(source, np.ndarray):
        return _from_array(source, enough_pixels)
    if isinstance(source, Image.Image):
        return _from_image(source, enough_pixels)
    if isinstance(source, str | os.PathLike):
        with open_file(source if isinstance(source, Path) else Path(source)) as file:
            return decode_file(file, enough_pixels, os.fspath(source))
    if isinstance(source, bytes | bytearray | memoryview):
        return decode_file(io.BytesIO(source), enough_pixels)
    if hasattr(source, "read"):
        return decode_file(io.BytesIO(whole_file(source)), enough_pixels)
    raise TypeError(
        f"a picture is a path, bytes, a file, a PIL image or an array, not {type(source).__name__}"
    )


def open_file(path: Path) -> io.BufferedReader | io.BytesIO:
    """A file, or the picture in an archive that a path such as `train.zip/cat/1.jpg` leads to."""
    try:
        return path.open("rb")
    except (NotADirectoryError, FileNotFoundError):  # Windows raises the second.
        from knnrs.sources.archives.lookup import read_member
        from knnrs.sources.archives.names import split_path

        if (place := split_path(path)) is None:
            raise
    return io.BytesIO(read_member(*place))


def decode_file(file: IO[bytes], enough_pixels: int | None, name: str = "") -> Picture:
    """`decode` for an open file, which errors call `name`."""
    with explaining_damage(name), own_pixel_limit():
        file = file if file.seekable() else io.BytesIO(file.read())
        image = open_image(file, name)
        full_size = image.size
        if image.format in ("JPEG", "MPO") and (factor := _reduction(full_size, enough_pixels)) > 1:
            image.draft(None, (max(image.width // factor, 1), max(image.height // factor, 1)))
        with reserved(_BYTES_A_PIXEL * image.width * image.height):
            _rescale_shallow_color(image, file)
            pixels = sound_jpeg_pixels(image)
            picture = _from_image(image, enough_pixels, full_size, pixels)
            is_plain = image.format in ("PNG", "BMP", "PPM") and not image.info.get("icc_profile")
            picture = replace(
                picture,
                frames=count_frames(image),
                is_sound_jpeg=pixels is not None,
                is_plain_lossless=is_plain,
            )
            del image, pixels  # Its pixels go before their share of the budget does.
        return picture


def is_one_picture(images: object) -> bool:
    """Whether what should be several pictures is a single one, whose rows would be taken for them."""
    if isinstance(images, np.ndarray):
        # A stack of grey pictures is taken as such unless it is 3 or 4 pixels wide.
        return images.dtype.kind in "buif" and (images.ndim == 2 or images.shape[2:] in ((1,), (3,), (4,)))
    return (
        isinstance(images, str | bytes | os.PathLike)
        or hasattr(images, "read")
        or not isinstance(images, Iterable)
    )


def whole_file(file: IO[bytes]) -> bytes:
    """All the bytes of a file, even one that has just been written or read. Pillow rewinds too."""
    with suppress(AttributeError, OSError):  # A stream cannot.
        file.seek(0)
    return file.read()


def check_readable(path: Path) -> None:
    """Raises what `read_image` would if the file's header is at fault. A pipe is left unread."""
    if path.is_file() or not path.exists():
        with open_file(path) as file, explaining_damage(str(path)):
            open_image(file, str(path))


@contextmanager
def explaining_damage(name: str) -> Iterator[None]:
    """Turns the ways in which readers report damage into an `UnreadableImageError` about `name`."""
    try:
        yield
    except UnsupportedSamplesError:
        raise
    except UnreadableImageError as error:
        raise UnreadableImageError(error.reason, name) from None
    except DAMAGE as error:
        if isinstance(error, OSError) and error.errno:
            raise
        cause = " ".join(str(error).split()) or type(error).__name__
        raise UnreadableImageError(f"damaged or cut off ({cause})", name) from error


def _rescale_shallow_color(image: Image.Image, file: IO[bytes]) -> None:
    """Pillow keeps the high byte of 16-bit colour, which leaves data of 12 bits or fewer nearly black."""
    if image.format not in ("PNG", "TIFF", "PPM", "JPEG2000") or image.mode not in ("LA", "RGB", "RGBA"):
        return
    load_whole(image)
    if depth_of(file, image.format) != 16:
        return
    colors = (image.getchannel(band) for band in image.getbands() if band != "A")
    if not any(any(channel.histogram()[_TWELVE_BIT_WHITE + 1 :]) for channel in colors):
        with suppress(UnsupportedSamplesError):
            image.paste(
                Image.fromarray(scale_to_bytes(read_deep_samples(file, image.format))).convert(image.mode)
            )


def _from_array(array: NDArray[Any], enough_pixels: int | None) -> Picture:
    if array.ndim == 3 and array.shape[2] == 1:
        array = array[:, :, 0]
    if array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)) or array.size == 0:
        raise ValueError(f"a picture has shape (h, w), (h, w, 3) or (h, w, 4), not {array.shape}")
    if array.dtype.kind not in "buif":
        raise ValueError(f"a picture holds numbers, not {array.dtype}")
    pixels = np.ascontiguousarray(scale_to_bytes(array))
    height, width = pixels.shape[:2]
    if pixels.shape[2:] == (3,) and _reduction((width, height), enough_pixels) == 1:
        return Picture(pixels, width, height)
    return _from_image(Image.fromarray(pixels), enough_pixels)


def _from_image(
    image: Image.Image,
    enough_pixels: int | None,
    full_size: tuple[int, int] | None = None,
    pixels: NDArray[np.uint8] | None = None,
) -> Picture:
    """`pixels` are the image's, if they have been decoded apart from it."""
    if pixels is None:
        load_whole(image)  # Readers that turn the picture themselves drop the orientation tag here.
    width, height = full_size or image.size
    factor, profile = _reduction(image.size, enough_pixels), image.info.get("icc_profile")
    orientation = orientation_of(image)
    if pixels is not None and factor == 1 and not profile and orientation not in _UPRIGHT:
        return Picture(pixels, width, height, format=image.format)
    plain = to_plain_mode(image) if pixels is None else Image.fromarray(pixels)
    plain = to_srgb(plain.reduce(factor) if factor > 1 else plain, profile)
    if orientation in _UPRIGHT:
        plain = plain.transpose(_UPRIGHT[orientation])
        if orientation >= 5:
            width, height = height, width
    return Picture(to_array(plain), width, height, format=image.format)


def to_array(image: Image.Image) -> NDArray[np.uint8]:
    """NumPy would copy a whole RGB image three times; bands that fit the cache cost about one."""
    band = max(_BAND_PIXELS // image.width, 1)
    if image.height <= 4 * band or image.mode != "RGB":
        return np.array(image)
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, band):
        bottom = min(top + band, image.height)
        pixels[top:bottom] = np.asarray(image.crop((0, top, image.width, bottom)))
    return pixels


def orientation_of(image: Image.Image) -> int:
    """The EXIF orientation that is still to be applied to a loaded image."""
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except DAMAGE:
        return 1


def _reduction(size: tuple[int, int], enough_pixels: int | None) -> int:
    if enough_pixels is None:
        return 1
    return max(1, min(int(math.sqrt(size[0] * size[1] / (_NEARLY * enough_pixels))), *size))


def _size_within(width: int, height: int, max_pixels: int) -> tuple[int, int]:
    def side(along: int, across: int) -> int:
        return min(max(math.isqrt(max_pixels * along // across), 1), max_pixels)

    return side(width, height), side(height, width)
