"""Finds where two aligned pictures differ by more than resizing and compression account for.

The allowance is measured on the pair itself, for each level of local contrast. Two clean screenshots get
almost none, so one changed digit stands out. A heavily compressed copy gets more, up to a fixed limit.
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.matching.evidence.median import median
from knnrs.matching.evidence.overlay import Overlay
from knnrs.matching.evidence.texture import Mask, local_contrast, spread_over, to_grey
from knnrs.matching.evidence.tone import Colors, Retoning, find_retoning, luma_chroma, tone_bias

_CONTRASTS = np.array([2, 6, 12, 24, 48, 96, 192])
_CONTRAST_BIN = np.abs(np.log1p(np.arange(256))[:, None] - np.log1p(_CONTRASTS)).argmin(axis=1)
_TIMES_TYPICAL = 3.5


@dataclass(frozen=True)
class _Limits:
    """Grey levels for each of `_CONTRASTS`.

    Attributes:
        typical: the most that the pair's median error is believed to be.
        margin: allowed on top of a multiple of that error.
        doubt: allowed on top of that after a strong filter, which is never undone exactly.
    """

    typical: NDArray[np.float64]
    margin: NDArray[np.float64]
    doubt: NDArray[np.float64]


_LUMA = _Limits(2.5 + 0.04 * _CONTRASTS, 3 + 0.03 * _CONTRASTS, 4 + 0.08 * _CONTRASTS)
_CHROMA = _Limits(5 + 0.05 * _CONTRASTS, 6 + 0.05 * _CONTRASTS, 8 + 0.15 * _CONTRASTS)


@dataclass(frozen=True, eq=False)
class Difference:
    """How two aligned pictures differ.

    Attributes:
        changed: the places that differ.
        error: the median error in grey levels, for pictures that have nothing else to go by.
        relative_error: the same as a share of the local contrast, where there is some.
        bias: the largest systematic difference of tone, in grey levels.
        sharper: 0 or 1 if that picture is clearly the sharper all over.
    """

    changed: Mask
    error: float
    relative_error: float
    retoning: Retoning | None
    bias: float
    sharper: int | None


def find_difference(overlay: Overlay, coarseness: float, aliased: bool) -> Difference:
    """`coarseness` is how many grey levels the files' own compression may have moved a patch.

    `aliased` allows for a resizer that picks pixels and does not average them.
    """
    greys = [_smooth(to_grey(pixels)) for pixels in overlay.pixels]
    first, second = (local_contrast(grey, 7) for grey in greys)
    contrast = np.maximum(first, second)
    spots = spread_over(overlay.valid)
    telling = np.minimum(first.ravel()[spots], second.ravel()[spots]) > 10
    if np.count_nonzero(telling) < 30:
        telling[:] = True

    contrasts = np.maximum(contrast.ravel()[spots[telling]], 12)

    coarse = [_quartered(pixels) for pixels in overlay.pixels]
    colors = [luma_chroma(pixels) for pixels in coarse]
    # On the coarse grid, a difference in sharpness no longer looks like one in contrast.
    rows, columns = np.divmod(spots[telling][::2], contrast.shape[1])
    bias = tone_bias(*(color[rows // 4, columns // 4] for color in colors))
    retoning = None
    if bias > 1 + coarseness / 2 + 0.025 * median(contrasts):
        retoning = find_retoning([pixels.reshape(-1, 3)[spots] for pixels in overlay.pixels], telling)

    lumas = [grey.astype(np.float32) for grey in greys]
    chromas = [color[..., 1:] for color in colors]
    if retoning:
        side = retoning.source
        lumas[side] = _smooth(retoning.curves.channel(overlay.pixels[side], 0))
        chromas[side] = np.dstack([retoning.curves.channel(coarse[side], number) for number in (1, 2)])
    gaps, sharper = _gaps_at_equal_sharpness(lumas[0], lumas[1], spots[telling])

    error = cv2.blur(np.abs(gaps) * overlay.valid, (3, 3))
    errors = error.ravel()[spots]
    relative_error = median((errors[telling] - coarseness / 2) / contrasts)
    # Aliasing shows on every edge, so a pair whose edges agree has none.
    aliasing = np.interp(relative_error, (0.015, 0.025), (0, 0.7)) if aliased else 0
    doubt = max(min(bias / 16, 1) if retoning else 0, 0 if sharper is None else 1, aliasing)

    def margin(limits: _Limits) -> NDArray[np.float64]:
        return limits.margin + coarseness + doubt * limits.doubt

    changed = _outliers(error, contrast, spots, _LUMA.typical, margin(_LUMA))
    changed |= _changed_color(chromas[0] - chromas[1], coarse, overlay.valid, margin(_CHROMA))
    return Difference(changed & overlay.valid, median(errors), relative_error, retoning, bias, sharper)


def has_other_grain(overlay: Overlay, coarseness: float) -> bool:
    """Whether both pictures have sensor noise, and not the same: two shots from a tripod.

    A copy keeps some of its original's noise or none, and brings no fresh noise of the same strength.
    """
    greys = [to_grey(pixels) for pixels in overlay.pixels]
    spots = spread_over(overlay.valid)
    calm = local_contrast(_smooth(greys[0]), 5).ravel()[spots]
    spots = spots[calm <= min(np.percentile(calm, 30), 12)]
    if len(spots) < 100:
        return False
    first, second = (
        cv2.Laplacian(grey, cv2.CV_16S).ravel()[spots].astype(float).clip(-40, 40) for grey in greys
    )
    weaker, stronger = sorted(median(np.abs(grain)) for grain in (first, second))
    shared = first @ second / max(np.linalg.norm(first) * np.linalg.norm(second), 1)
    return bool(weaker >= 3 + 4 * coarseness and stronger < 1.6 * weaker and shared < 0.35)


def _smooth(image: NDArray[Any]) -> NDArray[Any]:
    return cv2.GaussianBlur(image, (5, 5), 1.1)


def _quartered(image: NDArray[Any]) -> NDArray[Any]:
    return cv2.pyrDown(cv2.pyrDown(image))


def _gaps_at_equal_sharpness(
    first: Colors, second: Colors, spots: NDArray[np.int64]
) -> tuple[Colors, int | None]:
    """The difference, less the part that blurring or sharpening one whole picture explains."""
    gaps = first - second
    sample = gaps.ravel()[spots]
    before = median(np.abs(sample))
    if before < 1:
        return gaps, None
    mean = (first + second) / 2
    layers = [mean - cv2.blur(mean, (side, side)) for side in (3, 7)] + [mean - 128]
    basis = np.stack([layer.ravel()[spots] for layer in layers], axis=1)
    weights = np.linalg.lstsq(basis, sample)[0]
    if median(np.abs(sample - basis @ weights)) > 0.6 * before:
        return gaps, None
    for layer, weight in zip(layers, weights, strict=True):
        gaps -= weight * layer
    return gaps, int(basis[:, :2] @ weights[:2] @ basis[:, 1] < 0)


def _changed_color(
    gaps: Colors, coarse: list[NDArray[Any]], valid: Mask, margin: NDArray[np.float64]
) -> Mask:
    """Files keep chroma at a lower resolution, so it is compared on a coarser grid."""
    inside = _quartered(valid * np.uint8(255)) > 240
    if not inside.any():
        return np.zeros_like(valid)
    error = cv2.blur(np.hypot(gaps[..., 0], gaps[..., 1]) * inside, (3, 3))
    red, green, blue = cv2.split(np.maximum(local_contrast(coarse[0], 3), local_contrast(coarse[1], 3)))
    contrast = np.maximum(np.maximum(red, green), blue)
    changed = _outliers(error, contrast, spread_over(inside), _CHROMA.typical, margin)
    return cv2.resize(changed.view(np.uint8), valid.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0


def _outliers(
    error: NDArray[Any],
    contrast: NDArray[np.uint8],
    spots: NDArray[np.int64],
    ceiling: NDArray[np.float64],
    margin: NDArray[np.float64],
) -> Mask:
    errors, bins = error.ravel()[spots], _CONTRAST_BIN[contrast.ravel()[spots]]
    ordered = errors[np.argsort(errors + 1000 * bins)]
    counts = np.bincount(bins, minlength=len(_CONTRASTS))
    known = counts >= min(20, counts.max())
    medians = ordered[(np.cumsum(counts) - (counts + 1) // 2)[known]]
    # A level of contrast that is too rare to measure gets the same share of its ceiling as its neighbours.
    shares = np.interp(_CONTRASTS, _CONTRASTS[known], np.minimum(medians / ceiling[known], 1))
    allowed = np.interp(np.arange(256), _CONTRASTS, _TIMES_TYPICAL * shares * ceiling + margin)
    return np.asarray(error > cv2.LUT(contrast, allowed.astype(np.float32)))
