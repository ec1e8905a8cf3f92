"""Puts one guess, that a transform makes one picture from the other, to the test of the pixels."""

import numpy as np
from numpy.typing import NDArray

from knnrs.images.decode import SHARED_PIXELS
from knnrs.matching.alignment import Matrix
from knnrs.matching.evidence import geometry
from knnrs.matching.evidence.captions import is_captioned
from knnrs.matching.evidence.difference import Difference, find_difference, has_other_grain
from knnrs.matching.evidence.exhibit import Exhibit
from knnrs.matching.evidence.findings import Findings, Side
from knnrs.matching.evidence.overlay import Overlay, superimpose
from knnrs.matching.evidence.support import supported_share
from knnrs.matching.evidence.surround import Surround, find_surround
from knnrs.matching.evidence.texture import spread_over

CLOSE_PIXELS = 4_000_000
"""Pairs that agree at a glance are compared again at up to this size, where small print can be read."""
RICH_INLIERS = 30
"""With this many matches, pictures have detail enough to prove any edit."""

_LEAST_SHARE = 0.04
_MOVED = "the framing has moved"


class NoCopy(Exception):
    """The guess failed, for the reason given."""


def confirm(a: Exhibit, b: Exhibit, transform: Matrix, points: NDArray[np.float32]) -> Findings:
    """The findings for a copy or an edit. Raises `NoCopy` for anything else."""
    if geometry.scale_of(transform) > 1 + 1e-6:
        return confirm(b, a, np.linalg.inv(transform), points[:, ::-1]).swapped()
    _check_framing(a, b, transform, slack=3 * b.preview_step)
    well_matched = len(points) > 0.3 * min(len(a.features), len(b.features))
    if not well_matched and supported_share(a, b, transform) < 0.42:
        raise NoCopy("parts of the picture differ")
    if a.header.is_other_exposure(b.header):
        raise NoCopy("the camera recorded two exposures")

    coarseness = max(a.header.coarseness * geometry.scale_of(transform), b.header.coarseness)
    overlay, difference, captioned = _compare_pixels(a, b, transform, points, coarseness)
    transform = overlay.transform
    if difference.relative_error > 0.1:
        raise NoCopy("the details differ")
    if difference.retoning and not difference.retoning.hues_kept:
        raise NoCopy("the colours differ")
    unmoved = a.size == b.size and geometry.gap(transform, np.eye(3), a.size) < 1
    if unmoved and has_other_grain(overlay, coarseness):
        raise NoCopy("each has its own sensor noise")

    slack = 1.5 * overlay.step + 0.5
    _check_framing(a, b, transform, 0.6 + coarseness / 8 if a.size == b.size and overlay.step == 1 else slack)
    surrounds = _find_surrounds(a, b, transform, slack)
    whole = surrounds == (Surround.NONE, Surround.NONE) and not any(captioned)
    if len(points) < RICH_INLIERS:
        _check_plain_picture(a, b, transform, difference, whole, len(points))

    tone = difference.retoning
    first, second = (
        Side(surrounds[side], captioned[side], difference.sharper == side, tone.tones[side] if tone else None)
        for side in (0, 1)
    )
    retoned = tone is not None and difference.bias > 4
    return Findings("copy" if whole else "edited", transform, points, (first, second), retoned)


def _compare_pixels(
    a: Exhibit, b: Exhibit, transform: Matrix, points: NDArray[np.float32], coarseness: float
) -> tuple[Overlay, Difference, tuple[bool, bool]]:
    """Compares at a glance and then closely. Also says which picture has a caption, if either."""
    large = geometry.shares(transform, a.size, b.size)[1] * b.area > 1.2 * SHARED_PIXELS
    resized = geometry.scale_of(transform) < 0.98 and geometry.slant_of(transform) < 0.2 and a.size != b.size
    aliased = resized and b.texture.is_photograph
    for last, budget in ((not large, SHARED_PIXELS), (True, CLOSE_PIXELS)):
        overlay = superimpose(a, b, transform, points[:, 1], budget)
        if not overlay.valid.any():
            raise NoCopy("too little in common")
        transform = overlay.transform
        difference = find_difference(overlay, coarseness / overlay.step, aliased and overlay.step == 1)
        captioned = _find_caption(a, b, overlay, difference)
        if captioned and last:
            return overlay, difference, captioned
        # A small caption may be illegible at a glance, so a small change gets the close look too.
        if not captioned and (
            last or difference.changed.mean() > (0.03 if b.texture.is_pictorial else 0.003)
        ):
            break
    raise NoCopy("parts of the picture differ")


