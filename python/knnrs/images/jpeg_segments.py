"""The segments of a JPEG file (ITU-T T.81, annex B)."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

RST0, RST7, SOI, EOI, SOS = 0xD0, 0xD7, 0xD8, 0xD9, 0xDA

_MARKER = re.compile(rb"\xff[^\x00\xff]")
# The search for a scan's end doubles its window: little waste on a short scan, in the cache on a long one.
_FIRST_WINDOW, _LARGEST_WINDOW = 1 << 14, 1 << 18


class Segment(NamedTuple):
    """A `marker` and its `body`, which begins at `start` in the file.

    Attributes:
        stray: the bytes between the previous segment and this one, which decoders pass over.
        scan: after a scan header, the coded data with its restart markers.
    """

    stray: bytes
    marker: int
    start: int
    body: bytes = b""
    scan: memoryview = memoryview(b"")


def read_segments(data: bytes) -> Iterator[Segment]:
    """Up to and including the first end marker. Raises IndexError for a file that ends before that."""
    position = 2
    while match := _MARKER.search(data, position):
        stray, marker = data[position : match.start()], match[0][1]
        if marker == EOI:
            yield Segment(stray, marker, match.end())
            return
        start = match.end() + 2
        end = match.end() + int.from_bytes(data[match.end() : start])
        if not start <= end <= len(data):
            break
        position = _end_of_scan(data, end) if marker == SOS else end
        yield Segment(stray, marker, start, data[start:end], memoryview(data)[end:position])
    raise IndexError("the picture has no end")


def _end_of_scan(data: bytes, position: int) -> int:
    """Where the next marker other than a restart is. NumPy finds it several times faster than `re`."""
    size = _FIRST_WINDOW
    while position < len(data) - 1:
        window = np.frombuffer(data, np.uint8, min(size + 1, len(data) - position), position)
        places = np.flatnonzero(window[:-1] == 0xFF)
        codes = window[places + 1]
        markers = places[(codes != 0) & (codes != 0xFF) & ((codes < RST0) | (codes > RST7))]
        if len(markers):
            return position + int(markers[0])
        position, size = position + size, min(2 * size, _LARGEST_WINDOW)
    return len(data)
