"""What a collection's methods return."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self, SupportsIndex, TypeAlias, TypeVar, overload

Record: TypeAlias = dict[str, Any]


class HasRecords(Protocol):
    def records(self) -> Sequence[Mapping[str, Any]]: ...


T = TypeVar("T", bound=HasRecords)


class ShownInNotebooks:
    def _repr_html_(self) -> str | None:
        from knnrs.report.gallery import notebook_html

        return notebook_html(self)


class Results(ShownInNotebooks, list[T]):
    """A list of results, all `of` one class. A slice of it is such a list too."""

    of: type[Any] | None = None

    def __init__(self, results: Iterable[T] = (), *, of: type[T] | None = None) -> None:
        super().__init__(results)
        self.of = of

    @overload
    def __getitem__(self, index: SupportsIndex) -> T: ...
    @overload
    def __getitem__(self, index: slice) -> Self: ...
    def __getitem__(self, index: SupportsIndex | slice) -> T | Self:
        if not isinstance(index, slice):
            return super().__getitem__(index)
        part = type(self).__new__(type(self))
        vars(part).update(vars(self))
        part.extend(super().__getitem__(index))
        return part

    @property
    def columns(self) -> list[str]:
        """The keys of `records()`, even if there are none: `DataFrame(r.records(), columns=r.columns)`."""
        for owner, name in ((self, "FIELDS"), (self.of, "FIELDS"), (self.of, "_fields")):
            if hasattr(owner, name):
                return list(getattr(owner, name))
        return list(self[0].records()[0]) if self else []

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
        super().__init__(matches, of=Match)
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
