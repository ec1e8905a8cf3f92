"""The vote of Local NBNN (McCann and Lowe), which also ranks pictures when each is its own class."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from knnrs import _core


class Votes(NamedTuple):
    """One entry for each query and label that gained anything, ordered by query and then by label."""

    queries: NDArray[np.int64]
    labels: NDArray[np.int64]
    scores: NDArray[np.float32]
    counts: NDArray[np.int64]
    """How many of the query's descriptors voted for the label."""
    n_queries: int

    def dense(self, n_labels: int) -> NDArray[np.float32]:
        """The scores with shape (queries, n_labels)."""
        scores = np.zeros((self.n_queries, n_labels), np.float32)
        scores[self.queries, self.labels] = self.scores
        return scores


def vote(
    distances: ArrayLike,
    labels: ArrayLike,
    offsets: ArrayLike | None = None,
    *,
    background: ArrayLike | None = None,
    power: float = 1.0,
) -> Votes:
    """Lets each descriptor give every label among its neighbours `(background - distance) ** power`.

    Only a label's nearest neighbour counts, and only if it is nearer than the background.

    Args:
        distances: shape (n, k): from each descriptor to its neighbours, in any order.
        labels: shape (n, k): the neighbours' labels, numbered from 0. A negative label gains nothing.
        offsets: query q has descriptors `offsets[q]:offsets[q + 1]`. By default all are one query's.
        background: shape (n,). By default, each descriptor's largest finite distance.
    """
    distances = np.ascontiguousarray(distances, np.float32)
    offsets = np.ascontiguousarray([0, len(distances)] if offsets is None else offsets, np.int64)
    if background is not None:
        background = np.ascontiguousarray(background, np.float32)
    entries = _core.vote(distances, np.ascontiguousarray(labels, np.int64), offsets, background, power)
    return Votes(*entries, n_queries=len(offsets) - 1)
