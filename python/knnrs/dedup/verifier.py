"""Pair verification: the one scheduler of comparisons, on all cores or on an executor."""

import hashlib
import logging
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import Self

from knnrs.dedup.candidates import ItemPair
from knnrs.dedup.members import FetchedMembers, NotFetchedError
from knnrs.dedup.verdict_cache import VerdictCache
from knnrs.features.compact_sift import unpack_features
from knnrs.matching.lazy_image import LazyImage
from knnrs.matching.thresholds import LIKELY_SCORE
from knnrs.matching.verdict import EVERY_KIND, IDENTICAL, UNRELATED, MatchResult, Verdict, match_pair
from knnrs.memory_budget import reserved
from knnrs.parallel import map_within_bytes
from knnrs.platforms import is_local_file
from knnrs.progress import stage
from knnrs.store.snapshot import Snapshot

_MOST_PAIRS_A_TASK = 64
# Each may hold a full-size decode.
_IMAGES_KEPT = 2
# Both pictures, one of them resized and encoded, and the decoder's and the resizer's own copies.
_BYTES_A_PIXEL = 22

_Job = tuple[ItemPair, bool, frozenset[Verdict]]


class PairVerifier:
    """Compares each pair of items once: one of `snapshot` with one of `against`, or else two of `snapshot`.

    Leaving a `with` block keeps the verdicts for later runs.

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
        self._members = FetchedMembers()
        self._cache = VerdictCache(*self.snapshots)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._members.close()
        self._cache.save()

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
                new |= {"edited"} if "similar" in new else set()  # One test tells these two apart.
                self._tested[key] = new.union(self._tested.get(key, ()))
                quick = self.candidates.get(key, 1) < LIKELY_SCORE
                if (known := self._cache.get(key, quick, new)) is None:
                    jobs.append((pair, quick, new))
                elif known.kind != "unrelated":
                    self.related[key] = known
        self._schedule(jobs)

    def _schedule(self, jobs: Iterable[_Job]) -> None:
        """An archive is read from front to back, so the pairs that need its members wait for one pass.

        Likely pairs mostly do. The others are tried without, and few of them get as far as the pixels.
        """
        first: list[_Job] = []
        waiting: list[_Job] = []
        for job in jobs:
            pair, quick, _ = job
            waits = not quick and any(map(Snapshot.members, self.snapshots, pair))
            (waiting if waits else first).append(job)
        if waiting := sorted(waiting + self._run(first, with_members=False), key=lambda job: job[0]):
            for side, snapshot in enumerate(self.snapshots[: 1 if self.within else 2]):
                items = (item for pair, _, _ in waiting for item in (pair if self.within else [pair[side]]))
                self._members.fetch(snapshot, items)
            self._run(waiting, with_members=True)

    def _run(self, jobs: Sequence[_Job], *, with_members: bool) -> list[_Job]:
        """Gives the jobs that need members and were not given them."""
        step = min(len(jobs) // 16 + 1, _MOST_PAIRS_A_TASK)
        tasks = [jobs[start : start + step] for start in range(0, len(jobs), step)]
        waiting = []

        def work(task: Sequence[_Job]) -> tuple[Callable[[], list[MatchResult | str | None]], int]:
            digests = (self.snapshots[side].digest(pair[side]) for pair, _, _ in task for side in (0, 1))
            members = self._members.contents(digests) if with_members else None
            return partial(_match_all, self.snapshots, task, members), sum(map(len, (members or {}).values()))

        with stage("Comparing pictures", len(jobs)) as advance:
            for task, results in zip(tasks, map_within_bytes(map(work, tasks), self._executor), strict=True):
                for job, result in zip(task, results, strict=True):
                    if result is None:
                        waiting.append(job)
                    else:
                        self._record(*job[:2], result)
                advance(len(task))
        return waiting

    def _record(self, pair: ItemPair, quick: bool, result: MatchResult | str) -> None:
        key = self.key(*pair)
        if isinstance(result, str):
            paths = (snapshot.paths(item)[0] for snapshot, item in zip(self.snapshots, pair, strict=True))
            self._tested[key] = EVERY_KIND
            logging.getLogger(__name__).warning("Could not compare %s with %s: %s", *paths, result)
            return
        result = result if key == pair else result.swapped()
        self._cache.put(key, quick, self._tested[key], result)
        if result.kind != "unrelated":
            self.related[key] = result


def current_files(snapshot: Snapshot, item: int) -> Iterator[tuple[Path, bytes]]:
    """Those of an item's files that still have the bytes that were indexed, with the bytes."""
    for path in snapshot.files(item):
        with suppress(OSError):
            if is_local_file(path) and path.stat().st_size == snapshot.sizes[item]:
                data = path.read_bytes()
                if hashlib.sha256(data).hexdigest() == snapshot.digest(item):
                    yield path, data


def _read_item(members: dict[str, bytes] | None, snapshot: Snapshot, item: int) -> bytes:
    if members and snapshot.digest(item) in members:
        return members[snapshot.digest(item)]
    for _, data in current_files(snapshot, item):
        return data
    if members is None and snapshot.members(item):
        raise NotFetchedError
    raise OSError(f"{snapshot.paths(item)[0]} is gone or has changed since it was indexed")


def _match_all(
    snapshots: tuple[Snapshot, Snapshot], jobs: Sequence[_Job], members: dict[str, bytes] | None
) -> list[MatchResult | str | None]:
    """The result of each pair, or why there is none. None if it needs `members`, their bytes by digest."""
    image = lru_cache(_IMAGES_KEPT)(partial(_lazy_image, members))
    results: list[MatchResult | str | None] = []
    largest = max(math.prod(snapshots[side].size(pair[side])) for pair, _, _ in jobs for side in (0, 1))
    with reserved(_BYTES_A_PIXEL * largest):
        for pair, quick, kinds in jobs:
            a, b = map(image, snapshots, pair)
            try:
                results.append(match_pair(a, b, quick=quick, kinds=kinds))
            except NotFetchedError:
                results.append(None)
            except Exception as error:  # One odd pair must not end an hour's run.
                results.append(" ".join(str(error).split()) or type(error).__name__)
    return results


def _lazy_image(members: dict[str, bytes] | None, snapshot: Snapshot, item: int) -> LazyImage:
    return LazyImage(
        partial(_read_item, members, snapshot, item),
        snapshot.digests[item].tobytes(),
        snapshot.size(item),
        unpack_features(snapshot.features("sift")[item], max(snapshot.size(item))),
        snapshot.features("tiny_image").get(item, "cells")[0],
        snapshot.is_plain_lossless(item),
    )
