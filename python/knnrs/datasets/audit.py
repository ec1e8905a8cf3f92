"""One ranked list of what is wrong with a labelled data set."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from knnrs.datasets import groups
from knnrs.datasets.copies import Copies
from knnrs.datasets.flaws import blank_and_blurry
from knnrs.datasets.label_check import check_labels
from knnrs.datasets.labels import Label, Labels, class_numbers, labels_by_path
from knnrs.datasets.suspects import ISSUES, Audit, Issue, Suspect
from knnrs.estimators.nbnn.presets import DEFAULT_PRESET, PRESETS
from knnrs.results import Skipped
from knnrs.store.snapshot import Snapshot

if TYPE_CHECKING:
    from knnrs.collection import Collection

KINDS = (*groups.KINDS, "quality")

_EXAMPLES_SHOWN = 3
_SCORE_DIGITS = 4


def audit(
    collection: Collection,
    labels: Labels = None,
    *,
    features: str = DEFAULT_PRESET,
    executor: Executor | None = None,
) -> Audit:
    """The pictures that are mislabelled, in conflict, duplicates, blurry, blank, unreadable or outliers.

    Args:
        labels: a mapping from paths, or a label for each of `collection.paths`: strings or integers, and
            None for no label. By default, the collection's own.
        features: what the classifier compares: "sift", "texture" or "dino". Only "dino" finds outliers.
    """
    by_path = labels_by_path(collection, labels)
    if features not in PRESETS:
        raise ValueError(f"features is one of {', '.join(PRESETS)}, not {features!r}")

    def work(snapshot: Snapshot) -> Audit:
        paths, skipped = collection.paths, collection.skipped
        found = Audit(_unreadable(skipped, by_path), of=Suspect)
        found.pictures, found.reasons = len(paths) + len(skipped), dict(skipped)
        if paths:
            pictures = _Pictures(snapshot, paths, [by_path.get(path) for path in paths], features, executor)
            found += pictures.suspects()
            found.checked, found.examples = pictures.checked(), pictures.examples(found)
        found.sort(key=lambda suspect: (ISSUES.index(suspect.issue), -suspect.score, suspect.path))
        return found

    return collection.with_snapshot(work, KINDS, executor)


class _Pictures:
    """What the checks found out about each readable picture, by its number."""

    def __init__(
        self,
        snapshot: Snapshot,
        paths: list[Path],
        labels: list[Label],
        features: str,
        executor: Executor | None,
    ) -> None:
        self._paths, self._labels = paths, labels
        items, related = groups.items_of(snapshot, paths), groups.related_pairs(snapshot, executor)
        measures = snapshot.features("quality").stacked("measures")
        self._blank, self._blurry = (scores[items] for scores in blank_and_blurry(measures))
        # Blank pictures are all alike, and the classifier can only guess at them and at blurry ones.
        shown = np.flatnonzero(np.isnan(self._blank))
        self._copies = Copies(
            snapshot, related, dict(zip(shown.tolist(), items[shown].tolist(), strict=True)), labels
        )
        self._classes, classes = class_numbers(labels)
        self._check = check_labels(
            lambda number: snapshot.source(int(items[number])),
            np.where(np.isnan(self._blank) & np.isnan(self._blurry), classes, -1),
            groups.group_numbers(items, related),
            np.argsort(items, kind="stable"),  # Items are in the order of their hashes.
            PRESETS[features](),
            deep=features == "dino",
        )

    def suspects(self) -> Iterator[Suspect]:
        check = self._check
        for number, score in _scored(check.mislabelled):
            yield self._suspect(number, "mislabelled", score, self._classes[check.rivals[number]])
        for number, other, score in self._copies.conflicts():
            fits_worse = check.leads[number] > check.leads[other]
            yield self._suspect(number, "conflict", score, self._labels[other] if fits_worse else None, other)
        for number, other, score in self._copies.duplicates():
            yield self._suspect(number, "duplicate", score, other=other)
        yield from (self._suspect(number, "blurry", score) for number, score in _scored(self._blurry))
        yield from (self._suspect(number, "blank", score) for number, score in _scored(self._blank))
        yield from (self._suspect(number, "outlier", score) for number, score in _scored(check.outlier))

    def checked(self) -> int:
        return int(np.count_nonzero(~np.isnan(self._check.leads)))

    def examples(self, suspects: Sequence[Suspect]) -> dict[Label, list[Path]]:
        """Of each class, the pictures without an issue that fit it best."""
        listed = {suspect.path for suspect in suspects}
        examples: defaultdict[Label, list[Path]] = defaultdict(list)
        for number in np.argsort(self._check.leads, kind="stable").tolist():
            path, label = self._paths[number], self._labels[number]
            if label is not None and path not in listed and len(examples[label]) < _EXAMPLES_SHOWN:
                examples[label].append(path)
        return dict(examples)

    def _suspect(
        self, number: int, issue: Issue, score: float, suggested: Label = None, other: int | None = None
    ) -> Suspect:
        partner = None if other is None else self._paths[other]
        return Suspect(
            self._paths[number], self._labels[number], issue, round(score, _SCORE_DIGITS), suggested, partner
        )


def _scored(scores: NDArray[np.float64]) -> Iterator[tuple[int, float]]:
    return ((number, float(scores[number])) for number in np.flatnonzero(~np.isnan(scores)).tolist())


def _unreadable(skipped: Sequence[Skipped], labels: Mapping[Path, Label]) -> Iterator[Suspect]:
    """One with no label of its own has that of the pictures beside it, if they agree."""
    beside: defaultdict[Path, set[Label]] = defaultdict(set)
    for path, label in labels.items() if skipped else ():
        beside[path.parent].add(label)
    for path, _ in skipped:
        agreed = next(iter(beside[path.parent])) if len(beside[path.parent]) == 1 else None
        yield Suspect(path, labels.get(path, agreed), "unreadable", 1.0)
