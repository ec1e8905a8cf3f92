"""The similarity of Kurita, Kanai, Kishinami and Shibukawa, for one query against many pictures.

A region's code, for each of L*, C* and h, is the sign of its quantised mean minus its parent's. The
query is split wherever its differences come closest to those of the registered picture, which follows
a shift or a zoom. The similarity is the weighted share of equal codes.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs import _core
from knnrs.quadtree.means import Integral
from knnrs.quadtree.settings import QuadtreeSettings
from knnrs.quadtree.signature import Signatures, changes_below
from knnrs.quadtree.splits import CODES_PER_SPLIT, EVEN, Candidates, squares

_FIRST_GRID = 16
_SIGNATURE_BYTES_AT_ONCE = 2**26  # Bounds the memory of a query; within it, pictures share more work.
_CODES_AT_ONCE = 2**18  # Few enough to stay in the CPU's cache.


@dataclass(frozen=True)
class Level:
    """How the query's m regions of one level were split, against each of n registered pictures."""

    candidates: Candidates
    changes: NDArray[np.int8]  # (splits, 12), for every candidate
    chosen: NDArray[np.int64]  # (n, m) rows of `changes`
    registered: NDArray[np.int8]  # (n, m * 12)

    def agreement(self) -> NDArray[np.float64]:
        """The share of equal codes, for each picture."""
        codes = np.sign(self.changes)
        shares = np.empty(len(self.chosen))
        batch = _CODES_AT_ONCE // self.registered.shape[1]
        for start in range(0, len(shares), batch):
            registered = self.registered[start : start + batch]
            chosen = codes.take(self.chosen[start : start + batch], axis=0).reshape(registered.shape)
            shares[start : start + batch] = _share_equal(chosen, np.sign(registered))
        return shares


def similarities(query: Integral, signatures: Signatures, settings: QuadtreeSettings) -> NDArray[np.float32]:
    """The similarity, in 0..1, of the query to each registered picture."""
    return in_batches(
        lambda some: weighted_agreement(descend(query, some, settings), settings),
        signatures,
        _SIGNATURE_BYTES_AT_ONCE // signatures.shape[1],
    )


def even_similarities(
    query: Signatures, signatures: Signatures, settings: QuadtreeSettings
) -> NDArray[np.float32]:
    """`similarities` with the query split evenly too, for which its signature is enough."""
    own = np.sign(query)

    def compare(some: Signatures) -> NDArray[np.float32]:
        codes = np.sign(some)
        levels = range(settings.depth)
        return _weighted(
            [_share_equal(changes_below(own, i), changes_below(codes, i)) for i in levels], settings
        )

    return in_batches(compare, signatures, _CODES_AT_ONCE // signatures.shape[1])


def weighted_agreement(levels: Iterable[Level], settings: QuadtreeSettings) -> NDArray[np.float32]:
    return _weighted([level.agreement() for level in levels], settings)


def in_batches(
    score: Callable[[Signatures], NDArray[np.float32]], signatures: Signatures, size: int
) -> NDArray[np.float32]:
    scores = np.empty(len(signatures), np.float32)
    for start in range(0, len(signatures), size):
        scores[start : start + size] = score(signatures[start : start + size])
    return scores


def descend(
    queries: Integral, signatures: Signatures, settings: QuadtreeSettings, *, adaptive: bool = True
) -> Iterator[Level]:
    """Splits one query against every signature, or as many queries each against its own, from the top.

    A region's candidates do not depend on the registered picture, and many pictures lead to the same
    region, so each is measured once: `region_of` says which stands at each node of each picture's tree.
    """
    side, count = queries.shape[2] - 1, len(signatures)
    regions = squares(side, queries.shape[1] // side)
    region_of = np.arange(count) % regions.shape[1]
    for level in range(settings.depth):
        grid = max(_FIRST_GRID >> level, EVEN) if adaptive else EVEN
        # A quarter leaves a pixel for every region that will be cut from it.
        candidates = Candidates(regions, grid, smallest=2 ** (settings.depth - 1 - level))
        changes, registered = candidates.changes(queries, settings), changes_below(signatures, level)
        chosen = region_of
        if grid > EVEN:
            chosen = _core.nearest_in_groups(changes, registered.reshape(-1, CODES_PER_SPLIT), region_of)
        changes = changes.reshape(-1, CODES_PER_SPLIT)
        yield Level(candidates, changes, chosen.reshape(count, -1), registered)
        if level + 1 < settings.depth:
            splits, split_of = _distinct(chosen, len(changes))
            regions = candidates.quarters(splits)
            region_of = np.arange(regions.shape[1]).reshape(-1, 4).take(split_of, axis=0).ravel()


def _share_equal(codes: NDArray[np.int8], others: NDArray[np.int8]) -> NDArray[np.float64]:
    counts = cv2.reduce((codes == others).view(np.uint8), 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)
    return np.asarray(counts[:, 0] / others.shape[1])


def _weighted(shares: list[NDArray[np.float64]], settings: QuadtreeSettings) -> NDArray[np.float32]:
    total = sum(weight * share for weight, share in zip(settings.weights, shares, strict=True))
    return np.asarray(total / sum(settings.weights), np.float32)


def _distinct(numbers: NDArray[np.int64], limit: int) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """`np.unique` with the inverse, for numbers below a limit, without sorting."""
    seen = np.zeros(limit, bool)
    seen[numbers] = True
    distinct = np.flatnonzero(seen)
    rank = np.empty(limit, np.int32)
    rank[distinct] = np.arange(len(distinct))
    return distinct, rank.take(numbers)
