"""A picture to search with, and its features: from the store if it is there, or else extracted."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from knnrs.features.pipeline import extract_stream
from knnrs.features.registry import Arrays, kind_named
from knnrs.images.decode import ImageSource
from knnrs.images.source import digest_of
from knnrs.parallel import map_ordered
from knnrs.store.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class Query:
    """A re-readable source. `item` is the snapshot's item with the very same bytes, or None."""

    source: ImageSource
    item: int | None
    _features: dict[str, Arrays]

    def features(self, kind: str) -> Arrays:
        """The arrays that the store has, or would have, of this picture."""
        return self._features[kind]


def read_queries(snapshot: Snapshot, sources: Sequence[ImageSource], kinds: Sequence[str]) -> list[Query]:
    """A query for each source, with the features of these kinds. Raises if one cannot be read."""
    items = list(map_ordered(partial(_item_of, snapshot), sources))
    unknown = (source for source, item in zip(sources, items, strict=True) if item is None)
    extractions = extract_stream(unknown, [kind_named(kind) for kind in kinds])

    def features(item: int | None) -> list[Arrays]:
        if item is not None:
            return [snapshot.features(kind)[item] for kind in kinds]
        extraction = next(extractions)
        if extraction.error is not None:
            raise extraction.error
        return extraction.features

    return [
        Query(source, item, dict(zip(kinds, features(item), strict=True)))
        for source, item in zip(sources, items, strict=True)
    ]


def _item_of(snapshot: Snapshot, source: ImageSource) -> int | None:
    if not isinstance(source, Path | bytes):
        return None
    item = int(snapshot.find(np.frombuffer(digest_of(source), np.uint8))[0])
    return None if item < 0 else item
