"""Search by colour: the nearest colour signatures, re-ranked by layout and by shared nearest neighbours."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from knnrs import vectors
from knnrs.features.color import color_similarity
from knnrs.quadtree.similarity import even_similarities
from knnrs.quadtree.stored import SETTINGS
from knnrs.retrieval.query import Query
from knnrs.retrieval.rankers import Ranker, Ranking, best_items
from knnrs.store.snapshot import Snapshot

_COLOR_SHORTLIST = 128
_LAYOUT_SHARE = 0.2
_NEIGHBORS = 20
# A picture with all the query's neighbours is brought this share closer. More would suit broad
# categories, at the cost of other shots of the very scene.
_SHARED_NEIGHBOR_GAIN = 0.2


def _rank(snapshot: Snapshot, queries: Sequence[Query], k: int) -> Iterator[Ranking]:
    colors, layouts = (snapshot.features(kind).matrix("signature") for kind in ("color", "quadtree"))
    wanted = np.concatenate([query.features("color")["signature"] for query in queries])
    shortlists = vectors.knn(colors, queries=wanted, k=max(k, _COLOR_SHORTLIST))
    for query, color_distances, items in zip(queries, *shortlists, strict=True):
        layout = even_similarities(query.features("quadtree")["signature"], layouts[items], SETTINGS)
        color = color_similarity(color_distances)
        distances = (1 - _LAYOUT_SHARE) * (1 - color) + _LAYOUT_SHARE * (1 - layout)
        best = slice(_COLOR_SHORTLIST)
        distances[best] *= 1 - _SHARED_NEIGHBOR_GAIN * _shared_neighbors(colors[items[best]], distances[best])
        places, scores = best_items(1 - distances, k)
        yield items[places], scores


def _shared_neighbors(rows: NDArray[np.uint8], distances: NDArray[np.float32]) -> NDArray[np.float64]:
    """The share of each row's nearest rows that are also among the query's, by its `distances` to them."""
    near_query = np.zeros(len(rows), bool)
    near_query[np.argsort(distances, kind="stable")[:_NEIGHBORS]] = True
    return np.asarray(near_query[vectors.knn(rows, queries=rows, k=_NEIGHBORS).indices].mean(axis=1))


RANKER = Ranker(kinds=("color", "quadtree"), rank=_rank)
