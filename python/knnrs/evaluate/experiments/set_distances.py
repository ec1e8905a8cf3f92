"""Distances between descriptor sets, with and without SASH: the three tables of Fukata, Houle and Washio."""

from functools import partial
from itertools import islice
from pathlib import Path
from typing import Annotated

import numpy as np

import knnrs
from knnrs.evaluate.experiments.inputs import require_at_least, shuffled_descriptors
from knnrs.evaluate.experiments.set_distance_methods import Method, methods
from knnrs.evaluate.metrics import spearman_rho
from knnrs.evaluate.report import Plot, Report, Table
from knnrs.evaluate.timing import one_thread, timed
from knnrs.progress import track

_PAPER_COUNTS = (2483, 4555, 606, 550, 3613, 659, 3066, 1350)
_WORKING_PIXELS = 1024 * 768
# A low threshold lets ordinary photos reach the paper's counts.
_CONTRAST = 0.005
_TIMING_BUDGET = 0.005


def run(
    data: Path,
    *,
    seed: int = 0,
    pictures: Annotated[int, "The pictures to sample."] = 8,
    descriptors: Annotated[tuple[int, ...], "The most descriptors of each picture in turn."] = _PAPER_COUNTS,
    references: Annotated[int, "The pictures that each take a turn as the reference for rho."] = 8,
    effort: Annotated[int, "The nodes that method 2 keeps on each level of a SASH."] = 1,
) -> Report:
    """Time the distances between two pictures' SIFT descriptors, and compare their rankings.

    DATA is a folder of pictures. Picture 1 is stored, and each other is a query. Search time includes
    preparing the query; clustering time does not. Both are on one thread. Spearman's rho is against the
    ranking of method 1, which the ball tree shares because it is exact. The SASH is the published one.
    """
    require_at_least(3, pictures=pictures)
    require_at_least(1, descriptors=min(descriptors, default=0), references=references, effort=effort)
    paths, sets = _sample(data, pictures, descriptors, seed)
    references = min(references, len(sets))
    search, clustering, rho = {}, {}, {}
    truth = None
    for method in track(methods(seed, effort), "Measuring methods"):
        with one_thread():
            search[method.name], clustering[method.name] = _milliseconds(method, sets)
        if truth is None:
            truth = _distances(method, sets, references)
        elif not method.exact:
            found = _distances(method, sets, references)
            rho[method.name] = np.mean([spearman_rho(*pair) for pair in zip(truth, found, strict=True)])
    listed = [
        {"picture": number, "descriptors": len(rows), "path": str(path)}
        for number, (path, rows) in enumerate(zip(paths[: len(_PAPER_COUNTS)], sets, strict=False), 1)
    ]
    counts = np.array([len(rows) for rows in sets])
    tables = [
        Table("pictures", "The first pictures", listed),
        _time_table("search-time", "Search time in ms, by query picture", search),
        _time_table("clustering-time", "Clustering time in ms, by query picture", clustering),
        Table("rho", "Rank correlation with method 1", [{"method": name, "rho": rho[name]} for name in rho]),
    ]
    order = np.argsort(counts[1:])
    lines = {name: (counts[1:][order], times[order]) for name, times in search.items()}
    plot = Plot("search-time", "Search time", "descriptors of the query", "ms", lines, log_y=True)
    facts = {"pictures": len(sets), "references": references, "mean_descriptors": round(counts.mean())}
    return Report(tables, [plot], facts)


def _sample(
    folder: Path, count: int, limits: tuple[int, ...], seed: int
) -> tuple[list[Path], list[np.ndarray]]:
    """Pictures and their descriptors, arranged so that the richest picture has the highest limit."""
    sift = knnrs.Sift(max_points=max(limits), max_pixels=_WORKING_PIXELS, contrast=_CONTRAST)
    described = islice(shuffled_descriptors(folder, sift, seed), count)
    found = sorted(track(described, "Extracting descriptors", count), key=lambda picture: len(picture[1]))
    if len(found) < 3:
        raise ValueError(f"ranking needs three pictures with keypoints, and {folder} has {len(found)}")
    cuts = np.resize(limits, len(found))
    ties = np.random.default_rng(seed).permutation(len(found))
    arranged = [found[rank] for rank in np.lexsort((ties, cuts)).argsort()]
    return [path for path, _ in arranged], [rows[:cut] for (_, rows), cut in zip(arranged, cuts, strict=True)]


def _milliseconds(method: Method, sets: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The search times and the clustering times of the first picture against each other."""
    stored = method.prepare_stored(sets[0])
    search, clustering = [], []
    for rows in sets[1:]:
        query, preparing = timed(partial(method.prepare_query, rows), budget=_TIMING_BUDGET)
        _, comparing = timed(partial(method.distance, stored, query), budget=_TIMING_BUDGET)
        search.append(preparing + comparing)
        clustering.append(comparing)
    return 1e3 * np.array(search), 1e3 * np.array(clustering)


def _distances(method: Method, sets: list[np.ndarray], references: int) -> list[list[float]]:
    """For each reference, its distance to every other picture."""
    stored = [method.prepare_stored(rows) for rows in sets[:references]]
    distances: list[list[float]] = [[] for _ in stored]
    for number, rows in enumerate(sets):
        query = method.prepare_query(rows)
        for reference, prepared in enumerate(stored):
            if reference != number:
                distances[reference].append(method.distance(prepared, query))
    return distances


def _time_table(name: str, title: str, times: dict[str, np.ndarray]) -> Table:
    shown = range(2, len(_PAPER_COUNTS) + 1)
    rows = [
        {"method": method, **dict(zip(map(str, shown), row, strict=False)), "mean": row.mean()}
        for method, row in times.items()
    ]
    return Table(name, title, rows)
