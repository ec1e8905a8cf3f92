"""The inverted file without its quantiser, for callers that choose cells in a way of their own."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from knnrs import _core
from knnrs.vectors.arguments import Distances, FilePath, Ids, Rows, as_codes_or_rows, as_ids, whole_number


class CellLists:
    """Rows sorted by cell, where cell `c` is `rows[offsets[c]:offsets[c + 1]]`. It keeps no ids.

    Unlike an index, it pads short results with infinity and -1.
    """

    def __init__(self, rows: ArrayLike, offsets: ArrayLike, *, metric: str = "euclidean") -> None:
        self._core = _core.CellLists(
            as_codes_or_rows(rows, "rows", metric), as_ids(offsets, "offsets"), metric
        )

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
        return np.array(self._core.offsets(), dtype=np.int64)

    def save(self, path: FilePath) -> None:
        self._core.save(path)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Open a saved file, memory-mapped. A search verifies only the cells that it reads."""
        lists = object.__new__(cls)
        lists._core = _core.CellLists.load(path)
        return lists

    def __len__(self) -> int:
        return len(self._core)

    def __getstate__(self) -> bytes:
        return self._core.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self._core = _core.CellLists.from_bytes(state)
