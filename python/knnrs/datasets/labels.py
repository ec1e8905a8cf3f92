"""A caller's labels, matched with the paths of a collection."""

from __future__ import annotations

import logging
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from knnrs.collection import Collection

Label: TypeAlias = str | int | None
Labels: TypeAlias = Mapping[Any, Any] | Iterable[Any] | None


def labels_by_path(collection: Collection, labels: Labels) -> Mapping[Path, Label]:
    """`labels` is None for the collection's own, a mapping from paths, or one for each of its `paths`."""
    from knnrs.collection import Collection

    if not isinstance(collection, Collection):
        raise TypeError("the first argument is a collection: pass Collection.open(folder)")
    if labels is None:
        return collection.labels
    if isinstance(labels, str | bytes) or not isinstance(labels, Iterable):
        raise TypeError("labels is a mapping from paths to labels, or a label for each of the paths")
    # A pandas Series is either, by its index.
    keyed: Any = labels
    if isinstance(labels, Mapping) or (hasattr(labels, "keys") and all(map(_is_path, keyed.keys()))):
        found = _by_key(collection, keyed)
    else:
        values = list(labels)
        if len(values) != len(collection):
            raise ValueError(f"the collection has {len(collection)} paths but there are {len(values)} labels")
        found = dict(zip(collection.paths, map(_label, values), strict=True))
    if len({isinstance(label, str) for label in found.values() if label is not None}) > 1:
        raise ValueError("labels must be all strings or all integers")
    return found


def class_numbers(labels: Sequence[Label]) -> tuple[list[Label], NDArray[np.int64]]:
    """The distinct labels, sorted, and the place of each label among them, or -1 for None."""
    names: list[Label] = [*sorted({label for label in labels if label is not None})]
    numbers = {name: number for number, name in enumerate(names)}
    return names, np.array([numbers.get(label, -1) for label in labels], np.int64)


def _is_path(key: object) -> bool:
    return isinstance(key, str | os.PathLike)


def _by_key(collection: Collection, labels: Mapping[Any, Any]) -> dict[Path, Label]:
    """A relative path starts from the working folder, or else from one of the collection's."""
    known = {*collection.paths, *(path for path, _ in collection.skipped)}
    found, unknown = {}, []
    for key, label in labels.items():
        given = Path(key if _is_path(key) else str(key))
        if path := next((each for each in _spellings(given, collection.folders) if each in known), None):
            found[path] = _label(label)
        else:
            unknown.append(str(key))
    if unknown and not found:
        raise ValueError(f"no key of labels is a path of the collection; the first is {unknown[0]!r}")
    if unknown:
        logging.getLogger(__name__).warning(
            "Labels of paths that are not in the collection: %d, such as %r", len(unknown), unknown[0]
        )
    return found


def _spellings(path: Path, folders: list[Path]) -> Iterable[Path]:
    yield path
    yield path.parent.resolve() / path.name
    yield from (folder / path for folder in folders)


def _label(value: object) -> Label:
    """A table's column of integers turns to floats, with NaN, where some are missing."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, float) and (math.isnan(value) or value.is_integer()):
        return None if math.isnan(value) else int(value)
    if not isinstance(value, str | int | None):
        raise ValueError(f"a label is a string, an integer or None, not {value!r}")
    return value
