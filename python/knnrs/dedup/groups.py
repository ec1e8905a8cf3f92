"""Groups of duplicates: the files that can go with nothing lost, and the versions to review."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from knnrs.dedup.candidates import KINDS, alike_among, alike_pairs, likely_pairs
from knnrs.dedup.decisions import UNDECIDED, Decisions, Mark
from knnrs.dedup.files import File, Files
from knnrs.dedup.keeper import ChosenFile, KeeperRules
from knnrs.dedup.places import Places
from knnrs.dedup.sidecars import Sidecars
from knnrs.dedup.star_clustering import Links, star_clusters
from knnrs.dedup.verifier import PairVerifier
from knnrs.dedup.versions import group_versions, with_exact_sources
from knnrs.matching.comparison import Comparison
from knnrs.matching.verdict import Verdict
from knnrs.results import Record, Results, ShownInNotebooks
from knnrs.store.snapshot import Snapshot

__all__ = ["KINDS", "UNTICKED", "Duplicate", "DuplicateFinder", "DuplicateGroup", "only_removable"]

# Thousands of identical blank frames may each have a label of their own, so each tries only so many keepers.
_TWINS_TRIED = 8
# The loss of a file that only a person's word keeps from being removable.
UNTICKED = "a file that you chose to keep"
_MEMBER = "a part of an archive or table"


@dataclass(frozen=True, eq=False)
class Duplicate:
    """A file that its keeper can replace, wholly or in part.

    Attributes:
        kind: "identical", "copy" or "edited".
        comparison: from the keeper to this file.
        size: of the file, in bytes.
        better: True if it is a better version than the keeper, which was kept for its folder or by choice.
        loses: what deleting it would lose, such as "GPS, 5 stars". Empty if it is `removable`.
        ticked: whether it is to go: it is removable, or a person has accepted the loss in a review.
    """

    path: Path
    kind: Verdict
    comparison: Comparison
    size: int
    sha256: str
    better: bool
    loses: str
    ticked: bool

    @property
    def removable(self) -> bool:
        """Whether nothing is lost if this file goes and its keeper stays."""
        return not self.loses

    @property
    def own_loss(self) -> str:
        """What it `loses` even if a person ticks it."""
        return "" if self.loses == UNTICKED else self.loses

    def with_tick(self, ticked: bool) -> "Duplicate":
        return replace(self, ticked=ticked, loses=self.own_loss or ("" if ticked else UNTICKED))

    def records(self) -> list[Record]:
        width, height = self.comparison.sizes[1]
        file = {"path": str(self.path), "bytes": self.size, "width": width, "height": height}
        advice = {"better": self.better, "removable": self.removable, "loses": self.loses}
        # Never for a removable row, so that to clear `removable` in a spreadsheet is enough to keep a file.
        advice["ticked"] = self.ticked and not self.removable
        return [{**file, **self.comparison.records()[0], **advice, "sha256": self.sha256}]


@dataclass(frozen=True, eq=False)
class DuplicateGroup(ShownInNotebooks):
    """A file to keep, why, and its duplicates. `size` and `sha256` are the keeper's."""

    keeper: Path
    reason: str
    members: list[Duplicate]
    size: int
    sha256: str

    FIELDS = (
        *("keeper", "path", *Comparison.FIELDS, "bytes", "width", "height"),
        *("better", "reason", "keeper_sha256", "sha256", "removable", "loses", "ticked"),
    )

    def records(self) -> list[Record]:
        """One row for each member."""
        keeper = {"keeper": str(self.keeper), "reason": self.reason, "keeper_sha256": self.sha256}
        rows = [keeper | row for member in self.members for row in member.records()]
        return [{name: row[name] for name in self.FIELDS} for row in rows]


