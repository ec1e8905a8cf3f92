import numpy as np
import pytest

from knnrs import LocalNBNNClassifier
from knnrs.estimators.nbnn import collaboration
from knnrs.estimators.nbnn.inverted_lists import Entries

CELLS = 40


def pictures_of(labels, seed):
    """Descriptors near shared places, which each class and each picture moves in a way of its own."""
    places, shifts = np.random.default_rng(0).normal(size=(CELLS, 12)) * 8, {}
    random = np.random.default_rng(seed)
    for label in labels:
        shift = shifts.setdefault(label, np.random.default_rng(label + 100).normal(size=places.shape) * 0.5)
        rows = (places + shift + random.normal(size=places.shape))[random.integers(0, CELLS, 150)]
        yield (rows + random.normal(size=rows.shape)).astype(np.float32)


def vlad(codebook, descriptors):
    cells, rows = codebook.encode(descriptors)
    directions = codebook.directions(rows)
    sums = np.array([directions[cells[:, 0] == cell].sum(0) for cell in range(CELLS)], float)
    sums /= np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-9)
    return sums.ravel() / np.linalg.norm(sums)


@pytest.mark.parametrize("bits", [None, 16, 128])
def test_scores_are_those_of_ridge_regression_on_vlads(bits):
    labels = np.arange(18) % 3
    examples, asked = list(pictures_of(labels, 1)), list(pictures_of([0, 1, 2, 0], 2))
    fitted = LocalNBNNClassifier("precomputed", bits=bits, cells=CELLS).fit(examples, labels)._model
    codebook = fitted.examples.codebook
    known, new = (np.array([vlad(codebook, each) for each in sets]) for sets in (examples, asked))
    expected = new @ known.T @ np.linalg.solve(known @ known.T + 0.1 * np.eye(18), np.eye(3)[labels])
    cells, rows = codebook.encode(np.concatenate(asked))
    found = fitted.collaboration.scores(Entries(rows, cells[:, 0], np.arange(4).repeat(150)), 4)
    np.testing.assert_allclose(found, expected, atol=0.01)  # The model rounds to bytes.


def test_pooled_examples_still_tell_the_classes_apart(monkeypatch):
    monkeypatch.setattr(collaboration, "_MOST_ATOMS", 30)
    labels = np.arange(120) % 3
    fitted = LocalNBNNClassifier("precomputed", cells=CELLS).fit(list(pictures_of(labels, 1)), labels)._model
    cells, rows = fitted.examples.codebook.encode(np.concatenate(list(pictures_of(labels[:30], 2))))
    scores = fitted.collaboration.scores(Entries(rows, cells[:, 0], np.arange(30).repeat(150)), 30)
    assert len(fitted.collaboration.coefficients) == 30
    assert (scores.argmax(1) == labels[:30]).mean() >= 0.9


@pytest.mark.parametrize("bits", [None, 64])
def test_a_saved_model_scores_alike_and_solves_again_for_new_examples(bits, tmp_path):
    labels, asked = np.arange(20) % 2, list(pictures_of([0, 1, 2, 2], 3))
    model = LocalNBNNClassifier("precomputed", bits=bits, cells=CELLS).fit(
        list(pictures_of(labels, 1)), labels
    )
    model.save(tmp_path / "model")
    loaded = LocalNBNNClassifier.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.decision_function(asked), model.decision_function(asked))
    loaded.partial_fit(list(pictures_of([2] * 10, 2)), [2] * 10)
    assert loaded.predict(asked).tolist() == [0, 1, 2, 2]
