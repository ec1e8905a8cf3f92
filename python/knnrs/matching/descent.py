"""Which of two pictures was made from the other.

Passing the reproduction test does not show that: a fine copy of a coarse JPEG gives that JPEG again, and an
enlarged or sharpened version nearly gives its original. A keeper has to hold something that the file lacks.
"""

import math
from enum import IntEnum
from itertools import islice

import cv2
import numpy as np

from knnrs.images.encoding import sampled_rows
from knnrs.images.resizers import detailed_rows, resized_versions
from knnrs.images.samples import as_stored
from knnrs.matching import thresholds
from knnrs.matching.lazy_image import LazyImage
from knnrs.matching.reproduction import Reproduction, reproduce


class Proof(IntEnum):
    """How surely one picture can stand in for another."""

    NONE, WITHIN_TOLERANCE, EXACT = range(3)


def reproduces(a: LazyImage, b: LazyImage) -> tuple[Proof, Proof]:
    """Whether `a` can stand in for `b`, and `b` for `a`. Both can only if each gives the other exactly."""
    if math.prod(a.size) < math.prod(b.size):
        return reproduces(b, a)[::-1]
    # Lossless files of one size must be equal, so those that plainly are not need not be read.
    must_be_equal = a.is_plain_lossless and b.is_plain_lossless and a.size == b.size
    if must_be_equal and cv2.norm(a.tiny_image, b.tiny_image, cv2.NORM_INF) > thresholds.ROUNDING:
        return Proof.NONE, Proof.NONE
    forth = reproduce(a, b)
    # An exact reduction of a picture that shows nothing of the JPEG's lattice needs no costly enlargement.
    if (
        forth.miss == 0
        and a.size != b.size
        and 0 < abs(forth.lattice.near - 0.5) < thresholds.INHERITED_SHARE
    ):
        return Proof.EXACT, Proof.NONE
    back = reproduce(b, a)
    # Blank pictures give each other at any size, and their shape is all that they have.
    if forth.miss == back.miss == 0 and a.size[0] * b.size[1] != a.size[1] * b.size[0]:
        return Proof.NONE, Proof.NONE
    return _proof(a, b, forth, back), _proof(b, a, back, forth)


def _proof(keeper: LazyImage, file: LazyImage, test: Reproduction, reverse: Reproduction) -> Proof:
    return Proof(1 + (test.miss == 0)) if _is_source(keeper, file, test, reverse) else Proof.NONE


def _is_source(keeper: LazyImage, file: LazyImage, test: Reproduction, reverse: Reproduction) -> bool:
    """In doubt, False. The lattice is the surest sign, then an exact result, then what filters explain."""
    inherited = max(test.lattice.near, 0.5) - max(reverse.lattice.near, 0.5)
    if not test.passed or abs(inherited) > thresholds.INHERITED_SHARE:
        return test.passed and inherited < 0
    if test.miss == 0 or reverse.miss == 0:
        return test.miss == 0
    # A miss that includes a codec's whole error does not compare with one that does not.
    if not file.encoding.lossy_bytes or not keeper.encoding.tables:
        resaved = keeper.size == file.size and file.encoding.tables
        lead = thresholds.CLEAR_LEAD if reverse.passed or resaved else 1 / thresholds.CLEAR_LEAD
        if lead * test.miss > reverse.miss:
            return False
        if resaved and keeper.encoding.tables:
            return True
    if keeper.samples is None or keeper.encoding.indices:
        return False  # Ink and palettes add errors that would pass for detail.
    if reverse.passed and keeper.size == file.size and test.lattice.outside > thresholds.OUTSIDE_SHARE:
        return False
    if file.encoding.lossy_bytes and keeper.size == file.size and not _differs_in_detail(keeper, file):
        return False
    return math.prod(keeper.size) < math.prod(file.size) or _holds_more(keeper, file, test.miss)


def _differs_in_detail(keeper: LazyImage, file: LazyImage) -> bool:
    """A codec loses most where there is detail. Noise that was added afterwards is the same all over."""
    if keeper.encoding.tables:  # A JPEG's own errors lie in the detail too.
        own, other = (as_stored(each.pixels(), keeper.encoding.orientation) for each in (keeper, file))
        rows = sampled_rows(own)
        if keeper.encoding.lattice_fit(own[rows], other[rows]).bell_shaped < thresholds.BELL_SHARE:
            return False
    fine, coarse = (cv2.cvtColor(each.pixels(), cv2.COLOR_RGB2GRAY) for each in (keeper, file))
    # At half the size, little is left of the keeper's own rounding.
    gaps = cv2.pyrDown(cv2.subtract(fine, coarse, dtype=cv2.CV_32F))
    detail = cv2.pyrDown(cv2.blur(cv2.absdiff(coarse, cv2.blur(coarse, (3, 3))).astype(np.float32), (5, 5)))
    flat, *_, detailed = np.array_split(np.square(gaps).ravel()[np.argsort(detail, axis=None)], 5)
    return not len(detailed) or bool(detailed.mean() > thresholds.DETAIL_LOSS * flat.mean())


def _holds_more(keeper: LazyImage, file: LazyImage, miss: float) -> bool:
    """Whether the keeper's brightness is more than the best mixture of filters makes of the file's."""
    own, source = (as_stored(each.pixels(), keeper.encoding.orientation) for each in (keeper, file))
    rows = detailed_rows(own)
    versions = [resized(rows) for resized in islice(resized_versions(source, own.shape[1::-1]), 5)]
    blurred = [cv2.GaussianBlur(versions[0], (0, 0), sigma) for sigma in (0.5, 1, 2)]
    greys = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY).ravel() for each in (own[rows], *versions, *blurred)]
    target, basis = greys[0].astype(float), np.c_[*greys[1:], np.ones(len(greys[0]))]
    predicted = np.einsum("ij,jk->i", basis, cv2.solve(basis, target[:, None], flags=cv2.DECOMP_SVD)[1])
    residual, unfiltered = (np.mean((each - target) ** 2) for each in (predicted, basis[:, 0]))
    if not keeper.encoding.tables:
        return bool(residual > max(miss / thresholds.CLEAR_LEAD, thresholds.ROUNDING))
    grey = cv2.convertScaleAbs(predicted.clip(0).reshape(own[rows].shape[:2]))
    near, outside, _ = keeper.encoding.lattice_fit(own[rows], np.dstack([grey] * 3))
    strays = outside > thresholds.OUTSIDE_SHARE and thresholds.CLEAR_LEAD * residual > unfiltered
    strays &= keeper.size == file.size or residual > thresholds.CLEAR_LEAD * miss
    return bool(strays or abs(near - 0.5) > thresholds.INHERITED_SHARE)
