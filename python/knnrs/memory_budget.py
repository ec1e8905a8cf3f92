"""Bounds the memory of the pictures that are in flight, so that more threads do not need more of it."""

import math
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import TYPE_CHECKING, NamedTuple

from knnrs.platforms import call_after_fork

if TYPE_CHECKING:
    from multiprocessing.synchronize import Lock, Semaphore

# Lets a laptop's eight threads each compare two photos of 12 megapixels.
BUDGET_BYTES = 2 << 30


class Shares(NamedTuple):
    """The budget of several processes, in so many equal `parts`. `free` counts those that none holds."""

    parts: int
    turn: "Lock"
    free: "Semaphore"

    @contextmanager
    def taken(self, size: int) -> Iterator[None]:
        needed = min(math.ceil(self.parts * size / BUDGET_BYTES), self.parts)
        with self.turn:  # Two that had each taken some would wait for each other.
            for _ in range(needed):
                self.free.acquire()
        try:
            yield
        finally:
            for _ in range(needed):
                self.free.release()


class _Budget:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.held: dict[int, int] = {}
        self.waiting: deque[int] = deque()
        self.shares: Shares | None = None


_budget = _Budget()


@contextmanager
def reserved(size: int) -> Iterator[None]:
    """Waits its turn until `size` bytes are free. Work above the whole budget runs alone.

    A thread's first reservation covers those inside it, which could otherwise wait for each other.
    """
    budget, thread = _budget, threading.get_ident()
    if thread in budget.held:
        yield
        return

    def may_start() -> bool:
        used = sum(budget.held.values())
        return budget.waiting[0] == thread and (not used or used + size <= BUDGET_BYTES)

    try:
        with budget.changed:
            budget.waiting.append(thread)
            try:
                budget.changed.wait_for(may_start)
                budget.held[thread] = size
            finally:
                budget.waiting.remove(thread)
                budget.changed.notify_all()
        with budget.shares.taken(size) if budget.shares else nullcontext():
            yield
    finally:
        with budget.changed:
            budget.held.pop(thread, None)
            budget.changed.notify_all()


def share_with_other_processes(shares: Shares) -> None:
    _budget.shares = shares


def _start_afresh() -> None:
    """A forked child has none of the threads that held or awaited a share."""
    global _budget
    _budget = _Budget()


call_after_fork(_start_afresh)
