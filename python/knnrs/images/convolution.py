"""Resizes by convolution to the very bytes that Pillow gives, about three times as fast.

The reproduction test is quickest and surest where a copy comes out exactly, so the rounding is Pillow's.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
from numpy.typing import NDArray

from knnrs import _core

_Offsets = NDArray[np.float64]
_Pixels = NDArray[np.uint8]
_Taps = tuple[NDArray[np.uint32], NDArray[np.int32]]
"""For each output along one side, its first input, and the weights of the inputs from there on."""

_ONE = 1 << 22  # A weight of 1, in the core's fixed point.


def _keys_cubic(x: _Offsets) -> _Offsets:
    x = np.abs(x)
    return np.where(x < 1, 1 + x * x * (1.5 * x - 2.5), (2 - x) ** 2 * np.maximum(1 - x, -1) / 2)


def _magic_kernel_sharp(sharpening: list[int], x: _Offsets) -> _Offsets:
    """Costella's filters: a quadratic B-spline, convolved with a few sharpening weights."""
    shifted = np.abs(x[..., None] + np.arange(len(sharpening)) - len(sharpening) // 2)
    spline = np.where(shifted < 0.5, 0.75 - shifted**2, np.maximum(1.5 - shifted, 0) ** 2 / 2)
    return np.asarray((spline * sharpening).sum(axis=-1))


# By Pillow's names, the commonest first: each one's reach and kernel. Its Hamming window is in float32.
FILTERS: dict[str, tuple[float, Callable[[_Offsets], _Offsets]]] = {
    "LANCZOS": (3, lambda x: np.sinc(x) * np.sinc(x / 3)),
    "BICUBIC": (2, _keys_cubic),
    "BILINEAR": (1, lambda x: np.maximum(1 - np.abs(x), 0)),
    "BOX": (0.5, lambda x: ((x > -0.5) & (x <= 0.5)).astype(float)),
    "HAMMING": (1, lambda x: np.sinc(x) * (np.float32(0.54) + np.float32(0.46) * np.cos(np.pi * x))),
    "MKS2013": (2.5, partial(_magic_kernel_sharp, [-1, 6, -1])),
    "MKS2021": (4.5, partial(_magic_kernel_sharp, [-1, 6, -35, 204, -35, 6, -1])),
}


def resized_rows(pixels: _Pixels, size: tuple[int, int], filter: str, rows: slice) -> _Pixels:
    """Some rows of `pixels` (h, w, c) at `size` (width, height). Alpha must be premultiplied."""
    starts, weights = _taps(pixels.shape[0], size[1], filter)
    return _core.resample(pixels, _taps(pixels.shape[1], size[0], filter), (starts[rows], weights[rows]))


def resized_down_first(pixels: _Pixels, size: tuple[int, int], filter: str, rows: slice) -> _Pixels:
    """`resized_rows` with the two passes in the other order, which rounds differently."""
    lowered = resized_rows(pixels, (pixels.shape[1], size[1]), filter, rows)
    return resized_rows(lowered, (size[0], len(lowered)), filter, slice(None))


def may_go_down_first(pixels: _Pixels, size: tuple[int, int]) -> bool:
    """Pillow 13 does, where a picture loses more than twice as many rows as columns."""
    return bool(pixels.shape[0] - size[1] > max(2 * (pixels.shape[1] - size[0]), 0))


def averaged_down(pixels: _Pixels, size: tuple[int, int]) -> _Pixels:
    """Each pixel as the mean of the area that it covers: OpenCV's INTER_AREA to a level, but faster."""
    return _core.resample(pixels, _area_taps(pixels.shape[1], size[0]), _area_taps(len(pixels), size[1]))


@lru_cache(64)
def _taps(inputs: int, outputs: int, filter: str) -> _Taps:
    (reach, kernel), step = FILTERS["BOX" if inputs == outputs else filter], inputs / outputs
    stretch = max(step, 1)
    centres = (np.arange(outputs)[:, None] + 0.5) * step
    first, end = ((centres + way * reach * stretch + 0.5).astype(int).clip(0, inputs) for way in (-1, 1))
    places = _places(first, end, inputs)
    weights = kernel((places - centres + 0.5) * (1 / stretch)) * ((first <= places) & (places < end))
    return _in_fixed_point(places, weights)


@lru_cache(1024)
def _area_taps(inputs: int, outputs: int) -> _Taps:
    low = np.arange(outputs)[:, None] * inputs  # An input is `outputs` long here, and an output `inputs`.
    places = _places(low // outputs, -((low + inputs) // -outputs), inputs)
    overlaps = np.minimum(low + inputs, (places + 1) * outputs) - np.maximum(low, places * outputs)
    return _in_fixed_point(places, np.maximum(overlaps, 0.0))


def _places(first: NDArray[np.int64], end: NDArray[np.int64], inputs: int) -> NDArray[np.int64]:
    """Equally many inputs for each output, which include those from `first` up to `end`."""
    taps = (end - first).max()
    return np.asarray(np.minimum(first, inputs - taps) + np.arange(taps))


def _in_fixed_point(places: NDArray[np.int64], weights: NDArray[np.float64]) -> _Taps:
    totals = weights.sum(axis=1, keepdims=True)
    shares = weights / np.where(totals, totals, 1)
    return places[:, 0].astype(np.uint32), (shares * _ONE + np.copysign(0.5, shares)).astype(np.int32)
