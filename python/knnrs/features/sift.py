"""SIFT keypoints (Lowe) with RootSIFT descriptors (Arandjelović and Zisserman), as bytes."""

from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.features.local import Features
from knnrs.features.scale_space import ScaleSpace
from knnrs.features.sift_histograms import DESCRIPTOR_SHAPE, descriptor_histograms, dominant_angles
from knnrs.images.decode import ImageSource, read_picture

DESCRIPTOR_WIDTH = 128
DESCRIPTOR_LENGTH = 512
"""The Euclidean length of a descriptor: a unit vector scaled so that its entries fill a byte."""

# A mirror reverses a descriptor's rows and its directions.
MIRRORED_BINS = np.arange(DESCRIPTOR_WIDTH).reshape(DESCRIPTOR_SHAPE)[::-1, :, -np.arange(8)].ravel()

# glibc hands the pyramid back to the system after every picture, and faulting it in again is much of
# SIFT's time. Once it has freed one block of this size, it keeps up to twice as much for reuse.
np.empty(31 << 20, np.uint8)


@dataclass(frozen=True)
class Sift:
    """Extracts RootSIFT features: uint8 descriptors of shape (n, 128), the most repeatable first.

    Attributes:
        max_points: no picture gives more descriptors than this. A featureless one gives none.
        max_pixels: larger pictures are reduced to this area first.
        contrast: keypoints of lower contrast are dropped (OpenCV's `contrastThreshold`).
    """

    max_points: int = 1000
    max_pixels: int = 512 * 384
    contrast: float = 0.02
    # With so many pixels a picture has its thousand points without being enlarged.
    _ample_pixels: ClassVar[int] = 512 * 384

    def __post_init__(self) -> None:
        if self.max_points < 1 or self.max_pixels < 1 or not self.contrast >= 0:
            raise ValueError(f"max_points and max_pixels must be positive and contrast not negative: {self}")

    def __call__(self, image: ImageSource) -> Features:
        """The features of anything that `read_image` reads."""
        picture = read_picture(image, max_pixels=self.max_pixels)
        space = ScaleSpace(
            np.asarray(cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY), np.uint8), self._ample_pixels
        )
        points = space.extrema(self.contrast)
        # Large points outlive resizing and compression.
        ranked = np.argsort(-points.responses * points.diameters, kind="stable")[: self.max_points]
        points = points.take(ranked)
        rows, angles = dominant_angles(space, points)
        # A point with several angles counts for as many.
        points, angles = points.take(rows[: self.max_points]), angles[: self.max_points]
        keypoints = np.column_stack([space.circles(points, picture.width, picture.height), angles])
        return Features(root_sift(descriptor_histograms(space, points, angles)), keypoints)


def root_sift(histograms: NDArray[np.float32]) -> NDArray[np.uint8]:
    """Square roots of the rows' shares, so that Euclidean distance is the Hellinger distance."""
    if not len(histograms):  # OpenCV would give None.
        return np.empty(histograms.shape, np.uint8)
    shares = histograms * (DESCRIPTOR_LENGTH**2 / np.maximum(np.einsum("ij->i", histograms), 1e-6))[:, None]
    return np.asarray(cv2.convertScaleAbs(np.sqrt(shares, out=shares)), np.uint8)
