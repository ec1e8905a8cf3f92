"""Walks boxes, the structure that HEIF, AVIF and JPEG 2000 share."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from knnrs.images.metadata import words
from knnrs.images.metadata.common import unknown_tag
from knnrs.images.metadata.exif import exif_tags
from knnrs.images.metadata.extents import cut
from knnrs.images.metadata.iptc import iptc_tags
from knnrs.images.metadata.rewritten import is_padding
from knnrs.images.metadata.tags import Tag
from knnrs.images.metadata.xmp import xmp_tags

_UUID_BYTES = 16
_UUIDS = {
    b"JpgTiffExif->JP2": exif_tags,
    bytes.fromhex("be7acfcb97a942e89c71999491e3afac"): xmp_tags,
    bytes.fromhex("33c7a4d2b81d4723a0baf1a3e097ad38"): iptc_tags,
}
_BOX_WORDS = {b"mpvd": words.VIDEO, b"sefd": words.SAMSUNG}


class Box(NamedTuple):
    name: bytes
    payload: bytes
    start: int  # Of the payload.


def split_boxes(data: bytes) -> tuple[list[Box], bytes]:
    """The boxes with which `data` begins, and the rest."""
    boxes, position = [], 0
    while position + 8 <= len(data):
        size, name = struct.unpack_from(">I4s", data, position)
        start = position + 8
        if size == 1:
            size, start = int.from_bytes(data[start : start + 8]), start + 8
        elif size == 0 and any(name):  # The last box may run to the end.
            size = len(data) - position
        if not start <= position + size <= len(data):
            break
        position += size
        boxes.append(Box(name, data[start:position], start))
    return boxes, data[position:]


def children(data: bytes) -> list[Box]:
    boxes, rest = split_boxes(data)
    if any(rest):
        raise ValueError("not a box")
    return boxes


def box_tags(box: Box) -> Iterator[Tag]:
    """For a box that is no part of the picture."""
    if box.name == b"uuid" and (reader := _UUIDS.get(box.payload[:_UUID_BYTES])):
        yield from reader(box.payload[_UUID_BYTES:])
    elif not (box.name in (b"free", b"skip") and is_padding(box.payload)):
        key, said = unknown_tag(box.name, "box", box.payload)
        yield Tag(key, _BOX_WORDS.get(box.name, said))


class Fields:
    """Reads the big-endian fields of a box one after the other."""

    def __init__(self, payload: bytes) -> None:
        self._payload, self._position = payload, 0

    def take(self, length: int) -> bytes:
        self._position += length
        return cut(self._payload, self._position - length, length)

    def number(self, length: int) -> int:
        return int.from_bytes(self.take(length))

    def version_and_flags(self) -> tuple[int, int]:
        return self.number(1), self.number(3)

    def rest(self) -> bytes:
        return self.take(len(self._payload) - self._position)

    def finish(self) -> None:
        if any(self.rest()):
            raise ValueError("the box is longer than its fields")
