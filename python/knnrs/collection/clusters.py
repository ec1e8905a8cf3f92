"""Groups pictures of one object or place.

Every picture is searched for and lists the matches that are likely related. Two pictures are linked if each
lists the other and their lists mostly agree, so one chance match does not join two groups. A match that is
beyond doubt needs no agreement: the short lists within a large group may hardly overlap.
"""

from collections.abc import Iterable
from concurrent.futures import Executor
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from knnrs.collection.content import KINDS, ContentSearch
from knnrs.collection.content_index import Items
from knnrs.collection.results import Record, Results
from knnrs.collection.snapshot import Snapshot
from knnrs.parallel import map_ordered
from knnrs.progress import track
from knnrs.vectors.shared_neighbors import shared_counts

__all__ = ["KINDS", "Cluster", "find_clusters"]

_LIST_LENGTH = 12
_BATCH_PICTURES = 32
_LIKELY_SCORE = 0.5
_SURE_SCORE = 0.85
_LEAST_OVERLAP = 0.6


class Cluster(list[Path]):
    """The sorted paths of one cluster. Clusters are numbered from 1, the largest first."""

    FIELDS = ("cluster", "size", "path")

    def __init__(self, paths: Iterable[Path], number: int) -> None:
        super().__init__(paths)
        self.number = number

    def records(self) -> list[Record]:
        return [{"cluster": self.number, "size": len(self), "path": str(path)} for path in self]


def find_clusters(snapshot: Snapshot, executor: Executor | None = None) -> Results[Cluster]:
    if not len(snapshot):
        return Results()
    ContentSearch(snapshot)  # Its indexes are built here, once, rather than by each worker.
    batches = [
        range(start, len(snapshot))[:_BATCH_PICTURES] for start in range(0, len(snapshot), _BATCH_PICTURES)
    ]
    searches = map_ordered(partial(_matches, snapshot), batches, executor)
    lists = track((found for batch in searches for found in batch), "Finding neighbours", len(snapshot))
    neighbors, scores = map(np.array, zip(*lists, strict=True))
    groups: dict[int, list[Path]] = {}
    for item, label in enumerate(_link(neighbors, scores).tolist()):
        groups.setdefault(label, []).extend(snapshot.paths(item))
    clusters = sorted(
        (sorted(paths) for paths in groups.values() if len(paths) > 1), key=lambda c: (-len(c), c)
    )
    return Results(Cluster(paths, number) for number, paths in enumerate(clusters, 1))


def _matches(snapshot: Snapshot, batch: range) -> list[tuple[Items, NDArray[np.float64]]]:
    search, sift, color = ContentSearch(snapshot), snapshot.features("sift"), snapshot.features("color")
    return [
        search.rank(sift[item], color[item], _LIST_LENGTH, shortlist=_LIST_LENGTH, without=item)
        for item in batch
    ]


def _link(neighbors: Items, scores: NDArray[np.float64]) -> NDArray[np.int32]:
    """A label for each item, from its (n, k) best matches and their scores."""
    likely = np.where(scores >= _LIKELY_SCORE, neighbors, -1)
    lengths = np.count_nonzero(likely >= 0, axis=1) + 1
    overlap = shared_counts(likely, mutual=True) / np.sqrt(lengths[:, None] * lengths[neighbors])
    rows, columns = np.nonzero((overlap >= _LEAST_OVERLAP) | (scores >= _SURE_SCORE))
    links = coo_array((np.ones(len(rows), bool), (rows, neighbors[rows, columns])), (len(neighbors),) * 2)
    labels: NDArray[np.int32] = connected_components(links, directed=False)[1]
    return labels
