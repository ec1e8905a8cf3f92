"""Ranks pictures by content: the same object or place.

The vote over the inverted file and the colour signature pick a shortlist, which is then matched exactly.
Their weighted sum, the evidence, has a fixed scale, so a score means the same in every collection. The
weights are a logistic regression on the even-numbered groups of INRIA Holidays.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from knnrs.collection.content_index import Items, content_index
from knnrs.collection.content_kind import unpack_features
from knnrs.collection.content_match import match_strengths
from knnrs.collection.kinds import Arrays
from knnrs.collection.query import Query
from knnrs.collection.rankers import Ranker, Ranking, best_items
from knnrs.collection.snapshot import Snapshot
from knnrs.images.color import color_similarity
from knnrs.images.features import Features
from knnrs.images.sift import mirror_descriptors, mirror_features
from knnrs.parallel import map_ordered
from knnrs.vectors import knn, load_arrays, pairwise_distances, save_arrays

KINDS = ("sift", "color")

_SHORTLIST = 24
_PROBES = 3
_NEIGHBORS = 8
_MIRRORED_POINTS = 128
# A vote this high is no accident.
_SURE_VOTE = 2.0

_FIRST_VOTE_WEIGHT = 8.0
_VOTE_WEIGHT = 2.0
_MATCH_WEIGHT = 0.6
_AGREEMENT_WEIGHT = 0.33
_COLOR_WEIGHT = 38.0
_RARITY_WEIGHT = 29.0
# The evidence that scores 0.5: about where a picture is as likely to be related as not.
_EVEN_ODDS = 8.0

_RARITY_SAMPLE = 1024
_RARITY_NEIGHBORS = 10
_RARITY_RANGE = (0.1, 0.3)


class ContentSearch:
    """Answers queries against one snapshot. It may be used from several threads."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._sift = snapshot.features("sift")
        self.index = content_index(snapshot)
        self._colors, self._rarity = snapshot.derived(
            "content-colors-1", ("color",), partial(_save_colors, snapshot), _load_colors
        )

    def rank(
        self, sift: Arrays, color: Arrays, k: int, *, shortlist: int = _SHORTLIST, without: int | None = None
    ) -> Ranking:
        """The best k items for a picture's stored features, and their scores. `without` is left out."""
        query = unpack_features(sift)
        votes, mirrored = self._votes(query.descriptors)
        unlike = 1 - color_similarity(pairwise_distances(color["signature"], self._colors)[0])
        by_color = _RARITY_WEIGHT * self._rarity - _COLOR_WEIGHT * unlike
        items, first_evidence = best_items(_FIRST_VOTE_WEIGHT * votes + by_color, max(k, shortlist) + 1)
        wanted = np.flatnonzero(items != without)[: max(k, shortlist)]
        items, first_evidence = items[wanted], first_evidence[wanted]
        evidence = (_VOTE_WEIGHT * votes[items] + by_color[items]).astype(np.float64)
        for start in range(0, len(items), shortlist):
            batch = slice(start, start + shortlist)
            evidence[batch] += self._match(query, items[batch], mirrored[items[batch]])
            # A picture with many copies fills the shortlist, so go on while most of it is related.
            if np.median(evidence[batch]) < 2 * _EVEN_ODDS:
                rest = first_evidence[batch.stop :]
                evidence[batch.stop :] = rest - rest[:1] + evidence[: batch.stop].min()
                break
        order = np.argsort(-evidence, kind="stable")[:k]
        odds = np.logaddexp(evidence[order], 0) / _EVEN_ODDS
        return items[order], odds / (1 + odds)

    def _votes(self, descriptors: NDArray[np.uint8]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Each item's vote, and whether it came from the query's mirror image."""
        both = np.concatenate([descriptors, mirror_descriptors(descriptors[:_MIRRORED_POINTS])])
        offsets = np.array([0, len(descriptors), len(both)])
        votes = self.index.vote(both, offsets, probes=_PROBES, neighbors=_NEIGHBORS)
        straight, mirror = votes.dense(len(self._rarity))
        mirrored = mirror > np.maximum(straight, _SURE_VOTE)
        return np.where(mirrored, mirror, straight), mirrored

    def _match(self, query: Features, items: Items, mirrored: NDArray[np.bool_]) -> NDArray[np.float32]:
        points = self.index.points[items]
        stacked = unpack_features(
            {name: self._sift.stacked(name, items) for name in ("descriptors", "keypoints")}
        )
        if mirrored.any():
            rows = mirrored.repeat(points)
            flipped = mirror_features(Features(stacked.descriptors[rows], stacked.keypoints[rows]), width=1)
            stacked.descriptors[rows], stacked.keypoints[rows] = flipped.descriptors, flipped.keypoints
        matched, agreeing = match_strengths(query, stacked, points)
        return _MATCH_WEIGHT * matched + _AGREEMENT_WEIGHT * agreeing


def _save_colors(snapshot: Snapshot, directory: Path, previous: Path | None) -> None:
    """The signatures side by side, and how rare each is: common colours are near every query."""
    colors = snapshot.features("color").stacked("signature")
    distances = knn(colors[:_RARITY_SAMPLE], queries=colors, k=_RARITY_NEIGHBORS + 1).distances
    rarity = 1 - color_similarity(distances[:, -_RARITY_NEIGHBORS:].mean(axis=1))
    save_arrays(
        directory / "colors", "content colors", {"colors": colors, "rarity": rarity.clip(*_RARITY_RANGE)}, {}
    )


def _load_colors(directory: Path) -> tuple[NDArray[np.uint8], NDArray[np.float32]]:
    file = load_arrays(directory / "colors", "content colors")
    return file["colors"], file["rarity"]


def _rank(snapshot: Snapshot, queries: Sequence[Query], k: int) -> Iterator[Ranking]:
    search = ContentSearch(snapshot)

    def answer(query: Query) -> Ranking:
        items, scores = search.rank(query.features("sift"), query.features("color"), k, without=query.item)
        if query.item is None:
            return items, scores
        return np.r_[query.item, items][:k], np.r_[1.0, scores][:k]

    return map_ordered(answer, queries)


RANKER = Ranker(kinds=KINDS, rank=_rank, refresh=ContentSearch)
