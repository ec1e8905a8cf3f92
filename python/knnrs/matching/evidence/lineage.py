"""Finds out which of two versions of a picture was made from the other.

A JPEG rounds each block's cosine coefficients to a lattice. Whatever is made from that file, even turned or
re-toned, stays close to the lattice points. The picture that the JPEG was made from is instead spread evenly
over the cells around them, and a coarser relative strays outside the cells.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.matching.alignment import Matrix
from knnrs.matching.evidence import geometry
from knnrs.matching.evidence.exhibit import Exhibit
from knnrs.matching.evidence.median import median
from knnrs.matching.evidence.overlay import resample
from knnrs.matching.evidence.texture import spread_over
from knnrs.matching.evidence.tone import ToneCurves, luma_chroma, to_luma

_WINDOW = 384
_COSINES = np.cos(np.pi / 8 * np.outer(np.arange(8), np.arange(8) + 0.5)) / np.r_[8**0.5, [2] * 7][:, None]
_TO_COEFFICIENTS = np.kron(_COSINES, _COSINES).T.astype(np.float32)
_LOW_FREQUENCIES = [8 * row + column for row in range(4) for column in range(4) if 0 < row + column < 5]


class _Fit(NamedTuple):
    """How another picture's coefficients lie on a JPEG's lattice, in steps. An even spread misses by 0.25."""

    typical_miss: float
    share_outside: float


def find_parent(a: Exhibit, b: Exhibit, transform: Matrix, *, retoned: bool) -> int | None:
    """0 if `b` was evidently made from `a`, 1 for the reverse. They are of one size."""
    fits = _lattice_fit(a, b, transform, retoned), _lattice_fit(b, a, np.linalg.inv(transform), retoned)
    if fits == (None, None) and a.header.format == b.header.format:
        # Too small or too plain to measure, so the quantisers are taken at their word.
        finer, coarser = sorted((a.header.coarseness, b.header.coarseness))
        return int(finer == b.header.coarseness) if coarser > 1.5 * finer else None
    for side, (own, other) in enumerate((fits, fits[::-1])):
        hugged = own and own.typical_miss < 0.15 and own.share_outside < 0.15
        if own and hugged and (other is None or own.typical_miss < other.typical_miss - 0.05):
            return side
    for side, (own, other) in enumerate((fits, fits[::-1])):
        if other is None:
            continue
        if (a, b)[side].header.steps is None:
            # A file of another format is the JPEG's source if it keeps to the cells, and else came later.
            return side if other.share_outside < 0.12 else 1 - side
        strays = own is None or (
            own.typical_miss > other.typical_miss and own.share_outside > 2 * other.share_outside + 0.03
        )
        if strays and other.share_outside < 0.15:
            return side
    return None


def detail_counts(a: Exhibit, b: Exhibit, transform: Matrix) -> tuple[int, int]:
    """How many cosine coefficients each has that are clearly not zero. Blur and compression leave fewer."""
    # A JPEG looks poorest on its own grid of blocks, so both grids are counted.
    ours, theirs = _windows(a, b, transform), _windows(b, a, np.linalg.inv(transform))
    if ours is None or theirs is None:
        return 0, 0
    first, second = (
        np.count_nonzero(
            np.abs(np.vstack([_blocks(to_luma(each)) for each in windows]) @ _TO_COEFFICIENTS) > 3.5
        )
        for windows in zip(ours, theirs[::-1], strict=True)
    )
    return int(first), int(second)


def _lattice_fit(jpeg: Exhibit, other: Exhibit, transform: Matrix, retoned: bool) -> _Fit | None:
    steps = jpeg.header.steps
    if steps is None or (windows := _windows(jpeg, other, transform)) is None:
        return None
    own, theirs = windows
    luma = to_luma(theirs)
    if retoned:
        spots = spread_over(np.ones(luma.shape, bool))
        curves = ToneCurves.fit(theirs.reshape(-1, 3)[spots], luma_chroma(own.reshape(-1, 3)[spots]))
        luma = curves.channel(theirs, 0)

    steps = (steps.T if jpeg.header.orientation >= 5 else steps).ravel()
    to_steps = (_TO_COEFFICIENTS / steps)[:, _LOW_FREQUENCIES]
    lattice, found = _blocks(to_luma(own)) @ to_steps, _blocks(luma) @ to_steps
    # Clipping moves coefficients off the lattice, and an empty block is on every lattice.
    clipped = _blocks(cv2.inRange(own, (1, 1, 1), (254, 254, 254)) == 0).any(axis=1)
    usable = ~clipped & (np.count_nonzero(np.abs(lattice) > 0.5, axis=1) >= 3)
    lattice, found = lattice[usable], found[usable]
    # A filter strengthens or weakens each frequency by its own factor.
    gains = (found * lattice).sum(axis=0) / np.maximum((lattice * lattice).sum(axis=0), 1)
    misses, small = np.abs(found / gains.clip(0.2) - lattice), np.abs(lattice) < 4.5
    if np.count_nonzero(small) < 200:
        return None
    # Rounding pixels to whole levels moves a coefficient too. Between two JPEGs that cancels out.
    outside = misses > (0.52 + 0.6 / steps[_LOW_FREQUENCIES] if other.header.steps is None else 0.6)
    return _Fit(median(misses[small]), float(outside[small].mean()))


def _windows(a: Exhibit, b: Exhibit, transform: Matrix) -> tuple[NDArray[np.uint8], NDArray[np.uint8]] | None:
    """Some whole JPEG blocks from the middle of `a`, and the same part of `b`."""
    # The blocks start at the file's first pixel, which the orientation may have moved to a far edge.
    orientation = a.header.orientation
    phase = np.mod(a.size, 8) * (orientation in (2, 3, 6, 7), orientation in (3, 4, 7, 8))
    width, height = np.minimum(a.size - phase, _WINDOW) // 8 * 8
    if min(width, height) < 16:
        return None
    left, top = (a.size - phase - (width, height)) // 16 * 8 + phase
    own = np.ascontiguousarray(a.pixels(a.area)[top : top + height, left : left + width])
    return own, resample(b, transform @ geometry.shifting(left, top), (int(width), int(height)))


def _blocks(plane: NDArray[Any]) -> NDArray[Any]:
    return plane.reshape(len(plane) // 8, 8, -1, 8).swapaxes(1, 2).reshape(-1, 64)
