"""A quarantine: a folder with a journal.

A file and its sidecars are entered in the journal, moved, and marked as moved once the keeper has been seen
again. Whatever lacks that mark is put back first by the next run, which then checks and moves it afresh.
"""

import itertools
import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from knnrs.progress import track
from knnrs.quarantine.checks import Checks
from knnrs.quarantine.journal import Entry, Journal
from knnrs.quarantine.moves import Move, Status
from knnrs.quarantine.restore import restore
from knnrs.quarantine.rows import Row, Rows, read_rows
from knnrs.quarantine.transfer import content_of, transfer
from knnrs.results import Results
from knnrs.sources.special_folders import JOURNAL, SCRIPT_JOURNAL, is_quarantine, system_folder
from knnrs.sources.walk import describe
from knnrs.store.inventory import note_moved_files

_LOCK = ".knnrs-lock"

_log = logging.getLogger(__name__)


class Quarantine:
    """A folder that duplicates are moved to, which is new, empty, or a quarantine already.

    Searches leave it out. Deleting it, which knnrs never does, frees the space. `store` is as for
    `Collection.open`.
    """

    def __init__(
        self, folder: str | os.PathLike[str], *, store: str | os.PathLike[str] | None = None
    ) -> None:
        self._store = store
        self.folder = Path(folder).expanduser().resolve()
        # Its owner will delete it in the end, and until then nothing in it is searched.
        is_usable = self.folder.is_dir() and (is_quarantine(self.folder) or _is_empty(self.folder))
        if self.folder.exists() and not is_usable:
            raise ValueError(f"{self.folder} is not a quarantine: name a new or empty folder")

    def __repr__(self) -> str:
        return f"Quarantine({str(self.folder)!r})"

    def paths(self) -> list[Path]:
        """Where the files that it holds came from, the first to be moved first. Sidecars are left out."""
        return [Path(entry.path) for entry in Journal(self.folder).held() if not entry.sidecar_of]

    def move(self, rows: Rows, *, apply: bool = False, reviewed: bool = False) -> Results[Move]:
        """Moves the rows that are `removable` or `ticked`, if both files still have their hashes.

        Args:
            rows: the `records()` of duplicates, or the path of a CSV of them.
            apply: without it, nothing is moved or written.
            reviewed: a person has chosen every row, so those that would lose something are moved too.
        """
        listed = list({row.path: row for row in read_rows(rows)}.values())
        if apply and not is_quarantine(self.folder):
            # The files may be from private folders.
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.folder / JOURNAL).touch()
        with self._journal(apply) as journal:
            for move in restore(self.folder, journal, journal.unfinished(), apply):
                if move.reason:
                    _log.warning("The interrupted move of %s is left as it is: %s", move.path, move.reason)
            run = _Run(self.folder, journal, listed, reviewed, apply)
            listed.sort(key=lambda row: run.checks.is_keeper(row.path))
            title = "Moving files" if apply else "Checking files"
            moves = Results((move for row in track(listed, title) for move in run.move(row)), of=Move)
            if apply:
                note_moved_files({Path(entry.path) for entry in journal.held()}, self._store)
            return moves

    def undo(
        self, paths: Iterable[str | os.PathLike[str]] | None = None, *, apply: bool = False
    ) -> Results[Move]:
        """Puts back the files that came from `paths`, with their sidecars, or else all files."""
        if not is_quarantine(self.folder):
            raise ValueError(f"{self.folder} is not a quarantine: it has no {JOURNAL}")
        if isinstance(paths, str | os.PathLike):
            raise TypeError("paths are several: pass [path] for one")
        with self._journal(apply) as journal:
            entries = list({each.place: each for each in (*journal.held(), *journal.unfinished())}.values())
            if paths is not None:
                wanted = {os.path.normpath(Path(path).absolute()) for path in paths}
                wanted.update([name for each in entries if each.path in wanted for name in each.sidecars])
                entries = [entry for entry in entries if entry.path in wanted]
            moves = restore(self.folder, journal, entries, apply)
            return Results(reversed(list(track(moves, "Putting files back", len(entries)))), of=Move)

    @contextmanager
    def _journal(self, apply: bool) -> Iterator[Journal]:
        if not apply:
            yield Journal(self.folder)
            return
        with FileLock(self.folder / _LOCK):
            yield Journal(self.folder)


