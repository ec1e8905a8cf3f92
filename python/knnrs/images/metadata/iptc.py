"""IPTC datasets, and the Photoshop image resources in which JPEG and TIFF carry them."""

import struct
from collections.abc import Iterator

from knnrs.images.metadata import rewritten, words
from knnrs.images.metadata.color import profile_tags
from knnrs.images.metadata.common import INCH, as_utf8, density_tags
from knnrs.images.metadata.extents import cut
from knnrs.images.metadata.tags import Tag, or_opaque, tag
from knnrs.images.metadata.xmp import xmp_tags

PHOTOSHOP_PREFIX = b"Photoshop 3.0\0"
_DATASET_MARKER = 0x1C
_EXTENDED_LENGTH = 0x8000
_APPLICATION_RECORD = 2
_FIRST_BINARY_DATASET = 200  # The preview and its format.
_DATASET_WORDS = {
    25: words.KEYWORDS,
    116: words.COPYRIGHT,
    80: words.AUTHOR,
    **dict.fromkeys((5, 105, 120), words.CAPTION),
    **dict.fromkeys((55, 60, 62, 63), words.DATE),
    **dict.fromkeys((90, 92, 95, 100, 101), words.PLACE),
}
_RESOLUTION = 0x03ED
_FIXED_ONE = 1 << 16
_PATHS = range(0x07D0, 0x0BB8)


def iptc_tags(block: bytes) -> Iterator[Tag]:
    # ImageMagick passes whole resources off as IPTC.
    return photoshop_tags(block) if block.startswith(b"8BIM") else _iptc_block_tags(block)


def photoshop_tags(block: bytes) -> Iterator[Tag]:
    return or_opaque(_resource_tags(block.removeprefix(PHOTOSHOP_PREFIX)), block, "Photoshop data")


def _iptc_block_tags(block: bytes) -> Iterator[Tag]:
    return or_opaque(_dataset_tags(block), block, "IPTC")


def _dataset_tags(block: bytes) -> Iterator[Tag]:
    position, end = 0, len(block.rstrip(b"\0"))
    while position < end:
        marker, record, number, length = struct.unpack_from(">BBBH", block, position)
        position += 5
        if marker != _DATASET_MARKER:
            raise ValueError("not a dataset")
        if length & _EXTENDED_LENGTH:
            field = cut(block, position, length - _EXTENDED_LENGTH)
            position, length = position + len(field), int.from_bytes(field)
        value = cut(block, position, length)
        position += length
        said = "IPTC tags"
        if record == _APPLICATION_RECORD and number < _FIRST_BINARY_DATASET:
            value, said = as_utf8(value), _DATASET_WORDS.get(number, said)
        if value and (record, number) not in rewritten.IPTC_DATASETS:
            yield tag(said, "iptc", record, number, value)


_BLOCKS = {0x0404: _iptc_block_tags, 0x040F: profile_tags, 0x0424: xmp_tags}


def _resource_tags(block: bytes) -> Iterator[Tag]:
    position, end = 0, len(block.rstrip(b"\0"))
    while position < end:
        signature, number, name_length = struct.unpack_from(">4sHB", block, position)
        if signature != b"8BIM":
            raise ValueError("not a resource")
        name = cut(block, position + 7, name_length)
        position += 7 + (name_length | 1)  # With its length, the name is padded to an even size.
        (length,) = struct.unpack_from(">I", block, position)
        value = cut(block, position + 4, length)
        position += 4 + length + length % 2
        if number in _BLOCKS:
            yield from _BLOCKS[number](value)
        elif number == _RESOLUTION:
            x, y = struct.unpack(">I4xI4x", value)
            yield from density_tags(x / _FIXED_ONE, y / _FIXED_ONE, INCH)
        elif number not in rewritten.PHOTOSHOP_RESOURCES:
            yield tag(
                "a clipping path" if number in _PATHS else "Photoshop data", "8BIM", number, name, value
            )
