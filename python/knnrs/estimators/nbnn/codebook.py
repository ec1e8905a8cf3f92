"""Turns descriptors into what an NBNN classifier stores and searches: a cell, and a row for that cell.

Within a k-means cell all descriptors resemble the centre, so classes differ in how they depart from it.
By default a row is the direction of that residual, partly whitened. Rows near the centre are then no longer
everyone's neighbours, and spherical hashing (Heo et al.) spends all its bits on what the cell does not
already say.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from knnrs.vectors import ExactIndex, SphericalHasher, kmeans, pairwise_distances
from knnrs.vectors.arguments import Ids, Rows
from knnrs.vectors.array_file import ArrayFile

_RESIDUAL_WIDTH = 64
_TRAINING_ROWS = 20_000
_TRAINING_ROWS_PER_CELL = 64
# All pairs of so many rows give the mean distance between unrelated ones.
_UNRELATED_ROWS = 256
# Variances count as at least the largest divided by this, or whitening would magnify noise.
_VARIANCE_RANGE = 1000
# Signed values are held in bytes around this, so that the byte kernel serves them.
_ZERO = 128


@dataclass(frozen=True, eq=False)
class Codebook:
    """`centres` of the cells, the `axes` that residuals are projected on, and the `hasher` of rows.

    `unrelated` is the mean distance between two rows, by `metric`.
    """

    centres: Rows
    axes: NDArray[np.uint8] | None = None
    hasher: SphericalHasher | None = None
    unrelated: float = 1.0

    @classmethod
    def train(
        cls, sets: list[Rows], *, cells: int, bits: int | None, residuals: bool, random: np.random.Generator
    ) -> Self:
        """Learns from a sample of the descriptors in `sets`."""
        share = max(_TRAINING_ROWS, _TRAINING_ROWS_PER_CELL * cells) / sum(map(len, sets))
        sample = np.concatenate([rows[random.random(len(rows)) < share] for rows in sets])
        seed = int(random.integers(2**63))
        codebook = cls(kmeans(sample, cells, seed=seed))
        sample = sample[random.permutation(len(sample))[:_TRAINING_ROWS]]
        if residuals and len(codebook.centres) > 1:
            nearest = codebook.centres[codebook.encode(sample)[0][:, 0]]
            codebook = replace(codebook, axes=_whitening_axes(sample.astype(np.float64) - nearest))
        if bits is not None:
            rows = codebook.encode(sample)[1]
            hasher = (
                SphericalHasher(bits, seed).fit(rows)
                if codebook.axes is None
                else _orthogonal_spheres(rows, bits, random)
            )
            codebook = replace(codebook, hasher=hasher)
        rows = codebook.encode(sample[:_UNRELATED_ROWS])[1]
        return replace(
            codebook, unrelated=float(pairwise_distances(rows, metric=codebook.metric).mean()) or 1.0
        )

    @property
    def metric(self) -> str:
        return "sqeuclidean" if self.hasher is None else "hamming"

    def encode(self, descriptors: Rows, probes: int = 1) -> tuple[Ids, Rows]:
        """The cells to look in, shaped (n, p), and the n rows to look for.

        A residual means nothing in another cell, so with residuals each probe becomes a row of its own.
        """
        cells = self._quantiser.search(descriptors, probes).indices
        rows = descriptors
        if self.axes is not None:
            residuals = _project(descriptors, self.axes)[:, None] - self._projected_centres[cells]
            cells = cells.reshape(-1, 1)
            rows = _directions(residuals.reshape(len(cells), -1))
        return cells, rows if self.hasher is None else self.hasher.transform(rows)

    def directions(self, rows: Rows) -> NDArray[np.float32]:
        """Encoded residuals as vectors around 0. Of a long code, the first bits are enough."""
        if self.hasher is None:
            return np.subtract(rows, _ZERO, dtype=np.float32)
        return np.subtract(np.unpackbits(rows[:, : _RESIDUAL_WIDTH // 8], axis=1), 0.5, dtype=np.float32)

    def arrays(self) -> dict[str, NDArray[Any]]:
        arrays = {"centres": self.centres, "unrelated": np.array([self.unrelated])}
        if self.axes is not None:
            arrays["axes"] = self.axes
        if self.hasher is not None:
            arrays |= {"pivots": self.hasher.pivots_, "radii": self.hasher.radii_}
        return arrays

    @classmethod
    def from_file(cls, file: ArrayFile) -> Self:
        hasher = SphericalHasher.from_spheres(file["pivots"], file["radii"]) if "pivots" in file else None
        axes = np.array(file["axes"]) if "axes" in file else None
        return cls(np.array(file["centres"]), axes, hasher, float(file["unrelated"][0]))

    @cached_property
    def _quantiser(self) -> ExactIndex:
        return ExactIndex(self.centres)

    @cached_property
    def _projected_centres(self) -> Rows:
        assert self.axes is not None
        return _project(self.centres, self.axes)


def _whitening_axes(residuals: NDArray[np.float64]) -> NDArray[np.uint8]:
    """The main axes, each divided by the root of its deviation; then a row of zeros, for `_project`."""
    variances, axes = np.linalg.eigh(residuals.T @ residuals)
    variances = np.maximum(variances, variances[-1] / _VARIANCE_RANGE or 1)
    weighted = (axes * variances**-0.25).T[-_RESIDUAL_WIDTH:]
    steps = np.rint(weighted * ((_ZERO - 1) / np.abs(weighted).max()))
    return (np.vstack([steps, np.zeros(len(axes))]) + _ZERO).astype(np.uint8)


def _orthogonal_spheres(directions: Rows, bits: int, random: np.random.Generator) -> SphericalHasher:
    """Spheres at right angles, each around half of the directions.

    Directions spread evenly, so any two of these share a quarter. That is what training aims at, but it stops
    within a tolerance, which costs the classifier over a point of accuracy.
    """
    width = directions.shape[1]
    bases = np.linalg.qr(random.normal(size=(math.ceil(bits / width), width, width))).Q
    pivots = np.rint(_ZERO + (_ZERO - 1) * bases.reshape(-1, width)[:bits]).astype(np.uint8)
    return SphericalHasher.from_spheres(pivots, np.median(pairwise_distances(directions, pivots), axis=0))


def _project(rows: Rows, axes: NDArray[np.uint8]) -> Rows:
    products = pairwise_distances(rows, axes, metric="inner_product")
    return np.asarray(products[:, -1:] - products[:, :-1])


def _directions(vectors: Rows) -> NDArray[np.uint8]:
    """Unit vectors as bytes. Overwrites its argument."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    vectors *= ((_ZERO - 1) / np.where(lengths > 0, lengths, 1))[:, None]
    vectors += _ZERO + 0.5
    return vectors.astype(np.uint8)
