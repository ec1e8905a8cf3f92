"""Brute force in other libraries. Each gets its input in the form that it likes, outside the clock."""

import importlib
from collections.abc import Callable

import numpy as np

import knnrs

Peers = dict[str, Callable[[], object]]


def load() -> None:
    """Loads the peers' thread pools, so that a limit on threads reaches them."""
    for name in ("faiss", "sklearn.metrics"):
        importlib.import_module(name)


def nearest(rows: np.ndarray, queries: np.ndarray, k: int, metric: str) -> Peers:
    import faiss

    if metric == "hamming":
        variants = ("hc", "mc") if k >= 100 else ("hc",)
        return {
            f"faiss {name}": lambda name=name: faiss.knn_hamming(queries, rows, k, name) for name in variants
        }
    rows, queries = rows.astype(np.float32), queries.astype(np.float32)
    kind = {"euclidean": faiss.METRIC_L2, "manhattan": faiss.METRIC_L1}.get(
        metric, faiss.METRIC_INNER_PRODUCT
    )
    if metric == "cosine":
        faiss.normalize_L2(rows)
        faiss.normalize_L2(queries)

    def with_threshold(threshold: int) -> object:
        usual, faiss.cvar.distance_compute_blas_threshold = (
            faiss.cvar.distance_compute_blas_threshold,
            threshold,
        )
        try:
            return faiss.knn(queries, rows, k, kind)
        finally:
            faiss.cvar.distance_compute_blas_threshold = usual

    peers: Peers = {"faiss": lambda: faiss.knn(queries, rows, k, kind)}
    # By default faiss keeps batches of a few hundred away from BLAS, which is often the faster.
    if (
        len(queries) > 1
        and queries.size < faiss.cvar.distance_compute_blas_threshold
        and metric != "manhattan"
    ):
        peers["faiss with BLAS"] = lambda: with_threshold(1)
        if len(queries) * rows.size > 1e9:
            del peers["faiss"]
    return peers


def within(rows: np.ndarray, queries: np.ndarray, radius: float, metric: str) -> Peers:
    import faiss

    if metric == "hamming":
        codes = faiss.IndexBinaryFlat(8 * rows.shape[1])
        codes.add(rows)
        return {"faiss": lambda: codes.range_search(queries, int(radius) + 1)}
    flat, queries = faiss.IndexFlatL2(rows.shape[1]), queries.astype(np.float32)
    flat.add(rows.astype(np.float32))
    return {"faiss": lambda: flat.range_search(queries, radius**2)}


def matrix(x: np.ndarray, y: np.ndarray, metric: str) -> Peers:
    """Euclidean, squared or Hamming distances. Roots are taken in place, even of tiny negatives."""
    import faiss
    import numkong

    threads = knnrs.get_num_threads()
    if metric == "hamming":

        def faiss_hammings() -> np.ndarray:
            out, pointer = np.empty((len(x), len(y)), np.int32), faiss.swig_ptr
            faiss.hammings(pointer(x), pointer(y), len(x), len(y), x.shape[1], pointer(out))
            return out

        def numkong_hammings() -> object:
            return numkong.hammings_packed(x, numkong.hammings_pack(y, dtype="uint1"), threads=threads)

        return {"faiss": faiss_hammings, "numkong": numkong_hammings}
    from sklearn.metrics.pairwise import euclidean_distances

    def finish(squared: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return np.sqrt(squared, out=squared) if metric == "euclidean" else squared

    wide = x.dtype == np.float64
    a, b = (x, y) if wide else (x.astype(np.float32), y.astype(np.float32))
    peers: Peers = {
        "NumPy GEMM": lambda: finish(_squared_by_gemm(a, b)),
        "scikit-learn": lambda: euclidean_distances(a, b, squared=metric != "euclidean"),
        "numkong": lambda: numkong.euclideans_packed(x, numkong.dots_pack(y), threads=threads),
    }
    return peers if wide else peers | {"faiss": lambda: finish(faiss.pairwise_distances(a, b))}


def set_distance(a: np.ndarray, b: np.ndarray) -> Peers:
    import faiss

    a, b = a.astype(np.float32), b.astype(np.float32)

    def from_matrix(squared: np.ndarray) -> float:
        return np.sqrt(np.sqrt(squared.min(0).clip(0)).mean() * np.sqrt(squared.min(1).clip(0)).mean())

    return {
        "NumPy GEMM": lambda: from_matrix(_squared_by_gemm(a, b)),
        "faiss matrix": lambda: from_matrix(faiss.pairwise_distances(a, b)),
        "faiss both ways": lambda: (
            np.sqrt(faiss.knn(a, b, 1)[0]).mean() * np.sqrt(faiss.knn(b, a, 1)[0]).mean()
        ),
    }


def _squared_by_gemm(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    squared = (-2 * a) @ b.T
    squared += np.einsum("ij,ij->i", a, a)[:, None]
    squared += np.einsum("ij,ij->i", b, b)
    return squared
