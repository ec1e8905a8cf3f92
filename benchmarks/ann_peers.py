"""Approximate indexes of other libraries, behind one interface. Their builds are cached."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import cache_folder

K = 10
# Steps of about a fifth, so that interpolating between two of them errs little.
EFFORTS = sorted({round(1.2**power) for power in range(36)})
BEAMS = [effort for effort in EFFORTS if effort >= K]


@dataclass
class Contender:
    """One index at one setting. `library` is the same for all settings, of which the best counts."""

    library: str
    setting: str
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


def symphony(data: str, rows: np.ndarray, degree: int) -> Iterator[Contender]:
    from rabitqlib import SymqgIndex

    def build() -> SymqgIndex:
        index = SymqgIndex(rows.shape[1], max_degree=degree, seed=0)
        index.add(rows, num_threads=1)
        return index

    path, seconds = _cached(f"{data}-symphony-{degree}", build, SymqgIndex.save)
    index = SymqgIndex.load(path)
    yield Contender(
        "SymphonyQG",
        f"degree {degree}",
        seconds,
        BEAMS,
        lambda queries, beam: index.search(queries, K, beam)[0],
    )


def lorann(data: str, rows: np.ndarray, cells: int, columns: int, rank: int) -> Iterator[Contender]:
    from lorann import L2, LorannIndex

    def build() -> LorannIndex:
        index = LorannIndex(rows, cells, columns, rank=rank, distance=L2)
        index.build(n_threads=1)
        return index

    def search(rerank: int, queries: np.ndarray, probes: int) -> np.ndarray:
        return index.search(queries, K, min(probes, cells), rerank, n_threads=1)

    path, seconds = _cached(f"{data}-lorann-{cells}-{columns}-{rank}", build, LorannIndex.save)
    index = LorannIndex.load(path)
    for rerank in (20, 30, 50, 100, 200):
        setting = f"{cells} cells, {columns} columns, rank {rank}, {rerank} re-ranked"
        yield Contender("LoRANN", setting, seconds, EFFORTS, partial(search, rerank))


def fast_scan(data: str, rows: np.ndarray, cells: int) -> Iterator[Contender]:
    import faiss

    factory = f"IVF{cells},PQ{rows.shape[1] // 2}x4fs,RFlat"

    def build() -> faiss.Index:
        index = faiss.index_factory(rows.shape[1], factory)
        index.train(rows[:: max(len(rows) // (48 * cells), 1)])  # As many rows a cell as knnrs trains on.
        index.add(rows)
        return index

    def search(rerank: int, queries: np.ndarray, probes: int) -> np.ndarray:
        faiss.extract_index_ivf(index).nprobe, index.k_factor = probes, rerank / K
        return index.search(queries, K)[1]

    path, seconds = _cached(f"{data}-faiss-{cells}", build, faiss.write_index)
    index = faiss.read_index(path)
    for rerank in (20, 30, 60):
        yield Contender("faiss", f"{factory}, {rerank} re-ranked", seconds, EFFORTS, partial(search, rerank))


def scann(data: str, rows: np.ndarray, cells: int, *, unit_length: bool) -> Iterator[Contender]:
    """Rows of unit length are ranked by their products, for which ScaNN has SOAR and its own quantiser."""
    from scann import scann_ops_pybind

    def build() -> Any:
        builder = scann_ops_pybind.builder(rows, K, "dot_product" if unit_length else "squared_l2")
        tree = {"soar_lambda": 1.5, "spherical": True} if unit_length else {}
        builder.tree(cells, 32, training_sample_size=100_000, quantize_centroids=True, **tree)
        builder.score_ah(2, anisotropic_quantization_threshold=0.2 if unit_length else float("nan"))
        return builder.reorder(60).set_n_training_threads(1).build()

    def save(index: Any, path: str) -> None:
        Path(path).mkdir(exist_ok=True)
        index.serialize(path)

    def search(rerank: int, queries: np.ndarray, probes: int) -> np.ndarray:
        if len(queries) == 1:
            return index.search(queries[0], K, rerank, probes)[0]
        return index.search_batched(queries, K, rerank, probes)[0]

    path, seconds = _cached(f"{data}-scann-{cells}", build, save)
    index = scann_ops_pybind.load_searcher(path)
    for rerank in (20, 30, 60):
        setting = f"{cells} cells, {rerank} re-ranked"
        yield Contender("ScaNN", setting, seconds, EFFORTS, partial(search, rerank))