class DuplicateFinder:
    """Groups a snapshot's files as `decisions` allow. It keeps what it has read, so regrouping is quick."""

    def __init__(self, snapshot: Snapshot, places: Places, executor: Executor | None) -> None:
        self.decisions = Decisions.load()
        self._snapshot = snapshot
        self._links = likely_pairs(snapshot, None, executor, without_scenes=True)
        self._alike_links = alike_among(snapshot, self._links)
        self._verifier = PairVerifier(snapshot, None, executor, self._links)
        self._files = _DecidedFiles(snapshot, places, executor, self.decisions)
        self._files.inspect(snapshot.copied().tolist())
        self._files.inspect_videos_and_raw()
        self._lossless, self._lossy = (
            KeeperRules(self._verifier, self._files, lossless=each, decisions=self.decisions)
            for each in (True, False)
        )

    def groups(self, *, removable_only: bool) -> Results[DuplicateGroup]:
        """The groups in the order of their keepers' paths. The removable files are the same either way."""
        self._files.refresh()
        with self._verifier:
            groups = self._find(self._links, self._alike_links, self._files, removable_only)
        return only_removable(groups) if removable_only else groups

    def regroup(self, hashes: Collection[str]) -> Results[DuplicateGroup]:
        """All the groups among files with these hashes, after a decision on them or a move."""
        self._files.refresh()
        items = {item for item in self._files.items_with(hashes) if self._files[item]}
        links, alike_links = (
            {pair: score for pair, score in each.items() if items.issuperset(pair)}
            for each in (self._links, self._alike_links)
        )
        return self._find(links, alike_links, items, removable_only=False)

    def forget_decisions(self) -> None:
        """Takes back every decision on the snapshot's files."""
        hashes = {self._snapshot.digest(item) for item in range(len(self._snapshot))}
        self.decisions.forget(hashes.union(file.sha256 for item in self._files for file in self._files[item]))

    def mark_of(self, path: Path, sha256: str) -> Mark:
        """The mark of a file that has been listed."""
        marks = map(self._files.marks, self._files.items_with([sha256]))
        return next((each[path] for each in marks if path in each), UNDECIDED)

    def _find(
        self, links: Links, alike_links: Links, items: Iterable[int], removable_only: bool
    ) -> Results[DuplicateGroup]:
        files, more_links = self._files, partial(alike_pairs, self._snapshot)
        sources = star_clusters(alike_links, self._lossless, more_links)
        sources = with_exact_sources(alike_links, sources, self._lossless)
        keeper_of = dict(_removable_files(files, items, sources, self._lossless))
        if not removable_only:
            versions = group_versions(links, sources, self._lossy, more_links)
            for item in items:
                keepers = files[sources.get(item, versions.get(item, item))][:1] + files[item][:1]
                for file in files[item]:
                    if file not in keeper_of and (keeper := _first_to_keep(file, keepers, self._lossy)):
                        keeper_of[file] = keeper

        members: defaultdict[File, list[File]] = defaultdict(list)
        for file, keeper in keeper_of.items():
            members[keeper].append(file)
        groups = (self._group(keeper, listed) for keeper, listed in members.items())
        return Results(sorted(groups, key=lambda group: group.keeper), of=DuplicateGroup)

    def _group(self, keeper: File, files: list[File]) -> DuplicateGroup:
        members = [self._member(keeper, file) for file in files]
        # The reason must not depend on whether the files to review are listed.
        lossless = [file for file, member in zip(files, members, strict=True) if not member.own_loss]
        members.sort(
            key=lambda each: (
                bool(each.own_loss),
                ("identical", "copy", "edited").index(each.kind),
                each.path,
            )
        )
        reason = self._lossy.reason(keeper, lossless or files)
        return DuplicateGroup(keeper.path, reason, members, keeper.size, keeper.sha256)

    def _member(self, keeper: File, file: File) -> Duplicate:
        result = self._verifier.result(keeper.item, file.item)
        comparison = Comparison.of(result, (keeper.dimensions, file.dimensions), (keeper.path, file.path))
        loses = ", ".join([*[_MEMBER] * file.is_member, *self._lossy.losses(keeper, file)])
        advice = self._lossy.is_better(keeper, file), loses, not loses
        member = Duplicate(file.path, result.kind, comparison, file.size, file.sha256, *advice)
        # A tick changes no group: to keep a copy as well must not make its keeper removable.
        mark = self._files.marks(file.item).get(file.path, UNDECIDED)
        if mark.choice == "unticked" or mark == Mark("ticked", keeper.sha256, loses):
            return member.with_tick(mark.choice == "ticked")
        return member


class _DecidedFiles(Files):
    """Without the files that have gone since they were read, and with a chosen keeper first."""

    def __init__(
        self, snapshot: Snapshot, places: Places, executor: Executor | None, decisions: Decisions
    ) -> None:
        self._decisions = decisions
        self._decided: dict[int, tuple[list[File], dict[Path, Mark]]] = {}
        self._items_with: defaultdict[str, set[int]] = defaultdict(set)
        super().__init__(snapshot, places, executor)

    def __getitem__(self, item: int) -> list[File]:
        return self._decide(item)[0]

    def marks(self, item: int) -> dict[Path, Mark]:
        return self._decide(item)[1]

    def items_with(self, hashes: Iterable[str]) -> list[int]:
        """Of files that have been asked for."""
        return [item for sha256 in hashes for item in self._items_with[sha256]]

    def refresh(self) -> None:
        self._decided.clear()
        self.sidecars = Sidecars()

    def _decide(self, item: int) -> tuple[list[File], dict[Path, Mark]]:
        if item not in self._decided:
            files = [file for file in super().__getitem__(item) if file.is_member or file.path.exists()]
            if not files:
                return [], {}
            self._items_with[files[0].sha256].add(item)
            marks = self._decisions.marks(
                files[0].sha256, [file.path for file in files if not file.is_member]
            )
            chosen = {path: mark.keeper_sha256 for path, mark in marks.items() if mark.choice == "keeper"}
            files = [
                ChosenFile.of(file, chosen[file.path], files) if file.path in chosen else file
                for file in files
            ]
            self._decided[item] = sorted(files, key=lambda file: file.path not in chosen), marks
        return self._decided[item]


def only_removable(groups: Iterable[DuplicateGroup]) -> Results[DuplicateGroup]:
    """The groups as `removable_only` gives them."""
    kept = (replace(group, members=[each for each in group.members if each.removable]) for group in groups)
    return Results((group for group in kept if group.members), of=DuplicateGroup)


def _removable_files(
    files: Files, items: Iterable[int], sources: dict[int, int], rules: KeeperRules
) -> Iterator[tuple[File, File]]:
    """Each with its keeper: the best file of its item's source, or else an identical file that stays."""
    for item in items:
        staying = files[sources[item]][:1] if item in sources else []
        for file in files[item]:
            if keeper := _first_to_keep(file, staying[:_TWINS_TRIED], rules):
                yield file, keeper
            else:
                staying.append(file)


def _first_to_keep(file: File, keepers: Iterable[File], rules: KeeperRules) -> File | None:
    return next((keeper for keeper in keepers if keeper is not file and rules.can_list(keeper, file)), None)
