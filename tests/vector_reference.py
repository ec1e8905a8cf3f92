"""Slow and plain definitions, which the fast code is checked against."""

import numpy as np
from scipy.spatial.distance import cdist

REAL_METRICS = ["euclidean", "sqeuclidean", "cosine", "correlation", "manhattan", "inner_product"]
BIT_METRICS = ["hamming", "spherical_hamming", "jaccard"]
DTYPES = [np.uint8, np.int8, np.float16, np.float32, np.float64]
SPACES = [(metric, dtype) for metric in REAL_METRICS for dtype in DTYPES] + [
    (m, np.uint8) for m in BIT_METRICS
]


def distances(a, b, metric="euclidean"):
    if metric in BIT_METRICS:
        differing = np.bitwise_count(a[:, None] ^ b[None]).sum(axis=2, dtype=float)
        shared = np.bitwise_count(a[:, None] & b[None]).sum(axis=2)
        divisors = {"hamming": 1, "spherical_hamming": shared + 0.1, "jaccard": (shared + differing).clip(1)}
        return differing / divisors[metric]
    a, b = np.asarray(a, float), np.asarray(b, float)
    if metric == "inner_product":
        return -np.einsum("ik,jk->ij", a, b)
    return cdist(a, b, "cityblock" if metric == "manhattan" else metric)


def random_rows(count, width, dtype=np.float32, seed=0):
    """Never a zero row, so that every metric is defined."""
    random = np.random.default_rng(seed)
    if dtype == np.uint8:
        return random.integers(1, 256, (count, width), dtype=np.uint8)
    if dtype == np.int8:
        return random.integers(1, 256, (count, width), dtype=np.uint8).view(np.int8)
    return random.normal(size=(count, width)).astype(dtype)


def structured_rows(count, width, dtype=np.float32, seed=0):
    """Rows near an eight-dimensional surface, as real descriptors are. All seeds share the surface."""
    surface = np.random.default_rng(width).normal(size=(8, width))
    random = np.random.default_rng(seed)
    rows = np.tanh(random.normal(size=(count, 8)) @ surface / 3) + random.normal(0, 0.03, (count, width))
    if dtype == np.int8:
        return np.clip(rows * 130, -128, 127).astype(dtype)
    return np.clip(rows * 110 + 128, 1, 255).astype(dtype) if dtype == np.uint8 else rows.astype(dtype)


def assert_exact(found, matrix, k, ids=None):
    """`found` are the `k` lowest of each row of `matrix`, ties going to the lower id."""
    ids = np.arange(matrix.shape[1]) if ids is None else np.asarray(ids)
    by_id = np.argsort(ids)
    ids, matrix = ids[by_id], matrix[:, by_id]
    expected = np.argsort(matrix, axis=1, kind="stable")[:, :k]
    assert found.indices.shape == found.distances.shape == expected.shape
    assert found.indices.dtype == np.int64
    nearest = np.take_along_axis(matrix, expected, axis=1)
    np.testing.assert_allclose(found.distances, nearest, rtol=3e-7, atol=1e-13)
    assert np.isin(found.indices, ids).all()
    chosen = np.searchsorted(ids, found.indices)
    if np.array_equal(matrix, matrix.round()):
        np.testing.assert_array_equal(chosen, expected)
    else:
        # Two rows may swap only where the reference cannot tell them apart itself.
        np.testing.assert_allclose(
            np.take_along_axis(matrix, chosen, axis=1), nearest, rtol=1e-12, atol=1e-13
        )
        assert all(len(set(row)) == len(row) for row in chosen.tolist())
