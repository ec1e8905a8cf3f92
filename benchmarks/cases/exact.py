"""Exact search, matrices and set distances beside brute force in other libraries, packing included."""

from collections.abc import Callable
from functools import partial

import numpy as np

import knnrs
from benchmarks import exact_peers
from benchmarks.embeddings import patch_tokens
from benchmarks.exact_peers import Peers
from benchmarks.harness import case, race, seconds, show_figure, threads
from benchmarks.sift_vectors import sift_million


def _on_one_and_two_threads(
    title: str, ours: Callable[[], object], peers: Callable[[], Peers], target: float
) -> None:
    exact_peers.load()
    times = []
    for count in (1, 2):
        with threads(count):
            times.append(race(f"{title}, threads={count}", ours, peers(), target=target))
    show_figure(f"{title}, gain from the second thread", times[0] / times[1])


def _nearest(
    title: str, rows: np.ndarray, queries: np.ndarray, target: float, metric: str = "euclidean"
) -> None:
    ours = partial(knnrs.knn, rows, queries=queries, k=10, metric=metric)
    target = target if "avx512" in knnrs.simd_level() else 2
    _on_one_and_two_threads(title, ours, partial(exact_peers.nearest, rows, queries, 10, metric), target)


def _sift_codes(bits: int) -> tuple[np.ndarray, np.ndarray]:
    rows, queries = sift_million()
    hasher = knnrs.SphericalHasher(bits).fit(rows)
    return hasher.transform(rows), hasher.transform(queries)


def _root_sift(histograms: np.ndarray) -> np.ndarray:
    """Real float descriptors that bytes cannot hold."""
    return np.sqrt(histograms / histograms.sum(axis=1, keepdims=True).clip(1), dtype=np.float32)


@case
def exact_sift() -> None:
    """k=10 for 2,000 queries over a million uint8 SIFT descriptors."""
    rows, queries = sift_million()
    _nearest("uint8, 128-d", rows, queries[:2000], target=5)


@case
def exact_floats() -> None:
    """k=10 for 2,000 queries over 200,000 RootSIFT descriptors, and over as many DINOv2 patch tokens."""
    rows, queries = sift_million()
    _nearest("float32, 128-d", _root_sift(rows[:200_000]), _root_sift(queries[:2000]), target=2)
    rows, queries = patch_tokens()
    _nearest("float32, 384-d", rows, queries[:2000], target=2)
    _nearest("float32, 384-d, cosine", rows, queries[:2000], target=2, metric="cosine")


@case
def exact_hamming() -> None:
    """k=10 for 1,000 queries over the spherical-hash codes of a million SIFT descriptors."""
    for bits, target in ((64, 10), (256, 4)):
        rows, queries = _sift_codes(bits)
        _nearest(f"{bits} bits", rows, queries[:1000], target, "hamming")


@case
def set_distance() -> None:
    """The distance between sets of 2,483 and 4,555 SIFT descriptors."""
    rows, queries = sift_million()
    a, b = queries[:2483], rows[:4555]
    _on_one_and_two_threads(
        "2,483 x 4,555", partial(knnrs.set_distance, a, b), partial(exact_peers.set_distance, a, b), 7
    )


@case
def distance_matrix() -> None:
    """2,000 x 10,000 distances between 128-d descriptors, and between their 256-bit codes."""
    rows, queries = sift_million()
    x, y = queries[:2000], rows[:10_000]
    hasher, singles = knnrs.SphericalHasher(256).fit(y), (_root_sift(x), _root_sift(y))
    real = [
        ("uint8", (x, y), 2),
        ("float32", singles, 1.1),
        ("float64", [a.astype(float) for a in singles], 1.1),
    ]
    work = [(*kind, metric) for kind in real for metric in ("euclidean", "sqeuclidean")]
    for name, (a, b), target, metric in [*work, ("256 bits", map(hasher.transform, (x, y)), 2, "hamming")]:
        ours = partial(knnrs.pairwise_distances, a, b, metric=metric)
        _on_one_and_two_threads(f"{name}, {metric}", ours, partial(exact_peers.matrix, a, b, metric), target)
    with threads(1):
        show_figure(
            "ms to fill a new float32 array of that size",
            1e3 * seconds(lambda: np.ones((2000, 10_000), "f4")),
        )


@case
def exact_shapes() -> None:
    """One query, tiny inputs, widths from 2 to 2,048, k from 1 to 1,000, and radius search."""
    exact_peers.load()
    rows, queries = sift_million()
    kinds = {
        "uint8": (rows, queries, "euclidean"),
        "float32": (_root_sift(rows), _root_sift(queries), "euclidean"),
        "64 bits": (*_sift_codes(64), "hamming"),
    }
    shapes = [(1, 10_000, 10), (1, 1_000_000, 10), (10, 100_000, 10), (100, 100, 10)]
    shapes += [(1000, 50_000, k) for k in (1, 100, 1000)]
    random = np.random.default_rng(0)
    for count in (1, 2):
        with threads(count):
            compare = partial(_compare_shape, f"threads={count}")
            for name, (x, asked, metric) in kinds.items():
                for n, m, k in shapes:
                    compare(name, x[:m], asked[:n], k, metric)
                _compare_matrix_and_radius(f"threads={count}, {name}", x, asked, metric)
            for width in (2, 3, 8, 16, 32, 100, 512, 2048):
                x = random.standard_normal((min(50_000, 20_000_000 // width), width), dtype=np.float32)
                for n in (1, 500):
                    compare(f"normal float32 of width {width}", x[500:], x[:n], 10, "euclidean")


def _compare_shape(
    setting: str, name: str, rows: np.ndarray, queries: np.ndarray, k: int, metric: str
) -> None:
    ours = partial(knnrs.knn, rows, queries=queries, k=k, metric=metric)
    title = f"{setting}, {name}, {len(queries)} x {len(rows)}, k={k}"
    race(title, ours, exact_peers.nearest(rows, queries, k, metric), target=1, budget=0.05)


def _compare_matrix_and_radius(title: str, rows: np.ndarray, queries: np.ndarray, metric: str) -> None:
    for n, m in ((1, 100_000), (100, 100)):
        ours = partial(knnrs.pairwise_distances, queries[:n], rows[:m], metric=metric)
        race(
            f"{title}, matrix {n} x {m}",
            ours,
            exact_peers.matrix(queries[:n], rows[:m], metric),
            target=1,
            budget=0.05,
        )
    rows, queries = rows[:50_000], queries[:1000]
    radius = float(np.median(knnrs.knn(rows, queries=queries, k=20, metric=metric).distances[:, -1]))
    peers = exact_peers.within(rows, queries, radius, metric)
    race(
        f"{title}, radius",
        lambda: knnrs.ExactIndex(rows, metric).search_radius(queries, radius),
        peers,
        target=1,
        budget=0.05,
    )


@case
def kd_tree() -> None:
    """Where SciPy's k-d tree, build included, beats a scan: k=10 for 10,000 normal queries, one thread."""
    from scipy.spatial import KDTree

    random = np.random.default_rng(0)
    with threads(1):
        for count in (1000, 10_000, 100_000):
            for width in (2, 4, 6, 8):
                x, asked = np.split(
                    random.standard_normal((count + 10_000, width), dtype=np.float32), [count]
                )
                tree = seconds(lambda x=x, asked=asked: KDTree(x).query(asked, 10), budget=0)
                ours = seconds(partial(knnrs.knn, x, queries=asked, k=10), budget=0)
                show_figure(f"{count} rows of width {width}, the tree's time over ours", tree / ours)
