"""The header of a BMP file, and the bytes that it does not account for."""

import struct
from collections.abc import Iterator

from knnrs.images.metadata import words
from knnrs.images.metadata.color import profile_tags
from knnrs.images.metadata.common import METRE, density_tags
from knnrs.images.metadata.extents import Extents
from knnrs.images.metadata.rewritten import is_padding
from knnrs.images.metadata.tags import Tag, tag

_FILE_HEADER = 14
# The sizes of the information header's versions.
_CORE, _INFO, _V4, _V5 = 12, 40, 108, 124
_UNCOMPRESSED, _BIT_FIELDS = 0, 3
_MASK_BYTES = 12
_SRGB_SPACES = (b"BGRs", b" niW")
_CALIBRATED, _EMBEDDED, _LINKED = bytes(4), b"DEBM", b"KNIL"


def bmp_tags(data: bytes) -> Iterator[Tag]:
    reserved, start, size = struct.unpack_from("<III", data, 6)
    extents = Extents(data)
    header = extents.read(0, _FILE_HEADER + min(size, _V5))[_FILE_HEADER:]
    if reserved:
        yield tag("data in reserved fields", "bmp reserved", reserved)
    if size == _CORE:
        width, height, bits = struct.unpack_from("<HH2xH", header, 4)
        compression = length = colors = 0
    else:
        width, height, bits, compression, length, x, y, colors = struct.unpack_from("<ii2xHIIiiI", header, 4)
        yield from density_tags(x, y, METRE)
    tables = (colors or 1 << bits) * (3 if size == _CORE else 4) if bits <= 8 else 0
    tables += _MASK_BYTES * (size == _INFO and compression == _BIT_FIELDS)
    extents.claim(_FILE_HEADER + size, min(tables, start - _FILE_HEADER - size))
    if compression in (_UNCOMPRESSED, _BIT_FIELDS):
        length = (width * bits + 31) // 32 * 4 * abs(height)
    extents.claim(start, length)
    # Programs store alpha in a plain file's fourth bytes, which decoding leaves out.
    if (bits, compression) == (32, _UNCOMPRESSED) and not is_padding(
        fourth := data[start + 3 : start + length : 4]
    ):
        yield tag(words.CHANNELS, "bmp fourth bytes", fourth)
    if size >= _V4:
        yield from _color_tags(header, extents)
    yield from extents.unclaimed_tags()


def _color_tags(header: bytes, extents: Extents) -> Iterator[Tag]:
    space, calibration = header[56:60], header[60:_V4]
    if space in (_EMBEDDED, _LINKED):
        offset, length = struct.unpack_from("<II", header, _V4 + 4)
        yield from profile_tags(extents.read(_FILE_HEADER + offset, length))
    elif space not in _SRGB_SPACES and (space != _CALIBRATED or any(calibration)):
        yield tag(words.PROFILE, "bmp colour space", space, calibration)
