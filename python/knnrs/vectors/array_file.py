"""Named arrays in the project's one file format: versioned, checksummed and memory-mapped."""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knnrs import _core
from knnrs.errors import CorruptFileError
from knnrs.vectors.arguments import FilePath

_PLAIN_KINDS = "biufSU"


def save_arrays(
    path: FilePath, kind: str, arrays: Mapping[str, NDArray[Any]], meta: Mapping[str, Any] | None = None
) -> None:
    """Replace `path` atomically with a file that only its owner can read.

    `kind` says what the file holds, and `meta` is anything that JSON can express.
    """
    described = []
    for name, array in arrays.items():
        if array.dtype.kind not in _PLAIN_KINDS:
            raise TypeError(f"the array {name!r} holds {array.dtype}, which cannot be saved")
        plain = np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("<"))
        described.append(((name, plain.dtype.str, list(array.shape)), plain.reshape(-1).view(np.uint8)))
    # As one string, so that any text survives: file names may hold lone surrogates.
    _core.save_arrays(path, kind, described, json.dumps({"json": json.dumps(dict(meta or {}))}))


def load_arrays(path: FilePath, kind: str) -> "ArrayFile":
    """Open a file from `save_arrays`. Raises `IndexFileError` if it is damaged, newer or of another kind."""
    return ArrayFile(path, kind)


class ArrayFile:
    """An open file. Its arrays are read-only views, whose checksums are verified on first use."""

    def __init__(self, path: FilePath, kind: str) -> None:
        self._file = _core.MappedFile(path, kind)
        self.meta: dict[str, Any] = json.loads(json.loads(self._file.meta())["json"])
        self._layouts = {name: (np.dtype(dtype), tuple(shape)) for name, dtype, shape in self._file.arrays()}
        if any(dtype.kind not in _PLAIN_KINDS for dtype, _ in self._layouts.values()):
            raise CorruptFileError(f"{path}: the file is damaged: an array has the wrong type")

    @property
    def names(self) -> list[str]:
        return list(self._layouts)

    def shape(self, name: str) -> tuple[int, ...]:
        return self._layouts[name][1]

    def __contains__(self, name: str) -> bool:
        return name in self._layouts

    def __getitem__(self, name: str) -> NDArray[Any]:
        dtype, shape = self._layouts[name]
        return self._file.read(name, 0, math.prod(shape) * dtype.itemsize).view(dtype).reshape(shape)

    def rows(self, name: str, start: int, stop: int) -> NDArray[Any]:
        """`self[name][start:stop]`, verifying only the blocks that it touches."""
        dtype, (count, *row_shape) = self._layouts[name]
        wanted = range(count)[start:stop]
        row_bytes = math.prod(row_shape) * dtype.itemsize
        raw = self._file.read(name, wanted.start * row_bytes, (wanted.start + len(wanted)) * row_bytes)
        return raw.view(dtype).reshape(len(wanted), *row_shape)
