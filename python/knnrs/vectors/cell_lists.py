"""The inverted file without its quantiser, for callers that choose cells in a way of their own."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from knnrs import _core
from knnrs.vectors.arguments import (
    Distances,
    FilePath,
    Ids,
    Rows,
    as_codes_or_rows,
    as_ids,
    as_metric,
    whole_number,
)

_MOST_CELLS = np.iinfo(np.uint32).max


class CellLists:
    """Rows sorted by cell, where cell `c` is `rows[offsets[c]:offsets[c + 1]]`. It keeps no ids.

    Unlike an index, it pads short results with infinity and -1.
    """

    def __init__(self, rows: ArrayLike, offsets: ArrayLike, *, metric: str = "euclidean") -> None:
        self._core = _core.CellLists(
            as_codes_or_rows(rows, "rows", metric), as_ids(offsets, "offsets"), as_metric(metric)
        )

    @classmethod
    def from_cells(
        cls, rows: ArrayLike, cells: ArrayLike, count: int, *, metric: str = "euclidean"
    ) -> tuple[Self, NDArray[np.uint32] | slice]:
        """Sort rows into `count` cells, given the cell of each. Within a cell they keep their order.

        Also returns the index that sorts anything else as it did the rows, which is a slice if none moved.
        `cells` of type uint32 are not copied.

        >>> lists, order = CellLists.from_cells([[1.0], [2.0], [3.0]], [1, 0, 1], 3)
        >>> lists.offsets.tolist(), order.tolist()
        ([0, 1, 3, 3], [1, 0, 2])
        """
        count, numbers = whole_number(count, "count", at_most=_MOST_CELLS), np.asarray(cells)
        if numbers.dtype != np.uint32 or numbers.ndim != 1:
            # Clipped, so that no number wraps round into the range that the core accepts.
            numbers = as_ids(numbers, "cells").clip(-1, count)
        core, order = _core.CellLists.from_cells(
            as_codes_or_rows(rows, "rows", metric),
            np.require(numbers, np.uint32, ["C", "A"]),
            count,
            as_metric(metric),
        )
        return cls._wrap(core), slice(None) if order is None else order

    def search(self, queries: ArrayLike, probes: ArrayLike, k: int) -> tuple[Distances, Ids]:
        """Distances and positions (n, k) of the nearest rows in the distinct cells `probes` (n, p)."""
        return self._search(queries, np.asarray(probes), k, apart=False)

    def search_each(self, queries: ArrayLike, probes: ArrayLike, k: int) -> tuple[Distances, Ids]:
        """As `search`, but each probed cell is answered by itself, with shape (n, p, k)."""
        cells = np.asarray(probes)
        distances, positions = self._search(queries, cells, k, apart=True)
        return distances.reshape(*cells.shape, k), positions.reshape(*cells.shape, k)

    def _search(self, queries: ArrayLike, cells: Ids, k: int, *, apart: bool) -> tuple[Distances, Ids]:
        if cells.ndim != 2:
            raise ValueError(
                f"probes must have a row of cell numbers for each query, not shape {cells.shape}"
            )
        rows = as_codes_or_rows(queries, "queries", self._core.metric())
        return self._core.search(
            rows, as_ids(cells.ravel(), "probes"), cells.shape[1], whole_number(k, "k"), apart
        )

    def rows(self) -> Rows:
        return self._core.rows()

    @property
    def offsets(self) -> Ids:
        return self._core.offsets()

    def save(self, path: FilePath) -> None:
        self._core.save(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open a saved file, memory-mapped. A search verifies only the cells that it reads."""
        return cls._wrap(_core.CellLists.load(path))

    @classmethod
    def _wrap(cls, core: _core.CellLists) -> Self:
        lists = object.__new__(cls)
        lists._core = core
        return lists

    def __len__(self) -> int:
        return len(self._core)

    def __getstate__(self) -> bytes:
        return self._core.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self._core = _core.CellLists.from_bytes(state)


class LabelledLists(NamedTuple):
    """Cell lists of bytes whose row n has the label `labels[numbers[n]]`, at two bytes a row."""

    lists: CellLists
    numbers: NDArray[np.uint16]
    labels: Ids


def nearest_labels(
    parts: Sequence[LabelledLists], queries: NDArray[np.uint8], cells: Ids, k: int
) -> tuple[Distances, Ids]:
    """Distances and labels (n, k) of the nearest rows in each query's cell, as if the parts were one."""
    cores = [(part.lists._core, part.numbers, part.labels) for part in parts]
    return _core.nearest_labels(cores, queries, as_ids(cells, "cells"), whole_number(k, "k"))
