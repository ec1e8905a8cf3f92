"""The rows of an NBNN classifier's training pictures, listed by cell."""

import threading
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from knnrs.estimators.codebook import Codebook
from knnrs.parallel import map_ordered
from knnrs.vectors import CellLists
from knnrs.vectors.arguments import Ids, Rows

Numbers = NDArray[np.integer[Any]]
_MOST_PARTS_OF_A_CLASS = 16
# Not a member of Examples, which has to pickle.
_listing_lock = threading.Lock()


class Entries(NamedTuple):
    """Encoded descriptors, with the cell and the training picture of each."""

    rows: Rows
    cells: Numbers
    pictures: Numbers


@dataclass(frozen=True, eq=False)
class Parts:
    """Each class's pictures, dealt into parts about as large as a small class.

    More examples put a class nearer to everything. So parts are scored as if they were classes, on equal
    terms. They are numbered class by class.
    """

    of_picture: Ids
    first_of_class: Ids
    count: int

    @classmethod
    def deal(cls, classes: Ids, *, balanced: bool) -> Self:
        """`classes` holds each picture's class number."""
        sizes = np.bincount(classes)
        # A few tiny classes among many should not have all the others cut up to match them.
        small = max(np.quantile(sizes, 0.1, method="lower"), sizes.max() / _MOST_PARTS_OF_A_CLASS)
        per_class = (
            np.maximum(np.rint(sizes / small), 1).astype(np.int64) if balanced else np.ones_like(sizes)
        )
        first = np.cumsum(per_class) - per_class
        places = np.argsort(np.argsort(classes, kind="stable"))
        return cls(first[classes] + places % per_class[classes], first, int(per_class.sum()))

    def class_scores(self, scores: NDArray[np.floating[Any]]) -> NDArray[np.float64]:
        """From shape (n, parts) to shape (n, classes): halfway between a class's mean part and its best.

        The best of many parts is partly luck, but by its mean a large class loses to lucky small ones.
        """
        sums = np.add.reduceat(scores, self.first_of_class, axis=1, dtype=np.float64)
        means = sums / np.diff(self.first_of_class, append=self.count)
        return np.asarray((means + np.maximum.reduceat(scores, self.first_of_class, axis=1)) / 2)


@dataclass(frozen=True, eq=False)
class Listing:
    """Searchable rows. List `cell * lists_per_cell + part` has rows `offsets[list]:offsets[list + 1]`."""

    lists: CellLists
    offsets: Ids
    lists_per_cell: int
    pictures: Numbers
    parts: Parts
    part_sizes: Ids

    def entries(self) -> Entries:
        sizes = np.diff(self.offsets[:: self.lists_per_cell])
        return Entries(self.lists.rows(), np.repeat(compact(np.arange(len(sizes))), sizes), self.pictures)


class Examples:
    """Entries that are sorted into lists when first searched, so that many small additions cost one sort."""

    def __init__(self, codebook: Codebook, entries: list[Entries], parts: Parts, *, by_part: bool) -> None:
        self.codebook = codebook
        self._unlisted = entries
        self._parts = parts
        self._by_part = by_part
        self._listing: Listing | None = None

    def entries(self) -> list[Entries]:
        with _listing_lock:
            return list(self._unlisted) if self._listing is None else [self._listing.entries()]

    def listing(self) -> Listing:
        with _listing_lock:
            if self._listing is None:
                self._listing = self._sorted()
                self._unlisted = []
            return self._listing

    def _sorted(self) -> Listing:
        pictures = np.concatenate([entries.pictures for entries in self._unlisted])
        parts = compact(self._parts.of_picture)[pictures]
        lists_per_cell = self._parts.count if self._by_part else 1
        n_lists = len(self.codebook.centres) * lists_per_cell
        keys = np.concatenate(
            [entries.cells for entries in self._unlisted], dtype=np.min_scalar_type(n_lists)
        )
        if self._by_part:
            keys = keys * lists_per_cell + parts
        offsets = np.concatenate([[0], np.cumsum(np.bincount(keys, minlength=n_lists))])
        rows = [entries.rows for entries in self._unlisted]
        if len(rows) > 1 or (keys[1:] < keys[:-1]).any():
            order = np.argsort(keys, kind="stable")
            rows, pictures = [_reordered(rows, order)], pictures[order]
        lists = CellLists(rows[0], offsets, metric=self.codebook.metric)
        return Listing(lists, offsets, lists_per_cell, pictures, self._parts, np.bincount(parts))


def compact(numbers: Numbers) -> Numbers:
    """The numbers in the smallest type that holds them."""
    return numbers.astype(np.min_scalar_type(numbers.max()))


def _reordered(pieces: list[Rows], order: Ids) -> Rows:
    """`np.concatenate(pieces)[order]`, without the copy in between."""
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    rows = np.empty((len(order), pieces[0].shape[1]), np.result_type(*{piece.dtype for piece in pieces}))
    starts = np.cumsum([0, *map(len, pieces)])
    # Seen as one item, a row is moved by one copy, not byte by byte.
    row_type = np.dtype((np.void, rows.shape[1] * rows.itemsize))

    def place(number: int) -> None:
        piece = np.ascontiguousarray(pieces[number], rows.dtype).view(row_type)[:, 0]
        rows.view(row_type)[:, 0][places[starts[number] : starts[number + 1]]] = piece

    list(map_ordered(place, range(len(pieces))))
    return rows
