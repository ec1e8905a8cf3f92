"""Brings one store into line with its source, at a cost that follows what has changed."""

import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from itertools import accumulate

from knnrs.errors import CorruptFileError, FolderUnavailableError
from knnrs.features.registry import FACTS_KEY, FeatureKind
from knnrs.images.formats import decoder_abilities
from knnrs.progress import stage
from knnrs.results import Changes
from knnrs.sources.archives.names import WITHIN, file_of
from knnrs.sources.walk import ONLY_ONLINE, QUIET, Exclusions, Listing, is_media
from knnrs.store.catalogue import NO_STAMP, Entry
from knnrs.store.compaction import compact
from knnrs.store.directory import Store
from knnrs.store.drives import digests_of_absent_drives, follow_drive
from knnrs.store.ingest import Ingest
from knnrs.store.member_ingest import MemberIngest
from knnrs.store.migration import convert_predecessors, has_stand_ins
from knnrs.store.renames import find_renamed
from knnrs.store.reuse import borrow_features, take_over_moved_store
from knnrs.store.snapshot import StoredFolder
from knnrs.store.writer import Writer

log = logging.getLogger(__name__)

_KEPT = '. In case its drive is not mounted, its features are kept; "knnrs forget" deletes them'


def update_store(folder: StoredFolder, kinds: Sequence[FeatureKind], executor: Executor | None) -> Changes:
    """Records the source's files as they are now, and computes `kinds` for the pictures that are new."""
    store, exclusions, _ = folder
    listing = _list(folder)
    if _is_current(store, exclusions, listing) and not has_stand_ins(store, kinds):
        return Changes()
    if not store.directory.exists():
        take_over_moved_store(store, listing)
    with store.writing() as waited:
        if waited:
            listing = _list(folder)
        with store.changing() as catalogue:
            if catalogue.setting("decoder") != decoder_abilities():
                catalogue.retry_all()
            is_new = not catalogue.segments()
            catalogue.set(listing="", root=str(store.root), decoder=decoder_abilities())
        if is_new:
            borrow_features(store, listing)
        with Writer(store) as writer:
            before = dict(writer.entries)
            follow_drive(writer, listing, exclusions)
            unread = _reconcile(writer, listing, exclusions)
            ingest = Ingest(writer, kinds, executor)
            ingest.add(unread)
            if listing.archives:
                MemberIngest(ingest, executor).add(listing, lambda name: name not in exclusions)
            if has_stand_ins(store, kinds):
                _complete(ingest, listing, exclusions, executor)
        _tidy(writer, kinds)
        with store.changing() as catalogue:
            # No listing shows a change to a file that a row of a table stands for.
            is_settled = not any(entry.retry and entry.problem is None for entry in writer.entries.values())
            catalogue.set(listing=_fingerprint(store, exclusions, listing) if is_settled else "unsettled")
    return _count_changes(before, writer.entries)


def complete_store(folder: StoredFolder, kinds: Sequence[FeatureKind], executor: Executor | None) -> None:
    """Computes the features of `kinds` that the store's pictures lack, without looking for other changes."""
    store = folder.store
    if convert_predecessors(store, kinds):
        return
    listing = _list(folder)  # Otherwise an unmounted drive would have every picture marked as skipped.
    with store.writing(create=False):
        with Writer(store) as writer:
            _complete(Ingest(writer, kinds, executor), listing, folder.exclusions, executor)
        with store.reading() as catalogue:
            # After an interrupted update, features with no file may belong to one that has only moved.
            settled = bool(catalogue.setting("listing"))
        if settled:
            _tidy(writer, kinds)


def repair_store(store: Store, *, create: bool = True) -> bool:
    """Reads the catalogue and every segment, drops what is damaged, and says whether there was any."""
    with store.writing(create=create):
        try:
            with store.changing() as catalogue:  # Some damage shows only to a writer.
                catalogue.verify()
                sound, live = True, len(catalogue.segments())
        except CorruptFileError:
            sound, live = False, 0
        if not sound:
            log.warning("%s is damaged; the folder will be listed again", store.catalogue_path)
            store.reset_catalogue()
        return len(store.open_segments(verify=True)) < live or not sound


def _complete(ingest: Ingest, listing: Listing, exclusions: Exclusions, executor: Executor | None) -> None:
    # A file may have become a placeholder since it was indexed.
    for name, entry in list(ingest.writer.entries.items()):
        if listing.problems.get(file_of(name)) == ONLY_ONLINE and ingest.is_incomplete(entry):
            ingest.writer.put_entry(name, entry._replace(problem=ONLY_ONLINE, retry=True))
    ingest.complete(lambda name: name not in exclusions)
    MemberIngest(ingest, executor).complete(lambda name: name not in exclusions and _counts(name, listing))


