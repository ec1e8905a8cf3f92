"""Mean colours of regions: from a picture to integral images, and between L*a*b* and quantised L*C*h."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.images.decode import SHARED_PIXELS, ImageSource, read_image
from knnrs.images.lab import THUMBNAIL_SIDE, square_thumbnail, to_lab
from knnrs.quadtree.settings import QuadtreeSettings

Integral = NDArray[np.float64]
"""The integral images of L*, a* and b*, shaped (3, height + 1, width + 1)."""


def thumbnail(image: ImageSource, settings: QuadtreeSettings) -> NDArray[np.uint8]:
    """The picture stretched to a square in which a smallest region is 8 or more pixels wide."""
    side = max(THUMBNAIL_SIDE, 8 * 2**settings.depth)
    return square_thumbnail(read_image(image, max_pixels=max(SHARED_PIXELS, side**2)), side)


def lab_integral(image: ImageSource, settings: QuadtreeSettings) -> Integral:
    """The integral of the picture's thumbnail."""
    return integrate(np.moveaxis(to_lab(thumbnail(image, settings)), -1, 0))


def integrate(planes: NDArray[np.float32], enlarge: int = 1) -> Integral:
    """The integral of planes (3, h, w), each of whose pixels is first repeated `enlarge` times each way."""
    _, height, width = planes.shape
    integral = np.empty((3, height * enlarge + 1, width * enlarge + 1))
    # Multiples of 1/256 add up exactly, so all the means of a flat area are equal, and grey has no hue.
    for plane, sums in zip(np.rint(planes * 256) / 256, integral, strict=True):
        enlarged = cv2.resize(plane, None, fx=enlarge, fy=enlarge, interpolation=cv2.INTER_NEAREST)
        cv2.integral(enlarged, sums, cv2.CV_64F)
    return integral


def quantise(
    means: NDArray[np.float32], settings: QuadtreeSettings
) -> tuple[NDArray[np.int8], NDArray[np.bool_]]:
    """Lab means (3, m, n) as steps of L*, C* and h, shaped (m, 3, n); and which of them have a hue."""
    light, a, b = means
    chroma, hue = cv2.cartToPolar(a, b, angleInDegrees=True)
    light_step, chroma_step, hue_step = settings.steps
    steps = np.empty((len(light), 3, light.shape[1]), np.int8)
    steps[:, 0] = light / light_step
    steps[:, 1] = np.minimum(chroma / chroma_step, 127)  # Only the purest blue, in steps of 1, exceeds it.
    steps[:, 2] = hue / hue_step
    return steps, chroma >= settings.min_chroma


def dequantise(steps: NDArray[np.integer], settings: QuadtreeSettings) -> NDArray[np.float32]:
    """The Lab colours (3, ...) in the middle of steps (..., 3) of L*, C* and h."""
    light, chroma, hue = np.moveaxis((steps + np.float32(0.5)) * np.array(settings.steps, np.float32), -1, 0)
    angle = np.radians(hue)
    return np.stack([light, chroma * np.cos(angle), chroma * np.sin(angle)])


def changes_from_first(means: NDArray[np.float32], settings: QuadtreeSettings) -> NDArray[np.int8]:
    """Lab means (3, 1 + m, n) as their differences (m, 3, n) from the first, in steps of L*, C* and h."""
    steps, has_hue = quantise(means, settings)
    changes: NDArray[np.int8] = steps[1:] - steps[0]
    turn = changes[:, 2]
    if settings.wrap_hue:
        circle = np.int8(math.ceil(360 / settings.steps[2]))
        turn += circle * (turn < -(circle // 2)) - circle * (turn >= circle - circle // 2)
    turn *= has_hue[1:] & has_hue[0]
    return changes
