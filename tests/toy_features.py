"""A kind of feature and a ranker that cost next to nothing, for tests of the store itself."""

import cv2
import numpy as np

from knnrs.features import registry
from knnrs.features.registry import FeatureKind
from knnrs.retrieval import rankers
from knnrs.retrieval.rankers import Ranker, best_items
from knnrs.store import reading
from knnrs.vectors import load_arrays, save_arrays


def describe(pixels):
    """A fixed-size array, and one whose length depends on the picture."""
    small = cv2.resize(pixels, (8, 8), interpolation=cv2.INTER_AREA)
    return {"small": small.reshape(1, -1), "bright": pixels[pixels[:, :, 1] > 150]}


def patch_colours(batch):
    """Stands in for DINOv2: the tokens are the mean colours of each picture and of its patches."""
    height, width, _ = batch[0].shape
    patches = np.reshape(batch, (-1, height // 14, 14, width // 14, 14, 3)).mean(axis=(2, 4))
    patches = patches.reshape(len(batch), -1, 3).astype(np.float32)
    return np.concatenate([patches.mean(axis=1, keepdims=True), patches], axis=1) + 1


def toy_kind(name="toy", version=1):
    return FeatureKind(
        name, {"version": version}, 3000, lambda batch: [describe(one.pixels) for one in batch]
    )


def table(snapshot):
    def build(directory, previous):
        save_arrays(directory / "table", "toy", {"rows": snapshot.features("toy").stacked("small")})

    return snapshot.cached_index(
        "toy-1", ["toy"], build, lambda directory: load_arrays(directory / "table", "toy")
    )


def rank(snapshot, queries, k):
    rows = table(snapshot)["rows"].astype(float)
    return [
        best_items(1 - np.abs(rows - query.features("toy")["small"]).mean(1) / 255, k) for query in queries
    ]


TOY, OTHER = toy_kind(), toy_kind("other")
RANKER = Ranker(("toy",), rank, refresh=table)


def install(monkeypatch):
    """Registers the toys, and returns a list that gets the name of every file that an update decodes."""
    monkeypatch.setitem(registry.KINDS, "toy", "toy_features:TOY")
    monkeypatch.setitem(registry.KINDS, "other", "toy_features:OTHER")
    monkeypatch.setitem(rankers.RANKERS, "toys", "toy_features:RANKER")
    decoded, decode_file = [], reading.decode_file

    def counting(file, size, name):
        decoded.append(name)
        return decode_file(file, size, name)

    monkeypatch.setattr(reading, "decode_file", counting)
    return decoded
