"""The rows of an NBNN classifier's training pictures, listed by cell."""

import threading
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from knnrs.estimators.nbnn.codebook import Codebook
from knnrs.vectors import CellLists
from knnrs.vectors.arguments import Ids, Rows

Numbers = NDArray[np.integer[Any]]
_MOST_SHARDS_OF_A_CLASS = 16
# Not a member of Examples, which has to pickle.
_sort_lock = threading.Lock()


class Entries(NamedTuple):
    """Encoded descriptors, with the cell and the training picture of each."""

    rows: Rows
    cells: Numbers
    pictures: Numbers


@dataclass(frozen=True, eq=False)
class Shards:
    """Each class's pictures, divided into shards about as large as a small class.

    More examples put a class nearer to everything. So shards are scored as if they were classes, on equal
    terms. They are numbered class by class.
    """

    of_picture: Ids
    first_of_class: Ids
    count: int

    @classmethod
    def of(cls, classes: Ids, *, balanced: bool) -> Self:
        """`classes` holds each picture's class number."""
        sizes = np.bincount(classes)
        # A few tiny classes among many should not have all the others cut up to match them.
        small = max(np.quantile(sizes, 0.1, method="lower"), sizes.max() / _MOST_SHARDS_OF_A_CLASS)
        per_class = (
            np.maximum(np.rint(sizes / small), 1).astype(np.int64) if balanced else np.ones_like(sizes)
        )
        first = np.cumsum(per_class) - per_class
        places = np.argsort(np.argsort(classes, kind="stable"))
        return cls(first[classes] + places % per_class[classes], first, int(per_class.sum()))

    def class_scores(self, scores: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
        """From shape (n, shards) to shape (n, classes): halfway between a class's mean shard and its best.

        The best of many shards is partly luck, but by its mean a large class loses to lucky small ones.
        """
        sums = np.add.reduceat(scores, self.first_of_class, axis=1, dtype=np.float64)
        means = sums / np.diff(self.first_of_class, append=self.count)
        return np.asarray((means + np.maximum.reduceat(scores, self.first_of_class, axis=1)) / 2)


@dataclass(frozen=True, eq=False)
class InvertedLists:
    """Searchable rows. List `cell * lists_per_cell + shard` has rows `offsets[list]:offsets[list + 1]`."""

    lists: CellLists
    offsets: Ids
    lists_per_cell: int
    pictures: Numbers
    shards: Shards
    shard_sizes: Ids

    def entries(self) -> Entries:
        sizes = np.diff(self.offsets[:: self.lists_per_cell])
        return Entries(self.lists.rows(), np.repeat(compact(np.arange(len(sizes))), sizes), self.pictures)


class Examples:
    """Entries that are sorted into lists when first searched, so that many small additions cost one sort."""

    def __init__(self, codebook: Codebook, entries: list[Entries], shards: Shards, *, by_shard: bool) -> None:
        self.codebook = codebook
        self._unlisted = entries
        self._shards = shards
        self._by_shard = by_shard
        self._inverted: InvertedLists | None = None

    def entries(self) -> list[Entries]:
        with _sort_lock:
            return list(self._unlisted) if self._inverted is None else [self._inverted.entries()]

    def inverted_lists(self) -> InvertedLists:
        with _sort_lock:
            if self._inverted is None:
                self._inverted = self._sorted()
                self._unlisted = []
            return self._inverted

    def _sorted(self) -> InvertedLists:
        pictures = np.concatenate([entries.pictures for entries in self._unlisted])
        shards = compact(self._shards.of_picture)[pictures]
        lists_per_cell = self._shards.count if self._by_shard else 1
        shard_sizes = np.bincount(shards)
        keys = np.concatenate([entries.cells for entries in self._unlisted], dtype=np.uint32)
        if self._by_shard:
            keys *= lists_per_cell
            keys += shards
        pieces = [entries.rows for entries in self._unlisted]
        lists, order = CellLists.from_cells(
            pieces[0] if len(pieces) == 1 else np.concatenate(pieces),
            keys,
            len(self.codebook.centres) * lists_per_cell,
            metric=self.codebook.metric,
        )
        return InvertedLists(lists, lists.offsets, lists_per_cell, pictures[order], self._shards, shard_sizes)


def compact(numbers: Numbers) -> Numbers:
    """The numbers in the smallest type that holds them."""
    return numbers.astype(np.min_scalar_type(numbers.max()))
