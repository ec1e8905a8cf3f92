"""A picture to search with, decoded only as far as it is needed."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from knnrs.features.registry import Arrays, kind_named
from knnrs.images.decode import SHARED_PIXELS, ImageSource, Picture, decode, decoded_pixels
from knnrs.images.source import digest_of
from knnrs.store.snapshot import Snapshot


class Query:
    """A re-readable source. `item` is the snapshot's item with the very same bytes, or None."""

    def __init__(self, source: ImageSource, snapshot: Snapshot) -> None:
        self.source = source
        self.item = _item_of(source, snapshot)
        self._snapshot = snapshot
        self._decoded: dict[int | None, Picture] = {}
        self._features: dict[str, Arrays] = {}

    def picture(self, max_pixels: int | None = None) -> Picture:
        return self._decode(decoded_pixels(max_pixels)).shrunk(max_pixels)

    def features(self, kind: str) -> Arrays:
        """The arrays that the store has, or would have, of this picture."""
        if kind not in self._features:
            if self.item is not None:
                self._features[kind] = self._snapshot.features(kind)[self.item]
            else:
                extractor = kind_named(kind)
                (self._features[kind],) = extractor.extract([self.picture(extractor.max_pixels)])
        return self._features[kind]

    def prepared(self, kinds: Sequence[str]) -> "Query":
        """Gets these features, or with none the pixels, for the sake of doing so in a thread."""
        if not kinds:
            self._decode(SHARED_PIXELS)
        for kind in kinds:
            self.features(kind)
        return self

    def _decode(self, enough_pixels: int | None) -> Picture:
        if enough_pixels not in self._decoded:
            self._decoded[enough_pixels] = decode(self.source, enough_pixels)
        return self._decoded[enough_pixels]


def _item_of(source: ImageSource, snapshot: Snapshot) -> int | None:
    if not isinstance(source, Path | bytes):
        return None
    item = int(snapshot.find(np.frombuffer(digest_of(source), np.uint8))[0])
    return None if item < 0 else item
