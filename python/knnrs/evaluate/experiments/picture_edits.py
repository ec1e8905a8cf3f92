"""Changes of framing and light that a layout search should see through."""

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]


def shifted(image: Pixels, right: int, down: int, *, fill: int = cv2.BORDER_REFLECT) -> Pixels:
    """Moved within its frame. `fill` is OpenCV's rule for the strips that come into view."""
    height, width = image.shape[:2]
    return np.asarray(cv2.copyMakeBorder(image, down, 0, right, 0, fill)[:height, :width])


def zoomed(image: Pixels, factor: float) -> Pixels:
    """Enlarged about its centre, within its frame."""
    height, width = image.shape[:2]
    transform = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), 0, factor)
    return np.asarray(cv2.warpAffine(image, transform, (width, height)))


def relit(image: Pixels, factor: float) -> Pixels:
    """With every sample multiplied, and clipped at white."""
    return np.asarray(cv2.convertScaleAbs(image, alpha=factor))
