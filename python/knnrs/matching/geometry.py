"""Transforms between the pixels of two pictures, as 3 x 3 matrices, and the region that both show."""

import math
from collections.abc import Iterable
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Matrix = NDArray[np.floating[Any]]
Size = tuple[int, int]
Polygon = NDArray[np.float64]


def project(transform: Matrix, points: ArrayLike) -> Polygon:
    """Where the transform takes points of shape (n, 2)."""
    return np.asarray(cv2.perspectiveTransform(np.asarray(points, np.float64)[None], transform)[0], float)


def corners(size: Size) -> Polygon:
    """The outer corners of the corner pixels."""
    return np.asarray(np.multiply([(0, 0), (1, 0), (1, 1), (0, 1)], size) - 0.5)


def resizing(source: Size, target: Size, offset: Iterable[float] = (0, 0)) -> Matrix:
    """Takes a picture to the rectangle of size `target` whose first pixel is at `offset`."""
    across, down, (left, top) = target[0] / source[0], target[1] / source[1], offset
    return np.array([[across, 0, (across - 1) / 2 + left], [0, down, (down - 1) / 2 + top], [0, 0, 1]])


def scale_of(transform: Matrix) -> float:
    return math.sqrt(abs(np.linalg.det(transform[:2, :2] / transform[2, 2])))


def is_mirrored(transform: Matrix) -> bool:
    return bool(np.linalg.det(transform) * transform[2, 2] < 0)


def rotation_of(transform: Matrix) -> float:
    """Degrees clockwise, from -180 to 180, applied after any mirroring from left to right."""
    return math.degrees(math.atan2(*(transform[:2, 1] * (-1, 1) / transform[2, 2])))


def shared_regions(transform: Matrix, source: Size, target: Size) -> tuple[Polygon, Polygon]:
    """The corners, in each picture, of what both show. There may be none."""
    depths = corners(source) @ transform[2, :2] + transform[2, 2]
    outlines = np.array([project(transform, corners(source)), corners(target)], np.float32)
    area, region = cv2.intersectConvexConvex(outlines[0], outlines[1])
    # The horizon of a steep perspective may cross the source.
    if area <= 0 or (depths * depths[0] <= 0).any():
        return np.empty((0, 2)), np.empty((0, 2))
    return project(np.linalg.inv(transform), region.reshape(-1, 2)), np.asarray(region, float).reshape(-1, 2)


def shares(transform: Matrix, source: Size, target: Size) -> tuple[float, float]:
    """How much of each picture is in the other."""
    first, second = (
        min(cv2.contourArea(region.astype(np.float32)) / math.prod(size), 1.0) if len(region) else 0.0
        for region, size in zip(shared_regions(transform, source, target), (source, target), strict=True)
    )
    return first, second
