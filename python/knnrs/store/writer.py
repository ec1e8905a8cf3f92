"""Commits an update's work as it arrives, so that an interruption loses little."""

import time
from collections import defaultdict

import numpy as np

from knnrs.features.registry import FACTS_KEY, Arrays
from knnrs.store.catalogue import Entry
from knnrs.store.directory import Store, write_errors
from knnrs.store.segments import SEGMENT_BYTES, Segment, key_of, write_segment

# Commits come quickly at first, when a run is most often cut short, and then at the longest interval.
_FIRST_INTERVAL = 0.5
_LONGEST_INTERVAL = 20.0


class Writer:
    """The writer's picture of a store, which it holds the lock of. Leaving a `with` block commits.

    Attributes:
        entries: the catalogue's files, with those not yet committed.
        stored: for each key, the digests that have those features.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        store.sweep()
        with store.reading() as catalogue:
            self.entries = catalogue.entries()
        self.stored: defaultdict[str, set[bytes]] = defaultdict(set)
        self.stored_sizes: set[int] = set()
        for segment in store.open_segments():
            self._take_stock(segment)
        self._new_entries: dict[str, Entry] = {}
        self._new_features: defaultdict[str, dict[bytes, Arrays]] = defaultdict(dict)
        self._new_bytes = 0
        self._interval = _FIRST_INTERVAL
        self._last_commit = time.monotonic()

    def __enter__(self) -> "Writer":
        return self

    def __exit__(self, *exception: object) -> None:
        self.commit()

    def put_entry(self, name: str, entry: Entry) -> None:
        if self.entries.get(name) != entry:
            self.entries[name] = self._new_entries[name] = entry

    def drop_entries(self, names: list[str]) -> None:
        if names:
            with self.store.changing() as catalogue:
                catalogue.drop_entries(names)
            for name in names:
                del self.entries[name]

    def put_features(self, digest: bytes, features: dict[str, Arrays]) -> None:
        for key, arrays in features.items():
            if digest not in self.stored[key]:
                self._new_features[key][digest] = arrays
                self._new_bytes += sum(array.nbytes for array in arrays.values())
                self.stored[key].add(digest)

    def commit_if_due(self) -> None:
        if self._new_bytes >= SEGMENT_BYTES or time.monotonic() - self._last_commit >= self._interval:
            self.commit()
            self._interval = min(2 * self._interval, _LONGEST_INTERVAL)

    def commit(self) -> None:
        """Writes the segments, then makes them live along with their files in one transaction."""
        entries, features = self._new_entries, self._new_features
        self._new_entries, self._new_features, self._new_bytes = {}, defaultdict(dict), 0
        if entries or features:
            with write_errors(self.store.directory):
                names = [write_segment(self.store.segments, key, new) for key, new in features.items() if new]
            with self.store.changing() as catalogue:
                catalogue.swap_segments(add=names)
                catalogue.put_entries(entries)
        self._last_commit = time.monotonic()

    def _take_stock(self, segment: Segment) -> None:
        key = key_of(segment.path.name)
        self.stored[key].update(segment.digest_list())
        if key == FACTS_KEY:
            self.stored_sizes.update(np.asarray(segment.rows("facts", 0, len(segment)))[:, 0].tolist())
