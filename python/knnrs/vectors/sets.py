"""Distances between sets of descriptors (Fukata, Houle and Washio)."""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike, NDArray

from knnrs import _core
from knnrs.vectors.arguments import Ids, Rows, as_rows, as_seed, one_of, optional_number, whole_number
from knnrs.vectors.index import Index
from knnrs.vectors.indexes import ExactIndex, SashIndex

DescriptorSet = ArrayLike | Index | None
"""Rows, an index of them, or None, which is how OpenCV 4 says that it found no descriptors."""

_METHODS = ("direct", "sash")


def set_distance(
    a: DescriptorSet, b: DescriptorSet, *, method: str = "direct", effort: int | None = None
) -> float:
    """The geometric mean of the two mean distances from a row of one set to the nearest in the other.

    An empty set is infinitely far from everything. `method="direct"` is exact. `"sash"` finds the nearest
    rows with a published SASH of each set; pass indexes in place of arrays to reuse them.

    >>> set_distance([[0.0], [2.0]], [[1.0]])
    1.0
    """
    rows_a, rows_b = _rows(a, "a"), _rows(b, "b")
    if one_of(method, "method", _METHODS) == "direct" or not (len(rows_a) and len(rows_b)):
        return float(_core.set_distances([rows_a], [rows_b])[0, 0])
    forth = _sash(b, rows_b).search(rows_a, 1, effort=effort).distances
    back = _sash(a, rows_a).search(rows_b, 1, effort=effort).distances
    return math.sqrt(forth.mean(dtype=np.float64) * back.mean(dtype=np.float64))


def set_distances(
    sets: Iterable[DescriptorSet], others: Iterable[DescriptorSet] | None = None
) -> NDArray[np.float64]:
    """The exact `set_distance` from each of `sets` to each of `others`, or to each other, as a matrix."""
    columns = None if others is None else [_rows(other, f"other set {n}") for n, other in enumerate(others)]
    return _core.set_distances([_rows(rows, f"set {n}") for n, rows in enumerate(sets)], columns)


def representatives(
    descriptors: DescriptorSet, k: int, *, method: str = "direct", seed: int = 0, effort: int | None = None
) -> Ids:
    """The ascending numbers of `ceil(len / k)` rows that stand for the set; for an index, their ids.

    A random remaining row is kept and its `k - 1` nearest remaining rows are dropped, until none remain.
    `method` says how those are found, as in `set_distance`.
    """
    rows, seed = _rows(descriptors, "descriptors"), as_seed(seed)
    if one_of(method, "method", _METHODS) == "sash":
        index = _sash(descriptors, rows, seed)
    else:
        index = ExactIndex(rows, ids=descriptors.ids if isinstance(descriptors, Index) else None)
    return np.sort(index._core.representatives(whole_number(k, "k"), optional_number(effort, "effort"), seed))


def _rows(descriptors: DescriptorSet, name: str) -> Rows:
    if isinstance(descriptors, Index):
        if descriptors.metric != "euclidean":
            raise ValueError(
                f"sets are compared by Euclidean distance, but {name} is a {descriptors.metric} index"
            )
        return descriptors._core.rows(None)
    if descriptors is None or not np.size(descriptors):
        return np.empty((0, 1), np.uint8)
    return as_rows(descriptors, name)


def _sash(descriptors: DescriptorSet, rows: Rows, seed: int = 0) -> Index:
    return (
        descriptors
        if isinstance(descriptors, Index)
        else SashIndex(rows, refine=False, recall=None, seed=seed)
    )
