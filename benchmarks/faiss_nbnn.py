"""Local NBNN from files, as one would build it from `cv2.SIFT.compute` and faiss."""

import functools
from concurrent.futures import ThreadPoolExecutor

import cv2
import faiss
import numpy as np
from threadpoolctl import threadpool_limits

import knnrs

_SETTINGS = knnrs.DenseSift()
_NEIGHBORS = 10
_CELLS = 1024
_PATCH = 16


def describe(paths) -> tuple[np.ndarray, np.ndarray]:
    """The descriptors of all the pictures, and each one's picture number."""
    sets = _spread(_dense_sift, paths)
    return np.concatenate(sets), np.repeat(np.arange(len(sets)), [len(rows) for rows in sets])


def _spread(function, *columns) -> list:
    """Maps on all cores, with the libraries' own threads off, since they only slow these small jobs."""
    cv2.setNumThreads(1)
    one_thread = functools.partial(faiss.omp_set_num_threads, 1)
    with threadpool_limits(1), ThreadPoolExecutor(knnrs.get_num_threads(), initializer=one_thread) as pool:
        return list(pool.map(function, *columns))


def _dense_sift(path) -> np.ndarray:
    """DenseSift's grid and columns. Each scale shrinks the picture, since small patches cost OpenCV least."""
    image = cv2.imread(str(path))
    sift, sets = cv2.SIFT.create(nOctaveLayers=1, sigma=0.8), [np.empty((0, 132), np.uint8)]
    for patch in _SETTINGS.patch_sizes:
        zoom = _SETTINGS.side / max(image.shape[:2]) * _PATCH / patch
        small = cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        points, xy = _grid(*small.shape[:2], 2 * max(1, round(_SETTINGS.step * 8 / patch)))
        if points:
            colors = cv2.cvtColor(small, cv2.COLOR_BGR2YCrCb)
            bins = sift.compute(colors[..., 0].copy(), points)[1]
            chroma = cv2.blur(colors, (10, 10))[xy[:, 1], xy[:, 0], 1:]
            position = (xy * 255 // small.shape[1::-1]).astype(np.uint8)
            rows = np.hstack([cv2.convertScaleAbs(bins, alpha=255 / 1.6 / 512), position, chroma])
            sets.append(rows[bins.any(axis=1)])
    return np.concatenate(sets)


@functools.cache
def _grid(height: int, width: int, step: int) -> tuple[list, np.ndarray]:
    xs, ys = (range(_PATCH // 2 - 1, side - _PATCH // 2 + 2, step) for side in (width, height))
    xy = [(x, y) for y in ys for x in xs]
    return [cv2.KeyPoint(x, y, _PATCH / 6, 0) for x, y in xy], np.array(xy)


def search_residuals(rows: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """knnrs's own method: the directions of whitened residuals, searched exactly within one cell."""
    sample = _sample(rows)
    kmeans = faiss.Kmeans(rows.shape[1], _CELLS, niter=8)
    kmeans.train(sample)
    residuals = sample - kmeans.centroids[kmeans.assign(sample)[1]]
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    axes = axes[:, -64:] * variances[-64:] ** -0.25

    def assign(vectors: np.ndarray) -> np.ndarray:
        return kmeans.assign(vectors.astype(np.float32))[1]

    def members(vectors: np.ndarray) -> list[np.ndarray]:
        cells = np.concatenate(_spread(assign, np.array_split(vectors, 200))).astype(np.uint16)
        return np.split(
            np.argsort(cells, kind="stable"), np.cumsum(np.bincount(cells, minlength=_CELLS))[:-1]
        )

    def directions(vectors: np.ndarray, centre: np.ndarray) -> np.ndarray:
        projected = (vectors - centre) @ axes
        faiss.normalize_L2(projected)
        return projected

    distances = np.zeros((len(queries), _NEIGHBORS + 1), np.float32)
    neighbours = np.zeros(distances.shape, np.int64)

    def search_cell(centre: np.ndarray, stored: np.ndarray, asked: np.ndarray) -> None:
        if len(stored) > _NEIGHBORS and len(asked):
            found = faiss.knn(
                directions(queries[asked], centre), directions(rows[stored], centre), _NEIGHBORS + 1
            )
            distances[asked], neighbours[asked] = found[0], stored[found[1]]

    _spread(search_cell, kmeans.centroids, members(rows), members(queries))
    return distances, neighbours


def search_fast_scan(rows: np.ndarray, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """faiss's fastest index at its fastest setting, on the whole descriptors."""
    index = faiss.index_factory(rows.shape[1], f"IVF{_CELLS},PQ66x4fs")
    index.train(_sample(rows))
    for chunk in _chunks(rows):
        index.add(chunk)
    distances, neighbours = zip(
        *(index.search(chunk, _NEIGHBORS + 1) for chunk in _chunks(queries)), strict=True
    )
    return np.concatenate(distances), np.concatenate(neighbours)


def _sample(rows: np.ndarray) -> np.ndarray:
    return rows[:: max(1, len(rows) // (40 * _CELLS))].astype(np.float32)


def _chunks(rows: np.ndarray):
    return (rows[start : start + 200_000].astype(np.float32) for start in range(0, len(rows), 200_000))