class _Run:
    """Moves the rows of one list, or pretends to."""

    def __init__(
        self, folder: Path, journal: Journal, rows: Sequence[Row], reviewed: bool, apply: bool
    ) -> None:
        self.checks = Checks(rows, reviewed)
        self._folder, self._journal, self._apply = folder, journal, apply
        self._held = {Path(entry.path): entry for entry in journal.held()}
        self._tops = _common_folders(path.parent for row in rows for path in (row.path, row.keeper))

    def move(self, row: Row) -> list[Move]:
        try:
            if row.path in self._held and (row.path in self.checks.gone or not os.path.lexists(row.path)):
                place = self._folder / self._held[row.path].place
                size = 0 if row.path in self.checks.gone else _size(place)
                return [Move("already moved", row.path, place, size)]
            if reason := self.checks.objection(row):
                return [Move("left", row.path, reason=reason)]
            return self._move_with_sidecars(row)
        except OSError as error:
            return [Move("left", row.path, reason=describe(error))]

    def _move_with_sidecars(self, row: Row) -> list[Move]:
        paths = [row.path, *self.checks.sidecars_to_move(row.path)]
        status: Status = "moved" if self._apply else "would move"
        moves, entries = [], []
        for path, place in zip(paths, self._free_places(paths), strict=True):
            if path == row.path:
                owner, sha256, sidecars = None, row.sha256, self.checks.sidecars.of(path)
            else:
                owner, sha256, sidecars = row.path, "" if path.is_symlink() else content_of(path), []
            entries.append(Entry.of(path, place, sha256, owner, sidecars))
            moves.append(Move(status, path, self._folder / place, _size(path), owner))
        if self._apply:
            self._transfer(entries, row.keeper)
        self.checks.gone.update(paths)
        self._held.update(zip(paths, entries, strict=True))
        return moves

    def _transfer(self, entries: Sequence[Entry], keeper: Path) -> None:
        self._journal.record("moving", entries)
        try:
            for entry in entries:
                transfer(Path(entry.path), self._folder / entry.place, entry)
            # Two mounts of one folder cannot always be told beforehand.
            if not keeper.is_file():
                raise OSError("its keeper went with it")
            self._journal.record("moved", entries)
        except BaseException:
            for move in restore(self._folder, self._journal, entries, apply=True):
                if move.reason:
                    _log.warning("%s could not be put back from %s: %s", move.path, move.place, move.reason)
            raise

    def _free_places(self, paths: Sequence[Path]) -> list[Path]:
        """The paths from the list's common folder, below a numbered folder if one of them is taken."""
        places = [path.relative_to(self._tops[path.anchor]) for path in paths]
        numbered = ([Path(str(number), place) for place in places] for number in itertools.count(2))
        return next(each for each in itertools.chain([places], numbered) if all(map(self._is_free, each)))

    def _is_free(self, place: Path) -> bool:
        folders = [self._folder / parent for parent in place.parents]
        return (
            place.parts[0] not in (JOURNAL, SCRIPT_JOURNAL, _LOCK)
            and not os.path.lexists(self._folder / place)
            and not any(folder.is_symlink() or folder.is_file() for folder in folders)
        )


def _size(path: Path) -> int:
    return path.lstat().st_size


def _common_folders(folders: Iterable[Path]) -> dict[str, str]:
    """For each drive, the folder that holds all of these that are on it."""
    distinct = set(folders)
    drives = {folder.anchor for folder in distinct}
    return {
        drive: os.path.commonpath([each for each in distinct if each.anchor == drive]) for drive in drives
    }


def _is_empty(folder: Path) -> bool:
    """But for the lock of an emptied quarantine, and what a system leaves in any folder or drive."""
    return all(each.name in (_LOCK, ".DS_Store") or system_folder((each.name,)) for each in folder.iterdir())
