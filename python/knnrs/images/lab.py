"""Square thumbnails and the CIELAB colour space."""

import cv2
import numpy as np
from numpy.typing import NDArray

THUMBNAIL_SIDE = 128


def square_thumbnail(image: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """The (h, w, 3) picture stretched to (128, 128, 3), each pixel the mean of the area it covers."""
    return np.asarray(cv2.resize(image, (THUMBNAIL_SIDE, THUMBNAIL_SIDE), interpolation=cv2.INTER_AREA))
