"""A fixed, read-only view of the pictures of one or more stores."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import compress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from knnrs.errors import CorruptFileError, StoreError
from knnrs.features.registry import FACTS_KEY, LOSSLESS_KEY, SOUND_KEY, kind_named
from knnrs.images.source import location_of
from knnrs.results import Skipped
from knnrs.sources.archives.names import WITHIN
from knnrs.sources.source import Source
from knnrs.sources.special_folders import JOURNAL
from knnrs.sources.walk import Exclusions, hidden_files
from knnrs.store.catalogue import Catalogue, Pictures
from knnrs.store.directory import Store
from knnrs.store.feature_table import FeatureTable, find_sorted
from knnrs.store.index_cache import OWN_SCOPE, IndexName, lasting_directory, load_or_build
from knnrs.store.segments import DIGEST, Segment, digest_array, key_of

T = TypeVar("T")

_WITHIN = WITHIN.encode()


class StoredFolder(NamedTuple):
    """One source of a collection."""

    store: Store
    exclusions: Exclusions
    source: Source


class StoreState:
    """What one store's catalogue said at one moment. `digests` is sorted, and has one for each of `names`.

    Members that an earlier update read are hidden if the source does not open archives.
    """

    def __init__(self, folder: StoredFolder) -> None:
        self.folder = folder
        store, exclusions, source = folder
        pictures = Pictures([])
        skipped: list[tuple[str, str, bool]] = []
        self.segment_names: list[str] = []
        self.opens_archives = False
        self._has_store = store.exists()
        if self._has_store:
            with store.reading() as catalogue:
                pictures, skipped = catalogue.pictures(), catalogue.skipped()
                self.segment_names = catalogue.segments()
                names = _all_names(pictures, skipped, catalogue)
                self.opens_archives = source.opens_archives(name for name in names if self._is_file(name))
        self.digests, self.names = digest_array([pictures.digests]), pictures.names
        if exclusions or (not self.opens_archives and _WITHIN in pictures.all_names):
            shown = [self.shows(os.fsdecode(name)) for name in self.names]
            self.digests, self.names = self.digests[np.array(shown, bool)], list(compress(self.names, shown))
        self.skipped = [Skipped(source.path(name), why) for name, why, _ in skipped if self.shows(name)]
        self._segments: dict[str, list[Segment]] = {}

    def shows(self, name: str) -> bool:
        return (self.opens_archives or WITHIN not in name) and name not in self.folder.exclusions

    def unread(self) -> list[str]:
        """The names that the store now lists beside its pictures, but for a quarantine's journal."""
        if not self._has_store:
            return []
        with self.folder.store.reading() as catalogue:
            names = [*(row[0] for row in catalogue.skipped()), *catalogue.passed_over()]
        return [name for name in names if self.shows(name) and name != JOURNAL]

    def labels(self) -> dict[Path, str]:
        source = self.folder.source
        return {
            source.path(name): label for name, label in source.labels(map(os.fsdecode, self.names)).items()
        }

    def _is_file(self, name: str) -> bool:
        return WITHIN not in name and name not in self.folder.exclusions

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

    def paths(self, digest: NDArray[np.bytes_], *, members: bool) -> list[Path]:
        """The members, or else the files, of the one digest in this array."""
        start, stop = self.digests.searchsorted(digest)[0], self.digests.searchsorted(digest, "right")[0]
        names = map(os.fsdecode, self.names[start:stop])
        return [self.folder.source.path(name) for name in names if (WITHIN in name) == members]


def _all_names(
    pictures: Pictures, skipped: Iterable[tuple[str, str, bool]], catalogue: Catalogue
) -> Iterator[str]:
    """Lazily, since the first picture mostly settles the question."""
    yield from map(os.fsdecode, pictures.names)
    yield from (row[0] for row in skipped)
    yield from catalogue.passed_over()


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
        self._entries: dict[str, NDArray[np.bool_]] = {}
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

    def is_sound_jpeg(self, item: int) -> bool:
        """True only if the item is known to decode without a warning."""
        return self._has_entry(SOUND_KEY, item)

    def is_plain_lossless(self, item: int) -> bool:
        """True only if the item is known to be lossless, and to have no colour profile."""
        return self._has_entry(LOSSLESS_KEY, item)

    def _has_entry(self, key: str, item: int) -> bool:
        if key not in self._entries:
            segments = [each for state in self._states for each in state.segments(key)]
            self._entries[key] = FeatureTable(segments, self._digests).segment_ids >= 0
        return bool(self._entries[key][item])

    def names(self, item: int) -> list[Path]:
        """Every path that leads to an item's bytes."""
        return self._file_names(item) + self.members(item)

    def _file_names(self, item: int) -> list[Path]:
        return [path for state in self._states for path in state.paths(self._digests[[item]], members=False)]

    def files(self, item: int) -> list[Path]:
        """The files that hold an item. A file that links give several names is listed once."""
        paths = self._file_names(item)
        return paths if len(paths) == 1 else distinct_files(paths)

    def members(self, item: int) -> list[Path]:
        """The members and rows that hold an item, and the pictures in memory."""
        states = (state for state in self._states if state.opens_archives)
        found = (path for state in states for path in state.paths(self._digests[[item]], members=True))
        return list(dict.fromkeys(found))

    def paths(self, item: int) -> list[Path]:
        """An item's files, and then its members. `read_image` reads each."""
        return self.files(item) + self.members(item)

    def source(self, item: int) -> Path:
        """An item's picture for `read_image`. `read_members` is quicker for many in compressed archives."""
        return self.paths(item)[0]

    def all_paths(self) -> list[Path]:
        """The `paths` of all the items, sorted. Pictures in memory are in the order they were given in."""
        copied = self.copied()
        paths = [path for item in copied for path in self.paths(item)]
        for state in self._states:
            (alone,) = np.nonzero(find_sorted(self._digests[copied], state.digests) < 0)
            paths += [state.folder.source.path(os.fsdecode(state.names[row])) for row in alone.tolist()]
        return sorted(paths, key=lambda path: location_of(path).parts)

    def unread_paths(self, *, members: bool = False) -> list[Path]:
        """The files, or else the members, that the stores now list beside the items, sorted.

        They are videos, skipped files and all others. An archive is a file, whether it was opened or not.
        """
        paths = {
            state.folder.source.path(name)
            for state in self._states
            for name in state.unread()
            if bool(name.partition(WITHIN)[2]) == members
        }
        return sorted(paths)

    def hidden_paths(self) -> list[Path]:
        """The hidden files that the folders now have, which no store lists."""
        folders = ((state.folder.store.root, state.folder.exclusions) for state in self._states)
        return sorted(
            {path for root, excluded in folders if root.is_dir() for path in hidden_files(root, excluded)}
        )

    def skipped_paths(self) -> set[Path]:
        return {skipped.path for state in self._states for skipped in state.skipped}

    def copied(self) -> NDArray[np.int64]:
        """The items that have several names, which may yet be links to one file."""
        return np.flatnonzero(self._name_counts > 1)

    def size(self, item: int) -> tuple[int, int]:
        """The width and height of an item's picture."""
        width, height = self._facts[item, 1:3].tolist()
        return width, height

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
