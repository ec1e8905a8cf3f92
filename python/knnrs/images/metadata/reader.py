"""Hands a file to the walk for its format."""

from collections.abc import Callable, Iterator
from typing import IO

from knnrs.images.decode import whole_file
from knnrs.images.formats import HEADER_BYTES, identify
from knnrs.images.metadata.containers.bmp import bmp_tags
from knnrs.images.metadata.containers.gif import gif_tags
from knnrs.images.metadata.containers.heif import heif_tags
from knnrs.images.metadata.containers.jpeg import jpeg_tags
from knnrs.images.metadata.containers.jpeg2000 import jpeg2000_tags
from knnrs.images.metadata.containers.png import png_tags
from knnrs.images.metadata.containers.pnm import pnm_tags
from knnrs.images.metadata.containers.webp import webp_tags
from knnrs.images.metadata.exif import tiff_tags
from knnrs.images.metadata.tags import Metadata, Tag, or_opaque

_WALKS: dict[str | None, Callable[[bytes], Iterator[Tag]]] = {
    "JPEG": jpeg_tags,
    "PNG": png_tags,
    "WEBP": webp_tags,
    "GIF": gif_tags,
    "TIFF": tiff_tags,
    "BMP": bmp_tags,
    "AVIF": heif_tags,
    "HEIF": heif_tags,
    "JPEG2000": jpeg2000_tags,
    "PPM": pnm_tags,
}


def read_metadata(file: IO[bytes]) -> Metadata:
    """Reads all that a file carries besides its first frame's pixels, without decoding those.

    Malformed content raises nothing. It becomes a tag that only a file with the same bytes there has.
    """
    data = whole_file(file)
    return Metadata(frozenset(or_opaque(_file_tags(data), data, "data")))


def _file_tags(data: bytes) -> Iterator[Tag]:
    yield from _WALKS[identify(data[:HEADER_BYTES])](data)
