"""Search by colour and by layout."""

import tempfile
from collections.abc import Iterator
from functools import partial
from itertools import islice, product
from pathlib import Path

import cv2
import numpy as np

import knnrs
from benchmarks import quadtree_numpy
from benchmarks.harness import cache_folder, case, data_folder, seconds, show_figure, show_ratio, threads
from knnrs.evaluate import mean_average_precision, precision_at_k, read_labelled
from knnrs.evaluate.datasets import picture_paths
from knnrs.evaluate.experiments.picture_edits import relit, shifted, zoomed
from knnrs.images.lab import square_thumbnail

PAPERS_SIZE = 5800


def _rankings(name: str, queries: list[Path], paths: list[Path], k: int, by: str) -> list[list[int]]:
    photos = knnrs.Collection.open(data_folder(name), store=cache_folder() / "stores", features=[by])
    numbers = {path: number for number, path in enumerate(paths)}
    return [[numbers[match.path] for match in found] for found in photos.search_many(queries, k, by=by)]


@case
def appearance_precision() -> None:
    """Precision at 20 on Corel-1000 with every picture as a query, and mAP on Holidays."""
    corel, holidays = read_labelled(data_folder("corel1000")), read_labelled(data_folder("holidays"))
    for by, target in [("layout", 0.52), ("color", 0.75)]:
        rankings = _rankings("corel1000", corel.paths, corel.paths, 21, by)
        show_figure(
            f"{by}, Corel precision at 20", precision_at_k(rankings, corel.labels, 20), at_least=target
        )
        queries = [holidays.paths[number] for number in holidays.queries]
        rankings = _rankings("holidays", queries, holidays.paths, 101, by)
        precision = mean_average_precision(rankings, holidays.labels, queries=holidays.queries)
        show_figure(f"{by}, Holidays mAP within the first 100", precision)


@case
def layout_edits() -> None:
    """How often the source of an edited Corel picture ranks first by layout."""
    folder = data_folder("corel1000")
    photos = knnrs.Collection.open(folder, store=cache_folder() / "stores", features=["layout"])
    shift = partial(shifted, right=40, down=20)
    edits = {
        "shifted by (40, 20), the gap mirrored": shift,
        "shifted, the gap filled with the edge": partial(shift, fill=cv2.BORDER_REPLICATE),
        "shifted, the gap black": partial(shift, fill=cv2.BORDER_CONSTANT),
        "zoomed 15%": partial(zoomed, factor=1.15),
        "30% brighter": partial(relit, factor=1.3),
        "30% darker": partial(relit, factor=0.7),
    }
    for title, edit in edits.items():
        found = photos.search_many((edit(knnrs.read_image(path)) for path in photos.paths), 1, by="layout")
        firsts = [matches[0].path == path for matches, path in zip(found, photos.paths, strict=True)]
        show_figure(title, float(np.mean(firsts)), at_least=0.95)


def _distinct_pictures() -> Iterator[np.ndarray]:
    """The sample photos, then turned, mirrored and cropped ones. Copies would share all their regions."""
    paths = [
        path for name in ("corel1000", "holidays", "caltech101") for path in picture_paths(data_folder(name))
    ]
    thumbnails = [square_thumbnail(knnrs.read_image(path)) for path in paths]
    for margin, turns, step in product((0, 24), range(4), (1, -1)):
        yield from (np.rot90(pixels[margin:, margin:][:, ::step], turns) for pixels in thumbnails)


def _index_of(count: int, name: str = "default", **settings: object) -> knnrs.QuadtreeIndex:
    path = cache_folder() / f"quadtree-{name}-{count}.knnrs"
    if not path.exists():
        knnrs.QuadtreeIndex(islice(_distinct_pictures(), count), **settings).save(path)
    return knnrs.QuadtreeIndex.load(path)


@case
def layout_speed() -> None:
    """Adaptive scores against 5,800 and 58,000 pictures, beside the method in plain vectorised NumPy."""
    queries = picture_paths(data_folder("corel1000"))[50::200]
    small, large = _index_of(PAPERS_SIZE), _index_of(10 * PAPERS_SIZE)

    def mean_time(search) -> float:
        return float(np.mean([seconds(partial(search, query), budget=0.25) for query in queries]))

    with threads(1):
        ours = mean_time(small.similarities)
        show_figure("5,800 pictures, ms", 1000 * ours)
        show_figure("58,000 pictures, times that", mean_time(large.similarities) / ours, at_most=10)
        show_figure("search both ways in 5,800, ms", 1000 * mean_time(small.search))
        show_figure(
            "even splits against 5,800, ms", 1000 * mean_time(partial(small.similarities, adaptive=False))
        )

        papers = _index_of(PAPERS_SIZE, "papers", wrap_hue=False, min_chroma=0)
        plain = partial(quadtree_numpy.similarities, signatures=papers.signatures, settings=papers.settings)
        show_ratio(
            "the paper's hue rule", mean_time(papers.similarities), {"NumPy": mean_time(plain)}, target=15
        )
        gaps = np.abs(plain(queries[0]) - papers.similarities(queries[0]))
        show_figure("mean gap between the two, which break ties differently", gaps.mean(), at_most=0.02)

    with tempfile.TemporaryDirectory() as scratch:
        small.save(Path(scratch, "index"))
        show_figure(
            "bytes a picture in an index", Path(scratch, "index").stat().st_size / len(small), at_most=1500
        )
        photos = knnrs.Collection.open(
            data_folder("corel1000"), store=Path(scratch, "store"), features=["layout"]
        )
        stored = sum(file.stat().st_size for file in Path(scratch, "store").rglob("*") if file.is_file())
        show_figure(
            "bytes a picture in a store, its catalogue included", stored / len(photos.paths), at_most=1500
        )
