"""Registers cases, times contenders in one run and prints the ratios."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import platformdirs
from threadpoolctl import threadpool_limits

import knnrs
from knnrs.evaluate.timing import timed

CASES: dict[str, Callable[[], None]] = {}


def case(function: Callable[[], None]) -> Callable[[], None]:
    CASES[function.__name__.replace("_", "-")] = function
    return function


def data_folder(name: str) -> Path:
    if not os.environ.get("KNNRS_DATA"):
        raise SystemExit("Set KNNRS_DATA to the folder of data sets that docs/results.md describes.")
    return Path(os.environ["KNNRS_DATA"]) / name


def cache_folder() -> Path:
    """Where inputs that are slow to make are kept between runs."""
    folder = Path(os.environ.get("KNNRS_BENCH_CACHE") or platformdirs.user_cache_path("knnrs-benchmarks"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def scratch_folders() -> Iterator[tuple[Path, Path]]:
    """An empty folder for pictures, and one for their store."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as store:
        yield Path(folder), Path(store)


@contextmanager
def threads(count: int) -> Iterator[None]:
    """Holds knnrs, BLAS and OpenMP to the same number of threads."""
    before = knnrs.get_num_threads()
    knnrs.set_num_threads(count)
    try:
        with threadpool_limits(count):
            yield
    finally:
        knnrs.set_num_threads(before)


def seconds(work: Callable[[], object], *, budget: float = 0.3) -> float:
    """The best time of as many runs as fit in the budget. There are at least two, unless one takes 2 s."""
    first = timed(work)[1]
    return first if first > 2 else min(first, timed(work, budget=budget)[1])


def show_ratio(title: str, ours: float, peers: Mapping[str, float], *, target: float | None = None) -> None:
    """Prints our time, the peers' times, and how many times faster we are than the fastest."""
    ratio = min(peers.values()) / ours
    others = ", ".join(f"{name} {_duration(peers[name])}" for name in sorted(peers, key=peers.__getitem__))
    print(
        f"{title}: {ratio:.2f}x{_verdict(ratio, target, None)} | knnrs {_duration(ours)}, {others}",
        flush=True,
    )


def race(
    title: str,
    ours: Callable[[], object],
    peers: Mapping[str, Callable[[], object]],
    *,
    target: float | None = None,
    budget: float = 0.3,
) -> float:
    """Times every contender, prints the ratio and returns our time."""
    our_time = seconds(ours, budget=budget)
    show_ratio(
        title, our_time, {name: seconds(run, budget=budget) for name, run in peers.items()}, target=target
    )
    return our_time


def show_figure(
    title: str, value: float, *, at_least: float | None = None, at_most: float | None = None
) -> None:
    print(f"{title}: {value:.4g}{_verdict(value, at_least, at_most)}", flush=True)


def _verdict(value: float, at_least: float | None, at_most: float | None) -> str:
    if at_least is not None:
        return f" (target {at_least:g}: {'met' if value >= at_least else 'MISSED'})"
    if at_most is not None:
        return f" (limit {at_most:g}: {'met' if value <= at_most else 'MISSED'})"
    return ""


def _duration(elapsed: float) -> str:
    if elapsed >= 1:
        return f"{elapsed:.2f} s"
    return f"{elapsed * 1e3:.3g} ms" if elapsed >= 1e-3 else f"{elapsed * 1e6:.3g} us"
