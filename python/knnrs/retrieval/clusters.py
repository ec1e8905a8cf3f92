"""Groups pictures of one object or place: average linkage on a shared-nearest-neighbour similarity.

Every picture lists itself and its matches with the probability that each is related.
Two pictures' similarity is the cosine between their lists. Groups then merge while their mean similarity is
high, so one chance match does not join two of them. A match that is beyond doubt joins its pictures at once,
because the short lists within a large group may hardly overlap.
"""

from collections.abc import Iterable
from concurrent.futures import Executor
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array, eye_array
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import norm
from scipy.special import expit

from knnrs.results import Record, Results, ShownInNotebooks
from knnrs.retrieval.by_content import KINDS
from knnrs.retrieval.inverted_file import Items
from knnrs.retrieval.neighbor_lists import SURE_LOG_ODDS, matches_outside, neighbor_lists
from knnrs.store.snapshot import Snapshot

__all__ = ["KINDS", "Cluster", "find_clusters"]

_LEAST_LOG_ODDS = -3.0
# Any match that is kept joins two lone pictures. The larger two groups are, the more matches it takes.
_LEAST_SIMILARITY = 0.02


class Cluster(ShownInNotebooks, list[Path]):
    """The sorted paths of one cluster. Clusters are numbered from 1, the largest first."""

    FIELDS = ("cluster", "size", "path")

    def __init__(self, paths: Iterable[Path], number: int) -> None:
        super().__init__(paths)
        self.number = number

    def records(self) -> list[Record]:
        return [{"cluster": self.number, "size": len(self), "path": str(path)} for path in self]


def find_clusters(snapshot: Snapshot, executor: Executor | None = None) -> Results[Cluster]:
    if not len(snapshot):
        return Results(of=Cluster)
    neighbors, log_odds = neighbor_lists(snapshot, executor)
    labels = _average_linkage(_unit_lists(neighbors, log_odds), _sure_groups(snapshot, neighbors, log_odds))
    groups: dict[int, list[Path]] = {}
    for item, label in enumerate(labels.tolist()):
        groups.setdefault(label, []).extend(snapshot.paths(item))
    clusters = sorted(
        (sorted(paths) for paths in groups.values() if len(paths) > 1), key=lambda c: (-len(c), c)
    )
    return Results((Cluster(paths, number) for number, paths in enumerate(clusters, 1)), of=Cluster)


def _sure_groups(snapshot: Snapshot, neighbors: Items, log_odds: NDArray[np.float64]) -> Items:
    """Labels that join the matches that are beyond doubt."""
    sure = log_odds >= SURE_LOG_ODDS
    labels: Items = connected_components(_graph(neighbors, log_odds, sure), directed=False)[1]
    # A list that is all sure may hide more, such as the copies of another size.
    crowded = np.flatnonzero(sure.all(axis=1))
    for item in crowded[np.unique(labels[crowded], return_index=True)[1]]:
        while True:
            others = np.setdiff1d(np.flatnonzero(labels == labels[item]), item)
            items, further = matches_outside(snapshot, np.r_[item, others])
            if not (further >= SURE_LOG_ODDS).any():
                break
            labels[np.isin(labels, labels[items[further >= SURE_LOG_ODDS]])] = labels[item]
    return labels


def _unit_lists(neighbors: Items, log_odds: NDArray[np.float64]) -> csr_array:
    probabilities = _graph(neighbors, expit(log_odds), log_odds >= _LEAST_LOG_ODDS)
    lists = (probabilities + probabilities.T) / 2 + eye_array(len(neighbors))
    return diags_array(1 / norm(lists, axis=1)) @ lists


def _graph(neighbors: Items, weights: NDArray[np.float64], kept: NDArray[np.bool_]) -> csr_array:
    return csr_array((weights[kept], (kept.nonzero()[0], neighbors[kept])), (len(neighbors),) * 2)


def _average_linkage(rows: csr_array, labels: Items) -> Items:
    """Merges groups that are each other's closest, while the mean product of their rows is high enough."""
    while True:
        _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        means = csr_array((1 / sizes[labels], (labels, np.arange(len(labels))))) @ rows
        similarities = means @ means.T
        similarities.setdiag(0)
        groups, closest = np.arange(len(sizes)), similarities.argmax(axis=1)
        merging = (closest[closest] == groups) & (similarities[groups, closest] >= _LEAST_SIMILARITY)
        if not merging.any():
            return labels
        labels = np.where(merging, np.minimum(groups, closest), groups)[labels]
