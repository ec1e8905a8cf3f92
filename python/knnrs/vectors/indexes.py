"""The four kinds of index."""

import json

from numpy.typing import ArrayLike

from knnrs import _core
from knnrs.vectors.arguments import FilePath, as_bits, one_of, optional_number, whole_number
from knnrs.vectors.index import Index


class ExactIndex(Index):
    """Scans every row, packed once for the tile kernel. `effort` has no effect.

    >>> ExactIndex([[0.0], [1.0], [5.0]], ids=[10, 20, 30]).search([[4.0]], 2).indices
    array([[30, 20]])
    """

    def __init__(self, X: ArrayLike, metric: str = "euclidean", *, ids: ArrayLike | None = None) -> None:
        super().__init__(X, ids, metric, None, 0, kind="exact")


class IvfIndex(Index):
    """An inverted file of k-means cells: the index for batches of queries.

    `cells` is two or three times the root of the number of rows by default, and `effort` is the number
    probed. Among many wide rows that is a mean, since a query probes as many as it needs.
    `recall` is the recall at 10 that the default effort is tuned for; None skips the measuring. It is
    measured on `queries`, at least 50 like those to come, or else on rows of `X`.
    """

    def __init__(
        self,
        X: ArrayLike,
        metric: str = "euclidean",
        *,
        cells: int | None = None,
        recall: float | None = 0.95,
        seed: int = 0,
        ids: ArrayLike | None = None,
        queries: ArrayLike | None = None,
    ) -> None:
        cells = optional_number(cells, "cells")
        super().__init__(X, ids, metric, recall, seed, queries, kind="ivf", cells=cells)


class SashIndex(Index):
    """A proximity graph under Houle and Sakuma's SASH: the index for one query at a time.

    Each node requests `parents` nodes of the level above and accepts `children` from the level below.
    `effort` is the width of the beam. `recall` is the recall at 10 that the default effort is tuned for;
    None skips the measuring, and never scans instead. `queries` is as for `IvfIndex`.

    `refine=False` gives the paper's structure alone, where `effort` is the number of nodes kept on each level
    (`pattern="uniform"`) or on the last (`"geometric"`).
    """

    def __init__(
        self,
        X: ArrayLike,
        metric: str = "euclidean",
        *,
        parents: int = 4,
        children: int = 16,
        refine: bool = True,
        pattern: str = "geometric",
        recall: float | None = 0.95,
        seed: int = 0,
        ids: ArrayLike | None = None,
        queries: ArrayLike | None = None,
    ) -> None:
        settings = {
            "parents": whole_number(parents, "parents"),
            "children": whole_number(children, "children"),
            "refine": bool(refine),
            "pattern": one_of(pattern, "pattern", ("geometric", "uniform")),
        }
        super().__init__(X, ids, metric, recall, seed, queries, kind="sash", **settings)


class HashedIndex(Index):
    """Lee and Yoon's index: k-means cells of spherical-hash codes. It keeps no rows.

    It takes raw rows and queries, and answers in the Hamming distance between their codes. `effort` is the
    number of cells probed, 8 by default. The spheres and centres are trained on the first rows and kept.
    """

    def __init__(
        self,
        X: ArrayLike,
        bits: int = 64,
        *,
        cells: int | None = None,
        seed: int = 0,
        ids: ArrayLike | None = None,
    ) -> None:
        settings = {"bits": as_bits(bits), "cells": optional_number(cells, "cells")}
        super().__init__(X, ids, "euclidean", None, seed, kind="hashed", **settings)

    @property
    def metric(self) -> str:
        return "hamming"


_KINDS: dict[str, type[Index]] = {
    "exact": ExactIndex,
    "ivf": IvfIndex,
    "sash": SashIndex,
    "hashed": HashedIndex,
}


def load_index(path: FilePath, *, mmap: bool = False) -> Index:
    """Read a saved index of any kind.

    With `mmap` it stays in its file, where processes share it. Nothing may then write into that file, as a
    copy over it does; `save` replaces it safely.

    Raises `TruncatedFileError`, `CorruptFileError` or `NewerVersionError`, which are all `IndexFileError`.
    """
    core = _core.Index.load(path, bool(mmap))
    index = object.__new__(_KINDS[json.loads(core.parameters())["kind"]])
    index._adopt(core)
    return index
