"""Chooses the index for estimators that need the neighbours of the rows they are fitted to."""

import numpy as np
from scipy.spatial import KDTree

import knnrs
from knnrs.vectors import ExactIndex, IvfIndex, Neighbors

_MINKOWSKI_POWERS = {"euclidean": 2, "manhattan": 1}
# A k-d tree prunes well only where the rows far outnumber the 2^width corners of their space.
_WIDEST_TREE = 8
_TREE_ROWS_PER_CORNER = 2000


class _TreeIndex:
    """SciPy's k-d tree, which beats any scan where there are few columns and many rows."""

    def __init__(self, rows: np.ndarray, metric: str) -> None:
        self._tree = KDTree(rows, copy_data=True)
        self._power = _MINKOWSKI_POWERS[metric]

    def search(self, queries: np.ndarray, k: int) -> Neighbors:
        ranks = np.arange(1, k + 1)
        return Neighbors(*self._tree.query(queries, ranks, p=self._power, workers=knnrs.get_num_threads()))

    def neighbors(self, k: int) -> Neighbors:
        distances, indices = self.search(self._tree.data, k + 1)
        itself = indices == np.arange(len(indices))[:, None]
        # A row with more than k copies may be missing from its own list.
        itself[:, -1] |= ~itself.any(axis=1)
        return Neighbors(distances[~itself].reshape(-1, k), indices[~itself].reshape(-1, k))


RowIndex = ExactIndex | IvfIndex | _TreeIndex


def index_rows(rows: np.ndarray, metric: str, recall: float | None) -> RowIndex:
    """An index that is exact, or else finds the share `recall` of the true neighbours."""
    count, width = rows.shape
    if metric in _MINKOWSKI_POWERS and width <= _WIDEST_TREE and count >= _TREE_ROWS_PER_CORNER * 2**width:
        return _TreeIndex(rows, metric)
    return ExactIndex(rows, metric=metric) if recall is None else IvfIndex(rows, metric=metric, recall=recall)
