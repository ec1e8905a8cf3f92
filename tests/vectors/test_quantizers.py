"""Spherical hashing, k-means and cell lists."""

import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import knnrs
from knnrs.vectors import CellLists
from knnrs.vectors.cell_lists import LabelledLists, nearest_labels
from vector_reference import DTYPES, distances, random_rows, structured_rows


@pytest.mark.parametrize(("bits", "dtype"), [(8, np.float64), (72, np.uint8), (1032, np.float32)])
def test_each_bit_says_whether_the_row_is_inside_its_sphere(bits, dtype):
    x = structured_rows(400, 20, dtype)
    hasher = knnrs.SphericalHasher(bits).fit(x)
    margins = distances(x, hasher.pivots_) / hasher.radii_ - 1
    inside = np.unpackbits(hasher.transform(x), axis=1).astype(bool)
    assert ((inside == (margins <= 0)) | (np.abs(margins) < 1e-6)).all()
    copy = knnrs.SphericalHasher.from_spheres(hasher.pivots_, hasher.radii_)
    np.testing.assert_array_equal(copy.transform(x[7]), hasher.transform(x)[7:8])


def test_spheres_hold_half_of_the_rows_and_pairs_share_a_quarter(on_threads):
    x = random_rows(4000, 64, np.uint8)
    codes, *others = on_threads(lambda: knnrs.SphericalHasher(32).fit_transform(x))
    assert all(np.array_equal(codes, other) for other in others)
    inside = np.unpackbits(codes, axis=1).astype(float)
    np.testing.assert_allclose(inside.mean(0), 0.5, atol=0.001)
    overlaps = (inside.T @ inside)[np.triu_indices(32, 1)] / 1000
    assert np.abs(overlaps - 1).mean() <= 0.101
    assert overlaps.std() <= 0.151


def test_a_hasher_needs_rows_first():
    with pytest.raises(ValueError, match="call fit"):
        knnrs.SphericalHasher().transform([[1.0]])
    with pytest.raises(ValueError, match="no rows"):
        knnrs.SphericalHasher().fit(np.empty((0, 3)))


@pytest.mark.parametrize("dtype", DTYPES)
def test_converged_centres_are_the_means_of_their_rows(dtype):
    x = structured_rows(1500, 16, dtype)
    centres = knnrs.kmeans(x, 12, rounds=200)
    cells = distances(x, centres).argmin(1)
    assert centres.dtype == (np.float32 if dtype in (np.int8, np.float16) else dtype)
    means = [x[cells == cell].mean(0, dtype=float) for cell in range(12)]
    np.testing.assert_allclose(centres, means, atol=0.5 if dtype == np.uint8 else 1e-6)


def test_many_centres_in_two_levels_beat_a_random_choice():
    x = structured_rows(50_000, 16, np.uint8)
    centres = knnrs.kmeans(x, 5000)
    assert centres.shape == (5000, 16)
    error, by_chance = (
        knnrs.knn(rows, queries=x[5000:], k=1).distances.mean() for rows in (centres, x[:5000])
    )
    assert error < 0.85 * by_chance
    assert knnrs.kmeans(np.ones((9000, 2)), 5000).shape == (5000, 2)
    assert knnrs.kmeans(x[:3], 10).shape == (3, 16)


@given(
    sizes=st.lists(st.integers(0, 70), min_size=3, max_size=9),
    probes=st.integers(1, 3),
    k=st.sampled_from([1, 4, 60]),
    space=st.sampled_from([("hamming", np.uint8), ("euclidean", np.uint8), ("manhattan", np.float32)]),
)
def test_cell_lists_search_just_the_probed_cells(sizes, probes, k, space):
    (metric, dtype), offsets = space, np.cumsum([0, *sizes])
    rows, asked = random_rows(offsets[-1], 5, dtype), random_rows(20, 5, dtype, seed=1)
    lists = pickle.loads(pickle.dumps(CellLists(rows, offsets, metric=metric)))
    cells = np.random.default_rng(0).random((20, len(sizes))).argsort()[:, :probes]
    cell_of, matrix = np.repeat(np.arange(len(sizes)), sizes), distances(asked, rows, metric)

    def check(found, probed):
        within = np.where((cell_of == probed[:, :, None]).any(1), matrix, np.inf)
        within = np.pad(within, [(0, 0), (0, k)], constant_values=np.inf)
        nearest = np.sort(within)[:, :k]
        np.testing.assert_allclose(found[0], nearest, rtol=3e-7)
        np.testing.assert_array_equal(
            found[1], np.where(np.isinf(nearest), -1, within.argsort(kind="stable")[:, :k])
        )

    check(lists.search(asked, cells, k), cells)
    each = lists.search_each(asked, cells, k)
    for probe in range(probes):
        check([part[:, probe] for part in each], cells[:, probe : probe + 1])
    np.testing.assert_array_equal(lists.rows(), rows)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize("count", [4, 10, 12])
