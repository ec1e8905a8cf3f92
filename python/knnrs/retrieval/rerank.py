"""Matches a query against a shortlist of pictures, descriptor by descriptor.

A match gains as much as it is nearer than the other pictures' matches for the same descriptor. It gains
again for each other good match that is weakly consistent with it in geometry.
"""

import numpy as np
from numpy.typing import NDArray

from knnrs.features.compact_sift import SCALE, mirror_features, unpack_features
from knnrs.features.local import Features
from knnrs.matching.weak_geometry import Keypoints, agreement
from knnrs.retrieval.inverted_file import Items, per_point
from knnrs.store.feature_table import FeatureTable
from knnrs.vectors import CellLists
from knnrs.vectors.arguments import Distances

# A descriptor's background is the median of its distances to the pictures, or this floor if that is more.
_BACKGROUND_FLOOR = 140
_CHECKED_MATCHES = 64
_FULL_SUPPORT = 6
# About a pixel, in long sides: two keypoints at one place are no support for each other.
_SAME_PLACE = 0.0025


def match_strengths(
    query: Features, sift: FeatureTable, items: Items, mirrored: NDArray[np.bool_], most: int | None = None
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """For each item or its mirror image, the strength of all its matches, and of those whose places agree.

    The query's keypoints are measured in long sides. Only the first `most` of them are matched.
    """
    points = sift.counts("codes")[items]
    shortlist = unpack_features({name: sift.stacked(name, items) for name in ("codes", "keypoints")})
    if (rows := mirrored.repeat(points)).any():
        flipped = mirror_features(Features(shortlist.descriptors[rows], shortlist.keypoints[rows]), width=1)
        shortlist.descriptors[rows], shortlist.keypoints[rows] = flipped.descriptors, flipped.keypoints
    descriptors = query.descriptors[:most]
    if len(descriptors) == 0 or len(shortlist) == 0:
        return np.zeros(len(points), np.float32), np.zeros(len(points), np.float32)
    pictures = CellLists(shortlist.descriptors, np.r_[0, points.cumsum()])
    everyone = np.tile(np.arange(len(points)), (len(descriptors), 1))
    found = pictures.search_each(descriptors, everyone, 1)
    distances, partners = found[0][:, :, 0] / SCALE, found[1][:, :, 0]
    gains = np.square(_gains(distances, partners, len(shortlist))).T

    checked = min(_CHECKED_MATCHES, len(descriptors))
    best = np.argpartition(gains, -checked)[:, -checked:]
    best_gains = np.take_along_axis(gains, best, axis=1)
    best_partners = np.take_along_axis(partners.T, best, axis=1)
    support = _support(query.keypoints[best], shortlist.keypoints[best_partners], best_gains > 0)
    agreeing = (best_gains * np.minimum(support, _FULL_SUPPORT)).sum(axis=1)
    return per_point(gains.sum(axis=1), len(query), points), per_point(agreeing, len(query), points)


def _gains(distances: Distances, partners: NDArray[np.int64], rows: int) -> NDArray[np.float32]:
    """The lead of each (descriptor, picture) match over the background, if it is its partner's best."""
    # Pictures without descriptors are at an infinite distance, and are nobody's background.
    rank = np.count_nonzero(partners[0] >= 0) // 2
    background = np.maximum(np.sort(distances, axis=1)[:, rank, None], _BACKGROUND_FLOOR)
    nearest = np.full(rows + 1, np.inf, np.float32)
    np.minimum.at(nearest, partners.ravel(), distances.ravel())
    return np.where(distances == nearest[partners], np.maximum(background - distances, 0), 0)


def _support(sources: Keypoints, targets: Keypoints, usable: NDArray[np.bool_]) -> NDArray[np.int64]:
    """For matched keypoints shaped (pictures, matches, 4), how many other matches agree with each."""
    agree = agreement(sources, targets, usable.shape[1], slack=-_SAME_PLACE)
    return np.asarray(np.count_nonzero(agree & usable[:, None, :], axis=2))
