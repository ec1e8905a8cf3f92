"""Turns away pages and screenshots of one template from their keypoints, before anything is decoded."""

import numpy as np
from numpy.typing import NDArray

from knnrs.features.sift import mirror_descriptors
from knnrs.matching.alignment import Matrix, project
from knnrs.matching.evidence import geometry
from knnrs.matching.evidence.exhibit import Exhibit
from knnrs.vectors import knn

_GRID = 5
_SAME_DESCRIPTOR = 170
_LEAST_RECURRING = 0.12


def supported_share(a: Exhibit, b: Exhibit, transform: Matrix) -> float:
    """Of the parts where both have keypoints, the share where the same ones recur. 1 if too few to tell."""
    if min(len(a.features), len(b.features)) < 100 or geometry.stretch_of(transform) > 1.2:
        return 1.0
    places = project(transform, a.features.keypoints[:, :2]), b.features.keypoints[:, :2].astype(float)
    descriptors = a.features.descriptors
    if geometry.is_mirrored(transform):
        descriptors = mirror_descriptors(descriptors)
    # SIFT repeats a point for each strong direction, so the second nearest may be the one.
    gaps, nearest = knn(places[1].astype(np.float32), queries=places[0].astype(np.float32), k=2)
    rows, ranks = np.nonzero(gaps < 0.5 * b.features.keypoints[nearest, 2])
    unlike = descriptors[rows].astype(np.float32) - b.features.descriptors[nearest[rows, ranks]]
    recurring = places[0][rows[np.einsum("ij,ij->i", unlike, unlike) < _SAME_DESCRIPTOR**2]]

    def counts(points: geometry.Polygon) -> NDArray[np.intp]:
        cells = np.floor(points * _GRID / b.size).astype(np.int64)
        return np.bincount(
            cells[((cells >= 0) & (cells < _GRID)).all(axis=1)] @ (1, _GRID), minlength=_GRID**2
        )

    possible = np.minimum(*map(counts, places))
    telling = possible >= 8
    if np.count_nonzero(telling) < 6:
        return 1.0
    return float(np.mean(counts(recurring)[telling] >= _LEAST_RECURRING * possible[telling]))
