"""The quadtree's baselines: Haar wavelet signatures (Jacobs, Finkelstein and Salesin), and HSV histograms.

Both take 128 x 128 thumbnails, and a higher score is closer.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from knnrs.images.lab import THUMBNAIL_SIDE

Thumbnail = NDArray[np.uint8]

_YIQ = np.array([[0.299, 0.587, 0.114], [0.596, -0.275, -0.321], [0.212, -0.523, 0.311]])
# Jacobs, Finkelstein and Salesin's weights for scanned queries: a row a channel, a column a frequency bin.
_BIN_WEIGHTS = np.array(
    [
        [5.00, 0.83, 1.01, 0.52, 0.47, 0.30],
        [19.21, 1.26, 0.44, 0.53, 0.28, 0.14],
        [34.37, 0.36, 0.45, 0.14, 0.18, 0.27],
    ]
)
_KEPT_COEFFICIENTS = 40


class HaarSignatures:
    """Fast multiresolution image querying: the signs of the largest Haar wavelet coefficients."""

    def __init__(self) -> None:
        self._basis = haar_basis(THUMBNAIL_SIDE)
        bins = np.minimum(np.indices(self._basis.shape).max(axis=0), 5)
        # A term is a channel, a coefficient and its sign.
        self._term_weights = _BIN_WEIGHTS[:, bins].ravel().repeat(2)
        self._means = np.empty((0, 3))
        self._terms = np.empty((0, 3 * _KEPT_COEFFICIENTS), np.int32)
        self._pictures_by_term: sparse.csc_array | None = None

    def add(self, thumbnails: Sequence[Thumbnail]) -> None:
        means, terms = zip(*map(self._describe, thumbnails), strict=True)
        self._means, self._terms = np.vstack([self._means, means]), np.vstack([self._terms, terms])
        self._pictures_by_term = None

    def similarities(self, query: Thumbnail) -> NDArray[np.float64]:
        if self._pictures_by_term is None:
            pictures = np.arange(len(self._terms)).repeat(self._terms.shape[1])
            entries = np.ones(len(pictures)), (pictures, self._terms.ravel())
            self._pictures_by_term = sparse.csc_array(entries, (len(self._terms), len(self._term_weights)))
        means, terms = self._describe(query)
        shared = self._pictures_by_term[:, terms] @ self._term_weights[terms]
        return np.asarray(shared - np.abs(self._means - means) @ _BIN_WEIGHTS[:, 0])

    def _describe(self, thumbnail: Thumbnail) -> tuple[NDArray[np.float64], NDArray[np.int64]]:
        planes = np.tensordot(_YIQ / 255, thumbnail, axes=(1, 2))
        coefficients = (self._basis @ planes @ self._basis.T).reshape(3, -1)
        largest = (
            1 + np.argpartition(-np.abs(coefficients[:, 1:]), _KEPT_COEFFICIENTS)[:, :_KEPT_COEFFICIENTS]
        )
        places = (largest + coefficients.shape[1] * np.arange(3)[:, None]).ravel()
        return planes.mean(axis=(1, 2)), 2 * places + (coefficients.ravel()[places] > 0)


class HsvHistograms:
    """16 x 4 x 4 bins, ranked by Hellinger distance."""

    def __init__(self) -> None:
        self._roots = np.empty((0, 256), np.float32)

    def add(self, thumbnails: Sequence[Thumbnail]) -> None:
        self._roots = np.vstack([self._roots, *map(self._describe, thumbnails)])

    def similarities(self, query: Thumbnail) -> NDArray[np.float32]:
        return self._roots @ self._describe(query)

    @staticmethod
    def _describe(thumbnail: Thumbnail) -> NDArray[np.float32]:
        hsv = cv2.cvtColor(thumbnail, cv2.COLOR_RGB2HSV_FULL)
        counts = cv2.calcHist([hsv], [0, 1, 2], None, [16, 4, 4], [0, 256] * 3).ravel()
        return np.asarray(np.sqrt(counts / counts.sum()))


def haar_basis(size: int) -> NDArray[np.float64]:
    """The orthonormal Haar transform of a length that is a power of two, coarsest rows first."""
    if size == 1:
        return np.ones((1, 1))
    averages, details = np.kron(haar_basis(size // 2), [1, 1]), np.kron(np.eye(size // 2), [1, -1])
    return np.asarray(np.vstack([averages, details]) / np.sqrt(2))
