"""The pairs of pictures that are worth comparing: from the self-join, and from alike tiny images."""

from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from knnrs.errors import StoreError
from knnrs.features.tiny_image import standardised
from knnrs.matching.thresholds import ALIKE_DISTANCE
from knnrs.retrieval.self_join import voted_pairs
from knnrs.store.snapshot import Snapshot
from knnrs.vectors import IvfIndex, load_arrays, save_arrays

KINDS = ("sift", "tiny_image")

ItemPair = tuple[int, int]
"""Items of one snapshot, or of a first and a second."""

_ALIKE_PARTNERS = 4
_ALIKE_SCORE = 0.5


def likely_pairs(
    snapshot: Snapshot, against: Snapshot | None, executor: Executor | None, *, without_scenes: bool = False
) -> dict[ItemPair, float]:
    """Pairs with scores from 0 to 1, the likeliest first. `without_scenes` drops most similar pairs."""
    if not len(snapshot) or (against is not None and not len(against)):
        return {}
    find = partial(_find_pairs, snapshot, against, executor, without_scenes)
    if against is None:
        name = "version-candidates-1" if without_scenes else "candidates-1"
        with suppress(StoreError):  # A store that is read-only.
            return snapshot.cached_index(name, KINDS, partial(_save, find), _load)
    return find()


def _save(find: Callable[[], dict[ItemPair, float]], directory: Path, previous: Path | None) -> None:
    scores = find()
    arrays = {
        "pairs": np.array(list(scores), np.int64).reshape(-1, 2),
        "scores": np.array([*scores.values()]),
    }
    save_arrays(directory / "candidates", "candidates", arrays, {})


def _load(directory: Path) -> dict[ItemPair, float]:
    file = load_arrays(directory / "candidates", "candidates")
    return dict(zip(map(tuple, file["pairs"].tolist()), file["scores"].tolist(), strict=True))


def _find_pairs(
    snapshot: Snapshot, against: Snapshot | None, executor: Executor | None, without_scenes: bool
) -> dict[ItemPair, float]:
    if against is None:
        alike = alike_pairs(snapshot, range(len(snapshot)))
    else:
        ours, theirs = _tiny_images(snapshot), _tiny_images(against)
        alike = _nearest(ours, theirs) + [(a, b) for b, a in _nearest(theirs, ours)]
    voted = voted_pairs(snapshot, against, executor=executor)
    if without_scenes:
        voted = voted.likely_copies()
    scores = dict.fromkeys(alike, _ALIKE_SCORE)
    for a, b, score in zip(voted.first.tolist(), voted.second.tolist(), voted.score.tolist(), strict=True):
        scores[a, b] = max(score, scores.get((a, b), 0))
    return dict(sorted(scores.items(), key=lambda link: -link[1]))


def alike_pairs(snapshot: Snapshot, among: Iterable[int]) -> list[ItemPair]:
    """Each of these items with the few others of them whose tiny images are most like its own."""
    items = sorted(among)
    if len(items) < 2:
        return []
    tiny_images = _tiny_images(snapshot, items)
    pairs = _nearest(tiny_images, tiny_images, _ALIKE_PARTNERS + 1)
    return [(items[min(a, b)], items[max(a, b)]) for a, b in pairs if a != b]


def alike_among(snapshot: Snapshot, links: Mapping[ItemPair, float]) -> dict[ItemPair, float]:
    """The links whose tiny images are alike, as those of a copy are."""
    if not links:
        return {}
    rows = _tiny_images(snapshot)
    return {(a, b): score for (a, b), score in links.items() if cv2.norm(rows[a], rows[b]) < ALIKE_DISTANCE}


def _tiny_images(snapshot: Snapshot, items: list[int] | None = None) -> NDArray[np.uint8]:
    return standardised(snapshot.features("tiny_image").stacked("cells", items))


def _nearest(queries: NDArray[np.uint8], rows: NDArray[np.uint8], k: int = _ALIKE_PARTNERS) -> list[ItemPair]:
    distances, nearest = IvfIndex(rows).search(queries, k)
    numbers, ranks = np.nonzero(distances < ALIKE_DISTANCE)
    return list(zip(numbers.tolist(), nearest[numbers, ranks].tolist(), strict=True))
