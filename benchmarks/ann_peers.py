"""Approximate indexes of other libraries, behind one interface. Those that are slow to build are cached."""

import json
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import cache_folder

K = 10
BEAMS = (10, 12, 16, 20, 24, 28, 32, 40, 48, 56, 64, 80, 96, 128, 160, 200, 256, 384)
PROBES = (2, 4, 6, 8, 12, 16, 20, 24, 28, 32, 40, 48, 64, 80, 96, 128, 192)


@dataclass
class Contender:
    name: str
    build_seconds: float
    """Processor time on one thread."""
    efforts: Sequence[int]
    search: Callable[[np.ndarray, int], np.ndarray]
    """From queries and an effort to the ids found, on one thread."""


def built(build: Callable[[], Any]) -> tuple[Any, float]:
    start = time.process_time()
    return build(), time.process_time() - start


def _cached(name: str, build: Callable[[], Any], save: Callable[[Any, str], object]) -> tuple[str, float]:
    path, record = cache_folder() / f"{name}.index", cache_folder() / f"{name}.json"
    if not record.exists():
        index, seconds = built(build)
        save(index, str(path))
        record.write_text(json.dumps({"seconds": seconds}))
    return str(path), json.loads(record.read_text())["seconds"]


def symphony(data: str, rows: np.ndarray) -> Contender:
    from rabitqlib import SymqgIndex

    def build() -> SymqgIndex:
        index = SymqgIndex(rows.shape[1], seed=0)
        index.add(rows, num_threads=1)
        return index

    path, seconds = _cached(f"{data}-symphony", build, SymqgIndex.save)
    index = SymqgIndex.load(path)
    return Contender("SymphonyQG", seconds, BEAMS, lambda queries, beam: index.search(queries, K, beam)[0])


def hnsw(data: str, rows: np.ndarray) -> Contender:
    import hnswlib

    def build() -> hnswlib.Index:
        index = hnswlib.Index("l2", rows.shape[1])
        index.init_index(len(rows), M=16, ef_construction=200)
        index.add_items(rows, num_threads=1)
        return index

    def search(queries: np.ndarray, beam: int) -> np.ndarray:
        index.set_ef(beam)
        return index.knn_query(queries, K, num_threads=1)[0]

    path, seconds = _cached(f"{data}-hnswlib", build, hnswlib.Index.save_index)
    index = hnswlib.Index("l2", rows.shape[1])
    index.load_index(path)
    return Contender("hnswlib", seconds, BEAMS, search)


def fast_scan(rows: np.ndarray, cells: int, rerank: int) -> Contender:
    import faiss

    def build() -> faiss.Index:
        index = faiss.index_factory(rows.shape[1], f"IVF{cells},PQ{rows.shape[1] // 2}x4fs,RFlat")
        index.train(rows[:: max(len(rows) // (48 * cells), 1)])  # As many rows a cell as knnrs trains on.
        index.add(rows)
        return index

    def search(queries: np.ndarray, probes: int) -> np.ndarray:
        faiss.extract_index_ivf(index).nprobe = probes
        return index.search(queries, K)[1]

    index, seconds = built(build)
    index.k_factor = rerank
    return Contender("faiss IVF fast-scan", seconds, PROBES, search)


def rabitq(rows: np.ndarray, cells: int) -> Contender:
    from rabitqlib import IvfIndex

    index = IvfIndex(rows.shape[1], cells, nbits=32, seed=0)
    _, seconds = built(lambda: index.add(rows, num_threads=1))
    return Contender(
        "RaBitQ IVF", seconds, PROBES, lambda queries, probes: index.search(queries, K, probes)[0]
    )


def scann(data: str, rows: np.ndarray, cells: int) -> Contender:
    from scann import scann_ops_pybind

    def build() -> Any:
        builder = scann_ops_pybind.builder(rows, K, "squared_l2").tree(
            cells, 32, training_sample_size=100_000
        )
        return builder.score_ah(2).reorder(60).set_n_training_threads(1).build()

    def save(index: Any, path: str) -> None:
        Path(path).mkdir(exist_ok=True)
        index.serialize(path)

    path, seconds = _cached(f"{data}-scann", build, save)
    index = scann_ops_pybind.load_searcher(path)
    return Contender(
        "ScaNN",
        seconds,
        PROBES,
        lambda queries, probes: index.search_batched(queries, leaves_to_search=probes)[0],
    )
