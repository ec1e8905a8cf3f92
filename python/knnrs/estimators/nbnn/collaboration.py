"""Collaborative representation (Zhang, Yang and Feng) of a picture by the examples.

A vote counts each descriptor alone, so whatever many classes share counts many times. Here a picture's
residuals are summed in each cell and scaled to one length (VLAD, after Arandjelović and Zisserman).
That vector is written as a weighted sum of the examples' by ridge regression, and a shard scores the weights
of its own. It takes one linear solve, and nothing but the rows that the model holds anyway.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve
from scipy.sparse import csc_array

from knnrs.estimators.nbnn.codebook import Codebook
from knnrs.estimators.nbnn.inverted_lists import Entries, InvertedLists, Shards, compact
from knnrs.parallel import map_ordered
from knnrs.vectors import pairwise_distances

# The table of weights has a column for each, and with more would outgrow a hashed model.
MOST_SHARDS = 512
# The solve takes the cube of their number, so further examples are pooled with others of their shard.
_MOST_ATOMS = 2048
# Against atoms of length 1. Less gains a few tenths of a point, but follows wrong labels more closely.
_RIDGE = 0.1
_CELLS_AT_ONCE = 32
_ROWS_AT_ONCE = 8192
_UNIT = 127

Vlads = NDArray[np.int8]


class _Weights(NamedTuple):
    """What each shard gains from some cells: `scale` times the product of its row with their VLAD."""

    rows: NDArray[np.int8]
    scale: float


class Collaboration:
    """`coefficients` has a row for each atom, an example or a pool of them, and a column for each shard."""

    def __init__(
        self, codebook: Codebook, inverted: InvertedLists, coefficients: NDArray[np.float32]
    ) -> None:
        self.coefficients = coefficients
        self._codebook, self._inverted = codebook, inverted

    @classmethod
    def solve(cls, codebook: Codebook, inverted: InvertedLists) -> Self:
        atoms = _atoms(inverted.shards)
        gram = np.zeros((atoms.max() + 1,) * 2)
        for vlads in _atom_vlads(codebook, inverted):
            gram -= pairwise_distances(vlads, metric="inner_product")
        lengths = np.sqrt(gram.diagonal().clip(1))
        targets = np.zeros((len(gram), inverted.shards.count))
        targets[atoms, inverted.shards.of_picture] = 1
        gram = gram / lengths / lengths[:, None] + _RIDGE * np.eye(len(gram))
        coefficients = solve(gram, targets, assume_a="pos") / lengths[:, None]
        return cls(codebook, inverted, coefficients.astype(np.float32))

    def scores(self, entries: Entries, count: int) -> NDArray[np.float64]:
        """Shape (count, classes), for pictures numbered from 0. An example gets about 1 for its class."""
        order = np.argsort(compact(entries.cells), kind="stable")
        blocks = _vlads(self._codebook, Entries(*(column[order] for column in entries)), count)
        sums, squares = np.zeros((count, self._inverted.shards.count)), np.ones(count)
        for vlads, weights in zip(blocks, self.weights, strict=True):
            sums -= weights.scale * pairwise_distances(vlads, weights.rows, metric="inner_product").astype(
                float
            )
            squares += np.einsum("ij,ij->i", vlads, vlads, dtype=np.int32)
        return self._inverted.shards.class_scores(sums / np.sqrt(squares)[:, None])

    @cached_property
    def weights(self) -> list[_Weights]:
        """They are not saved, since they would be a fifth of a hashed model."""
        blocks = []
        for vlads in _atom_vlads(self._codebook, self._inverted):
            weights = self.coefficients.T @ vlads
            scale = float(np.abs(weights).max()) / _UNIT or 1
            blocks.append(_Weights(np.rint(weights / scale).astype(np.int8), scale))
        return blocks


def _atoms(shards: Shards) -> NDArray[np.int64]:
    """The atom of each picture."""
    pooled = -(-len(shards.of_picture) // _MOST_ATOMS)
    per_shard = -(-np.bincount(shards.of_picture) // pooled)
    places = np.argsort(np.argsort(shards.of_picture, kind="stable"))
    return np.asarray(
        (per_shard.cumsum() - per_shard)[shards.of_picture] + places % per_shard[shards.of_picture]
    )


def _atom_vlads(codebook: Codebook, inverted: InvertedLists) -> Iterator[Vlads]:
    atoms, entries = compact(_atoms(inverted.shards)), inverted.entries()
    return _vlads(codebook, entries._replace(pictures=atoms[entries.pictures]), int(atoms.max()) + 1)


def _vlads(codebook: Codebook, entries: Entries, count: int) -> Iterator[Vlads]:
    """For entries in the order of their cells, a row for each picture over a few cells at a time."""
    firsts = np.arange(0, len(codebook.centres), _CELLS_AT_ONCE)
    ends = [*entries.cells.searchsorted(firsts), len(entries.cells)]

    def block(number: int) -> Vlads:
        sums = np.zeros((count * _CELLS_AT_ONCE, codebook.directions(entries.rows[:0]).shape[1]), np.float32)
        for start in range(ends[number], ends[number + 1], _ROWS_AT_ONCE):
            run = slice(start, min(start + _ROWS_AT_ONCE, ends[number + 1]))
            rows, cells, pictures = (column[run] for column in entries)
            places = pictures.astype(np.int32) * _CELLS_AT_ONCE + cells % _CELLS_AT_ONCE
            used, places = np.unique(places, return_inverse=True)
            members = csc_array((np.ones(len(rows), np.float32), places, np.arange(len(rows) + 1)))
            sums[used] += members @ codebook.directions(rows)
        sums *= _UNIT / np.sqrt(np.einsum("ij,ij->i", sums, sums).clip(1))[:, None]
        return np.asarray(np.rint(sums, out=sums), np.int8).reshape(count, -1)

    return map_ordered(block, range(len(firsts)))