def test_kmeans_finds_rare_rows_beside_a_repeated_one(dtype, count):
    distinct = random_rows(10, 6, dtype)
    centres = knnrs.kmeans(distinct.repeat([5000] + [1] * 9, axis=0), count)
    assert len(centres) == count
    assert len(np.unique(distances(distinct, centres).argmin(1))) == min(count, 10)


@given(
    sizes=st.lists(st.integers(0, 300), min_size=1, max_size=4),
    k=st.sampled_from([1, 4, 60]),
    metric=st.sampled_from(["hamming", "euclidean"]),
)
def test_parts_are_searched_as_if_they_were_one(sizes, k, metric):
    random, asked = np.random.default_rng(0), random_rows(20, 8, np.uint8, seed=1)
    rows, cell_of = random_rows(sum(sizes), 8, np.uint8), random.integers(0, 4, sum(sizes))
    cells, labels, parts = random.integers(0, 5, len(asked)), random.permutation(sum(sizes)), []
    for members in np.split(np.arange(sum(sizes)), np.cumsum(sizes[:-1], dtype=int)):
        lists, order = CellLists.from_cells(rows[members], cell_of[members], 5, metric=metric)
        parts.append(LabelledLists(lists, np.arange(len(members), dtype=np.uint16)[order], labels[members]))
    within = np.where(cell_of == cells[:, None], distances(asked, rows, metric), np.inf)
    within = np.pad(within, [(0, 0), (0, k)], constant_values=np.inf)
    nearest, best = np.sort(within)[:, :k], within.argsort(kind="stable")[:, :k]
    found = nearest_labels(parts, asked, cells, k)
    np.testing.assert_allclose(found[0], nearest, rtol=3e-7)
    np.testing.assert_array_equal(found[1], np.where(np.isinf(nearest), -1, np.r_[labels, [-1] * k][best]))


@given(
    cells=st.lists(st.integers(0, 5), max_size=200),
    presorted=st.booleans(),
    cell_type=st.sampled_from([np.uint8, np.uint32, np.int64]),
    dtype=st.sampled_from([np.uint8, np.float32]),
)
def test_rows_are_sorted_into_cells_stably(cells, presorted, cell_type, dtype):
    cells = np.array(sorted(cells) if presorted else cells, cell_type)
    rows = random_rows(len(cells), 5, dtype)
    lists, order = CellLists.from_cells(rows, cells, 7)
    np.testing.assert_array_equal(np.arange(len(cells))[order], cells.argsort(kind="stable"))
    np.testing.assert_array_equal(lists.rows(), rows[order])
    np.testing.assert_array_equal(lists.offsets, np.r_[0, np.bincount(cells, minlength=7).cumsum()])


@pytest.mark.parametrize(
    ("cells", "message"),
    [([0, 3], "below 3"), ([0, -1], "below 3"), ([0, 2**32], "below 3"), ([0], "1 cells for 2 rows")],
)
def test_cells_that_do_not_match_the_rows_are_refused(cells, message):
    with pytest.raises(ValueError, match=message):
        CellLists.from_cells(np.zeros((2, 4)), cells, 3)


def test_saved_cell_lists_verify_the_cells_that_they_read(tmp_path):
    rows = random_rows(40_000, 8, np.uint8)
    CellLists(rows, np.arange(0, 40_001, 4000), metric="hamming").save(tmp_path / "lists")
    content = bytearray((tmp_path / "lists").read_bytes())
    content[len(content) * 55 // 100] ^= 1
    (tmp_path / "lists").write_bytes(content)
    lists = CellLists.load(tmp_path / "lists")
    assert lists.search(rows[:1], [[0]], 1)[1].item() == 0
    with pytest.raises(knnrs.CorruptFileError):
        lists.search(rows[:1], [[5]], 1)
    with pytest.raises(ValueError, match="below 10"):
        lists.search(rows[:1], [[10]], 1)
