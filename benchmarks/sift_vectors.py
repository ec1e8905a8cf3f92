"""Real SIFT descriptors from the Caltech-101 pictures, as OpenCV computes them."""

from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import cache_folder, data_folder

ROWS, QUERIES = 1_000_000, 10_000


@cache
def sift_million() -> tuple[np.ndarray, np.ndarray]:
    """A million uint8 rows, and 10,000 queries from other pictures."""
    saved = cache_folder() / "sift-million.npz"
    if not saved.exists():
        random = np.random.default_rng(0)
        paths = sorted(data_folder("caltech101").rglob("*.jpg"))
        with ThreadPoolExecutor(2) as pool:
            sets = list(pool.map(_describe, [paths[i] for i in random.permutation(len(paths))]))
        used = np.searchsorted(np.cumsum([len(rows) for rows in sets]), ROWS) + 1
        queries = random.permutation(np.concatenate(sets[used:]))[:QUERIES]
        np.savez(saved, rows=np.concatenate(sets[:used])[:ROWS], queries=queries)
    with np.load(saved) as arrays:
        return arrays["rows"], arrays["queries"]


def _describe(path: Path) -> np.ndarray:
    _, descriptors = cv2.SIFT.create().detectAndCompute(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), None)
    return np.empty((0, 128), np.uint8) if descriptors is None else descriptors.astype(np.uint8)
