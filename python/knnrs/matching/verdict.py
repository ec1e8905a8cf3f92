"""From two pictures to a verdict: the reproduction test for a copy, and then the unchanged area."""

from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.features.tiny_image import tiny_distance
from knnrs.matching import geometry, thresholds
from knnrs.matching.alignment import Alignment, align
from knnrs.matching.change_mask import measure_agreement
from knnrs.matching.descent import Proof, reproduces
from knnrs.matching.edits import Overlap, describe_edit, describe_move
from knnrs.matching.geometry import Matrix, Polygon, Size, project
from knnrs.matching.lazy_image import LazyImage
from knnrs.matching.registration import register

Verdict = Literal["identical", "copy", "edited", "similar", "unrelated"]
VERSIONS: frozenset[Verdict] = frozenset(("copy", "edited"))
EVERY_KIND: frozenset[Verdict] = VERSIONS | {"similar"}
_NO_POINTS = np.empty((0, 2, 2), np.float32)


class MatchResult(NamedTuple):
    """What came of a pair. `transform` and `points` are those of an `Alignment`."""

    kind: Verdict
    transform: Matrix | None
    points: NDArray[np.float32]
    words: Sequence[str]  # How the second picture differs from the first, and the first from the second.
    fuller: int = 0  # 1 if the first seems to be the fuller version, and -1 if the second does.
    changed: Sequence[Polygon] = ()  # The corners, in the second picture, of each region that differs.
    reproduces: tuple[Proof, Proof] = (Proof.NONE, Proof.NONE)  # Whether each can stand in for the other.

    @classmethod
    def of_copy(cls, first: Size, second: Size) -> "MatchResult":
        moves = geometry.resizing(first, second), geometry.resizing(second, first)
        words = [", ".join(describe_move(move)) or "saved again" for move in moves]
        return cls("copy", moves[0], _NO_POINTS, words)

    def among(self, kinds: Collection[Verdict]) -> "MatchResult":
        """Similar pairs can outnumber the pictures, so their matched points are held only if asked for."""
        return UNRELATED if self.kind == "similar" and "similar" not in kinds else self

    def swapped(self) -> "MatchResult":
        if self.transform is None:
            return self
        back = np.linalg.inv(self.transform)
        edit = self.words[::-1], -self.fuller, [project(back, box) for box in self.changed]
        return MatchResult(self.kind, back, self.points[:, ::-1], *edit, self.reproduces[::-1])


IDENTICAL = MatchResult(
    "identical", np.eye(3), _NO_POINTS, ["the same bytes"] * 2, reproduces=(Proof.EXACT, Proof.EXACT)
)
UNRELATED = MatchResult("unrelated", None, _NO_POINTS, ["nothing in common"] * 2)


def match_pair(
    a: LazyImage, b: LazyImage, *, quick: bool = False, kinds: Collection[Verdict] = EVERY_KIND
) -> MatchResult:
    """The order of the pictures changes nothing but the direction of the result.

    `quick` may miss faint resemblances. Of the tests for "copy" and for "edited", only `kinds` are made.
    The second may end in "similar", which counts as unrelated unless it is among them too.
    """
    return _match_pair(a, b, quick, kinds).among(kinds)


