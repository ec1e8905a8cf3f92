import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

import knnrs
from knnrs import Features, LocalNBNNClassifier, NBNNClassifier
from knnrs.estimators.nbnn import fitted_model

both = pytest.mark.parametrize("kind", [NBNNClassifier, LocalNBNNClassifier])
raw_and_hashed = pytest.mark.parametrize("bits", [None, 64])


def descriptor_sets(counts, seed, *, rows=150, own_share=0.3, dtype=np.uint8):
    """Pictures of classes 0, 1, ...: each descriptor is near a word of its class, or one that all share."""
    words = np.random.default_rng(0).uniform(60, 200, (9, 40, 24))
    rng = np.random.default_rng(seed)
    labels = np.repeat(np.arange(len(counts)), counts)
    sources = np.where(rng.random((len(labels), rows)) < own_share, labels[:, None], -1)
    sets = words[sources, rng.integers(40, size=sources.shape)] + rng.normal(0, 12, (*sources.shape, 24))
    return list(sets.clip(0, 255).astype(dtype)), labels


TRAIN, TEST = descriptor_sets([12] * 4, 1), descriptor_sets([5] * 4, 2)


def small_task(seed):
    rng = np.random.default_rng(seed)
    sets = [rng.normal(size=(rng.integers(1, 12), 5)) for _ in range(12)]
    return sets[:9], np.arange(9) % 3, sets[9:]


@given(st.integers(0, 10_000), st.booleans())
def test_nbnn_is_the_sum_of_distances_to_each_class(seed, squared):
    sets, labels, queries = small_task(seed)
    classes = [np.concatenate(sets[label::3]) for label in range(3)]
    sums = np.array([[(cdist(q, c).min(axis=1) ** (1 + squared)).sum() for c in classes] for q in queries])
    scores = NBNNClassifier("precomputed", squared=squared).fit(sets, labels).decision_function(queries)
    assert scores == pytest.approx(1 - sums / sums.mean(axis=1, keepdims=True), abs=1e-5)


@given(st.integers(0, 10_000), st.booleans(), st.integers(1, 8))
def test_local_nbnn_is_mccann_and_lowes(seed, squared, k):
    sets, labels, queries = small_task(seed)
    row_labels = np.repeat(labels, [len(rows) for rows in sets])
    gains = np.zeros((3, 3))
    for number, query in enumerate(queries):
        for distances in cdist(query, np.concatenate(sets)) ** (1 + squared):
            *nearest, background = np.argsort(distances)[: k + 1]
            for label in set(row_labels[nearest]):
                gains[number, label] += distances[background] - distances[row_labels == label].min()
    model = LocalNBNNClassifier("precomputed", k, squared=squared, balanced=False).fit(sets, labels)
    assert model.decision_function(queries) == pytest.approx(
        gains / gains.sum(axis=1, keepdims=True), abs=1e-4
    )


@both
def test_probing_every_cell_is_exact(kind):
    exact = kind("precomputed", cells=1).fit(*TRAIN)
    probed = kind("precomputed", cells=6, probes=9, residuals=False).fit(*TRAIN)
    assert probed.decision_function(TEST[0]) == pytest.approx(exact.decision_function(TEST[0]), abs=1e-6)


@both
@raw_and_hashed
@pytest.mark.parametrize("settings", [{}, {"residuals": False}, {"probes": 2}, {"cells": 300}])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_learns_the_classes(kind, bits, settings, dtype):
    model = kind("precomputed", bits=bits, **settings).fit(*descriptor_sets([12] * 4, 1, dtype=dtype))
    assert model.score(*descriptor_sets([5] * 4, 2, dtype=dtype)) == 1
    assert model.row_bytes_ == 8 or bits is None


@both
@raw_and_hashed
def test_threads_and_batches_change_nothing(kind, bits):
    model = kind("precomputed", bits=bits).fit(*TRAIN)
    together = model.decision_function(TEST[0])
    with ThreadPoolExecutor(3) as pool:
        apart = np.concatenate(list(pool.map(model.decision_function, ([rows] for rows in TEST[0]))))
    threads = knnrs.get_num_threads()
    knnrs.set_num_threads(1)
    try:
        alone = clone(model).fit(*TRAIN).decision_function(TEST[0])
    finally:
        knnrs.set_num_threads(threads)
    assert (apart == together).all()
    assert (alone == together).all()


