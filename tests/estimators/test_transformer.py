import numpy as np
import pytest
from scipy.sparse import csr_array
from sklearn import neighbors
from sklearn.cluster import DBSCAN
from sklearn.datasets import make_blobs
from sklearn.manifold import TSNE, Isomap, trustworthiness
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from knnrs import KNeighborsTransformer
from knnrs.evaluate import recall_at_k

ROWS = np.random.default_rng(0).normal(size=(80, 20))


@parametrize_with_checks([KNeighborsTransformer()])
def test_estimator_contract(estimator, check):
    check(estimator)


def assert_same_graphs(rows, queries, **options):
    ours, theirs = (
        kind(**options).fit(rows) for kind in (KNeighborsTransformer, neighbors.KNeighborsTransformer)
    )
    for graph in (lambda model: model.transform(queries), lambda model: model.kneighbors_graph()):
        found, expected = graph(ours), graph(theirs)
        assert (type(found), found.dtype, found.shape) == (type(expected), expected.dtype, expected.shape)
        np.testing.assert_array_equal(found.indices, expected.indices)
        np.testing.assert_allclose(found.data, expected.data, atol=1e-6)


@pytest.mark.parametrize(
    "options",
    [
        *({"metric": name} for name in ("l1", "l2", "cityblock", "cosine", "sqeuclidean", "chebyshev")),
        {},
        {"p": 1},
        {"p": 3},
        {"mode": "connectivity"},
        {"algorithm": "ball_tree"},
        {"metric_params": {"w": np.arange(1.0, 21)}},
    ],
    ids=str,
)
def test_graphs_equal_scikit_learns(options):
    assert_same_graphs(ROWS[:60], ROWS[50:], **options)


def test_what_only_scikit_learn_searches_still_works():
    assert_same_graphs(csr_array(ROWS), ROWS[:5])
    assert_same_graphs(ROWS, csr_array(ROWS[:5]))
    assert_same_graphs(ROWS > 0, ROWS[:5] > 0, metric="hamming")
    assert_same_graphs(ROWS, np.zeros((1, 20)), metric="cosine")


def test_dense_rows_are_searched_by_knnrs(monkeypatch):
    monkeypatch.setattr(neighbors.KNeighborsTransformer, "kneighbors", None)
    assert KNeighborsTransformer().fit_transform(ROWS).nnz == 80 * 6


@pytest.mark.parametrize("p", [1, 2])
def test_many_rows_in_the_plane(p):
    rows = np.random.default_rng(0).normal(size=(9000, 2))
    assert_same_graphs(rows, rows[:50], p=p)
    rows[:20] = 0
    distances, indices = KNeighborsTransformer(p=p).fit(rows).kneighbors()
    assert not distances[:20].any()
    assert (indices != np.arange(9000)[:, None]).all()


def test_too_many_neighbours_are_refused():
    with pytest.raises(ValueError, match="n_neighbors < n_samples_fit"):
        KNeighborsTransformer().fit(ROWS).kneighbors(n_neighbors=80)


def test_recall_gives_nearly_the_exact_graph():
    rows = make_blobs(20_000, 16, centers=50, random_state=0)[0].astype(np.float32)
    found, truth = (
        KNeighborsTransformer(recall=recall).fit(rows).kneighbors(rows[:500], 10)[1] for recall in (0.9, None)
    )
    assert recall_at_k(found, truth) > 0.87


def test_it_feeds_dbscan_isomap_and_tsne():
    def fed(estimator, k):
        return make_pipeline(KNeighborsTransformer(n_neighbors=k), estimator)

    rows = make_blobs(90, 20, random_state=0)[0]
    clusters = fed(DBSCAN(eps=6, metric="precomputed"), 30).fit_predict(rows)
    np.testing.assert_array_equal(clusters, DBSCAN(eps=6).fit_predict(rows))
    unfolded = fed(Isomap(n_neighbors=10, metric="precomputed"), 10).fit_transform(ROWS)
    np.testing.assert_allclose(unfolded, Isomap(n_neighbors=10).fit_transform(ROWS), atol=1e-6)
    tsne = TSNE(metric="precomputed", init="random", perplexity=10, max_iter=400, random_state=0)
    assert trustworthiness(rows, fed(tsne, 32).fit_transform(rows)) > 0.85