def _find_caption(
    a: Exhibit, b: Exhibit, overlay: Overlay, difference: Difference
) -> tuple[bool, bool] | None:
    """Which picture has a caption, if either. None if they differ in some other way."""
    if np.count_nonzero(difference.changed) < 3:
        return False, False
    spots = spread_over(difference.changed)
    samples = [pixels.reshape(-1, 3)[spots].astype(int) for pixels in overlay.pixels]
    clearest = np.abs(samples[0] - samples[1]).sum(axis=0).argmax()
    inks = [np.ascontiguousarray(pixels[..., clearest]) for pixels in overlay.pixels]
    first, second = (
        plain.is_pictorial
        and is_captioned(inks[side], inks[1 - side], difference.changed, labels=plain.flat.mean() < 0.05)
        for side, plain in enumerate((b.texture, a.texture))
    )
    return (first, second) if first != second else None


def _check_framing(a: Exhibit, b: Exhibit, transform: Matrix, slack: float) -> None:
    """Refuses a frame that slid or breathed: that is a camera in the hand, or a page that was scrolled."""
    shares = geometry.shares(transform, a.size, b.size)
    if min(shares) < _LEAST_SHARE or max(shares) < 0.3:
        raise NoCopy("too little in common")
    if sorted(a.size) != sorted(b.size) or geometry.is_mirrored(transform):
        return
    whole = geometry.frame_to_frame(transform, a.size, b.size)
    if geometry.gap(transform, whole, a.size) <= slack:
        return
    middle = np.append(geometry.corners(a.size).mean(axis=0), 1)
    scale, slant = geometry.scale_of(transform), geometry.slant_of(transform)
    rotated = np.abs((transform - whole) @ middle).max() <= max(slack, 1) and slant > 0.9
    # A crop that was enlarged to the old size is level. A second shot from closer up hardly ever is.
    cropped = scale < 0.95 and slant < 0.2
    if not (rotated or cropped):
        raise NoCopy(_MOVED)


def _find_surrounds(a: Exhibit, b: Exhibit, transform: Matrix, slack: float) -> tuple[Surround, Surround]:
    first, second = geometry.shares(transform, a.size, b.size)
    # No camera mirrors between two shots, so this is a slide that was scanned again from the back.
    if geometry.is_mirrored(transform) and 0.95 < min(first, second) <= max(first, second) < 0.995:
        return Surround.NONE, Surround.NONE
    surrounds = (
        find_surround(a, b, np.linalg.inv(transform), slack / geometry.scale_of(transform)),
        find_surround(b, a, transform, slack),
    )
    # When each shows as much that the other lacks, it is the camera that moved.
    if {*surrounds} <= {Surround.SCENE, Surround.OTHER} and 0.9 < first / second < 1.1:
        raise NoCopy(_MOVED)
    return surrounds


def _check_plain_picture(
    a: Exhibit, b: Exhibit, transform: Matrix, difference: Difference, whole: bool, inliers: int
) -> None:
    """Little detail proves little: any two skies are a change of tone apart, and two arrows a mirror."""
    if inliers and any(exhibit.texture.is_photograph for exhibit in (a, b)):
        return
    upright = not geometry.is_mirrored(transform) and abs(geometry.rotation_of(transform)) < 1
    if whole and upright:
        if min(len(a.features), len(b.features)) >= 3 * RICH_INLIERS and b.texture.is_pictorial:
            return
        stretched = abs(b.size[0] * a.size[1] - b.size[1] * a.size[0]) > 1.5 * max(a.size)
        busy = b.texture.busy.mean()
        # In the dark, a lamp that is a little sharper is all that tells two shots apart.
        refocused = a.size == b.size and difference.sharper is not None
        if (
            not (stretched or refocused)
            and difference.bias <= 2.5 + 3 * busy
            and difference.error <= 1.2 + 3 * busy
        ):
            return
    raise NoCopy("too little detail to be sure")
