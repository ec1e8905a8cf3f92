"""Nearest class mean on embeddings: the cosine to each class's mean, after within-class whitening."""

import numpy as np
from numpy.typing import NDArray

from knnrs.vectors.arguments import Ids

# A few examples a class estimate the covariance badly, so it is drawn halfway to a sphere.
_SHRINKAGE = 0.5


class ClassMeans:
    """Whitening plays down the directions in which the examples of one class differ among themselves."""

    def __init__(self, embeddings: NDArray[np.float32], classes: Ids) -> None:
        points = _unit(embeddings.astype(np.float64))
        means = np.zeros((classes.max() + 1, points.shape[1]))
        np.add.at(means, classes, points)
        means /= np.bincount(classes)[:, None]
        spread = points - means[classes]
        covariance = spread.T @ spread
        sphere = np.eye(len(covariance)) * (np.trace(covariance) / len(covariance) or 1)
        shrunk = (1 - _SHRINKAGE) * covariance + _SHRINKAGE * sphere
        self._whitening = np.linalg.inv(np.linalg.cholesky(shrunk)).T
        self._means = _unit(means @ self._whitening)
        self._embeddings, self._classes = embeddings, classes
        self._sums = means * np.bincount(classes)[:, None]

    def cosines(self, embeddings: NDArray[np.float32]) -> NDArray[np.float64]:
        """Shape (pictures, classes)."""
        return _unit(embeddings.astype(np.float64) @ self._whitening) @ self._means.T

    def cosines_without(self, embedding: NDArray[np.float32], examples: Ids) -> NDArray[np.float64]:
        """Shape (classes,), with these examples taken out of their means. A class with no other gets 0."""
        cosines = self.cosines(embedding[None])[0]
        classes, places, counts = np.unique(self._classes[examples], return_inverse=True, return_counts=True)
        sums = self._sums[classes]
        np.subtract.at(sums, places, _unit(self._embeddings[examples].astype(np.float64)))
        sums[counts == np.bincount(self._classes)[classes]] = 0
        whitened = _unit(np.vstack([embedding, sums]) @ self._whitening)
        cosines[classes] = whitened[1:] @ whitened[0]
        return np.asarray(cosines)


def _unit(rows: NDArray[np.float64]) -> NDArray[np.float64]:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1))
