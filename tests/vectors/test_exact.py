"""`pairwise_distances` and `knn` against SciPy and NumPy."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import knnrs
from vector_reference import (
    BIT_METRICS,
    REAL_METRICS,
    SPACES,
    assert_exact,
    distances,
    random_rows,
    structured_rows,
)

WIDTHS = st.sampled_from([1, 2, 3, 4, 8, 9, 16, 31, 32, 64, 130, 260])


def assert_matrix(a, b, metric):
    found, expected = knnrs.pairwise_distances(a, b, metric=metric), distances(a, b, metric)
    wide = np.float64 in (a.dtype, b.dtype)
    assert found.dtype == (np.float64 if wide else np.float32)
    tolerance = 1e-12 if wide else 2e-5
    cancels = {"inner_product": np.abs(expected).max(initial=1), "cosine": 0.1, "correlation": 0.1}.get(
        metric, 0
    )
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance * cancels)


@pytest.mark.parametrize(("metric", "dtype"), SPACES)
@settings(max_examples=25)
@given(rows=st.integers(0, 1300), queries=st.integers(0, 20), width=WIDTHS, k=st.integers(1, 70))
def test_every_metric_and_type_equals_the_reference(metric, dtype, rows, queries, width, k):
    width += metric == "cosine" and width == 1  # In one column, rounding alone would order the rows.
    width += 4 * (metric == "correlation")  # It has a column less, and narrow rows may be constant.
    x, asked = random_rows(rows, width, dtype), random_rows(queries, width, dtype, seed=1)
    assert_matrix(asked, x, metric)
    assert_matrix(x, asked, metric)
    assert_exact(knnrs.knn(x, queries=asked, k=k, metric=metric), distances(asked, x, metric), k)


@given(
    x=arrays.arrays(
        st.sampled_from([np.uint8, np.int16, np.int64, np.float32]),
        arrays.array_shapes(min_dims=2, max_dims=2, max_side=40),
        elements=st.integers(0, 3),
    ),
    k=st.integers(1, 50),
    metric=st.sampled_from(["sqeuclidean", "manhattan", "inner_product"]),
)
def test_without_queries_each_row_is_left_out_and_ties_go_to_the_earlier(x, k, metric):
    matrix = distances(x, x, metric)
    np.fill_diagonal(matrix, np.inf)
    assert_exact(knnrs.knn(x, k=k, metric=metric), matrix, min(k, len(x) - 1))


@pytest.mark.parametrize("metric", REAL_METRICS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("trouble", ["none", "offset", "huge column", "near equal", "outlier", "far queries"])
def test_floats_give_the_neighbours_of_direct_subtraction(metric, dtype, trouble):
    x = structured_rows(3200, 48, dtype)
    if trouble == "offset":
        x += dtype(1e6)
    elif trouble == "huge column":
        x[:, 5] = np.sign(x[:, 5]) * 1e7
    elif trouble == "near equal":
        x = x[np.arange(len(x)) % 7] + x * dtype(1e-6)
    elif trouble == "outlier":
        x[1000] *= 1e9
    elif trouble == "far queries":
        x[:200] = x[:200] * 30 + 5
    asked, x = x[:200], x[200:]
    matrix = distances(asked, x, metric)
    whole = knnrs.knn(x, queries=asked, k=10, metric=metric)
    assert_exact(whole, matrix, 10)
    index = knnrs.ExactIndex(x, metric)
    for batch in (1, 2, 7, 200):
        for found in (
            index.search(asked[:batch], 10),
            knnrs.knn(x, queries=asked[:batch], k=10, metric=metric),
        ):
            np.testing.assert_array_equal(found.indices, whole.indices[:batch])
            np.testing.assert_array_equal(found.distances, whole.distances[:batch])


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "manhattan", "cosine"])
def test_a_row_is_exactly_zero_from_itself_and_nothing_is_negative(metric):
    x = random_rows(300, 40) + np.float32(1e6)
    matrix = knnrs.pairwise_distances(x, metric=metric)
    assert not matrix.diagonal().any()
    assert matrix.min() == 0
    assert not knnrs.knn(x, queries=x, k=1, metric=metric).distances.any()


@pytest.mark.parametrize("scale", [1e-30, 1e30])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("queries", [1, 30])
def test_squares_beyond_float32_neither_vanish_nor_overflow(scale, metric, queries):
    x, asked = random_rows(200, 40) * np.float32(scale), random_rows(queries, 40, seed=1) * np.float32(scale)
    assert_matrix(asked, x, metric)
    assert_exact(knnrs.knn(x, queries=asked, k=5, metric=metric), distances(asked, x, metric), 5)


@pytest.mark.parametrize("width", [4096, 16_384, 16_385, 40_000, 70_000])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "inner_product", *BIT_METRICS])
def test_the_widest_gaps_between_bytes_do_not_overflow(width, metric):
    x = np.zeros((5, width), np.uint8)
    x[1:4], x[2, 0], x[3, :2] = 255, 254, 254
    assert_matrix(x, x, metric)
    for asked in (x, x[:1]):
        assert_exact(knnrs.ExactIndex(x, metric).search(asked, 5), distances(asked, x, metric), 5)
        assert_exact(knnrs.knn(x, queries=asked, k=5, metric=metric), distances(asked, x, metric), 5)


@pytest.mark.parametrize(
    ("metric", "dtype"), [("euclidean", np.uint8), ("cosine", np.float32), ("hamming", np.uint8)]
)
@pytest.mark.parametrize(("rows", "queries"), [(60_000, 5), (3000, 900)])
def test_threads_change_nothing(metric, dtype, rows, queries, on_threads):
    x, asked = structured_rows(rows, 128, dtype), structured_rows(queries, 128, dtype, seed=1)
    results = on_threads(
        lambda: (
            *knnrs.knn(x, queries=asked, k=20, metric=metric),
            knnrs.pairwise_distances(asked, x, metric=metric),
        )
    )
    for result in results[1:]:
        for found, expected in zip(result, results[0], strict=True):
            np.testing.assert_array_equal(found, expected)


def test_thousands_of_equal_rows_come_in_order():
    for dtype in (np.uint8, np.float32):
        found = knnrs.knn(np.full((9000, 20), 7, dtype), queries=np.full((3, 20), 8, dtype), k=4)
        assert found.indices.tolist() == [[0, 1, 2, 3]] * 3


def test_more_than_two_billion_values():
    x = np.zeros((2**21 + 100, 1024), np.uint8)
    x[-3] = 9
    assert knnrs.knn(x, queries=x[[-3, -3]], k=2).indices.tolist() == [[len(x) - 3, 0]] * 2


def test_a_matrix_larger_than_memory_is_a_memory_error():
    x = np.zeros((8_000_000, 1), np.uint8)
    with pytest.raises(MemoryError):
        knnrs.pairwise_distances(x)
    with pytest.raises(MemoryError):
        knnrs.knn(x, k=len(x))


def test_records_are_flat():
    assert knnrs.knn([[0.0], [3.0]], queries=[[1.0]], k=2).records() == [
        {"query": 0, "rank": 1, "index": 0, "distance": 1.0},
        {"query": 0, "rank": 2, "index": 1, "distance": 2.0},
    ]
