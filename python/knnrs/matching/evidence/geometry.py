"""The transforms that an editor makes, and the parts of two pictures that they lay on each other."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.matching.alignment import Alignment, Matrix, project
from knnrs.matching.evidence.median import median

Size = tuple[int, int]
Polygon = NDArray[np.float64]


def corners(size: Size) -> Polygon:
    """The outer corners of the corner pixels."""
    width, height = size
    return np.array([(-0.5, -0.5), (width - 0.5, -0.5), (width - 0.5, height - 0.5), (-0.5, height - 0.5)])


def resizing(source: Size, target: Size) -> Matrix:
    x, y = np.divide(target, source)
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def shifting(x: float, y: float) -> Matrix:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def scale_of(transform: Matrix) -> float:
    return math.sqrt(abs(transform[0, 0] * transform[1, 1] - transform[0, 1] * transform[1, 0]))


def stretch_of(transform: Matrix) -> float:
    """How many times more one direction is scaled than the other."""
    shorter, longer = sorted(np.hypot(*transform[:2, :2]))
    return float(longer / shorter)


def is_mirrored(transform: Matrix) -> bool:
    return bool(np.linalg.det(transform) * transform[2, 2] < 0)


def rotation_of(transform: Matrix) -> float:
    """Degrees clockwise, from -180 to 180, applied after any mirroring from left to right."""
    return math.degrees(math.atan2(-transform[0, 1], transform[1, 1]))


def slant_of(transform: Matrix) -> float:
    """Degrees from the nearest quarter turn."""
    return abs((rotation_of(transform) + 45) % 90 - 45)


def frame_to_frame(near: Matrix, source: Size, target: Size) -> Matrix:
    """The transform that takes corners to corners, turned and mirrored most like `near`."""
    level = abs(near[0, 0]) + abs(near[1, 1]) >= abs(near[0, 1]) + abs(near[1, 0])
    turn = np.eye(3)
    turn[:2, :2] = np.sign(near[:2, :2]) * (np.eye(2) if level else 1 - np.eye(2))
    return resizing((1, 1), target) @ turn @ resizing(source, (1, 1))


def gap(first: Matrix, second: Matrix, size: Size) -> float:
    """How far apart two transforms put any point of a picture, at most."""
    return float(np.abs(project(first, corners(size)) - project(second, corners(size))).max())


def editing_transform(alignment: Alignment, source: Size, target: Size, pixel: float) -> Matrix | None:
    """A resize, turn, mirror and crop that fits the matches, or None if the viewpoint must have changed.

    `pixel` is the length, in the target, of a pixel at the size where the keypoints were found.
    """
    start, end = alignment.points.astype(float).transpose(1, 0, 2)

    def error(transform: Matrix) -> float:
        return median(np.hypot(*(project(transform, start) - end).T)) / pixel

    rigid = _fit_rigid(start, end, alignment.mirrored)
    stretched = frame_to_frame(rigid, source, target)
    rigid_error, stretched_error = error(rigid), error(stretched)
    if stretched_error < min(rigid_error, 1.5):
        return stretched
    return rigid if rigid_error < min(1.5 * error(alignment.transform) + 0.15, 1) else None


def shared_region(transform: Matrix, source: Size, target: Size) -> Polygon:
    """The part of the target that the source covers: its corners, of which there may be none."""
    outline = corners(source)
    depths = outline @ transform[2, :2] + transform[2, 2]
    if (depths * depths[0] <= 0).any():  # The horizon of a steep perspective crosses the source.
        return np.empty((0, 2))
    cover, frame = project(transform, outline).astype(np.float32), corners(target).astype(np.float32)
    area, region = cv2.intersectConvexConvex(cover, frame)
    return np.asarray(region, float).reshape(-1, 2) if area > 0 else np.empty((0, 2))


def share_of(region: Polygon, size: Size) -> float:
    return min(cv2.contourArea(region.astype(np.float32)) / (size[0] * size[1]), 1.0) if len(region) else 0.0


def shares(transform: Matrix, source: Size, target: Size) -> tuple[float, float]:
    """How much of each picture is in the other."""
    region = shared_region(transform, source, target)
    if not len(region):
        return 0.0, 0.0
    return share_of(project(np.linalg.inv(transform), region), source), share_of(region, target)


def overhang(transform: Matrix, source: Size, target: Size) -> float:
    """How far the source sticks out of the target, in the target's pixels."""
    outline = project(transform, corners(source)) + 0.5
    return float(max(-outline.min(), (outline - target).max(), 0))


def fill(region: Polygon, shape: tuple[int, ...]) -> NDArray[np.uint8]:
    """An array of `shape` (height, width) that is 1 inside a convex region."""
    mask = np.zeros(shape[:2], np.uint8)
    cv2.fillConvexPoly(mask, np.rint(region).astype(np.int32), 1)
    return mask


def _fit_rigid(start: Polygon, end: Polygon, mirrored: bool) -> Matrix:
    """Least squares in the complex plane, repeated without the worst matches."""
    sign = -1 if mirrored else 1
    z, w = sign * start[:, 0] + 1j * start[:, 1], end[:, 0] + 1j * end[:, 1]
    kept = np.ones(len(z), bool)
    for _ in range(3):
        z_mean, w_mean = z[kept].mean(), w[kept].mean()
        spread = z[kept] - z_mean
        turn = np.vdot(spread, w[kept] - w_mean) / max(np.vdot(spread, spread).real, 1e-9)
        shift = w_mean - turn * z_mean
        errors = np.abs(turn * z + shift - w)
        kept = errors <= 1.5 * errors[kept].mean() + 1e-6
    return np.array(
        [[sign * turn.real, -turn.imag, shift.real], [sign * turn.imag, turn.real, shift.imag], [0, 0, 1]]
    )
