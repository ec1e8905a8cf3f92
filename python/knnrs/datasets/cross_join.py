"""The pairs that `leaks` would find between the two sides of a split, before either is written out.

A join between two collections has other candidates than a self-join: each side's index is trained on that
side alone, and a picture's own descriptors do not take up its neighbours. But the candidates depend only on
the contents of the sides, so the same join can be run on two parts of one snapshot.
"""

import copy
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from knnrs.datasets.groups import KINDS, Related, verified
from knnrs.dedup.candidates import likely_pairs
from knnrs.store.snapshot import Snapshot

T = TypeVar("T")


def pairs_across(snapshot: Snapshot, in_test: NDArray[np.bool_], executor: Executor | None) -> Related:
    """`in_test` says for each item which side it is on."""
    test, train = np.flatnonzero(in_test).tolist(), np.flatnonzero(~in_test).tolist()
    with tempfile.TemporaryDirectory(prefix="knnrs-", ignore_cleanup_errors=True) as folder:
        sides = _Side(snapshot, test, Path(folder, "test")), _Side(snapshot, train, Path(folder, "train"))
        scores = likely_pairs(*sides, None)  # An executor's workers could not open a side.
    candidates = {(min(test[a], train[b]), max(test[a], train[b])): score for (a, b), score in scores.items()}
    return verified(snapshot, candidates, executor)


class _Side(Snapshot):
    """Some items of a snapshot, whose indexes are built afresh in `folder`, as in a new store."""

    def __init__(self, whole: Snapshot, items: list[int], folder: Path) -> None:
        states = [copy.copy(state) for state in whole._states]
        for state in states:
            (rows,) = np.nonzero(np.isin(state.digests, whole._digests[items]))
            state.digests, state.names = state.digests[rows], [state.names[row] for row in rows.tolist()]
        super().__init__(states, KINDS)
        self._folder = folder

    def cached_index(
        self,
        name: str,
        kinds: Iterable[str],
        build: Callable[[Path, Path | None], object],
        load: Callable[[Path], T],
    ) -> T:
        if name not in self._indexes:
            directory = self.cache_directory(name, None, self)
            build(directory, None)
            self._indexes[name] = load(directory)
        index: T = self._indexes[name]
        return index

    def cache_directory(self, name: str, settings: object, other: Snapshot, *, create: bool = False) -> Path:
        (self._folder / name).mkdir(parents=True, exist_ok=True)
        return self._folder / name
