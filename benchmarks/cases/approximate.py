"""`IvfIndex` and `SashIndex` beside other approximate indexes, on one thread, at equal recall."""

import pickle
from collections.abc import Callable
from functools import partial

import numpy as np

import knnrs
from benchmarks import ann_peers, exact_peers
from benchmarks.ann_peers import BEAMS, PROBES, Contender, K, built
from benchmarks.embeddings import patch_tokens
from benchmarks.harness import cache_folder, case, seconds, show_figure, show_ratio, threads
from benchmarks.sift_vectors import sift_million
from knnrs.evaluate import recall_by_distance
from knnrs.evaluate.plots import save_plot
from knnrs.evaluate.report import Plot

RECALL = 0.95
SINGLE_QUERIES = 3000

Curve = tuple[list[float], list[float]]
"""Recalls, and the queries a second at each."""


class Task:
    """Rows and queries, and the true distances that every contender's ids are judged by."""

    def __init__(self, rows: np.ndarray, queries: np.ndarray) -> None:
        exact_peers.load()
        self.rows, self.queries = rows, queries
        self.truth = self._distances(knnrs.knn(rows, queries=queries, k=K).indices)

    def _distances(self, ids: np.ndarray) -> np.ndarray:
        gaps = self.rows[ids].astype(np.float32) - self.queries[: len(ids), None]
        return np.sort(np.where(ids < 0, np.inf, np.einsum("qkd,qkd->qk", gaps, gaps)))

    def recall(self, ids: np.ndarray) -> float:
        return recall_by_distance(self._distances(ids.astype(np.int64)), self.truth[: len(ids)])

    def curve(
        self, contender: Contender, *, one_by_one: bool = False, start: float = 0.92, end: float = RECALL
    ) -> Curve:
        """Times each effort from about recall `start` until `end` is reached."""
        queries = self.queries if contender.name.startswith("knnrs") else self.queries.astype(np.float32)
        if one_by_one:
            singles = list(queries[:SINGLE_QUERIES, None])
            search: Callable[[int], np.ndarray] = lambda effort: np.concatenate(  # noqa: E731
                [contender.search(query, effort) for query in singles]
            )
        else:
            search = partial(contender.search, queries)
        efforts = contender.efforts
        reaches = (self.recall(contender.search(queries[:500], effort)) >= start for effort in efforts)
        first = next((nth for nth, reached in enumerate(reaches) if reached), len(efforts))
        recalls, rates = [], []
        for effort in efforts[max(first - 1, 0) :]:
            ids = search(effort)
            recalls.append(self.recall(ids))
            rates.append(len(ids) / seconds(partial(search, effort), budget=0.15))
            if recalls[-1] >= end:
                break
        return recalls, rates


def _ours(kind: type[knnrs.Index], rows: np.ndarray) -> tuple[Contender, knnrs.Index]:
    index, build_seconds = built(lambda: kind(rows))
    efforts = PROBES if kind is knnrs.IvfIndex else BEAMS

    def search(queries: np.ndarray, effort: int) -> np.ndarray:
        return index.search(queries, K, effort=effort).indices

    return Contender(f"knnrs {kind.__name__}", build_seconds, efforts, search), index


def _time_at_recall(name: str, curve: Curve) -> float:
    """Seconds a query, between the nearest efforts; for a contender that never gets there, at its last."""
    if curve[0][-1] < RECALL:
        print(f"{name} reaches a recall of only {curve[0][-1]:.3f}")
    return float(np.interp(RECALL, curve[0], 1 / np.array(curve[1])))


def _compare(title: str, curves: dict[str, Curve], ours: str, peers: list[str], target: float | None) -> None:
    times = {name: _time_at_recall(name, curves[name]) for name in [ours, *peers]}
    show_ratio(f"{title}, a query at recall {RECALL}", times.pop(ours), times, target=target)


@case
def ann_sift() -> None:
    """A million SIFT descriptors: batches, single queries, builds, size and the plot."""
    task = Task(*sift_million())
    floats = task.rows.astype(np.float32)
    with threads(1):
        (ivf, _), (sash, index) = _ours(knnrs.IvfIndex, task.rows), _ours(knnrs.SashIndex, task.rows)
        graphs = [ann_peers.symphony("sift", floats), ann_peers.hnsw("sift", floats)]
        lists = [ann_peers.fast_scan(floats, 2048, rerank=6), ann_peers.scann("sift", floats, 2048)]
        wide = {"start": 0.85, "end": 0.985}
        batches = {one.name: task.curve(one, **wide) for one in [ivf, graphs[0], *lists]}
        singles = {one.name: task.curve(one, one_by_one=True, **wide) for one in [sash, *graphs]}
    _compare("IvfIndex, 10,000 a call", batches, ivf.name, list(batches)[1:], 3)
    show_ratio("IvfIndex, build", ivf.build_seconds, {lists[0].name: lists[0].build_seconds}, target=5)
    _compare("SashIndex, one a call", singles, sash.name, ["hnswlib"], 2)
    _compare("SashIndex, one a call", singles, sash.name, ["SymphonyQG"], 1)
    show_ratio("SashIndex, build", sash.build_seconds, {"hnswlib": graphs[1].build_seconds}, target=4)
    show_ratio("SashIndex, build", sash.build_seconds, {"SymphonyQG": graphs[0].build_seconds})
    show_figure("SashIndex, bytes a vector", len(pickle.dumps(index)) / len(index), at_most=320)
    lines = batches | {
        f"{name}, one query a call": curve for name, curve in singles.items() if name != "SymphonyQG"
    }
    title = "One million SIFT descriptors, one thread"
    path = cache_folder() / "recall.png"
    save_plot(Plot("recall", title, "Recall at 10", "Queries a second", lines, log_y=True), path)
    print(f"The plot is in {path}")


@case
def ann_embeddings() -> None:
    """`IvfIndex` on 200,000 unit-length DINOv2 patch tokens, with 10,000 queries from other pictures."""
    task = Task(*(tokens / np.linalg.norm(tokens, axis=1, keepdims=True) for tokens in patch_tokens()))
    with threads(1):
        ivf, _ = _ours(knnrs.IvfIndex, task.rows)
        peers = [
            ann_peers.symphony("tokens", task.rows),
            ann_peers.fast_scan(task.rows, 1024, rerank=3),
            ann_peers.rabitq(task.rows, 1024),
            ann_peers.scann("tokens", task.rows, 1024),
        ]
        curves = {one.name: task.curve(one) for one in [ivf, *peers]}
    _compare("IvfIndex, 10,000 a call", curves, ivf.name, [peer.name for peer in peers], 2)
    show_ratio("IvfIndex, build", ivf.build_seconds, {peer.name: peer.build_seconds for peer in peers})


@case
def ann_recall() -> None:
    """The recall that unseen queries get for each `recall=`, on SIFT and on shuffled DINOv2 patch tokens."""
    for name, (rows, queries), metric in [
        ("SIFT", sift_million(), "euclidean"),
        ("tokens", patch_tokens(), "cosine"),
    ]:
        truth = knnrs.knn(rows, queries=queries, k=K, metric=metric).distances
        for kind in (knnrs.IvfIndex, knnrs.SashIndex):
            for recall in (0.9, 0.95, 0.99):
                index = kind(rows, metric, recall=recall)
                measured = f"effort {index.effort}, measured {index.measured_recall:.3f}"
                title = f"{name}, {kind.__name__}, recall={recall} ({measured})"
                show_figure(
                    title,
                    recall_by_distance(index.search(queries, K).distances, truth),
                    at_least=recall - 0.02,
                )
