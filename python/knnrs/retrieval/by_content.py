"""Ranks pictures by content: the same object or place.

A Local NBNN vote over the inverted file and the colour signature pick a shortlist, which is then matched
exactly. A hubness correction favours pictures whose colours are isolated over those that are near every
query. The weighted sum is roughly the log odds that two pictures are related, whatever the size of the
collection. The best matches then act as queries too.
The weights were fitted on INRIA Holidays' even groups.
"""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from knnrs.features.color import color_similarity
from knnrs.features.compact_sift import unpack_features, widen
from knnrs.features.local import Features
from knnrs.features.registry import Arrays
from knnrs.parallel import map_ordered
from knnrs.retrieval.inverted_file import Items, inverted_file
from knnrs.retrieval.query import Query
from knnrs.retrieval.rankers import Ranker, Ranking, best_items
from knnrs.retrieval.rerank import match_strengths
from knnrs.store.snapshot import Snapshot
from knnrs.vectors import knn, load_arrays, pairwise_distances, save_arrays

KINDS = ("sift", "color")

Scores = NDArray[np.floating]

_SHORTLIST = 32
_MATCHED_POINTS = 640
_PROBES = 6
NEIGHBORS = 8
MIRRORED_POINTS = 128

# The vote counts for much in picking the shortlist, and for little once the exact matches are known.
_COARSE_VOTE_WEIGHT = 2.5
_VOTE_WEIGHT = 0.25
_MATCH_WEIGHT = 0.15
_AGREEMENT_WEIGHT = 0.17
_COLOR_WEIGHT = 25.0
_ISOLATION_WEIGHT = 22.0
_PRIOR_LOG_ODDS = 1.3
_SURE_LOG_ODDS = 6.0

# What a typical picture of the shortlist gets is taken off all, or pictures of one style would seem related.
_USUAL_MATCH_WEIGHT = 0.4
_USUAL_ISOLATION_WEIGHT = 15.0
_CHANCE_MATCH_RANGE = (8.0, 15.0)

# A third match adds nothing, and neither does one that is related less than once in twenty.
_EXPANSIONS = 2
_LEAST_EXPANDED = -3.0
_EXPANSION_PROBES = 3
_EXPANSION_WEIGHT = 0.5
_LARGEST_LEAD = 20.0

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

    def rank(self, sift: Arrays, color: Arrays, k: int, *, without: ArrayLike = ()) -> Ranking:
        """The best k items for a picture's stored features, and their log odds. `without` are left out."""
        query, without = unpack_features(sift), np.asarray(without, np.int64)
        votes, mirrored = self._votes(query.descriptors, _PROBES)
        by_color = self._by_color(color["signature"])
        coarse = _COARSE_VOTE_WEIGHT * votes + by_color
        coarse[without] = -np.inf
        items, _ = best_items(coarse, min(2 * max(k, _SHORTLIST), len(coarse) - len(without)))
        if not len(items):
            return items, np.empty(0)
        matched = np.empty(0)
        for start in range(0, len(items), _SHORTLIST):
            batch = items[start : start + _SHORTLIST]
            evidence = _VOTE_WEIGHT * votes[batch] + self._match(query, batch, mirrored[batch])
            matched = np.r_[matched, by_color[batch] + evidence]
            # A picture with many copies overflows the shortlist: go on until they run out or k are found.
            sure = matched >= _SURE_LOG_ODDS
            if not sure[max(start, _SHORTLIST // 2) :].any() or sure.sum() >= k:
                break
        items = items[: len(matched)]
        log_odds = coarse - coarse[items[-1]] + np.min(matched[-_SHORTLIST // 4 :])
        log_odds[items] = matched
        return best_items(self._expanded(log_odds, items), min(k, len(coarse) - len(without)))

    def _expanded(self, log_odds: Scores, shortlist: Items) -> Scores:
        """Query expansion (Chum et al.): what resembles the best matches rises, but never above them."""
        expanded = log_odds
        for item in shortlist[best_items(log_odds[shortlist], _EXPANSIONS)[0]]:
            if log_odds[item] > _LEAST_EXPANDED:
                votes, _ = self._votes(widen(self._sift.get(item, "codes")), _EXPANSION_PROBES)
                coarse = _COARSE_VOTE_WEIGHT * votes + self._by_color(self._colors[[item]])
                lead = (coarse - np.median(coarse[shortlist])).clip(0, _LARGEST_LEAD)
                raised = log_odds + _EXPANSION_WEIGHT * lead / (1 + math.exp(-log_odds[item]))
                expanded = np.maximum(expanded, np.minimum(raised, np.nextafter(log_odds[item], -np.inf)))
        return expanded

    def _by_color(self, signature: NDArray[np.uint8]) -> Scores:
        distances = 1 - color_similarity(pairwise_distances(signature, self._colors)[0]).astype(np.float64)
        return np.asarray(_PRIOR_LOG_ODDS + _ISOLATION_WEIGHT * self._isolation - _COLOR_WEIGHT * distances)

    def _votes(self, descriptors: NDArray[np.uint8], probes: int) -> tuple[Scores, NDArray[np.bool_]]:
        """Each item's vote, and whether it came from the query's mirror image."""
        votes, mirrored = self.index.vote(
            [descriptors], mirrored_points=MIRRORED_POINTS, probes=probes, neighbors=NEIGHBORS
        )
        is_mirrored = np.zeros(len(self._colors), np.bool_)
        is_mirrored[votes.labels] = mirrored
        return votes.dense(len(self._colors))[0], is_mirrored

    def _match(self, query: Features, items: Items, mirrored: NDArray[np.bool_]) -> Scores:
        matched, agreeing = match_strengths(query, self._sift, items, mirrored, _MATCHED_POINTS)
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
