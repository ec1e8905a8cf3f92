"""Dense SIFT: Lowe's descriptors on a grid, at several scales.

A descriptor is 4 x 4 cells of 8 gradient directions. Neighbouring patches share their cells, so the gradient
is split into 8 planes, those are smoothed once, and every descriptor is read out of them. All scales lie on
one sheet, one below the other: few, long calls let threads work side by side instead of queueing for the GIL.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.features.local import Features
from knnrs.features.sift import DESCRIPTOR_LENGTH, DESCRIPTOR_WIDTH
from knnrs.images.decode import ImageSource, read_picture

# Each scale resizes the picture so that a cell is 4 pixels. The planes are kept at 2 samples a cell.
_SAMPLES_PER_PATCH = 8
_CELL_CENTRES_SPAN = 7
_TRIANGLE = np.array([0.25, 0.5, 0.25], np.float32)
# Gradients are held as 32 times the slope, so that averaging them in int16 loses nothing.
_GRADIENT_GAIN = 32
_SOBEL_GAIN = 8
_CHROMA_BLUR = (7, 7)
# Between SIFT (1) and RootSIFT (0.5), and a better classifier than either.
_POWER = 0.75


@dataclass(frozen=True)
class DenseSift:
    """Extracts upright SIFT descriptors on a grid, as uint8 rows. Keypoints are x, y, patch size and 0.

    A row is 128 gradient bins, then the patch's x and y if `position` is above 0, then its two chroma values
    if `color` is: 132 bytes by default, and about 2,000 rows. A blank picture gives none.

    Attributes:
        side: pictures are resized so that the long side has this many pixels.
        patch_sizes: the side of a patch at each scale, in those pixels.
        step: pixels between patches, rounded at each scale to a multiple of an eighth of the patch.
        position: the weight of x / width and y / height, against gradient bins of length 1. Position helps
            where pictures are framed alike. Use 0 for textures, or for objects that may be anywhere.
        color: the same weight for the patch's mean chroma, whose whole range counts as 1.
        contrast: patches with a weaker mean gradient, in grey levels a pixel, are dropped.
    """

    side: int = 300
    patch_sizes: tuple[int, ...] = (24, 36, 52, 80)
    step: int = 10
    position: float = 1.6
    color: float = 1.6
    contrast: float = 0.3

    def __post_init__(self) -> None:
        object.__setattr__(self, "patch_sizes", tuple(sorted(self.patch_sizes)))
        if not (self.patch_sizes and self.patch_sizes[0] >= 8 and self.patch_sizes[-1] <= self.side <= 4096):
            raise ValueError(f"patch_sizes must be from 8 to side, and side at most 4096: {self}")
        if self.step < 1 or not all(0 <= x < np.inf for x in (self.position, self.color, self.contrast)):
            raise ValueError(f"step must be positive, and position, color and contrast not negative: {self}")

    @property
    def max_pixels(self) -> int:
        """The area at which pictures are decoded."""
        return 3 * self.side**2

    def __call__(self, image: ImageSource) -> Features:
        """The features of anything that `read_image` reads."""
        picture = read_picture(image, max_pixels=self.max_pixels)
        zoom = self.side / max(picture.width, picture.height)
        sheet = _lay_out(
            round(picture.width * zoom), round(picture.height * zoom), self.patch_sizes, self.step
        )
        width = DESCRIPTOR_WIDTH + 2 * (self.position > 0) + 2 * (self.color > 0)
        if sheet is None:
            return Features(np.empty((0, width), np.uint8), np.empty((0, 4), np.float32))

        samples = _direction_planes(_gradients(picture.pixels, sheet)).reshape(-1, 8)
        bins = samples.take(sheet.corners + sheet.cell_offsets, axis=0).reshape(-1, DESCRIPTOR_WIDTH)
        lengths = np.sqrt(np.vecdot(bins, bins))
        unit = 255 / max(self.position, self.color, 255 / DESCRIPTOR_LENGTH)
        bins *= (unit / (lengths + 1e-6))[:, None]
        columns = [cv2.convertScaleAbs(bins)]
        if self.position:
            columns.append(cv2.convertScaleAbs(sheet.points[:, :2], alpha=self.position * unit))
        if self.color:
            columns.append(cv2.convertScaleAbs(_chroma(picture.pixels, sheet), alpha=self.color * unit / 255))

        # Sixteen cells with the same gradient g have a length of 4 g^power.
        kept = np.flatnonzero(lengths > 4 * self.contrast**_POWER)
        to_pixels = np.array([picture.width, picture.height, 1 / zoom, 0], np.float32)
        keypoints = sheet.points.take(kept, axis=0) * to_pixels - np.array([0.5, 0.5, 0, 0], np.float32)
        return Features(np.asarray(cv2.hconcat(columns), np.uint8).take(kept, axis=0), keypoints)


class _Sheet(NamedTuple):
    """Where the scales and their patches lie, counted in samples.

    `scales` are (top, width, height). A patch's cells are the samples `corner + cell_offsets`, and its centre
    is sample `centres` of the first scale. `points` are x / width, y / height, patch size and 0.
    """

    shape: tuple[int, int]
    scales: list[tuple[int, int, int]]
    corners: NDArray[np.intp]
    cell_offsets: NDArray[np.intp]
    centres: NDArray[np.intp]
    points: NDArray[np.float32]


@lru_cache(maxsize=256)
def _lay_out(
    picture_width: int, picture_height: int, patch_sizes: tuple[int, ...], step: int
) -> _Sheet | None:
    """None if no patch fits."""
    scales, corners, points, top = [], [], [], 0
    for patch_size in patch_sizes:
        width, height, stride = (
            round(pixels * _SAMPLES_PER_PATCH / patch_size)
            for pixels in (picture_width, picture_height, step)
        )
        if min(width, height) < _SAMPLES_PER_PATCH:
            break
        scales.append((top, width, height))
        xs, ys = (axis.ravel() for axis in np.meshgrid(_starts(width, stride), _starts(height, stride)))
        corners.append((top + ys) * scales[0][1] + xs)
        middle = _CELL_CENTRES_SPAN / 2
        points.append(np.broadcast_arrays((xs + middle) / width, (ys + middle) / height, patch_size, 0))
        top += height + 1
    if not scales:
        return None
    _, width, height = scales[0]
    table = np.hstack(points, dtype=np.float32).T.copy()
    centres = (table[:, 1] * height).astype(np.intp) * width + (table[:, 0] * width).astype(np.intp)
    cells = np.arange(0, _CELL_CENTRES_SPAN, 2)
    cell_offsets = (cells[:, None] * width + cells).ravel()
    return _Sheet((top, width), scales, np.concatenate(corners)[:, None], cell_offsets, centres, table)


def _starts(length: int, stride: int) -> NDArray[np.intp]:
    """The first samples of a centred row of patches."""
    stride, room = max(stride, 1), length - _CELL_CENTRES_SPAN
    return np.arange(room % stride // 2, room + 1, stride)


def _gradients(pixels: NDArray[np.uint8], sheet: _Sheet) -> NDArray[np.int16]:
    """The sheet's slopes to the right and downwards, at 2 pixels a sample, and 0 between the scales."""
    gradients = np.zeros((2, 2 * sheet.shape[0], 2 * sheet.shape[1]), np.int16)
    grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    for top, width, height in sheet.scales:
        # Averaging is several times slower, and needed only where interpolation would skip pixels.
        how = cv2.INTER_AREA if grey.shape[1] > 4 * width else cv2.INTER_LINEAR
        grey = cv2.resize(grey, (2 * width, 2 * height), interpolation=how)
        cv2.spatialGradient(grey, *gradients[:, 2 * top : 2 * (top + height), : 2 * width])
    gradients *= _GRADIENT_GAIN // _SOBEL_GAIN
    return gradients


