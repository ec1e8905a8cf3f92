"""Every related pair of pictures, within a collection or between two."""

from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, product
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from knnrs.dedup.candidates import KINDS, ItemPair, likely_pairs
from knnrs.dedup.verifier import hear, size_of
from knnrs.matching.alignment import Matrix
from knnrs.matching.comparison import Comparison
from knnrs.matching.evidence.examine import examine
from knnrs.matching.evidence.exhibit import Exhibit
from knnrs.matching.evidence.findings import IDENTICAL, Findings, Kind
from knnrs.results import Record, Results
from knnrs.store.snapshot import Snapshot

__all__ = ["KINDS", "Pair", "find_pairs"]

# A picture has only a few candidates. Among related pictures with up to this many pairs, all are compared.
_ALL_PAIRS_UP_TO = 500
# Candidates below this score are dropped unless their strongest points match.
_LONG_SHOT = 0.45
_LINKED = "the same file, through a link"


@dataclass(frozen=True, eq=False)
class Pair:
    """Two related pictures. `comparison` goes from `path` to `other`."""

    path: Path
    other: Path
    kind: Kind
    comparison: Comparison

    FIELDS = ("path", "other", *Comparison.FIELDS)

    def records(self) -> list[Record]:
        return [{"path": str(self.path), "other": str(self.other), **self.comparison.records()[0]}]


def find_pairs(snapshot: Snapshot, against: Snapshot | None, executor: Executor | None) -> Results[Pair]:
    """The pairs in the order of their paths. Within one collection, each is given once."""
    relations = _Relations(snapshot, against, executor)
    scores = likely_pairs(snapshot, against, executor)
    likely = [pair for pair, score in scores.items() if score >= _LONG_SHOT]
    # Large sets of copies show after few comparisons, and their other pairs then need none.
    relations.compare(relations.spanning(likely))
    relations.infer_among_copies()
    relations.compare(likely)
    relations.compare(scores, quick=True)
    if against is None:
        relations.found |= {(item, item): IDENTICAL for item in snapshot.copied().tolist()}
    else:
        twins = enumerate(against.find(snapshot.digests).tolist())
        relations.found |= {(item, twin): IDENTICAL for item, twin in twins if twin >= 0}
    relations.complete()
    return Results(sorted(relations.file_pairs(), key=lambda pair: (pair.path, pair.other)))


