"""Groups of copies that are safe to act on: every member was compared with its keeper and adds nothing."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from knnrs.dedup.candidates import KINDS, alike_pairs, likely_pairs
from knnrs.dedup.referee import Referee
from knnrs.dedup.tournament import group_around_keepers
from knnrs.dedup.verifier import size_of
from knnrs.matching.comparison import Comparison
from knnrs.matching.evidence.findings import IDENTICAL, Kind
from knnrs.matching.evidence.ruling import Merit
from knnrs.results import Record, Results
from knnrs.store.snapshot import Snapshot

__all__ = ["KINDS", "Duplicate", "DuplicateGroup", "find_duplicates"]

_MERITS_STATED = 3


@dataclass(frozen=True, eq=False)
class Duplicate:
    """An extra copy.

    Attributes:
        kind: "identical", "copy" or "edited".
        comparison: from the keeper to this file.
        size: of the file, in bytes.
        better: True if it is a better version than the keeper, which was kept only for its folder.
    """

    path: Path
    kind: Kind
    comparison: Comparison
    size: int
    sha256: str
    better: bool = False

    def records(self) -> list[Record]:
        width, height = self.comparison.sizes[1]
        file = {"path": str(self.path), "bytes": self.size, "width": width, "height": height}
        return [{**file, **self.comparison.records()[0], "better": self.better, "sha256": self.sha256}]


@dataclass(frozen=True, eq=False)
class DuplicateGroup:
    """A file to keep, why, and its extra copies. `size` and `sha256` are the keeper's."""

    keeper: Path
    reason: str
    members: list[Duplicate]
    size: int
    sha256: str

    FIELDS = (
        *("keeper", "path", *Comparison.FIELDS, "bytes", "width", "height"),
        *("better", "reason", "keeper_sha256", "sha256"),
    )

    def records(self) -> list[Record]:
        """One row for each extra copy. The keeper is never in the `path` column."""
        keeper = {"keeper": str(self.keeper), "reason": self.reason, "keeper_sha256": self.sha256}
        rows = [keeper | row for member in self.members for row in member.records()]
        return [{name: row[name] for name in self.FIELDS} for row in rows]


def find_duplicates(
    snapshot: Snapshot, prefer: Sequence[Path], executor: Executor | None
) -> Results[DuplicateGroup]:
    """The groups in the order of their keepers' paths."""
    check_preferred(prefer, snapshot.roots)
    referee = Referee(snapshot, prefer, executor)
    links = likely_pairs(snapshot, None, executor, copies_only=True)
    members = group_around_keepers(links, referee, partial(alike_pairs, snapshot))
    listed = {item for items in members.values() for item in items}
    for item in snapshot.copied().tolist():
        if item not in listed and len(referee.files(item)) > 1:
            members.setdefault(item, [])
    groups = (_group(snapshot, referee, keeper, items) for keeper, items in members.items())
    return Results(sorted(groups, key=lambda group: group.keeper))


def check_preferred(prefer: Sequence[Path], roots: Sequence[Path]) -> None:
    """A mistyped folder would silently leave the wrong files to be deleted."""
    for folder in prefer:
        if not folder.is_dir():
            raise ValueError(f"the preferred folder {folder} does not exist")
        if not any(folder.is_relative_to(root) or root.is_relative_to(folder) for root in roots):
            raise ValueError(f"the preferred folder {folder} is not among the folders that are searched")


def _group(snapshot: Snapshot, referee: Referee, keeper: int, items: list[int]) -> DuplicateGroup:
    kept, *twins = (file.path for file in referee.files(keeper))
    members = []
    for item in (keeper, *items):
        findings = IDENTICAL if item == keeper else referee.findings(keeper, item)
        better = item != keeper and referee.is_outdone(keeper, item)
        sizes = size_of(snapshot, keeper), size_of(snapshot, item)
        for path in twins if item == keeper else [file.path for file in referee.files(item)]:
            comparison = Comparison.of(findings, sizes, (kept, path))
            facts = int(snapshot.sizes[item]), snapshot.digest(item)
            members.append(Duplicate(path, findings.kind, comparison, *facts, better))
    members.sort(key=lambda member: (("identical", "copy", "edited").index(member.kind), member.path))
    reason = _reason(referee, keeper, items)
    return DuplicateGroup(kept, reason, members, int(snapshot.sizes[keeper]), snapshot.digest(keeper))


def _reason(referee: Referee, keeper: int, items: list[int]) -> str:
    if any(referee.is_outdone(keeper, item) for item in items):
        return "is in a preferred folder, though a better version is listed"
    kept, *others = (file for item in (keeper, *items) for file in referee.files(item))
    merits = {referee.merit(keeper, item) for item in items}
    reasons = (
        ["is in a preferred folder"] if any(file.unpreferred > kept.unpreferred for file in others) else []
    )
    reasons += [merit.value for merit in Merit if merit in merits]
    if not reasons:
        oldest = all(kept.modified < file.modified for file in others)
        return "is the oldest of equally good files" if oldest else "is as good as the others"
    return ", ".join(reasons[:_MERITS_STATED])
