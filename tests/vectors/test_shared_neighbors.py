import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import DBSCAN

from knnrs.vectors.shared_neighbors import shared_counts, shared_neighbor_clusters, without_strays


@st.composite
def ranked_lists(draw):
    count, k = draw(st.integers(2, 25)), draw(st.integers(1, 6))
    rows = []
    for item in range(count):
        nearby = [other for other in range(max(item - 4, 0), min(item + 5, count)) if other != item]
        row = draw(st.lists(st.sampled_from(nearby), max_size=k, unique=True))
        rows.append(row + [-1] * (k - len(row)))
    return np.array(rows)


def overlap(lists, item, other, mutual):
    if other < 0 or (mutual and item not in lists[other]):
        return 0
    return len({item, *lists[item]} & {other, *lists[other]} - {-1})


@given(ranked_lists(), st.booleans())
def test_a_link_is_as_strong_as_the_overlap_of_two_lists(lists, mutual):
    expected = [[overlap(lists, item, other, mutual) for other in row] for item, row in enumerate(lists)]
    assert shared_counts(lists, mutual=mutual).tolist() == expected


@given(ranked_lists(), st.integers(1, 3))
def test_the_published_variant_is_dbscan_over_strong_mutual_links(lists, min_shared):
    weak = np.ones((len(lists),) * 2) - np.eye(len(lists))
    for item, row in enumerate(lists):
        weak[item, [other for other in row if overlap(lists, item, other, True) >= min_shared]] = 0
    expected = DBSCAN(eps=0.5, min_samples=2, metric="precomputed").fit_predict(weak)
    found = shared_neighbor_clusters(
        lists, min_links=1, min_cluster_size=2, min_shared=min_shared, mutual=True
    )
    assert found.tolist() == expected.tolist()


@given(ranked_lists(), st.integers(1, 4))
def test_clusters_are_numbered_in_order_and_large_enough(lists, size):
    clusters = shared_neighbor_clusters(lists, min_links=1, min_cluster_size=size)
    members = clusters[clusters >= 0]
    assert list(dict.fromkeys(members)) == list(range(len(set(members))))
    assert (np.bincount(members) >= size).all()


def test_a_bridge_does_not_join_two_tight_groups():
    lists = [
        [other for other in range(start, start + 6) if other != item]
        for start in (0, 6)
        for item in range(start, start + 6)
    ]
    lists += [[4, 5, 6, 7, -1], [-1] * 5]
    clusters = shared_neighbor_clusters(lists)
    assert clusters[:12].tolist() == [0] * 6 + [1] * 6
    assert clusters[13] == -1


@pytest.mark.parametrize("shape", [(0, 5), (3, 0)])
def test_no_lists_give_no_clusters(shape):
    assert shared_neighbor_clusters(np.empty(shape, int)).tolist() == [-1] * shape[0]


def test_a_stray_leaves_every_list():
    neighbors = np.array([[1, 2], [0, 2], [1, 3], [2, 1]])
    distances = np.array([[1, 2], [1, 1], [1, 2], [8, 9.0]])
    assert without_strays(distances, neighbors, 2).tolist() == [[1, 2], [0, 2], [1, -1], [-1, -1]]
