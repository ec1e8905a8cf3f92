"""Compares many pairs of stored pictures, on all cores or on an executor."""

import logging
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor
from functools import lru_cache, partial
from typing import TypeVar

from knnrs.dedup.candidates import ItemPair
from knnrs.features.sift import unpack_features
from knnrs.matching.evidence.exhibit import Exhibit
from knnrs.matching.evidence.geometry import Size
from knnrs.parallel import map_ordered
from knnrs.progress import stage
from knnrs.store.snapshot import Snapshot

T = TypeVar("T")

_MOST_PAIRS_A_TASK = 64
# Each may hold a full-size decode.
_EXHIBITS_KEPT = 3


def hear(
    judge: Callable[[Exhibit, Exhibit], T | None],
    snapshots: tuple[Snapshot, Snapshot],
    pairs: Iterable[ItemPair],
    executor: Executor | None,
) -> dict[ItemPair, T]:
    """What `judge` makes of each pair, unless it is None. A file that has become unreadable is left out."""
    ordered = sorted(pairs)  # So that a picture's pairs share its decode.
    step = min(len(ordered) // 16 + 1, _MOST_PAIRS_A_TASK)
    tasks = [ordered[start : start + step] for start in range(0, len(ordered), step)]
    outcomes: dict[ItemPair, T] = {}
    with stage("Comparing pictures", len(ordered)) as advance:
        for task, found in zip(
            tasks, map_ordered(partial(_hear_some, judge, snapshots), tasks, executor), strict=True
        ):
            outcomes |= found
            advance(len(task))
    return outcomes


def size_of(snapshot: Snapshot, item: int) -> Size:
    return int(snapshot.widths[item]), int(snapshot.heights[item])


def _hear_some(
    judge: Callable[[Exhibit, Exhibit], T | None],
    snapshots: tuple[Snapshot, Snapshot],
    pairs: Sequence[ItemPair],
) -> dict[ItemPair, T]:
    exhibit = lru_cache(_EXHIBITS_KEPT)(_exhibit)
    outcomes = {}
    for first, second in pairs:
        a, b = exhibit(snapshots[0], first), exhibit(snapshots[1], second)
        try:
            if (outcome := judge(a, b)) is not None:
                outcomes[first, second] = outcome
        except OSError as error:
            logging.getLogger(__name__).warning("Could not compare %s with %s: %s", a.source, b.source, error)
    return outcomes


def _exhibit(snapshot: Snapshot, item: int) -> Exhibit:
    return Exhibit(
        snapshot.paths(item)[0],
        snapshot.digests[item].tobytes(),
        size_of(snapshot, item),
        int(snapshot.frames[item]),
        unpack_features(snapshot.features("sift")[item], max(size_of(snapshot, item))),
        snapshot.features("tiny_image").get(item, "cells")[0],
    )
