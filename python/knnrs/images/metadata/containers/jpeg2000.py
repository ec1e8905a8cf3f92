"""The boxes of a JPEG 2000 file, and the marker segments of its codestream."""

import struct
from collections.abc import Iterator

from knnrs.images.metadata.color import profile_tags
from knnrs.images.metadata.common import METRE, comment_tags, density_tags, trailer_tags, unknown_tag
from knnrs.images.metadata.containers.boxes import Box, box_tags, children, split_boxes
from knnrs.images.metadata.extents import cut
from knnrs.images.metadata.tags import Tag, tag
from knnrs.images.metadata.words import EMBEDDED_IMAGE, PROFILE

_SOC, _COM, _SOT, _SOD, _EOC = b"\xff\x4f", b"\xff\x64", b"\xff\x90", b"\xff\x93", b"\xff\xd9"
# Size, capabilities, coding styles, quantisation, progression, and the lengths and headers of packets.
_CODING = {bytes([0xFF, code]) for code in b"\x50\x51\x52\x53\x55\x57\x58\x59\x5c\x5d\x5e\x5f\x60\x61\x63"}
_LAYOUT = frozenset({b"jP  ", b"ftyp", b"rreq", b"ihdr", b"bpcc", b"pclr", b"cmap", b"cdef"})
_ENUMERATED = 1
_SRGB_SPACES = (16, 17, 18)  # sRGB, its grey, and sYCC.


def jpeg2000_tags(data: bytes) -> Iterator[Tag]:
    if data.startswith(_SOC):
        yield from _codestream_tags(data)
    else:
        boxes, trailer = split_boxes(data)
        yield from _boxes_tags(boxes, {*_LAYOUT, b"jp2h", b"res ", b"jp2c"})
        yield from trailer_tags(trailer)


def _boxes_tags(boxes: list[Box], expected: set[bytes]) -> Iterator[Tag]:
    """Each of the `expected` boxes is part of the picture the first time that it occurs."""
    for box in boxes:
        if box.name in expected:
            expected.remove(box.name)
            if box.name == b"jp2c":
                yield from _codestream_tags(box.payload)
            elif box.name not in _LAYOUT:
                yield from _boxes_tags(children(box.payload), expected)
        elif box.name == b"jp2c":
            yield tag(EMBEDDED_IMAGE, "codestream", box.payload)
        elif box.name == b"colr":
            yield from _color_tags(box.payload)
        elif box.name in (b"resc", b"resd"):
            y, y_divisor, x, x_divisor, y_power, x_power = struct.unpack(">4H2b", box.payload)
            yield from density_tags(x / x_divisor * 10.0**x_power, y / y_divisor * 10.0**y_power, METRE)
        else:
            yield from box_tags(box)


def _color_tags(payload: bytes) -> Iterator[Tag]:
    if payload[0] != _ENUMERATED:
        yield from profile_tags(payload[3:])
    elif int.from_bytes(payload[3:]) not in _SRGB_SPACES:
        yield tag(PROFILE, "jp2 colour space", payload[3:])


def _codestream_tags(data: bytes) -> Iterator[Tag]:
    position, tile_end = len(_SOC), 0
    while (marker := cut(data, position, 2)) != _EOC:
        if marker == _SOD:
            # The last tile may leave out its length. Coded data never holds the end marker.
            position = tile_end if tile_end > position else data.index(_EOC, position)
            continue
        payload = cut(data, position + 4, int.from_bytes(data[position + 2 : position + 4]) - 2)
        if marker == _SOT:
            tile_end = position + struct.unpack(">2xI2x", payload)[0]
        elif marker == _COM:
            yield from comment_tags(payload[2:])
        elif marker not in _CODING:
            yield unknown_tag(marker.hex().upper().encode(), "segment", payload)
        position += 4 + len(payload)
    yield from trailer_tags(data[position + 2 :])
