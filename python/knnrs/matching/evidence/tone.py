"""Fits the change of brightness and colour between two aligned pictures.

Each output channel is a sum of one curve for each input channel. That covers brightness, contrast, gamma,
white balance, saturation, grey and sepia, and cannot explain away a change in one place.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.matching.evidence.median import median

Colors = NDArray[np.float32]

_TO_LUMA_CHROMA = np.array([[0.299, 0.587, 0.114], [-0.169, -0.331, 0.5], [0.5, -0.419, -0.081]], np.float32)

_KNOTS = 17
# Row v gives the weight of each knot at level v.
_TENTS = np.maximum(1 - np.abs(np.linspace(0, _KNOTS - 1, 256)[:, None] - np.arange(_KNOTS)), 0).astype(
    np.float32
)
_BENDS = np.kron(np.eye(3), np.diff(np.eye(_KNOTS), 2, axis=0))
_STIFFNESS = 0.5 * _BENDS.T @ _BENDS + 1e-3 * np.eye(3 * _KNOTS)


@dataclass(frozen=True, eq=False)
class ToneCurves:
    """`tables[v, c]` is what level v of RGB channel c adds to luma and to the two chromas."""

    tables: Colors

    @classmethod
    def fit(cls, source: NDArray[np.uint8], target: Colors) -> "ToneCurves":
        """From RGB samples (n, 3) to luma and chroma (n, 3), ignoring the minority that disagrees."""
        basis = _TENTS[source].reshape(len(source), -1)
        weights = np.ones(len(source), np.float32)
        for _ in range(3):
            weighted = basis.T * weights
            knots = np.linalg.solve(weighted @ basis + _STIFFNESS, weighted @ target)
            errors = np.abs(basis @ knots[:, 0].astype(np.float32) - target[:, 0])
            weights = 1 / (1 + (errors / (3 + 2 * median(errors))) ** 2)
        tables = _TENTS @ knots.reshape(3, _KNOTS, 3)
        return cls(np.ascontiguousarray(tables.transpose(1, 0, 2), np.float32))

    def channel(self, pixels: NDArray[np.uint8], number: int) -> Colors:
        """Luma (0) or a chroma (1, 2) of RGB pixels (h, w, 3) after the change."""
        parts = cv2.LUT(pixels, np.ascontiguousarray(self.tables[:, None, :, number]))
        return np.asarray(cv2.transform(parts, np.ones((1, 3))), np.float32).reshape(pixels.shape[:2])

    def __call__(self, samples: NDArray[np.uint8]) -> Colors:
        return np.asarray(sum(self.tables[samples[:, channel], channel] for channel in range(3)), np.float32)


@dataclass(frozen=True)
class Tone:
    """One picture's use of the range of colours, beside the other's.

    Attributes:
        monochrome: whether it is grey or of one tint while the other has colours.
        clipped: the share of it that is pure black or white where the other still has gradation.
        brightness, contrast: the mean and the standard deviation of its luma.
    """

    monochrome: bool
    clipped: float
    brightness: float
    contrast: float


@dataclass(frozen=True, eq=False)
class Retoning:
    """Curves that turn picture number `source` into the other."""

    source: int
    curves: ToneCurves
    tones: list[Tone]
    hues_kept: bool


def find_retoning(samples: list[NDArray[np.uint8]], telling: NDArray[np.bool_]) -> Retoning | None:
    """The change between RGB samples (n, 3) of two pictures, or None if curves explain no more.

    Agreement is judged on the `telling` samples, since any curve fits a plain background.
    """
    colors = [luma_chroma(sample) for sample in samples]
    monochrome = _monochrome(colors)

    # A curve can throw information away but not bring it back, so the richer picture is the source.
    clipped = _clipped(samples[0], samples[1]), _clipped(samples[1], samples[0])
    if any(monochrome):
        sources = [monochrome.index(False)]
    elif abs(clipped[0] - clipped[1]) > 0.004:
        sources = [int(clipped[0] > clipped[1])]
    else:
        sources = [0, 1]
    fits = {side: ToneCurves.fit(samples[side], colors[1 - side]) for side in sources}
    errors = {side: _mismatch(fits[side](samples[side]), colors[1 - side], telling) for side in sources}
    source = min(sources, key=lambda side: errors[side] / (colors[1 - side][:, 0].std() + 1))
    if not any(monochrome) and _mismatch(colors[0], colors[1], telling) < 1.1 * errors[source] + 0.3:
        return None
    tones = [
        Tone(monochrome[side], clipped[side], float(color[:, 0].mean()), float(color[:, 0].std()))
        for side, color in enumerate(colors)
    ]
    return Retoning(source, fits[source], tones, any(monochrome) or _hues_kept(colors[0], colors[1]))


def tone_bias(first: Colors, second: Colors) -> float:
    """The largest median difference of a channel, among the samples that are low or high in it.

    Compression and resampling leave errors of either sign, and a change of tone leaves a bias.
    """
    order = np.argsort(first + second, axis=0)
    parts = min(4, len(order))
    gaps = np.take_along_axis(first - second, order[len(order) % parts :], axis=0)
    return float(np.abs(np.sort(gaps.reshape(parts, -1, 3), axis=1)[:, len(gaps) // parts // 2]).max())


def _monochrome(colors: list[Colors]) -> tuple[bool, bool]:
    first, second = (_vividness(color) for color in colors)
    return first < min(2.5, 0.4 * second - 0.2), second < min(2.5, 0.4 * first - 0.2)


def to_luma(pixels: NDArray[np.uint8]) -> Colors:
    return np.asarray(cv2.transform(pixels.astype(np.float32), _TO_LUMA_CHROMA[:1]), np.float32)


def luma_chroma(rgb: NDArray[np.uint8]) -> Colors:
    return rgb.astype(np.float32) @ _TO_LUMA_CHROMA.T


def _mismatch(first: Colors, second: Colors, telling: NDArray[np.bool_]) -> float:
    return median(np.abs(first[telling] - second[telling]) @ (1, 0.5, 0.5))


def _vividness(colors: Colors) -> float:
    """How much the chroma varies among samples of one lightness: nil for grey and for sepia."""
    shades = _TENTS[colors[:, 0].astype(np.uint8)]
    tints = np.linalg.solve(shades.T @ shades + 1e-3 * np.eye(_KNOTS), shades.T @ colors[:, 1:])
    return float(np.sqrt(np.mean((colors[:, 1:] - shades @ tints) ** 2)))


def _clipped(samples: NDArray[np.uint8], others: NDArray[np.uint8]) -> float:
    share = 0.0
    for ours, theirs in ((samples, others), (~samples, ~others)):
        for beneath in (theirs[ours[:, channel] >= 252, channel] for channel in range(3)):
            if len(beneath):
                share += (
                    np.count_nonzero(beneath < np.sort(beneath)[len(beneath) * 9 // 10] - 8.0) / samples.size
                )
    return float(share)


def _hues_kept(first: Colors, second: Colors) -> bool:
    """False for the same object in another colour, which is a different picture to its owner."""
    one, other = (colors[:, 1] + 1j * colors[:, 2] for colors in (first, second))
    one, other = one - one.mean(), other - other.mean()
    if min(one.std(), other.std()) < 4:
        return True
    return bool(np.vdot(one, other).real / len(one) > 0.5 * one.std() * other.std())
