"""The public face of a collection."""

from __future__ import annotations

import logging
import operator
import os
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from concurrent.futures import Executor
from contextlib import suppress
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias, TypeVar

from knnrs.datasets.kinds import RELATED_KINDS, chosen_kinds
from knnrs.errors import CorruptFileError, StoreError
from knnrs.features.registry import KINDS, kinds_to_compute
from knnrs.images.decode import ImageSource, is_one_picture
from knnrs.images.source import rereadable_undecoded
from knnrs.progress import stage
from knnrs.results import Changes, Match, Matches, Results, Skipped
from knnrs.retrieval.rankers import RANKERS, Ranker, ranker_named
from knnrs.retrieval.search import search_batch
from knnrs.sources.archives.names import is_archive
from knnrs.sources.registry import source_at
from knnrs.sources.walk import Exclusions, is_compared_by_bytes
from knnrs.store.directory import Store, stores_home
from knnrs.store.snapshot import Snapshot, StoredFolder, StoreState
from knnrs.store.sync import complete_store, repair_store, update_store

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from knnrs.dedup.groups import DuplicateFinder, DuplicateGroup
    from knnrs.dedup.missing import Missing
    from knnrs.dedup.pairs import Pair
    from knnrs.retrieval.clusters import Cluster

T = TypeVar("T")
Folder: TypeAlias = str | os.PathLike[str]

DEFAULT_FEATURES = ("content",)
_QUERY_BATCH = 128
_ATTEMPTS = 4
_UNOPENED = "Archives not opened: %d, such as %s. Collection.open(folder, archives=True) reads them"

_log = logging.getLogger(__name__)


