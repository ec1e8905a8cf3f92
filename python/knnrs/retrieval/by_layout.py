"""Search by layout: the adaptive quadtree similarity of Kurita et al."""

from collections.abc import Iterator, Sequence

from knnrs.parallel import map_ordered
from knnrs.quadtree.ranking import best_layouts
from knnrs.quadtree.stored import QUADTREE, SETTINGS
from knnrs.retrieval.query import Query
from knnrs.retrieval.rankers import Ranker, Ranking
from knnrs.store.snapshot import Snapshot


def _rank(snapshot: Snapshot, queries: Sequence[Query], k: int) -> Iterator[Ranking]:
    signatures = snapshot.features("quadtree").matrix("signature")
    return map_ordered(
        lambda query: best_layouts(query.picture(QUADTREE.max_pixels), signatures, SETTINGS, k), queries
    )


RANKER = Ranker(kinds=("quadtree",), rank=_rank, query_kinds=())
