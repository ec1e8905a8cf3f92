"""The angle and the descriptor of each point of a scale space (Lowe, 2004, sections 5 and 6).

Windows, cells and bins are those of `cv2.SIFT`, so the descriptors of the two match. Gradients are taken on
a fixed grid around the point rather than at every pixel. All lengths here are in the point's sigmas.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.features.scale_space import Extrema, Floats, ScaleSpace


def _window(places: NDArray[np.floating], sigma: float) -> Floats:
    return np.asarray(np.exp(-0.5 * (places / sigma) ** 2), np.float32)


_ANGLE_BINS = 36
# A denser grid gives no more matches.
_ANGLE_STEP = 0.85
_ANGLE_WEIGHTS = _window(_ANGLE_STEP * np.arange(-4, 5)[:, None], sigma=1.5)
_SMOOTHING = np.array([[1, 4, 6, 4, 1]], np.float32)
# A peak that reaches this share of the highest gives the point a further angle.
_PEAK_SHARE = 0.8
# A round blob has peaks all around, and would otherwise count as that many matches.
_MOST_ANGLES = 2

_CELLS, _CELL_WIDTH, _DIRECTIONS = 4, 3, 8
DESCRIPTOR_SHAPE = (_CELLS, _CELLS, _DIRECTIONS)
"""Rows, columns and directions."""
# 13 gradients a side match as well as 15 that are a sigma apart.
_STEP = 1.1
_PLACES = _STEP * np.arange(-6, 7)[:, None]
# A gradient is shared between the two nearest cells, under a window of half the descriptor's width.
_CELL_SHARES = np.maximum(1 - np.abs(_PLACES / _CELL_WIDTH - (np.arange(_CELLS) - (_CELLS - 1) / 2)), 0)
_CELL_WEIGHTS = _CELL_SHARES.astype(np.float32) * _window(_PLACES, sigma=_CELLS * _CELL_WIDTH / 2)
# Entries are cut to this share of the length, since lighting changes strong gradients most.
_LARGEST_ENTRY = 0.2


def dominant_angles(space: ScaleSpace, points: Extrema) -> tuple[NDArray[np.int64], Floats]:
    """The row of a point, and an angle in degrees clockwise, for each of its strongest directions."""
    upright = np.zeros(len(points.xy), np.float32)
    if not len(upright):
        return np.empty(0, np.int64), upright
    histograms = space.gradient_histograms(points, upright, _ANGLE_STEP, _ANGLE_WEIGHTS, _ANGLE_BINS)[:, 0, 0]
    # One more bin at each end gives every bin both its neighbours, in one flat array.
    margin = _SMOOTHING.size // 2 + 1
    smooth = cv2.filter2D(
        cv2.copyMakeBorder(histograms, 0, 0, margin, margin, cv2.BORDER_WRAP), -1, _SMOOTHING
    )
    smooth[:, : margin - 1] = smooth[:, 1 - margin :] = 0
    highest = cv2.transpose(smooth).max(axis=0)  # NumPy is slow along short rows.
    high, flat = smooth >= _PEAK_SHARE * highest[:, None], smooth.ravel()
    high[:, :margin] = high[:, -margin:] = False
    peaks = np.flatnonzero(high.ravel()[1:-1] & (flat[1:-1] > flat[:-2]) & (flat[1:-1] >= flat[2:])) + 1
    rows = peaks // smooth.shape[1]
    # Each point's peaks stay together, the highest first.
    peaks = peaks[np.argsort(2 * rows - flat[peaks] / highest[rows].astype(float), kind="stable")]
    (kept,) = np.nonzero(rows != np.append([-1] * _MOST_ANGLES, rows)[: len(rows)])
    peaks, rows = peaks[kept], rows[kept]
    rise, fall = flat[peaks] - flat[peaks - 1], flat[peaks] - flat[peaks + 1]
    # The top of the parabola through three bins. Bins run anticlockwise.
    places = peaks - rows * smooth.shape[1] - margin + (rise - fall) / (2 * (rise + fall))
    angles = (360 - 360 / _ANGLE_BINS * places).astype(np.float32)
    return rows, np.where(angles < 360, angles, angles - 360)


def descriptor_histograms(space: ScaleSpace, points: Extrema, angles: Floats) -> Floats:
    """Each point's descriptor as one row, of no particular length."""
    histograms = space.gradient_histograms(points, angles, _STEP, _CELL_WEIGHTS, _DIRECTIONS)
    rows = histograms.reshape(-1, _CELLS * _CELLS * _DIRECTIONS)
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))
    np.minimum(rows, _LARGEST_ENTRY * lengths[:, None], out=rows)
    return rows
