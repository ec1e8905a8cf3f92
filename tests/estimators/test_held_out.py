import numpy as np
import pytest

from knnrs import Features, LocalNBNNClassifier
from knnrs.estimators.nbnn.class_means import ClassMeans
from knnrs.estimators.nbnn.held_out import HeldOutClassifier

CLASSES = np.arange(24) % 3
GROUPS = np.arange(24) // 2


def descriptor_sets():
    """A group's descriptors are far nearer to each other than to any others, so they crowd every search."""
    rng = np.random.default_rng(0)
    centres = rng.normal(0, 3, (12, 8))
    return [(centres[group] + rng.normal(0, 1, (40, 8))).astype(np.float32) for group in GROUPS]


@pytest.mark.parametrize("examples", [24, 15])
def test_the_scores_are_those_of_a_refit_without_the_group(examples):
    sets, learnt = descriptor_sets(), np.random.default_rng(1).permutation(24)[:examples]
    settings = {"extractor": "precomputed", "cells": 1, "balanced": False}
    scores = dict(HeldOutClassifier(**settings).held_out_scores(sets.__getitem__, CLASSES, GROUPS, learnt))
    assert sorted(scores) == list(range(24))
    for number, found in scores.items():
        others = learnt[GROUPS[learnt] != GROUPS[number]]
        refit = LocalNBNNClassifier(**settings).fit([sets[other] for other in others], CLASSES[others])
        np.testing.assert_allclose(found, refit.decision_function([sets[number]])[0], atol=1e-5)


@pytest.mark.parametrize("bits", [None, 64])
def test_a_class_without_descriptors_scores_nothing(bits):
    sets = [
        Features(rows[:0] if number == 1 else rows, np.empty((0, 2)))
        for rows, number in zip(descriptor_sets(), CLASSES, strict=True)
    ]
    model = HeldOutClassifier("precomputed", bits=bits, cells=4)
    scores = dict(model.held_out_scores(sets.__getitem__, CLASSES, GROUPS, np.arange(24)))
    # A group that has a cell to itself gets no vote either.
    assert set(CLASSES[list(scores)]) == {0, 2}
    assert all(row[1] == 0 and row.sum() == pytest.approx(1) for row in scores.values())


def test_an_embedding_is_taken_out_of_its_class_mean():
    embeddings = np.float32([[1, 0, 0], [1, 0, 0], [0, 1, 0], [0, 0, 1]])
    means = ClassMeans(embeddings, np.array([0, 0, 0, 1]))
    assert means.cosines_without(embeddings[0], np.array([2]))[0] == pytest.approx(1)
    assert means.cosines_without(embeddings[3], np.array([3]))[1] == 0
