"""What a collection's methods return."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeAlias, TypeVar

Record: TypeAlias = dict[str, Any]


class HasRecords(Protocol):
    def records(self) -> Sequence[Mapping[str, Any]]: ...


T = TypeVar("T", bound=HasRecords)


class Results(list[T]):
    """A list of results."""

    def records(self) -> list[Record]:
        """The flat rows of all the results, ready for `pandas.DataFrame`."""
        return [dict(record) for result in self for record in result.records()]


class Match(NamedTuple):
    """A picture that a search found. The score is in 0..1, and higher is closer."""

    path: Path
    score: float

    def records(self) -> list[Record]:
        return [{"path": str(self.path), "score": self.score}]


class Matches(Results[Match]):
    """The matches of one query, best first. `query` is its path, or its number if it is not a file."""

    FIELDS = ("query", "rank", "path", "score")

    def __init__(self, matches: Iterable[Match], query: Path | int) -> None:
        super().__init__(matches)
        self.query = query

    def records(self) -> list[Record]:
        query = self.query if isinstance(self.query, int) else str(self.query)
        return [{"query": query, "rank": rank, **row} for rank, row in enumerate(super().records(), 1)]


class Skipped(NamedTuple):
    """A file or folder that could not be read, and why."""

    path: Path
    reason: str

    def records(self) -> list[Record]:
        return [{"path": str(self.path), "reason": self.reason}]


class Changes(NamedTuple):
    """How many pictures an update found to be new, edited, renamed or gone."""

    added: int = 0
    changed: int = 0
    moved: int = 0
    removed: int = 0

    def records(self) -> list[Record]:
        return [self._asdict()]
