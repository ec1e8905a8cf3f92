"""Indexes of many wide rows, which search by principal components, and the recall that they keep."""

import json
import pickle
import struct
import zlib
from contextlib import suppress
from functools import cache

import numpy as np
import pytest

import knnrs
from knnrs.evaluate import recall_by_distance
from vector_reference import assert_exact, distances

ROWS, WIDTH, CLASSES, K = 12_000, 192, 10, 10
LEAST_RECALL = 0.92
KINDS = [knnrs.IvfIndex, knnrs.SashIndex]

every_kind = pytest.mark.parametrize("kind", KINDS)


def embeddings(count, seed=0, *, spanned=10, source=0):
    """Unit-length rows around class centres, and their classes. The more is `spanned`, the harder."""
    shape, random = np.random.default_rng(source), np.random.default_rng(seed + 100)
    centres, surface = shape.normal(size=(CLASSES, 24)), shape.normal(size=(24 + spanned, WIDTH))
    classes = random.integers(CLASSES, size=count)
    latent = np.c_[centres[classes] * 0.7, random.normal(size=(count, spanned))]
    rows = latent @ surface + random.normal(0, 0.3, (count, WIDTH))
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32), classes


def as_type(rows, dtype):
    if np.dtype(dtype).kind == "f":
        return rows.astype(dtype)
    return ((rows * 400).clip(-128, 127) + (128 if dtype == np.uint8 else 0)).astype(dtype)


X, X_CLASSES = embeddings(ROWS)
ASKED, ASKED_CLASSES = embeddings(400, seed=1)


@cache
def saved(kind):
    return pickle.dumps(kind(X))


def fresh(kind):
    return pickle.loads(saved(kind))


def is_projected(index):
    return b'"axes.tiles"' in pickle.dumps(index)


def recall_of(found, rows, queries, metric="euclidean"):
    truth = knnrs.knn(rows, queries=queries, k=found.indices.shape[1], metric=metric)
    return recall_by_distance(found.distances, truth.distances)


@every_kind
@pytest.mark.parametrize(
    ("metric", "dtype", "most_size"),
    [
        ("euclidean", np.float32, 1.5),
        ("cosine", np.float16, 1.7),
        ("correlation", np.float64, 1.5),
        ("inner_product", np.float32, 1.5),
        ("sqeuclidean", np.int8, 2.2),
        ("euclidean", np.uint8, 2.2),
    ],
)
def test_hits_are_true_and_the_recall_and_size_hold(kind, metric, dtype, most_size):
    rows, asked = as_type(X, dtype), as_type(ASKED, dtype)
    index = kind(rows, metric)
    found = index.search(asked, K)
    assert is_projected(index) and index.effort is not None
    assert len(pickle.dumps(index)) <= most_size * rows.nbytes
    assert recall_of(found, rows, asked, metric) >= LEAST_RECALL
    assert np.diff(np.sort(found.indices)).all() and (np.diff(found.distances) >= 0).all()
    for query, (reported, ids) in enumerate(zip(*(part[:20] for part in found), strict=True)):
        np.testing.assert_allclose(reported, distances(asked[[query]], rows[ids], metric)[0], rtol=1e-6)


@every_kind
@pytest.mark.parametrize("k", [1, 100])
def test_the_recall_holds_for_other_counts(kind, k):
    assert recall_of(fresh(kind).search(ASKED, k), X, ASKED) >= LEAST_RECALL


@every_kind
def test_more_effort_ends_in_the_exact_neighbours(kind):
    index = fresh(kind)
    recalls = [recall_of(index.search(ASKED, K, effort=effort), X, ASKED) for effort in (1, 16, 64)]
    assert recalls == sorted(recalls) and recalls[-1] >= 0.99
    assert_exact(index.search(ASKED[:5], K, effort=ROWS), distances(ASKED[:5], X), K)


@every_kind
def test_threads_and_batches_change_nothing(kind, on_threads):
    files = on_threads(lambda: pickle.dumps(kind(X, recall=None)))
    assert files[0] == files[1] == files[2]
    index = fresh(kind)
    singles = np.vstack([index.search(query, K).indices for query in ASKED])
    for found in on_threads(lambda: index.search(ASKED, K).indices):
        np.testing.assert_array_equal(found, singles)


def selections():
    rank = np.argsort(np.argsort(X_CLASSES, kind="stable"))
    by_class = {f"{share:.0%} by class": (rank < share * ROWS, ASKED) for share in (0.01, 0.25, 0.6, 0.9)}
    return by_class | {
        "all but the queries' class": (X_CLASSES != 3, ASKED[ASKED_CLASSES == 3]),
        "half at random": (np.arange(ROWS) % 2 == 0, ASKED),
    }


@every_kind
@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize("selection", selections())
def test_the_recall_holds_under_filters_and_removals(kind, narrow, selection):
    allowed, asked = selections()[selection]
    rows, asked = (X[:, :32], asked[:, :32]) if narrow else (X, asked)
    index = kind(rows) if narrow else fresh(kind)
    singles = zip(*(index.search(query, K, deny=~allowed) for query in asked[:80]), strict=True)
    searches = [index.search(asked, K, allow=allowed), knnrs.Neighbors(*map(np.vstack, singles))]
    index.remove(np.flatnonzero(~allowed))
    searches += [index.search(asked, K), pickle.loads(pickle.dumps(index)).search(asked, K)]
    for found in searches:
        assert allowed[found.indices].all()
        assert recall_of(found, rows[allowed], asked[: len(found.indices)]) >= LEAST_RECALL


