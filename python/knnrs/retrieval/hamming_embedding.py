"""Turns a SIFT descriptor into a cell and a 128-bit code (Hamming embedding, after Jégou, Douze and Schmid).

The cell is that of the nearest k-means centre. Bit i of the code says whether entry i of the descriptor is
above the centre's, so within a cell a small Hamming distance means a close descriptor.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from knnrs.vectors import Index, IvfIndex, kmeans, load_arrays, load_index, save_arrays

CODE_BYTES = 16
SAMPLES_PER_CELL = 32

_POINTS_PER_CELL = 512
_MOST_CELLS = 1 << 16
# Twice as many put no more related pictures on the shortlist, and take a quarter of the time of indexing.
_TRAINING_ROUNDS = 4
# How many groups of centres are searched for the nearest centre.
_GROUPS_SEARCHED = 4
_CENTRES, _QUANTISER = "centres", "quantiser"


def cells_for(points: int) -> int:
    """The number of cells for so many descriptors: a power of two, so that it changes at fixed sizes."""
    return min(1 << (points // _POINTS_PER_CELL).bit_length(), _MOST_CELLS)


@dataclass(frozen=True)
class HammingEmbedding:
    FILES: ClassVar = (_CENTRES, _QUANTISER)

    centres: NDArray[np.uint8]
    quantiser: Index

    @classmethod
    def train(cls, sample: NDArray[np.uint8], cells: int) -> "HammingEmbedding":
        centres = kmeans(sample, cells, rounds=_TRAINING_ROUNDS)
        return cls(centres, IvfIndex(centres, recall=None))

    @classmethod
    def load(cls, directory: Path) -> "HammingEmbedding":
        centres = load_arrays(directory / _CENTRES, "codebook")["centres"]
        return cls(centres, load_index(directory / _QUANTISER))

    def save(self, directory: Path) -> None:
        save_arrays(directory / _CENTRES, "codebook", {"centres": self.centres}, {})
        self.quantiser.save(directory / _QUANTISER)

    def encode(
        self, descriptors: NDArray[np.uint8], probes: int
    ) -> tuple[NDArray[np.int64], NDArray[np.uint8]]:
        """Each descriptor's nearest cells, shaped (n, p), and its code in each, shaped (n, p, 16)."""
        cells = self.quantiser.search(descriptors, probes, effort=_GROUPS_SEARCHED).indices
        above = descriptors[:, None] > self.centres.take(cells, axis=0)
        return cells, np.packbits(above).reshape(*cells.shape, CODE_BYTES)
