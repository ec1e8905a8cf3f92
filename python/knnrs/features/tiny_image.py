"""Tiny images (Torralba et al.): 256 bytes that find the copies of pictures with too few keypoints."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.features.registry import Arrays, FeatureKind
from knnrs.images.convolution import averaged_down
from knnrs.images.decode import SHARED_PIXELS, Picture

SIDE = 16

_SPREAD = 40
# Added to the contrast, so that the noise of a blank picture is not stretched into a pattern.
_FAINTEST = 6
# So many as floats fit the cache.
_BATCH = 512


def tiny_image(pixels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The grey levels of RGB pixels on a 16 x 16 grid, as one row."""
    grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
    return averaged_down(grey[..., None], (SIDE, SIDE)).ravel()


def standardised(tiny_images: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Tiny images at one brightness and contrast, for comparing by Euclidean distance."""
    if len(tiny_images) > _BATCH:
        return np.vstack(
            [standardised(rows) for rows in np.array_split(tiny_images, len(tiny_images) // _BATCH + 1)]
        )
    cells = tiny_images.astype(np.float32)
    mean = cells.sum(axis=-1, keepdims=True) / SIDE**2
    cells -= mean
    contrast = np.sqrt(np.square(cells).sum(axis=-1, keepdims=True)) / SIDE + _FAINTEST
    # Where there is no pattern, the brightness is all there is to go by.
    level = 128 + (mean - 128) * _FAINTEST / contrast
    return np.asarray(np.rint(level + cells * (_SPREAD / contrast)).clip(0, 255), np.uint8)


def tiny_distance(a: NDArray[np.uint8], b: NDArray[np.uint8]) -> float:
    return cv2.norm(*standardised(np.array([a, b])))


def _extract(pictures: Sequence[Picture]) -> list[Arrays]:
    return [{"cells": tiny_image(picture.pixels)[None]} for picture in pictures]


TINY_IMAGE = FeatureKind(
    name="tiny_image", settings={"version": 1, "side": SIDE}, max_pixels=SHARED_PIXELS, extract=_extract
)
