"""Spherical hashing (Heo, Lee, He, Chang and Yoon)."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from knnrs import _core
from knnrs.vectors.arguments import Rows, as_bits, as_rows, as_seed


class SphericalHasher:
    """Turns rows into binary codes, where bit `i` says whether the row lies inside sphere `i`.

    `bits` is any multiple of 8 up to 4,096. Compare the codes with the `hamming` or `spherical_hamming`
    metric. After `fit`, `pivots_` (bits, width) and `radii_` (bits,) describe the spheres.
    """

    pivots_: Rows
    radii_: NDArray[np.float64]

    def __init__(self, bits: int = 64, seed: int = 0) -> None:
        self.bits = as_bits(bits)
        self.seed = as_seed(seed)

    @classmethod
    def from_spheres(cls, pivots: ArrayLike, radii: ArrayLike) -> Self:
        """A fitted hasher, from the `pivots_` and `radii_` of another."""
        rows = as_rows(pivots, "pivots")
        hasher = cls(len(rows))
        hasher.pivots_, hasher.radii_ = rows, np.array(radii, dtype=np.float64)
        return hasher

    def fit(self, X: ArrayLike) -> Self:
        """Place spheres that each hold half of up to 20,000 sampled rows, and share a quarter in pairs."""
        self.pivots_, self.radii_ = _core.fit_spheres(as_rows(X, "X"), self.bits, self.seed)
        return self

    def transform(self, X: ArrayLike) -> NDArray[np.uint8]:
        """The codes, with shape (len(X), bits // 8), packed as `numpy.packbits` does."""
        if not hasattr(self, "pivots_"):
            raise ValueError("this SphericalHasher has no spheres yet: call fit first")
        return _core.hash_rows(as_rows(X, "X", single=True), self.pivots_, self.radii_)

    def fit_transform(self, X: ArrayLike) -> NDArray[np.uint8]:
        return self.fit(X).transform(X)

    def __repr__(self) -> str:
        return f"SphericalHasher(bits={self.bits}, seed={self.seed})"
