"""Starts a new store from what the stores beside it know of the same pictures."""

from collections.abc import Iterator
from contextlib import suppress

from knnrs.errors import KnnrsError
from knnrs.sources.walk import Listing
from knnrs.store.catalogue import Entry
from knnrs.store.directory import Store, link_or_copy, store_directories
from knnrs.store.reading import hash_files
from knnrs.store.renames import find_renamed

_SAMPLE = 8


def take_over_moved_store(store: Store, listing: Listing) -> None:
    """If the folder is one that had a store under another name, renames that store."""
    for other in _neighbours(store):
        with suppress(KnnrsError, OSError):
            if not other.root.exists() and _same_files(_pictures(other), listing):
                other.directory.rename(store.directory)
                return


def borrow_features(store: Store, listing: Listing) -> None:
    """Links to the segments of stores that share pictures with the folder. Compaction drops the surplus."""
    by_size = {stamp[0]: name for name, stamp in listing.stamps.items()}
    for other in _neighbours(store):
        with suppress(KnnrsError, OSError):
            pictures = _pictures(other)
            names = sorted({by_size[each.stamp[0]] for each in pictures.values() if each.stamp[0] in by_size})
            sample = [str(store.root / name) for name in names[:: len(names) // _SAMPLE + 1]]
            if {each.digest for each in pictures.values()} & {each.digest for each in hash_files(sample)}:
                _link_segments(other, store)
                if not other.root.exists():
                    _adopt_entries(pictures, store, listing)


def _adopt_entries(pictures: dict[str, Entry], store: Store, listing: Listing) -> None:
    """For a folder that has moved, where no inodes prove it. So the other store stays, in case it has not."""
    listed = {name: Entry(stamp, listing.inodes[name]) for name, stamp in listing.stamps.items()}
    renamed = find_renamed(store.root, listed, pictures)
    with store.changing() as catalogue:
        catalogue.put_entries(renamed)


def _neighbours(store: Store) -> Iterator[Store]:
    for directory in store_directories(store.directory.parent):
        if directory != store.directory:
            with suppress(KnnrsError):
                yield Store.at(directory)


def _pictures(store: Store) -> dict[str, Entry]:
    with store.reading() as catalogue:
        return {name: entry for name, entry in catalogue.entries().items() if entry.problem is None}


def _same_files(pictures: dict[str, Entry], listing: Listing) -> bool:
    """Whether most are the very same files. A copy will not do: the original may only be unmounted."""
    same = sum(
        entry.stamp == listing.stamps.get(name) and entry.inode == listing.inodes[name] != 0
        for name, entry in pictures.items()
    )
    return same > len(pictures) / 2


def _link_segments(source: Store, target: Store) -> None:
    with source.reading() as catalogue:
        names = catalogue.segments()
    for name in names:
        if not (target.segments / name).exists():
            link_or_copy(source.segments / name, target.segments / name)
    with target.changing() as catalogue:
        catalogue.swap_segments(add=names)