def _match_pair(a: LazyImage, b: LazyImage, quick: bool, kinds: Collection[Verdict]) -> MatchResult:
    if a.digest == b.digest:
        return IDENTICAL
    if a.order > b.order:
        return _match_pair(b, a, quick, kinds).swapped()
    distance = tiny_distance(a.tiny_image, b.tiny_image)
    alike = distance < thresholds.ALIKE_DISTANCE
    if not alike and "edited" not in kinds:
        return UNRELATED
    alignment = align(a.features, b.features, quick=quick)
    points = alignment.points if alignment else _NO_POINTS
    sure, whole = len(points) >= thresholds.RELATED_INLIERS, geometry.resizing(a.size, b.size)
    may_be_copy = "copy" in kinds and alike and (not sure or _fits(a, b, whole, points))
    if may_be_copy and any(able := reproduces(a, b)):
        copy = MatchResult.of_copy(a.size, b.size)
        return copy._replace(points=points, reproduces=able, fuller=bool(able[0]) - bool(able[1]))
    if "edited" not in kinds:
        return UNRELATED
    result = _relate(a, b, alignment) if alignment else UNRELATED
    if result is UNRELATED and sure and alignment and alignment.mirrored:  # Only a part may be mirrored.
        straight = align(a.features, b.features, mirrored=False)
        return _relate(a, b, straight) if straight else UNRELATED
    # Too few keypoints, or a repeating pattern, hide a change of the whole picture from the alignment.
    # An icon has no keypoints and is little more than its tiny image, so that must be clearly alike.
    lead = 1 if len(a.features) or len(b.features) else thresholds.CLEAR_LEAD
    if result is UNRELATED and not sure and lead * distance < thresholds.ALIKE_DISTANCE:
        return _relate(a, b, Alignment(whole, False, _NO_POINTS))
    return result


def _relate(a: LazyImage, b: LazyImage, alignment: Alignment) -> MatchResult:
    affine, points = alignment.transform, alignment.points

    def similar(words: str) -> MatchResult:
        sure = len(points) >= thresholds.RELATED_INLIERS
        return MatchResult("similar", alignment.transform, points, [words] * 2) if sure else UNRELATED

    if affine[2, :2].any():
        fit, _ = cv2.estimateAffine2D(points[:, 0].copy(), points[:, 1].copy(), method=cv2.LMEDS)
        affine = np.vstack([affine[:2] if fit is None else fit, (0, 0, 1)])
    if not (_fits(a, b, affine, points) and min(geometry.shares(affine, a.size, b.size))):
        return similar("another viewpoint")
    registration = register(a, b, affine, points[:, 1])
    agreement = measure_agreement(registration)
    if agreement.correlated < thresholds.CORRELATED_SHARE and len(points):
        # A pasted logo or frame matches exactly, and a scene with depth does not.
        places = project(np.linalg.inv(registration.to_second), points[:, 1]) / registration.valid.shape[::-1]
        cells = (places[:, ::-1].clip(0, 0.999) * agreement.still.shape).astype(int)
        return UNRELATED if np.median(agreement.still[*cells.T]) else similar("another viewpoint")
    if agreement.correlated < thresholds.CORRELATED_SHARE or agreement.unchanged < thresholds.UNCHANGED_SHARE:
        return similar("parts of the picture differ")
    # A camera that moves or zooms loses some of the view and gains view or detail, as an edit seldom does.
    overlap, scale = Overlap.of(a, b, registration.transform), round(geometry.scale_of(affine), 1)
    each_has_more = (overlap.shares[0] < 1 or scale < 1) and (overlap.shares[1] < 1 or scale > 1)
    moved = each_has_more and not any(overlap.framed) and not alignment.mirrored
    # A reduced version and a crop look like a zoom too, so there only the cells that are displaced count.
    differing = (1 if max(overlap.shares) < 1 else agreement.correlated) - agreement.unchanged
    if moved and thresholds.CLEAR_LEAD * differing > 1 - thresholds.UNCHANGED_SHARE:
        return similar("the framing has moved")
    if a.metadata.is_other_exposure(b.metadata):
        return similar("the camera recorded two exposures")
    return MatchResult("edited", registration.transform, points, *describe_edit(registration, overlap))


def _fits(a: LazyImage, b: LazyImage, affine: Matrix, points: NDArray[np.float32]) -> bool:
    pixel = max(b.sift_pixel, a.sift_pixel * geometry.scale_of(affine))
    misses = np.hypot(*(points[:, 0] @ affine[:2, :2].T + affine[:2, 2] - points[:, 1]).T)
    return bool(2 * np.count_nonzero(misses > thresholds.KEYPOINT_ERROR * pixel) <= len(points))
