"""Search by layout: the adaptive quadtree similarity of Kurita et al."""

from collections.abc import Iterator, Sequence

from knnrs.images.decode import read_picture
from knnrs.parallel import map_ordered
from knnrs.quadtree.ranking import best_layouts
from knnrs.quadtree.stored import QUADTREE, SETTINGS
from knnrs.retrieval.query import Query
from knnrs.retrieval.rankers import Ranker, Ranking
from knnrs.store.snapshot import Snapshot


def _rank(snapshot: Snapshot, queries: Sequence[Query], k: int) -> Iterator[Ranking]:
    signatures = snapshot.features("quadtree").matrix("signature")

    def answer(query: Query) -> Ranking:
        # The splits adapt to the query's pixels, which a stored signature no longer has.
        picture = read_picture(query.source, max_pixels=QUADTREE.max_pixels)
        return best_layouts(picture, signatures, SETTINGS, k)

    return map_ordered(answer, queries)


RANKER = Ranker(kinds=("quadtree",), rank=_rank, query_kinds=())
