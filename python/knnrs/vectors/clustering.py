"""k-means."""

from numpy.typing import ArrayLike

from knnrs import _core
from knnrs.vectors.arguments import Rows, as_rows, as_seed, whole_number


def kmeans(X: ArrayLike, n_clusters: int, *, rounds: int = 8, seed: int = 0) -> Rows:
    """`min(n_clusters, len(X))` centres for the rows of `X`, as uint8, float32 or float64, like the rows.

    It is made for quantising: centres start at random rows, training sees at most 256 rows a centre, and
    above 4,096 centres it works in two levels. `knn(centres, queries=X, k=1)` gives each row's cluster.
    """
    count, rounds = whole_number(n_clusters, "n_clusters"), whole_number(rounds, "rounds")
    return _core.kmeans(as_rows(X, "X"), count, rounds, as_seed(seed))
