"""Reads matrices from TEXMEX files and from NumPy's own format."""

import os
from pathlib import Path

import numpy as np

_TEXMEX_TYPES = {".fvecs": "<f4", ".ivecs": "<i4", ".bvecs": "u1"}
VECTOR_SUFFIXES = (*_TEXMEX_TYPES, ".npy")


def read_vectors(path: str | os.PathLike[str], *, limit: int | None = None) -> np.ndarray:
    """The (rows, width) matrix in an .fvecs (float32), .ivecs (int32), .bvecs (uint8) or .npy file.

    With `limit`, only that many rows are read from the start, however large the file is.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    if suffix not in VECTOR_SUFFIXES:
        raise ValueError(f"{path}: a vector file's name must end in one of {', '.join(VECTOR_SUFFIXES)}")
    if limit is not None and limit < 0:
        raise ValueError(f"limit must not be negative, not {limit}")
    return _read_npy(path, limit) if suffix == ".npy" else _read_texmex(path, _TEXMEX_TYPES[suffix], limit)


def open_npy(path: Path) -> np.ndarray:
    """The memory-mapped array in an .npy file, which is never unpickled."""
    try:
        return np.lib.format.open_memmap(path, mode="r")
    except ValueError as error:
        raise ValueError(f"{path} is not a whole NumPy array: {error}") from error


def _read_npy(path: Path, limit: int | None) -> np.ndarray:
    rows = open_npy(path)
    if rows.ndim != 2 or rows.dtype.kind not in "buif":
        raise ValueError(f"{path} must hold a 2-D array of numbers, not {rows.dtype} of shape {rows.shape}")
    return np.array(rows[:limit], order="C")


def _read_texmex(path: Path, item_type: str, limit: int | None) -> np.ndarray:
    """Each row is its width, as a little-endian int32, and then its values."""
    size = path.stat().st_size
    if size < 4:
        raise ValueError(f"{path} holds no vectors")
    width = int(np.fromfile(path, "<i4", count=1)[0])
    if width < 1 or size % (4 + width * np.dtype(item_type).itemsize):
        raise ValueError(
            f"{path} is cut short or is no {path.suffix} file: {size} bytes in rows of width {width}"
        )
    rows = np.memmap(path, [("width", "<i4"), ("values", item_type, (width,))], mode="r")[:limit]
    if (odd := np.flatnonzero(rows["width"] != width)).size:
        raise ValueError(f"{path}: row {odd[0]} has width {rows['width'][odd[0]]}, but row 0 has {width}")
    return np.array(rows["values"], order="C")
