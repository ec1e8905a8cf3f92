"""Finds damage that decoders pass over in silence, from checksums, lengths and the JPEG entropy coder."""

import struct
import zlib
from collections.abc import Callable

from knnrs.images.formats import HEADER_BYTES, identify, webp_chunks
from knnrs.images.jpeg_integrity import CORRUPT, CUT_OFF, ZERO_FILLED, find_jpeg_damage

_PNG_SIGNATURE_BYTES = 8
# Entropy-coded data does not end in a whole disk block of zeros; an interrupted copy does.
_ZERO_BLOCK = bytes(4096)
_END_OF_CODESTREAM = b"\xff\xd9"
_GIF_EXTENSION, _GIF_IMAGE, _GIF_TRAILER = b"!,;"


def find_damage(data: bytes, *, is_sound_jpeg: bool = False) -> str | None:
    """Words that follow a file's name, such as "is cut off", or None if no damage shows.

    None is no proof: most formats have no checksum. The cost is at most about one reduced decode, most of
    it without the GIL. That is spared if `is_sound_jpeg`, as in `Picture`.
    """
    check = _CHECKS.get(identify(data[:HEADER_BYTES]) or "")
    try:
        if is_sound_jpeg and check is find_jpeg_damage:
            return find_jpeg_damage(data, has_no_warning=True)
        return check(data) if check else None
    except (struct.error, IndexError):
        return CUT_OFF


def _png_damage(data: bytes) -> str | None:
    at, kind = _PNG_SIGNATURE_BYTES, b""
    while kind != b"IEND":
        length, kind = struct.unpack_from(">I4s", data, at)
        end = at + 8 + length
        if zlib.crc32(memoryview(data)[at + 4 : end]) != struct.unpack_from(">I", data, end)[0]:
            return "has a wrong checksum"
        at = end + 4
    return None


def _webp_damage(data: bytes) -> str | None:
    for kind, _, end in webp_chunks(data):
        if end > len(data):
            return CUT_OFF
        if kind == bytes(4) or (kind == b"VP8 " and data.endswith(_ZERO_BLOCK, 0, end)):
            return ZERO_FILLED
    return None


def _gif_damage(data: bytes) -> str | None:
    def palette_bytes(flags: int) -> int:
        return 3 << (flags & 7) + 1 if flags & 0x80 else 0

    at = 13 + palette_bytes(data[10])
    # Some writers leave out the trailer, or put a stray zero between blocks.
    while at < len(data) and data[at] != _GIF_TRAILER:
        if data[at] in (_GIF_EXTENSION, _GIF_IMAGE):
            at += 2 if data[at] == _GIF_EXTENSION else 11 + palette_bytes(data[at + 9])
            while data[at]:
                at += 1 + data[at]
        elif data[at]:
            return CORRUPT
        elif data.startswith(b"\0\0", at):
            return ZERO_FILLED
        at += 1
    return None


def _box_damage(data: bytes) -> str | None:
    """HEIF, AVIF and JPEG 2000 are sequences of boxes. Bytes that are no known box may be a trailer."""
    if data.startswith(b"\xff\x4f"):  # A JPEG 2000 codestream without boxes.
        return None if data.rstrip(b"\0").endswith(_END_OF_CODESTREAM) else CUT_OFF
    at = 0
    while at + 8 <= len(data):
        length, kind = struct.unpack_from(">I4s", data, at)
        if length == 1:
            (length,) = struct.unpack_from(">Q", data, at + 8)
        at = at + length if length else len(data)
        if kind in (b"meta", b"moov", b"mdat", b"jp2c") and at > len(data):
            return CUT_OFF
        if kind in (b"mdat", b"jp2c") and data.endswith(_ZERO_BLOCK, 0, at):
            return ZERO_FILLED
    return None


_CHECKS: dict[str, Callable[[bytes], str | None]] = {
    "JPEG": find_jpeg_damage,
    "PNG": _png_damage,
    "WEBP": _webp_damage,
    "GIF": _gif_damage,
    **dict.fromkeys(("HEIF", "AVIF", "JPEG2000"), _box_damage),
}
