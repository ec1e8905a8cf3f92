"""A picture to search with, decoded only as far as it is needed."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import IO, cast

import numpy as np

from knnrs.features.registry import Arrays, kind_named
from knnrs.images.decode import SHARED_PIXELS, ImageSource, Picture, decode, decoded_pixels, whole_file
from knnrs.store.reading import digest_of
from knnrs.store.snapshot import Snapshot


def reusable(source: ImageSource) -> ImageSource:
    """The source in a form that can be read more than once: paths absolute, files and pipes as bytes."""
    if isinstance(source, str | os.PathLike):
        path = Path(source).absolute()
        return path.read_bytes() if path.is_fifo() else path.parent.resolve() / path.name
    return whole_file(cast("IO[bytes]", source)) if hasattr(source, "read") else source


class Query:
    """A `reusable` source. `item` is the snapshot's item with the very same bytes, or None."""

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
    if isinstance(source, Path):
        with source.open("rb") as file:
            digest = digest_of(file, str(source))
    elif isinstance(source, bytes):
        digest = hashlib.sha256(source).digest()
    else:
        return None
    item = int(snapshot.find(np.frombuffer(digest, np.uint8))[0])
    return None if item < 0 else item
