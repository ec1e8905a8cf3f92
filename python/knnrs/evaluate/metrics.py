"""Quality measures. SciPy and scikit-learn load only inside the measures that use them.

The retrieval measures share three arguments. `labels` has one label per item, and items with equal labels
are relevant to each other. `rankings` has, per query, item numbers from best to worst; they may differ in
length, and relevant items that a ranking lacks count as missed. `queries` has the item number of each
ranking's query, by default 0, 1, 2, ...
"""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike, NDArray

NOISE = -1
# Two libraries round the same float32 distance differently by about this share.
_TIE_TOLERANCE = 1e-6


def recall_at_k(found: ArrayLike, truth: ArrayLike, k: int = 10) -> float:
    """The share of each query's k true neighbours that are among the first k found.

    Both are (queries, at least k) arrays of ids, nearest first. Where rows can be equally far,
    `recall_by_distance` is the fairer measure.
    """
    found_ids, true_ids = _first_columns(found, truth, k)
    return float(np.mean([np.isin(true, got).mean() for got, true in zip(found_ids, true_ids, strict=True)]))


def recall_by_distance(found: ArrayLike, truth: ArrayLike, k: int = 10) -> float:
    """Recall at k with ties counted as right: the share found that are as near as the true k-th neighbour.

    Both are (queries, at least k) arrays of true distances, nearest first.
    """
    found_distances, true_distances = _first_columns(found, truth, k)
    limit = true_distances[:, -1:].astype(np.float64)
    return float(np.sum(found_distances <= limit + np.abs(limit) * _TIE_TOLERANCE) / true_distances.size)


def precision_at_k(
    rankings: Iterable[ArrayLike], labels: ArrayLike, k: int, *, queries: ArrayLike | None = None
) -> float:
    """The mean share of relevant items among the first k, the query left out of its ranking."""
    _require_positive(k)
    return float(np.mean([np.sum(ranks <= k) / k for ranks, _ in _relevant_ranks(rankings, labels, queries)]))


def mean_average_precision(
    rankings: Iterable[ArrayLike], labels: ArrayLike, *, queries: ArrayLike | None = None
) -> float:
    """The mean over queries of the plain mean of the precision at each relevant item, the query left out."""
    found = _relevant_ranks(rankings, labels, queries)
    return float(np.mean([_precisions(ranks).sum() / relevant for ranks, relevant in found]))


def precision_recall(
    rankings: Iterable[ArrayLike], labels: ArrayLike, *, queries: ArrayLike | None = None, points: int = 11
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The interpolated curve as (precision, recall), at `points` even recall levels from 0 to 1.

    A query's precision at a level is its best at that recall or above. The curve is the mean over queries.
    """
    steps = np.arange(points)
    curves = []
    for ranks, relevant in _relevant_ranks(rankings, labels, queries):
        precisions = np.pad(_precisions(ranks), (0, relevant - len(ranks)))
        best_from_here = np.maximum.accumulate(precisions[::-1])[::-1]
        needed = np.ceil(steps * relevant / (points - 1)).astype(np.int64)
        curves.append(best_from_here[np.maximum(needed, 1) - 1])
    return np.mean(curves, axis=0), steps / (points - 1)


def ukbench_score(
    rankings: Iterable[ArrayLike], labels: ArrayLike, *, queries: ArrayLike | None = None
) -> float:
    """The mean count of relevant items among the first four, the query included: 4 is perfect."""
    classes = _class_numbers(labels)
    pairs = _with_queries(rankings, queries, len(classes))
    return float(np.mean([np.sum(classes[ranking[:4]] == classes[query]) for ranking, query in pairs]))


def spearman_rho(first: ArrayLike, second: ArrayLike) -> float:
    """The rank correlation of two equally long lists of scores or distances."""
    from scipy.stats import spearmanr

    return float(spearmanr(first, second).statistic)


def accuracy(truth: ArrayLike, predicted: ArrayLike) -> float:
    """The share of predicted labels that are right."""
    from sklearn.metrics import accuracy_score

    return float(accuracy_score(truth, predicted))


def pair_f1(truth: ArrayLike, clusters: ArrayLike) -> float:
    """F1 over the pairs of items put together. An item in cluster -1 (noise) is paired with nothing."""
    from sklearn.metrics.cluster import pair_confusion_matrix

    (_, wrongly_joined), (missed, joined) = pair_confusion_matrix(truth, _noise_as_singletons(clusters))
    errors = wrongly_joined + missed
    return float(2 * joined / (2 * joined + errors)) if errors else 1.0


def adjusted_rand_index(truth: ArrayLike, clusters: ArrayLike) -> float:
    """The adjusted Rand index, with each item in cluster -1 (noise) counted as a cluster of its own."""
    from sklearn.metrics import adjusted_rand_score

    return float(adjusted_rand_score(truth, _noise_as_singletons(clusters)))


def _require_positive(k: int) -> None:
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}")


def _first_columns(found: ArrayLike, truth: ArrayLike, k: int) -> tuple[np.ndarray, np.ndarray]:
    _require_positive(k)
    found, truth = np.asarray(found), np.asarray(truth)
    if found.ndim != 2 or truth.ndim != 2 or len(found) != len(truth) or truth.size == 0:
        raise ValueError(
            f"expected a row per query in both arrays, not shapes {found.shape} and {truth.shape}"
        )
    if truth.shape[1] < min(k, found.shape[1]):
        raise ValueError(f"recall at {k} needs {k} true neighbours a query, not {truth.shape[1]}")
    return found[:, :k], truth[:, :k]


def _class_numbers(labels: ArrayLike) -> NDArray[np.intp]:
    return np.unique(np.asarray(labels), return_inverse=True)[1]


def _with_queries(
    rankings: Iterable[ArrayLike], queries: ArrayLike | None, items: int
) -> Iterator[tuple[NDArray[np.int64], int]]:
    numbers = range(items) if queries is None else np.asarray(queries).tolist()
    for ranking, query in zip(rankings, numbers, strict=True):
        ranked = np.asarray(ranking, dtype=np.int64)
        if ranked.size and (ranked.min() < 0 or ranked.max() >= items or np.bincount(ranked).max() > 1):
            raise ValueError(f"the ranking for item {query} must hold distinct numbers from 0 to {items - 1}")
        yield ranked, query


def _relevant_ranks(
    rankings: Iterable[ArrayLike], labels: ArrayLike, queries: ArrayLike | None
) -> list[tuple[NDArray[np.intp], int]]:
    """For each query that has relevant items: the ranks, from 1, of those found, and how many there are."""
    classes = _class_numbers(labels)
    sizes = np.bincount(classes)
    found = [
        (np.flatnonzero(classes[ranking[ranking != query]] == classes[query]) + 1, int(others))
        for ranking, query in _with_queries(rankings, queries, len(classes))
        if (others := sizes[classes[query]] - 1)
    ]
    if not found:
        raise ValueError("no query shares its label with another item, so there is nothing to find")
    return found


def _precisions(ranks: NDArray[np.intp]) -> NDArray[np.float64]:
    return np.arange(1, len(ranks) + 1) / ranks


def _noise_as_singletons(clusters: ArrayLike) -> NDArray[np.intp]:
    clusters = np.asarray(clusters)
    return np.where(clusters == NOISE, -1 - np.arange(len(clusters)), _class_numbers(clusters))
