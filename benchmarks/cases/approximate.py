"""`IvfIndex` and `SashIndex` beside other approximate indexes, on one thread, at equal recall."""

import json
import pickle
from collections.abc import Iterable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

import knnrs
from benchmarks import ann_sets, exact_peers
from benchmarks.ann_peers import BEAMS, EFFORTS, Contender, K, built
from benchmarks.ann_sets import AnnSet
from benchmarks.harness import cache_folder, case, seconds, show_figure, show_ratio, threads
from knnrs.evaluate import recall_by_distance
from knnrs.evaluate.timing import timed

RECALL = 0.95
SINGLE_QUERIES = 2000
TRIAL_QUERIES = 500
# A setting that is this many times slower than its library's best so far is given up.
HOPELESS = 1.3
ROUNDS = 5
# An index over its rows, by the bytes of a value.
MOST_SIZES = {1: 2.2, 2: 1.7, 4: 1.5}


class Tuned(NamedTuple):
    """A contender, the efforts on either side of the recall, and their weights in interpolating."""

    contender: Contender
    efforts: list[int]
    weights: list[float]

    def seconds(self, queries: np.ndarray, *, one_by_one: bool) -> float:
        """For one query."""
        calls = list(queries[:SINGLE_QUERIES, None]) if one_by_one else [queries]
        search = self.contender.search
        times = [timed(lambda e=effort: [search(each, e) for each in calls])[1] for effort in self.efforts]
        return float(np.dot(times, self.weights)) / sum(map(len, calls))


class Task:
    """Rows and queries, and the true distances that every contender's ids are judged by."""

    def __init__(self, rows: np.ndarray, queries: np.ndarray) -> None:
        exact_peers.load()
        self.rows, self.queries, self._floats = rows, queries, queries.astype(np.float32)
        self.truth = self._distances(knnrs.knn(rows, queries=queries, k=K).indices)

    def queries_for(self, contender: Contender) -> np.ndarray:
        return self.queries if contender.library.endswith("Index") else self._floats

    def tuned(self, contender: Contender, most_seconds: float = np.inf) -> Tuned | None:
        """None if the contender does not reach the recall within so long a query."""
        queries, efforts = self.queries_for(contender), list(contender.efforts)
        for first, effort in enumerate(efforts):
            ids, elapsed = timed(partial(contender.search, queries[:TRIAL_QUERIES], effort))
            if self._recall(ids) >= RECALL - 0.01:
                break
            if first and elapsed > 1.5 * most_seconds * TRIAL_QUERIES:
                return None
        recalls = {}
        for effort in efforts[max(first - 1, 0) :]:
            ids, elapsed = timed(partial(contender.search, queries, effort))
            recalls[effort] = self._recall(ids)
            if recalls[effort] >= RECALL:
                pair = list(recalls)[-2:]
                upper = np.interp(RECALL, [recalls[each] for each in pair], [0, 1][-len(pair) :])
                return Tuned(contender, pair, [1 - upper, upper][-len(pair) :])
            if elapsed > most_seconds * len(queries):
                break
        return None

    def _distances(self, ids: np.ndarray) -> np.ndarray:
        parts = []
        for start in range(0, len(ids), TRIAL_QUERIES):
            part = ids[start : start + TRIAL_QUERIES]
            gaps = self.rows[part].astype(np.float32) - self._floats[start : start + len(part), None]
            parts.append(np.where(part < 0, np.inf, np.einsum("qkd,qkd->qk", gaps, gaps)))
        return np.sort(np.concatenate(parts))

    def _recall(self, ids: np.ndarray) -> float:
        return recall_by_distance(self._distances(ids.astype(np.int64)), self.truth[: len(ids)])


def _ours(rows: np.ndarray) -> Iterator[Contender]:
    for kind, efforts in (knnrs.IvfIndex, EFFORTS), (knnrs.SashIndex, BEAMS):
        index, build_seconds = built(partial(kind, rows))
        size = len(pickle.dumps(index)) / rows.nbytes
        show_figure(f"{kind.__name__} over its {rows.dtype} rows", size, at_most=MOST_SIZES[rows.itemsize])
        yield Contender(
            kind.__name__,
            "",
            build_seconds,
            efforts,
            lambda queries, effort, index=index: index.search(queries, K, effort=effort)[1],
        )


