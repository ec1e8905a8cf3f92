"""Every related pair of pictures, within a collection or between two."""

import logging
import math
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import combinations, islice, product
from pathlib import Path

from scipy.cluster.hierarchy import DisjointSet

from knnrs.dedup.candidates import KINDS, ItemPair, likely_pairs
from knnrs.dedup.decisions import Decisions
from knnrs.dedup.places import same_file
from knnrs.dedup.verifier import PairVerifier
from knnrs.matching.comparison import Comparison
from knnrs.matching.thresholds import LIKELY_SCORE
from knnrs.matching.verdict import IDENTICAL, MatchResult, Verdict
from knnrs.results import Record, Results, ShownInNotebooks
from knnrs.store.snapshot import Snapshot

__all__ = ["KINDS", "Pair", "find_pairs"]

# Among related pictures with up to this many open pairs, all are compared.
_ALL_PAIRS_UP_TO = 500
_VERSIONS: tuple[Verdict, ...] = ("identical", "copy", "edited")
_SAME = "the same file"
_LINKED = "the same file, through a link"


@dataclass(frozen=True, eq=False)
class Pair(ShownInNotebooks):
    """Two related pictures. `comparison` goes from `path` to `other`."""

    path: Path
    other: Path
    kind: Verdict
    comparison: Comparison

    FIELDS = ("path", "other", *Comparison.FIELDS)

    def records(self) -> list[Record]:
        return [{"path": str(self.path), "other": str(self.other), **self.comparison.records()[0]}]


def find_pairs(snapshot: Snapshot, against: Snapshot | None, executor: Executor | None) -> Results[Pair]:
    """The pairs in the order of their paths. Within one collection, each is given once."""
    decisions = Decisions.load()
    with PairVerifier(snapshot, against, executor, likely_pairs(snapshot, against, executor)) as verifier:
        _relate(verifier)
    _drop_distinct(verifier, decisions)
    return Results(sorted(_file_pairs(verifier), key=lambda pair: (pair.path, pair.other)), of=Pair)


def _relate(verifier: PairVerifier) -> None:
    snapshot, against = verifier.snapshots
    if verifier.within:
        verifier.related |= {(item, item): IDENTICAL for item in snapshot.copied().tolist()}
    else:
        twins = enumerate(against.find(snapshot.digests).tolist())
        verifier.related |= {(item, twin): IDENTICAL for item, twin in twins if twin >= 0}
    # Large sets of copies show after few comparisons, and their other pairs then need none.
    sets = DisjointSet()
    likely = (pair for pair, score in verifier.candidates.items() if score >= LIKELY_SCORE)
    verifier.verify([pair for pair in likely if _join(sets, pair, verifier.within)])
    _infer_among_copies(verifier)
    verifier.verify(verifier.candidates)
    _infer_among_copies(verifier)
    # A picture has only a few candidates, so related pictures may have further pairs.
    for kinds in (_VERSIONS, (*_VERSIONS, "similar")):
        verifier.verify(
            [pair for block in _connected(verifier, kinds) for pair in _few_open(verifier, *block)]
        )


def _few_open(verifier: PairVerifier, firsts: list[int], seconds: list[int]) -> list[ItemPair]:
    """The pairs of a set that are neither compared nor inferred yet, unless they are too many."""
    unknown = (pair for pair in _all_pairs(verifier, firsts, seconds) if not verifier.is_known(*pair))
    pairs = list(islice(unknown, _ALL_PAIRS_UP_TO + 1))
    return pairs if len(pairs) <= _ALL_PAIRS_UP_TO else []


def _drop_distinct(verifier: PairVerifier, decisions: Decisions) -> None:
    """Identical files stay a pair: to want both on one's disk does not make them two pictures."""
    ours, theirs = verifier.snapshots
    distinct = [
        (a, b)
        for (a, b), result in verifier.related.items()
        if result.kind != "identical" and decisions.are_distinct(ours.digest(a), theirs.digest(b))
    ]
    for pair in distinct:
        del verifier.related[pair]
    if distinct:
        logging.getLogger(__name__).warning('Pairs left out, as marked "not duplicates": %d', len(distinct))


