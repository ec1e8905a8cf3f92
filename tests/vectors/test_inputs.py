"""Arrays as people have them give the results of a plain copy, and bad input gets a clear error."""

import numpy as np
import pytest

import knnrs
from vector_reference import assert_exact, distances, random_rows


def read_only(x, _):
    x = x.copy()
    x.flags.writeable = False
    return x


def mapped(x, folder):
    np.save(folder / "rows.npy", x)
    return np.load(folder / "rows.npy", mmap_mode="r")


LAYOUTS = {
    "fortran": lambda x, _: np.asfortranarray(x),
    "every other column": lambda x, _: np.repeat(x, 2, axis=1)[:, ::2],
    "reversed": lambda x, _: x[::-1].copy()[::-1],
    "big-endian": lambda x, _: x.astype(x.dtype.newbyteorder(">")),
    "unaligned": lambda x, _: np.frombuffer(b"." + x.tobytes(), x.dtype, offset=1).reshape(x.shape),
    "lists": lambda x, _: x.tolist(),
    "read-only": read_only,
    "mapped": mapped,
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("dtype", "metric"), [(np.uint8, "hamming"), (np.uint8, "euclidean"), (np.float32, "cosine")]
)
def test_any_layout_is_as_a_plain_copy(layout, dtype, metric, tmp_path):
    x = random_rows(40, 9, dtype)
    odd, matrix = LAYOUTS[layout](x, tmp_path), distances(x, x, metric)
    assert_exact(knnrs.knn(odd, queries=odd, k=3, metric=metric), matrix, 3)
    assert_exact(knnrs.IvfIndex(odd, metric).search(odd, 3), matrix, 3)
    np.testing.assert_allclose(knnrs.pairwise_distances(odd, metric=metric), matrix, atol=1e-4)
    assert knnrs.set_distance(odd, x[:5]) == pytest.approx(knnrs.set_distance(x, x[:5]))


@pytest.mark.parametrize(
    ("dtype", "top", "reported"),
    [
        (bool, 1, np.float32),
        (np.int8, 127, np.float32),
        (np.uint16, 65_535, np.float32),
        (np.float16, 2048, np.float32),
        (np.int32, 2**31 - 1, np.float64),
        (np.uint64, 2**53, np.float64),
    ],
)
def test_other_types_widen_without_loss(dtype, top, reported):
    found = knnrs.knn(np.array([[0], [top - 1], [top]], dtype), queries=np.array([[top]], dtype), k=2)
    assert (found.distances.tolist(), found.distances.dtype) == ([[0, 1]], reported)


def test_one_vector_is_one_query():
    x = random_rows(9, 4)
    assert (
        knnrs.knn(x, queries=x[3], k=1).indices.tolist()
        == knnrs.ExactIndex(x).search(x[3], 1).indices.tolist()
        == [[3]]
    )


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "inner_product"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("queries", "width"), [(1, 3), (1, 40), (2, 40), (30, 40)])
def test_nan_and_infinity_are_named_on_every_path(value, metric, dtype, queries, width):
    good, bad = random_rows(queries, width, dtype), random_rows(2500, width, dtype)
    bad[2222, -1] = value
    for call, name in [
        (lambda: knnrs.knn(bad, queries=good, k=2, metric=metric), "X"),
        (lambda: knnrs.knn(good, queries=bad, k=2, metric=metric), "queries"),
        (lambda: knnrs.pairwise_distances(good, bad, metric=metric), "Y"),
        (lambda: knnrs.pairwise_distances(bad, good, metric=metric), "X"),
        (lambda: knnrs.set_distances([good, bad]), "set 1"),
    ]:
        with pytest.raises(ValueError, match=f"row 2222 of {name} holds NaN or infinity"):
            call()


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("queries", [1, 30])
def test_a_zero_row_has_no_cosine(dtype, queries):
    x = random_rows(50, 130, dtype)
    x[41] = 0
    for call in (
        lambda: knnrs.knn(x, queries=x[:queries], k=1, metric="cosine"),
        lambda: knnrs.pairwise_distances(x[:queries], x, metric="cosine"),
        lambda: knnrs.ExactIndex(x, "cosine"),
    ):
        with pytest.raises(ValueError, match=r"row 41 of . is zero"):
            call()


X = random_rows(6, 4)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: knnrs.knn(X, queries=X[:2, :3], k=1), ValueError, r"\(2, 3\).*\(6, 4\)"),
        (lambda: knnrs.pairwise_distances(X, X[:2, :3]), ValueError, r"\(6, 4\).*\(2, 3\)"),
        (lambda: knnrs.set_distance(X, X[:2, :3]), ValueError, r"\(2, 3\).*\(6, 4\)"),
        (lambda: knnrs.knn(X, k=1, metric="hamming"), ValueError, "packed into uint8.*float32"),
        (lambda: knnrs.knn([[300], [1]], k=1, metric="hamming"), ValueError, "packed into uint8"),
        (lambda: knnrs.knn(X, k=1, metric="l7"), ValueError, "choose from euclidean"),
        (lambda: knnrs.SashIndex(X, "l7"), ValueError, "choose from euclidean"),
        (lambda: knnrs.knn(X, k=0), ValueError, "k must be at least 1"),
        (lambda: knnrs.knn(X, k=2.5), TypeError, "k must be an integer"),
        (lambda: knnrs.knn(X[0], k=1), ValueError, "2-d"),
        (lambda: knnrs.knn(X[:, :0], k=1), ValueError, "2-d"),
        (lambda: knnrs.knn(X.astype(complex), k=1), TypeError, "real numbers"),
        (lambda: knnrs.knn([["a"]], k=1), TypeError, "real numbers"),
        (lambda: knnrs.knn([[2**53 + 1]], k=1), ValueError, "beyond 2"),
        (lambda: knnrs.knn([[1e200], [0]], k=1), ValueError, "row 0 of X holds a value beyond"),
        (lambda: knnrs.knn(np.ma.masked_less(X, 0), k=1), ValueError, "masked"),
        (lambda: knnrs.IvfIndex(X, recall=95), ValueError, "recall must be"),
        (lambda: knnrs.IvfIndex(X, cells=0), ValueError, "cells must be"),
        (lambda: knnrs.SashIndex(X, children=2), ValueError, "children must be"),
        (lambda: knnrs.HashedIndex(X, bits=12), ValueError, "multiple of 8"),
        (lambda: knnrs.ExactIndex(X, ids=X[:, 0]), TypeError, "ids must be integers"),
        (lambda: knnrs.ExactIndex(X).search(X, 1, allow=X[:, 0] > 0), TypeError, "flatnonzero"),
        (lambda: knnrs.ExactIndex(X).search(X, 1, effort=0), ValueError, "effort must be"),
        (lambda: knnrs.ExactIndex(X).search_radius(X, np.nan), ValueError, "radius"),
        (lambda: knnrs.set_num_threads(0), ValueError, "at least 1"),
    ],
)
def test_bad_input_says_what_is_wrong(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_an_index_keeps_its_own_copy():
    x = random_rows(20, 4)
    index, query = knnrs.ExactIndex(x), x[7].copy()
    x[:] = 0
    assert index.search(query, 1).records() == [{"query": 0, "rank": 1, "index": 7, "distance": 0}]