def _direction_planes(gradients: NDArray[np.int16]) -> NDArray[np.float32]:
    """Shape (h, w, 8): the gradient in each direction, averaged over a cell and raised to the power."""
    _, rows, columns = gradients.shape
    # Right, down, left, up, and right again.
    ways = np.concatenate([gradients, -gradients, gradients[:1]])
    # A gradient is the sum of a step along an axis and a step along a diagonal, which needs no angle.
    straight = ways[:4].reshape(2, 2, rows, columns) - np.abs(gradients[::-1])
    slanting = np.minimum(ways[:4], ways[1:])
    zeros = np.zeros((4 * rows, columns), np.int16)
    halves = [
        cv2.resize(
            np.maximum(steps.reshape(zeros.shape), zeros),
            (columns // 2, 2 * rows),
            interpolation=cv2.INTER_AREA,
        )
        for steps in (straight, slanting)
    ]
    pairs = zip(halves[0].reshape(4, rows // 2, -1), halves[1].reshape(4, rows // 2, -1), strict=True)
    planes = cv2.merge([plane for pair in pairs for plane in pair])
    smooth = cv2.sepFilter2D(
        planes, cv2.CV_32F, _TRIANGLE, _TRIANGLE / _GRADIENT_GAIN, borderType=cv2.BORDER_CONSTANT
    )
    smooth.reshape(rows // 2, -1)[:] *= np.tile(np.sqrt([1, 2], dtype=np.float32), 2 * columns)
    smooth *= np.sqrt(smooth)
    return np.asarray(np.sqrt(smooth, out=smooth), np.float32)


def _chroma(pixels: NDArray[np.uint8], sheet: _Sheet) -> NDArray[np.uint8]:
    """Cr and Cb around each patch's centre."""
    colors = cv2.cvtColor(
        cv2.blur(cv2.resize(pixels, sheet.scales[0][1:]), _CHROMA_BLUR), cv2.COLOR_RGB2YCrCb
    )
    return np.asarray(colors.reshape(-1, 3).take(sheet.centres, axis=0)[:, 1:], np.uint8)
