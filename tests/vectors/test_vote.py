import numpy as np
import pytest

from knnrs.vectors.vote import vote


def test_a_label_gains_the_lead_of_its_nearest_hit_over_the_last():
    votes = vote([[1, 2, 3, 7], [4, 5, np.inf, np.inf]], [[2, 2, 0, 1], [0, 2, -1, -1]])
    assert votes.dense(4).tolist() == [[5, 0, 6, 0]]
    assert votes.labels.tolist() == [0, 2]
    assert votes.counts.tolist() == [2, 1]


def test_offsets_background_and_power():
    votes = vote([[3, 1], [2, 9]], [[0, 0], [1, 0]], [0, 1, 1, 2], background=[5, 4], power=2)
    assert votes.dense(2).tolist() == [[16, 0], [0, 0], [0, 4]]


def test_a_batch_gives_what_its_queries_give_alone():
    random = np.random.default_rng(0)
    distances, labels = random.random((60_000, 12)), random.integers(-1, 50, (60_000, 12))
    together = vote(np.asfortranarray(distances), labels, np.arange(0, 60_001, 2000)).dense(50)
    alone = [
        vote(d, hits).dense(50)[0]
        for d, hits in zip(np.split(distances, 30), np.split(labels, 30), strict=True)
    ]
    np.testing.assert_array_equal(together, alone)


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_no_neighbours_give_no_votes(shape):
    assert vote(np.zeros(shape), np.zeros(shape)).dense(2).tolist() == [[0, 0]]


@pytest.mark.parametrize(
    "change",
    [
        {"labels": [[0, 1, 2]]},
        {"offsets": [0, 2]},
        {"offsets": [0, -1, 1]},
        {"background": [1, 2]},
        {"power": 0},
    ],
)
def test_bad_arguments_are_refused(change):
    with pytest.raises(ValueError, match=next(iter(change))):
        vote(**{"distances": [[1, 2]], "labels": [[0, 1]]} | change)
