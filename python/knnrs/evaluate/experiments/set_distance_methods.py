"""The image distances of Fukata, Houle and Washio, and the prior art that they name."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import cv2
import numpy as np
from sklearn.neighbors import BallTree

import knnrs

_FLANN_KD_TREES: dict[str, Any] = {"algorithm": 1, "trees": 4}
_FLANN_SEARCH: dict[str, Any] = {"checks": 32}


@dataclass(frozen=True)
class Method:
    """How to prepare the stored picture's descriptors and the query's, and the distance between the two."""

    name: str
    prepare_stored: Callable[[np.ndarray], Any]
    prepare_query: Callable[[np.ndarray], Any]
    distance: Callable[[Any, Any], float]
    exact: bool = False


def methods(seed: int, effort: int = 1) -> list[Method]:
    """Method 1, against which the others are ranked, comes first. `effort` is that of method 2."""
    sash = partial(knnrs.SashIndex, refine=False, pattern="uniform", recall=None, seed=seed)
    half, fifth = (partial(_representatives, sash=sash, k=k, seed=seed) for k in (2, 5))
    kd_trees = partial(_kd_trees, seed=seed)
    return [
        Method("1 direct", np.asarray, np.asarray, knnrs.set_distance, exact=True),
        Method("2 SASH", sash, sash, partial(knnrs.set_distance, method="sash", effort=effort)),
        Method("3 stored 1/2", half, np.asarray, knnrs.set_distance),
        Method("3' stored 1/5", fifth, np.asarray, knnrs.set_distance),
        Method("4 both 1/2", half, half, knnrs.set_distance),
        Method("4' both 1/5", fifth, fifth, knnrs.set_distance),
        Method("closest keypoint", knnrs.ExactIndex, np.asarray, _closest_keypoint),
        Method("FLANN k-d trees", kd_trees, kd_trees, _both_ways),
        Method("ball tree", _ball_tree, _ball_tree, _both_ways, exact=True),
    ]


def _representatives(rows: np.ndarray, sash: Callable[[np.ndarray], Any], k: int, seed: int) -> np.ndarray:
    return np.asarray(rows[knnrs.representatives(sash(rows), k, method="sash", seed=seed, effort=k)])


def _closest_keypoint(stored: "knnrs.ExactIndex", query: np.ndarray) -> float:
    return float(stored.search(query, 1).distances.min())


@dataclass(frozen=True)
class _Searchable:
    """Descriptors, and a function that gives each of some others' distance to the nearest of them."""

    rows: np.ndarray
    nearest: Callable[[np.ndarray], np.ndarray]


def _both_ways(a: _Searchable, b: _Searchable) -> float:
    return math.sqrt(b.nearest(a.rows).mean() * a.nearest(b.rows).mean())


def _kd_trees(descriptors: np.ndarray, seed: int) -> _Searchable:
    rows = descriptors.astype(np.float32)
    cv2.setRNGSeed(seed % 2**31)
    index = cv2.flann.Index(rows, _FLANN_KD_TREES)
    return _Searchable(rows, lambda queries: np.sqrt(index.knnSearch(queries, 1, params=_FLANN_SEARCH)[1]))


def _ball_tree(descriptors: np.ndarray) -> _Searchable:
    rows = descriptors.astype(np.float64)
    tree = BallTree(rows)
    return _Searchable(rows, lambda queries: tree.query(queries)[0])
