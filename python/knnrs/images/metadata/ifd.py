"""Walks image file directories, the structure that TIFF, BigTIFF, EXIF and MPF share."""

import math
import struct
from typing import Any, NamedTuple

from knnrs.images.metadata.extents import Extents

_ORDERS = {b"II": "<", b"MM": ">"}
_BIG_TIFF = 43
BYTE, ASCII, UNDEFINED = 1, 2, 7
RATIONALS = (5, 10)
# For each field type, the `struct` code of its numbers and the size of one value.
_TYPES = {
    **{BYTE: ("B", 1), ASCII: ("B", 1), 3: ("H", 2), 4: ("I", 4), 5: ("I", 8), 6: ("b", 1)},
    **{UNDEFINED: ("B", 1), 8: ("h", 2), 9: ("i", 4), 10: ("i", 8), 11: ("f", 4), 12: ("d", 8)},
    **{13: ("I", 4), 16: ("Q", 8), 17: ("q", 8), 18: ("Q", 8), 129: ("B", 1)},
}


def value_bytes(type: int, count: int) -> int:
    return count * _TYPES[type][1]


class Entry(NamedTuple):
    number: int
    type: int
    data: bytes
    order: str

    def stored_numbers(self) -> tuple[Any, ...]:
        """The values, with two numbers for each fraction."""
        code = _TYPES[self.type][0]
        return struct.unpack(f"{self.order}{len(self.data) // struct.calcsize('<' + code)}{code}", self.data)

    def numbers(self) -> tuple[Any, ...]:
        """The values, whatever their type and byte order. A fraction keeps 53 bits."""
        values = self.stored_numbers()
        if self.type not in RATIONALS:
            return values
        return tuple(a / b if b else math.nan for a, b in zip(values[::2], values[1::2], strict=True))

    def integers(self) -> tuple[int, ...]:
        return tuple(map(int, self.numbers()))

    def text(self) -> str:
        """The value, spelt the same however it was stored."""
        if _TYPES[self.type][0] == "B":
            data = self.data.rstrip(b"\0 ") if self.type in (ASCII, UNDEFINED) else self.data
            return data.decode("latin-1")
        return " ".join(repr(value).removesuffix(".0") for value in self.numbers())


class Directories:
    """The directories in `data`, which begins with a TIFF header."""

    def __init__(self, data: bytes) -> None:
        self.extents = Extents(data)
        self.order = _ORDERS[data[:2]]
        big = struct.unpack_from(self.order + "H", data, 2)[0] == _BIG_TIFF
        self._count, self._entry, self._offset = (
            struct.Struct(self.order + code) for code in (("Q", "HHQ8s", "Q") if big else ("H", "HHI4s", "I"))
        )
        self.first: int = self._offset.unpack(self.extents.read(0, 16 if big else 8)[8 if big else 4 :])[0]
        self._visited: set[int] = set()
        self._damaged = False

    def read(self, offset: int) -> tuple[list[Entry], int]:
        """The sound entries of a directory, and the offset of the next directory."""
        if offset in self._visited:
            raise ValueError("the directories form a loop")
        self._visited.add(offset)
        (count,) = self._count.unpack(self.extents.read(offset, self._count.size))
        table = self.extents.read(offset + self._count.size, count * self._entry.size + self._offset.size)
        entries = []
        for number, type, length, field in self._entry.iter_unpack(table[: -self._offset.size]):
            try:
                size = value_bytes(type, length)
                inline = size <= len(field)
                data = field[:size] if inline else self.extents.read(self._offset.unpack(field)[0], size)
                entries.append(Entry(number, type, data, self.order))
            except (KeyError, ValueError):
                self._damaged = True
        return entries, self._offset.unpack(table[-self._offset.size :])[0]

    def check(self) -> None:
        """Raises if an entry was passed over, which is left to the end so that the others count."""
        if self._damaged:
            raise ValueError("an entry is damaged or of an unknown type")
