"""The pairs of pictures that are worth comparing: from the self-join, and from glimpses that look alike."""

from concurrent.futures import Executor

import numpy as np
from numpy.typing import NDArray

from knnrs.collection.join import candidate_pairs
from knnrs.collection.snapshot import Snapshot
from knnrs.images.glimpse import ALIKE, standardised
from knnrs.vectors import IvfIndex

KINDS = ("sift", "glimpse")

ItemPairs = NDArray[np.int64]
"""Shape (n, 2): items of one snapshot, or of a first and a second."""

_ALIKE_PARTNERS = 4


def likely_pairs(snapshot: Snapshot, against: Snapshot | None, executor: Executor | None) -> ItemPairs:
    """The most promising first."""
    if len(snapshot) < (2 if against is None else 1) or (against is not None and not len(against)):
        return np.empty((0, 2), np.int64)
    voted = candidate_pairs(snapshot, against, executor=executor)
    if against is None:
        alike = alike_pairs(snapshot, np.arange(len(snapshot)))
    else:
        ours, theirs = _glimpses(snapshot), _glimpses(against)
        alike = np.concatenate([_nearest(ours, theirs), _nearest(theirs, ours)[:, ::-1]])
    return np.concatenate([np.stack([voted.first, voted.second], axis=1), alike])


def alike_pairs(snapshot: Snapshot, items: NDArray[np.int64]) -> ItemPairs:
    """Each of these items with the few others of them whose glimpses are most like its own."""
    if len(items) < 2:
        return np.empty((0, 2), np.int64)
    glimpses = _glimpses(snapshot, items)
    pairs = items[_nearest(glimpses, glimpses, _ALIKE_PARTNERS + 1)]
    return pairs[pairs[:, 0] != pairs[:, 1]]


def _glimpses(snapshot: Snapshot, items: NDArray[np.int64] | None = None) -> NDArray[np.uint8]:
    return standardised(snapshot.features("glimpse").stacked("cells", items))


def _nearest(queries: NDArray[np.uint8], rows: NDArray[np.uint8], k: int = _ALIKE_PARTNERS) -> ItemPairs:
    distances, nearest = IvfIndex(rows).search(queries, k)
    numbers, ranks = np.nonzero(distances < ALIKE)
    order = np.argsort(distances[numbers, ranks], kind="stable")
    return np.stack([numbers, nearest[numbers, ranks]], axis=1)[order]
