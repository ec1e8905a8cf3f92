"""SNNClustering and KNeighborsTransformer beside scikit-learn."""

import multiprocessing
import time
import tracemalloc
from functools import partial

import numpy as np

import knnrs
from benchmarks.embeddings import class_tokens, patch_tokens
from benchmarks.harness import case, race, seconds, show_figure, show_ratio
from knnrs.evaluate import adjusted_rand_index

ROWS = 50_000
# HDBSCAN needs many minutes for wide rows, so it is stopped at this multiple of our time.
PATIENCE = 15


@case
def snn_quality() -> None:
    """ARI of SNNClustering and HDBSCAN with defaults, on DINOv2 class tokens and on other shapes of data."""
    from sklearn import datasets
    from sklearn.cluster import HDBSCAN

    sets = {
        "Caltech class tokens": class_tokens(),
        "digits": datasets.load_digits(return_X_y=True),
        "two moons": datasets.make_moons(2000, noise=0.07, random_state=1),
        "5 blobs, 128-d": datasets.make_blobs(3000, 128, centers=5, random_state=1),
    }
    for name, (rows, labels) in sets.items():
        ours = adjusted_rand_index(labels, knnrs.SNNClustering().fit_predict(rows))
        show_figure(f"{name}: knnrs", ours, at_least=0.8 if name.startswith("Caltech") else None)
        theirs = HDBSCAN(algorithm="brute", copy=True).fit_predict(rows.astype(np.float64))
        show_figure(f"{name}: HDBSCAN", adjusted_rand_index(labels, theirs))


@case
def snn_speed() -> None:
    """SNNClustering against HDBSCAN on 50,000 DINOv2 patch tokens, whole and reduced by PCA."""
    tokens, _ = patch_tokens(ROWS)
    for width in (384, 16, 2):
        rows = _reduced(tokens, width)
        ours = seconds(partial(knnrs.SNNClustering().fit, rows))
        theirs, finished = _hdbscan_seconds(rows, max(PATIENCE * ours, 15))
        peer = "HDBSCAN" if finished else "HDBSCAN stopped unfinished at"
        show_ratio(f"{ROWS} x {width}", ours, {peer: theirs}, target=10)
    tracemalloc.start()
    knnrs.SNNClustering().fit(rows)
    show_figure(
        "NumPy's peak bytes for each row and neighbour", tracemalloc.get_traced_memory()[1] / ROWS / 15
    )
    tracemalloc.stop()


@case
def transformer() -> None:
    """KNeighborsTransformer against scikit-learn's, for 15 neighbours."""
    from sklearn.neighbors import KNeighborsTransformer

    tokens, _ = patch_tokens(ROWS)
    for count, width in ((1000, 64), (10_000, 384), (20_000, 10), (ROWS, 3)):
        rows = _reduced(tokens[:count], width)
        ours, theirs = (
            knnrs.KNeighborsTransformer(n_neighbors=15),
            KNeighborsTransformer(n_neighbors=15, n_jobs=-1),
        )
        peers = {"scikit-learn": partial(theirs.fit_transform, rows)}
        race(f"{count} x {width}", partial(ours.fit_transform, rows), peers)


def _reduced(rows: np.ndarray, width: int) -> np.ndarray:
    from sklearn.decomposition import PCA

    return rows if width == rows.shape[1] else PCA(width, random_state=0).fit_transform(rows)


def _hdbscan_seconds(rows: np.ndarray, limit: float) -> tuple[float, bool]:
    """How long HDBSCAN ran, and whether it finished within the limit."""
    context = multiprocessing.get_context("spawn")
    started = context.Event()
    process = context.Process(target=_fit_hdbscan, args=(rows, started))
    process.start()
    started.wait()
    start = time.perf_counter()
    process.join(limit)
    elapsed, finished = time.perf_counter() - start, process.exitcode == 0
    process.kill()
    process.join()
    return elapsed, finished


def _fit_hdbscan(rows: np.ndarray, started) -> None:
    from sklearn.cluster import HDBSCAN

    started.set()
    HDBSCAN(n_jobs=-1, copy=False).fit(rows)
