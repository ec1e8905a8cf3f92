"""The filters that programs commonly resize with."""

from collections.abc import Callable, Iterator
from functools import partial

import cv2
import numpy as np
from PIL import Image
from PIL.Image import Resampling

from knnrs.images.encoding import BLOCK, Encoding, Pixels

Resized = Callable[[slice], Pixels]  # Gives some rows of a resized picture.

_COMMONEST = Resampling.LANCZOS, Resampling.BICUBIC, Resampling.BILINEAR
_PILLOW = [*_COMMONEST, *sorted({*Resampling} - {*_COMMONEST, Resampling.NEAREST})]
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
    image = Image.frombytes("RGB" if pixels.shape[2] == 3 else "RGBa", pixels.shape[1::-1], pixels.data)
    yield from (partial(_rows, image, size, filter) for filter in _PILLOW)
    if size[0] * size[1] < image.width * image.height:
        yield from (_whole(pixels, size, filter) for filter in _OPENCV)
        yield lambda rows: _soften(_rows(image, size, Resampling.BICUBIC, rows))
    else:
        yield from (_whole(pixels, size, filter) for filter in _OPENCV[2:])
        yield partial(
            _rows, Image.frombytes(image.mode, image.size, _soften(pixels).data), size, Resampling.BICUBIC
        )
    yield np.asarray(image.resize(size, Resampling.NEAREST)).__getitem__
    yield _whole(pixels, size, cv2.INTER_NEAREST)


def _rows(image: Image.Image, size: tuple[int, int], filter: Resampling, rows: slice) -> Pixels:
    top, bottom, _ = rows.indices(size[1])
    box = 0, top * image.height / size[1], image.width, bottom * image.height / size[1]
    return np.asarray(image.resize((size[0], bottom - top), filter, box))


def _whole(pixels: Pixels, size: tuple[int, int], filter: int) -> Resized:
    return np.asarray(cv2.resize(pixels, size, interpolation=filter), np.uint8).__getitem__


def _soften(pixels: Pixels) -> Pixels:
    return np.asarray(cv2.sepFilter2D(pixels, -1, _MITCHELL, _MITCHELL))
