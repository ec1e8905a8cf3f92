"""The adaptive quadtree similarity: the experiments of Kurita, Kanai, Kishinami and Shibukawa."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from knnrs.errors import UnreadableImageError
from knnrs.evaluate.datasets import read_labelled
from knnrs.evaluate.experiments.appearance_baselines import HaarSignatures, HsvHistograms
from knnrs.evaluate.experiments.picture_edits import Pixels, relit, shifted, zoomed
from knnrs.evaluate.metrics import mean_average_precision, precision_at_k, precision_recall
from knnrs.evaluate.report import Plot, Report, Table
from knnrs.evaluate.timing import one_thread, timed
from knnrs.images.decode import SHARED_PIXELS, read_image
from knnrs.images.lab import square_thumbnail
from knnrs.parallel import map_ordered
from knnrs.progress import stage, track
from knnrs.quadtree.index import QuadtreeIndex, quadtree_similarity
from knnrs.vectors.arguments import as_seed, whole_number

Search = Callable[[Pixels, int], NDArray[np.int64]]
"""From a thumbnail and k to the numbers of the k best pictures."""

_TOP = 20
_BATCH = 512
_EDITED_PIXELS = 384 * 256  # So that a shift by some pixels means the same for photos of any size.
_SHIFTS = (0, 10, 20, 40, 60)
_EDITS: dict[str, Callable[[Pixels], Pixels]] = {
    "shifted": partial(shifted, right=40, down=20),
    "zoomed": partial(zoomed, factor=1.15),
    "brighter": partial(relit, factor=1.3),
    "darker": partial(relit, factor=0.7),
}


def run(
    data: Path,
    *,
    seed: int = 0,
    queries: Annotated[int, "How many of the pictures to search with, chosen at random."] = 100,
) -> Report:
    """Compare quadtree codes with Haar signatures and a colour histogram.

    DATA is a folder of class folders, or a CSV file with path and label columns. The tables give each
    method's precision and time, how often it ranks the source of an edited picture first, and how the
    similarity falls as a picture is shifted.
    """
    count, rng = whole_number(queries, "queries"), np.random.default_rng(as_seed(seed))
    pictures = read_labelled(data)
    searches, readable = _index(pictures.paths)
    labels = [pictures.labels[number] for number in readable]
    chosen = np.sort(rng.permutation(np.flatnonzero(np.isin(readable, pictures.queries)))[:count])
    paths = [pictures.paths[readable[number]] for number in chosen]
    if not paths:
        raise ValueError(f"{data} has no readable picture that shares its label with another")

    retrieval, curves = _retrieval(searches, paths, chosen, labels)
    shifts, decline = _shifts(paths)
    facts = {"pictures": len(readable), "unreadable": len(pictures) - len(readable), "queries": len(paths)}
    return Report([retrieval, _edits(searches, paths, chosen), shifts], [curves, decline], facts)


def _index(paths: Sequence[Path]) -> tuple[dict[str, Search], list[int]]:
    """Every method's search over the pictures that can be read, and the numbers of those."""
    ours, papers = QuadtreeIndex(), QuadtreeIndex(wrap_hue=False, min_chroma=0)
    haar, histograms = HaarSignatures(), HsvHistograms()
    readable: list[int] = []
    with stage("Describing pictures", len(paths)) as advance:
        for start in range(0, len(paths), _BATCH):
            batch = enumerate(map_ordered(_thumbnail_or_none, paths[start : start + _BATCH]), start)
            if thumbnails := {number: pixels for number, pixels in batch if pixels is not None}:
                readable += thumbnails
                for index in (ours, papers, haar, histograms):
                    index.add(list(thumbnails.values()))
            advance(min(_BATCH, len(paths) - start))

    def by_score(similarities: Callable[[Pixels], NDArray[Any]]) -> Search:
        return lambda query, k: np.argsort(-similarities(query), kind="stable")[:k]

    return {
        "quadtree, both ways": lambda query, k: ours.search(query, k).indices,
        "quadtree, adaptive": by_score(ours.similarities),
        "quadtree, adaptive, paper's hue": by_score(papers.similarities),
        "quadtree, even": by_score(partial(ours.similarities, adaptive=False)),
        "Haar signature": by_score(haar.similarities),
        "HSV histogram": by_score(histograms.similarities),
    }, readable


def _thumbnail(path: Path) -> Pixels:
    return square_thumbnail(read_image(path, max_pixels=SHARED_PIXELS))


def _thumbnail_or_none(path: Path) -> Pixels | None:
    try:
        return _thumbnail(path)
    except UnreadableImageError as error:
        logging.getLogger(__name__).warning("Skipped %s", error)
        return None


def _retrieval(
    searches: Mapping[str, Search], paths: Sequence[Path], chosen: NDArray[np.int64], labels: Sequence[str]
) -> tuple[Table, Plot]:
    thumbnails = list(map_ordered(_thumbnail, paths))
    rows, curves = [], {}
    for method, search in searches.items():
        rankings = [search(query, len(labels)) for query in track(thumbnails, f"Ranking by {method}")]
        with one_thread():
            seconds = np.mean([timed(partial(search, query, _TOP))[1] for query in thumbnails[:20]])
        precision, recall = precision_recall(rankings, labels, queries=chosen)
        curves[method] = recall, precision
        rows.append(
            {
                "method": method,
                f"precision_at_{_TOP}": precision_at_k(rankings, labels, _TOP, queries=chosen),
                "map": mean_average_precision(rankings, labels, queries=chosen),
                "ms_per_100_pictures": 1000 * seconds * 100 / len(labels),
            }
        )
    return (
        Table("retrieval", "Finding pictures with the query's label", rows),
        Plot("precision-recall", "Precision against recall", "recall", "precision", curves),
    )


def _edits(searches: Mapping[str, Search], paths: Sequence[Path], chosen: NDArray[np.int64]) -> Table:
    def firsts(path: Path) -> list[list[int]]:
        image = read_image(path, max_pixels=_EDITED_PIXELS)
        edited = [square_thumbnail(edit(image)) for edit in _EDITS.values()]
        return [[search(query, 1)[0] for query in edited] for search in searches.values()]

    found = np.array(list(track(map_ordered(firsts, paths), "Searching with edits", len(paths))))
    shares = (found == chosen[:, None, None]).mean(axis=0)
    rows = [
        {"method": method, **dict(zip(_EDITS, row, strict=True))}
        for method, row in zip(searches, shares, strict=True)
    ]
    return Table(
        "edits", "Source ranked first: shifted by (40, 20) px, zoomed 15%, 30% brighter or darker", rows
    )


def _shifts(paths: Sequence[Path]) -> tuple[Table, Plot]:
    def scores(path: Path) -> list[list[float]]:
        image = read_image(path, max_pixels=_EDITED_PIXELS)
        moved = [shifted(image, right, right // 2) for right in _SHIFTS]
        return [[quadtree_similarity(query, image, adaptive=way) for query in moved] for way in (True, False)]

    adaptive, even = np.mean(list(track(map_ordered(scores, paths), "Shifting", len(paths))), axis=0)
    rows = [
        {"right": right, "down": right // 2, "adaptive": adaptive[number], "even": even[number]}
        for number, right in enumerate(_SHIFTS)
    ]
    title = "Mean similarity of a shifted picture to its source"
    lines = {"adaptive": (_SHIFTS, adaptive), "even": (_SHIFTS, even)}
    return Table("shifts", title, rows), Plot("shifts", title, "shift to the right, px", "similarity", lines)
