"""Which of two versions of a picture to keep, if one of them makes the other needless."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

import numpy as np

from knnrs.matching.alignment import Matrix
from knnrs.matching.evidence import geometry
from knnrs.matching.evidence.enlargement import measure_surplus
from knnrs.matching.evidence.exhibit import Exhibit
from knnrs.matching.evidence.findings import Findings
from knnrs.matching.evidence.lineage import detail_counts, find_parent
from knnrs.matching.evidence.surround import Surround

# A version with this share of another's resolution still holds what the other shows.
_NEARLY_AS_FINE = 0.8
_LEAST_SHARE = 0.08


class Merit(Enum):
    """Why one version is the better, the weightiest first."""

    FRAMES = "has more frames or pages"
    WHOLE = "shows the whole picture"
    UNMARKED = "has no caption or frame"
    RESOLUTION = "has the highest resolution"
    UNENLARGED = "is not an enlargement"
    COLOR = "is in colour"
    TRANSPARENCY = "keeps its transparency"
    TONES = "keeps more of the tones"
    GENERATION = "is the least recompressed"
    CAMERA = "has the camera's metadata"
    DEPTH = "has the most bits a sample"
    DETAIL = "has the finest detail"


class Ruling(NamedTuple):
    """The outcome for two pictures.

    Attributes:
        replaces: for each, whether it holds everything of worth that the other does.
        better: 0 or 1, with its `merit`. None if there is nothing to choose between them.
    """

    replaces: tuple[bool, bool] = (False, False)
    better: int | None = None
    merit: Merit | None = None


def rule(a: Exhibit, b: Exhibit, findings: Findings) -> Ruling:
    if findings.kind not in ("copy", "edited") or findings.transform is None:
        return Ruling()
    enlarged = _is_enlargement(a, b, findings.transform, findings.kind == "copy")
    replaces = _replaces(a, b, findings, enlarged), _replaces(b, a, findings.swapped(), enlarged)
    if not any(replaces):
        return Ruling()
    for merit, lead in _leads(a, b, findings, findings.transform, enlarged):
        if lead:
            better = int(lead < 0)
            if replaces[better]:
                return Ruling(replaces, better, merit)
            return Ruling(replaces, 1 - better, Merit.FRAMES) if (a, b)[1 - better].frames > 1 else Ruling()
    return Ruling(replaces)


def _replaces(kept: Exhibit, extra: Exhibit, findings: Findings, enlarged: bool) -> bool:
    assert findings.transform is not None
    ours, theirs = findings.sides
    inner, outer = sorted(geometry.shares(findings.transform, kept.size, extra.size))
    return (
        extra.frames == 1
        and theirs.surround in (Surround.NONE, Surround.BLANK, Surround.INTERFACE)
        and ours.surround is not Surround.OTHER
        and not ours.captioned
        and not (ours.tone and ours.tone.monochrome)
        and inner >= _LEAST_SHARE * outer
        and (enlarged or geometry.scale_of(findings.transform) * _NEARLY_AS_FINE <= 1)
        and (kept.header.format != "GIF" or extra.header.format in ("GIF", "PNG"))
    )


def _is_enlargement(a: Exhibit, b: Exhibit, transform: Matrix, whole: bool) -> bool:
    """Whether the one with clearly more pixels to the scene has nothing more to show for them."""
    if geometry.scale_of(transform) < 1:
        a, b, transform = b, a, np.linalg.inv(transform)
    if not 1 / _NEARLY_AS_FINE < geometry.scale_of(transform) < 5 or (
        b.header.exposure and not a.header.exposure
    ):
        return False
    surplus = measure_surplus(a, b, transform)
    # Between whole copies this decides the keeper, so it takes proof.
    return surplus.is_interpolated or (surplus.is_slight and not whole)


def _leads(
    a: Exhibit, b: Exhibit, findings: Findings, transform: Matrix, enlarged: bool
) -> Iterator[tuple[Merit, float]]:
    """For each merit in turn: above zero if `a` has it, below if `b` has. The costly ones come last."""
    first, second = findings.sides
    yield Merit.WHOLE, (first.surround is Surround.SCENE) - (second.surround is Surround.SCENE)
    yield Merit.UNMARKED, second.is_marked - first.is_marked
    scale = geometry.scale_of(transform)
    if enlarged:
        yield Merit.UNENLARGED, scale - 1
    yield Merit.RESOLUTION, _clear_lead(1, scale, 1.01)
    if first.tone and second.tone:
        yield Merit.COLOR, second.tone.monochrome - first.tone.monochrome
        yield Merit.TONES, _clear_lead(second.tone.clipped + 0.05, first.tone.clipped + 0.05, 1.5)
    yield Merit.TRANSPARENCY, a.header.transparent - b.header.transparent
    yield Merit.TONES, (b.header.format == "GIF") - (a.header.format == "GIF")
    if findings.kind == "copy":
        parent = find_parent(a, b, transform, retoned=first.tone is not None)
        yield Merit.GENERATION, 0 if parent is None else 0.5 - parent
    yield Merit.CAMERA, bool(a.header.exposure) - bool(b.header.exposure)
    yield Merit.DEPTH, a.header.bits - b.header.bits
    if first.tone and second.tone and findings.retoned:
        yield Merit.TONES, _clear_lead(second.tone.clipped + 0.002, first.tone.clipped + 0.002, 1.5)
        yield Merit.TONES, _clear_lead(first.tone.contrast, second.tone.contrast, 1.1)
    if findings.kind == "copy":
        counts = detail_counts(a, b, transform)
        richer, poorer = (a, b) if counts[0] > counts[1] else (b, a)
        # A filter or a finer quantiser raises the count too, though by less than real damage lowers it.
        finer = max(1, (poorer.header.coarseness + 0.05) / (richer.header.coarseness + 0.05))
        filtered = first.sharper or second.sharper or findings.retoned
        yield Merit.DETAIL, _clear_lead(*counts, 1.5 if filtered else min(1.05 * finer**0.35, 1.5))
    yield Merit.GENERATION, (a.header.coarseness == 0) - (b.header.coarseness == 0)
    if a.header.format == b.header.format and a.header.format in ("WEBP", "AVIF", "HEIF"):
        yield Merit.GENERATION, _clear_lead(a.header.size, b.header.size, 1.1)


def _clear_lead(first: float, second: float, factor: float) -> float:
    return float(np.sign(first - second)) if max(first, second) > factor * min(first, second) else 0
