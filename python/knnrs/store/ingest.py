"""Reads files into a store, decoding each distinct picture once and none that is stored already."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import closing
from functools import partial
from itertools import chain

from knnrs.features.registry import FACTS_KEY, FeatureKind
from knnrs.images.formats import reads_heif
from knnrs.parallel import map_ordered
from knnrs.progress import stage
from knnrs.sources.archives.names import WITHIN
from knnrs.sources.walk import QUIET, promises_picture
from knnrs.store.catalogue import Entry
from knnrs.store.reading import Reading, extract_files, hash_files
from knnrs.store.writer import Writer

_HASH_BATCH = 16
# Spreads the cost of sending a task to another process.
_EXECUTOR_BATCH = 4
# Files that are quickly read go in batches of about this size in all, for the same reason.
BATCH_BYTES = 256 << 10
LARGEST_BATCH = 128
# Batches are kept small enough for there to be so many, which evens out the work.
_FEWEST_BATCHES = 64


class Ingest:
    """Brings files into a store, with the features of `kinds`."""

    def __init__(self, writer: Writer, kinds: Sequence[FeatureKind], executor: Executor | None) -> None:
        self.writer, self._kinds, self._executor = writer, kinds, executor

    def add(self, files: Mapping[str, Entry]) -> None:
        """Reads files that are new, changed, or to be tried again."""
        hashed = {name for name, entry in files.items() if entry.digest and entry.problem == QUIET}
        # A file of a size all its own is nobody's copy, so it need not be read once more just to hash it.
        sizes = Counter(entry.stamp[0] for entry in files.values())
        sizes.update(self.writer.stored_sizes)
        alone = {
            name
            for name in files.keys() - hashed
            if sizes[files[name].stamp[0]] == 1 and promises_picture(name)
        }
        others = {name: files[name] for name in sorted(files.keys() - hashed - alone)}
        checked = chain(
            ((name, Reading(files[name].digest)) for name in hashed),
            self._read("Checking files", hash_files, others, _HASH_BATCH),
        )
        unknown: defaultdict[bytes, dict[str, Entry]] = defaultdict(dict)
        for name, reading in checked:
            if reading.digest is not None and self.lacks(reading.digest):
                unknown[reading.digest][name] = files[name]._replace(digest=reading.digest)
                reading = Reading(reading.digest, problem=QUIET, retry=True)  # For a run that has to resume.
            self.record(name, files[name], reading)
        self._extract([*({name: files[name]} for name in alone), *unknown.values()])

    def complete(self, wanted: Callable[[str], bool]) -> None:
        """Computes what the store lacks of the files that it lists under `wanted` names."""
        lacking: defaultdict[bytes, dict[str, Entry]] = defaultdict(dict)
        for name, entry in self.writer.entries.items():
            if entry.digest and self.is_incomplete(entry) and WITHIN not in name and wanted(name):
                lacking[entry.digest][name] = entry
        self._extract(list(lacking.values()))

    def is_incomplete(self, entry: Entry) -> bool:
        return entry.problem is None and entry.digest is not None and self.lacks(entry.digest)

    def lacks(self, digest: bytes) -> bool:
        return digest not in self.writer.stored[FACTS_KEY] or bool(self.missing_kinds(digest))

    def missing_kinds(self, digest: bytes | None) -> tuple[FeatureKind, ...]:
        return tuple(kind for kind in self._kinds if digest not in self.writer.stored[kind.key])

    def _extract(self, groups: list[dict[str, Entry]]) -> None:
        """Decodes one file of each group of identical files, and another only if that one fails."""
        while groups:
            jobs: defaultdict[tuple[FeatureKind, ...], dict[str, dict[str, Entry]]] = defaultdict(dict)
            for group in groups:
                first = min(group)
                jobs[self.missing_kinds(group[first].digest)][first] = group
            groups = [rest for kinds, job in jobs.items() for rest in self._extract_kinds(kinds, job)]

    def _extract_kinds(
        self, kinds: Sequence[FeatureKind], groups: Mapping[str, dict[str, Entry]]
    ) -> Iterator[dict[str, Entry]]:
        """Reads the file that each group is listed under, and yields what is left of unsettled groups."""
        work = partial(extract_files, [kind.key for kind in kinds], reads_heif())
        firsts = {first: groups[first][first] for first in sorted(groups)}
        least = max([1 if self._executor is None else _EXECUTOR_BATCH, *(kind.batch_size for kind in kinds)])
        for first, reading in self._read("Reading pictures", work, firsts, least):
            group = groups[first]
            if reading.digest is not None:
                self.writer.put_features(reading.digest, reading.features)
            as_expected = reading.problem is None and reading.digest == group[first].digest
            for name in list(group) if as_expected else [first]:
                self.record(name, group.pop(name), reading)
            if group:
                yield group

    def record(self, name: str, entry: Entry, reading: Reading) -> None:
        # While a problem may pass, the features that the file had are kept.
        digest = reading.digest or (entry.digest if reading.retry else None)
        self.writer.put_entry(name, Entry(entry.stamp, entry.inode, digest, reading.problem, reading.retry))

    def _read(
        self,
        title: str,
        work: Callable[[list[str]], list[Reading]],
        files: Mapping[str, Entry],
        least_batch: int,
    ) -> Iterator[tuple[str, Reading]]:
        root, names = self.writer.store.root, list(files)
        fitting = BATCH_BYTES * len(files) // max(sum(entry.stamp[0] for entry in files.values()), 1)
        batch_size = max(least_batch, min(fitting, LARGEST_BATCH, len(files) // _FEWEST_BATCHES))
        batches = [names[start : start + batch_size] for start in range(0, len(names), batch_size)]
        paths = ([str(root / name) for name in batch] for batch in batches)
        with (
            stage(title, len(names)) as advance,
            closing(map_ordered(work, paths, self._executor)) as results,
        ):
            for batch, readings in zip(batches, results, strict=True):
                yield from zip(batch, readings, strict=True)
                advance(len(batch))
                self.writer.commit_if_due()
