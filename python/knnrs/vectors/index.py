"""What every index can do."""

import json
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from knnrs import _core
from knnrs.vectors.arguments import (
    FilePath,
    Ids,
    Rows,
    as_codes_or_rows,
    as_id_set,
    as_ids,
    as_metric,
    as_seed,
    optional_number,
    whole_number,
)
from knnrs.vectors.results import Neighbors, RadiusNeighbors


class Index:
    """The base of `ExactIndex`, `IvfIndex`, `SashIndex` and `HashedIndex`.

    An index keeps its own copy of the rows. Each row has an id: its row number, which `remove` never
    changes, or the integer given in `ids`. Any number of threads may search, add and remove at once.
    """

    def __init__(
        self,
        X: ArrayLike,
        ids: ArrayLike | None,
        metric: str,
        recall: float | None,
        seed: int,
        queries: ArrayLike | None = None,
        **kind: object,
    ) -> None:
        if recall is not None and not 0 < recall <= 1:
            raise ValueError(f"recall must be above 0 and at most 1, not {recall}")
        parameters = {
            "metric": as_metric(metric),
            "recall": None if recall is None else float(recall),
            "seed": as_seed(seed),
        }
        rows, labels = as_codes_or_rows(X, "X", metric), None if ids is None else as_ids(ids, "ids")
        asked = None if queries is None else as_codes_or_rows(queries, "queries", metric)
        self._adopt(_core.Index(json.dumps(parameters | kind), rows, labels, asked))

    def _adopt(self, core: _core.Index) -> None:
        self._core = core
        self._parameters: dict[str, Any] = json.loads(core.parameters())
        self._row_metric: str = self._parameters["metric"]

    def search(
        self,
        queries: ArrayLike,
        k: int,
        *,
        effort: int | None = None,
        allow: ArrayLike | None = None,
        deny: ArrayLike | None = None,
    ) -> Neighbors:
        """The `k` nearest rows of each query, ordered by distance and then by id.

        There are fewer columns only if fewer than `k` rows can be returned. `effort` is the number of cells
        probed or the width of the beam; by default it follows `recall` and grows with `k`.

        Only ids in `allow` are returned, and none in `deny`. Each is a list of ids, which need not be in the
        index, or a boolean mask whose entry i is for the id i.
        """
        rows = as_codes_or_rows(queries, "queries", self._row_metric, single=True)
        # Calls that would do nothing are spared, since a search for one query takes only a hundred such.
        found = self._core.search(
            rows,
            whole_number(k, "k"),
            None if effort is None else whole_number(effort, "effort"),
            None if allow is None else as_id_set(allow, "allow"),
            None if deny is None else as_id_set(deny, "deny"),
        )
        return tuple.__new__(Neighbors, found)

    def search_radius(
        self,
        queries: ArrayLike,
        radius: float,
        *,
        allow: ArrayLike | None = None,
        deny: ArrayLike | None = None,
    ) -> RadiusNeighbors:
        """The rows at most `radius` from each query, nearest first. The filters are those of `search`."""
        rows = as_codes_or_rows(queries, "queries", self._row_metric, single=True)
        filters = as_id_set(allow, "allow"), as_id_set(deny, "deny")
        return RadiusNeighbors(*self._core.search_radius(rows, radius, *filters))

    def neighbors(self, k: int, *, effort: int | None = None) -> Neighbors:
        """The `k` nearest other rows of each row, in the order of `ids`."""
        return Neighbors(*self._core.neighbors(whole_number(k, "k"), optional_number(effort, "effort")))

    def get(self, ids: ArrayLike) -> Rows:
        """A copy of the rows with these ids, or the row of a single id. An unknown id raises `ValueError`.

        A `HashedIndex` keeps no rows, and gives their codes.
        """
        rows = self._core.rows(as_ids(ids, "ids"))
        return rows[0] if isinstance(ids, Integral) else rows

    def add(self, X: ArrayLike, ids: ArrayLike | None = None, *, replace: bool = False) -> Ids:
        """Add rows and return their ids, which by default go on from the highest ever used.

        An id that is in the index already is an error, unless `replace` is set. If it raises, the index
        holds the rows that it held before.
        """
        rows = as_codes_or_rows(X, "X", self._row_metric, single=True)
        return self._core.add(rows, None if ids is None else as_ids(ids, "ids"), bool(replace))

    def remove(self, ids: ArrayLike) -> None:
        """Remove rows. If an id is not in the index, raise `ValueError` and remove none."""
        self._core.remove(as_ids(ids, "ids"))

    def save(self, path: FilePath) -> None:
        """Replace `path` atomically with a file for `load_index`, which only its owner can read.

        Removed rows are first dropped for good, so that the file does not hold them.
        """
        self._core.save(path)

    @property
    def ids(self) -> Ids:
        """The ids of the rows, in the order in which they were added."""
        return self._core.ids()

    @property
    def metric(self) -> str:
        """The metric of the distances returned."""
        return self._row_metric

    @property
    def width(self) -> int:
        return self._core.width()

    @property
    def effort(self) -> int | None:
        """The default effort for `k` up to 10, or None where a search scans every row."""
        return self._core.effort()

    @property
    def measured_recall(self) -> float | None:
        """The recall at 10 that the default effort gave on `queries` or its own rows, if it was measured."""
        return self._core.measured_recall()

    def __len__(self) -> int:
        return len(self._core)

    def __contains__(self, id: object) -> bool:
        limits = np.iinfo(np.int64)
        return (
            isinstance(id, Integral) and limits.min <= int(id) <= limits.max and self._core.contains(int(id))
        )

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {len(self):,} rows of width {self.width}, {self.metric}>"

    def __getstate__(self) -> bytes:
        return self._core.to_bytes()

    def __setstate__(self, state: bytes) -> None:
        self._adopt(_core.Index.from_bytes(state))