@both
def test_works_in_model_selection(kind):
    sets, labels = TRAIN
    assert cross_val_score(kind("precomputed"), sets, labels, cv=2).tolist() == [1, 1]
    assert cross_val_score(kind("precomputed"), sets[:24], labels[:24], cv=2, scoring="roc_auc").min() == 1
    search = GridSearchCV(kind("precomputed"), {"bits": [None, 32]}, cv=2, error_score="raise").fit(
        sets, labels
    )
    assert search.score(*TEST) == 1


@pytest.mark.parametrize("names", [["b", "ä", "", "=1"], [7, -3, 2**40, 0]])
def test_labels_are_any_strings_or_integers(names, tmp_path):
    import pandas as pd

    sets, labels = (
        pd.Series(column, index=range(48, 0, -1)) for column in (TRAIN[0], np.take(names, TRAIN[1]))
    )
    LocalNBNNClassifier("precomputed").fit(sets, labels).save(tmp_path / "model")
    model = LocalNBNNClassifier.load(tmp_path / "model")
    assert model.classes_.tolist() == sorted(names)
    assert model.predict(TEST[0]).tolist() == [names[label] for label in TEST[1]]


@both
@raw_and_hashed
@pytest.mark.parametrize("sample_bytes", [20_000, fitted_model.SAMPLE_BYTES])
def test_partial_fit_takes_a_new_class_at_once(kind, bits, sample_bytes, monkeypatch, tmp_path):
    monkeypatch.setattr(fitted_model, "SAMPLE_BYTES", sample_bytes)
    model = kind("precomputed", bits=bits)
    for label in 3, 1, 2, 0:
        model.partial_fit(TRAIN[0][12 * label :][:12], [label] * 12)
        assert model.predict(TEST[0][5 * label :][:5]).tolist() == [label] * 5
        model.save(tmp_path / "model")
        model = kind.load(tmp_path / "model")
    assert model.score(*TEST) == 1
    assert model.n_descriptors_ == 48 * 150


def test_a_failed_partial_fit_changes_nothing():
    model = LocalNBNNClassifier("precomputed").fit(*TRAIN)
    before = model.decision_function(TEST[0])
    with pytest.raises(ValueError, match="picture 1 has descriptors of width 3"):
        model.partial_fit([TEST[0][0], np.ones((4, 3))], [9, 9])
    with pytest.raises(ValueError, match="all strings or all integers"):
        model.partial_fit(TEST[0][:1], ["new"])
    assert (model.decision_function(TEST[0]) == before).all()


@both
@raw_and_hashed
def test_ten_times_the_examples_do_not_swallow_the_others(kind, bits):
    train, (sets, truths) = (
        descriptor_sets([60, 6, 6], 3, own_share=0.08),
        descriptor_sets([0, 15, 15], 4, own_share=0.08),
    )
    assert kind("precomputed", bits=bits).fit(*train).score(sets, truths) >= 0.9
    assert kind("precomputed", bits=bits, balanced=False).fit(*train).score(sets, truths) < 0.5


def test_many_copies_of_an_example_still_vote():
    sets, _ = descriptor_sets([1, 1], 5, rows=40)
    model = LocalNBNNClassifier("precomputed").fit([sets[0]] * 20 + [sets[1]] * 20, [0] * 20 + [1] * 20)
    assert model.predict(sets).tolist() == [0, 1]


def test_hashed_fitting_streams(monkeypatch):
    monkeypatch.setattr(fitted_model, "SAMPLE_BYTES", 1 << 20)
    count, shape = 200, (500, 512)
    rng = np.random.default_rng(0)
    stream = (rng.integers(256, size=shape, dtype=np.uint8) for _ in range(count))
    threads = knnrs.get_num_threads()
    knnrs.set_num_threads(1)
    tracemalloc.start()
    try:
        model = LocalNBNNClassifier("precomputed", bits=64, cells=20).fit(stream, np.arange(count) % 4)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
        knnrs.set_num_threads(threads)
    assert peak < count * np.prod(shape) / 2
    assert model.nbytes_ <= 11 * model.n_descriptors_


