"""The classifiers that `knnrs classify` offers, named after their features."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import knnrs

if TYPE_CHECKING:
    from knnrs.estimators.nbnn.extraction import Extractor

# Functions, so that listing the names imports neither OpenCV nor scikit-learn.
PRESETS: dict[str, Callable[[], Extractor]] = {
    "sift": lambda: knnrs.DenseSift(),
    "texture": lambda: knnrs.DenseSift(position=0),
    "dino": lambda: knnrs.Dino(),
}
DEFAULT_PRESET = "sift"


def preset_classifier(name: str, bits: int | None = None) -> knnrs.LocalNBNNClassifier:
    return knnrs.LocalNBNNClassifier(PRESETS[name](), bits=bits)
