"""Lists, describes and deletes stores."""

import logging
import os
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeAlias

from knnrs.errors import CorruptFileError, KnnrsError, NewerVersionError, StoreError
from knnrs.features.registry import FACTS_KEY, LOSSLESS_KEY, SOUND_KEY, name_in_key
from knnrs.results import Record, Results, Skipped
from knnrs.sources.registry import source_at
from knnrs.store.directory import (
    Store,
    discard,
    finish_forgetting,
    is_discarded,
    store_directories,
    stores_home,
)
from knnrs.store.index_cache import drop_shared_indexes
from knnrs.store.segments import key_of

Folder: TypeAlias = str | os.PathLike[str]


class StoreInfo(NamedTuple):
    """One store, as of its last update.

    `status` is "ready", "unfinished" (an update was interrupted, or is running), "missing" (the folder is),
    "damaged" or "newer" (than this release). For the last two, `folder` is the store's own directory.
    """

    folder: Path
    status: str
    pictures: int
    skipped: int
    features: tuple[str, ...]
    bytes: int
    store: Path

    def records(self) -> list[Record]:
        texts = {"folder": str(self.folder), "features": " ".join(self.features), "store": str(self.store)}
        return [self._asdict() | texts]


def list_stores(store: Folder | None = None) -> Results[StoreInfo]:
    """The stores in the user's cache folder, or in the directory `store`."""
    return Results(
        sorted(_describe(directory) for directory in store_directories(stores_home(store))), of=StoreInfo
    )


def store_info(folder: Folder, store: Folder | None = None) -> StoreInfo:
    return _describe(_find(folder, store).directory)


def skipped_files(folder: Folder, store: Folder | None = None) -> list[Skipped]:
    found = _find(folder, store)
    with found.reading() as catalogue:
        return [Skipped(found.root / name, reason) for name, reason, _ in catalogue.skipped()]


def forget(folder: Folder, *, store: Folder | None = None) -> StoreInfo:
    """Deletes the store of a folder, which need not exist any more, and says what it held."""
    found = _find(folder, store)
    info = _describe(found.directory)
    with found.lock():  # Windows cannot delete the lock itself until it is released.
        found.catalogue_path.unlink(missing_ok=True)
        shutil.rmtree(found.segments, ignore_errors=True)
    finish_forgetting(found.directory.parent)
    discard(found.directory)
    if is_discarded(found.directory):
        logging.getLogger(__name__).warning("Files in %s are in use, and are deleted later", found.directory)
    for directory in store_directories(found.directory.parent):
        drop_shared_indexes(Store(directory, directory))
    return info


def note_moved_files(paths: Collection[Path], store: Folder | None) -> None:
    """Clears the stores whose every picture is among these, or their folders would seem to be unmounted."""
    folders = {folder for parent in {path.parent for path in paths} for folder in (parent, *parent.parents)}
    for found in (Store.of(folder, stores_home(store)) for folder in folders):
        with suppress(KnnrsError):  # A store that cannot be used is the next search's to report.
            if found.exists():
                with found.reading() as catalogue:
                    names = [name for name, entry in catalogue.entries().items() if entry.digest]
                if all(found.root / name in paths for name in names):
                    with found.writing(create=False), found.changing() as catalogue:
                        catalogue.drop_entries(names)
                        catalogue.set(listing="emptied")


def _find(folder: Folder, store: Folder | None) -> Store:
    path, home = source_at(folder).root, stores_home(store)
    if path in store_directories(home.resolve()):
        return Store(path, path)
    found = Store.of(path, home)
    if not found.directory.is_dir() or is_discarded(found.directory):
        raise StoreError(f"{path} has no store in {home}")
    return found


def _describe(directory: Path) -> StoreInfo:
    size = _bytes_in(directory)
    try:
        store = Store.at(directory)
        with store.reading() as catalogue:
            keys = {key_of(name) for name in catalogue.segments()} - {FACTS_KEY, LOSSLESS_KEY, SOUND_KEY}
            counts = len(catalogue.pictures().names), len(catalogue.skipped())
            status = "ready" if catalogue.setting("listing") else "unfinished"
    except NewerVersionError:
        return StoreInfo(directory, "newer", 0, 0, (), size, directory)
    except (CorruptFileError, StoreError):
        return StoreInfo(directory, "damaged", 0, 0, (), size, directory)
    features = tuple(sorted({name_in_key(key) for key in keys}))
    return StoreInfo(
        store.root, status if store.root.exists() else "missing", *counts, features, size, directory
    )


def _bytes_in(directory: Path) -> int:
    total = 0
    for folder, _, names in os.walk(directory):
        for name in names:
            with suppress(FileNotFoundError):  # A writer may be at work.
                total += Path(folder, name).stat().st_size
    return total