def _infer_among_copies(verifier: PairVerifier) -> None:
    """In a large set of versions each is compared with the largest, and two copies of that are copies."""
    ours, theirs = verifier.snapshots
    for firsts, seconds in list(_connected(verifier, _VERSIONS)):
        if _count(verifier, firsts, seconds) <= _ALL_PAIRS_UP_TO:
            continue
        first, second = _largest(ours, firsts), _largest(theirs, seconds)
        spokes = [*((first, item) for item in seconds), *((item, second) for item in firsts)]
        verifier.verify(pair for pair in spokes if not verifier.within or pair[0] != pair[1])
    for block in list(_connected(verifier, ("identical", "copy"))):
        if _count(verifier, *block) > _ALL_PAIRS_UP_TO:
            for a, b in _all_pairs(verifier, *block):
                if not verifier.is_known(a, b):
                    verifier.related[a, b] = MatchResult.of_copy(ours.size(a), theirs.size(b))


def _largest(snapshot: Snapshot, items: list[int]) -> int:
    return max(items, key=lambda item: (math.prod(snapshot.size(item)), snapshot.sizes[item]))


def _connected(verifier: PairVerifier, kinds: tuple[Verdict, ...]) -> Iterator[tuple[list[int], list[int]]]:
    """The items on each side of every set that pairs of these kinds connect."""
    sets = DisjointSet()
    for pair, result in verifier.related.items():
        if result.kind in kinds:
            _join(sets, pair, verifier.within)
    for members in sets.subsets():
        firsts, seconds = (sorted(item for side, item in members if side == wanted) for wanted in (0, 1))
        yield firsts, firsts if verifier.within else seconds


def _join(sets: DisjointSet, pair: ItemPair, within: bool) -> bool:
    """Merges the union-find sets of the pair's (side, item) ends. False if they were one already."""
    ends = (0, pair[0]), (0 if within else 1, pair[1])
    for end in ends:
        sets.add(end)
    return bool(sets.merge(*ends))


def _all_pairs(verifier: PairVerifier, firsts: list[int], seconds: list[int]) -> Iterable[ItemPair]:
    return combinations(firsts, 2) if verifier.within else product(firsts, seconds)


def _count(verifier: PairVerifier, firsts: list[int], seconds: list[int]) -> int:
    return len(firsts) * len(seconds) // (2 if verifier.within else 1)


def _file_pairs(verifier: PairVerifier) -> Iterator[Pair]:
    snapshots, within = verifier.snapshots, verifier.within
    ours, theirs = (
        {item: snapshots[side].paths(item) for item in {pair[side] for pair in verifier.related}}
        for side in (0, 1)
    )

    def in_both_collections(path: Path) -> bool:
        return all(any(map(path.is_relative_to, snapshot.roots)) for snapshot in snapshots)

    for (a, b), result in verifier.related.items():
        sizes = snapshots[0].size(a), snapshots[1].size(b)
        for path, other in combinations(ours[a], 2) if within and a == b else product(ours[a], theirs[b]):
            if within and other < path:
                yield Pair(
                    other, path, result.kind, Comparison.of(result.swapped(), sizes[::-1], (other, path))
                )
                continue
            comparison = Comparison.of(result, sizes, (path, other))
            if result.kind != "identical" or not (path == other or same_file(path, other)):
                yield Pair(path, other, result.kind, comparison)
            elif not in_both_collections(path) and not in_both_collections(other):
                # Splits are often made of links. Such a picture is no spare copy, but it has leaked.
                yield Pair(
                    path, other, result.kind, replace(comparison, change=_SAME if path == other else _LINKED)
                )