def _counts(name: str, listing: Listing) -> bool:
    """False for a member of an archive that is there but is not opened. What is known of it is kept."""
    archive = file_of(name)
    return archive == name or archive in listing.archives or archive not in listing.stamps


def _list(folder: StoredFolder) -> Listing:
    store, exclusions, source = folder
    source.require(_KEPT if store.exists() else "")
    with stage("Listing files"):
        listing = source.listing(exclusions)
    has_media = listing.archives or any(map(is_media, listing.stamps))
    if store.exists() and store.root.is_dir() and not listing.any_excluded and not has_media:
        with store.reading() as catalogue:
            pictures = {file_of(name) for name, entry in catalogue.entries().items() if entry.digest}
        if pictures and pictures.isdisjoint(listing.stamps) and not listing.has_placeholders():
            raise FolderUnavailableError(f"{store.root}: the folder has no pictures any more{_KEPT}")
    return listing


def _fingerprint(store: Store, exclusions: Exclusions, listing: Listing) -> str:
    return listing.fingerprint(store.root, exclusions.patterns, decoder_abilities())


def _is_current(store: Store, exclusions: Exclusions, listing: Listing) -> bool:
    if not store.exists():
        return False
    fingerprint = _fingerprint(store, exclusions, listing)
    with store.reading() as catalogue:
        return catalogue.setting("listing") == fingerprint and not any(
            os.access(store.root / file_of(name), os.R_OK)
            for name, _, retry in catalogue.skipped()
            if retry and name not in exclusions and _counts(name, listing)
        )


def _reconcile(writer: Writer, listing: Listing, exclusions: Exclusions) -> dict[str, Entry]:
    """Records what the listing alone shows, and returns the files that have to be read."""
    entries = writer.entries
    absent = {
        name: entries[name]
        for name in entries.keys() - listing.stamps.keys()
        if name not in exclusions and not _is_in_listed_archive(name, listing)
    }
    unread = {}
    for name, stamp in listing.stamps.items():
        old = entries.get(name)
        if old is None or old.stamp != stamp:
            unread[name] = Entry(stamp, listing.inodes[name])
        elif old.retry:
            unread[name] = old
    for name, entry in find_renamed(writer.store.root, unread, absent).items():
        writer.put_entry(name, entry)
        del unread[name]
    # What lies behind an unreadable folder or a broken link may come back, so its features are kept.
    for name, problem in listing.problems.items():
        absent.pop(name, None)
        digest = entries[name].digest if name in entries else None
        writer.put_entry(name, Entry(NO_STAMP, digest=digest, problem=problem))
    out_of_reach = {name.rstrip("/") + "/" for name in listing.problems}
    for name, entry in list(absent.items()) if out_of_reach else ():
        folders = accumulate(part + "/" for part in name.split("/"))
        if entry.digest and not out_of_reach.isdisjoint(folders):
            writer.put_entry(name, Entry(NO_STAMP, digest=absent.pop(name).digest, problem=QUIET))
    writer.commit()
    writer.drop_entries(list(absent))
    return unread


def _is_in_listed_archive(name: str, listing: Listing) -> bool:
    """Whether such a member is still there, only a pass over its archive can tell."""
    archive, _, member = name.partition(WITHIN)
    if member and listing.members is not None:
        return name in listing.members
    return archive != name and (archive in listing.archives or archive in listing.stamps)


def _tidy(writer: Writer, kinds: Sequence[FeatureKind]) -> None:
    digests = {entry.digest for entry in writer.entries.values()} | digests_of_absent_drives(writer.store)
    compact(writer.store, digests, {FACTS_KEY, *(kind.key for kind in kinds)})


def _count_changes(before: Mapping[str, Entry], after: Mapping[str, Entry]) -> Changes:
    old, new = (
        {name: entry.digest for name, entry in entries.items() if entry.problem is None}
        for entries in (before, after)
    )
    gone = Counter(old[name] for name in old.keys() - new.keys())
    came = Counter(new[name] for name in new.keys() - old.keys())
    moved = (gone & came).total()
    changed = sum(old[name] != new[name] for name in old.keys() & new.keys())
    return Changes(came.total() - moved, changed, moved, gone.total() - moved)