class Collection:
    """The pictures of some folders or other sources. Make one with `open` or `from_images`.

    It shows the folders as they were when it was opened or last updated, and `changes` is what that
    update found. It never writes to the folders.
    """

    def __init__(
        self, folders: Sequence[StoredFolder], features: Sequence[str], archives: bool | None = None
    ) -> None:
        self.changes = Changes()
        self._folders, self._archives = folders, archives
        self._kinds: set[str] = set()
        self._rankers: set[Ranker] = set()
        # "color" is both. Unless other kinds are named, it means all that the search by colour needs.
        only_rankers = RANKERS.keys() >= set(features)
        for name in features:
            if name in KINDS and not only_rankers:
                self._kinds.add(name)
            elif name in RANKERS:
                self._kinds.update(self._use(name).kinds)
            else:
                raise ValueError(f"features are among {', '.join(KINDS | RANKERS)}, not {name!r}")
        self._stores_seen: set[Store] = set()
        self._states: list[StoreState] | None = None
        self._paths: list[Path] | None = None
        self._snapshots: dict[frozenset[str], Snapshot] = {}

    @classmethod
    def open(
        cls,
        folders: Folder | Iterable[Folder],
        *,
        store: Folder | None = None,
        features: str | Iterable[str] | None = None,
        exclude: Folder | Iterable[Folder] = (),
        archives: bool | None = None,
        update: bool = True,
        executor: Executor | None = None,
    ) -> Collection:
        """Opens one folder or several, and indexes what is new in them.

        A tar, zip or Parquet file, or a CSV file of paths, can take the place of a folder.

        Args:
            store: the directory to keep the folders' stores in, if not the user's cache folder.
            features: what to compute at once: kinds ("sift", "color", "quadtree", "dino"), or values of
                `by`. The default is what `by="content"` needs. Others are computed when first needed.
            exclude: globs of files and folders to leave out.
            archives: whether to read the tar, zip and Parquet files within a folder. By default they are
                read only if it has no picture or video beside them.
            update: False takes the stores as they are, even while another process is updating them.
            executor: as for `update`.
        """
        sources = list(dict.fromkeys(source_at(folder, archives) for folder in _strings(folders)))
        if not sources:
            raise ValueError("a collection needs at least one folder")
        globs, home = _strings(exclude), stores_home(store)
        stored = [
            StoredFolder(Store.of(each.root, home), Exclusions.of(each.root, globs), each) for each in sources
        ]
        for folder in stored:
            if not folder.store.exists():
                folder.source.check()
        collection = cls(stored, DEFAULT_FEATURES if features is None else _strings(features), archives)
        if update:
            collection.update(executor)
        else:
            collection._repairing(collection._current_states)
        return collection

    @classmethod
    def from_images(
        cls,
        images: Iterable[ImageSource],
        names: Iterable[object] | None = None,
        *,
        features: str | Iterable[str] | None = None,
        executor: Executor | None = None,
    ) -> Collection:
        """A collection of anything that `read_image` takes, such as arrays or PIL images.

        Its `paths` are the `names`, or else the row numbers from 0, in the order given. The pictures are
        copied to the temporary folder, where they and their store last as long as the collection or a result.
        """
        from knnrs.sources.in_memory import InMemorySource

        source = InMemorySource.of(images, names)
        stored = StoredFolder(Store.of(source.root, source.root.parent), Exclusions(), source)
        collection = cls([stored], DEFAULT_FEATURES if features is None else _strings(features))
        collection.update(executor)
        return collection

    def __repr__(self) -> str:
        return f"Collection({[str(folder) for folder in self.folders]})"

    def __getstate__(self) -> dict[str, object]:
        """A copy refers to the same stores, and maps their files for itself."""
        return vars(self) | {
            "_states": None,
            "_paths": None,
            "_snapshots": {},
            "_rankers": set(self._rankers),
        }

    def __len__(self) -> int:
        return len(self.paths)

    @property
    def folders(self) -> list[Path]:
        return [folder.store.root for folder in self._folders]

    @property
    def paths(self) -> list[Path]:
        """Every picture, sorted. A file that links give several names is listed once."""
        if self._paths is None:
            self._paths = Snapshot(self._repairing(self._current_states), ()).all_paths()
        return list(self._paths)

    @property
    def labels(self) -> dict[Path, str]:
        """The label of each of `paths` that has one, in their order.

        It is the first folder below the root, or what an archive, a table or a list says.
        """
        labels: dict[Path, str] = {}
        for state in reversed(self._repairing(self._current_states)):
            labels |= state.labels()
        return {path: labels[path] for path in self.paths if path in labels}

    @property
    def unopened(self) -> list[Path]:
        """The archives and Parquet files in the folders that were not read, as `archives` said."""

        def work() -> set[Path]:
            states = (state for state in self._current_states() if not state.opens_archives)
            return {
                each.folder.source.path(name) for each in states for name in each.unread() if is_archive(name)
            }

        return sorted(self._repairing(work))

    @property
    def skipped(self) -> Results[Skipped]:
        """The files that look like pictures and could not be read, each with the reason."""
        states = self._repairing(self._current_states)
        return Results(sorted({skipped for state in states for skipped in state.skipped}), of=Skipped)

    def update(self, executor: Executor | None = None, *, verify: bool = False) -> Changes:
        """Indexes what has changed in the folders, and counts it.

        Pictures are read on all cores, or by the workers of `executor`, which must see the same paths.
        With `verify`, all stored features are checked now, and the indexes are rebuilt.
        """
        changes: list[Changes] = []

        def work() -> None:
            self._forget()
            kinds = kinds_to_compute(self._kinds)
            changes.extend(update_store(folder, kinds, executor) for folder in self._folders)
            self._stores_seen = {folder.store for folder in self._folders}
            self._snapshot(self._kinds, executor)
            for ranker in self._rankers:
                if ranker.refresh and len(snapshot := self._snapshot(ranker.kinds)):
                    ranker.refresh(snapshot)

        if verify:
            self._repair()
        self._repairing(work)
        self.changes = Changes(*map(sum, zip(*changes, strict=True)))
        return self.changes

    def search(self, image: ImageSource, k: int = 10, *, by: str = "content") -> Matches:
        """The k pictures closest to `image`, best first. A picture of the collection finds itself.

        `image` is anything that `read_image` takes. `by` is "content" (the same object or place), "color"
        (pictures that look alike), "layout" (the same composition) or "meaning" (the same kind of thing).
        """
        return self.search_many([image], k, by=by)[0]

    def search_many(
        self, images: Iterable[ImageSource], k: int = 10, *, by: str = "content"
    ) -> Results[Matches]:
        """`search` for each image, in batches, which is faster than one at a time."""
        if is_one_picture(images):
            raise TypeError("search_many takes several images; use search for one")
        if operator.index(k) < 1:
            raise ValueError(f"k must be at least 1, not {k}")
        ranker = self._use(by)

        def work(sources: list[ImageSource]) -> list[list[Match]]:
            return search_batch(self._snapshot(ranker.kinds), ranker, sources, int(k))

        results = Results(of=Matches)
        waiting = map(rereadable_undecoded, images)
        with stage("Searching", len(images) if isinstance(images, Sized) else None) as advance:
            while sources := list(islice(waiting, _QUERY_BATCH)):
                for source, matches in zip(sources, self._repairing(partial(work, sources)), strict=True):
                    results.append(Matches(matches, source if isinstance(source, Path) else len(results)))
                advance(len(sources))
        return results

    def duplicates(
        self,
        prefer: Folder | Iterable[Folder] = (),
        *,
        keep: Folder | Iterable[Folder] = (),
        removable_only: bool = True,
        executor: Executor | None = None,
    ) -> Results[DuplicateGroup]:
        """The files that can be deleted with nothing lost, grouped by the file that replaces them.

        Args:
            prefer: folders whose files are never listed in favour of one outside them.
            keep: folders whose files are never listed.
            removable_only: False adds the edits, and the copies that carry something of their own. Each
                says what it `loses`.
        """
        return self.with_duplicate_finder(
            lambda finder: finder.groups(removable_only=removable_only), prefer, keep=keep, executor=executor
        )

    def with_duplicate_finder(
        self,
        use: Callable[[DuplicateFinder], T],
        prefer: Folder | Iterable[Folder] = (),
        *,
        keep: Folder | Iterable[Folder] = (),
        executor: Executor | None = None,
    ) -> T:
        """For a review, which regroups later. If `use` meets damage, it is called again after a repair."""
        from knnrs.dedup import groups
        from knnrs.dedup.places import Places

        self._require_folders()
        places = Places.of(self.folders, _resolved(prefer), _resolved(keep))

        def work() -> T:
            snapshot = self._snapshot(groups.KINDS, executor)
            places.require_pictures(_media_paths(snapshot))
            return use(groups.DuplicateFinder(snapshot, places, executor))

        return self._repairing(work)

    def pairs(self, against: Collection | None = None, *, executor: Executor | None = None) -> Results[Pair]:
        """Every related pair of pictures: within this collection, or with `other` from `against`."""
        from knnrs.dedup import pairs

        if not isinstance(against, Collection | None):
            raise TypeError("against is another collection: pass Collection.open(folder)")
        self._require_folders()
        if against is not None:
            against._require_folders()
            # "No leaks" must not be the answer for pictures that were never looked at.
            unopened = [path for each in (self, against) if each._archives is None for path in each.unopened]
            if unopened:
                _log.warning(_UNOPENED, len(unopened), unopened[0])

        def work() -> Results[Pair]:
            others = None if against is None else against._snapshot(pairs.KINDS, executor)
            return pairs.find_pairs(self._snapshot(pairs.KINDS, executor), others, executor)

        return self._repairing(work, against)

    def missing_from(self, library: Collection, *, executor: Executor | None = None) -> Results[Missing]:
        """The files here that the library cannot replace, each with what would be lost.

        A picture is replaced if it would be removable for one of the library's. Videos, RAW and all other
        files need the same bytes there. Names do not matter.
        """
        from knnrs.dedup import missing

        if not isinstance(library, Collection):
            raise TypeError("library is another collection: pass Collection.open(folder)")
        self._require_folders()
        library._require_folders()

        def work() -> Results[Missing]:
            ours, theirs = (each._snapshot(missing.KINDS, executor) for each in (self, library))
            return missing.find_missing(ours, theirs, executor)

        return self._repairing(work, library)

    def clusters(self, *, executor: Executor | None = None) -> Results[Cluster]:
        """Groups of pictures of one object or place. Pictures in no group are left out."""
        from knnrs.retrieval import clusters

        return self._repairing(
            lambda: clusters.find_clusters(self._snapshot(clusters.KINDS, executor), executor)
        )

    def groups(
        self, kinds: str | Iterable[str] = RELATED_KINDS, *, executor: Executor | None = None
    ) -> NDArray[np.int64]:
        """A number for each of `paths`, as `GroupKFold` takes. Pictures that these kinds link share one."""
        from knnrs.datasets import groups

        wanted = chosen_kinds(kinds)
        return self.with_snapshot(
            lambda snapshot: groups.find_groups(snapshot, self.paths, wanted, executor),
            groups.KINDS,
            executor,
        )

    def with_snapshot(
        self, use: Callable[[Snapshot], T], kinds: Iterable[str], executor: Executor | None = None
    ) -> T:
        """For work that reads the pictures. If `use` meets damage, it is called again after a repair."""
        self._require_folders()
        return self._repairing(lambda: use(self._snapshot(kinds, executor)))

    def snapshot(self, *kinds: str) -> Snapshot:
        """The stored features of these kinds, for algorithms. Any that are missing are computed first."""
        return self._repairing(lambda: self._snapshot(kinds))

    def _require_folders(self) -> None:
        for folder in self._folders:
            folder.source.require(". Pictures are compared pixel by pixel, so their files are needed")

    def _use(self, by: str) -> Ranker:
        ranker = ranker_named(by)
        self._rankers.add(ranker)
        return ranker

    def _forget(self) -> None:
        self._states, self._paths, self._snapshots = None, None, {}

    def _current_states(self) -> list[StoreState]:
        if self._states is None:
            self._stores_seen |= {folder.store for folder in self._folders if folder.store.exists()}
            states = [StoreState(folder) for folder in self._folders]
            for store in self._stores_seen:
                store.require()
            self._states = states
        return self._states

    def _snapshot(self, kinds: Iterable[str], executor: Executor | None = None) -> Snapshot:
        names = frozenset(kinds)
        if (cached := self._snapshots.get(names)) is not None:
            return cached
        for attempt in range(_ATTEMPTS):
            snapshot = Snapshot(self._current_states(), sorted(names))
            if not (incomplete := snapshot.incomplete()):
                self._snapshots[names] = snapshot
                self._kinds = self._kinds | names
                return snapshot
            self._forget()
            # At first, look again: another process may have computed them, or merged their segments.
            for folder in incomplete if attempt else ():
                complete_store(folder, kinds_to_compute(names), executor)
        raise StoreError(f"{incomplete[0].store.root} keeps changing while it is being read")

    def _repairing(self, work: Callable[[], T], other: Collection | None = None) -> T:
        """Does the work, and if it meets damage, mends the stores and does it again."""
        for _ in range(_ATTEMPTS - 1):
            # The error holds on to mapped files, which Windows cannot delete. So it ends before the repair.
            with suppress(CorruptFileError):
                return work()
            self._repair()
            if other is not None:
                other._repair()
        return work()

    def _repair(self) -> None:
        self._forget()
        for folder in self._folders:
            if not folder.store.exists():
                continue
            if repair_store(folder.store, create=False):
                update_store(folder, kinds_to_compute(self._kinds), None)
            else:
                folder.store.drop_indexes()  # The damage can only be there.


def _media_paths(snapshot: Snapshot) -> Iterator[Path]:
    for item in range(len(snapshot)):
        yield from snapshot.names(item)
    yield from (path for path in snapshot.unread_paths() if is_compared_by_bytes(path.name))


def _strings(texts: Folder | Iterable[Folder]) -> list[str]:
    return [os.fspath(text) for text in ([texts] if isinstance(texts, str | os.PathLike) else texts)]


def _resolved(folders: Folder | Iterable[Folder]) -> list[Path]:
    return [Path(folder).expanduser().resolve() for folder in _strings(folders)]
