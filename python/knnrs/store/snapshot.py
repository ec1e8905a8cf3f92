"""A fixed, read-only view of the pictures of one or more stores."""

import hashlib
import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from knnrs.errors import CorruptFileError, StoreError
from knnrs.features.registry import FACTS_KEY, kind_named
from knnrs.images.source import RereadableSource
from knnrs.results import Skipped
from knnrs.sources.walk import Exclusions
from knnrs.store.directory import Store
from knnrs.store.feature_table import FeatureTable, find_sorted
from knnrs.store.index_cache import OWN_SCOPE, IndexName, lasting_directory, load_or_build
from knnrs.store.segments import DIGEST, Segment, digest_array, key_of

T = TypeVar("T")


class StoredFolder(NamedTuple):
    """One folder of a collection."""

    store: Store
    exclusions: Exclusions


class StoreState:
    """What one store's catalogue said at one moment. `digests` is sorted, and has one for each of `names`."""

    def __init__(self, folder: StoredFolder) -> None:
        self.folder = folder
        store, exclusions = folder
        pictures: list[tuple[bytes, bytes]] = []
        skipped: list[tuple[str, str, bool]] = []
        self.segment_names: list[str] = []
        if store.exists():
            with store.reading() as catalogue:
                pictures, skipped = catalogue.pictures(), catalogue.skipped()
                self.segment_names = catalogue.segments()
        if exclusions:
            pictures = [row for row in pictures if os.fsdecode(row[1]) not in exclusions]
        self.digests = digest_array([row[0] for row in pictures])
        self.names = [row[1] for row in pictures]
        self.skipped = [Skipped(store.root / name, why) for name, why, _ in skipped if name not in exclusions]
        self._segments: dict[str, list[Segment]] = {}

    def segments(self, key: str) -> list[Segment]:
        """The segments of this key that can be opened. Once open, they outlive their deletion."""
        if key not in self._segments:
            segments = []
            for name in self.segment_names:
                if key_of(name) == key:
                    with suppress(CorruptFileError):
                        segments.append(Segment(self.folder.store.segments / name))
            self._segments[key] = segments
        return self._segments[key]

    def paths(self, digest: NDArray[np.bytes_]) -> list[Path]:
        """The files of the one digest in this array."""
        start, stop = self.digests.searchsorted(digest)[0], self.digests.searchsorted(digest, "right")[0]
        return [self.folder.store.root / os.fsdecode(name) for name in self.names[start:stop]]


