"""Runs Python work that releases the GIL on every core, or on an executor of the caller's."""

import functools
import operator
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from itertools import chain, islice
from typing import Any, TypeVar

from knnrs._core import get_num_threads

T = TypeVar("T")
R = TypeVar("R")

# An Executor does not say how many workers it has, so enough is queued for a small cluster.
_EXECUTOR_LOOK_AHEAD = 512
# What may be queued for an executor, of tasks that carry their pictures with them.
_LOOK_AHEAD_BYTES = 256 << 20


class cached_property(functools.cached_property[T]):
    """Python 3.11's has one lock for all instances, so threads that decode in it would take turns."""

    def __get__(self, instance: Any, owner: type | None = None) -> T:  # type: ignore[override]
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self.attrname] = self.func(instance)
        return value


def map_ordered(
    function: Callable[[T], R], items: Iterable[T], executor: Executor | None = None
) -> Generator[R, None, None]:
    """Yields `function(item)` in order, with a bounded number of results held at any time."""
    if executor is not None:
        yield from _map_ahead(function, items, executor, _EXECUTOR_LOOK_AHEAD)
        return
    items = iter(items)
    first = list(islice(items, 2))
    threads = get_num_threads()
    if len(first) < 2 or threads == 1:
        yield from map(function, chain(first, items))
        return
    with ThreadPoolExecutor(threads, thread_name_prefix="knnrs") as pool:
        yield from _map_ahead(function, chain(first, items), pool, 4 * threads)


def map_within_bytes(
    tasks: Iterable[tuple[Callable[[], R], int]], executor: Executor | None = None
) -> Generator[R, None, None]:
    """`map_ordered` for tasks that each carry so many bytes, of which a bounded sum is held at any time."""
    tasks = iter(tasks)

    def window(first: tuple[Callable[[], R], int]) -> Iterator[Callable[[], R]]:
        held = 0
        for task, size in chain([first], tasks):
            yield task
            if (held := held + size) >= _LOOK_AHEAD_BYTES:
                return

    for first in tasks:
        yield from map_ordered(operator.call, window(first), executor)


def _map_ahead(
    function: Callable[[T], R], items: Iterable[T], executor: Executor, ahead: int
) -> Generator[R, None, None]:
    waiting: deque[Future[R]] = deque()
    try:
        for item in items:
            waiting.append(executor.submit(function, item))
            if len(waiting) >= ahead:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
