"""Threads and instruction sets."""

from knnrs import _core
from knnrs.vectors.arguments import whole_number


def set_num_threads(n: int) -> None:
    """Use at most `n` threads for each call from now on. Results never depend on it."""
    _core.set_num_threads(whole_number(n, "the number of threads", at_most=_core.MOST_THREADS))


def get_num_threads() -> int:
    """The most threads that a call uses: `KNNRS_THREADS`, or one for each core that the process may use."""
    return _core.get_num_threads()


def simd_level() -> str:
    """The instruction set in use: the best that this CPU has, unless `KNNRS_SIMD` names another."""
    return _core.simd_level()
