"""What holds for every kind of index."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import knnrs
from knnrs.evaluate import recall_by_distance
from vector_reference import SPACES, assert_exact, distances, random_rows, structured_rows

KINDS = {
    "exact": knnrs.ExactIndex,
    "ivf": knnrs.IvfIndex,
    "sash": knnrs.SashIndex,
    "published": partial(knnrs.SashIndex, refine=False),
    "hashed": knnrs.HashedIndex,
}
KEEP_ROWS = [kind for kind in KINDS if kind != "hashed"]
TUNED = ["ivf", "sash", "published"]
EVERYTHING = 10**6

every_kind = pytest.mark.parametrize("kind", KINDS)


def oracle(kind, first_rows):
    """The distance that an index of this kind, built from these rows, answers in."""
    if kind != "hashed":
        return distances
    hasher = knnrs.SphericalHasher().fit(first_rows)
    return lambda a, b: distances(hasher.transform(a), hasher.transform(b), "hamming")


def assert_same(found, expected):
    for part, expected_part in zip(found, expected, strict=True):
        np.testing.assert_array_equal(part, expected_part)


def assert_true_hits(found, matrix, k):
    """Approximate or not, hits are different rows with their true distances, in order."""
    assert found.indices.shape == (len(matrix), k)
    assert found.indices.min() >= 0
    np.testing.assert_allclose(
        found.distances, np.take_along_axis(matrix, found.indices, 1), rtol=3e-7, atol=1e-13
    )
    assert (np.diff(found.distances) >= 0).all()
    assert np.diff(np.sort(found.indices)).all()


@pytest.mark.parametrize("kind", KEEP_ROWS)
@pytest.mark.parametrize(("metric", "dtype"), SPACES)
def test_every_metric_and_type_meets_its_recall(kind, metric, dtype):
    x, asked = structured_rows(4000, 24, dtype), structured_rows(200, 24, dtype, seed=1)
    index, matrix = KINDS[kind](x, metric), distances(asked, x, metric)
    found = index.search(asked, 10)
    assert_true_hits(found, matrix, 10)
    assert found.distances.dtype == (np.float64 if dtype == np.float64 else np.float32)
    assert index.measured_recall >= 0.95
    assert recall_by_distance(found.distances, np.sort(matrix)[:, :10].astype(found.distances.dtype)) >= 0.93
    assert_true_hits(index.search(asked, 10, effort=3), matrix, 10)


@every_kind
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_the_greatest_effort_finds_the_exact_neighbours(kind, dtype):
    x, asked = structured_rows(2500, 20, dtype), structured_rows(30, 20, dtype, seed=1)
    assert_exact(KINDS[kind](x).search(asked, 12, effort=EVERYTHING), oracle(kind, x)(asked, x), 12)


@every_kind
def test_empty_sides_give_fewer_rows_or_columns(kind, tmp_path):
    x = random_rows(3, 5)
    KINDS[kind](x[:0]).save(tmp_path / "empty")
    index = knnrs.load_index(tmp_path / "empty")
    assert (len(index), index.search(x, 4).indices.shape, index.neighbors(2).indices.shape) == (
        0,
        (3, 0),
        (0, 0),
    )
    assert index.search_radius(x, 9.0).offsets.tolist() == [0, 0, 0, 0]
    assert index.add(x).tolist() == [0, 1, 2]
    assert index.search(x, 10).indices.shape == (3, 3)
    assert index.search(x[:0], 2).indices.shape == (0, 2)
    assert index.search(x, 2, allow=[]).indices.shape == (3, 0)
    assert index.search_radius(x[:0], 1.0).offsets.tolist() == [0]
    index.remove([0, 1, 2])
    assert pickle.loads(pickle.dumps(index)).search(x, 1, effort=1).indices.shape == (3, 0)
    assert index.add(x).tolist() == [3, 4, 5]
    assert index.neighbors(9).indices.shape == (3, 2)


@every_kind
@pytest.mark.parametrize("effort", [None, 1])
def test_it_keeps_looking_until_k_are_found(kind, effort):
    x, asked = structured_rows(5000, 16), structured_rows(20, 16, seed=1)
    index, matrix = KINDS[kind](x), oracle(kind, x)(asked, x)
    assert_true_hits(index.search(asked, 700, effort=effort), matrix, 700)
    few = np.arange(0, 5000, 700)
    assert_exact(index.search(asked, 10, effort=effort, allow=[*few, 99_999]), matrix[:, few], 8, few)
    half = index.search(asked, 10, effort=effort, allow=np.arange(0, 5000, 2))
    assert_true_hits(half, matrix, 10)
    assert not (half.indices % 2).any()
    index.remove(np.setdiff1d(index.ids, few))
    assert_exact(index.search(asked, 10, effort=effort), matrix[:, few], 8, few)


@every_kind
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@pytest.mark.parametrize(("distinct", "copies"), [(5, 100), (5, 1000), (1, 5000)])
def test_repeated_rows_find_their_equals(kind, dtype, distinct, copies):
    x = np.tile(random_rows(distinct, 16, dtype), (copies, 1))
    index = KINDS[kind](x)
    assert not index.search(x[:50], 10).distances.any()
    graph = index.neighbors(3)
    assert not graph.distances.any()
    assert (graph.indices != np.arange(len(x))[:, None]).all()


@every_kind
def test_ids_name_the_rows_and_break_ties(kind):
    x = np.tile(random_rows(40, 8, np.uint8), (3, 1))
    ids = np.random.default_rng(0).permutation(120) * 2**40 - 2**45
    index, matrix = KINDS[kind](x, ids=ids), oracle(kind, x)(x, x)
    np.testing.assert_array_equal(index.ids, ids)
    assert_exact(index.search(x, 4), matrix, 4, ids)
    np.fill_diagonal(matrix, np.inf)
    assert_exact(index.neighbors(4), matrix, 4, ids)
    for refused, message in [([ids[3]], "already"), ([1, 2], "2 ids for 1 rows")]:
        with pytest.raises(ValueError, match=message):
            index.add(x[:1], refused)
    with pytest.raises(ValueError, match="twice"):
        index.add(x[:2], [5, 5])
    with pytest.raises(ValueError, match="id 5 is not in"):
        index.remove([ids[0], 5])
    assert len(index) == 120
    index.remove(ids[:1])
    assert index.add(x[7], ids[:1]).tolist() == [ids[0]]
    assert index.add(x[:1]).tolist() == [ids.max() + 1]


@every_kind
@pytest.mark.parametrize("dtype", [np.uint8, np.float32, np.float64])
def test_the_radius_is_inclusive(kind, dtype):
    x, asked = structured_rows(900, 20, dtype), structured_rows(9, 20, dtype, seed=1)
    index = KINDS[kind](x)
    ranked = index.search(asked, 900)
    radius = float(ranked.distances[0, 30])
    offsets, found, ids = index.search_radius(asked, radius)
    inside = ranked.distances <= radius
    assert_same(
        (np.diff(offsets), found, ids), (inside.sum(1), ranked.distances[inside], ranked.indices[inside])
    )
    assert index.search_radius(asked, np.inf).offsets[-1] == 9 * 900
    assert index.search_radius(asked, -1).offsets[-1] == 0


@pytest.mark.parametrize("kind", TUNED)
def test_a_radius_search_finds_most_rows_however_many_there_are(kind):
    x, asked = structured_rows(20_000, 16, np.uint8), structured_rows(50, 16, np.uint8, seed=1)
    index, matrix = KINDS[kind](x), distances(asked, x)
    for share in (0.0005, 0.02):
        radius = np.quantile(matrix, share) + 1e-3
        found = index.search_radius(asked, radius)
        assert found.distances.max() <= radius
        assert len(found.indices) >= 0.9 * (matrix <= radius).sum()


@every_kind
@settings(max_examples=12)
@given(
    steps=st.lists(
        st.tuples(st.sampled_from(["add", "remove", "replace", "save", "pickle"]), st.integers(1, 400)),
        max_size=8,
    )
)
def test_any_sequence_of_changes_agrees_with_brute_force(kind, steps, tmp_path_factory):
    x, asked = structured_rows(3600, 16, np.uint8), structured_rows(5, 16, np.uint8, seed=1)
    index, matrix = KINDS[kind](x[:400]), oracle(kind, x[:400])(asked, x)
    live, added, path = np.arange(400), 400, tmp_path_factory.mktemp("index") / "file"
    for action, count in steps:
        if action == "add":
            live = np.concatenate([live, index.add(x[added : added + count])])
            added += count
        elif action == "remove":
            gone = np.random.default_rng(count).permutation(live)[:count]
            index.remove(gone)
            live = live[~np.isin(live, gone)]
        elif action == "replace":
            ids = np.random.default_rng(count).permutation(live)[:count]
            index.add(x[added : added + len(ids)], ids, replace=True)
            matrix[:, ids] = matrix[:, added : added + len(ids)]
            live = np.r_[live[~np.isin(live, ids)], ids]
        elif action == "save":
            index.save(path)
            index = knnrs.load_index(path)
        else:
            index = pickle.loads(pickle.dumps(index))
        np.testing.assert_array_equal(index.ids, live)
        assert_exact(index.search(asked, 7, effort=EVERYTHING), matrix[:, live], 7, live)


@every_kind
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_threads_batches_and_files_change_nothing(kind, dtype, on_threads, tmp_path):
    x, asked = structured_rows(9000, 32, dtype), structured_rows(700, 32, dtype, seed=1)

    def build():
        index = KINDS[kind](x[:8000])
        index.add(x[8000:])
        return index, pickle.dumps(index), index.search(asked, 10)

    (index, stored, expected), *others = on_threads(build)
    for _, other_stored, found in others:
        assert other_stored == stored
        assert_same(found, expected)
    index.save(tmp_path / "index")
    loaded = knnrs.load_index(tmp_path / "index")
    assert (type(loaded), loaded.measured_recall, loaded.effort) == (
        type(index),
        index.measured_recall,
        index.effort,
    )
    for start, stop in [(0, 1), (1, 3), (3, 40), (0, 700)]:
        assert_same(loaded.search(asked[start:stop], 10), [part[start:stop] for part in expected])


@pytest.mark.parametrize("kind", TUNED)
@pytest.mark.parametrize("step", [150, 9000])
def test_an_index_grown_tenfold_still_meets_its_recall(kind, step):
    x, asked = structured_rows(25_000, 24, np.uint8), structured_rows(300, 24, np.uint8, seed=1)
    # Sorted, so that later rows lie where no earlier row does.
    x = x[np.argsort(x[:, 0], kind="stable")]
    index = KINDS[kind](x[:2500], recall=0.9)
    for start in range(2500, len(x), step):
        index.add(x[start : start + step])
    assert index.effort is not None
    assert (
        recall_by_distance(index.search(asked, 10).distances, knnrs.knn(x, queries=asked, k=10).distances)
        >= 0.88
    )


@pytest.mark.parametrize("kind", KEEP_ROWS)
@pytest.mark.parametrize("effort", [None, 4])
def test_floats_meet_a_byte_index_without_being_cast(kind, effort):
    x = structured_rows(3000, 20, np.uint8)
    asked, index = x[:9] * np.float32(1.1) - np.float32(20.5), KINDS[kind](x)
    assert_true_hits(index.search(asked, 5, effort=effort), distances(asked, x), 5)
    index.add(asked)
    assert index.search(asked, 1, effort=EVERYTHING).records()[0] == {
        "query": 0,
        "rank": 1,
        "index": 3000,
        "distance": 0,
    }


@every_kind
def test_threads_may_search_while_others_add(kind):
    x = structured_rows(6000, 16, np.uint8)
    index, matrix = KINDS[kind](x[:3000]), oracle(kind, x[:3000])(x[:20], x)

    def work(turn):
        start = 3000 + 100 * turn
        index.add(x[start : start + 100], np.arange(start, start + 100))
        assert_true_hits(index.search(x[:20], 5), matrix, 5)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(30)))
    assert_exact(index.search(x[:20], 5, effort=EVERYTHING), matrix, 5)


@every_kind
def test_bad_rows_are_named_and_change_nothing(kind):
    x = random_rows(50, 6)
    index, bad = KINDS[kind](x), x.copy()
    before = pickle.dumps(index)
    for value in (np.nan, -np.inf):
        bad[17, 2] = value
        for call in (
            KINDS[kind],
            index.add,
            partial(index.search, k=1),
            partial(index.search_radius, radius=1),
        ):
            with pytest.raises(ValueError, match="row 17"):
                call(bad)
    for call in (index.add, partial(index.search, k=1)):
        with pytest.raises(ValueError, match=r"\(3, 5\).*\(50, 6\)"):
            call(x[:3, :5])
    assert pickle.dumps(index) == before


def recall_of(index, x, asked, **options):
    truth = knnrs.knn(x, queries=asked, k=10).distances
    return recall_by_distance(index.search(asked, 10, **options).distances, truth)


@pytest.mark.parametrize("kind", ["ivf", "sash"])
@pytest.mark.parametrize(("copies", "noise"), [(20, 0), (20, 0.002), (200, 0)])
def test_shuffled_copies_do_not_flatter_the_recall(kind, copies, noise):
    x = np.repeat(structured_rows(20_000 // copies, 24), copies, axis=0)
    x = np.random.default_rng(0).permutation(x + noise * random_rows(len(x), 24))
    assert recall_of(KINDS[kind](x), x, structured_rows(600, 24, seed=1)) >= 0.92


@pytest.mark.parametrize("kind", ["exact", "ivf", "sash"])
@pytest.mark.parametrize(("scale", "shift"), [(1, 30), (0.002, 0.1)])
def test_added_rows_that_bytes_cannot_tell_apart_are_found(kind, scale, shift):
    x, odd = structured_rows(12_000, 24), structured_rows(1100, 24, seed=1) * scale + shift
    index = KINDS[kind](x)
    index.add(odd[100:])
    assert recall_of(pickle.loads(pickle.dumps(index)), np.vstack([x, odd[100:]]), odd[:100]) >= 0.9


@every_kind
def test_rows_are_looked_up_by_id(kind):
    x = random_rows(50, 8)
    index = KINDS[kind](x, ids=np.arange(50)[::-1] * 10)
    stored = knnrs.SphericalHasher().fit(x).transform(x) if kind == "hashed" else x
    index.remove([20])
    np.testing.assert_array_equal(index.get([490, 0, 490]), stored[[0, 49, 0]])
    np.testing.assert_array_equal(index.get(np.int32(10)), stored[48])
    assert [each in index for each in (10, np.int64(30), 20, 15, 2**70, "10")] == [True] * 2 + [False] * 4


@every_kind
@pytest.mark.parametrize("as_mask", [False, True])
def test_allow_and_deny_filter_both_kinds_of_search(kind, as_mask):
    x, asked = structured_rows(900, 20, np.uint8), structured_rows(9, 20, np.uint8, seed=1)
    index, matrix, ids = KINDS[kind](x), oracle(kind, x)(asked, x), np.arange(900)
    index.remove(ids[::7])
    allowed, denied, live = ids % 2 == 0, ids % 3 == 0, ids % 7 > 0
    allow, deny = (mask if as_mask else ids[mask] for mask in (allowed, denied))
    radius = float(np.quantile(matrix, 0.1)) + 1e-3
    for filters, wanted in [
        ({"allow": allow}, live & allowed),
        ({"deny": deny}, live & ~denied),
        ({"allow": allow, "deny": deny}, live & allowed & ~denied),
    ]:
        assert_exact(index.search(asked, 900, **filters), matrix[:, wanted], 900, ids[wanted])
        inside = index.search_radius(asked, radius, **filters).indices
        assert sorted(inside) == sorted(np.nonzero((matrix <= radius) & wanted)[1])


@pytest.mark.parametrize("kind", KEEP_ROWS)
@pytest.mark.parametrize("every", [3, 10, 4000])
def test_removed_rows_are_not_saved_and_the_recall_holds(kind, every):
    x, asked = structured_rows(8000, 24), structured_rows(300, 24, seed=1)
    index, kept = KINDS[kind](x), np.arange(8000) % every > 0
    index.remove(np.flatnonzero(~kept))
    saved = pickle.dumps(index)
    assert x[1].tobytes() in saved
    assert not any(row.tobytes() in saved for row in x[~kept][:200])
    for each in (index, pickle.loads(saved)):
        np.testing.assert_array_equal(each.get(each.ids), x[kept])
        assert recall_of(each, x[kept], asked) >= 0.93


@pytest.mark.parametrize("kind", ["ivf", "sash"])
def test_the_recall_is_measured_on_given_queries_also_after_growing(kind):
    x = structured_rows(30_000, 24)
    harder = structured_rows(1000, 24, seed=1) + 0.6 * random_rows(1000, 24)
    index = KINDS[kind](x[:12_000], queries=harder[:500])
    assert index.measured_recall == pytest.approx(recall_of(index, x[:12_000], harder[:500]))
    index = pickle.loads(pickle.dumps(index))
    index.add(x[12_000:])
    assert index.measured_recall == pytest.approx(recall_of(index, x, harder[:500]))
    assert recall_of(index, x, harder[500:]) >= 0.93


def test_probes_pass_over_cells_with_nothing_allowed():
    x = structured_rows(20_000, 24)
    allowed = np.flatnonzero(x[:, 0] > 0)
    assert recall_of(knnrs.IvfIndex(x), x[allowed], structured_rows(400, 24, seed=1), allow=allowed) >= 0.9


def test_a_hashed_index_filled_row_by_row_is_as_good_as_one_built_at_once():
    x, asked = structured_rows(2200, 24), structured_rows(200, 24, seed=1)
    grown = knnrs.HashedIndex(x[:0])
    for number, row in enumerate(x):
        grown.add(row)
        if number == 700:
            grown = pickle.loads(pickle.dumps(grown))
    nearest = knnrs.knn(x, queries=asked, k=1).indices
    shares = [
        (index.search(asked, 20).indices == nearest).sum() / 200 for index in (grown, knnrs.HashedIndex(x))
    ]
    assert shares[0] >= shares[1] - 0.1
    assert len(pickle.dumps(grown)) < x.nbytes / 2
