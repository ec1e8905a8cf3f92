import numpy as np
import pytest
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.utils.estimator_checks import parametrize_with_checks

from knnrs import SNNClustering
from knnrs.evaluate import adjusted_rand_index


@parametrize_with_checks([SNNClustering()])
def test_estimator_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("rows", "truth"),
    [
        pytest.param(*make_moons(1000, noise=0.05, random_state=3), id="curved"),
        pytest.param(*make_blobs(2000, 128, centers=3, random_state=3), id="few and wide"),
        pytest.param(*make_blobs(2000, 32, centers=100, random_state=3), id="many and small"),
        pytest.param(
            *make_blobs([9000, 300, 40], centers=[[0, 0], [12, 0], [0, 12]], random_state=3), id="uneven"
        ),
        pytest.param(*make_blobs(20, 5, centers=2, random_state=3), id="tiny"),
        pytest.param(np.eye(5).repeat(100, axis=0), np.arange(5).repeat(100), id="copies"),
    ],
)
def test_defaults_suit_unlike_data(rows, truth):
    assert adjusted_rand_index(truth, SNNClustering().fit_predict(rows)) > 0.9


def test_digits():
    rows, truth = load_digits(return_X_y=True)
    assert adjusted_rand_index(truth, SNNClustering().fit_predict(rows.astype(np.uint8))) > 0.65


@pytest.mark.parametrize("width", [2, 3, 10])
def test_one_cloud_is_one_cluster(width):
    assert SNNClustering().fit_predict(np.random.default_rng(3).normal(size=(3000, width))).max() == 0


@pytest.mark.parametrize(
    "options", [{}, {"metric": "cosine"}, {"mutual": True, "min_shared": 4, "stray_ratio": None}]
)
def test_scattered_rows_are_noise(options):
    rows, truth = make_blobs(300, 16, centers=5, random_state=3)
    scattered = np.random.default_rng(3).uniform(-10, 10, (10, 16))
    labels = SNNClustering(**options).fit_predict(np.r_[rows, scattered])
    assert (labels[300:] == -1).all()
    assert adjusted_rand_index(truth, labels[:300]) > 0.7


def test_packed_codes():
    random, truth = np.random.default_rng(3), np.arange(4).repeat(50)
    bits = (random.random((4, 128)) < 0.5)[truth] ^ (random.random((200, 128)) < 0.1)
    assert (
        adjusted_rand_index(truth, SNNClustering(metric="hamming").fit_predict(np.packbits(bits, axis=1)))
        > 0.95
    )


def test_too_few_rows_are_all_noise():
    assert SNNClustering().fit_predict(np.eye(3)).tolist() == [-1, -1, -1]


@pytest.mark.parametrize(
    "name", ["n_neighbors", "min_links", "min_cluster_size", "min_shared", "stray_ratio"]
)
def test_a_bad_parameter_is_named(name):
    with pytest.raises(ValueError, match=name):
        SNNClustering(**{name: 0}).fit(np.eye(10))


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_repeating_every_row_changes_no_cluster(metric):
    rows, _ = make_blobs(800, 8, centers=4, random_state=3)
    once, repeated = (SNNClustering(metric=metric).fit_predict(each) for each in (rows, rows.repeat(5, 0)))
    assert once.max() == 3
    np.testing.assert_array_equal(repeated, once.repeat(5))


def test_a_few_rows_that_stand_many_times_are_a_cluster_each():
    assert SNNClustering().fit_predict(np.tile(np.eye(3), (40, 1))).tolist() == [0, 1, 2] * 40
