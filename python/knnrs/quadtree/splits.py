"""Cuts regions of a picture in four, and measures how each quarter differs from the whole.

Regions lie along the last axis of the arrays here, so that NumPy's inner loops are long.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs import _core
from knnrs.quadtree.means import Integral, changes_from_first
from knnrs.quadtree.settings import QuadtreeSettings

Regions = NDArray[np.int32]
"""Left, top, right and bottom in pixels, shaped (4, n)."""

CODES_PER_SPLIT = 4 * 3
EVEN = 2  # The grid whose one inner point is the centre.
_MEANS_AT_ONCE = 40_000  # Few enough for the intermediate arrays to stay in the CPU's cache.


@dataclass(frozen=True)
class Candidates:
    """The ways to split n regions: at each inner point of a grid over them, the most central first.

    Split `region * candidates + candidate` is one of them. No quarter is under `smallest` pixels a side.
    """

    regions: Regions
    grid: int
    smallest: int = 1

    def changes(self, integral: Integral, settings: QuadtreeSettings) -> NDArray[np.int8]:
        """Quantised L*, C* and h of each quarter minus its region's: (n, candidates, 4 quarters * 3)."""
        boxes, count = _boxes(self.grid), self.regions.shape[1]
        changes = np.empty((count, (len(boxes) - 1) * 3), np.int8)
        inner_lines = np.arange(1, self.grid, dtype=np.int32)[:, None]
        batch = _MEANS_AT_ONCE // len(boxes)
        for first in range(0, count, batch):
            start, end = self.regions[:, None, first : first + batch].reshape(2, 2, 1, -1)
            xs, ys = np.concatenate([start, self._cut(start, end, inner_lines), end], axis=1)
            some = changes_from_first(_core.box_means(integral, xs, ys, boxes), settings)
            cv2.transpose(some.reshape(changes.shape[1], -1), changes[first : first + batch])
        return changes.reshape(count, -1, CODES_PER_SPLIT)

    def quarters(self, splits: NDArray[np.int64]) -> Regions:
        """The four regions that each of the splits makes."""
        points = _inner_points(self.grid)
        region, candidate = np.divmod(splits, points.shape[1])
        start, end = self.regions.take(region, axis=1).reshape(2, 2, -1)
        return _quarters(start, self._cut(start, end, points.take(candidate, axis=1)), end)

    def _cut(
        self, start: NDArray[np.int32], end: NDArray[np.int32], line: NDArray[np.int32]
    ) -> NDArray[np.int32]:
        nearest_pixel = start + ((end - start) * line + self.grid // 2) // self.grid
        return np.asarray(np.minimum(np.maximum(nearest_pixel, start + self.smallest), end - self.smallest))


def squares(side: int, count: int) -> Regions:
    """The regions of whole square pictures that lie one below another."""
    return np.array([(0, top, side, top + side) for top in range(0, count * side, side)], np.int32).T


def _quarters(start: NDArray[np.int32], cut: NDArray[np.int32], end: NDArray[np.int32]) -> Regions:
    """Top left, top right, bottom left and bottom right, for each column of the (x, y) points."""
    (left, top), (x, y), (right, bottom) = start, cut, end
    edges = [(left, x, left, x), (top, top, y, y), (x, right, x, right), (y, y, bottom, bottom)]
    quarters = np.empty((4, len(x), 4), np.int32)
    for edge, into in zip(edges, quarters, strict=True):
        cv2.transpose(np.array(edge), into)
    return quarters.reshape(4, -1)


@cache
def _inner_points(grid: int) -> NDArray[np.int32]:
    points = [(column, row) for row in range(1, grid) for column in range(1, grid)]
    points.sort(key=lambda point: sum((2 * line - grid) ** 2 for line in point))
    return np.array(points, np.int32).T.copy()


@cache
def _boxes(grid: int) -> NDArray[np.int32]:
    """The whole region, then the quarters of every candidate, as the numbers of their grid lines."""
    points = _inner_points(grid)
    quarters = _quarters(np.zeros_like(points), points, np.full_like(points, grid))
    return np.array([(0, 0, grid, grid), *quarters.T], np.int32)
