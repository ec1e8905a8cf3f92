"""Checks a JPEG's scans (ITU-T T.81), by their structure and by libjpeg-turbo's warnings.

The decoder reports only its first warning, so a camera's harmless quirk would hide damage behind it.
It is therefore given the tables and the scans alone, with regular scan headers.
"""

import re
import struct
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knnrs.images.formats import PIXEL_LIMIT

CUT_OFF = "is cut off"
ZERO_FILLED = "has zeros in place of picture data"
CORRUPT = "has corrupt picture data"

_DHT, _DAC, _RST0, _SOI, _EOI, _SOS, _DQT, _DRI = 0xC4, 0xCC, 0xD0, 0xD8, 0xD9, 0xDA, 0xDB, 0xDD
_SEQUENTIAL_HUFFMAN, _SEQUENTIAL, _PROGRESSIVE = {0xC0, 0xC1}, {0xC0, 0xC1, 0xC9}, {0xC2, 0xCA}
_FRAMES = _SEQUENTIAL | _PROGRESSIVE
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


class _Segment(NamedTuple):
    """A marker, its parameters and, after a scan header, the coded data with its restart markers."""

    marker: int
    body: bytes
    scan: memoryview
    restarts: NDArray[np.intp]


def find_jpeg_damage(data: bytes) -> str | None:
    """Raises IndexError or struct.error for a file that ends before its end marker."""
    segments = list(_segments(data))
    frame = next((segment for segment in segments if segment.marker in _FRAMES), None)
    if frame is None:  # Lossless or hierarchical coding.
        return None
    if damage := _structural_damage(frame, [segment for segment in segments if segment.marker == _SOS]):
        return damage
    height, width = struct.unpack_from(">HH", frame.body, 1)
    return _coding_damage(frame, segments) if height * width <= PIXEL_LIMIT else None


def _structural_damage(frame: _Segment, scans: list[_Segment]) -> str | None:
    # A file that was cut between two scans decodes without a warning, only less sharp or grey.
    finished: set[tuple[int, int]] = set()
    for scan in scans:
        first, last, bits = _ALL_AT_ONCE if frame.marker in _SEQUENTIAL else scan.body[-3:].rjust(3, b"\0")
        if bits & 0x0F == 0:
            finished.update(product(scan.body[1:-3:2], range(first, last + 1)))
        numbers = np.asarray(scan.scan)[scan.restarts + 1] - _RST0
        if np.any(numbers != np.arange(len(numbers)) % _RESTART_CYCLE):
            return "has restart markers out of order"
    return None if finished.issuperset(product(frame.body[6::3], range(_COEFFICIENTS))) else CUT_OFF


def _coding_damage(frame: _Segment, segments: list[_Segment]) -> str | None:
    scans = [segment for segment in segments if segment.marker == _SOS]
    warning = _first_warning(frame, segments)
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


def _segments(data: bytes) -> Iterator[_Segment]:
    """The segments that decoding needs, up to the first end marker. Bytes between them are passed over."""
    octets = np.frombuffer(data, np.uint8)
    markers = np.flatnonzero(octets[:-1] == 0xFF)
    markers = markers[(octets[markers + 1] != 0) & (octets[markers + 1] != 0xFF)]
    is_restart = (octets[markers + 1] >= _RST0) & (octets[markers + 1] < _SOI)
    restarts, markers = markers[is_restart], markers[~is_restart]

    def next_marker(start: int) -> int:
        return int(markers[markers.searchsorted(start)])

    at = next_marker(2)
    while (marker := data[at + 1]) != _EOI:
        end = at + 2 + struct.unpack_from(">H", data, at + 2)[0]
        following = next_marker(end)
        if marker in _FRAMES or marker in (_DHT, _DAC, _DQT, _DRI, _SOS):
            stop = following if marker == _SOS else end
            within = restarts[restarts.searchsorted(end) : restarts.searchsorted(stop)] - end
            yield _Segment(marker, data[at + 4 : end], memoryview(data)[end:stop], within)
        at = following


def _first_warning(frame: _Segment, segments: list[_Segment]) -> str:
    import simplejpeg  # type: ignore[import-untyped]

    parts: list[bytes | memoryview] = [bytes([0xFF, _SOI])]
    for marker, body, scan, _ in segments:
        if marker == _SOS and frame.marker in _SEQUENTIAL:
            body = body[:-3] + _ALL_AT_ONCE
        parts += [struct.pack(">BBH", 0xFF, marker, len(body) + 2), body, scan]
    stream = b"".join([*parts, bytes([0xFF, _EOI])])
    try:
        simplejpeg.decode_jpeg(stream, "CMYK" if frame.body[5] == 4 else "GRAY", min_height=1, min_width=1)
    except ValueError as error:
        return str(error)
    return ""


def _is_padded(scan: _Segment, count: int) -> bool:
    """Whether `count` unused bytes are a writer's zeros, rather than data that a derailed decoder left."""
    octets = np.asarray(scan.scan)
    if not octets[-count:].any():
        return True
    padded = (octets[scan.restarts - 1] == 0) & (octets[scan.restarts - 2] != 0xFF)
    return bool(padded.size and padded.mean() >= _PADDED_SHARE)


def _zeros_code_flat_blocks(segments: list[_Segment]) -> Iterator[bool]:
    """For each scan, whether the first code of all its AC tables, which is zero bits, ends the block."""
    first_symbols = {_AC_TABLE | 1: _END_OF_BLOCK}  # As in the standard tables, which a file may leave out.
    for marker, body, _, _ in segments:
        while marker == _DHT and len(body) > _TABLE_HEADER:
            first_symbols[body[0]] = body[_TABLE_HEADER]
            body = body[_TABLE_HEADER + sum(body[1:_TABLE_HEADER]) :]
        if marker == _SOS:
            yield all(first_symbols.get(_AC_TABLE | ids & 0x0F) == _END_OF_BLOCK for ids in body[2:-3:2])
