"""Tells a caption that was put on a picture from a change in the scene itself.

Only what no scene does by itself counts: a flat bar or label with straight edges, or a line of lettering.
A sticker could as well be a bird that flew in, so it stays a difference.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.matching.evidence.median import median
from knnrs.matching.evidence.texture import Grey, Mask, local_contrast

_MOST_COVERED = 0.5
_SAME_LEVEL = 10
# Smoothing spreads a change this many pixels beyond its cause.
_SPILL = 12


def is_captioned(marked: Grey, plain: Grey, changed: Mask, *, labels: bool) -> bool:
    """Whether every change between one channel of two aligned pictures is a caption on `marked`.

    `labels` admits boxes of text, which on a screenshot would be new messages.
    """
    rest = changed.copy()
    covered = 0.0
    for turn in (np.asarray, np.transpose):
        for rows in _bars(turn(marked), turn(plain), turn(rest)):
            turn(rest)[rows] = False
            covered += (rows.stop - rows.start) / len(turn(rest))
    for rows in _runs(np.asarray(rest.any(axis=1)), bridge=2):
        columns = np.flatnonzero(rest[rows].any(axis=0))
        box = rows, slice(columns[0], columns[-1] + 1)
        labelled = labels and _is_label(marked[box], plain[box])
        if not (labelled or _is_lettering(marked[box], plain[box], rest[box])):
            return False
        covered += rest[box].size / rest.size
    return bool(covered <= _MOST_COVERED)


def _bars(marked: Grey, plain: Grey, changed: Mask) -> list[slice]:
    """Bands of one level from side to side, with or without text, that the plain picture does not have."""
    if not changed.any():
        return []
    level = np.bincount(marked[changed]).argmax()
    marked_share, plain_share = (_near(grey, level).mean(axis=1) for grey in (marked, plain))
    change_share = changed.mean(axis=1)
    bars = []
    for run in _runs(marked_share > 0.25, bridge=0):
        pure = run.start + np.flatnonzero(marked_share[run] > 0.97)
        if len(pure) < 4:
            continue
        rows = slice(pure[0], pure[-1] + 1)
        # Lettering may run off the edge of the picture, which leaves no pure row on that side.
        rows = slice(0 if run.start == 0 else rows.start, run.stop if run.stop == len(marked) else rows.stop)
        hides = plain_share[pure].mean() < 0.5 or _has_other_level(marked[pure], plain[pure])
        if hides and change_share[rows].any() and not _has_bar_of_its_own(plain[rows]):
            bars.append(slice(max(rows.start - _SPILL, 0), rows.stop + _SPILL))
    return bars


def _has_other_level(marked: Grey, plain: Grey) -> bool:
    """A white bar on a nearly white ground."""
    return bool(median(cv2.absdiff(marked, plain)) >= 3)


def _has_bar_of_its_own(plain: Grey) -> bool:
    """Whether the plain picture is also lettering on one level here, so that it is just another caption."""
    ground = np.abs(plain - median(plain)) <= 1
    return bool(ground.mean() > 0.6 and _crossings(~_near(plain, median(plain))) >= 6)


def _is_label(marked: Grey, plain: Grey) -> bool:
    """A box of one level with lettering in it."""
    level = np.bincount(marked.ravel()).argmax()
    ground = _near(marked, level)
    rows, columns = (np.flatnonzero(ground.mean(axis=axis) > 0.5) for axis in (1, 0))
    if min(len(rows), len(columns)) < 5:
        return False
    box = ground[rows[1] : rows[-1], columns[1] : columns[-1]]
    rim = np.concatenate([box[0], box[-1], box[:, 0], box[:, -1]])
    fits = max(np.subtract(ground.shape, box.shape)) < 2 * _SPILL and rim.mean() > 0.85
    return bool(fits and _crossings(~box) >= 4 and _near(plain, level).mean() < 0.3)


def _is_lettering(marked: Grey, plain: Grey, changed: Mask) -> bool:
    """A row of close strokes, in one or two inks or in translucent white, whose edges only `marked` has."""
    height, width = marked.shape
    if width < 2 * height or changed.any(axis=0).mean() < 0.5:
        return False
    # Writing on blank ground is a form filled in, or one more line on a slide.
    if np.mean(local_contrast(plain, 5) == 0) > 0.6:
        return False
    gap = marked.astype(np.int16) - plain
    strokes = np.abs(gap) > 0.4 * np.percentile(np.abs(gap[changed]), 95)
    if _crossings(strokes) < max(4, 0.7 * width / height):
        return False
    if strokes.mean() > 0.6 or median(np.abs(gap[~strokes])) > 0.2 * median(np.abs(gap[strokes])):
        return False
    edges = local_contrast(strokes.view(np.uint8), 3) > 0
    if local_contrast(marked, 3)[edges].mean() < 1.5 * local_contrast(plain, 3)[edges].mean():
        return False
    ink = marked[strokes]
    extreme = (ink < np.percentile(ink, 10) + 40) | (ink > np.percentile(ink, 90) - 40)
    return bool(extreme.mean() > 0.6 or np.mean(gap[strokes] > 0) > 0.95)


def _crossings(strokes: Mask) -> float:
    """How many strokes the busier rows cross."""
    return float(np.percentile((strokes[:, 1:] & ~strokes[:, :-1]).sum(axis=1), 80))


def _near(grey: Grey, level: float | np.number) -> Mask:
    return np.asarray(np.abs(grey.astype(np.int16) - int(level)) <= _SAME_LEVEL)


def _runs(flags: NDArray[np.bool_], bridge: int) -> list[slice]:
    """The stretches of true flags, joined over gaps of up to `bridge`."""
    places = np.flatnonzero(flags)
    groups = np.split(places, np.flatnonzero(np.diff(places) > bridge + 1) + 1) if len(places) else []
    return [slice(group[0], group[-1] + 1) for group in groups]
