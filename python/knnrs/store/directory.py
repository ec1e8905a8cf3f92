"""The directory that holds all that is known of one folder of pictures."""

import hashlib
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from knnrs.cache import cache_root
from knnrs.errors import CorruptFileError, KnnrsError, StoreError
from knnrs.sources.walk import STORE_SUFFIX, describe
from knnrs.store.catalogue import Catalogue, create_catalogue, transaction
from knnrs.store.segments import SEGMENT_SUFFIX, Segment

log = logging.getLogger(__name__)

_DISCARDED = "discarded"


def stores_home(store: str | os.PathLike[str] | None) -> Path:
    """The directory of stores: the one named, or the default."""
    return cache_root() / "stores" if store is None else Path(store).expanduser().resolve()


def store_directories(home: Path) -> list[Path]:
    return sorted(path for path in home.glob(f"*{STORE_SUFFIX}") if path.is_dir() and not is_discarded(path))


def finish_forgetting(home: Path) -> None:
    """Deletes what had to be left of forgotten stores."""
    for directory in filter(is_discarded, list(home.glob(f"*{STORE_SUFFIX}"))):
        discard(directory)


def discard(directory: Path) -> None:
    """Deletes a directory. Windows keeps files that are mapped, so what is left is marked for a later try."""
    shutil.rmtree(directory, ignore_errors=True)
    with suppress(OSError):  # It is gone.
        (directory / _DISCARDED).touch(0o600)


def is_discarded(directory: Path) -> bool:
    return os.path.lexists(directory / _DISCARDED)


@dataclass(frozen=True)
class Store:
    """The store of the folder `root`: a catalogue, segments of features, and cached indexes."""

    directory: Path
    root: Path

    @classmethod
    def of(cls, root: Path, home: Path) -> "Store":
        hint = re.sub(r"[^A-Za-z0-9_]+", "-", root.name)[:40].strip("-") or "folder"
        return cls(home / f"{hint}-{hashlib.sha256(os.fsencode(root)).hexdigest()[:12]}{STORE_SUFFIX}", root)

    @classmethod
    def at(cls, directory: Path) -> "Store":
        """The store in this directory, whichever folder it describes."""
        with cls(directory, directory).reading() as catalogue:
            return cls(directory, Path(catalogue.setting("root") or ""))

    @property
    def catalogue_path(self) -> Path:
        return self.directory / "catalogue.sqlite"

    @property
    def segments(self) -> Path:
        return self.directory / "segments"

    @property
    def indexes(self) -> Path:
        return self.directory / "indexes"

    @property
    def drives(self) -> Path:
        return self.directory / "drives"

    def exists(self) -> bool:
        return self.catalogue_path.exists()

    def require(self) -> None:
        """For a store that was there. Without it, the folder would seem to have no pictures."""
        if not self.exists():
            raise StoreError(f"the store of {self.root} was deleted while it was in use")

    def reading(self) -> AbstractContextManager[Catalogue]:
        return transaction(self.catalogue_path)

    def changing(self) -> AbstractContextManager[Catalogue]:
        """A transaction that writes. The caller is inside `writing`."""
        return transaction(self.catalogue_path, write=True)

    def lock(self) -> AbstractContextManager[bool]:
        return locked(self.directory / "writer.lock", f"another process is updating {self.root}")

    @contextmanager
    def writing(self, *, create: bool = True) -> Iterator[bool]:
        """Makes the caller the one writer, creating the store if need be. Gives whether it had to wait."""
        if not create:
            self.require()
        with write_errors(self.directory):
            if is_discarded(self.directory):
                (self.directory / _DISCARDED).unlink(missing_ok=True)
                self.drop_indexes()
            finish_forgetting(self.directory.parent)
            for directory in (self.directory.parent, self.directory, self.segments):
                directory.mkdir(0o700, parents=True, exist_ok=True)
        with self.lock() as waited:
            if create and not self.exists():
                self.reset_catalogue()
            yield waited

    def reset_catalogue(self) -> None:
        """Forgets the files. Segments describe themselves, so the features are kept."""
        segments = [path.name for path in self.segments.glob(f"[!.]*{SEGMENT_SUFFIX}")]
        with write_errors(self.directory):
            create_catalogue(self.catalogue_path, self.root, segments)

    def open_segments(self, *, verify: bool = False) -> list[Segment]:
        """The live segments, for the writer. Damaged ones are dropped, and their features will be missed."""
        with self.reading() as catalogue:
            names = catalogue.segments()
        segments = []
        for name in names:
            try:
                segment = Segment(self.segments / name)
                if verify:
                    segment.verify()
                segments.append(segment)
            except CorruptFileError as error:
                log.warning("%s; its features will be computed again", error)
                with self.changing() as catalogue:
                    catalogue.swap_segments(drop=[name])
        return segments

    def sweep(self) -> None:
        """Deletes the segments that are no longer live, and what an interrupted writer left."""
        with self.reading() as catalogue:
            live = set(catalogue.segments())
        for path in self.segments.iterdir():
            if path.name not in live:
                with suppress(OSError):  # Windows keeps a mapped file; a later sweep gets it.
                    path.unlink()

    def drop_indexes(self) -> None:
        for directory in list(self.indexes.glob("*/*")):
            discard(directory)


@contextmanager
def locked(path: Path, who_has_it: str) -> Iterator[bool]:
    """Holds a lock that ends with the process. If it has to wait, it says so and gives True."""
    import filelock

    lock, waited = filelock.FileLock(path, mode=0o600), False
    with write_errors(path.parent):
        try:
            lock.acquire(blocking=False)
        except filelock.Timeout:
            log.warning("Waiting: %s", who_has_it)
            lock.acquire()
            waited = True
    try:
        yield waited
    finally:
        lock.release()


@contextmanager
def write_errors(directory: Path) -> Iterator[None]:
    """Names the store in errors such as a full disk."""
    try:
        yield
    except KnnrsError:
        raise
    except OSError as error:
        raise StoreError(f"cannot write to the store {directory}: {describe(error)}") from error


def link_or_copy(source: Path, target: Path) -> None:
    """Gives a file that never changes a second name, at no cost in space where the file system allows."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)
