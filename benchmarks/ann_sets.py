"""The five real sets of approximate search, each with the peers' settings that are tried on it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks import ann_peers, sentences
from benchmarks.embeddings import patch_tokens
from benchmarks.fashion import fashion_images
from benchmarks.sift_vectors import sift_million


@dataclass(frozen=True)
class AnnSet:
    name: str
    load: Callable[[], tuple[np.ndarray, ...]]
    """Rows and queries."""
    unit_length: bool
    cells: int
    """For faiss and ScaNN."""
    degrees: tuple[int, ...]
    """For SymphonyQG."""
    lorann: tuple[tuple[int, int, int], ...]
    """Cells, columns and rank."""

    def peers(self, rows: np.ndarray) -> Iterator[ann_peers.Contender]:
        """One index is in memory at a time."""
        rows = rows.astype(np.float32)
        for degree in self.degrees:
            yield from ann_peers.symphony(self.name, rows, degree)
        for setting in self.lorann:
            yield from ann_peers.lorann(self.name, rows, *setting)
        yield from ann_peers.fast_scan(self.name, rows, self.cells)
        yield from ann_peers.scann(self.name, rows, self.cells, unit_length=self.unit_length)


def _tokens() -> tuple[np.ndarray, ...]:
    return tuple(tokens / np.linalg.norm(tokens, axis=1, keepdims=True) for tokens in patch_tokens())


def _fashion() -> tuple[np.ndarray, ...]:
    return tuple(fashion_images(part).reshape(-1, 784).astype(np.float32) for part in ("train", "t10k"))


SIFT = AnnSet("sift", sift_million, False, 2048, (32,), ((2048, 128, 32),))
TOKENS = AnnSet("tokens", _tokens, True, 1024, (32,), ((1024, 128, 32), (1024, 192, 32)))
FASHION = AnnSet("fashion", _fashion, False, 256, (32,), ((256, 128, 32), (512, 128, 32), (256, 96, 32)))
MINILM = AnnSet("minilm", sentences.minilm, True, 1024, (32, 64), ((1024, 256, 32), (1024, 256, 64)))
MPNET = AnnSet("mpnet", sentences.mpnet, True, 512, (32, 64), ((512, 256, 32), (512, 384, 32)))
