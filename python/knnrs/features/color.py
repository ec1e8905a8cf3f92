"""The colour signature: a few histograms of colour and texture, as one row of bytes.

The histograms are of HSV and Lab colours, of gradients, and of rotation-invariant local binary patterns
(Ojala, Pietikäinen and Mäenpää). Each is stored as the square roots of its shares, so the Euclidean distance
between two signatures is a weighted Hellinger distance, and any index over uint8 rows can search them.
"""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from knnrs.features.registry import Arrays, FeatureKind
from knnrs.images.decode import SHARED_PIXELS, Picture
from knnrs.images.lab import square_thumbnail, to_lab

_LAB_AS_BYTES = np.array([[2.55, 0, 0, 0], [0, 1, 0, 128], [0, 0, 1, 128]])
# Lab bins are narrow near grey, where most pixels of a photo lie.
_A_BINS = np.digitize(np.arange(-128, 128), [-24, -12, -5, -1, 3, 7, 15, 30]).astype(np.uint8)
_B_BINS = np.digitize(np.arange(-128, 128), [-28, -14, -5, 2, 7, 15, 26, 42]).astype(np.uint8)
_RING = [(0, 0), (0, 1), (0, 2), (1, 2), (2, 2), (2, 1), (2, 0), (1, 0)]
_SMALLEST_ROTATION = [min((bits * 257 >> shift) & 255 for shift in range(8)) for bits in range(256)]
_RING_CLASSES = np.unique(_SMALLEST_ROTATION, return_inverse=True)[1].astype(np.uint8)

# The number of bins and the weight of each histogram, in the order of `color_signature`.
# Textures differ less from photo to photo than colours do, hence their larger weights.
_SIZES, _WEIGHTS = np.array([(256, 1), (243, 1), (40, 3), (36, 4), (36, 3), (8, 1.5), (8, 0.5)]).T
_SCALES = 255 * np.sqrt(_WEIGHTS / _WEIGHTS.max())
_FARTHEST = np.float32(np.sqrt(2 * np.square(_SCALES).sum()))

SIGNATURE_SIZE = int(_SIZES.sum())


def color_signature(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The signature of an (h, w, 3) sRGB picture, with shape (SIGNATURE_SIZE,).

    It ignores where things are in the picture, and depends little on the picture's size.
    """
    thumbnail = square_thumbnail(image)
    hue, saturation, value = _planes(cv2.cvtColor(thumbnail, cv2.COLOR_RGB2HSV_FULL))
    light, a, b = _planes(cv2.convertScaleAbs(cv2.transform(to_lab(thumbnail), _LAB_AS_BYTES)))
    edge, angle = _gradient(light)
    direction = (angle * (8 / np.pi) + 0.5).astype(np.uint8) & 7
    coarse_light = cv2.resize(light, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    bins_of_pixels = [
        (hue >> 4) * 16 + (saturation >> 6) * 4 + (value >> 6),
        (_A_BINS.take(a) * 9 + _B_BINS.take(b)) * 3 + _quantise(edge, 24, 96),
        direction * 5 + _quantise(edge, 12, 32, 80, 180),
        _local_binary_patterns(light, margin=0),
        _local_binary_patterns(coarse_light, margin=10),
        *(_quantise(_gradient(plane[::2, ::2])[0], 2, 4, 8, 16, 32, 64, 128) for plane in (a, b)),
    ]
    histograms = [
        scale * np.sqrt(_shares(bins, int(size)))
        for bins, size, scale in zip(bins_of_pixels, _SIZES, _SCALES, strict=True)
    ]
    return np.asarray(np.rint(np.concatenate(histograms)), np.uint8)


def color_similarity(distances: ArrayLike) -> NDArray[np.float32]:
    """Euclidean distances between signatures as scores in 0..1, where 1 is the same signature."""
    return np.maximum(1 - np.asarray(distances, np.float32) / _FARTHEST, 0)


def _shares(bins: NDArray[np.uint8], size: int) -> NDArray[np.float64]:
    """The share of the pixels in each bin. Unlike np.bincount, OpenCV counts bytes without widening them."""
    return cv2.calcHist([bins], [0], None, [size], [0, size]).ravel().astype(np.float64) / bins.size


def _planes(image: cv2.typing.MatLike) -> list[NDArray[Any]]:
    return list(cv2.split(image))


def _gradient(plane: cv2.typing.MatLike) -> tuple[cv2.typing.MatLike, cv2.typing.MatLike]:
    return cv2.cartToPolar(cv2.Sobel(plane, cv2.CV_32F, 1, 0), cv2.Sobel(plane, cv2.CV_32F, 0, 1))


def _quantise(values: cv2.typing.MatLike, *limits: int) -> NDArray[np.uint8]:
    """How many of the limits each value reaches; several times faster than np.digitize."""
    levels = np.zeros(values.shape, np.uint8)
    for limit in limits:
        # Gradients of whole numbers often equal a limit, where CPUs could round either way.
        levels += values > limit - 0.001
    return levels


def _local_binary_patterns(plane: cv2.typing.MatLike, *, margin: int) -> NDArray[np.uint8]:
    """Which of its 8 neighbours outshine each pixel, up to rotation: one of 36 local binary patterns."""
    threshold = plane[1:-1, 1:-1].astype(np.int16) + margin
    height, width = threshold.shape
    patterns = np.zeros((height, width), np.uint8)
    for top, left in _RING:
        patterns += patterns + (plane[top : top + height, left : left + width] > threshold)
    return _RING_CLASSES.take(patterns)


def _extract(pictures: Sequence[Picture]) -> list[Arrays]:
    return [{"signature": color_signature(picture.pixels)[None]} for picture in pictures]


COLOR = FeatureKind("color", {"version": 1}, SHARED_PIXELS, _extract)
