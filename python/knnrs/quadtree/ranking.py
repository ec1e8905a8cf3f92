"""Ranks registered pictures by the similarity taken both ways.

The similarity is not symmetric, since only one picture of the pair is split adaptively, and among so many
candidate splits some fit by chance. Chance seldom helps in both directions, so the best pictures are
rebuilt from their signatures and each is split against the query in turn.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from knnrs.images.decode import ImageSource
from knnrs.quadtree.means import integrate, lab_integral, thumbnail
from knnrs.quadtree.settings import QuadtreeSettings
from knnrs.quadtree.signature import Signatures, mean_colors, mosaics, signature_of
from knnrs.quadtree.similarity import descend, in_batches, similarities, weighted_agreement

Ranking = tuple[NDArray[np.int64], NDArray[np.float32]]
"""Rows of the signatures, best first, and their scores in 0..1."""

_SHORTLIST = 128
_MOSAIC_ENLARGEMENT = 3
_MOSAIC_PIXELS_AT_ONCE = 2**19
_BLANK_TOLERANCE = 8  # Of 255; room for JPEG noise.


def best_layouts(query: ImageSource, signatures: Signatures, settings: QuadtreeSettings, k: int) -> Ranking:
    """The k pictures most like the query.

    Codes hold only signs, so all flat pictures score 1 with each other: of equals, the nearer colour wins.
    """
    rankings = [_rank(view, signatures, settings, k) for view in _views(thumbnail(query, settings))]
    rows, scores = (np.concatenate(column) for column in zip(*rankings, strict=True))
    order = np.argsort(-scores, kind="stable")
    best_of_each_row = np.sort(np.unique(rows[order], return_index=True)[1])
    order = order[best_of_each_row[:k]]
    return rows[order], scores[order]


def _views(query: NDArray[np.uint8]) -> Iterator[NDArray[np.uint8]]:
    """The query, and what lies inside its blank margins if it has any: no split can move the outer edges."""
    yield query
    columns = query.transpose(1, 0, 2)
    top, bottom, left, right = map(_blank_lines, (query, query[::-1], columns, columns[::-1]))
    side = len(query)
    if side // 32 <= max(top + bottom, left + right) <= side // 2:
        yield query[top : side - bottom, left : side - right]


def _blank_lines(pixels: NDArray[np.uint8]) -> int:
    """How many leading rows have the first pixel's colour, plus one for the row where the margin ends."""
    first = pixels[0, 0].astype(np.int16)
    for count, row in enumerate(pixels):
        if np.abs(row - first).max() > _BLANK_TOLERANCE:
            return count + 1 if count else 0
    return len(pixels)


def _rank(query: NDArray[np.uint8], signatures: Signatures, settings: QuadtreeSettings, k: int) -> Ranking:
    integral = lab_integral(query, settings)
    own = signature_of(integral, settings)[None]

    def best(rows: NDArray[np.int64], scores: NDArray[np.float32], count: int) -> Ranking:
        gaps = mean_colors(signatures[rows, :3], settings) - mean_colors(own, settings)
        order = np.lexsort((np.linalg.norm(gaps, axis=1), -scores))[:count]
        return rows[order], scores[order]

    forward, size = similarities(integral, signatures, settings), max(k, _SHORTLIST)
    rows = np.flatnonzero(forward >= np.sort(forward)[-size:].min(initial=1))
    rows, forward = best(rows, forward[rows], size)
    both_ways = (forward + _backward(own, signatures[rows], settings)) / 2
    # A rebuilt picture is rounded, and would fall short of 1 even with itself.
    return best(rows, np.where(forward == 1, forward, both_ways), k)


def _backward(query: Signatures, signatures: Signatures, settings: QuadtreeSettings) -> NDArray[np.float32]:
    def score(some: Signatures) -> NDArray[np.float32]:
        rebuilt = integrate(mosaics(some, settings), _MOSAIC_ENLARGEMENT)
        return weighted_agreement(descend(rebuilt, query.repeat(len(some), axis=0), settings), settings)

    return in_batches(
        score, signatures, _MOSAIC_PIXELS_AT_ONCE // (_MOSAIC_ENLARGEMENT * 2**settings.depth) ** 2
    )
