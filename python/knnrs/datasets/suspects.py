"""What an audit returns."""

from collections.abc import Mapping
from pathlib import Path
from types import MappingProxyType
from typing import Literal, NamedTuple, get_args

from knnrs.datasets.labels import Label
from knnrs.results import Record, Results

Issue = Literal["mislabelled", "conflict", "duplicate", "blurry", "blank", "unreadable", "outlier"]
ISSUES: tuple[Issue, ...] = get_args(Issue)


class Suspect(NamedTuple):
    """A picture with an issue.

    Attributes:
        score: up to 1, and higher is worse. It ranks within one issue, and is no probability.
        suggested: the label that fits better, if it is mislabelled or is the loser of a conflict.
        other: the picture that a conflict or a duplicate is a version of.
    """

    path: Path
    label: Label
    issue: Issue
    score: float
    suggested: Label = None
    other: Path | None = None

    def records(self) -> list[Record]:
        return [self._asdict() | {"path": str(self.path), "other": self.other and str(self.other)}]


class Audit(Results[Suspect]):
    """The suspects, by issue and then worst first.

    Attributes:
        pictures: how many were audited, the unreadable included.
        checked: how many of their labels the classifier could check.
        examples: a few typical pictures of each class.
        reasons: why each unreadable picture is.
    """

    pictures: int = 0
    checked: int = 0
    examples: Mapping[Label, list[Path]] = MappingProxyType({})
    reasons: Mapping[Path, str] = MappingProxyType({})
