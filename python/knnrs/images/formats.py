"""Tells picture formats by their content, and opens them with Pillow."""

import importlib
import importlib.util
from collections.abc import Callable
from pathlib import PurePath
from typing import IO

from PIL import Image

from knnrs.errors import MissingExtraError, UnreadableImageError
from knnrs.images.suffixes import RAW_SUFFIXES

PIXEL_LIMIT = 300_000_000
HEADER_BYTES = 32

# Pillow knows more formats, some of which (EPS) run other programs.
_PLUGINS = {
    "JPEG": "Jpeg",
    "PNG": "Png",
    "WEBP": "WebP",
    "GIF": "Gif",
    "TIFF": "Tiff",
    "BMP": "Bmp",
    "AVIF": "Avif",
    "JPEG2000": "Jpeg2K",
    "PPM": "Ppm",
}
_HEIF_BRANDS = {b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"hevm", b"hevs", b"mif1", b"msf1"}
_DNG_VERSION_TAG = 50706
_RAW_REASON = "camera RAW is not read: export it as JPEG or TIFF"


def reads_heif() -> bool:
    return importlib.util.find_spec("pillow_heif") is not None


def decoder_abilities() -> str:
    """A text that changes when files that were refused might now be read."""
    return f"Pillow {Image.__version__}, HEIF {reads_heif()}, {PIXEL_LIMIT} pixels"


def identify(header: bytes) -> str | None:
    """The name of the picture format that begins with these bytes, if any."""
    if header[4:8] == b"ftyp" and header[8:12] in _HEIF_BRANDS and b"avif" not in header:
        return "HEIF"
    for name, plugin in _PLUGINS.items():
        importlib.import_module(f"PIL.{plugin}ImagePlugin")
        accepts = Image.OPEN[name][1]
        if accepts is not None and accepts(header) is True:
            return name
    return None


def check_header(header: bytes, name: str) -> str:
    """The format of a file called `name` that begins with `header`. Raises if it is not one that is read."""
    format = identify(header)
    if not header:
        raise UnreadableImageError("the file is empty", name)
    # Most RAW files are TIFF files in which Pillow would find only the small preview.
    if PurePath(name).suffix.lower() in RAW_SUFFIXES and format in (None, "TIFF"):
        raise UnreadableImageError(_RAW_REASON, name)
    if format is None:
        raise UnreadableImageError("not a picture in a known format", name)
    if format == "HEIF" and not reads_heif():
        raise UnreadableImageError(str(MissingExtraError.for_feature("HEIC", "heif")), name)
    return format


def open_image(file: IO[bytes], name: str) -> Image.Image:
    """Parses the header of a seekable file, and decodes nothing yet."""
    format = check_header(file.read(HEADER_BYTES), name)
    file.seek(0)
    # Image.open would apply Pillow's process-wide size limit, which is below a 200 MP photo.
    image = _opener(format)(file)
    if image.width * image.height > PIXEL_LIMIT:
        raise UnreadableImageError(
            f"{image.width} x {image.height} is above the limit of {PIXEL_LIMIT // 10**6} megapixels"
        )
    if tags := getattr(image, "tag_v2", None):
        if _DNG_VERSION_TAG in tags:
            raise UnreadableImageError(_RAW_REASON)
        # The TIFF reader applies that limit again, unless the memory is already there.
        image.im = Image.new(image.mode, (tags[256], tags[257]), None).im
    return image


def count_frames(image: Image.Image) -> int:
    """Frames or pages, without the previews and depth maps that cameras append to a JPEG."""
    if image.format == "MPO":
        kinds = [entry["Attribute"]["MPType"] for entry in image.mpinfo[0xB002][1:]]  # type: ignore[attr-defined]
        return 1 + sum(not kind.startswith("Large Thumbnail") for kind in kinds)
    try:
        return int(getattr(image, "n_frames", 1))
    except (OSError, EOFError, SyntaxError, ValueError, TypeError, IndexError):
        return 2  # Something follows the first frame, though it is damaged.


def _opener(format: str) -> Callable[[IO[bytes]], Image.Image]:
    if format != "HEIF":
        return lambda file: Image.OPEN[format][0](file, "")
    from pillow_heif import HeifImageFile

    return HeifImageFile  # type: ignore[no-any-return]