def _best_of_each_library(task: Task, contenders: Iterable[Contender]) -> dict[str, Tuned]:
    best: dict[str, tuple[float, Tuned]] = {}
    for contender in contenders:
        record = best.get(contender.library, (np.inf, None))[0]
        if tuned := task.tuned(contender, HOPELESS * record):
            queries = task.queries_for(contender)[:SINGLE_QUERIES]
            elapsed = min(tuned.seconds(queries, one_by_one=False) for _ in range(3))
            if elapsed < record:
                best[contender.library] = elapsed, tuned
    return {library: tuned for library, (_, tuned) in best.items()}


def _best_peers(task: Task, data: AnnSet) -> dict[str, Tuned]:
    """Trying every setting takes minutes, so the best are remembered beside the builds."""
    record = cache_folder() / f"{data.name}-best-settings.json"
    if not record.exists():
        best = _best_of_each_library(task, data.peers(task.rows)).values()
        record.write_text(
            json.dumps({each.contender.library: [each.contender.setting, *each[1:]] for each in best})
        )
    settings = json.loads(record.read_text())
    return {
        each.library: Tuned(each, *settings[each.library][1:])
        for each in data.peers(task.rows)
        if each.setting in settings.get(each.library, [])
    }


def _race(data: AnnSet, batch_target: float = 2.5) -> None:
    task = Task(*data.load())
    with threads(1):
        ours = _best_of_each_library(task, _ours(task.rows))
        peers = _best_peers(task, data)
        for name, (contender, efforts, _) in (ours | peers).items():
            print(
                f"{name} {contender.setting}: effort {efforts[-1]}, built in {contender.build_seconds:.1f} s"
            )
        for title, one_by_one, target in ("In a batch", False, batch_target), ("One a call", True, 1.5):
            times = dict.fromkeys(ours | peers, np.inf)
            # In turns, so that a slow spell of the machine falls on all alike. The far slower drop out.
            for _ in range(ROUNDS):
                for name, tuned in (ours | peers).items():
                    if not 2 * min(times[peer] for peer in peers) < times[name] < np.inf:
                        elapsed = tuned.seconds(task.queries_for(tuned.contender), one_by_one=one_by_one)
                        times[name] = min(times[name], elapsed)
            winner, rival = (min(side, key=times.__getitem__) for side in (ours, peers))
            show_ratio(
                f"{title}, {winner}", times[winner], {name: times[name] for name in peers}, target=target
            )
            own, theirs = ours[winner].contender.build_seconds, peers[rival].contender.build_seconds
            show_ratio(f"Its build, {winner}", own, {rival: theirs}, target=3 if own >= 3 else None)


@case
def ann_sift() -> None:
    """A million SIFT descriptors."""
    _race(ann_sets.SIFT, batch_target=4)


@case
def ann_tokens() -> None:
    """200,000 DINOv2 patch tokens."""
    _race(ann_sets.TOKENS)


@case
def ann_fashion() -> None:
    """Fashion-MNIST's 60,000 pictures, as float32."""
    _race(ann_sets.FASHION)


@case
def ann_minilm() -> None:
    """110,000 MiniLM embeddings of sentences."""
    _race(ann_sets.MINILM)


@case
def ann_mpnet() -> None:
    """50,000 MPNet embeddings of one-line texts, on which nothing was tuned."""
    _race(ann_sets.MPNET)


@case
def ann_sizes() -> None:
    """The size of each index over that of its rows, for the MiniLM embeddings in each type."""
    rows, _ = ann_sets.MINILM.load()
    for typed in rows, rows.astype(np.float16), np.rint(rows * (127 / np.abs(rows).max())).astype(np.int8):
        list(_ours(typed))


@case
def ann_recall() -> None:
    """The recall that unseen queries get for each `recall=`, and their time, by `IvfIndex`."""
    for data in ann_sets.SIFT, ann_sets.TOKENS, ann_sets.FASHION, ann_sets.MINILM:
        rows, queries = data.load()
        truth = knnrs.knn(rows, queries=queries, k=K).distances
        for recall in (0.9, 0.95, 0.99):
            search = partial(knnrs.IvfIndex(rows, recall=recall).search, queries, K)
            with threads(1):
                title = f"{data.name}, recall={recall}, {1e6 * seconds(search) / len(queries):.1f} us"
            show_figure(title, recall_by_distance(search().distances, truth), at_least=recall - 0.02)
