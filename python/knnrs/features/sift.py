"""SIFT keypoints (Lowe) with RootSIFT descriptors (Arandjelović and Zisserman), as bytes."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.features.local import Features
from knnrs.features.registry import Arrays, FeatureKind
from knnrs.images.decode import ImageSource, Picture, read_picture

DESCRIPTOR_WIDTH = 128
DESCRIPTOR_LENGTH = 512
"""The Euclidean length of a descriptor: a unit vector scaled so that its entries fill a byte."""

# Against Lowe's 3 and 1.6, these take a quarter less time and find as many points.
_LAYERS_PER_OCTAVE = 2
_SIGMA = 1.3
_EDGE_THRESHOLD = 10

# A descriptor is 4 rows by 4 columns by 8 directions. A mirror reverses the rows and the directions.
_MIRRORED_BINS = np.arange(DESCRIPTOR_WIDTH).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()

# glibc hands OpenCV's pyramid back to the system after every picture, and faulting it in again is a third
# of SIFT's time. Once it has freed one block of this size, it keeps up to twice as much for reuse.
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

    def __post_init__(self) -> None:
        if self.max_points < 1 or self.max_pixels < 1 or not self.contrast >= 0:
            raise ValueError(f"max_points and max_pixels must be positive and contrast not negative: {self}")

    def __call__(self, image: ImageSource) -> Features:
        """The features of anything that `read_image` reads."""
        picture = read_picture(image, max_pixels=self.max_pixels)
        grey = cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY)
        detector = cv2.SIFT.create(
            self.max_points,
            _LAYERS_PER_OCTAVE,
            self.contrast,
            _EDGE_THRESHOLD,
            _SIGMA,
            descriptorType=cv2.CV_8U,
        )
        points, descriptors = detector.detectAndCompute(grey, None)
        if not points:
            return Features(np.empty((0, DESCRIPTOR_WIDTH), np.uint8), np.empty((0, 4), np.float32))

        table = np.array(
            [(*point.pt, point.size, point.angle, point.response) for point in points], np.float32
        )
        # Large points outlive resizing and compression. OpenCV keeps every tie, so the cut is made here.
        order = np.argsort(-table[:, 4] * table[:, 2], kind="stable")[: self.max_points]
        keypoints = table[order, :4]
        scale = np.divide((picture.width, picture.height), grey.shape[::-1])
        # OpenCV's positions are a quarter of a pixel too large, from doubling the picture.
        keypoints[:, :2] = (keypoints[:, :2] + 0.25) * scale - 0.5
        keypoints[:, 2] *= np.sqrt(scale.prod())
        return Features(root_sift(descriptors[order]), keypoints)


def root_sift(histograms: NDArray[np.generic]) -> NDArray[np.uint8]:
    """Square roots of the rows' shares, so that Euclidean distance is the Hellinger distance."""
    shares = histograms.astype(np.float32)
    shares *= DESCRIPTOR_LENGTH**2 / np.maximum(shares.sum(axis=1, keepdims=True), 1e-6)
    return np.asarray(cv2.convertScaleAbs(np.sqrt(shares, out=shares)), np.uint8)


def mirror_descriptors(descriptors: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The descriptors that the same points have in the mirror image."""
    return np.take(descriptors, _MIRRORED_BINS, axis=1)


def mirror_features(features: Features, width: int) -> Features:
    """The SIFT features of a picture flipped left to right, row for row, without extracting them again."""
    keypoints = features.keypoints.copy()
    keypoints[:, 0] = width - 1 - keypoints[:, 0]
    keypoints[:, 3] = (180 - keypoints[:, 3]) % 360
    return Features(mirror_descriptors(features.descriptors), keypoints)


# The stored form has 128 bytes of descriptor and 8 of keypoint for each point.
# Positions and sizes are stored in so many steps of the picture's long side, and angles of a full turn.
_STEPS = np.iinfo(np.uint16).max
_EXTRACTOR = Sift()


def unpack_features(arrays: Arrays, long_side: float = 1) -> Features:
    """Stored arrays as the features of a picture whose long side has this length."""
    return Features(arrays["descriptors"], arrays["keypoints"] * _step_sizes(long_side))


def _step_sizes(long_side: float) -> NDArray[np.float32]:
    return np.divide([long_side, long_side, long_side, 360], _STEPS).astype(np.float32)


def _extract(pictures: Sequence[Picture]) -> list[Arrays]:
    packed = []
    for picture in pictures:
        features = _EXTRACTOR(picture)
        steps = np.rint(features.keypoints / _step_sizes(max(picture.width, picture.height)))
        keypoints = steps.clip(0, _STEPS).astype(np.uint16)
        packed.append({"descriptors": features.descriptors, "keypoints": keypoints})
    return packed


SIFT = FeatureKind(
    name="sift",
    settings={"version": 1, **asdict(_EXTRACTOR)},
    max_pixels=_EXTRACTOR.max_pixels,
    extract=_extract,
)
