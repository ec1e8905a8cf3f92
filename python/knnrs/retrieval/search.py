"""Runs a ranker over queries, and turns its items into files."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import numpy as np

from knnrs.images.decode import ImageSource
from knnrs.results import Match
from knnrs.retrieval.query import Query, read_queries
from knnrs.retrieval.rankers import Ranker, Ranking
from knnrs.store.snapshot import Snapshot


def search_batch(
    snapshot: Snapshot, ranker: Ranker, sources: Sequence[ImageSource], k: int
) -> list[list[Match]]:
    """The k best files for each of some re-readable sources."""
    kinds = ranker.kinds if ranker.query_kinds is None else ranker.query_kinds
    queries = read_queries(snapshot, sources, kinds)
    if not len(snapshot):
        return [[] for _ in queries]
    rankings = ranker.rank(snapshot, queries, min(k, len(snapshot)))
    return [
        list(islice(_matches(snapshot, query, ranking), k))
        for query, ranking in zip(queries, rankings, strict=True)
    ]


def _matches(snapshot: Snapshot, query: Query, ranking: Ranking) -> Iterator[Match]:
    items, scores = ranking[0].tolist(), np.clip(ranking[1], 0.0, 1.0).tolist()
    if query.item is not None:
        # Nothing is closer than the very same bytes, even among a thousand ties.
        own = query.source if isinstance(query.source, Path) else None
        for path in sorted(snapshot.paths(query.item), key=lambda path: path != own):
            yield Match(path, scores[0] if scores else 1.0)
    for item, score in zip(items, scores, strict=True):
        if item != query.item:
            for path in snapshot.paths(item):
                yield Match(path, score)
