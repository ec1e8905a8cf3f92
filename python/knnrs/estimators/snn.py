"""Shared-nearest-neighbour clustering (Ertöz, Steinbach and Kumar) as a scikit-learn estimator."""

from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import validate_data

from knnrs.estimators.row_search import index_rows
from knnrs.vectors.arguments import as_metric
from knnrs.vectors.shared_neighbors import (
    NOISE,
    Numbers,
    renumbered,
    shared_neighbor_clusters,
    without_strays,
)

_USUAL_NEIGHBORS = 15
# `stray_ratio` compares lengths, and these metrics grow with the square of one.
_SQUARED_METRICS = ("correlation", "cosine", "sqeuclidean")


class SNNClustering(ClusterMixin, BaseEstimator):  # type: ignore[misc]
    """Finds clusters of any shape and density, without being told how many, and leaves out the noise.

    Two rows are as similar as their lists of nearest neighbours overlap, which stays meaningful in hundreds
    of dimensions. Memory is in proportion to n_samples x n_neighbors.

    Args:
        n_neighbors: the length of each list; clusters much smaller than it tend to merge. The default is 15,
            or a quarter of the rows if that is less.
        min_links: a row with this many strong links is a core. At most `n_neighbors` are asked for.
        min_cluster_size: a cluster has this many cores.
        min_shared: the overlap that makes a link strong. None chooses it for each cluster.
        mutual: link only rows that are on each other's lists.
        stray_ratio: a row is noise if its last neighbour is this many times farther than its neighbours'
            own. None turns that off; with `mutual` and `min_shared` that is the method of Ertöz et al.
        metric: any of knnrs's metrics. `inner_product` gives no lengths, so `stray_ratio` is not used.
        recall: None for exact neighbours, or the share of them that is enough, such as 0.95.

    Attributes:
        labels_: shape (n_samples,): each row's cluster, counted from 0, or -1 for noise.
    """

    def __init__(
        self,
        n_neighbors: int | None = None,
        *,
        min_links: int = 3,
        min_cluster_size: int = 5,
        min_shared: int | None = None,
        mutual: bool = False,
        stray_ratio: float | None = 2.0,
        metric: str = "euclidean",
        recall: float | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.min_links = min_links
        self.min_cluster_size = min_cluster_size
        self.min_shared = min_shared
        self.mutual = mutual
        self.stray_ratio = stray_ratio
        self.metric = metric
        self.recall = recall

    def fit(self, X: Any, y: object = None) -> Self:
        """Clusters the rows of X, shaped (n_samples, n_features)."""
        self._check_parameters()
        rows, metric = validate_data(self, X), as_metric(self.metric)
        # Equal rows would fill each other's lists, so each counts once, if enough are left for a list.
        firsts, places, copies = _distinct(rows)
        labels = np.full(len(firsts), NOISE)
        if len(firsts) == len(rows):
            labels = self._clusters(rows, metric)
        elif len(firsts) > self._list_length(len(rows)):
            labels = self._clusters(rows[firsts], metric)
        # A lone row that stands far more often than the others do is a cluster by itself.
        usual = np.median(copies[labels != NOISE]) if (labels != NOISE).any() else 1
        lone = (labels == NOISE) & (copies >= self.min_cluster_size * usual)
        labels[lone] = len(labels) + np.flatnonzero(lone)
        self.labels_ = renumbered(labels[places])
        return self

    def _clusters(self, rows: np.ndarray, metric: str) -> Numbers:
        index = index_rows(rows, metric, self.recall)
        if len(rows) < self.min_cluster_size:
            return np.full(len(rows), NOISE)
        k = self._list_length(len(rows))
        distances, lists = index.neighbors(k)
        if self.stray_ratio is not None and metric != "inner_product":
            ratio = self.stray_ratio ** (2 if metric in _SQUARED_METRICS else 1)
            lists = without_strays(distances, lists, ratio)
        return shared_neighbor_clusters(
            lists,
            min_links=min(self.min_links, k),
            min_cluster_size=self.min_cluster_size,
            min_shared=self.min_shared,
            mutual=self.mutual,
        )

    def _list_length(self, rows: int) -> int:
        return min(self.n_neighbors or min(_USUAL_NEIGHBORS, max(rows // 4, 2)), rows - 1)

    def _check_parameters(self) -> None:
        check_scalar(self.min_links, "min_links", Integral, min_val=1)
        check_scalar(self.min_cluster_size, "min_cluster_size", Integral, min_val=2)
        for name, kind in (("n_neighbors", Integral), ("min_shared", Integral), ("stray_ratio", Real)):
            if (value := getattr(self, name)) is not None:
                check_scalar(value, name, kind, min_val=1)


def _distinct(rows: np.ndarray) -> tuple[Numbers, Numbers, Numbers]:
    """The first of each kind of row in order, each row's place among those, and how often each stands."""
    whole = np.ascontiguousarray(rows).view(f"V{rows.shape[1] * rows.itemsize}").ravel()
    _, firsts, kinds = np.unique(whole, return_index=True, return_inverse=True)
    return np.unique(firsts[kinds], return_inverse=True, return_counts=True)