class _Relations:
    """What is known of pairs of items: one of `snapshot` and one of `against`, or the lower item first."""

    def __init__(self, snapshot: Snapshot, against: Snapshot | None, executor: Executor | None) -> None:
        self._snapshots = snapshot, snapshot if against is None else against
        self._within, self._executor = against is None, executor
        self._tried: set[ItemPair] = set()
        self.found: dict[ItemPair, Findings] = {}

    def compare(self, pairs: Iterable[ItemPair], *, quick: bool = False) -> None:
        new = {self._key(*pair) for pair in pairs} - self._tried - self.found.keys()
        self._tried |= new
        self.found |= hear(partial(_related, quick=quick), self._snapshots, new, self._executor)

    def spanning(self, pairs: Iterable[ItemPair]) -> list[ItemPair]:
        """The pairs that connect what the earlier ones have not."""
        sets = DisjointSet()
        return [pair for pair in pairs if self._join(sets, pair)]

    def infer_among_copies(self) -> None:
        for block in list(self._connected(("identical", "copy"))):
            if not self._is_small(*block):
                self._relate_through_one_pair(*block)

    def complete(self) -> None:
        """Adds the pairs that the candidates lacked, among pictures that related pairs connect."""
        families = list(self._connected(("identical", "copy", "edited")))
        self.infer_among_copies()
        scenes = self._connected(("identical", "copy", "edited", "similar"))
        blocks = [*families, *(block for block in scenes if self._is_small(*block))]
        self.compare(pair for block in blocks for pair in self._pairs(*block))

    def file_pairs(self) -> Iterator[Pair]:
        ours, theirs = (
            {item: self._snapshots[side].paths(item) for item in {pair[side] for pair in self.found}}
            for side in (0, 1)
        )
        for (a, b), findings in self.found.items():
            sizes = size_of(self._snapshots[0], a), size_of(self._snapshots[1], b)
            files = combinations(ours[a], 2) if self._within and a == b else product(ours[a], theirs[b])
            for path, other in files:
                if self._within and other < path:
                    comparison = Comparison.of(findings.swapped(), sizes[::-1], (other, path))
                    yield Pair(other, path, findings.kind, comparison)
                    continue
                comparison = Comparison.of(findings, sizes, (path, other))
                if findings.kind != "identical" or not _same_file(path, other):
                    yield Pair(path, other, findings.kind, comparison)
                elif not self._in_both_collections(path) and not self._in_both_collections(other):
                    # Splits are often made of links. Such a picture is no spare copy, but it has leaked.
                    yield Pair(path, other, findings.kind, replace(comparison, change=_LINKED))

    def _in_both_collections(self, path: Path) -> bool:
        return all(any(map(path.is_relative_to, snapshot.roots)) for snapshot in self._snapshots)

    def _relate_through_one_pair(self, firsts: list[int], seconds: list[int]) -> None:
        """Hundreds of copies are each compared with one of them, and their other pairs follow from that."""
        hub = max(firsts, key=lambda item: self._snapshots[0].sizes[item])
        self.compare((hub, item) for item in seconds if not (self._within and item == hub))
        from_hub = {item: move for item in seconds if (move := self._copying(hub, item)) is not None}
        far_hub = (
            hub
            if self._within
            else max(from_hub, key=lambda item: self._snapshots[1].sizes[item], default=None)
        )
        if far_hub is None:
            return
        self.compare((item, far_hub) for item in firsts if not (self._within and item == hub))
        back = np.linalg.inv(from_hub[far_hub])
        to_hub = {item: back @ move for item in firsts if (move := self._copying(item, far_hub)) is not None}
        for a, b in self._pairs(list(to_hub), list(from_hub)):
            if (a, b) not in self._tried and (a, b) not in self.found:
                self.found[a, b] = replace(IDENTICAL, kind="copy", transform=from_hub[b] @ to_hub[a])

    def _copying(self, a: int, b: int) -> Matrix | None:
        """The transform from `a` to `b`, if one is known to be a copy of the other."""
        findings = IDENTICAL if self._within and a == b else self.found.get(self._key(a, b))
        if findings is None or findings.kind not in ("identical", "copy"):
            return None
        return (findings if self._key(a, b) == (a, b) else findings.swapped()).transform

    def _connected(self, kinds: tuple[Kind, ...]) -> Iterator[tuple[list[int], list[int]]]:
        """The items on each side of every set that pairs of these kinds connect."""
        sets = DisjointSet()
        for pair, findings in self.found.items():
            if findings.kind in kinds:
                self._join(sets, pair)
        for members in sets.subsets():
            firsts, seconds = (sorted(item for side, item in members if side == wanted) for wanted in (0, 1))
            yield firsts, firsts if self._within else seconds

    def _join(self, sets: DisjointSet, pair: ItemPair) -> bool:
        """Merges the sets of the pair's (side, item) ends. False if they were one already."""
        ends = (0, pair[0]), (0 if self._within else 1, pair[1])
        for end in ends:
            sets.add(end)
        return bool(sets.merge(*ends))

    def _pairs(self, firsts: list[int], seconds: list[int]) -> Iterable[ItemPair]:
        return combinations(firsts, 2) if self._within else product(firsts, seconds)

    def _is_small(self, firsts: list[int], seconds: list[int]) -> bool:
        return len(firsts) * len(seconds) <= _ALL_PAIRS_UP_TO * (2 if self._within else 1)

    def _key(self, a: int, b: int) -> ItemPair:
        return (b, a) if self._within and b < a else (a, b)


def _related(a: Exhibit, b: Exhibit, quick: bool) -> Findings | None:
    findings = examine(a, b, quick=quick)
    return None if findings.kind == "unrelated" else findings


def _same_file(path: Path, other: Path) -> bool:
    """Through links, or because one folder is inside the other."""
    with suppress(OSError):
        return path.samefile(other)
    return path == other
