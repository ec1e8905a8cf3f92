"""Ranks pictures by content: the same object or place.

A Local NBNN vote over the inverted file and the colour signature pick a shortlist, which is then matched
exactly. A hubness correction favours pictures whose colours are isolated over those that are near every
query. The weighted sum is roughly the log odds that two pictures are related, whatever the size of the
collection. The weights are rounded from logistic regressions on INRIA Holidays' even groups.
"""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from knnrs.features.color import color_similarity
from knnrs.features.local import Features
from knnrs.features.registry import Arrays
from knnrs.features.sift import mirror_descriptors, mirror_features, unpack_features
from knnrs.parallel import map_ordered
from knnrs.retrieval.inverted_file import Items, inverted_file
from knnrs.retrieval.query import Query
from knnrs.retrieval.rankers import Ranker, Ranking, best_items
from knnrs.retrieval.rerank import match_strengths
from knnrs.store.snapshot import Snapshot
from knnrs.vectors import knn, load_arrays, pairwise_distances, save_arrays

KINDS = ("sift", "color")

_SHORTLIST = 24
_PROBES = 3
_NEIGHBORS = 8
_MIRRORED_POINTS = 128
# A vote this high is no accident.
_SURE_VOTE = 2.0

# The vote counts for much in picking the shortlist, and for little once the exact matches are known.
_COARSE_VOTE_WEIGHT = 5.0
_VOTE_WEIGHT = 0.5
_MATCH_WEIGHT = 0.2
_AGREEMENT_WEIGHT = 0.2
_COLOR_WEIGHT = 25.0
_ISOLATION_WEIGHT = 16.0
_PRIOR_LOG_ODDS = 1.1
SURE_LOG_ODDS = 6.0

# What a typical picture of the shortlist gets is taken off all, or pictures of one style would seem related.
_USUAL_MATCH_WEIGHT = 0.4
_USUAL_ISOLATION_WEIGHT = 9.0
_CHANCE_MATCH_RANGE = (5.0, 12.0)

_ISOLATION_SAMPLE = 1024
_ISOLATION_NEIGHBORS = 10
_ISOLATION_RANGE = (0.1, 0.3)


class ContentSearch:
    """Answers queries against one snapshot. It may be used from several threads."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._sift = snapshot.features("sift")
        self.index = inverted_file(snapshot)
        self._colors = snapshot.features("color").matrix("signature")
        self._isolation = snapshot.cached_index(
            "content-colors-2", ("color",), partial(_save_isolation, snapshot), _load_isolation
        )

    def rank(
        self, sift: Arrays, color: Arrays, k: int, *, shortlist: int = _SHORTLIST, without: ArrayLike = ()
    ) -> Ranking:
        """The best k items for a picture's stored features, and their log odds. `without` are left out."""
        query = unpack_features(sift)
        votes, mirrored = self._votes(query.descriptors)
        color_distances = 1 - color_similarity(pairwise_distances(color["signature"], self._colors)[0])
        by_color = _PRIOR_LOG_ODDS + _ISOLATION_WEIGHT * self._isolation - _COLOR_WEIGHT * color_distances
        without = np.asarray(without, np.int64)
        coarse = _COARSE_VOTE_WEIGHT * votes + by_color
        coarse[without] = -np.inf
        items, coarse_scores = best_items(coarse, 2 * max(k, shortlist))
        items, coarse_scores = (column[: len(coarse) - len(without)] for column in (items, coarse_scores))
        log_odds = (_VOTE_WEIGHT * votes[items] + by_color[items]).astype(np.float64)
        for start in range(0, len(items), shortlist):
            end = start + shortlist
            log_odds[start:end] += self._match(query, items[start:end], mirrored[items[start:end]])
            # A picture with many copies overflows the shortlist: go on until they run out or k are found.
            sure = log_odds[:end] >= SURE_LOG_ODDS
            if not sure[end - shortlist // 2 :].any() or sure.sum() >= k:
                log_odds[end:] = coarse_scores[end:] - coarse_scores[end : end + 1] + log_odds[:end].min()
                break
        order = np.argsort(-log_odds, kind="stable")[:k]
        return items[order], log_odds[order]

    def _votes(self, descriptors: NDArray[np.uint8]) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """Each item's vote, and whether it came from the query's mirror image."""
        both = np.concatenate([descriptors, mirror_descriptors(descriptors[:_MIRRORED_POINTS])])
        offsets = np.array([0, len(descriptors), len(both)])
        votes = self.index.vote(both, offsets, probes=_PROBES, neighbors=_NEIGHBORS)
        straight, mirror = votes.dense(len(self._isolation))
        mirrored = mirror > np.maximum(straight, _SURE_VOTE)
        return np.where(mirrored, mirror, straight), mirrored

    def _match(self, query: Features, items: Items, mirrored: NDArray[np.bool_]) -> NDArray[np.floating]:
        points = self.index.points[items]
        stacked = unpack_features(
            {name: self._sift.stacked(name, items) for name in ("descriptors", "keypoints")}
        )
        if mirrored.any():
            rows = mirrored.repeat(points)
            flipped = mirror_features(Features(stacked.descriptors[rows], stacked.keypoints[rows]), width=1)
            stacked.descriptors[rows], stacked.keypoints[rows] = flipped.descriptors, flipped.keypoints
        matched, agreeing = match_strengths(query, stacked, points)
        usual = _USUAL_MATCH_WEIGHT * float(np.median(matched).clip(*_CHANCE_MATCH_RANGE))
        usual += _USUAL_ISOLATION_WEIGHT * float(np.median(self._isolation[items]))
        return _MATCH_WEIGHT * matched + _AGREEMENT_WEIGHT * agreeing - usual


def _save_isolation(snapshot: Snapshot, directory: Path, previous: Path | None) -> None:
    """How far each signature is from its neighbours. This corrects for hubs, which are near every query."""
    colors = snapshot.features("color").matrix("signature")
    distances = knn(colors[:_ISOLATION_SAMPLE], queries=colors, k=_ISOLATION_NEIGHBORS + 1).distances
    isolation = 1 - color_similarity(distances[:, -_ISOLATION_NEIGHBORS:].mean(axis=1))
    save_arrays(directory / "isolation", "isolation", {"isolation": isolation.clip(*_ISOLATION_RANGE)}, {})


def _load_isolation(directory: Path) -> NDArray[np.float32]:
    return load_arrays(directory / "isolation", "isolation")["isolation"]


def _rank(snapshot: Snapshot, queries: Sequence[Query], k: int) -> Iterator[Ranking]:
    search = ContentSearch(snapshot)

    def answer(query: Query) -> Ranking:
        own = np.array([] if query.item is None else [query.item], np.int64)
        items, log_odds = search.rank(query.features("sift"), query.features("color"), k, without=own)
        # Even odds score 0.5. The probability itself would be 1.0 for every copy, and lose their order.
        strength = np.logaddexp(log_odds, 0) / np.log(2)
        return np.r_[own, items][:k], np.r_[np.ones(len(own)), strength / (1 + strength)][:k]

    return map_ordered(answer, queries)


RANKER = Ranker(kinds=KINDS, rank=_rank, refresh=ContentSearch)
