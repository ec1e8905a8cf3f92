"""The calls that look up, replace and filter an index's rows, and the further metrics and types."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import knnrs
from benchmarks import ann_sets, exact_peers
from benchmarks.harness import case, race, threads

_K = 10
_QUERIES = 100


@case
def index_calls() -> None:
    """On 1,000 and on 100,000 MiniLM embeddings and one thread, beside faiss and numkong."""
    exact_peers.load()
    rows, queries = ann_sets.MINILM.load()
    with threads(1):
        for count in (1000, 100_000):
            _race_lookups(rows[:count], queries[:_QUERIES])
            _race_metrics_and_types(rows[:count], queries[:_QUERIES])


def _race_lookups(rows: np.ndarray, queries: np.ndarray) -> None:
    import faiss

    ids = 3 * np.arange(len(rows))
    index, peer = knnrs.ExactIndex(rows, ids=ids), faiss.IndexIDMap2(faiss.IndexFlatL2(rows.shape[1]))
    peer.add_with_ids(rows, ids)
    some, allowed = ids[:: len(ids) // _QUERIES].copy(), np.arange(ids[-1] + 1) % 4 == 0
    bitmap = np.packbits(allowed, bitorder="little")
    inside = faiss.SearchParameters(sel=faiss.IDSelectorBitmap(bitmap))
    outside = faiss.SearchParameters(sel=faiss.IDSelectorNot(faiss.IDSelectorBatch(some)))
    radius = float(np.median(index.search(queries, _K).distances[:, -1]))

    with TemporaryDirectory() as folder:
        ours, theirs = (str(Path(folder, name)) for name in ("knnrs", "faiss"))
        index.save(ours)
        faiss.write_index(peer, theirs)
        for title, own, other in [
            ("get 100 rows", partial(index.get, some), partial(peer.reconstruct_batch, some)),
            (
                "deny 100 ids",
                partial(index.search, queries, _K, deny=some),
                partial(peer.search, queries, _K, params=outside),
            ),
            (
                "allow a mask",
                partial(index.search, queries, _K, allow=allowed),
                partial(peer.search, queries, _K, params=inside),
            ),
            (
                "search_radius with a mask",
                partial(index.search_radius, queries, radius, allow=allowed),
                partial(peer.range_search, queries, radius**2, params=inside),
            ),
            ("load_index", partial(knnrs.load_index, ours), partial(faiss.read_index, theirs)),
            (
                "load_index with mmap",
                partial(knnrs.load_index, ours, mmap=True),
                partial(faiss.read_index, theirs, faiss.IO_FLAG_MMAP_IFC),
            ),
            (
                "replace 100 rows",
                partial(index.add, queries, some, replace=True),
                lambda: (peer.remove_ids(some), peer.add_with_ids(queries, some)),
            ),
        ]:
            race(f"{title}, {len(rows)} rows", own, {"faiss": other}, target=2, budget=0.1)


def _race_metrics_and_types(rows: np.ndarray, queries: np.ndarray) -> None:
    """The peers get centred or widened rows for nothing."""
    import numkong

    pair, scale = (rows, queries), 127 / np.abs(rows).max()
    centred = [each - each.mean(axis=1, keepdims=True) for each in pair]
    halves, signed = [each.astype("f2") for each in pair], [(scale * each).astype("i1") for each in pair]
    bits = [np.packbits(each > 0, axis=1) for each in pair]

    def jaccard() -> np.ndarray:
        matrix = np.asarray(numkong.jaccards_packed(bits[1], numkong.hammings_pack(bits[0], dtype="uint1")))
        return np.argpartition(matrix, _K)[:, :_K]

    for title, (x, asked), metric, peers in [
        ("correlation", pair, "correlation", exact_peers.nearest(*centred, _K, "cosine")),
        ("float16", halves, "euclidean", exact_peers.nearest(*halves, _K, "euclidean")),
        ("int8", signed, "euclidean", exact_peers.nearest(*signed, _K, "euclidean")),
        ("jaccard", bits, "jaccard", {"numkong": jaccard}),
    ]:
        ours = partial(knnrs.knn, x, queries=asked, k=_K, metric=metric)
        race(f"knn, {title}, {len(rows)} rows", ours, peers, target=2, budget=0.1)
