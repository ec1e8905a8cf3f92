"""The blocks of a GIF file."""

import re
from collections.abc import Iterator

from knnrs.images.metadata.color import gamma_tags, profile_tags
from knnrs.images.metadata.common import comment_tags, density_tags, trailer_tags, unknown_tag
from knnrs.images.metadata.extents import cut
from knnrs.images.metadata.iptc import iptc_tags, photoshop_tags
from knnrs.images.metadata.tags import Tag, frames_tag
from knnrs.images.metadata.xmp import xmp_tags

_HEADER_BYTES, _DESCRIPTOR_BYTES, _APPLICATION_BYTES, _CONTROL_BYTES = 13, 10, 11, 4
_EXTENSION, _IMAGE, _END = b"!,;"
_CONTROL, _COMMENT, _APPLICATION = 0xF9, 0xFE, 0xFF
_BLOCKS = {b"ICCRGBG1012": profile_tags, b"MGK8BIM0000": photoshop_tags, b"MGKIPTC0000": iptc_tags}
# XMP is stored without lengths. This ramp after it brings a reader of sub-blocks to their end.
_XMP_RAMP = b"\x01" + bytes(range(255, -1, -1)) + b"\0"
_LOOP = re.compile(rb"NETSCAPE2\.0\x01..", re.DOTALL)
_GAMMA = re.compile(rb"ImageMagickgamma=(\d+(?:\.\d+)?)")


def gif_tags(data: bytes) -> Iterator[Tag]:
    if aspect := data[12]:
        yield from density_tags(64, aspect + 15, None)
    position = _HEADER_BYTES + _palette_bytes(data[10])
    count, animation = 0, [data[6:position]]
    while (kind := data[position]) != _END:
        start = position
        if kind == _IMAGE:
            position += _DESCRIPTOR_BYTES + _palette_bytes(data[position + 9]) + 1
            _, position = _sub_blocks(data, position)
            count += 1
            animation.append(data[start:position])
        elif kind == _EXTENSION:
            label = data[start + 1]
            payload, position = _sub_blocks(data, start + 2)
            is_control = label == _CONTROL and len(payload) == _CONTROL_BYTES
            if is_control or (label == _APPLICATION and _LOOP.fullmatch(payload)):
                animation.append(payload)
            else:
                yield from _extension_tags(label, payload, data[start + 3 : position])
        elif kind == 0:
            position += 1
        else:
            raise ValueError("not a block")
    if count > 1:
        yield frames_tag(count, animation)
    yield from trailer_tags(data[position + 1 :])


def _palette_bytes(flags: int) -> int:
    return 3 * (2 << (flags & 7)) if flags & 0x80 else 0


def _sub_blocks(data: bytes, position: int) -> tuple[bytes, int]:
    """The joined sub-blocks that begin at `position`, and where they end."""
    pieces = []
    while length := data[position]:
        pieces.append(cut(data, position + 1, length))
        position += 1 + length
    return b"".join(pieces), position + 1


def _extension_tags(label: int, payload: bytes, stored: bytes) -> Iterator[Tag]:
    application = payload[:_APPLICATION_BYTES]
    if label == _COMMENT:
        yield from comment_tags(payload)
    elif label != _APPLICATION:
        yield unknown_tag(b"%02X" % label, "extension", payload)
    elif application == b"XMP DataXMP":
        yield from xmp_tags(stored[_APPLICATION_BYTES:].removesuffix(_XMP_RAMP))
    elif application in _BLOCKS:
        yield from _BLOCKS[application](payload[_APPLICATION_BYTES:])
    elif gamma := _GAMMA.fullmatch(payload):
        yield from gamma_tags(float(gamma[1]))
    else:
        yield unknown_tag(application, "extension", stored)
