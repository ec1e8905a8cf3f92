"""What is kept of a registered picture, which is cut evenly in four, again and again.

A signature is one row of signed bytes. It opens with the whole picture's quantised mean L*, C* and h.
Then, level after level and in the paper's order, come each region's three differences from its parent.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from knnrs.quadtree.means import Integral, dequantise, quantise
from knnrs.quadtree.settings import QuadtreeSettings
from knnrs.quadtree.splits import EVEN, Candidates, squares

Signatures = NDArray[np.int8]
"""One signature a row."""

FORMAT_VERSION = 1


def signature_size(depth: int) -> int:
    return int(4 ** (depth + 1)) - 1


def signature_of(integral: Integral, settings: QuadtreeSettings) -> NDArray[np.int8]:
    side = integral.shape[2] - 1
    mean, _ = quantise((integral[:, -1:, -1:] / side**2).astype(np.float32), settings)
    return np.concatenate([mean, _even_tree(side, settings.depth).changes(integral, settings)], axis=None)


@cache
def _even_tree(side: int, depth: int) -> Candidates:
    """The one split of every region that has children."""
    levels = [squares(side, 1)]
    for level in range(depth - 1):
        levels.append(Candidates(levels[-1], EVEN).quarters(np.arange(4**level)))
    return Candidates(np.hstack(levels), EVEN)


def changes_below(signatures: Signatures, level: int) -> NDArray[np.int8]:
    """The differences that splitting the regions of a level makes, shaped (n, 4**level * 12)."""
    return signatures[:, signature_size(level) : signature_size(level + 1)]


def mean_colors(signatures: Signatures, settings: QuadtreeSettings) -> NDArray[np.float32]:
    """Each picture's mean in Lab, shaped (n, 3)."""
    return dequantise(signatures[:, :3], settings).T


def mosaics(signatures: Signatures, settings: QuadtreeSettings) -> NDArray[np.float32]:
    """The pictures again, a Lab pixel to each smallest region, one below another: (3, n * side, side)."""
    count, depth = len(signatures), settings.depth
    steps = signatures[:, None, :3].astype(np.int16)
    for level in range(depth):
        steps = steps.repeat(4, axis=1) + changes_below(signatures, level).reshape(count, -1, 3)
    # The bits of a region's number alternate between its row and its column.
    numbers = np.arange(4**depth).reshape((2, 2) * depth)
    row_by_row = numbers.transpose(*range(0, 2 * depth, 2), *range(1, 2 * depth, 2)).ravel()
    return dequantise(steps.take(row_by_row, axis=1), settings).reshape(3, -1, 2**depth)
