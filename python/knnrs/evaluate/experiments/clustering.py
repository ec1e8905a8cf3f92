"""How well the user's labelled pictures or vectors cluster."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from sklearn.cluster import HDBSCAN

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

# HDBSCAN is given the whole distance matrix, which takes 200 MB at this size.
_MOST_HDBSCAN_ROWS = 5000
_LIST_LENGTHS = (2, 3, 5, 10, 15, 20, 30)


def run(
    data: Path,
    *,
    seed: int = 0,
    by: Annotated[str, "What clusters pictures: content, or meaning with the deep extra."] = "content",
    labels: Annotated[Path | None, "The labels of the vectors: one a line, or an .npy file."] = None,
    metric: Annotated[str, "The metric for vectors."] = "euclidean",
    min_cluster_size: Annotated[int, "The smallest cluster of vectors."] = 5,
) -> Report:
    """Cluster labelled items without their labels, and compare the clusters with the labels.

    DATA is a folder of class folders, a folder with Holidays or UKBench names, a CSV file with path and
    label columns, or a file of vectors (.npy, .fvecs, .bvecs). Vectors go to SNNClustering and, up to
    5,000 of them, to HDBSCAN. Each item left out as noise counts as a cluster of its own.
    """
    require_at_least(2, min_cluster_size=min_cluster_size)
    if is_vector_file(data):
        return _cluster_rows(*labelled_vectors(data, labels), metric, min_cluster_size)
    if by not in ("content", "meaning"):
        raise ValueError(f"pictures cluster by content or by meaning, not by {by!r}")
    photos, pictures = labelled_collection(data, (by,))
    classes = np.array(pictures.labels)
    if by == "meaning":
        from knnrs.retrieval.by_meaning import embeddings_of

        return _cluster_rows(
            embeddings_of(photos.snapshot("dino"), pictures.paths), classes, metric, min_cluster_size
        )

    def cluster_numbers() -> np.ndarray:
        numbers = {path: number for number, paths in enumerate(photos.clusters()) for path in paths}
        return np.array([numbers.get(path, metrics.NOISE) for path in pictures.paths])

    return Report([_scores({"Collection.clusters": cluster_numbers}, classes)], facts=_facts(classes))


def _cluster_rows(rows: np.ndarray, classes: np.ndarray, metric: str, min_size: int) -> Report:
    def snn(n_neighbors: int | None = None) -> np.ndarray:
        model = knnrs.SNNClustering(n_neighbors, min_links=min(3, min_size - 1), min_cluster_size=min_size)
        return np.asarray(model.set_params(metric=metric).fit_predict(rows))

    methods: dict[str, Callable[[], np.ndarray]] = {"SNNClustering": snn}
    if min_size <= len(rows) <= _MOST_HDBSCAN_ROWS and metric != "inner_product":
        methods["HDBSCAN"] = partial(_hdbscan, rows, metric, min_size)
    table = _scores(methods, classes)
    scores = [metrics.adjusted_rand_index(classes, snn(length)) for length in _LIST_LENGTHS]
    title = "Agreement with the labels, by list length"
    plot = Plot("list-length", title, "n_neighbors", "ARI", {"SNNClustering": (_LIST_LENGTHS, scores)})
    return Report([table], [plot], {**_facts(classes), "metric": metric})


def _hdbscan(rows: np.ndarray, metric: str, min_size: int) -> np.ndarray:
    distances = knnrs.pairwise_distances(rows, metric=metric).astype(np.float64)
    return np.asarray(HDBSCAN(min_size, metric="precomputed", copy=False).fit_predict(distances))


def _scores(methods: dict[str, Callable[[], np.ndarray]], classes: np.ndarray) -> Table:
    rows = []
    for name, cluster in methods.items():
        found, seconds = timed(cluster)
        noise = found == metrics.NOISE
        rows.append(
            {
                "method": name,
                "clusters": len(np.unique(found[~noise])),
                "noise": noise.mean(),
                "ARI": metrics.adjusted_rand_index(classes, found),
                "pair_f1": metrics.pair_f1(classes, found),
                "seconds": seconds,
            }
        )
    return Table("clustering", "Agreement of the clusters with the labels", rows)


def _facts(classes: np.ndarray) -> dict[str, object]:
    return {"items": len(classes), "labels": len(np.unique(classes))}
