"""Turns what users pass into what the core takes, or says what is wrong with it."""

import operator
from os import PathLike
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from knnrs import _core

Rows = NDArray[Any]
"""A C-contiguous matrix of uint8, int8, float16, float32 or float64."""
Distances = NDArray[np.floating[Any]]
Ids = NDArray[np.int64]
FilePath = str | PathLike[str]

METRICS = tuple(name for name, _ in _core.metrics())

METRIC_ALIASES = {"l2": "euclidean", "ip": "inner_product", "l1": "manhattan", "cityblock": "manhattan"}

_BIT_METRICS = tuple(name for name, counts_bits in _core.metrics() if counts_bits)
_USUAL_TYPES = frozenset(map(np.dtype, (np.uint8, np.float32, np.float64)))
_SCANNED_TYPES: frozenset[np.dtype[Any]] = _USUAL_TYPES | {np.dtype(np.int8), np.dtype(np.float16)}
_LARGEST_EXACT_INTEGER = 2**53
_LARGEST_ID = np.iinfo(np.int64).max


def as_metric(metric: str) -> str:
    return one_of(METRIC_ALIASES.get(metric, metric), "metric", METRICS)


def as_rows(
    values: ArrayLike, name: str, *, single: bool = False, kept: frozenset[np.dtype[Any]] = _USUAL_TYPES
) -> Rows:
    """Convert without loss to a `kept` type, copying only if needed. With `single`, a vector is one row."""
    array = np.asarray(values)
    if array.ndim != 2 or not array.shape[1]:
        if hasattr(values, "toarray"):
            raise TypeError(f"{name} is a sparse matrix, and knnrs takes dense rows: pass {name}.toarray()")
        if not (single and array.ndim == 1 and array.size):
            raise ValueError(f"{name} must be a 2-d array with a vector in each row, not shape {array.shape}")
        array = array[None]
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values: fill them or drop their rows")
    if array.dtype in kept and array.flags.c_contiguous and array.flags.aligned:
        return array
    native = array.dtype.newbyteorder("=")
    return np.array(array, dtype=native if native in kept else _lossless_dtype(array, name), order="C")


def as_codes_or_rows(values: ArrayLike, name: str, metric: str, *, single: bool = False) -> Rows:
    """`as_rows` for scans. Where the metric counts bits, int8 and integers that fit a byte are codes."""
    # For a single query, the checks below would take a tenth of the search.
    if type(values) is np.ndarray and values.dtype in _USUAL_TYPES and values.ndim == 2:
        flags = values.flags
        if flags.c_contiguous and flags.aligned and values.size:
            return values
    if metric in _BIT_METRICS and not hasattr(values, "toarray"):
        values = np.asanyarray(values)
        if values.dtype == np.int8:
            values = values.view(np.uint8)
        elif (
            values.dtype != np.uint8 and values.dtype.kind in "iu" and ((values >= 0) & (values < 256)).all()
        ):
            values = values.astype(np.uint8)
    return as_rows(values, name, single=single, kept=_SCANNED_TYPES)


def _lossless_dtype(array: NDArray[Any], name: str) -> np.dtype[Any]:
    kind, size = array.dtype.kind, array.dtype.itemsize
    if kind not in "biuf" or size > 8:
        raise TypeError(f"{name} must hold real numbers of at most 64 bits, not {array.dtype}")
    long_integers = kind in "iu" and size == 8 and array.size
    if long_integers and max(int(array.max()), -int(array.min())) > _LARGEST_EXACT_INTEGER:
        raise ValueError(f"{name} has integers beyond 2**53, which float64 cannot hold exactly")
    return np.promote_types(array.dtype, np.uint8 if kind in "bu" and size == 1 else np.float32)


def as_ids(values: ArrayLike, name: str) -> Ids:
    array = np.atleast_1d(np.asarray(list(values) if isinstance(values, set | frozenset) else values))
    if array.size and array.dtype.kind not in "iu":
        hint = " (np.flatnonzero turns a mask into row numbers)" if array.dtype.kind == "b" else ""
        raise TypeError(f"{name} must be integers, not {array.dtype}{hint}")
    if array.ndim != 1:
        raise ValueError(f"{name} must be a 1-d array, not shape {array.shape}")
    if array.dtype.kind == "u" and array.size and int(array.max()) > _LARGEST_ID:
        raise ValueError(f"{name} must fit in int64")
    return np.require(array, np.int64, ["C", "A"])


def as_id_set(values: ArrayLike | None, name: str) -> Ids | NDArray[np.uint8] | None:
    """Ids as they are, or a boolean mask over the ids from 0 as bytes."""
    if values is None:
        return None
    array = np.asarray(list(values) if isinstance(values, set | frozenset) else values)
    if array.dtype == np.bool_ and array.ndim == 1:
        return np.ascontiguousarray(array).view(np.uint8)
    return as_ids(array, name)


def whole_number(value: SupportsIndex, name: str, *, at_least: int = 1, at_most: int = _LARGEST_ID) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if number < at_least:
        raise ValueError(f"{name} must be at least {at_least}, not {number}")
    if number > at_most:
        raise ValueError(f"{name} must be at most {at_most}, not {number}")
    return number


def one_of(value: str, name: str, choices: tuple[str, ...]) -> str:
    if value not in choices:
        raise ValueError(f"there is no {name} {value!r}; choose from {', '.join(choices)}")
    return value


def optional_number(value: SupportsIndex | None, name: str) -> int | None:
    return None if value is None else whole_number(value, name)


def as_seed(seed: SupportsIndex) -> int:
    return whole_number(seed, "seed", at_least=0, at_most=2**64 - 1)


def as_bits(bits: SupportsIndex) -> int:
    count = whole_number(bits, "bits", at_least=8, at_most=4096)
    if count % 8:
        raise ValueError(f"bits must be a multiple of 8, not {count}")
    return count
