"""Recall and time of approximate indexes under filters and removals that follow the data's classes."""

import pickle
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import knnrs
from benchmarks import ann_sets
from benchmarks.fashion import fashion_labels
from benchmarks.harness import case, seconds, show_figure, threads
from knnrs.evaluate import recall_by_distance

K, RECALL, QUERIES, TOPICS = 10, 0.95, 2000, 20

Classes = tuple[np.ndarray, np.ndarray]
"""Those of the rows, and those of the queries."""


def _selections(queries: np.ndarray, classes: Classes) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Titles, with the allowed rows and the queries."""
    own, asked = classes
    rank = np.argsort(np.argsort(-own, kind="stable"))
    for share in (0.01, 0.25, 0.9):
        yield f"{share:.0%} by class", rank < share * len(own), queries[:QUERIES]
    yield "all but the queries' class", own != own[0], queries[asked == own[0]][:QUERIES]
    yield "25% at random", np.random.default_rng(0).random(len(own)) < 0.25, queries[:QUERIES]


def _judge(title: str, search: Callable[[], knnrs.Neighbors], scan: Callable[[], knnrs.Neighbors]) -> None:
    show_figure(f"{title}: recall", recall_by_distance(search()[0], scan()[0]), at_least=RECALL - 0.03)
    with threads(1):
        times = np.min([[seconds(run, budget=0) for run in (search, scan)] for _ in range(2)], axis=0)
    show_figure(f"{title}: time over a scan's", times[0] / times[1], at_most=1.2)


def _filters_and_removals(rows: np.ndarray, queries: np.ndarray, classes: Classes) -> None:
    indexes = [kind(rows, recall=RECALL) for kind in (knnrs.IvfIndex, knnrs.SashIndex)]
    for title, allowed, asked in _selections(queries, classes):
        scan = partial(knnrs.knn, rows[allowed], queries=asked, k=K)
        for index in indexes:
            name = f"{type(index).__name__}, {title}"
            _judge(f"{name}, allowed", partial(index.search, asked, K, allow=allowed), scan)
            thinned = pickle.loads(pickle.dumps(index))
            thinned.remove(np.flatnonzero(~allowed))
            _judge(f"{name}, left", partial(thinned.search, asked, K), scan)


@case
def filters_fashion() -> None:
    """Fashion-MNIST, by its ten classes."""
    _filters_and_removals(*ann_sets.FASHION.load(), (fashion_labels("train"), fashion_labels("t10k")))


@case
def filters_minilm() -> None:
    """MiniLM embeddings, by twenty topics from k-means."""
    rows, queries = ann_sets.MINILM.load()
    centres = knnrs.kmeans(rows, TOPICS)
    topics = [knnrs.knn(centres, queries=each, k=1).indices[:, 0] for each in (rows, queries)]
    _filters_and_removals(rows, queries, (topics[0], topics[1]))
