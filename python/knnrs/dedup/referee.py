"""Applies the user's preferences and the files' ages to the rulings on pairs of stored pictures."""

import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from functools import cache
from pathlib import Path
from typing import NamedTuple

from knnrs.dedup.candidates import ItemPair
from knnrs.dedup.verifier import hear
from knnrs.matching.evidence.examine import examine
from knnrs.matching.evidence.exhibit import Exhibit
from knnrs.matching.evidence.findings import Findings
from knnrs.matching.evidence.ruling import Merit, Ruling, rule
from knnrs.store.snapshot import Snapshot


class File(NamedTuple):
    """Sorts in the order in which equally good files are kept."""

    unpreferred: bool
    is_link: bool
    modified: int
    name_length: int
    path: Path


class Referee:
    def __init__(self, snapshot: Snapshot, prefer: Sequence[Path], executor: Executor | None) -> None:
        self._snapshot, self._prefer, self._executor = snapshot, prefer, executor
        self._met: set[ItemPair] = set()
        self._outcomes: dict[ItemPair, tuple[Findings, Ruling]] = {}
        self.files = cache(self._files)

    def meet(self, pairs: Iterable[ItemPair]) -> None:
        new = {(a, b) for a, b in pairs if (a, b) not in self._met and (b, a) not in self._met}
        self._met |= new
        self._outcomes |= hear(_judge, (self._snapshot, self._snapshot), new, self._executor)

    def winner(self, a: int, b: int) -> int | None:
        able = [item for item, other in ((a, b), (b, a)) if self.may_keep(item, other)]
        if len(able) < 2:
            return able[0] if able else None
        better = self._outcome(a, b)[1].better
        return min(a, b, key=self._standing) if better is None else (a, b)[better]

    def may_keep(self, keeper: int, member: int) -> bool:
        if not self._outcomes.keys() & {(keeper, member), (member, keeper)}:
            return False
        if not (self.files(keeper) and self.files(member)):
            return False
        findings, ruling = self._outcome(keeper, member)
        if self.is_preferred(keeper) == self.is_preferred(member):
            # Of two whole copies either will do. An edit never stands in for a better picture.
            return ruling.replaces[0] and (findings.kind == "copy" or ruling.better != 1)
        if self.is_preferred(member):
            return False
        whole = findings.kind == "copy" and self._snapshot.frames[member] == 1
        return bool(whole or (ruling.replaces[0] and ruling.better != 1))

    def better_members(self, keeper: int, members: Sequence[int]) -> list[int]:
        better = [item for item in members if self.may_keep(item, keeper) and self.merit(item, keeper)]
        return sorted(better, key=lambda item: (-self._snapshot.sizes[item], item))

    def is_preferred(self, item: int) -> bool:
        return not self.files(item)[0].unpreferred

    def findings(self, keeper: int, member: int) -> Findings:
        return self._outcome(keeper, member)[0]

    def merit(self, keeper: int, member: int) -> Merit | None:
        """What the keeper has over the member, if anything."""
        ruling = self._outcome(keeper, member)[1]
        return ruling.merit if ruling.better == 0 else None

    def is_outdone(self, keeper: int, member: int) -> bool:
        """Whether the member would have been kept, but for a preferred folder."""
        ruling = self._outcome(keeper, member)[1]
        return self.is_preferred(keeper) > self.is_preferred(member) and (
            ruling.better == 1 or not ruling.replaces[0]
        )

    def _outcome(self, a: int, b: int) -> tuple[Findings, Ruling]:
        if (a, b) in self._outcomes:
            return self._outcomes[a, b]
        findings, (replaces, better, merit) = self._outcomes[b, a]
        return findings.swapped(), Ruling(replaces[::-1], None if better is None else 1 - better, merit)

    def _standing(self, item: int) -> tuple[bool, int, int, int]:
        file = self.files(item)[0]
        return file.is_link, file.modified, -int(self._snapshot.sizes[item]), item

    def _files(self, item: int) -> list[File]:
        """The item's files that are still there. One that is gone or rewritten must not be the keeper."""
        files = []
        for path in self._snapshot.paths(item):
            try:
                status = path.stat()
            except OSError:
                continue
            if status.st_size == self._snapshot.sizes[item]:
                unpreferred = not any(path.is_relative_to(folder) for folder in self._prefer)
                files.append(
                    File(unpreferred, path.is_symlink(), status.st_mtime_ns, len(os.fspath(path)), path)
                )
        return sorted(files)


def _judge(a: Exhibit, b: Exhibit) -> tuple[Findings, Ruling] | None:
    findings = examine(a, b, quick=True)
    return (findings, rule(a, b, findings)) if findings.kind in ("copy", "edited") else None