@both
def test_embeddings_decide_where_descriptors_cannot(kind, tmp_path):
    def pictures(seed):
        sets, labels = descriptor_sets([6] * 3, seed, rows=20, own_share=0)
        # The largest variation says nothing of the class.
        noise = np.random.default_rng(seed).normal(size=(18, 8)) * [0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.7]
        embeddings = (np.eye(8)[labels] + noise).astype(np.float32)
        return [
            Features(rows, np.zeros((20, 2)), e) for rows, e in zip(sets, embeddings, strict=True)
        ], labels

    kind("precomputed").fit(*pictures(1)).save(tmp_path / "model")
    model = kind.load(tmp_path / "model")
    assert model.score(*pictures(2)) == 1
    with pytest.raises(ValueError, match="embedding of picture 0"):
        model.predict(TEST[0])


@both
@raw_and_hashed
def test_saved_and_pickled_models_answer_alike(kind, bits, tmp_path):
    model = kind("precomputed", bits=bits, probes=np.int64(2)).fit(*descriptor_sets([30, 6, 6], 1))
    model.save(tmp_path / "model")
    for copy in kind.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert copy.get_params() == model.get_params()
        assert (copy.decision_function(TEST[0]) == model.decision_function(TEST[0])).all()


def test_a_damaged_file_or_another_kind_is_refused(tmp_path):
    file = tmp_path / "model"
    LocalNBNNClassifier("precomputed").fit(*TRAIN).save(file)
    with pytest.raises(knnrs.IndexFileError):
        NBNNClassifier.load(file)
    file.write_bytes(file.read_bytes()[:-5000])
    with pytest.raises(knnrs.CorruptFileError):
        LocalNBNNClassifier.load(file)


@both
@raw_and_hashed
def test_the_smallest_tasks(kind, bits):
    model = kind("precomputed", bits=bits).fit([[[0, 0]], [[9, 9]]], ["a", "b"])
    assert model.predict([[[8, 9]], [[1, 0]]]).tolist() == ["b", "a"]
    assert model.predict([]).shape == model.decision_function([]).shape == (0,)
    only = kind("precomputed", bits=bits).fit([[[1, 2]]], ["only"]).classify([[[5, 5]]])[0]
    assert (only.label, only.margin, only.runner_up) == ("only", None, None)


@pytest.mark.parametrize(
    ("settings", "sets", "labels", "message"),
    [
        ({"bits": 12}, *TRAIN, "multiple of 8"),
        ({"n_neighbors": 0}, *TRAIN, "n_neighbors"),
        ({"extractor": "sift"}, *TRAIN, "extractor must be"),
        ({}, [], [], "no examples"),
        ({}, TRAIN[0], [0, 1], "48 pictures but 2 labels"),
        ({}, iter(TRAIN[0]), [0, 1], "more pictures but 2 labels"),
        ({}, iter(TRAIN[0][:1]), [0, 1], "1 pictures but 2 labels"),
        ({}, TRAIN[0][:2], [0.5, 1.5], "all strings or all integers"),
        ({}, TRAIN[0][:2], [1, "1"], "all strings or all integers"),
        ({}, TRAIN[0][:2], ["a", None], "all strings or all integers"),
        ({}, [[[1.0]], [[np.nan]]], [0, 1], "picture 1 hold NaN"),
        ({}, [[[1.0]], []], ["a", "b"], "no example of the class 'b'"),
    ],
)
def test_bad_input_is_named(settings, sets, labels, message):
    model = LocalNBNNClassifier(**{"extractor": "precomputed", **settings})
    with pytest.raises(ValueError, match=message):
        model.fit(sets, labels)
    with pytest.raises(NotFittedError):
        model.predict(TEST[0])
