"""NBNN and Local NBNN as published, on FLANN's randomised k-d trees: Lee and Yoon's baselines."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.vectors.vote import vote

_KD_TREES = 1


class FlannNBNN:
    """One forest for each class or, with `n_neighbors`, Local NBNN's one forest for all."""

    def __init__(
        self,
        sets: Sequence[NDArray[Any]],
        labels: Sequence[str],
        *,
        n_neighbors: int | None = None,
        trees: int = 4,
        seed: int = 0,
    ) -> None:
        self.classes, numbers = np.unique(labels, return_inverse=True)
        self._n_neighbors = n_neighbors
        self._class_of_row = np.repeat(numbers, [len(rows) for rows in sets])
        groups = [np.arange(len(sets))]
        if n_neighbors is None:
            groups = [np.flatnonzero(numbers == number) for number in range(len(self.classes))]
        cv2.setRNGSeed(seed % 2**31)
        self._forests = [
            cv2.flann.Index(
                np.concatenate([sets[at] for at in group.tolist()], dtype=np.float32),
                {"algorithm": _KD_TREES, "trees": trees},
            )
            for group in groups
        ]

    def predict(self, sets: Sequence[NDArray[Any]], checks: int) -> NDArray[Any]:
        """`checks` is how many leaves a search visits."""
        scores = [self._scores(rows.astype(np.float32), {"checks": checks}) for rows in sets]
        return np.asarray(self.classes[np.argmax(scores, axis=1)])

    def _scores(self, rows: NDArray[np.float32], search: Any) -> NDArray[np.floating[Any]]:
        if self._n_neighbors is None:
            return -np.array([forest.knnSearch(rows, 1, params=search)[1].sum() for forest in self._forests])
        neighbours, distances = self._forests[0].knnSearch(rows, self._n_neighbors + 1, params=search)
        return np.asarray(
            vote(distances, self._class_of_row[np.asarray(neighbours, np.intp)]).dense(len(self.classes))[0]
        )
