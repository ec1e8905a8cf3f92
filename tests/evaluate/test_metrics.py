from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from knnrs import evaluate


@st.composite
def ranked_items(draw):
    labels = [0, 0, *draw(st.lists(st.integers(0, 3), max_size=10))]
    return [draw(st.permutations(range(len(labels)))) for _ in labels], labels


def relevance(rankings, labels):
    """For each query with something to find, whether each item of its ranking is relevant."""
    hits = [
        [labels[item] == labels[query] for item in row if item != query] for query, row in enumerate(rankings)
    ]
    return [row for row in hits if any(row)]


@given(ranked_items())
def test_mean_average_precision_agrees_with_scikit_learn(case):
    expected = np.mean([average_precision_score(hits, -np.arange(len(hits))) for hits in relevance(*case)])
    assert evaluate.mean_average_precision(*case) == pytest.approx(expected)


@given(ranked_items(), st.integers(1, 15))
def test_precision_at_k_is_the_share_of_hits(case, k):
    expected = np.mean([sum(hits[:k]) / k for hits in relevance(*case)])
    assert evaluate.precision_at_k(*case, k) == pytest.approx(expected)


@given(ranked_items())
def test_precision_recall_takes_the_best_precision_at_each_recall_or_above(case):
    def best(hits, tenths):
        cuts = range(1, len(hits) + 1)
        return max(sum(hits[:cut]) / cut for cut in cuts if 10 * sum(hits[:cut]) >= tenths * sum(hits))

    precision, recall = evaluate.precision_recall(*case)
    assert recall == pytest.approx(np.linspace(0, 1, 11))
    assert precision == pytest.approx(
        np.mean([[best(h, t) for t in range(11)] for h in relevance(*case)], axis=0)
    )


def test_relevant_items_beyond_a_short_ranking_are_missed():
    labels = ["a", "a", "a", "b"]
    assert evaluate.mean_average_precision([[0, 3, 1], []], labels, queries=[0, 2]) == 0.125
    precision, _ = evaluate.precision_recall([[0, 3, 1]], labels, queries=[0], points=3)
    assert precision.tolist() == [0.5, 0.5, 0]


@pytest.mark.parametrize("ranking", [[1, -1], [1, 1], [2]])
def test_fillers_and_repeats_in_a_ranking_are_refused(ranking):
    with pytest.raises(ValueError, match="distinct numbers from 0 to 1"):
        evaluate.mean_average_precision([ranking], ["a", "a"], queries=[0])


def test_labels_that_are_all_different_are_refused():
    with pytest.raises(ValueError, match="nothing to find"):
        evaluate.precision_at_k([[1], [0]], ["a", "b"], 1)


def test_ukbench_score_counts_the_query_itself():
    rankings = [[0, 1, 2, 3, 4], [4, 0, 5, 1, 6]]
    assert evaluate.ukbench_score(rankings, np.arange(8) // 4, queries=[0, 4]) == 3


def test_recall_ignores_order_and_gives_no_credit_for_repeats_or_short_rows():
    assert evaluate.recall_at_k([[2, 1, 9], [4, 4, 5]], [[1, 2, 9], [4, 5, 6]], 2) == 0.75
    assert evaluate.recall_at_k([[1]], [[1, 2]], 2) == 0.5


def test_recall_refuses_too_little_truth():
    with pytest.raises(ValueError, match="needs 3 true neighbours"):
        evaluate.recall_at_k([[1, 2, 3]], [[1, 2]], 3)
    with pytest.raises(ValueError, match="shapes"):
        evaluate.recall_at_k([[1], [2]], [[1]], 1)


def test_recall_by_distance_counts_ties_as_right():
    assert evaluate.recall_by_distance([[2, 2], [1, 3]], [[1, 2], [1, 2]], 2) == 0.75
    assert evaluate.recall_by_distance([[-5.0, -4.0]], [[-5.0, -4.0]], 2) == 1


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(-1, 2)), min_size=2, max_size=12))
def test_pair_f1_counts_pairs(items):
    same = [(a[0] == b[0], a[1] == b[1] != -1) for a, b in combinations(items, 2)]
    total = sum(true + joined for true, joined in same)
    expected = 2 * sum(true and joined for true, joined in same) / total if total else 1
    assert evaluate.pair_f1(*zip(*items, strict=True)) == pytest.approx(expected)


def test_noise_is_no_cluster_in_the_rand_index():
    assert evaluate.adjusted_rand_index(list("aabc"), [0, 0, -1, -1]) == 1
    assert evaluate.adjusted_rand_index(list("aabb"), [0, 0, -1, -1]) < 1


def test_rho_and_accuracy():
    assert evaluate.spearman_rho([1, 2, 3, 4], [10, 30, 20, 40]) == pytest.approx(1 - 6 * 2 / (4 * 15))
    assert evaluate.accuracy(list("abcd"), list("abcc")) == 0.75
