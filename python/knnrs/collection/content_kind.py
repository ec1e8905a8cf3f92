"""SIFT features as the store keeps them: 128 bytes of descriptor and 8 of keypoint for each point."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from knnrs.collection.kinds import FeatureKind
from knnrs.images.decode import Picture
from knnrs.images.features import Features
from knnrs.images.sift import Sift

if TYPE_CHECKING:
    from knnrs.collection.snapshot import Snapshot

# Positions and sizes are stored in so many steps of the picture's long side, and angles of a full turn.
_STEPS = np.iinfo(np.uint16).max
_EXTRACTOR = Sift()


def stored_features(snapshot: "Snapshot", item: int) -> Features:
    """What `Sift()` gives for this item's picture, up to rounding of the keypoints."""
    long_side = max(snapshot.widths[item], snapshot.heights[item])
    return unpack_features(snapshot.features("sift")[item], long_side)


def unpack_features(arrays: Mapping[str, NDArray[Any]], long_side: float = 1) -> Features:
    """Stored arrays as the features of a picture whose long side has this length."""
    return Features(arrays["descriptors"], arrays["keypoints"] * _step_sizes(long_side))


def _step_sizes(long_side: float) -> NDArray[np.float32]:
    return np.divide([long_side, long_side, long_side, 360], _STEPS).astype(np.float32)


def _extract(pictures: Sequence[Picture]) -> list[dict[str, NDArray[Any]]]:
    packed = []
    for picture in pictures:
        features = _EXTRACTOR(picture)
        steps = np.rint(features.keypoints / _step_sizes(max(picture.width, picture.height)))
        keypoints = steps.clip(0, _STEPS).astype(np.uint16)
        packed.append({"descriptors": features.descriptors, "keypoints": keypoints})
    return packed


SIFT = FeatureKind(
    name="sift",
    settings={"version": 1, **asdict(_EXTRACTOR)},
    max_pixels=_EXTRACTOR.max_pixels,
    extract=_extract,
)
