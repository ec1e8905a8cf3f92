"""How well search ranks the user's labelled pictures or vectors."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np

import knnrs
from knnrs.evaluate import metrics
from knnrs.evaluate.experiments.inputs import (
    is_vector_file,
    labelled_collection,
    labelled_vectors,
    require_at_least,
)
from knnrs.evaluate.report import Plot, Report, Table
from knnrs.evaluate.timing import timed

_UKBENCH_GROUP = 4

# Takes the item numbers of the queries, and gives a ranking of item numbers for each.
_Search = Callable[[np.ndarray], Sequence[Any]]


def run(
    data: Path,
    *,
    seed: int = 0,
    by: Annotated[tuple[str, ...], "A kind of search for pictures."] = ("content", "color", "layout"),
    labels: Annotated[Path | None, "The labels of the vectors: one a line, or an .npy file."] = None,
    metric: Annotated[tuple[str, ...], "A metric for vectors."] = ("euclidean", "cosine"),
    queries: Annotated[int, "The most queries to sample."] = 1000,
    k: Annotated[int, "The k of precision at k."] = 10,
    depth: Annotated[int, "Relevant items ranked below this count as missed."] = 1000,
) -> Report:
    """Search with labelled items, and measure how early those with the same label come.

    DATA is a folder of class folders, a folder with Holidays or UKBench names, a CSV file with path and
    label columns, or a file of vectors (.npy, .fvecs, .bvecs). Each query is left out of its own ranking.
    """
    require_at_least(1, queries=queries, k=k)
    require_at_least(max(k, _UKBENCH_GROUP), depth=depth)
    searches: dict[str, _Search]
    if is_vector_file(data):
        rows, classes = labelled_vectors(data, labels)
        _, numbers, sizes = np.unique(classes, return_inverse=True, return_counts=True)
        candidates = np.flatnonzero(sizes[numbers] > 1)
        searches = {
            name: partial(_rank_rows, knnrs.ExactIndex(rows, metric=name), rows, depth) for name in metric
        }
    else:
        photos, pictures = labelled_collection(data, by)
        classes, candidates = np.array(pictures.labels), np.array(pictures.queries, np.int64)
        searches = {name: partial(_rank_pictures, photos, pictures.paths, name, depth) for name in by}
    if not len(candidates):
        raise ValueError(f"no two items in {data} share a label, so there is nothing to find")
    chosen = np.sort(np.random.default_rng(seed).permutation(candidates)[:queries])
    return _report(searches, classes, chosen, k)


def _rank_rows(index: "knnrs.ExactIndex", rows: np.ndarray, depth: int, queries: np.ndarray) -> list[Any]:
    return list(index.search(rows[queries], depth + 1).indices)


def _rank_pictures(
    photos: "knnrs.Collection", paths: list[Path], by: str, depth: int, queries: np.ndarray
) -> list[list[int]]:
    numbers = {path: number for number, path in enumerate(paths)}
    unlabelled = len(photos.paths) - len(paths)
    results = photos.search_many([paths[query] for query in queries], depth + 1 + unlabelled, by=by)
    return [[numbers[hit.path] for hit in hits if hit.path in numbers][: depth + 1] for hits in results]


def _report(searches: dict[str, _Search], classes: np.ndarray, queries: np.ndarray, k: int) -> Report:
    sizes = Counter(classes.tolist())
    rows, curves = [], {}
    for name, search in searches.items():
        search(queries[:1])  # Features and indexes that are made on first use stay off the clock.
        rankings, seconds = timed(partial(search, queries))
        row = {
            "search": name,
            "mAP": metrics.mean_average_precision(rankings, classes, queries=queries),
            "precision_at_1": metrics.precision_at_k(rankings, classes, 1, queries=queries),
            f"precision_at_{k}": metrics.precision_at_k(rankings, classes, k, queries=queries),
        }
        if set(sizes.values()) == {_UKBENCH_GROUP}:
            row["ukbench_score"] = metrics.ukbench_score(rankings, classes, queries=queries)
        rows.append({**row, "ms_per_query": 1e3 * seconds / len(queries)})
        precision, recall = metrics.precision_recall(rankings, classes, queries=queries)
        curves[name] = recall, precision
    return Report(
        [Table("retrieval", "Quality of the rankings", rows)],
        [Plot("precision-recall", "Precision against recall", "recall", "precision", curves)],
        {"items": len(classes), "labels": len(sizes), "queries": len(queries)},
    )
