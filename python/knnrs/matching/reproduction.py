"""The reproduction test: can a file be made from another by resizing and encoding alone?

The keeper is resized with the filter that fits best, and encoded as the file is. In every 8 x 8 block, the
file may differ from the resized keeper by as much as that encoding does. The rest is the block's excess.
"""

import math
from collections.abc import Iterable
from itertools import chain
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.images.encoding import BLOCK, Encoding, LatticeFit, Pixels, jpeg_of_equal_error, webps_of_length
from knnrs.images.resizers import detailed_rows, resize_like
from knnrs.images.samples import as_stored, premultiplied, same_samples
from knnrs.matching import thresholds
from knnrs.matching.lazy_image import LazyImage

_BAND_PIXELS = 1 << 15  # So many floats at a time fit the cache.
_STROKE_SIGMA = 0.8  # This blur leaves the stroke of a tiny digit, and takes out most ringing.
_MARK_PIXELS = 200  # Those of a few such digits.
_EDGE = cv2.BORDER_REFLECT


class Reproduction(NamedTuple):
    """The test in one direction. `miss` is the mean squared difference between the result and the file."""

    passed: bool = False
    miss: float = math.inf
    lattice: LatticeFit = LatticeFit()


def reproduce(keeper: LazyImage, file: LazyImage) -> Reproduction:
    encoding, own, source = file.encoding, file.samples, keeper.samples
    if own is None or encoding.indices not in (None, keeper.encoding.indices):
        return Reproduction()
    if source is not None and same_samples(source, own):
        return Reproduction(True, 0, LatticeFit(near=1) if encoding.tables else LatticeFit())
    # Two shots of a burst differ by less than WebP or HEIF lose, but a copy would differ in length too.
    shorter, longer = sorted((keeper.encoding.lossy_bytes, encoding.lossy_bytes))
    if own.dtype != np.uint8 or (keeper.size == file.size and longer < thresholds.RATE_EXCESS * shorter):
        return Reproduction()
    # A copy may have kept the keeper's colour profile, dropped it, or been converted to sRGB.
    if source is not None and source.dtype == np.uint8:
        test = _reproduce(source, own, encoding)
        if test.passed or keeper.encoding.profile in (None, encoding.profile):
            return test
    return _reproduce(keeper.pixels(), own, encoding)


def _reproduce(source: Pixels, own: Pixels, encoding: Encoding) -> Reproduction:
    if source.shape[:2] == own.shape[:2] and not encoding.is_lossy:
        return Reproduction(True, 0) if same_samples(source, own) else Reproduction()
    source, own = (as_stored(premultiplied(samples), encoding.orientation) for samples in (source, own))
    if source.shape[2] != own.shape[2]:
        return Reproduction()
    rows = detailed_rows(own)
    resize = resize_like(source, own, rows, encoding)
    lattice, reduced = encoding.lattice_fit(own[rows], resize(rows)), source.size > own.size
    if lattice.outside > lattice.near and not reduced:
        return Reproduction(lattice=lattice)  # Most pairs fail on those few rows already.
    resized = resize(slice(None))
    encoded = encoding.round_trip(resized)
    miss = cv2.norm(own, encoded, cv2.NORM_L2SQR) / own.size
    versions: Iterable[Pixels] = [encoded]
    if miss and encoding.lossy_bytes:
        encoded, length = jpeg_of_equal_error(resized, own)
        # The real codec is several times slower, so it comes second.
        versions = chain(
            [encoded], webps_of_length(resized, encoding.lossy_bytes) if encoding.is_webp else ()
        )
        if encoding.lossy_bytes > thresholds.RATE_EXCESS * length:
            return Reproduction(False, miss, lattice)
    passed = miss == 0 or any(_within_tolerance([own, resized, each], encoding, reduced) for each in versions)
    return Reproduction(passed, miss, lattice)


