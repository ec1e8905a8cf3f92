"""Resamples two pictures onto one grid, to a fraction of a pixel."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.matching.alignment import Matrix, project
from knnrs.matching.evidence import geometry
from knnrs.matching.evidence.exhibit import Exhibit
from knnrs.matching.evidence.geometry import Size
from knnrs.matching.evidence.texture import Mask, square, to_grey

_TRACKED_POINTS = 60
_EXACT = 0.08


@dataclass(frozen=True, eq=False)
class Overlay:
    """The shared region of two pictures, on a grid no finer than the coarser one's pixels.

    Attributes:
        transform: from the first picture to the second, refined.
        pixels: RGB arrays of one shape.
        valid: where both pictures are, short of their edges.
        step: the length of a grid cell in the second picture.
    """

    transform: Matrix
    pixels: tuple[NDArray[np.uint8], NDArray[np.uint8]]
    valid: Mask
    step: float


def superimpose(
    a: Exhibit, b: Exhibit, transform: Matrix, points: NDArray[np.float32], max_pixels: int
) -> Overlay:
    """Lays `a` on `b`, which must be the coarser. `points` of shape (n, 2) are matched spots in `b`."""
    region = geometry.shared_region(transform, a.size, b.size)
    low, high = np.rint(region.min(axis=0) + 0.5), np.rint(region.max(axis=0) + 0.5)
    extent = max(int(high[0] - low[0]), 1), max(int(high[1] - low[1]), 1)
    step = max(1, math.ceil(math.sqrt(extent[0] * extent[1] / max_pixels) - 0.1))
    size = max(round(extent[0] / step), 1), max(round(extent[1] / step), 1)
    to_b = geometry.shifting(*low) @ geometry.resizing(size, extent)
    second = resample(b, to_b, size)

    whole = geometry.frame_to_frame(transform, a.size, b.size)
    off_whole = geometry.gap(transform, whole, a.size) / step
    if off_whole < 0.6:
        transform = whole
    first = resample(a, np.linalg.inv(transform) @ to_b, size)
    if len(points) and off_whole > _EXACT:
        reliefs = _relief(first), _relief(second)
        correction = _correction(*reliefs, project(np.linalg.inv(to_b), points))
        if geometry.gap(correction, np.eye(3), size) > _EXACT:
            corrected = to_b @ correction @ np.linalg.inv(to_b) @ transform
            moved = resample(a, np.linalg.inv(corrected) @ to_b, size)
            if cv2.norm(_relief(moved), reliefs[1], cv2.NORM_L1) < 0.98 * cv2.norm(*reliefs, cv2.NORM_L1):
                transform, first = corrected, moved

    # Resizers treat the outermost pixels each in their own way.
    inside = geometry.fill(project(np.linalg.inv(to_b), region), second.shape)
    margin = min(3, min(size) // 16)
    valid = cv2.erode(inside, square(2 * margin + 1), borderType=cv2.BORDER_CONSTANT, borderValue=(0,))
    return Overlay(transform, (first, second), valid > 0, step)


def resample(
    exhibit: Exhibit, to_picture: Matrix, size: Size, interpolation: int = cv2.INTER_LINEAR
) -> NDArray[np.uint8]:
    """The picture on a grid of `size`, whose cells `to_picture` takes to full-size pixels."""
    steps = np.hypot(to_picture[:2, 0], to_picture[:2, 1])
    pixels = exhibit.pixels(exhibit.area / steps.min() ** 2)
    width, height = np.minimum(np.rint(np.divide(exhibit.size, steps)), pixels.shape[1::-1]).clip(1)
    reduced = int(width), int(height)
    if reduced != pixels.shape[1::-1]:
        pixels = np.asarray(cv2.resize(pixels, reduced, interpolation=cv2.INTER_AREA))
    to_pixels = geometry.resizing(exhibit.size, reduced) @ to_picture
    if reduced == size and np.abs(to_pixels - np.eye(3)).max() < 1e-9:
        return pixels
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return np.asarray(
        cv2.warpAffine(pixels, to_pixels[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    )


def _correction(first: NDArray[np.uint8], second: NDArray[np.uint8], points: NDArray[np.float64]) -> Matrix:
    """The small affine move that still separates the two, from the optical flow at some of the points."""
    start = points[:: max(1, len(points) // _TRACKED_POINTS)].astype(np.float32)
    end, found, _ = cv2.calcOpticalFlowPyrLK(first, second, start, start.copy(), winSize=(15, 15), maxLevel=1)
    tracked = found.ravel() > 0
    if np.count_nonzero(tracked) < 6:
        return np.eye(3)
    fit = cv2.estimateAffine2D if np.count_nonzero(tracked) >= 15 else cv2.estimateAffinePartial2D
    move, _ = fit(start[tracked], end[tracked], ransacReprojThreshold=0.4, maxIters=50)
    if move is None or np.abs(move[:, :2] - np.eye(2)).max() > 0.03:
        return np.eye(3)
    return np.vstack([move, (0, 0, 1)])


def _relief(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Fine detail at a standard contrast, which a change of tone leaves much as it was."""
    grey = to_grey(pixels)
    detail = cv2.subtract(cv2.GaussianBlur(grey, (3, 3), 0), cv2.blur(grey, (9, 9)), dtype=cv2.CV_16S)
    gain = 12 * grey.size / max(cv2.norm(detail, cv2.NORM_L1), grey.size)
    return np.asarray(cv2.addWeighted(detail, gain, detail, 0, 128, dtype=cv2.CV_8U), np.uint8)
