"""Tells photographs and drawings from pages, interfaces and blank ground."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

Grey = NDArray[np.uint8]
Mask = NDArray[np.bool_]

_STROKE = 7
_REACH = 4
_SAMPLES = 2000
# Multiples of these two fractions cover a square more evenly than random points do.
_SCATTER = np.outer((0.7548776662, 0.5698402910), np.arange(20 * _SAMPLES)) % 1


@dataclass(frozen=True, eq=False)
class Texture:
    """Masks over a picture.

    Attributes:
        flat: one exact grey level all around, as only a computer or a blown highlight makes it.
        busy: anything to see, text included.
        shapes: what is still there when lettering and level or upright rules are taken away.
    """

    flat: Mask
    busy: Mask
    shapes: Mask

    @classmethod
    def of(cls, pixels: NDArray[np.uint8]) -> "Texture":
        grey = to_grey(pixels)
        lightest, darkest = cv2.dilate(grey, square(_STROKE)), cv2.erode(grey, square(_STROKE))
        contrast = cv2.subtract(lightest, darkest)
        # Dark lettering is gone from the lightest levels, and light lettering from the darkest.
        shapes = np.minimum(_slant(lightest), _slant(darkest)) > 4
        return cls(contrast <= 1, contrast > 12, shapes)

    @property
    def is_pictorial(self) -> bool:
        return bool(np.count_nonzero(self.shapes) > 0.04 * np.count_nonzero(self.busy))

    @property
    def is_photograph(self) -> bool:
        return self.is_pictorial and bool(np.count_nonzero(self.flat) < 0.3 * self.flat.size)


def to_grey(pixels: NDArray[np.uint8]) -> Grey:
    return np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)


def square(side: int) -> NDArray[np.uint8]:
    return np.ones((side, side), np.uint8)


def local_contrast(grey: NDArray[np.uint8], side: int) -> NDArray[np.uint8]:
    """The range of the levels in a square around each pixel."""
    return np.asarray(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square(side)), np.uint8)


def spread_over(mask: Mask) -> NDArray[np.int64]:
    """Flat indices of about 2,000 of the mask's pixels, in step with no rows, columns or blocks."""
    inside = np.count_nonzero(mask)
    if inside < max(_SAMPLES, mask.size / 20):
        return np.flatnonzero(mask)[:: inside // _SAMPLES | 1]
    rows, columns = (_SCATTER[:, : _SAMPLES * mask.size // inside] * np.c_[list(mask.shape)]).astype(np.int64)
    spots = rows * mask.shape[1] + columns
    return np.asarray(spots[mask.ravel()[spots]])


def _slant(grey: cv2.typing.MatLike) -> cv2.typing.MatLike:
    """High where the level changes both across and down."""
    across, down = (
        cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, np.ones(shape, np.uint8))
        for shape in ((1, 2 * _REACH + 1), (2 * _REACH + 1, 1))
    )
    return cv2.min(across, down)
