"""Reads bytes within bounds, and finds those to which nothing in a file refers."""

from collections.abc import Iterator

from knnrs.images.metadata.rewritten import is_padding
from knnrs.images.metadata.tags import Tag, tag

# Values may share bytes, but a file whose every entry names all of it would take quadratic time.
_MOST_READS_PER_BYTE = 4


def cut(data: bytes, start: int, length: int) -> bytes:
    """A slice that is whole, or an error."""
    _check(data, start, length)
    return data[start : start + length]


def _check(data: bytes, start: int, length: int) -> None:
    if not 0 <= start <= start + length <= len(data):
        raise ValueError("out of bounds")


class Extents:
    """The bytes of a structure that is held together by offsets, and which of them have been claimed."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self._claimed: list[tuple[int, int]] = []
        self._allowance = _MOST_READS_PER_BYTE * len(data)

    def claim(self, start: int, length: int) -> None:
        _check(self.data, start, length)
        self._allowance -= max(length, 1)
        if self._allowance < 0:
            raise ValueError("the same bytes are named again and again")
        self._claimed.append((start, start + length))

    def read(self, start: int, length: int) -> bytes:
        self.claim(start, length)
        return self.data[start : start + length]

    def unclaimed(self) -> Iterator[bytes]:
        position = 0
        for start, end in [*sorted(self._claimed), (len(self.data), len(self.data))]:
            if start > position:
                yield self.data[position:start]
            position = max(position, end)

    def unclaimed_tags(self, words: str = "unreferenced data") -> Iterator[Tag]:
        return (tag(words, "unclaimed", gap) for gap in self.unclaimed() if not is_padding(gap))
