"""How much of two registered pictures is unchanged, and where they differ."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.images.encoding import Pixels
from knnrs.matching import thresholds
from knnrs.matching.geometry import Polygon, corners
from knnrs.matching.registration import Plane, Registration, relief

_CELL = 16


class Agreement(NamedTuple):
    """Shares of the cells with detail. The middle, where a picture has its subject, counts most."""

    still: NDArray[np.bool_]  # For each cell, whether it shows the same thing in the very same place.
    unchanged: float  # The share that is still, of those where both have detail. 0 if they are few.
    correlated: float  # The share that shows the same thing, of those where either has detail.


def measure_agreement(registration: Registration) -> Agreement:
    """An edit changes tones and regions, but leaves edges where they were. Another exposure moves them."""
    first, second = (relief(pixels) * registration.valid for pixels in registration.pixels)
    cell = np.clip(min(first.shape) // 5, 4, _CELL)  # An icon needs several cells a side too.
    size = max(first.shape[1] // cell, 1), max(first.shape[0] // cell, 1)
    height, spare = divmod(len(first), size[1])

    def mean(a: cv2.typing.MatLike, b: cv2.typing.MatLike) -> Plane:
        # Whole rows are summed five times as fast as parts of them, so a few at the edges are left out.
        bands = (each[spare // 2 :][: size[1] * height].reshape(size[1], height, -1) for each in (a, b))
        sums = np.einsum("bri,bri->bi", *bands)
        return np.asarray(cv2.resize(sums, size, interpolation=cv2.INTER_AREA) / height, np.float32)

    energies = np.stack([mean(first, first), mean(second, second)]) + 1e-6
    correlation = mean(first, second) / np.sqrt(energies.prod(axis=0))
    # One step of Lucas and Kanade's flow in each cell, between reliefs of unit energy.
    x, y = (cv2.Sobel(first + second, -1, *way, ksize=1, scale=0.5) for way in ((1, 0), (0, 1)))
    xx, yy, xy, (one, other) = mean(x, x), mean(y, y), mean(x, y), np.sqrt(energies)
    across, down = (mean(slope, first) / one - mean(slope, second) / other for slope in (x, y))
    slopes = xx + yy + 1e-6
    xx, yy = xx + slopes / 20, yy + slopes / 20  # Along a straight edge no shift can be told.
    explained = (yy * across**2 - 2 * xy * across * down + xx * down**2) / (xx * yy - xy**2)
    same = correlation > thresholds.CORRELATION
    unmoved = explained * (one + other) ** 2 / slopes < thresholds.STILL_PIXELS**2
    still = same & (unmoved | (explained < thresholds.SHIFT_SHARE * 2 * (1 - correlation)))

    weights = np.outer(*(np.hanning(count + 2)[1:-1] for count in size[::-1]))
    twist = cv2.Sobel(x, -1, 0, 1, ksize=1, scale=0.5)  # Nil on level and upright rules, which plots share.
    ruled = same & (mean(twist, twist) < thresholds.RULED_SHARE * slopes)
    detailed = energies > thresholds.ROUNDING**2
    both, either = np.sqrt(weights) * detailed.all(axis=0), weights * (detailed.any(axis=0) & ~ruled)
    unchanged = both[still].sum() / both.sum() if np.count_nonzero(both) >= thresholds.LEAST_CELLS else 0
    return Agreement(still, unchanged, either[same].sum() / (either.sum() or 1))


def changed_boxes(error: Plane, pixels: list[Pixels], valid: NDArray[np.bool_]) -> list[Polygon]:
    """The corners of the regions whose `error` stands out from the pair's own noise at that contrast."""
    square = np.ones((5, 5), np.uint8)
    greys = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in pixels)
    contrast = np.maximum(*(cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, square) for grey in greys))
    scale = contrast + np.float32(thresholds.FULL_RANGE)
    noise = thresholds.ROUNDING + np.median((error / scale)[valid]) * scale
    changed = (cv2.blur(error * valid, (3, 3)) > thresholds.CHANGE_EXCESS * noise).view(np.uint8)
    joined = cv2.morphologyEx(changed, cv2.MORPH_CLOSE, square, iterations=2)
    outlines, _ = cv2.findContours(joined, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [corners((box[2], box[3])) + np.array(box[:2]) for box in map(cv2.boundingRect, outlines)]
