"""Exact distances and neighbours, with no index to build."""

from types import EllipsisType

from numpy.typing import ArrayLike

from knnrs import _core
from knnrs.vectors.arguments import Distances, as_codes_or_rows, as_metric, whole_number
from knnrs.vectors.results import Neighbors


def pairwise_distances(X: ArrayLike, Y: ArrayLike | None = None, *, metric: str = "euclidean") -> Distances:
    """The distance from each row of `X` to each row of `Y`, or of `X` again, with shape (len(X), len(Y)).

    Distances are float32, or float64 if either input needs that. They are computed by subtracting, so
    equal rows are exactly 0 apart whatever their offset.

    >>> pairwise_distances([[0, 0], [3, 4]])
    array([[0., 5.],
           [5., 0.]])
    """
    metric = as_metric(metric)
    x = as_codes_or_rows(X, "X", metric)
    return _core.pairwise_distances(x, x if Y is None else as_codes_or_rows(Y, "Y", metric), metric)


def knn(
    X: ArrayLike, *, queries: ArrayLike | EllipsisType = ..., k: int, metric: str = "euclidean"
) -> Neighbors:
    """The `k` rows of `X` nearest to each query, or without queries to each row, itself left out.

    There are fewer columns if there are fewer than `k` rows to find. Of equally near rows the earlier comes
    first. The matrix of all distances is never held.

    >>> knn([[0.0], [1.0], [5.0]], queries=[[4.0]], k=2).indices
    array([[2, 1]])
    """
    if queries is None:  # OpenCV's descriptors of a blank picture, for one.
        raise TypeError("queries is None; to find each row's own neighbours, leave queries out")
    metric = as_metric(metric)
    asked = None if queries is ... else as_codes_or_rows(queries, "queries", metric, single=True)
    return Neighbors(*_core.knn(as_codes_or_rows(X, "X", metric), asked, whole_number(k, "k"), metric))
