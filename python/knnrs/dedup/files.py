"""The files behind the items as they are now: hashed again, checked for damage, and placed."""

import io
import logging
import os
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from knnrs.dedup.places import Places
from knnrs.dedup.sidecars import Sidecars
from knnrs.dedup.verifier import current_files
from knnrs.images.integrity import find_damage
from knnrs.images.metadata import Metadata, read_metadata
from knnrs.parallel import map_ordered
from knnrs.progress import track
from knnrs.store.snapshot import Snapshot

_log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class File:
    """A file that holds `item`. `is_linked_to` says that a symbolic link in the collection leads to it."""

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

    @property
    def rank(self) -> tuple[bool, bool, bool, int, int, int, Path]:
        """Of equally good files, the lowest is kept."""
        standing = not self.is_preferred, not self.is_protected, self.is_link, -self.sidecars
        return *standing, self.modified, len(os.fspath(self.path)), self.path


class _Inspection(NamedTuple):
    paths: list[Path]
    metadata: Metadata = Metadata()
    damage: str | None = None


class Files:
    """Each item's files, the best to keep first. Those that may be neither kept nor listed are left out."""

    def __init__(self, snapshot: Snapshot, places: Places, executor: Executor | None) -> None:
        self.sidecars = Sidecars()
        self._snapshot, self._places, self._executor = snapshot, places, executor
        self._files: dict[int, list[File]] = {}

    def __getitem__(self, item: int) -> list[File]:
        return self._files.get(item, [])

    def __iter__(self) -> Iterator[int]:
        return iter(self._files)

    def inspect(self, items: Iterable[int]) -> None:
        """Reads the files of the items that have not been read yet."""
        new = sorted(set(items) - self._files.keys())
        found = map_ordered(partial(_inspect, self._snapshot), new, self._executor)
        for item, inspection in zip(new, track(found, "Checking files", len(new)), strict=True):
            files = []
            targets = {os.path.realpath(name) for name in self._snapshot.names(item) if name.is_symlink()}
            for path in inspection.paths:
                if inspection.damage:
                    _log.warning("Damaged: %s %s", path, inspection.damage)
                with suppress(OSError):
                    if not self._places.why_transient(path):
                        files.append(self._file(path, item, inspection, targets))
            self._files[item] = sorted(files, key=lambda file: file.rank)

    def _file(self, path: Path, item: int, inspection: _Inspection, link_targets: set[str]) -> File:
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
            path.stat().st_mtime_ns,
        )


def _inspect(snapshot: Snapshot, item: int) -> _Inspection:
    """Sizes and times do not show every rewrite, and people delete by what is found here."""
    files = current_files(snapshot, item)
    for first, data in files:
        paths = [first, *(path for path, _ in files)]
        return _Inspection(paths, read_metadata(io.BytesIO(data)), find_damage(data))
    return _Inspection([])
