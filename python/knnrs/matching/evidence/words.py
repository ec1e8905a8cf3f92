"""Says how the second picture of a pair differs from the first."""

from collections.abc import Iterator

from knnrs.matching.alignment import Matrix
from knnrs.matching.evidence import geometry
from knnrs.matching.evidence.findings import Findings, Side
from knnrs.matching.evidence.geometry import Size
from knnrs.matching.evidence.surround import Surround

_SURROUNDINGS = {
    Surround.BLANK: ("with a border", "without the border"),
    Surround.INTERFACE: ("inside a screenshot", "without the screenshot around it"),
    Surround.OTHER: ("inside another picture", "without the picture around it"),
}


def describe(findings: Findings, first: Size, second: Size) -> str:
    """For example "cropped to 25%, mirrored"."""
    if findings.kind == "identical":
        return "the same bytes"
    if findings.transform is None:
        return "nothing in common"
    if findings.kind == "similar":
        return findings.objection
    words = [*_framing(findings.sides, findings.transform, (first, second)), *_moves(findings.transform)]
    # Any resampling changes the sharpness a little, which is not worth a word.
    if not words and any(side.sharper for side in findings.sides):
        words.append("softer" if findings.sides[0].sharper else "sharper")
    words += _tones(*findings.sides, findings.retoned)
    return ", ".join(words) or "saved again"


def _framing(sides: tuple[Side, Side], transform: Matrix, sizes: tuple[Size, Size]) -> Iterator[str]:
    first, second = sides
    if first.surround is Surround.SCENE:
        yield f"cropped to {min(geometry.shares(transform, *sizes)[0], 0.99):.0%}"
    if second.surround is Surround.SCENE:
        yield f"shows {max(1 / geometry.shares(transform, *sizes)[1] - 1, 0.01):.0%} more"
    if first.surround in _SURROUNDINGS:
        yield _SURROUNDINGS[first.surround][1]
    if second.surround in _SURROUNDINGS:
        yield _SURROUNDINGS[second.surround][0]
    if first.captioned or second.captioned:
        yield "captioned" if second.captioned else "without the caption"


def _moves(transform: Matrix) -> Iterator[str]:
    scale, angle = geometry.scale_of(transform), round(geometry.rotation_of(transform))
    if abs(scale - 1) > 0.01:
        yield f"{'reduced' if scale < 1 else 'enlarged'} to {scale:.0%}"
    if geometry.stretch_of(transform) > 1.03:
        yield "stretched"
    if geometry.is_mirrored(transform):
        yield "flipped upside down" if abs(angle) == 180 else "mirrored"
        angle *= abs(angle) != 180
    if abs(angle) == 180:
        yield "turned 180°"
    elif angle:
        yield f"turned {abs(angle)}° {'right' if angle > 0 else 'left'}"


def _tones(first: Side, second: Side, retoned: bool) -> Iterator[str]:
    if not (first.tone and second.tone):
        return
    gain = second.tone.brightness - first.tone.brightness
    if first.tone.monochrome or second.tone.monochrome:
        yield "monochrome" if second.tone.monochrome else "in colour"
    elif retoned:
        yield "re-toned" if abs(gain) < 8 else "brighter" if gain > 0 else "darker"
