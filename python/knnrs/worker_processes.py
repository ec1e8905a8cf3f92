"""An executor of threads at first, and worker processes once threads prove to wait for each other.

The work on a picture is hundreds of short NumPy calls, between which the GIL is held. That limits threads
to about four cores, and on icons to one. Processes have no such limit, but take a while to start.
"""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import ParamSpec, TypeVar

from knnrs import memory_budget
from knnrs.errors import StoreError
from knnrs.platforms import MOST_PROCESSES
from knnrs.vectors import set_num_threads

P = ParamSpec("P")
R = TypeVar("R")

# Processes start once each thread is likely to wait for longer than that takes.
_STARTING_SECONDS = 0.25
# Only a few hundred tasks are queued at a time, so at least this share of the work done is taken to follow.
_LEAST_ROUNDS_TO_COME = 0.25


class WorkerProcesses(Executor):
    """Each of `count` threads runs its task itself, or hands it to a process and waits."""

    def __init__(self, count: int) -> None:
        self._count = min(count, MOST_PROCESSES)
        self._submitted, self._done, self._waited = 0, 0, 0.0
        self._threads = ThreadPoolExecutor(self._count, thread_name_prefix="knnrs")
        self._processes: ProcessPoolExecutor | None = None
        self._lock = threading.Lock()

    def submit(self, function: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Future[R]:
        self._submitted += 1
        return self._threads.submit(self._run, partial(function, *args, **kwargs))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for pool in filter(None, (self._threads, self._processes)):
            pool.shutdown(wait, cancel_futures=cancel_futures)

    def _run(self, task: Callable[[], R]) -> R:
        if self._processes is not None:
            # This process can go on where a worker has died, or finds that the store has since changed.
            with suppress(BrokenExecutor, StoreError):
                return self._processes.submit(task).result()
        start = time.monotonic() - time.thread_time()
        result = task()
        with self._lock:
            self._done += 1
            # The first tasks also wait for imports and warm up, so they say little about the others.
            if self._done > self._count:
                self._waited += time.monotonic() - time.thread_time() - start
            if self._processes is None and self._count > 1 and self._expected_wait() > _STARTING_SECONDS:
                context = multiprocessing.get_context("spawn")
                budget = memory_budget.Shares(self._count, context.Lock(), context.Semaphore(self._count))
                self._processes = ProcessPoolExecutor(self._count, context, _start_worker, (budget,))
        return result

    def _expected_wait(self) -> float:
        """For each thread, over the tasks that are queued. A job that has long been waiting will go on."""
        rounds_to_come = min(self._submitted / self._done - 1, self._done / self._count)
        return self._waited * max(rounds_to_come, _LEAST_ROUNDS_TO_COME) / self._count


def _start_worker(budget: memory_budget.Shares) -> None:
    set_num_threads(1)
    memory_budget.share_with_other_processes(budget)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
