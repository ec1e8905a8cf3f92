"""scikit-learn's KNeighborsTransformer on knnrs's indexes."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn import neighbors
from sklearn.utils.validation import check_is_fitted, validate_data

from knnrs.estimators.row_search import index_rows
from knnrs.vectors.arguments import METRIC_ALIASES

_OWN_METRICS = ("cosine", "euclidean", "manhattan", "sqeuclidean")


class KNeighborsTransformer(neighbors.KNeighborsTransformer):  # type: ignore[misc]
    """Turns rows into the sparse graph of their nearest neighbours, for DBSCAN, TSNE, Isomap and the like.

    Parameters, attributes, methods and metric names are those of `sklearn.neighbors.KNeighborsTransformer`.
    knnrs searches dense rows under the Euclidean, squared Euclidean, Manhattan and cosine metrics, on
    `knnrs.get_num_threads()` threads. Other metrics, sparse rows, rows of zeros under cosine and a tree
    asked for by `algorithm` go to scikit-learn's own search.

    Args:
        recall: None for exact neighbours, or the share of them that is enough, such as 0.95.
    """

    def __init__(
        self,
        *,
        mode: str = "distance",
        n_neighbors: int = 5,
        algorithm: str = "auto",
        leaf_size: int = 30,
        metric: Any = "minkowski",
        p: float = 2,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
        recall: float | None = None,
    ) -> None:
        super().__init__(
            mode=mode,
            n_neighbors=n_neighbors,
            algorithm=algorithm,
            leaf_size=leaf_size,
            metric=metric,
            p=p,
            metric_params=metric_params,
            n_jobs=n_jobs,
        )
        self.recall = recall

    def fit(self, X: Any, y: object = None) -> Self:
        """Indexes the rows of X, shaped (n_samples, n_features)."""
        super().fit(X)
        metric = METRIC_ALIASES.get(self.effective_metric_, self.effective_metric_)
        is_plain = self.algorithm in ("auto", "brute") and not self.effective_metric_params_
        self._index = None
        if metric in _OWN_METRICS and is_plain and self._can_search(self._fit_X):
            self._index = index_rows(self._fit_X, metric, self.recall)
        return self

    def kneighbors(self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True) -> Any:
        """The float64 distances and the row numbers of each query's neighbours, both (n_queries, k).

        Without X, the queries are the fitted rows, each left out of its own list.
        """
        check_is_fitted(self)
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        # scikit-learn also words the errors for a k that is out of range.
        if (
            self._index is None
            or not isinstance(k, Integral)
            or not 0 < int(k) <= self.n_samples_fit_ - (X is None)
        ):
            return super().kneighbors(X, n_neighbors, return_distance)
        if X is None:
            distances, indices = self._index.neighbors(int(k))
        elif self._can_search(queries := validate_data(self, X, accept_sparse="csr", reset=False)):
            distances, indices = self._index.search(queries, int(k))
        else:
            return super().kneighbors(X, n_neighbors, return_distance)
        return (distances.astype(np.float64), indices) if return_distance else indices

    def _can_search(self, rows: Any) -> bool:
        return not issparse(rows) and (self.effective_metric_ != "cosine" or np.any(rows, axis=1).all())
