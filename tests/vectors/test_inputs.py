"""Arrays as people have them give the results of a plain copy, and bad input gets a clear error."""

import tracemalloc

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist

import knnrs
from vector_reference import DTYPES, assert_exact, distances, random_rows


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
    ("dtype", "metric"),
    [
        (np.uint8, "hamming"),
        (np.uint8, "euclidean"),
        (np.float32, "cosine"),
        (np.int8, "manhattan"),
        (np.float16, "correlation"),
    ],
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


@pytest.mark.parametrize(
    ("alias", "metric"), [("l2", "euclidean"), ("ip", "inner_product"), ("cityblock", "manhattan")]
)
def test_metrics_have_their_other_usual_names(alias, metric):
    x = random_rows(30, 5)
    matrix = distances(x, x, metric)
    assert_exact(knnrs.knn(x, queries=x, k=3, metric=alias), matrix, 3)
    np.testing.assert_allclose(knnrs.pairwise_distances(x, metric=alias), matrix, atol=1e-5)
    assert knnrs.IvfIndex(x, alias).metric == metric


def test_signed_bytes_are_packed_bits_too():
    codes = random_rows(30, 5, np.uint8)
    found = knnrs.knn(codes.view(np.int8), queries=codes, k=3, metric="hamming")
    assert_exact(found, distances(codes, codes, "hamming"), 3)


def test_jaccard_is_that_of_scipy_on_the_unpacked_bits():
    bits = np.random.default_rng(0).random((20, 21)) < 0.2
    bits[:2] = False
    found = knnrs.pairwise_distances(np.packbits(bits, axis=1), metric="jaccard")
    np.testing.assert_allclose(found, cdist(bits, bits, "jaccard"), atol=1e-7)


def test_an_offset_changes_no_correlation():
    x = random_rows(700, 20, np.float64).round(3)
    found = knnrs.knn(x + 1e6, queries=x[:120] - 1e6, k=4, metric="correlation")
    matrix = distances(x[:120], x, "correlation")
    np.testing.assert_array_equal(found.indices, matrix.argsort()[:, :4])
    np.testing.assert_allclose(found.distances, np.sort(matrix)[:, :4], atol=1e-8)


@pytest.mark.parametrize("asked", DTYPES)
@pytest.mark.parametrize("stored", DTYPES)
@pytest.mark.parametrize("metric", ["euclidean", "inner_product"])
def test_any_two_types_meet_without_loss(stored, asked, metric):
    x, queries = random_rows(600, 130, stored), random_rows(5, 130, asked, seed=1)
    matrix, index = distances(queries, x, metric), knnrs.ExactIndex(x, metric)
    assert_exact(knnrs.knn(x, queries=queries[:1], k=3, metric=metric), matrix[:1], 3)
    assert_exact(index.search(queries, 3), matrix, 3)
    np.testing.assert_allclose(
        knnrs.pairwise_distances(queries, x, metric=metric), matrix, rtol=1e-4, atol=0.01
    )
    index.add(queries)
    np.testing.assert_array_equal(index.get(index.ids), np.vstack([x.astype(float), queries]))


@pytest.mark.parametrize("dtype", [np.int8, np.float16])
def test_narrow_rows_are_searched_without_a_wider_copy(dtype, tmp_path):
    x = mapped(random_rows(20_000, 64, dtype), tmp_path)
    tracemalloc.start()
    knnrs.knn(x, queries=x[:3], k=1)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < x.nbytes / 10


def test_one_vector_is_one_query():
    x = random_rows(9, 4)
    assert (
        knnrs.knn(x, queries=x[3], k=1).indices.tolist()
        == knnrs.ExactIndex(x).search(x[3], 1).indices.tolist()
        == [[3]]
    )


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan", "inner_product"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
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
        (lambda: knnrs.ExactIndex(X).remove(X[:, 0] > 0), TypeError, "flatnonzero"),
        (lambda: knnrs.ExactIndex(X).search(X, 1, allow=X[1:, 0] > 0), ValueError, "length 5.*the id 5"),
        (lambda: knnrs.ExactIndex(X).get([6]), ValueError, "id 6 is not in"),
        (lambda: knnrs.knn(X, queries=None, k=1), TypeError, "leave queries out"),
        (lambda: knnrs.knn(csr_array(X), k=1), TypeError, "X is a sparse matrix"),
        (lambda: knnrs.ExactIndex(csr_array(X > 0), "jaccard"), TypeError, "X is a sparse matrix"),
        (
            lambda: knnrs.knn([[1, 2], [3, 3]], k=1, metric="correlation"),
            ValueError,
            "row 1 of X is constant",
        ),
        (lambda: knnrs.IvfIndex(X, queries=X), ValueError, "takes 50 queries, not 6"),
        (lambda: knnrs.IvfIndex(X, recall=None, queries=X), ValueError, "recall cannot be None"),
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
