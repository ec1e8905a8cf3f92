"""Keeps what is known of drives that take turns at one path, as memory cards and backup disks do.

No system gives every drive a lasting identity, so a drive is known by its files' sizes and times. The
entries of one that is away wait in a catalogue of their own, and their features stay in the segments.
"""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from knnrs.errors import CorruptFileError
from knnrs.sources.walk import Exclusions, Listing
from knnrs.store.catalogue import NO_STAMP, Entry, create_catalogue, transaction
from knnrs.store.directory import Store, write_errors
from knnrs.store.writer import Writer

# A folder whose files were all replaced looks like another drive, so their features cannot be kept for ever.
_ABSENT_DRIVES_KEPT = 3
# Of the known files or of the listed ones, whichever are fewer: to delete many, or to add many, is no swap.
_LEAST_UNCHANGED_SHARE = 0.5


def follow_drive(writer: Writer, listing: Listing, exclusions: Exclusions) -> None:
    """If the listing is of another drive, saves the entries, and brings back that drive's if it is known."""
    store, stamps = writer.store, {*listing.stamps.values(), *listing.archives.values()}

    def is_listed(entries: Mapping[str, Entry]) -> bool:
        known = {entry.stamp for name, entry in entries.items() if name not in exclusions} - {NO_STAMP}
        return len(known & stamps) >= max(_LEAST_UNCHANGED_SHARE * min(len(known), len(stamps)), 1)

    if not store.root.is_dir() or not stamps or is_listed(writer.entries):
        return
    returned = next(((path, entries) for path, entries in _absent_drives(store) if is_listed(entries)), None)
    _save(store, writer.entries)
    if returned is not None:
        path, entries = returned
        writer.drop_entries(list(writer.entries.keys() - entries.keys()))
        for name, entry in entries.items():
            # A file that was refused may have become readable while the drive was away.
            writer.put_entry(name, entry._replace(retry=entry.retry or bool(entry.problem)))
        writer.commit()
        path.unlink()
    for path in _catalogues(store)[_ABSENT_DRIVES_KEPT:]:
        path.unlink()


def digests_of_absent_drives(store: Store) -> set[bytes | None]:
    return {entry.digest for _, entries in _absent_drives(store) for entry in entries.values()}


def _save(store: Store, entries: Mapping[str, Entry]) -> None:
    """Named by the stamps, so that an update that is resumed does not save the same drive twice."""
    if stamps := sorted(entry.stamp for entry in entries.values() if entry.digest):
        name = hashlib.sha256(ascii(stamps).encode()).hexdigest()[:24]
        with write_errors(store.directory):
            store.drives.mkdir(0o700, exist_ok=True)
            create_catalogue(store.drives / f"{name}.sqlite", store.root, entries=entries)


def _catalogues(store: Store) -> list[Path]:
    """The drive that left last comes first."""
    return sorted(store.drives.glob("*.sqlite"), key=lambda path: -path.stat().st_mtime_ns)


def _absent_drives(store: Store) -> Iterator[tuple[Path, dict[str, Entry]]]:
    for path in _catalogues(store):
        try:
            with transaction(path) as catalogue:
                entries = catalogue.entries()
        except CorruptFileError:
            path.unlink()
        else:
            yield path, entries
