"""Holds members that will be needed again, so that their archive need not be read again."""

import io
import tempfile
import weakref
from collections.abc import Hashable

# More than this goes to a temporary file, which has no name and so cannot be left behind.
_BYTES_IN_MEMORY = 32 << 20


class Spool:
    """Bytes by key, for one thread at a time."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._extents: dict[Hashable, tuple[int, int]] = {}
        weakref.finalize(self, self._file.close)

    def __contains__(self, key: Hashable) -> bool:
        return key in self._extents

    def __setitem__(self, key: Hashable, data: bytes) -> None:
        self._extents[key] = self._file.seek(0, io.SEEK_END), self._file.write(data)

    def __getitem__(self, key: Hashable) -> bytes:
        start, size = self._extents[key]
        self._file.seek(start)
        return self._file.read(size)
