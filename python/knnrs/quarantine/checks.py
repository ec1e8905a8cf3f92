"""Whether a listed file may go as things are now, and which of its sidecars go with it."""

import os
from collections.abc import Sequence
from pathlib import Path

from knnrs.dedup.attributes import lacking_attributes
from knnrs.dedup.decisions import Decisions
from knnrs.dedup.places import Places, same_file
from knnrs.dedup.same_bytes import sha256_of
from knnrs.dedup.sidecars import Sidecars
from knnrs.quarantine.rows import Row
from knnrs.sources.archives.names import split_path


class Checks:
    """For one list. `gone` has the files that this run has moved, or in a dry run would have."""

    def __init__(self, rows: Sequence[Row], reviewed: bool) -> None:
        self.sidecars = Sidecars()
        self.gone: set[Path] = set()
        self._reviewed = reviewed
        self._keepers = {os.path.realpath(row.keeper) for row in rows}
        self._places = Places((), ())
        self._decisions = Decisions.load()

    def is_keeper(self, path: Path) -> bool:
        return os.path.realpath(path) in self._keepers

    def objection(self, row: Row) -> str | None:
        """Why the file has to stay, if it does."""
        if not (row.removable or row.ticked or self._reviewed):
            return "it is neither removable nor ticked"
        if self._decisions.must_stay(row.path, row.sha256):
            return "it was chosen to stay in a review"
        if self._decisions.are_distinct(row.sha256, row.keeper_sha256):
            return 'it and its keeper were called "not duplicates" in a review'
        for words, path, sha256 in (
            ("it", row.path, row.sha256),
            ("its keeper", row.keeper, row.keeper_sha256),
        ):
            if split_path(path):
                return f"{words} is a part of an archive or table"
            if path in self.gone or not path.is_file() or sha256_of(path) != sha256:
                return f"{words} is gone or has changed"
            if where := self._places.why_transient(path):
                return f"{words} {where}"
        if same_file(row.path, row.keeper):
            return "it is the same file as its keeper"
        # An edit with a backup is both a keeper and a file to review, which a person may give up.
        if self.is_keeper(row.path) and (row.removable or not row.ticked):
            return "it is a keeper itself"
        if row.removable and (
            lost := [*self.sidecars.lacking(row.path, row.keeper), *lacking_attributes(row.path, row.keeper)]
        ):
            return f"it now has what its keeper lacks: {', '.join(lost)}"
        return None

    def sidecars_to_move(self, path: Path) -> list[Path]:
        """Those that no file which stays has a use for."""
        leaving = {
            each for each in self.sidecars.of(path) if each not in self.gone and not self.is_keeper(each)
        }
        # A clip is a sidecar with sidecars of its own, so one that stays can hold back others.
        while held_back := {each for each in leaving if self._is_used(each, {path, *leaving})}:
            leaving -= held_back
        return sorted(leaving)

    def _is_used(self, sidecar: Path, leaving: set[Path]) -> bool:
        return any(owner not in leaving and owner not in self.gone for owner in self.sidecars.owners(sidecar))
