"""Reads members by their paths: many in one pass over each archive, or one at a time."""

import errno
import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from knnrs.errors import UnreadableImageError
from knnrs.images.source import location_of
from knnrs.sources.archives.member import Member
from knnrs.sources.archives.names import has_random_access, split_path
from knnrs.sources.archives.scan import scan
from knnrs.sources.archives.spool import Spool

File = TypeVar("File", bound=Path | bytes)

# Each holds a file descriptor, and macOS allows a process 256.
_OPEN_ARCHIVES = 32
# A few reads in no order, as for a figure, should copy nothing.
_PASSES_BEFORE_SPOOLING = 3


def find_members(paths: Iterable[Path]) -> Iterator[tuple[Path, Member]]:
    """The members at these paths, in their archives' order. Those that cannot be reached are left out."""
    wanted: defaultdict[Path, dict[str, Path]] = defaultdict(dict)
    for path in paths:
        if place := split_path(location_of(path)):
            wanted[place[0]][place[1]] = path
    for archive, by_name in wanted.items():
        with suppress(OSError), closing(scan(archive)) as members:
            for member in members:
                if member.name in by_name:
                    yield by_name.pop(member.name), member
                if not by_name:
                    break


def read_members(paths: Iterable[Path]) -> Iterator[tuple[Path, bytes]]:
    """`find_members`, with the bytes of each picture that can be read."""
    for path, member in find_members(paths):
        with suppress(OSError):
            yield path, member.read_picture()


def in_reading_order(pictures: Iterable[File]) -> Iterator[tuple[File, Path | bytes]]:
    """Each with what to decode: first the files as they are, and then the members that can be read."""
    members: dict[Path, File] = {}
    for picture in pictures:
        if isinstance(picture, Path) and split_path(location_of(picture)):
            members[picture] = picture
        else:
            yield picture, picture
    yield from ((members[path], data) for path, data in read_members(members))


def are_quickly_read(paths: Iterable[Path]) -> bool:
    """Whether `read_member` reads these members in any order without going through an archive again."""
    archives = {place[0] for path in paths if (place := split_path(location_of(path)))}
    return len(archives) <= _OPEN_ARCHIVES and all(has_random_access(each.name) for each in archives)


def read_member(archive: Path, name: str) -> bytes:
    """The bytes of one picture. The archive stays open, so that a loop over its members takes linear time."""
    status = archive.stat()
    # A forked child would share the position in the file with its parent.
    state = os.getpid(), status.st_size, status.st_mtime_ns, status.st_ctime_ns
    try:
        return _cursor(archive, state).read(name)
    except UnreadableImageError as error:
        raise UnreadableImageError(error.reason, str(archive / name)) from None


def close_archives() -> None:
    _cursor.cache_clear()


class _Cursor:
    """A pass over an archive that stops at each member that is asked for.

    A compressed stream can only go back by starting over. If that keeps happening, its pictures are spooled.
    """

    def __init__(self, archive: Path) -> None:
        self._archive, self._lock, self._spool = archive, threading.Lock(), Spool()
        self._seekable: dict[str, Member] = {}
        self._members: Iterator[Member] = iter(())
        self._passes = 0

    def read(self, name: str) -> bytes:
        with self._lock:
            if name in self._spool:
                return self._spool[name]
            member = self._seekable.get(name) or self._advance(name) or self._start_over(name)
            if member is None:
                raise FileNotFoundError(errno.ENOENT, "no such member", str(self._archive / name))
            return self._spool[name] if name in self._spool else member.read_picture()

    def _start_over(self, name: str) -> Member | None:
        self._members, self._passes = scan(self._archive), self._passes + 1
        return self._advance(name)

    def _advance(self, name: str) -> Member | None:
        seekable, self._seekable = self._seekable, {}  # If the pass ends here, they end with it.
        for member in self._members:
            if member.is_seekable:
                seekable[member.name] = member
            elif self._passes > _PASSES_BEFORE_SPOOLING and member.name not in self._spool:
                with suppress(OSError):
                    self._spool[member.name] = member.read_picture()
            if member.name == name:
                self._seekable = seekable
                return member
        return None


@lru_cache(_OPEN_ARCHIVES)
def _cursor(archive: Path, state: tuple[int, ...]) -> _Cursor:
    return _Cursor(archive)
