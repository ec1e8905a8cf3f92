"""Indexes that can be rebuilt from the features, shared between processes through the store."""

import shutil
from collections.abc import Callable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import NamedTuple, TypeVar

from knnrs.errors import IndexFileError
from knnrs.store.directory import Store, discard, is_discarded, locked, write_errors

T = TypeVar("T")

OWN_SCOPE = "own"
_OTHER_SCOPES_KEPT = 2


class IndexName(NamedTuple):
    """Tells apart the directories of one index.

    Attributes:
        settings: stands for the settings of the features that it is built from.
        scope: stands for the other folders and the exclusions of the collection, or is `OWN_SCOPE`.
        contents: stands for the pictures.
    """

    settings: str
    scope: str
    contents: str


def load_or_build(
    store: Store,
    name: str,
    wanted: IndexName,
    build: Callable[[Path, Path | None], object],
    load: Callable[[Path], T],
) -> T:
    """Loads an index, first building it if no process has. `name` ends in its format, as in "content-2"."""
    family = store.indexes / name
    if (directory := _place(family, wanted)).is_dir():
        with suppress(FileNotFoundError, IndexFileError):  # Damaged, or replaced a moment ago.
            return load(directory)
    _make_directories(store, family)
    with locked(store.directory / f"{name}.lock", f"another process is indexing {store.root}"):
        if (directory := _place(family, wanted)).is_dir():
            with suppress(FileNotFoundError, IndexFileError):
                return load(directory)
            discard(directory)
        others = _published(family)
        alike = (path for path, found in others.items() if found[:2] == wanted[:2] and not is_discarded(path))
        directory, previous = _place(family, wanted), next(alike, None)
        _publish(store, directory, lambda draft: build(draft, previous))
        _prune(others, wanted)
        _drop_other_formats(family)
        return load(directory)


def lasting_directory(store: Store, name: str, settings: str, scope: str, *, create: bool) -> Path:
    """The directory of an index that holds for any pictures, and whose files are replaced in place."""
    wanted, family = IndexName(settings, scope, "any"), store.indexes / name
    directory = _place(family, wanted)
    if create and not directory.is_dir():
        others = _published(family)
        _make_directories(store, family, directory)
        _prune(others, wanted)
        _drop_other_formats(family)
    return directory


def _place(family: Path, name: IndexName) -> Path:
    """The index's directory, which cannot have the name of one that is still to be deleted."""
    paths = (family / (".".join(name) + "+" * taken) for taken in count())
    return next(path for path in paths if not is_discarded(path))


def _make_directories(store: Store, *directories: Path) -> None:
    with write_errors(store.directory):
        for directory in (store.indexes, *directories):
            directory.mkdir(0o700, exist_ok=True)


def _published(family: Path) -> dict[Path, IndexName]:
    """The finished directories of an index, newest first."""
    paths = sorted(family.glob("*.*.*"), key=lambda path: -path.stat().st_mtime)
    return {path: IndexName(*path.name.split(".", 2)) for path in paths}


def _publish(store: Store, directory: Path, build: Callable[[Path], object]) -> None:
    draft = directory.with_name("draft")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        with write_errors(store.directory):
            draft.mkdir(0o700)
            build(draft)
            draft.rename(directory)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _prune(others: dict[Path, IndexName], newest: IndexName) -> None:
    usable = [
        path
        for path, name in others.items()
        if name.settings == newest.settings and name.scope != newest.scope and not is_discarded(path)
    ]
    own = [path for path in usable if others[path].scope == OWN_SCOPE]
    kept = own + [path for path in usable if path not in own][:_OTHER_SCOPES_KEPT]
    for path in others.keys() - kept:
        discard(path)


def _drop_other_formats(family: Path) -> None:
    for other in family.parent.iterdir():
        if other != family and other.name.rpartition("-")[0] == family.name.rpartition("-")[0]:
            shutil.rmtree(other, ignore_errors=True)


def drop_shared_indexes(store: Store) -> None:
    """Deletes the indexes that may describe the pictures of other folders too."""
    for family in store.indexes.glob("*"):
        for path, name in _published(family).items():
            if name.scope != OWN_SCOPE:
                discard(path)
