"""Checks a JPEG's scans (ITU-T T.81), by their structure and by libjpeg-turbo's warnings.

The decoder reports only its first warning, so a camera's harmless quirk would hide damage behind it.
It is therefore given the tables and the scans alone, with regular scan headers.
"""

import re
import struct
from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import NDArray

from knnrs.images.jpeg_segments import EOI, RST0, RST7, SOI, SOS, Segment, read_segments
from knnrs.images.pixel_limit import PIXEL_LIMIT

CUT_OFF = "is cut off"
ZERO_FILLED = "has zeros in place of picture data"
CORRUPT = "has corrupt picture data"

_DHT, _DAC, _DQT, _DRI = 0xC4, 0xCC, 0xDB, 0xDD
_SEQUENTIAL_HUFFMAN, _SEQUENTIAL, _PROGRESSIVE = {0xC0, 0xC1}, {0xC0, 0xC1, 0xC9}, {0xC2, 0xCA}
_FRAMES = _SEQUENTIAL | _PROGRESSIVE
_DECODING = {*_FRAMES, _DHT, _DAC, _DQT, _DRI, SOS}
_RESTART_CYCLE = 8
_COEFFICIENTS = 64
# The end of a sequential scan's header: first and last coefficient, and low bits left for later scans.
# Decoders ignore it, and some cameras leave it 0.
_ALL_AT_ONCE = bytes([0, _COEFFICIENTS - 1, 0])
_END_OF_BLOCK = 0
_TABLE_HEADER, _AC_TABLE = 17, 0x10
# Unless zero bits code "end of block", this many zero bytes mean blocks whose 63 AC terms are all equal.
_ZERO_RUN = bytes(128)
# A writer that aligns restart intervals pads at least half of them; by chance, few end in a zero.
_PADDED_SHARE = 0.25
_EXTRANEOUS = re.compile(r"(\d+) extraneous bytes before marker")


def find_jpeg_damage(data: bytes, *, has_no_warning: bool = False) -> str | None:
    """Raises IndexError or struct.error for a file that ends before its end marker."""
    segments = [each for each in read_segments(data) if each.marker in _DECODING]
    frame = next((segment for segment in segments if segment.marker in _FRAMES), None)
    if frame is None:  # Lossless or hierarchical coding.
        return None
    if damage := _structural_damage(frame, [segment for segment in segments if segment.marker == SOS]):
        return damage
    height, width = struct.unpack_from(">HH", frame.body, 1)
    if height * width > PIXEL_LIMIT:
        return None
    return _coding_damage(frame, segments, "" if has_no_warning else _first_warning(frame, segments))


def _structural_damage(frame: Segment, scans: list[Segment]) -> str | None:
    # A file that was cut between two scans decodes without a warning, only less sharp or grey.
    finished: set[tuple[int, int]] = set()
    for scan in scans:
        first, last, bits = _ALL_AT_ONCE if frame.marker in _SEQUENTIAL else scan.body[-3:].rjust(3, b"\0")
        if bits & 0x0F == 0:
            finished.update(product(scan.body[1:-3:2], range(first, last + 1)))
        numbers = np.asarray(scan.scan)[_restarts(scan) + 1] - RST0
        if np.any(numbers != np.arange(len(numbers)) % _RESTART_CYCLE):
            return "has restart markers out of order"
    return None if finished.issuperset(product(frame.body[6::3], range(_COEFFICIENTS))) else CUT_OFF


def _coding_damage(frame: Segment, segments: list[Segment], warning: str) -> str | None:
    scans = [segment for segment in segments if segment.marker == SOS]
    padding = 0
    if match := _EXTRANEOUS.search(warning):
        padding = int(match[1])
        if not any(_is_padded(scan, padding) for scan in scans):
            return CORRUPT
    elif "premature end" in warning.lower():
        return "is cut off, or has corrupt picture data"
    elif warning.startswith(("Corrupt", "Inconsistent", "Bogus", "Invalid")):
        return CORRUPT
    # Zeros decode without a warning. Where they can mean a flat area, only leftover zeros give them away.
    for scan, is_flat in zip(scans, _zeros_code_flat_blocks(segments), strict=True):
        may_be_flat = is_flat or frame.marker not in _SEQUENTIAL_HUFFMAN
        used = bytes(scan.scan[: len(scan.scan) - padding])
        if (padding and used.endswith(_ZERO_RUN)) if may_be_flat else _ZERO_RUN in used:
            return ZERO_FILLED
    return None


def _restarts(scan: Segment) -> NDArray[np.intp]:
    """Where the restart markers are in a scan's coded data."""
    octets = np.asarray(scan.scan)
    places = np.flatnonzero(octets[:-1] == 0xFF)
    return places[(octets[places + 1] >= RST0) & (octets[places + 1] <= RST7)]


def _first_warning(frame: Segment, segments: list[Segment]) -> str:
    import simplejpeg

    parts: list[bytes | memoryview] = [bytes([0xFF, SOI])]
    for _, marker, _, body, scan in segments:
        if marker == SOS and frame.marker in _SEQUENTIAL:
            body = body[:-3] + _ALL_AT_ONCE
        parts += [struct.pack(">BBH", 0xFF, marker, len(body) + 2), body, scan]
    stream = b"".join([*parts, bytes([0xFF, EOI])])
    try:
        simplejpeg.decode_jpeg(stream, "CMYK" if frame.body[5] == 4 else "GRAY", min_height=1, min_width=1)
    except ValueError as error:
        return str(error)
    return ""


def _is_padded(scan: Segment, count: int) -> bool:
    """Whether `count` unused bytes are a writer's zeros, rather than data that a derailed decoder left."""
    octets = np.asarray(scan.scan)
    if not octets[-count:].any():
        return True
    restarts = _restarts(scan)
    padded = (octets[restarts - 1] == 0) & (octets[restarts - 2] != 0xFF)
    return bool(padded.size and padded.mean() >= _PADDED_SHARE)


def _zeros_code_flat_blocks(segments: list[Segment]) -> Iterator[bool]:
    """For each scan, whether the first code of all its AC tables, which is zero bits, ends the block."""
    first_symbols = {_AC_TABLE | 1: _END_OF_BLOCK}  # As in the standard tables, which a file may leave out.
    for _, marker, _, body, _ in segments:
        while marker == _DHT and len(body) > _TABLE_HEADER:
            first_symbols[body[0]] = body[_TABLE_HEADER]
            body = body[_TABLE_HEADER + sum(body[1:_TABLE_HEADER]) :]
        if marker == SOS:
            yield all(first_symbols.get(_AC_TABLE | ids & 0x0F) == _END_OF_BLOCK for ids in body[2:-3:2])
