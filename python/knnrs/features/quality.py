"""How blurry a picture is, and how much it shows.

Blur is measured by blurring again (Crete et al.; Zhuo and Sim): sharp edges then lose most of their slope,
and soft ones keep it. Only the steepest edges count, so a sharp subject on a soft ground is sharp.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.features.registry import Arrays, FeatureKind
from knnrs.images.decode import SHARED_PIXELS, Picture

# In pixels: enough that noise and JPEG's blocks do not pass for sharp edges; and the second blur.
_DENOISING, _REBLURRING = 0.6, 2.0
# Scanners and crops often leave a sharp line along the border.
_BORDER = 3
# Noise averages out in cells so large.
_GRID = 32
# All but the darkest and the brightest hundredth.
_BULK = (0.01, 0.99)
# The extremes of mere noise are about twice as far apart as the ends of its bulk.
_NOISE_REACH = 3


def blur(grey: NDArray[np.uint8]) -> float:
    """The share of the steepest slopes that a second blur leaves, from 0 to 1. Sharp photos have about 0.45.

    It is that of the worst of four directions, since a shaken camera leaves the edges along its path sharp.
    """
    if min(grey.shape) > 8 * _BORDER:
        grey = grey[_BORDER:-_BORDER, _BORDER:-_BORDER]
    denoised = cv2.GaussianBlur(grey.astype(np.float32), (0, 0), _DENOISING)
    before, after = _steepest(denoised), _steepest(cv2.GaussianBlur(denoised, (0, 0), _REBLURRING))
    # Stripes have no slope along themselves, and that is no blur.
    sloping = before > before.max() / 16
    return float(np.max(after[sloping] / before[sloping], initial=0).clip(max=1))


def contrast(pixels: NDArray[np.uint8]) -> float:
    """The levels that the bulk of the picture spans, without its noise, in the colour that spans most."""
    cells = cv2.resize(pixels, (_GRID, _GRID), interpolation=cv2.INTER_AREA).reshape(-1, 3)
    return float(np.diff(np.quantile(cells, _BULK, axis=0), axis=0).max())


def speck(grey: NDArray[np.uint8]) -> float:
    """The levels by which something small, such as a star, stands out beyond the noise."""
    shares = np.cumsum(cv2.calcHist([grey], [0], None, [256], [0, 256])) / grey.size
    low, high = np.searchsorted(shares, _BULK)
    return float(max(int(np.ptp(grey)) - _NOISE_REACH * (high - low), 0))


def _steepest(plane: cv2.typing.MatLike) -> NDArray[np.float64]:
    """The 8-norm of the slopes across, down and along each diagonal."""
    across, down = cv2.Sobel(plane, -1, 1, 0), cv2.Sobel(plane, -1, 0, 1)
    slopes = across, down, across + down, across - down
    return np.array([cv2.norm(np.square(np.square(slope))) ** 0.25 for slope in slopes])


def _extract(pictures: Sequence[Picture]) -> list[Arrays]:
    rows = []
    for picture in pictures:
        grey = np.asarray(cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY), np.uint8)
        rows.append(np.array([[blur(grey), contrast(picture.pixels), speck(grey)]], np.float32))
    return [{"measures": row} for row in rows]


QUALITY = FeatureKind(name="quality", settings={"version": 1}, max_pixels=SHARED_PIXELS, extract=_extract)
