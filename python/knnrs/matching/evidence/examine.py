"""The rules that lead from two pictures to a kind, the cheap ones first. In doubt they say `similar`."""

import numpy as np
from numpy.typing import NDArray

from knnrs.features.tiny_image import look_alike, resemblance
from knnrs.matching.alignment import Alignment, Matrix, align
from knnrs.matching.evidence import geometry
from knnrs.matching.evidence.confirm import RICH_INLIERS, NoCopy, confirm
from knnrs.matching.evidence.exhibit import Exhibit
from knnrs.matching.evidence.findings import IDENTICAL, NO_POINTS, UNRELATED, Findings

_RELATED_INLIERS = 10


def examine(a: Exhibit, b: Exhibit, *, quick: bool = False) -> Findings:
    """Compares two pictures. The order of the arguments changes nothing but the direction of the result.

    `quick` saves time, and may call faintly similar pictures unrelated.
    """
    if a.digest == b.digest:
        return IDENTICAL
    if a.digest > b.digest:
        return examine(b, a, quick=quick).swapped()

    alignment = align(a.features, b.features, quick=quick)
    points = alignment.points if alignment else NO_POINTS
    edit = None
    if alignment:
        edit = geometry.editing_transform(alignment, a.size, b.size, _sift_pixel(a, b, alignment))
    guesses = [] if edit is None else [(edit, points)]
    # Too few keypoints, or a repeating pattern, hide a plain resized copy from the alignment.
    if look_alike(a.tiny_image, b.tiny_image) and not _rules_out_resizing(a, b, alignment):
        guesses.append((geometry.resizing(a.size, b.size), NO_POINTS))

    objections = []
    for transform, support in guesses:
        try:
            return confirm(a, b, transform, support)
        except NoCopy as objection:
            objections.append(str(objection))
    if alignment is None or alignment.inliers < _RELATED_INLIERS:
        return UNRELATED
    if edit is None:
        return Findings("similar", alignment.transform, points, objection="another viewpoint")
    if _only_trimmings(a, b, edit, points):
        return UNRELATED
    return Findings("similar", alignment.transform, points, objection=objections[0])


def _rules_out_resizing(a: Exhibit, b: Exhibit, alignment: Alignment | None) -> bool:
    """Whether the alignment is sure and close to a resize, so that a second try would see the same."""
    if alignment is None or alignment.inliers < RICH_INLIERS:
        return False
    return geometry.gap(alignment.transform, geometry.resizing(a.size, b.size), a.size) < max(b.size) / 20


def _only_trimmings(a: Exhibit, b: Exhibit, transform: Matrix, points: NDArray[np.float32]) -> bool:
    """Whether all that matches is a logo, a caption or a frame, in the same place on different pictures."""
    if geometry.gap(transform, geometry.resizing(a.size, b.size), a.size) < b.preview_step:
        return resemblance(a.tiny_image, b.tiny_image) < 0.6
    places = points / (a.size, b.size)
    in_the_middle = (np.abs(places - 0.5) < 0.3).all(axis=2).mean(axis=0)
    drift = np.abs(np.median(places[:, 0] - places[:, 1], axis=0))
    return bool(in_the_middle.max() < 0.05 and drift.max() < 0.05)


def _sift_pixel(a: Exhibit, b: Exhibit, alignment: Alignment) -> float:
    """The length in `b` of a pixel of the coarser of the two pictures that SIFT saw."""
    spreads = np.sqrt(alignment.points.var(axis=0).sum(axis=1))
    return max(b.preview_step, a.preview_step * float(spreads[1] / max(spreads[0], 1e-6)))
