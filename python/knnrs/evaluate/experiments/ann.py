"""Recall against speed of each index, on the user's vectors."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np

import knnrs
from knnrs.evaluate.experiments.inputs import is_vector_file, require_at_least, shuffled_descriptors
from knnrs.evaluate.metrics import recall_by_distance
from knnrs.evaluate.report import Plot, Report, Table
from knnrs.evaluate.timing import timed
from knnrs.evaluate.vector_files import read_vectors
from knnrs.progress import stage, track

_ENOUGH_RECALL = 0.995
_MOST_DOUBLINGS = 10
_TIMING_BUDGET = 0.05


def run(
    data: Path,
    *,
    seed: int = 0,
    rows: Annotated[int, "The most rows to read."] = 1_000_000,
    queries: Annotated[int, "The most queries to use."] = 1000,
    query_file: Annotated[Path | None, "Vectors to search with, in place of rows held out."] = None,
    k: Annotated[int, "The neighbours to find for each query."] = 10,
    metric: Annotated[str, "Any of knnrs's metrics."] = "euclidean",
    recall: Annotated[float, "The recall that the approximate indexes are built for."] = 0.95,
) -> Report:
    """Build each index, then measure its recall and its queries a second at rising effort.

    DATA is a file of vectors (.npy, .fvecs, .bvecs), or a folder of pictures whose SIFT descriptors are the
    vectors. The queries are never in the index, and are searched in one batch. Ties count as right.
    """
    require_at_least(1, queries=queries, k=k)
    require_at_least(2, rows=rows)
    base, probes = _rows_and_queries(data, query_file, rows, queries, seed)
    builders: dict[str, Any] = {
        "ExactIndex": partial(knnrs.ExactIndex, base, metric=metric),
        "IvfIndex": partial(knnrs.IvfIndex, base, metric=metric, recall=recall, seed=seed),
        "SashIndex": partial(knnrs.SashIndex, base, metric=metric, recall=recall, seed=seed),
    }
    truth = builders["ExactIndex"]().search(probes, k).distances
    defaults, efforts, curves = [], [], {}
    for name, build in track(builders.items(), "Measuring indexes"):
        index, seconds = timed(build)
        points = [_measure(index, probes, truth)]
        defaults.append({"index": name, "build_seconds": seconds, **points[0]})
        if name != "ExactIndex":
            points = list(_sweep(index, probes, truth, first=k if name == "SashIndex" else 1))
            efforts += [{"index": name, **point} for point in points]
        curves[name] = (
            [point["recall"] for point in points],
            [point["queries_per_second"] for point in points],
        )
    return Report(
        [
            Table("indexes", "Each index at its default effort", defaults),
            Table("efforts", "By effort", efforts),
        ],
        [
            Plot(
                "recall-speed",
                "Speed against recall",
                f"recall at {k}",
                "queries a second",
                curves,
                log_y=True,
            )
        ],
        {"rows": len(base), "width": base.shape[1], "dtype": base.dtype.name, "queries": len(probes)}
        | {"k": k, "metric": metric, "recall": recall},
    )


def _rows_and_queries(
    data: Path, query_file: Path | None, most_rows: int, most_queries: int, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    from_file = is_vector_file(data)
    rows = read_vectors(data, limit=most_rows) if from_file else _descriptors(data, most_rows, seed)
    if len(rows) < 2:
        raise ValueError(f"{data} gives {len(rows)} vectors, too few to search")
    if query_file is not None:
        queries = read_vectors(query_file, limit=most_queries)
    else:
        random, held_out = np.random.default_rng(seed), max(len(rows) // 10, 1)
        # Descriptors stay in order, so that the queries come from many pictures that are not in the index.
        if from_file:
            rows, held_out = random.permutation(rows), min(held_out, most_queries)
        rows, queries = rows[:-held_out], random.permutation(rows[-held_out:])[:most_queries]
    # TEXMEX keeps SIFT's bytes as floats. As bytes they give the same distances, sooner.
    if _are_bytes(queries) and _are_bytes(rows):
        return rows.astype(np.uint8), queries.astype(np.uint8)
    return rows, queries


def _are_bytes(rows: np.ndarray) -> bool:
    return bool(rows.size and rows.min() >= 0 and rows.max() <= 255 and (rows.astype(np.uint8) == rows).all())


def _descriptors(folder: Path, most: int, seed: int) -> np.ndarray:
    pieces, count = [np.empty((0, 128), np.uint8)], 0
    with stage("Extracting descriptors") as advance:
        for _, descriptors in shuffled_descriptors(folder, knnrs.Sift(), seed):
            pieces.append(descriptors)
            advance(1)
            if (count := count + len(descriptors)) >= most:
                break
    return np.concatenate(pieces)[:most]


def _measure(index: Any, queries: np.ndarray, truth: np.ndarray, **options: int) -> dict[str, float]:
    k = truth.shape[1]
    found, seconds = timed(partial(index.search, queries, k, **options), budget=_TIMING_BUDGET)
    recall = recall_by_distance(found.distances, truth, k)
    return {**options, "recall": recall, "queries_per_second": len(queries) / seconds}


def _sweep(index: Any, queries: np.ndarray, truth: np.ndarray, first: int) -> Iterator[dict[str, float]]:
    for doublings in range(_MOST_DOUBLINGS):
        yield (point := _measure(index, queries, truth, effort=first << doublings))
        if point["recall"] >= _ENOUGH_RECALL:
            return
