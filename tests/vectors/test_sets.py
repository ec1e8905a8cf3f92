"""Set distances and representatives."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import knnrs
from vector_reference import DTYPES, distances, random_rows, structured_rows


def naive_set_distance(a, b):
    if not (len(a) and len(b)):
        return math.inf
    matrix = distances(a, b)
    return math.sqrt(matrix.min(0).mean() * matrix.min(1).mean())


@given(
    sizes=st.lists(st.integers(0, 90) | st.just(1100), max_size=4),
    width=st.sampled_from([1, 3, 128, 130]),
    dtype=st.sampled_from(DTYPES),
)
def test_all_pairs_equal_the_definition(sizes, width, dtype):
    sets = [random_rows(size, width, dtype, seed) for seed, size in enumerate(sizes)]
    expected = np.reshape([[naive_set_distance(a, b) for b in sets] for a in sets], (len(sets), len(sets)))
    tolerance = 1e-12 if dtype in (np.uint8, np.float64) else 1e-6
    np.testing.assert_allclose(knnrs.set_distances(sets), expected, rtol=tolerance)
    np.testing.assert_allclose(knnrs.set_distances(sets[:1], sets[1:]), expected[:1, 1:], rtol=tolerance)


def test_one_large_pair_is_the_same_on_any_threads_and_as_floats(on_threads):
    a, b = structured_rows(3300, 128, np.uint8), structured_rows(1500, 128, np.uint8, seed=1)
    (found,) = set(on_threads(lambda: knnrs.set_distance(a, b)))
    assert found == pytest.approx(naive_set_distance(a, b), rel=1e-12)
    assert found == knnrs.set_distance(b.astype(np.float32), knnrs.ExactIndex(a))


@pytest.mark.parametrize("method", ["direct", "sash"])
@pytest.mark.parametrize("nothing", [None, [], np.empty((0, 8)), knnrs.SashIndex(np.empty((0, 8)))])
def test_an_empty_set_is_infinitely_far(method, nothing):
    assert knnrs.set_distance(nothing, random_rows(5, 8), method=method) == math.inf
    assert knnrs.representatives(nothing, 2, method=method).tolist() == []


def test_sash_comes_close_from_above_and_reuses_indexes():
    a, b = structured_rows(900, 32, np.uint8), structured_rows(700, 32, np.uint8, seed=1)
    exact, found = knnrs.set_distance(a, b), knnrs.set_distance(a, b, method="sash")
    assert exact * (1 - 1e-6) <= found <= exact * 1.02
    index_a, index_b = (knnrs.SashIndex(rows, refine=False, recall=None) for rows in (a, b))
    assert knnrs.set_distance(index_a, index_b, method="sash") == found
    assert knnrs.set_distance(index_a, b, method="sash", effort=1000) == pytest.approx(exact)
    with pytest.raises(ValueError, match="cosine index"):
        knnrs.set_distance(knnrs.ExactIndex(a, "cosine"), b)


@given(
    count=st.integers(1, 300),
    k=st.integers(1, 9),
    method=st.sampled_from(["direct", "sash"]),
    values=st.sampled_from([2, 256]),
)
def test_one_row_in_k_remains(count, k, method, values):
    rows = np.random.default_rng(count).integers(0, values, (count, 4), dtype=np.uint8)
    kept = knnrs.representatives(rows, k, method=method)
    assert len(set(kept.tolist()) & set(range(count))) == len(kept) == math.ceil(count / k)


@pytest.mark.parametrize("method", ["direct", "sash"])
def test_each_tight_group_of_k_keeps_one_row_chosen_by_the_seed(method):
    rows = np.repeat(random_rows(60, 8), 5, axis=0) + random_rows(300, 8, seed=1) / 1000
    kept = knnrs.representatives(rows, 5, method=method)
    assert (kept // 5).tolist() == list(range(60))
    assert kept.tolist() == knnrs.representatives(rows, 5, method=method).tolist()
    assert kept.tolist() != knnrs.representatives(rows, 5, method=method, seed=1).tolist()
