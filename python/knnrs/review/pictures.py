"""Listed files as a browser can show them, whatever their format."""

import hashlib
import io

from PIL import Image

from knnrs.dedup.sidecars import Sidecars
from knnrs.images.decode import read_image
from knnrs.images.source import read_bytes
from knnrs.report.details import file_details
from knnrs.report.thumbnails import thumbnail
from knnrs.review.listing import ListedFile

# About a card at twice the usual density, and small enough that a 12 MP JPEG is decoded at an eighth.
_THUMBNAIL_SIDE = 440
# Most cameras' pictures are shown whole, and a browser still holds two at once.
_MOST_PIXELS = 50_000_000
# The view is for judging a copy's artefacts, so it must add next to none of its own.
_QUALITY = 95


def thumbnail_uri(file: ListedFile) -> str:
    return thumbnail(_listed_bytes(file), _THUMBNAIL_SIDE)


def details(file: ListedFile, sidecars: Sidecars) -> dict[str, str]:
    return file_details(file.path, _listed_bytes(file) if file.is_picture else None, sidecars)


def large_jpeg(file: ListedFile) -> bytes:
    """Upright and in sRGB, with no metadata."""
    out = io.BytesIO()
    pixels = read_image(_listed_bytes(file), max_pixels=_MOST_PIXELS)
    Image.fromarray(pixels).save(out, "JPEG", quality=_QUALITY, subsampling="4:4:4")
    return out.getvalue()


def _listed_bytes(file: ListedFile) -> bytes:
    """Whatever else has come to lie at the path is no part of the result."""
    if not file.is_picture:
        raise OSError(f"{file.path} is not a picture")
    data = read_bytes(file.path)
    if hashlib.sha256(data).hexdigest() != file.sha256:
        raise OSError(f"{file.path} has changed since it was listed")
    return data
