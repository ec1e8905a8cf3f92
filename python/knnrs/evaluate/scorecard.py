"""Checks predicted labels against the names of the folders that the pictures lie in."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from knnrs.estimators.nbnn.predictions import Prediction
from knnrs.sources.archives.names import is_archive
from knnrs.sources.packed import packed_pictures
from knnrs.sources.walk import find_pictures


class Scorecard(NamedTuple):
    """Of `total` pictures with a known class, `right` got it. `confusions` are (truth, label, count).

    `learnt_from` more had a known class, but are not counted since they are among the examples.
    """

    right: int
    total: int
    confusions: list[tuple[str, str, int]]
    learnt_from: int

    @classmethod
    def of(
        cls, truths: Mapping[Path, str | None], predictions: Iterable[Prediction], examples: Iterable[Path]
    ) -> "Scorecard":
        """A picture with no truth is not counted. One with no label is wrong, but is no confusion."""
        seen = {path.resolve() for path in examples}
        known = [
            (path, truth, prediction.label)
            for (path, truth), prediction in zip(truths.items(), predictions, strict=True)
            if truth is not None
        ]
        pairs = [(truth, label) for path, truth, label in known if path.resolve() not in seen]
        mistakes = Counter((truth, label) for truth, label in pairs if label is not None and label != truth)
        confusions = [(truth, label, count) for (truth, label), count in mistakes.most_common()]
        right = sum(truth == label for truth, label in pairs)
        return cls(right, len(pairs), confusions, len(known) - len(pairs))

    @property
    def accuracy(self) -> float:
        return self.right / self.total


def pictures_and_truths(targets: Sequence[Path], classes: Iterable[str]) -> dict[Path, str | None]:
    """The pictures in these files and folders, each with the class that its folder is named after, if any.

    The outermost such folder below a target counts, or else the target itself.
    """
    by_name = {_comparable(name): name for name in classes}
    truths: dict[Path, str | None] = {}
    for target in targets:
        if (target.is_dir() or is_archive(target.name)) and (packed := packed_pictures(target)):
            truths |= {path: by_name.get(_comparable(label or "")) for path, label in packed.items()}
            continue
        # A picture that is a link belongs to the folder that holds the link.
        root = target.resolve() if target.is_dir() else target.parent.resolve()
        for path in find_pictures(root) if target.is_dir() else [root / target.name]:
            names = map(_comparable, (*path.relative_to(root).parts[:-1], root.name))
            truths[path] = next((by_name[name] for name in names if name in by_name), None)
    return truths


def _comparable(name: str) -> str:
    return unicodedata.normalize("NFC", name)
