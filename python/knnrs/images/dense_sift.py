"""SIFT descriptors on a grid, at several scales.

A descriptor is 4 x 4 cells of 8 gradient directions. Neighbouring patches share their cells, so each scale
splits the gradient into 8 planes, smooths those once, and reads every descriptor out of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from knnrs.images.decode import ImageSource, read_picture
from knnrs.images.features import Features
from knnrs.images.sift import DESCRIPTOR_LENGTH, DESCRIPTOR_WIDTH

# Each scale resizes the picture so that a cell is 4 pixels. The planes are kept at 2 samples a cell.
_SAMPLES_PER_PATCH = 8
_CELL_CENTRES_SPAN = 7
_TRIANGLE = np.array([0.25, 0.5, 0.25], np.float32)
# Gradients are held as 32 times the slope, so that averaging them in int16 loses nothing.
_GRADIENT_GAIN = 32
_SOBEL_GAIN = 8
# Between SIFT (1) and RootSIFT (0.5), and a better classifier than either.
POWER = 0.75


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
        descriptors = [
            np.empty((0, DESCRIPTOR_WIDTH + 2 * (self.position > 0) + 2 * (self.color > 0)), np.uint8)
        ]
        keypoints = [np.empty((0, 4), np.float32)]
        for patch_size, grey, chroma in self._scales(picture.pixels):
            stride = max(1, round(self.step * _SAMPLES_PER_PATCH / patch_size))
            rows, centres = self._describe(_direction_planes(grey), chroma, stride)
            points = np.zeros((len(rows), 4), np.float32)
            points[:, :2] = centres * (picture.width, picture.height) - 0.5
            points[:, 2] = patch_size * max(picture.width, picture.height) / self.side
            descriptors.append(rows)
            keypoints.append(points)
        return Features(np.concatenate(descriptors), np.concatenate(keypoints))

    def _scales(
        self, pixels: NDArray[np.uint8]
    ) -> Iterator[tuple[int, cv2.typing.MatLike, cv2.typing.MatLike]]:
        """For each patch size that fits: the grey picture at 2 pixels a sample, and YCrCb at 1."""
        grey = cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
        colors = None
        for patch_size in self.patch_sizes:
            zoom = self.side / max(pixels.shape[:2]) * _SAMPLES_PER_PATCH / patch_size
            width, height = round(pixels.shape[1] * zoom), round(pixels.shape[0] * zoom)
            if min(width, height) < _SAMPLES_PER_PATCH:
                return
            how = cv2.INTER_AREA if 2 * width < grey.shape[1] else cv2.INTER_LINEAR
            grey = cv2.resize(grey, (2 * width, 2 * height), interpolation=how)
            if colors is None:
                colors = cv2.cvtColor(cv2.resize(pixels, (width, height)), cv2.COLOR_RGB2YCrCb)
            else:
                colors = cv2.resize(colors, (width, height))
            yield patch_size, grey, colors

    def _describe(
        self, planes: NDArray[np.float32], colors: cv2.typing.MatLike, stride: int
    ) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
        """One scale's rows, and their centres as shares of the picture's width and height."""
        height, width = planes.shape[:2]
        top, left = ((side - _CELL_CENTRES_SPAN) % stride // 2 for side in (height, width))
        windows = sliding_window_view(planes, (_CELL_CENTRES_SPAN, _CELL_CENTRES_SPAN), axis=(0, 1))
        cells = windows[top::stride, left::stride, :, ::2, ::2].transpose(0, 1, 3, 4, 2)
        bins = np.array(cells, order="C").reshape(-1, DESCRIPTOR_WIDTH)
        lengths = np.sqrt(np.einsum("ij,ij->i", bins, bins))
        # Sixteen cells with the same gradient g have a length of 4 g^POWER.
        kept = np.flatnonzero(lengths > 4 * self.contrast**POWER)
        ys, xs = np.divmod(kept, cells.shape[1])
        ys, xs = ys * stride + top + _CELL_CENTRES_SPAN // 2, xs * stride + left + _CELL_CENTRES_SPAN // 2
        centres = np.stack([(xs + 0.5) / width, (ys + 0.5) / height], axis=1, dtype=np.float32)

        unit = 255 / max(self.position, self.color, 255 / DESCRIPTOR_LENGTH)
        bins *= (unit / np.maximum(lengths, 1e-6))[:, None]
        columns = [cv2.convertScaleAbs(bins)[kept]]
        if self.position:
            columns.append(np.rint(centres * (self.position * unit)).astype(np.uint8))
        if self.color:
            chroma = cv2.blur(colors, (5, 5))[ys, xs, 1:]
            columns.append(np.rint(chroma * np.float32(self.color * unit / 255)).astype(np.uint8))
        return np.hstack(columns, dtype=np.uint8), centres


def _direction_planes(grey: cv2.typing.MatLike) -> NDArray[np.float32]:
    """Shape (h / 2, w / 2, 8): the gradient in each direction, averaged over a cell and raised to POWER."""
    right, down = (
        gradient * np.int16(_GRADIENT_GAIN // _SOBEL_GAIN) for gradient in cv2.spatialGradient(grey)
    )
    left, up, across, along = -right, -down, np.abs(right), np.abs(down)
    # A gradient is the sum of a step along an axis and a step along a diagonal, which needs no angle.
    planes = np.empty((8, *grey.shape), np.int16)
    for number, (axis, other, next_axis) in enumerate(
        [(right, along, down), (down, across, left), (left, along, up), (up, across, right)]
    ):
        np.subtract(axis, other, out=planes[2 * number])
        np.minimum(axis, next_axis, out=planes[2 * number + 1])

    height, width = grey.shape[0] // 2, grey.shape[1] // 2
    _, stacked = cv2.threshold(planes.reshape(-1, 2 * width), 0, 0, cv2.THRESH_TOZERO)
    halved = cv2.resize(stacked, (width, 8 * height), interpolation=cv2.INTER_AREA)
    samples = halved.reshape(8, height, width).astype(np.float32)
    samples[1::2] *= np.sqrt(np.float32(2))
    smooth = cv2.sepFilter2D(cv2.merge(list(samples)), -1, _TRIANGLE, _TRIANGLE / _GRADIENT_GAIN)
    return np.asarray(np.sqrt(smooth * np.sqrt(smooth)), np.float32)
