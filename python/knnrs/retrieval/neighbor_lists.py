"""Each picture's best matches within its collection, at a cost that does not grow with the collection.

Pictures vote in batches, as in the self-join, and an index gives the nearest colour signatures. The best few
of both are matched exactly. The weights were fitted for the pair F1 of clusters on INRIA Holidays' even
groups, with few clusters among unrelated pictures.
"""

from concurrent.futures import Executor
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knnrs.features.color import color_similarity
from knnrs.features.compact_sift import unpack_features
from knnrs.parallel import map_ordered
from knnrs.progress import stage
from knnrs.retrieval.by_content import MIRRORED_POINTS, NEIGHBORS
from knnrs.retrieval.inverted_file import Items, inverted_file
from knnrs.retrieval.rankers import Ranking, best_items
from knnrs.retrieval.rerank import match_strengths
from knnrs.store.feature_table import find_sorted
from knnrs.store.snapshot import Snapshot
from knnrs.vectors import IvfIndex, pairwise_distances

SURE_LOG_ODDS = 12.0

_LIST_LENGTH = 8
_BATCH_PICTURES = 64
_PROBES = 3
# The weaker half add nothing to the vote, though they do to the exact matches.
_VOTING_POINTS = 450
# Of the most voted pictures, and of those of the nearest colours.
_CANDIDATES = 24
# Between nearly blank pictures only colour counts, which shows no object or place.
_LEAST_POINTS = 30

# In colour distances, for picking those to match.
_COARSE_VOTE_WEIGHT = 0.1
_PRIOR_LOG_ODDS = -2.0
_VOTE_WEIGHT = 0.6
_AGREEMENT_WEIGHT = 0.35
_COLOR_WEIGHT = 36.0


def neighbor_lists(snapshot: Snapshot, executor: Executor | None) -> Ranking:
    """A row of other items for each item, and the log odds that each is related to it."""
    inverted_file(snapshot)  # It is built here, once, rather than by each worker.
    colors = snapshot.features("color").matrix("signature")
    alike = IvfIndex(colors).search(colors, min(_CANDIDATES, len(colors))).indices
    batches = np.array_split(np.arange(len(snapshot)), len(snapshot) // _BATCH_PICTURES + 1)
    work = partial(_match_batch, snapshot)
    lists = []
    with stage("Finding neighbours", len(snapshot)) as advance:
        for found in map_ordered(
            work, ((items, alike[items], items[:, None]) for items in batches), executor
        ):
            lists.append(found)
            advance(len(found[0]))
    neighbors, log_odds = map(np.concatenate, zip(*lists, strict=True))
    return neighbors, log_odds


def matches_outside(snapshot: Snapshot, group: Items) -> Ranking:
    """The best matches of the group's first picture among the pictures of other groups."""
    colors = snapshot.features("color").matrix("signature")
    distances = pairwise_distances(colors[group[:1]], colors)[0]
    distances[group] = np.inf
    alike, _ = best_items(-distances, _CANDIDATES)
    neighbors, log_odds = _match_batch(snapshot, (group[:1], alike[None], group[None]))
    return neighbors[0], log_odds[0]


def _match_batch(snapshot: Snapshot, batch: tuple[Items, Items, Items]) -> Ranking:
    """`batch` has some items, and for each a row of those that are alike, and a row of those to leave out."""
    items, alike, excluded = batch
    sift, colors = snapshot.features("sift"), snapshot.features("color").matrix("signature")
    queries = [unpack_features(sift[item]) for item in items.tolist()]
    votes, mirrored = inverted_file(snapshot).vote(
        [query.descriptors[:_VOTING_POINTS] for query in queries],
        mirrored_points=MIRRORED_POINTS,
        probes=_PROBES,
        neighbors=NEIGHBORS,
    )
    # Filled in place: small arrays that outlive a match pin its large ones' memory.
    neighbors = np.repeat(items[:, None], _LIST_LENGTH, axis=1)
    log_odds = np.full(neighbors.shape, -np.inf)
    for row, (start, end) in enumerate(pairwise(votes.queries.searchsorted(np.arange(len(items) + 1)))):
        voted, scores = votes.labels[start:end], votes.scores[start:end]
        strongest = voted[best_items(scores, _CANDIDATES + excluded.shape[1])[0]]
        candidates = np.setdiff1d(np.r_[strongest, alike[row]], excluded[row])
        if not len(candidates):
            continue
        vote, is_mirrored = (
            _looked_up(candidates, voted, each[start:end]) for each in (votes.scores, mirrored)
        )
        distances = 1 - color_similarity(pairwise_distances(colors[items[[row]]], colors[candidates])[0])
        best, _ = best_items(_COARSE_VOTE_WEIGHT * vote - distances, _LIST_LENGTH)
        _, agreeing = match_strengths(queries[row], sift, candidates[best], is_mirrored[best])
        evidence = _VOTE_WEIGHT * vote[best] + _AGREEMENT_WEIGHT * agreeing - _COLOR_WEIGHT * distances[best]
        neighbors[row, : len(best)], log_odds[row, : len(best)] = candidates[best], _PRIOR_LOG_ODDS + evidence
    points = sift.counts("codes")
    blank = np.minimum(points[items, None], points[neighbors]) < _LEAST_POINTS
    log_odds[blank & (log_odds < SURE_LOG_ODDS)] = -np.inf
    return neighbors, log_odds


def _looked_up(wanted: Items, keys: Items, values: NDArray[Any]) -> NDArray[Any]:
    """The values of the wanted ones among sorted keys, and zero for the others."""
    return np.append(values, np.zeros(1, values.dtype))[find_sorted(keys, wanted)]