class Snapshot:
    """The distinct pictures of a collection, called items, numbered in the order of their SHA-256.

    So the numbers depend on the contents alone: not on names, nor on the order of indexing.
    A snapshot pickles as a reference to its stores.
    """

    def __init__(self, states: Sequence[StoreState], kinds: Iterable[str]) -> None:
        self._states = states
        self._kinds = {name: kind_named(name) for name in kinds}
        every = np.concatenate([state.digests for state in states])
        if len(states) > 1:
            every.sort(kind="stable")
        (firsts,) = np.nonzero(np.append(True, every[1:] != every[:-1])[: len(every)])
        self._digests, self._name_counts = every[firsts], np.diff(firsts, append=len(every))
        # Of a picture's features under two keys, the later ones count.
        keys = {name: (kind.converted_key, kind.key) for name, kind in self._kinds.items()} | {
            FACTS_KEY: (FACTS_KEY,)
        }
        self._tables = {
            name: FeatureTable(
                [each for key in keys[name] for state in states for each in state.segments(key)],
                self._digests,
            )
            for name in keys
        }
        self._indexes: dict[str, Any] = {}

    def __len__(self) -> int:
        return len(self._digests)

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (tuple(state.folder for state in self._states), tuple(self._kinds), self.fingerprint)

    @property
    def roots(self) -> list[Path]:
        return [state.folder.store.root for state in self._states]

    @property
    def digests(self) -> NDArray[np.uint8]:
        """The SHA-256 of each item, shaped (n, 32)."""
        return self._digests.view(np.uint8).reshape(-1, 32)

    def digest(self, item: int) -> str:
        return bytes(self.digests[item]).hex()

    @cached_property
    def fingerprint(self) -> str:
        """Equal for two snapshots if and only if they have the same items."""
        return hashlib.sha256(self.digests.tobytes()).hexdigest()[:24]

    def find(self, digests: NDArray[np.uint8]) -> NDArray[np.int64]:
        """The item of each of these (m, 32) digests, or -1."""
        return find_sorted(self._digests, np.ascontiguousarray(digests).reshape(-1).view(DIGEST))

    @property
    def sizes(self) -> NDArray[np.int64]:
        """Each item's file size in bytes."""
        return self._facts[:, 0]

    @property
    def widths(self) -> NDArray[np.int64]:
        return self._facts[:, 1]

    @property
    def heights(self) -> NDArray[np.int64]:
        return self._facts[:, 2]

    @property
    def frames(self) -> NDArray[np.int64]:
        return self._facts[:, 3]

    @cached_property
    def _facts(self) -> NDArray[np.int64]:
        return self._tables[FACTS_KEY].stacked("facts").reshape(-1, 4).astype(np.int64, copy=False)

    def names(self, item: int) -> list[Path]:
        """Every path that leads to an item's bytes."""
        return [path for state in self._states for path in state.paths(self._digests[[item]])]

    def paths(self, item: int) -> list[Path]:
        """The files that hold an item. A file that links give several names is listed once."""
        paths = self.names(item)
        return paths if len(paths) == 1 else distinct_files(paths)

    def source(self, item: int) -> RereadableSource:
        """An item's picture for `read_image`, wherever it lies. Its path need not be that of a file."""
        return self.paths(item)[0]

    def source_at(self, path: Path) -> RereadableSource:
        """`source` for one of the collection's paths."""
        return path

    def all_paths(self) -> list[Path]:
        """The `paths` of all the items, sorted."""
        copied = self.copied()
        paths = [path for item in copied for path in self.paths(item)]
        for state in self._states:
            (alone,) = np.nonzero(find_sorted(self._digests[copied], state.digests) < 0)
            paths += [state.folder.store.root / os.fsdecode(state.names[row]) for row in alone.tolist()]
        return sorted(paths, key=lambda path: path.parts)

    def unread_paths(self) -> list[Path]:
        """What the stores now list beside the items: videos, skipped files, and all other files, sorted."""
        paths: set[Path] = set()
        for store, exclusions in (state.folder for state in self._states if state.folder.store.exists()):
            with store.reading() as catalogue:
                names = [name for name, entry in catalogue.entries().items() if entry.problem is not None]
            paths.update(store.root / name for name in names if name not in exclusions)
        return sorted(paths)

    def copied(self) -> NDArray[np.int64]:
        """The items that have several names, which may yet be links to one file."""
        return np.flatnonzero(self._name_counts > 1)

    def size(self, item: int) -> tuple[int, int]:
        """The width and height of an item's picture."""
        return int(self.widths[item]), int(self.heights[item])

    def features(self, kind: str) -> FeatureTable:
        """The features of one of the kinds that the snapshot was asked for."""
        return self._tables[kind]

    def incomplete(self) -> list[StoredFolder]:
        """The folders with pictures that lack features. Only a snapshot with none is fit for use."""
        lacking = self._digests[np.any([table.segment_ids < 0 for table in self._tables.values()], axis=0)]
        return [state.folder for state in self._states if (find_sorted(state.digests, lacking) >= 0).any()]

    def cached_index(
        self,
        name: str,
        kinds: Iterable[str],
        build: Callable[[Path, Path | None], object],
        load: Callable[[Path], T],
    ) -> T:
        """`load(directory)` for an index that is made from the features of `kinds` and kept in the store.

        If there is none for these items, `build(directory, previous)` first fills an empty directory.
        `previous` is that of the last index of this name and these settings, if any, to take files from.
        `load` must open all the files that it needs, since a later build deletes them.
        """
        if name not in self._indexes:
            store, scope = self._scope()
            settings = _short_hash(self._keys_in_use(kinds))
            wanted = IndexName(settings, scope, self.fingerprint)
            self._indexes[name] = load_or_build(store, name, wanted, build, load)
        index: T = self._indexes[name]
        return index

    def cache_directory(
        self, name: str, settings: object, other: "Snapshot", *, create: bool = False
    ) -> Path:
        """A place in the index cache for what concerns this snapshot and `other`, whatever their items."""
        store, scope = self._scope()
        if other is not self:
            scope = _short_hash((scope, other._scope()[1], other.roots))
        settings = settings, *(each._keys_in_use(each._kinds) for each in (self, other))
        return lasting_directory(store, name, _short_hash(settings), scope, create=create)

    def _keys_in_use(self, kinds: Iterable[str]) -> list[str]:
        return sorted(key for kind in kinds for key in {self._kinds[kind].key, *self._tables[kind].keys()})

    def _scope(self) -> tuple[Store, str]:
        """The store that has the snapshot's indexes, and the `IndexName.scope` of those."""
        folders = [state.folder for state in self._states if state.folder.store.exists()]
        folders.sort(key=lambda folder: folder.store.root)
        if not folders:
            raise StoreError(f"{self.roots[0]} has no store")
        scope = [(folder.store.root, folder.exclusions.patterns) for folder in folders]
        is_own = len(folders) == 1 and not folders[0].exclusions
        return folders[0].store, OWN_SCOPE if is_own else _short_hash(scope)


@lru_cache(maxsize=2)
def _reopen(folders: tuple[StoredFolder, ...], kinds: tuple[str, ...], fingerprint: str) -> Snapshot:
    snapshot = Snapshot([StoreState(folder) for folder in folders], kinds)
    if snapshot.fingerprint != fingerprint or snapshot.incomplete():
        raise StoreError(
            f"a worker cannot see the store {folders[0].store.directory}, or it has just changed"
        )
    return snapshot


def _short_hash(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:12]


def distinct_files(paths: list[Path]) -> list[Path]:
    """Asks the file system as it is now, since people delete what is reported as a copy."""
    files: dict[object, Path] = {}
    for path in paths:
        try:
            status = path.stat()
            identity: object = (status.st_dev, status.st_ino) if status.st_ino else path.resolve()
        except OSError:
            identity = path
        if files.setdefault(identity, path) != path and files[identity].resolve() != files[identity]:
            files[identity] = path if path.resolve() == path else files[identity]
    return list(files.values())