def _within_tolerance(pictures: list[Pixels], encoding: Encoding, reduced: bool) -> bool:
    """`pictures` are the file, the resized keeper, and that once encoded."""
    if encoding.lossy_bytes and _has_lone_peak(*pictures):
        return False
    height, width = pictures[0].shape[:2]
    band = max(_BAND_PIXELS // width // BLOCK, 2) * BLOCK
    bands = ([each[top : top + band] for each in pictures] for top in range(0, height, band))
    statistics = np.hstack([_block_statistics(rows, encoding) for rows in bands])
    error, encoding_error, miss, *details, bias, encoding_bias = statistics
    detail = np.minimum(*details)  # A mark that only one of them has must not pass for detail.
    inexact = [each.any(axis=2).sum() / max(detail.any(axis=2).sum(), 1) for each in (error, miss)]
    if any(0 < share <= thresholds.PATCH_SHARE for share in inexact):
        return False

    share = thresholds.MODEL_ERROR
    if encoding.lossy_bytes:  # A JPEG only stands in for the codec, whose errors fall a little differently.
        encoding_error, share = cv2.dilate(encoding_error, np.ones((3, 3), np.uint8)), 2 * share
    excess = np.maximum(np.sqrt(error) - np.sqrt(encoding_error), 0)
    # Rounding and an untried filter err all over, so they are allowed for only as far as the pair shows them.
    levels = np.count_nonzero(cv2.calcHist([pictures[0].reshape(height, -1)], [0], None, [256], [0, 256]))
    rounding = min((levels if encoding.tables or inexact[0] > 0.5 else 1) / thresholds.FULL_RANGE, 1)
    detail = np.sqrt(cv2.blur(detail, (3, 3)).clip(0))
    typical = (excess * detail).sum() / max(np.square(detail).sum(), 1)
    of_detail = min(thresholds.CLEAR_LEAD * typical, thresholds.MODEL_ERROR) * reduced
    tolerance = thresholds.ROUNDING * rounding + share * np.sqrt(encoding_error) + of_detail * detail
    tolerance[..., 1:3] *= thresholds.CHROMA_TOLERANCE if encoding.is_lossy else 1
    excess /= tolerance
    most = thresholds.REDUCED_MEAN_EXCESS if reduced else thresholds.MEAN_EXCESS
    # Encoding keeps the mean of a larger area, and a change of tone does not.
    bias, encoding_bias, tolerance = (cv2.blur(each, (5, 5)) for each in (bias, encoding_bias, tolerance))
    unbiased = (np.abs(bias) - np.abs(encoding_bias) <= tolerance).all()
    return bool(unbiased and excess.max() <= thresholds.BLOCK_EXCESS and excess.mean((0, 1)).max() <= most)


def _has_lone_peak(own: Pixels, resized: Pixels, encoded: Pixels) -> bool:
    """A codec errs alike in many places, so one worse place is a change, even if small beside its block."""
    ours, theirs, source = (cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (own, encoded, resized))
    errors, encoding_errors = (
        np.abs(cv2.GaussianBlur(cv2.subtract(each, source, dtype=cv2.CV_32F), (5, 5), _STROKE_SIGMA))
        for each in (ours, theirs)
    )
    peak = errors.max()
    is_lone = np.count_nonzero(errors > peak / thresholds.PEAK_EXCESS) < _MARK_PIXELS
    return bool(
        is_lone and peak > (1 + thresholds.MODEL_ERROR) * encoding_errors.max() + thresholds.PEAK_LEVELS
    )


def _block_statistics(pictures: list[Pixels], encoding: Encoding) -> NDArray[Any]:
    """Five mean squares and two means for each block and channel, as `_within_tolerance` names them."""
    below, beside = (-side % BLOCK for side in pictures[0].shape[:2])
    own, resized, encoded = (cv2.copyMakeBorder(each, 0, below, 0, beside, _EDGE) for each in pictures)
    for each in (own, resized, encoded) if encoding.is_lossy else ():
        each[..., :3] = cv2.cvtColor(each, cv2.COLOR_RGB2YCrCb)
    details = [(each, cv2.blur(each, (3, 3))) for each in (own, resized)]
    pairs = (own, resized), (encoded, resized), (own, encoded), *details
    gaps = [cv2.subtract(*pair, dtype=cv2.CV_32F) for pair in pairs]
    if encoding.lossy_bytes:  # Two codecs' errors differ most in the finest grain, and a mark is coarser.
        gaps[:2] = (cv2.blur(gap, (3, 3)) for gap in gaps[:2])
    size = own.shape[1] // BLOCK, own.shape[0] // BLOCK
    planes = *map(np.square, gaps), *gaps[:2]
    return np.stack([cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in planes])
