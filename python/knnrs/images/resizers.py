"""The filters that programs commonly resize with."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np
from PIL import Image

from knnrs.images.convolution import FILTERS, may_go_down_first, resized_down_first, resized_rows
from knnrs.images.encoding import BLOCK, Encoding, Pixels

Resized = Callable[[slice], Pixels]  # Gives some rows of a resized picture.

# These do not widen with the reduction, and so alias. The first two enlarge as Pillow's do.
_OPENCV = cv2.INTER_LINEAR, cv2.INTER_AREA, cv2.INTER_CUBIC, cv2.INTER_LANCZOS4
# ImageMagick's Mitchell filter is close to a bicubic one with this blur on the coarser picture.
_MITCHELL = np.array([1, 16, 1]) / 18
_TRIAL_PIXELS = 1 << 14


def detailed_rows(pixels: Pixels) -> slice:
    """A band of whole JPEG blocks that has much detail, and is small enough for trials."""
    height, width = pixels.shape[:2]
    count = max(_TRIAL_PIXELS // width // (2 * BLOCK), 2) * 2 * BLOCK  # Whole blocks of halved chroma.
    bands = [slice(top, top + count) for top in range(0, height, count * (height // (8 * count) + 1))]
    return max(bands, key=lambda rows: cv2.norm(cv2.Laplacian(pixels[rows], cv2.CV_16S), cv2.NORM_L1))


def resize_like(pixels: Pixels, target: Pixels, rows: slice, encoding: Encoding) -> Resized:
    """The resized `pixels` that come closest to `target` in these rows, once encoded."""
    inner = slice(1, -1) if len(target[rows]) > BLOCK else slice(None)  # The outer rows lack their context.
    misses: list[tuple[float, Resized]] = []
    for resized in resized_versions(pixels, target.shape[1::-1]):
        misses.append((cv2.norm(target[rows][inner], encoding.round_trip(resized(rows))[inner]), resized))
        misses = [min(misses, key=lambda each: each[0])]
        if misses[0][0] == 0:
            break
    return misses[0][1]


def resized_versions(pixels: Pixels, size: tuple[int, int]) -> Iterator[Resized]:
    """RGB or premultiplied RGBA pixels at `size` (width, height), by each filter, the commonest first."""
    if size == pixels.shape[1::-1]:
        yield pixels.__getitem__
        return
    yield from (partial(resized_rows, pixels, size, filter) for filter in FILTERS)
    if may_go_down_first(pixels, size):
        yield from (partial(resized_down_first, pixels, size, filter) for filter in FILTERS)
    if size[0] * size[1] < pixels.shape[0] * pixels.shape[1]:
        yield from (_whole(pixels, size, filter) for filter in _OPENCV)
        yield lambda rows: _soften(resized_rows(pixels, size, "BICUBIC", rows))
    else:
        yield from (_whole(pixels, size, filter) for filter in _OPENCV[2:])
        yield partial(resized_rows, _soften(pixels), size, "BICUBIC")
    yield np.asarray(Image.fromarray(pixels).resize(size, Image.Resampling.NEAREST)).__getitem__
    yield _whole(pixels, size, cv2.INTER_NEAREST)


def _whole(pixels: Pixels, size: tuple[int, int], filter: int) -> Resized:
    return np.asarray(cv2.resize(pixels, size, interpolation=filter), np.uint8).__getitem__


def _soften(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.sepFilter2D(pixels, -1, _MITCHELL, _MITCHELL))
