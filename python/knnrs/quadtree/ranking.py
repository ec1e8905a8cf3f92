"""Ranks registered pictures by the similarity taken both ways.

The similarity is not symmetric, since only one picture of the pair is split adaptively, and among so many
candidate splits some fit by chance. Chance seldom helps in both directions, so the best pictures are
rebuilt from their signatures and each is split against the query in turn.
"""

import numpy as np
from numpy.typing import NDArray

from knnrs.quadtree.means import Integral, integrate
from knnrs.quadtree.settings import QuadtreeSettings
from knnrs.quadtree.signature import Signatures, mean_colors, mosaics, signature_of
from knnrs.quadtree.similarity import descend, similarities, weighted_agreement

SHORTLIST = 128
_MOSAIC_ENLARGEMENT = 4
_MOSAIC_PIXELS_AT_ONCE = 2**18


def best_layouts(
    query: Integral, signatures: Signatures, settings: QuadtreeSettings, k: int
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """The rows of the k most similar signatures, best first, and their scores in 0..1.

    Codes hold only signs, so all flat pictures score 1 with each other: of equals, the nearer colour wins.
    """
    own = signature_of(query, settings)[None]
    forward = similarities(query, signatures, settings)

    def best(rows: NDArray[np.int64], scores: NDArray[np.float32], count: int) -> NDArray[np.int64]:
        gaps = np.linalg.norm(
            mean_colors(signatures[rows, :3], settings) - mean_colors(own, settings), axis=1
        )
        return np.lexsort((gaps, -scores))[:count]

    size = min(max(k, SHORTLIST), len(forward))
    rows = np.flatnonzero(forward >= np.sort(forward)[-size:].min(initial=1))
    rows = rows[best(rows, forward[rows], size)]
    both_ways = (forward[rows] + _backward(own, signatures[rows], settings)) / 2
    # A rebuilt picture is rounded, and would fall short of 1 even with itself.
    scores = np.where(forward[rows] == 1, np.float32(1), both_ways)
    order = best(rows, scores, k)
    return rows[order], scores[order]


def _backward(query: Signatures, signatures: Signatures, settings: QuadtreeSettings) -> NDArray[np.float32]:
    scores = np.empty(len(signatures), np.float32)
    batch = _MOSAIC_PIXELS_AT_ONCE // (_MOSAIC_ENLARGEMENT * 2**settings.depth) ** 2
    for start in range(0, len(signatures), batch):
        some = signatures[start : start + batch]
        rebuilt = integrate(mosaics(some, settings), _MOSAIC_ENLARGEMENT)
        levels = descend(rebuilt, query.repeat(len(some), axis=0), settings)
        scores[start : start + batch] = weighted_agreement(levels, settings)
    return scores
