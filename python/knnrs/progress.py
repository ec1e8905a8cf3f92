"""Lets long jobs report their progress without knowing who, if anyone, is watching."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeAlias, TypeVar

T = TypeVar("T")
Advance: TypeAlias = Callable[[int], None]
Display: TypeAlias = Callable[[str, int | None], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def shown_by(display: Display) -> Iterator[None]:
    """Within this block, every stage is opened as `display(title, total)`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def stage(title: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """A part of a job, of `total` steps if known. Gives a function to call with the steps just done."""
    display = _display.get()
    if display is None or total == 0:
        return nullcontext(lambda steps: None)
    return display(title, total)


def track(items: Iterable[T], title: str, total: int | None = None) -> Iterator[T]:
    """Yields the items as the steps of a stage."""
    with stage(title, len(items) if total is None and isinstance(items, Sized) else total) as advance:
        for item in items:
            yield item
            advance(1)
