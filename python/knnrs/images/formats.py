"""Tells picture formats by their content, and opens them with Pillow."""

import importlib
import importlib.util
import struct
import types
from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import IO, Any

import PIL
from PIL import ExifTags, Image, ImageFile

from knnrs.errors import MissingExtraError, UnreadableImageError
from knnrs.images.pixel_limit import PIXEL_LIMIT, check_size, own_pixel_limit
from knnrs.images.raw import UNREAD_RAW, has_raw_signature, is_raw_tiff, open_preview, reads_raw, require_raw
from knnrs.images.suffixes import HEIF_SUFFIXES, RAW_SUFFIXES

HEADER_BYTES = 32
_DECODER_BLOCK = 1 << 20
# Pillow's readers report damage in all these ways.
DAMAGE = (
    OSError,
    SyntaxError,
    ValueError,
    EOFError,
    RuntimeError,
    LookupError,
    TypeError,
    OverflowError,
    struct.error,
)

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


def reads_heif() -> bool:
    return importlib.util.find_spec("pillow_heif") is not None


def lacking_extra(suffix: str) -> str | None:
    """The extra that files with this ending need, if it is not installed."""
    if suffix in RAW_SUFFIXES and not reads_raw():
        return "raw"
    return "heif" if suffix in HEIF_SUFFIXES and not reads_heif() else None


def decoder_abilities() -> str:
    """A text that changes when files that were refused might now be read."""
    return (
        f"Pillow {PIL.__version__}, HEIF {reads_heif()}, up to {PIXEL_LIMIT} pixels" + ", RAW" * reads_raw()
    )


def identify(header: bytes) -> str | None:
    """The name of the picture format that begins with these bytes, if any. Some RAW is "TIFF"."""
    if has_raw_signature(header):
        return "RAW"
    if header[4:8] == b"ftyp" and header[8:12] in _HEIF_BRANDS and b"avif" not in header:
        return "HEIF"
    for name, plugin in _PLUGINS.items():
        if name not in Image.OPEN:
            importlib.import_module(f"PIL.{plugin}ImagePlugin")
        accepts = Image.OPEN[name][1]
        if accepts is not None and accepts(header) is True:
            return name
    return None


def begins_like_picture(header: bytes) -> bool:
    """Whether the content alone promises a picture. A text can begin like a BMP or a PPM file by chance."""
    return identify(header) not in (None, "BMP", "PPM")


def is_raw(file: IO[bytes]) -> bool:
    """Whether a seekable file, open at its start, is camera RAW."""
    format = identify(file.read(HEADER_BYTES))
    file.seek(0)
    return format == "RAW" or (format == "TIFF" and is_raw_tiff(file))


def header_of(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(HEADER_BYTES)


def check_header(header: bytes, name: str) -> str:
    """The format of a file called `name` that begins with `header`. Raises if it is not one that is read."""
    format = identify(header)
    if not header:
        raise UnreadableImageError("the file is empty", name)
    if format == "RAW" or (_is_named_raw(name) and format in (None, "TIFF")):
        require_raw(name)
    if format is None:
        raise UnreadableImageError("not a picture in a known format", name)
    if format == "HEIF" and not reads_heif():
        raise UnreadableImageError(str(MissingExtraError.for_feature("HEIC", "heif")), name)
    return format


@own_pixel_limit()
def open_image(file: IO[bytes], name: str) -> Image.Image:
    """Opens a seekable file, having checked its size from the header."""
    format = check_header(file.read(HEADER_BYTES), name)
    file.seek(0)
    if format == "RAW" or (format == "TIFF" and is_raw_tiff(file)):
        image = open_preview(file)
    elif format == "TIFF":
        from knnrs.images.tiff import open_tiff, read_tags

        if _is_named_raw(name):  # Pillow would find only its thumbnail.
            raise UnreadableImageError(UNREAD_RAW)
        tags = read_tags(file)
        check_size(tags[ExifTags.Base.ImageWidth], tags[ExifTags.Base.ImageLength])
        return open_tiff(file, tags)
    elif format == "HEIF":
        from pillow_heif import HeifImageFile

        image = HeifImageFile(file)
    else:
        image = Image.OPEN[format][0](file, "")
        # The decoder takes the GIL again after every block, and so stalls behind other threads.
        image.decodermaxblock = _DECODER_BLOCK
    check_size(*image.size)
    return image


def load_whole(image: Image.Image) -> None:
    """`image.load()`, which raises for a cut-off file whatever the host has set `LOAD_TRUNCATED_IMAGES` to.

    That setting belongs to the whole process, so it cannot be switched off even for a moment. Pillow's
    functions that consult it are run with their own copy of its module's variables instead.
    """
    file = getattr(image, "fp", None)
    if isinstance(image, ImageFile.ImageFile) and file is not None and _uses_pillows_loop(image):
        if image.format in ("JPEG", "MPO"):  # Their reader would make up an end marker.
            vars(image)["load_read"] = file.read
        try:
            _with_variables(ImageFile.ImageFile.load, LOAD_TRUNCATED_IMAGES=False)(image)
        finally:
            vars(image).pop("load_read", None)
    elif image.format == "AVIF":  # Its reader hands half of Pillow's size limit straight to the decoder.
        module = types.SimpleNamespace(**vars(Image) | {"MAX_IMAGE_PIXELS": 2 * PIXEL_LIMIT})
        _with_variables(type(image).load, Image=module)(image)
    image.load()
    # pillow-heif leaves a picture that it fails to decode blank.
    if image.format == "HEIF" and file and not file.closed and image.getbbox(alpha_only=False) is None:
        from pillow_heif import read_heif

        read_heif(file)


def _uses_pillows_loop(image: ImageFile.ImageFile) -> bool:
    """libwebp, libavif and libtiff read the file themselves, and always raise."""
    return bool(image.tile) and (
        image.format in ("JPEG", "MPO", "PNG", "GIF", "BMP", "JPEG2000", "PPM")
        or (image.format == "TIFF" and image.tile[0][0] != "libtiff")
    )


def _with_variables(function: Any, **changed: object) -> types.FunctionType:
    variables = function.__globals__ | changed
    return types.FunctionType(function.__code__, variables, None, function.__defaults__, function.__closure__)


def webp_chunks(data: bytes) -> Iterator[tuple[bytes, int, int]]:
    """The name of each chunk, and where its payload starts and ends, even in a cut-off file."""
    position, end = 12, 8 + int.from_bytes(data[4:8], "little")
    while position < end:
        name, length = struct.unpack_from("<4sI", data, position)
        yield name, position + 8, position + 8 + length
        position += 8 + length + length % 2


def count_frames(image: Image.Image) -> int:
    """Frames or pages. The image may be left at another frame."""
    try:
        if image.format != "MPO":
            return int(getattr(image, "n_frames", 1))
        # Cameras append previews, depth maps and gain maps to a JPEG, which are smaller or grey.
        shapes = []
        for frame in reversed(range(getattr(image, "n_frames", 1))):
            image.seek(frame)
            shapes.append((image.size, image.mode))
        return shapes.count(shapes[-1])
    except DAMAGE:
        return 1 if image.format == "MPO" else 2  # Editors often drop a JPEG's extras but not their index.


def _is_named_raw(name: str) -> bool:
    return PurePath(name).suffix.lower() in RAW_SUFFIXES
