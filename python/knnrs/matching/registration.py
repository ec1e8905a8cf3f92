"""Registration: resamples two pictures onto one grid, to a fraction of a pixel (Lucas and Kanade's flow)."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.images.convolution import averaged_down
from knnrs.images.decode import SHARED_PIXELS
from knnrs.images.encoding import Pixels
from knnrs.matching import geometry, thresholds
from knnrs.matching.geometry import Matrix, Size, project
from knnrs.matching.lazy_image import LazyImage

Plane = NDArray[np.floating[Any]]
_GRID = (np.indices((5, 5)).reshape(2, -1).T + 0.5) / 5
_TRACKED = 80


class Registration(NamedTuple):
    """What two pictures share, on a grid no finer than the coarser one's pixels."""

    transform: Matrix  # From the first picture to the second, refined.
    to_second: Matrix  # From the grid to the second picture.
    pixels: tuple[Pixels, Pixels]
    valid: NDArray[np.bool_]  # Where both pictures are, short of their edges.


def register(a: LazyImage, b: LazyImage, affine: Matrix, points: NDArray[np.float32]) -> Registration:
    """Lays `a` on `b`, which it must overlap. `points` of shape (n, 2) are matched spots in `b`."""
    region = geometry.shared_regions(affine, a.size, b.size)[1]
    low, high = np.rint(region.min(axis=0) + 0.5), np.rint(region.max(axis=0) + 0.5)
    width, height = np.maximum(high - low, 1).astype(int).tolist()
    step = max(1, geometry.scale_of(affine), math.sqrt(width * height / SHARED_PIXELS))
    size = max(round(width / step), 1), max(round(height / step), 1)
    to_b = geometry.resizing(size, (width, height), low)
    first, second = _resample(a, np.linalg.inv(affine) @ to_b, size), _resample(b, to_b, size)
    if len(points):
        correction = _correction(first, second, project(np.linalg.inv(to_b), points))
        affine = to_b @ correction @ np.linalg.inv(to_b) @ affine
        first = _resample(a, np.linalg.inv(affine) @ to_b, size)
    inside = np.zeros(size[::-1], np.uint8)
    cv2.fillConvexPoly(inside, np.rint(project(np.linalg.inv(to_b), region)).astype(np.int32), 1)
    # Resizers treat the outermost pixels each in their own way.
    valid = cv2.erode(inside, np.ones((7, 7), np.uint8), borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    return Registration(affine, to_b, (first, second), valid > 0)


def relief(pixels: Pixels) -> Plane:
    """Fine detail without the finest, which changes of tone and compression leave much as it was."""
    grey = cv2.GaussianBlur(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY).astype(np.float32), (5, 5), 1)
    return np.asarray(grey - cv2.blur(grey, (7, 7)), np.float32)


def _resample(image: LazyImage, to_picture: Matrix, size: Size) -> Pixels:
    steps = np.hypot(to_picture[:2, 0], to_picture[:2, 1])
    pixels = image.pixels(steps.min())
    width, height = np.rint(image.size / steps).clip(1, pixels.shape[1::-1]).astype(int).tolist()
    reduced = pixels if pixels.shape[:2] == (height, width) else averaged_down(pixels, (width, height))
    to_reduced = geometry.resizing(image.size, (width, height)) @ to_picture
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    warped = cv2.warpAffine(reduced, to_reduced[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return np.asarray(warped)


def _correction(first: Pixels, second: Pixels, points: geometry.Polygon) -> Matrix:
    """The small affine move that still separates the two, from the flow at some of the points."""
    # At one local contrast, or a change of tone would pass for motion.
    evened = (each / (cv2.blur(np.abs(each), (15, 15)) + 3) for each in (relief(first), relief(second)))
    before, after = (cv2.convertScaleAbs(128 + 60 * each) for each in evened)
    if len(points) < len(_GRID):  # A few matches may all lie in one corner.
        points = np.vstack([points, _GRID * first.shape[1::-1]])
    start = points[:: len(points) // _TRACKED + 1].astype(np.float32)
    end, found, _ = cv2.calcOpticalFlowPyrLK(before, after, start, start.copy(), winSize=(15, 15), maxLevel=1)
    if np.count_nonzero(tracked := found.ravel() > 0) < thresholds.MIN_INLIERS:
        return np.eye(3)
    move, _ = cv2.estimateAffine2D(start[tracked], end[tracked], method=cv2.LMEDS)
    return np.eye(3) if move is None or np.linalg.det(move[:, :2]) <= 0 else np.vstack([move, (0, 0, 1)])
