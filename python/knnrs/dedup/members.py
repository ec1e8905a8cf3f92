"""The bytes of the items that lie in archives, read in one pass and checked against what was indexed."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from knnrs.images.source import read_bytes
from knnrs.sources.archives.lookup import are_quickly_read, close_archives, read_members
from knnrs.sources.archives.spool import Spool
from knnrs.store.snapshot import Snapshot


class NotFetchedError(Exception):
    """A comparison needs the bytes of a member, and was not given them."""


def current_members(snapshot: Snapshot, items: Iterable[int]) -> Iterator[tuple[int, Path, bytes]]:
    """Each member of these items that still has the bytes that were indexed, with its item and the bytes."""
    item_of = {path: item for item in items for path in snapshot.members(item)}
    for path, data in read_members(item_of):
        if hashlib.sha256(data).hexdigest() == snapshot.digest(item_of[path]):
            yield item_of[path], path, data


class FetchedMembers:
    """The members that comparisons have asked for, which they need in another order than the archive's.

    They are copied to a spool, unless their archives can be read in any order.
    """

    def __init__(self) -> None:
        self._spool = Spool()
        self._in_place: dict[str, list[Path]] = {}

    def fetch(self, snapshot: Snapshot, items: Iterable[int]) -> None:
        new = sorted(item for item in set(items) if snapshot.digest(item) not in self._spool)
        paths = {snapshot.digest(item): found for item in new if (found := snapshot.members(item))}
        if are_quickly_read(chain.from_iterable(paths.values())):
            self._in_place |= paths
            return
        for item, _, data in current_members(snapshot, new):
            if snapshot.digest(item) not in self._spool:
                self._spool[snapshot.digest(item)] = data

    def contents(self, digests: Iterable[str]) -> dict[str, bytes]:
        """Of those that have been fetched."""
        return {digest: data for digest in set(digests) if (data := self._read(digest))}

    def close(self) -> None:
        if self._in_place:
            close_archives()

    def _read(self, digest: str) -> bytes | None:
        if digest in self._spool:
            return self._spool[digest]
        for path in self._in_place.get(digest, ()):
            with suppress(OSError):
                if hashlib.sha256(data := read_bytes(path)).hexdigest() == digest:
                    return data
        return None