@every_kind
def test_an_explicit_effort_returns_only_allowed_rows(kind):
    allowed = X_CLASSES == 2
    found = fresh(kind).search(ASKED, K, effort=12, allow=allowed)
    assert found.indices.shape == (len(ASKED), K) and allowed[found.indices].all()


@every_kind
@pytest.mark.parametrize(("count", "step"), [(600, 600), (3000, 100), (13_000, 13_000)])
@pytest.mark.parametrize("source", [0, 1])
def test_the_recall_holds_for_rows_added_from_a_harder_source(kind, count, step, source):
    added, asked = (embeddings(n, seed, spanned=24, source=source)[0] for n, seed in ((count, 2), (200, 3)))
    index, rows = fresh(kind), np.vstack([X, added])
    for start in range(0, count, step):
        index.add(added[start : start + step])
    for queries in (asked, ASKED):
        assert recall_of(index.search(queries, K), rows, queries) >= LEAST_RECALL


@every_kind
def test_added_replaced_and_removed_rows_are_found_as_they_are_now(kind):
    index, rows = fresh(kind), X.copy()
    rows[:300] = ASKED[:300]
    for start in range(0, 300, 60):
        index.add(rows[start : start + 60], np.arange(start, start + 60), replace=True)
    index.remove(np.arange(300, 400))
    for each in index, pickle.loads(pickle.dumps(index)):
        np.testing.assert_array_equal(each.search(ASKED[:300], 1).indices[:, 0], np.arange(300))
        assert not np.isin(each.search(X[300:400], K).indices, np.arange(300, 400)).any()
        np.testing.assert_array_equal(each.get([5, 500]), rows[[5, 500]])


@every_kind
@pytest.mark.parametrize("change", [lambda q: q * 30, lambda q: q + 5, lambda q: q[:, ::-1]])
def test_queries_unlike_the_rows_get_their_neighbours(kind, change):
    asked = change(ASKED[:100])
    assert recall_of(fresh(kind).search(asked, K), X, asked) >= LEAST_RECALL


@every_kind
def test_rows_that_codes_cannot_tell_apart_are_ranked_by_themselves(kind):
    crowd = X[0] + np.random.default_rng(0).normal(0, 1e-4, (120, WIDTH)).astype(np.float32)
    rows = np.vstack([X, crowd[20:]])
    index = kind(rows)
    assert is_projected(index)
    assert recall_of(index.search(crowd[:20], K), rows, crowd[:20]) >= LEAST_RECALL


@every_kind
def test_products_are_no_longer_ranked_by_angle_once_lengths_differ(kind):
    index, rows = kind(X, "inner_product"), np.vstack([X, X[:50] * 1.2])
    index.add(rows[ROWS:])
    assert not is_projected(index)
    assert recall_of(index.search(ASKED, K), rows, ASKED, "inner_product") >= LEAST_RECALL


@pytest.mark.parametrize("kind", [knnrs.ExactIndex, *KINDS])
def test_floats_that_hold_bytes_are_stored_as_bytes_and_come_back_as_floats(kind):
    rows = as_type(X[:3000], np.uint8).astype(np.float32)
    index = pickle.loads(pickle.dumps(kind(rows)))
    assert len(pickle.dumps(index)) < rows.nbytes / 2
    assert index.get([3]).dtype == np.float32 and (index.get([3]) == rows[3]).all()
    index.add(rows[:1] + 0.25)
    assert index.get([3000]).dtype == np.float32 and index.search(rows[0] + 0.25, 1).indices == 3000


@every_kind
def test_forged_files_give_errors_or_answers(kind, tmp_path):
    index = fresh(kind)
    index.add(ASKED[:3])
    index.save(tmp_path / "index")
    whole, random, block = (tmp_path / "index").read_bytes(), np.random.default_rng(0), 16 << 10
    start = 20 + struct.unpack_from("<I", whole, 12)[0]
    header = json.loads(whole[20:start])
    digits = [at for at in range(20, whole.index(b'"projection"')) if chr(whole[at]).isdigit()]
    digits += range(whole.index(b'"arrays"'), start)
    for trial in range(60):
        content, array = bytearray(whole), header["arrays"][trial % len(header["arrays"])]
        if trial % 3 == 0:
            content[random.choice(digits)] = ord("0") + random.integers(10)
            struct.pack_into("<I", content, 16, zlib.crc32(content[20:start]))
        elif array["bytes"]:
            at = array["offset"] + random.integers(array["bytes"]) // 4 * 4 + 3 * (array["bytes"] > 3)
            content[start + at] = random.choice([0, 127, 128, 255])
            data = content[start : start + header["data_bytes"]][at // block * block :][:block]
            struct.pack_into("<I", content, start + header["data_bytes"] + at // block * 4, zlib.crc32(data))
        (tmp_path / "forged").write_bytes(content)
        # A panic in the core is no `Exception`, so it would get through.
        with suppress(knnrs.IndexFileError, ValueError):
            forged = knnrs.load_index(tmp_path / "forged")
            forged.add(ASKED[:2])
            assert forged.search(ASKED[:8], K, deny=[0]).indices.shape == (8, K)
