"""The ways to rank a collection against a query: the values of `by`."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from knnrs.retrieval.query import Query
    from knnrs.store.snapshot import Snapshot

Ranking: TypeAlias = tuple[NDArray[Any], NDArray[Any]]
"""Items and their scores in 0..1, best first."""

RANKERS = {
    "content": "knnrs.retrieval.by_content:RANKER",
    "color": "knnrs.retrieval.by_color:RANKER",
    "layout": "knnrs.retrieval.by_layout:RANKER",
    "meaning": "knnrs.retrieval.by_meaning:RANKER",
}


@dataclass(frozen=True)
class Ranker:
    """One way to search.

    Attributes:
        kinds: the features that it needs of every picture in the collection.
        rank: `rank(snapshot, queries, k)` gives each query's k best items. The snapshot is never empty.
        query_kinds: the features that it needs of a query, if they are not `kinds`.
        refresh: builds its cached index, so that `update` pays for it and not the first search.
    """

    kinds: tuple[str, ...]
    rank: Callable[[Snapshot, Sequence[Query], int], Iterable[Ranking]]
    query_kinds: tuple[str, ...] | None = None
    refresh: Callable[[Snapshot], object] | None = None


def ranker_named(name: str) -> Ranker:
    if name not in RANKERS:
        raise ValueError(f"by is one of {', '.join(RANKERS)}, not {name!r}")
    ranker: Ranker = pkgutil.resolve_name(RANKERS[name])
    return ranker


def best_items(scores: NDArray[Any], k: int) -> Ranking:
    """The k highest of one score for each item. Of equal scores, the lower item comes first."""
    items = np.arange(len(scores))
    if k < len(scores):
        items = np.flatnonzero(scores >= np.partition(scores, -k)[-k])
    items = items[np.argsort(-scores[items], kind="stable")[:k]]
    return items, scores[items]
