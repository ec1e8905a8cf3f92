"""The files behind the items as they are now: hashed again, checked for damage, and placed.

Videos and camera RAW are compared only by their bytes. They are items too, numbered after the snapshot's, so
no verdict on pixels can reach them. A RAW file's item in the snapshot is its preview, and has no files.
"""

import io
import itertools
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from knnrs.dedup.members import current_members
from knnrs.dedup.places import Places
from knnrs.dedup.same_bytes import SameBytes, find_same_bytes
from knnrs.dedup.sidecars import Sidecars
from knnrs.dedup.verifier import current_files
from knnrs.images.formats import is_raw
from knnrs.images.integrity import find_damage
from knnrs.images.metadata import Metadata, read_metadata
from knnrs.parallel import map_ordered
from knnrs.progress import track
from knnrs.sources.walk import is_compared_by_bytes
from knnrs.store.snapshot import Snapshot, distinct_files

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class File:
    """A file that holds `item`. `is_linked_to` says that a symbolic link in the collection leads to it.

    It may be a member of an archive, or a row, which `is_member` says: that can be neither removed nor kept
    like a file. `size` is in bytes. `dimensions` are (0, 0) for a file that is not read as a picture.
    """

    path: Path
    item: int
    metadata: Metadata
    damage: str | None
    is_preferred: bool
    is_protected: bool
    is_link: bool
    is_linked_to: bool
    sidecars: int
    modified: int
    sha256: str
    size: int
    dimensions: tuple[int, int]
    is_member: bool

    @property
    def rank(self) -> tuple[bool, bool, bool, bool, int, int, int, Path]:
        """Of equally good files, the lowest is kept."""
        standing = self.is_member, not self.is_preferred, not self.is_protected, self.is_link, -self.sidecars
        return *standing, self.modified, len(os.fspath(self.path)), self.path


class _Inspection(NamedTuple):
    paths: list[Path]
    sha256: str = ""
    dimensions: tuple[int, int] = (0, 0)
    is_raw: bool = False
    metadata: Metadata = Metadata()
    damage: str | None = None


class Files:
    """Each item's files, the best to keep first. Those that may be neither kept nor listed are left out.

    With `anywhere`, those in places such as a waste basket are there too.
    """

    def __init__(
        self, snapshot: Snapshot, places: Places, executor: Executor | None, *, anywhere: bool = False
    ) -> None:
        self.sidecars = Sidecars()
        self._snapshot, self._places, self._executor = snapshot, places, executor
        self._files: dict[int, list[File]] = {}
        self._anywhere = anywhere
        self._further_items = itertools.count(len(snapshot))

    def __getitem__(self, item: int) -> list[File]:
        return self._files.get(item, [])

    def __iter__(self) -> Iterator[int]:
        return iter(self._files)

    def inspect(self, items: Iterable[int]) -> None:
        """Reads the files of the items that have not been read yet."""
        new = sorted(set(items) - self._files.keys())
        found = map_ordered(partial(_inspect, self._snapshot), new, self._executor)
        for item, inspection in zip(new, track(found, "Checking files", len(new)), strict=True):
            self._files[item] = []
            number = next(self._further_items) if inspection.is_raw else item
            self._put(number, inspection, self._snapshot.names(item))
        members = sorted(self._members(new), key=lambda member: member.rank)
        for member in members:
            self._files.setdefault(member.item, []).append(member)

    def inspect_videos_and_raw(self) -> None:
        """Adds, once, those that are not read as pictures and have an identical file."""
        paths = [path for path in self._snapshot.unread_paths() if self._stands_alone(path)]
        for same in find_same_bytes(
            paths, lambda same: len(same) > 1 and len(distinct_files(list(same))) > 1
        ):
            self.add(same)

    def add(self, same: SameBytes) -> None:
        """Makes a further item of files that have just been hashed."""
        self._put(next(self._further_items), _Inspection(distinct_files(same.paths), same.sha256), same.paths)

    def _members(self, items: Sequence[int]) -> Iterator[File]:
        snapshot = self._snapshot
        raw = defaultdict[int, int](lambda: next(self._further_items))
        for item, path, data in current_members(snapshot, items):
            found = _examine(snapshot, item, data)
            yield File(
                path,
                raw[item] if found.is_raw else item,
                found.metadata,
                found.damage,
                is_preferred=self._places.is_preferred(path),
                is_protected=self._places.is_kept(path),
                is_link=False,
                is_linked_to=False,
                sidecars=0,
                modified=0,
                sha256=found.sha256,
                size=len(data),
                dimensions=found.dimensions,
                is_member=True,
            )

    def _stands_alone(self, path: Path) -> bool:
        """A Live Photo's clip is its picture's sidecar, and goes or stays with that."""
        try:
            return (
                is_compared_by_bytes(path.name) and path.stat().st_size > 0 and not self.sidecars.owners(path)
            )
        except OSError:
            return False

    def _put(self, item: int, inspection: _Inspection, names: Sequence[Path]) -> None:
        files = []
        targets = {os.path.realpath(name) for name in names if name.is_symlink()}
        for path in inspection.paths:
            if inspection.damage:
                _log.warning("Damaged: %s %s", path, inspection.damage)
            with suppress(OSError):
                if self._anywhere or not self._places.why_transient(path):
                    files.append(self._file(path, item, inspection, targets))
        self._files[item] = sorted(files, key=lambda file: file.rank)

    def _file(self, path: Path, item: int, inspection: _Inspection, link_targets: set[str]) -> File:
        status = path.stat()
        return File(
            path,
            item,
            inspection.metadata,
            inspection.damage,
            self._places.is_preferred(path),
            self._places.is_kept(path),
            path.is_symlink(),
            not path.is_symlink() and os.path.realpath(path) in link_targets,
            len(self.sidecars.of(path)),
            status.st_mtime_ns,
            inspection.sha256,
            status.st_size,
            inspection.dimensions,
            is_member=False,
        )


def _inspect(snapshot: Snapshot, item: int) -> _Inspection:
    """Sizes and times do not show every rewrite, and people delete by what is found here."""
    files = current_files(snapshot, item)
    for first, data in files:
        return _examine(snapshot, item, data)._replace(paths=[first, *(path for path, _ in files)])
    return _Inspection([])


def _examine(snapshot: Snapshot, item: int, data: bytes) -> _Inspection:
    found = _Inspection([], snapshot.digest(item), snapshot.size(item))
    if is_raw(io.BytesIO(data)):
        return found._replace(is_raw=True)
    damage = find_damage(data, is_sound_jpeg=snapshot.is_sound_jpeg(item))
    return found._replace(metadata=read_metadata(io.BytesIO(data)), damage=damage)
