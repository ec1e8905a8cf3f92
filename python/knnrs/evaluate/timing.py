"""The clock that experiments and benchmarks share."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import knnrs

Result = TypeVar("Result")


def timed(work: Callable[[], Result], *, budget: float = 0.0) -> tuple[Result, float]:
    """The result, and the best time in seconds of as many runs as fit in the budget, but at least one."""
    best, deadline = float("inf"), time.perf_counter() + budget
    while True:
        start = time.perf_counter()
        result = work()
        end = time.perf_counter()
        best = min(best, end - start)
        if end >= deadline:
            return result, best


@contextmanager
def one_thread() -> Iterator[None]:
    """Holds knnrs to one thread, to be fair to baselines that have no more."""
    before = knnrs.get_num_threads()
    knnrs.set_num_threads(1)
    try:
        yield
    finally:
        knnrs.set_num_threads(before)
