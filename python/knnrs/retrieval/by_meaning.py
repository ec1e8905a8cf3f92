"""Search by meaning: the cosine between DINOv2 class tokens."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from knnrs.retrieval.query import Query
from knnrs.retrieval.rankers import Ranker, Ranking
from knnrs.store.snapshot import Snapshot
from knnrs.vectors import ExactIndex, Index, load_index

_INDEX_FILE = "tokens.knnrs"


def embeddings_of(snapshot: Snapshot, paths: Iterable[Path]) -> NDArray[np.float32]:
    """The class token of each of these pictures of the snapshot, shaped (n, width)."""
    items = {path: item for item in range(len(snapshot)) for path in snapshot.paths(item)}
    return snapshot.features("dino").stacked("embedding", np.array([items[path] for path in paths]))


def _index(snapshot: Snapshot) -> Index:
    def build(directory: Path, previous: Path | None) -> None:
        ExactIndex(snapshot.features("dino").stacked("embedding"), metric="cosine").save(
            directory / _INDEX_FILE
        )

    return snapshot.cached_index(
        "meaning-1", ["dino"], build, lambda directory: load_index(directory / _INDEX_FILE, mmap=True)
    )


def _rank(snapshot: Snapshot, queries: Sequence[Query], k: int) -> Iterable[Ranking]:
    tokens = np.concatenate([query.features("dino")["embedding"] for query in queries])
    distances, items = _index(snapshot).search(tokens, k)
    return zip(items, np.clip(1 - distances, 0, 1), strict=True)


RANKER = Ranker(kinds=("dino",), rank=_rank, refresh=_index)
