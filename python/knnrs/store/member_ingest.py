"""Reads the members of archives into a store, in one pass over each.

This process reads and hashes, since a compressed archive has only one way in. Workers get the bytes of the
pictures that are new. The catalogue has an entry for each member, with its archive's stamp, and one under
the archive's name and `WITHIN` alone, which says how the last pass ended.
"""

import hashlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import replace
from functools import partial

from knnrs.errors import MissingExtraError
from knnrs.features.registry import FeatureKind
from knnrs.images.formats import HEADER_BYTES, begins_like_picture, reads_heif
from knnrs.parallel import map_within_bytes
from knnrs.progress import Advance, stage
from knnrs.sources.archives.member import Member
from knnrs.sources.archives.names import WITHIN, file_of, is_archive
from knnrs.sources.archives.scan import scan
from knnrs.sources.walk import QUIET, Listing, Stamp, promises_picture
from knnrs.store.catalogue import NO_STAMP, Entry
from knnrs.store.ingest import BATCH_BYTES, LARGEST_BATCH, Ingest
from knnrs.store.reading import MemberBytes, Reading, extract_members, failure

_Batch = tuple[tuple[FeatureKind, ...], list[MemberBytes]]
_NOT_FOUND = "the archive has no such member"


class MemberIngest:
    """Brings members into the store of an `Ingest`."""

    def __init__(self, ingest: Ingest, executor: Executor | None) -> None:
        self._ingest, self._executor = ingest, executor
        self._writer = ingest.writer
        self._waiting: dict[bytes, dict[str, Entry]] = {}  # The members of each digest that is being decoded.
        self._ends: dict[str, Entry] = {}
        self._seen: set[str] = set()

    def add(self, listing: Listing, wanted: Callable[[str], bool]) -> None:
        """Reads the listing's archives that are new or changed, or have members to try again."""
        entries, listed = self._writer.entries, listing.members

        def is_current(name: str, stamp: Stamp) -> bool:
            return name in entries and entries[name].stamp == stamp and not entries[name].retry

        due = {name for name, stamp in listing.archives.items() if not is_current(name + WITHIN, stamp)}
        due |= {file_of(name) for name, entry in entries.items() if entry.retry and WITHIN in name}
        due |= {file_of(name) for name in listed or () if name not in entries}
        archives = {name: listing.archives[name] for name in sorted(due & listing.archives.keys())}
        incomplete = set()

        def needs(name: str) -> bool:
            if (listed is not None and name not in listed) or is_current(name, archives[file_of(name)]):
                return False
            if not wanted(name):
                incomplete.add(file_of(name))
            return wanted(name)

        self._read(archives, needs)
        known = {name for name in {*entries, *(listed or ())} if WITHIN in name and file_of(name) in archives}
        self._settle(known - self._seen - self._ends.keys() - listing.problems.keys(), listed is not None)
        for name, end in self._ends.items():
            # The excluded members are still to be read, by an update that does not exclude them.
            self._writer.put_entry(name, end._replace(retry=end.retry or file_of(name) in incomplete))

    def complete(self, wanted: Callable[[str], bool]) -> None:
        """Computes what the store lacks of the members that it lists under `wanted` names."""
        lacking = {
            name: entry
            for name, entry in self._writer.entries.items()
            if WITHIN in name and self._ingest.is_incomplete(entry) and wanted(name)
        }
        self._read({file_of(name): entry.stamp for name, entry in lacking.items()}, lacking.__contains__)
        for name in lacking.keys() - self._seen:
            problem = self._ends[file_of(name) + WITHIN].problem or _NOT_FOUND
            self._writer.put_entry(name, lacking[name]._replace(problem=problem, retry=True))

    def _settle(self, unseen: set[str], are_listed: bool) -> None:
        """What lies behind damage may come back, as when a download goes on, so its features are kept."""
        gone = []
        for name in unseen:
            end, old = self._ends[file_of(name) + WITHIN], self._writer.entries.get(name, Entry(NO_STAMP))
            if end.problem or are_listed:
                problem = QUIET if end.problem else _NOT_FOUND
                self._writer.put_entry(name, Entry(NO_STAMP, digest=old.digest, problem=problem))
            else:
                gone.append(name)
        self._writer.drop_entries(gone)

    def _read(self, archives: Mapping[str, Stamp], needs: Callable[[str], bool]) -> None:
        sent: deque[list[bytes]] = deque()
        with_heif = reads_heif()

        def tasks(advance: Advance) -> Iterator[tuple[Callable[[], list[Reading]], int]]:
            for kinds, members in self._batches(self._new_members(archives, needs, advance)):
                sent.append([member.digest for member in members])
                task = partial(extract_members, [kind.key for kind in kinds], with_heif, members)
                yield task, sum(len(member.data) for member in members)

        with (
            stage("Reading archives", None if archives else 0) as advance,
            closing(map_within_bytes(tasks(advance), self._executor)) as results,
        ):
            for readings in results:
                for digest, reading in zip(sent.popleft(), readings, strict=True):
                    self._writer.put_features(digest, reading.features)
                    for name, entry in self._waiting.pop(digest).items():
                        self._ingest.record(name, entry, replace(reading, retry=reading.retry or entry.retry))
                advance(len(readings))
                self._writer.commit_if_due()

    def _batches(self, members: Iterator[MemberBytes]) -> Iterator[_Batch]:
        batches: defaultdict[tuple[FeatureKind, ...], list[MemberBytes]] = defaultdict(list)
        for member in members:
            kinds = self._ingest.missing_kinds(member.digest)
            (batch := batches[kinds]).append(member)
            is_full = len(batch) >= LARGEST_BATCH or sum(len(each.data) for each in batch) >= BATCH_BYTES
            if is_full and all(len(batch) >= kind.batch_size for kind in kinds):
                yield kinds, batches.pop(kinds)
        yield from batches.items()

    def _new_members(
        self, archives: Mapping[str, Stamp], needs: Callable[[str], bool], advance: Advance
    ) -> Iterator[MemberBytes]:
        """Those that have to be decoded. The others are recorded as they pass."""
        for archive, stamp in archives.items():
            for name, member in self._members(archive, stamp):
                self._seen.add(name)
                if not needs(name):
                    continue
                if new := self._check(name, member, Entry(stamp)):
                    yield new
                else:
                    advance(1)
                    self._writer.commit_if_due()

    def _members(self, archive: str, stamp: Stamp) -> Iterator[tuple[str, Member]]:
        end = Reading(problem=QUIET)
        try:
            for member in scan(self._writer.store.root / archive):
                yield archive + WITHIN + member.name, member
        except (OSError, MemoryError, MissingExtraError) as error:
            end = failure(error)
        self._ends[archive + WITHIN] = Entry(stamp, problem=end.problem, retry=end.retry)

    def _check(self, name: str, member: Member, entry: Entry) -> MemberBytes | None:
        is_promised = member.is_row or promises_picture(name)
        try:
            data = member.read_picture()
        except (OSError, MemoryError) as error:
            reading = failure(error)
            if is_archive(name):
                reading.problem = "an archive within an archive is not read"
            elif not is_promised:
                reading.problem = QUIET
            self._ingest.record(name, entry, reading)
            return None
        if member.is_elsewhere and member.is_elsewhere():
            entry = entry._replace(retry=True)  # The archive's stamp says nothing of it.
        digest = hashlib.sha256(data).digest()
        if not self._ingest.lacks(digest):
            self._ingest.record(name, entry, Reading(digest, retry=entry.retry))
            return None
        is_first = digest not in self._waiting
        self._waiting.setdefault(digest, {})[name] = entry
        is_expected = is_promised or begins_like_picture(data[:HEADER_BYTES])
        return MemberBytes(name, digest, data, is_expected) if is_first else None
