"""Weak geometric consistency (after Jégou, Douze and Schmid), between pairs of matches.

A match of two keypoints implies a turn and a scale. Two matches agree if each predicts where the other lies.
No transform is fitted, so this also holds for a deep scene seen from another place.
"""

import numpy as np
from numpy.typing import NDArray

from knnrs.matching.thresholds import WEAK_TOLERANCE

Keypoints = NDArray[np.float32]


def agreement(
    sources: Keypoints, targets: Keypoints, first: int, slack: Keypoints | float
) -> NDArray[np.bool_]:
    """Which of n matches agree with each of the `first`: shape (..., first, n) from keypoints (..., n, 4).

    `slack` is added to the distance by which a prediction may miss.
    """
    turns = np.radians(targets[..., 3] - sources[..., 3])
    moves = (np.cos(turns) + 1j * np.sin(turns)) * (targets[..., 2] / np.maximum(sources[..., 2], 1e-6))
    places = (keypoints[..., 0] + 1j * keypoints[..., 1] for keypoints in (sources, targets))
    before, after = (each[..., None, :] - each[..., :first, None] for each in places)
    misses = (np.abs(before * move - after) for move in (moves[..., :first, None], moves[..., None, :]))
    return np.asarray(np.maximum(*misses) < WEAK_TOLERANCE * np.abs(after) + slack)
