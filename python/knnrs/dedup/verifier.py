"""Pair verification: the one scheduler of comparisons, on all cores or on an executor."""

import hashlib
import logging
from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import lru_cache, partial

from knnrs.dedup.candidates import ItemPair
from knnrs.features.sift import unpack_features
from knnrs.matching.lazy_image import LazyImage
from knnrs.matching.thresholds import LIKELY_SCORE
from knnrs.matching.verdict import EVERY_KIND, IDENTICAL, UNRELATED, MatchResult, Verdict, match_pair
from knnrs.parallel import map_ordered
from knnrs.progress import stage
from knnrs.store.snapshot import Snapshot

_MOST_PAIRS_A_TASK = 64
# Each may hold a full-size decode.
_IMAGES_KEPT = 2

_Job = tuple[ItemPair, bool, frozenset[Verdict]]


class PairVerifier:
    """Compares each pair of items once: one of `snapshot` with one of `against`, or else two of `snapshot`.

    Attributes:
        candidates: the pairs that are worth comparing, the likeliest first, with their scores.
        related: the result of each pair that is not unrelated, by its `key`.
    """

    def __init__(
        self,
        snapshot: Snapshot,
        against: Snapshot | None,
        executor: Executor | None,
        candidates: dict[ItemPair, float],
    ) -> None:
        self.snapshots = snapshot, snapshot if against is None else against
        self.within = against is None
        self.candidates = candidates
        self.related: dict[ItemPair, MatchResult] = {}
        self._tested: dict[ItemPair, frozenset[Verdict]] = {}
        self._executor = executor

    def key(self, a: int, b: int) -> ItemPair:
        return (b, a) if self.within and b < a else (a, b)

    def is_known(self, a: int, b: int) -> bool:
        return self.key(a, b) in self._tested or self.key(a, b) in self.related

    def result(self, a: int, b: int) -> MatchResult:
        """From `a` to `b`. A pair that was not compared, or could not be, is unrelated."""
        if self.within and a == b:
            return IDENTICAL
        result = self.related.get(self.key(a, b), UNRELATED)
        return result if self.key(a, b) == (a, b) else result.swapped()

    def verify(self, pairs: Iterable[ItemPair], kinds: frozenset[Verdict] = EVERY_KIND) -> None:
        """Tests the pairs for those `kinds` that they have not been tested for."""
        jobs: list[_Job] = []
        for pair in sorted(pairs):  # So that an item's pairs share its decode.
            key = self.key(*pair)
            if key not in self.related and (new := kinds - self._tested.get(key, frozenset())):
                self._tested[key] = new.union(self._tested.get(key, ()))
                jobs.append((pair, self.candidates.get(key, 1) < LIKELY_SCORE, new))
        step = min(len(jobs) // 16 + 1, _MOST_PAIRS_A_TASK)
        tasks = [jobs[start : start + step] for start in range(0, len(jobs), step)]
        work = partial(_match_all, self.snapshots)
        with stage("Comparing pictures", len(jobs)) as advance:
            for task, results in zip(tasks, map_ordered(work, tasks, self._executor), strict=True):
                for (pair, _, _), result in zip(task, results, strict=True):
                    self._record(pair, result)
                advance(len(task))

    def _record(self, pair: ItemPair, result: MatchResult | str) -> None:
        if isinstance(result, str):
            paths = (snapshot.paths(item)[0] for snapshot, item in zip(self.snapshots, pair, strict=True))
            self._tested[self.key(*pair)] = EVERY_KIND
            logging.getLogger(__name__).warning("Could not compare %s with %s: %s", *paths, result)
        elif result.kind != "unrelated":
            self.related[self.key(*pair)] = result if self.key(*pair) == pair else result.swapped()


def read_item(snapshot: Snapshot, item: int) -> bytes:
    """The bytes that were indexed, from whichever of the item's files still has them."""
    for path in snapshot.paths(item):
        with suppress(OSError):
            if path.stat().st_size == snapshot.sizes[item]:
                data = path.read_bytes()
                if hashlib.sha256(data).hexdigest() == snapshot.digest(item):
                    return data
    raise OSError(f"{snapshot.paths(item)[0]} is gone or has changed since it was indexed")


def _match_all(snapshots: tuple[Snapshot, Snapshot], jobs: Sequence[_Job]) -> list[MatchResult | str]:
    """The result of each pair, or why there is none."""
    image = lru_cache(_IMAGES_KEPT)(_lazy_image)
    results: list[MatchResult | str] = []
    for pair, quick, kinds in jobs:
        a, b = map(image, snapshots, pair)
        try:
            results.append(match_pair(a, b, quick=quick, kinds=kinds))
        except Exception as error:  # One odd pair must not end an hour's run.
            results.append(" ".join(str(error).split()) or type(error).__name__)
    return results


def _lazy_image(snapshot: Snapshot, item: int) -> LazyImage:
    return LazyImage(
        partial(read_item, snapshot, item),
        snapshot.digests[item].tobytes(),
        snapshot.size(item),
        unpack_features(snapshot.features("sift")[item], max(snapshot.size(item))),
        snapshot.features("tiny_image").get(item, "cells")[0],
    )
