"""Segments: immutable files that hold one kind of feature for some pictures, by content digest."""

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knnrs.errors import CorruptFileError
from knnrs.features.registry import Arrays
from knnrs.vectors import load_arrays, save_arrays

SEGMENT_SUFFIX = ".segment"
# Large enough to keep files few, small enough that rewriting one is quick.
SEGMENT_BYTES = 64 << 20
_FILE_KIND = "features"

# As one string each, digests can be sorted and searched. Reading an element would drop trailing zeros.
DIGEST = np.dtype("S32")


def digest_array(digests: Iterable[bytes]) -> NDArray[np.bytes_]:
    return np.frombuffer(b"".join(digests), DIGEST)


def key_of(segment_name: str) -> str:
    return segment_name.partition(".")[0]


class Segment:
    """A mapped segment. Picture `digests[slot]` has rows `offsets[slot]:offsets[slot + 1]` of an array."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self._file = load_arrays(path, _FILE_KIND)
        except FileNotFoundError:
            raise CorruptFileError(f"{path} is missing") from None
        self.digests: NDArray[np.bytes_] = self._file["digests"].reshape(-1).view(DIGEST)

    def __len__(self) -> int:
        return len(self.digests)

    @cached_property
    def offsets(self) -> dict[str, NDArray[np.int64]]:
        return {name: self._file[f"offsets/{name}"] for name in self._file.meta["arrays"]}

    def digest_list(self) -> list[bytes]:
        return self.digests.view("V32").tolist()  # type: ignore[no-any-return]

    def rows(self, name: str, start: int, stop: int) -> NDArray[Any]:
        return self._file.rows(f"rows/{name}", start, stop)

    def get(self, slot: int, name: str) -> NDArray[Any]:
        offsets = self.offsets[name]
        return self.rows(name, int(offsets[slot]), int(offsets[slot + 1]))

    def arrays(self, slot: int) -> Arrays:
        return {name: self.get(slot, name) for name in self.offsets}

    def verify(self) -> None:
        """Reads the whole file, and raises `CorruptFileError` if any of it has changed."""
        for name in self._file.names:
            self._file[name]


def write_segment(directory: Path, key: str, features: Mapping[bytes, Arrays]) -> str:
    """Saves the features of these digests in a new file, and returns its name."""
    digests = sorted(features)
    names = list(features[digests[0]])
    arrays: Arrays = {"digests": digest_array(digests).view(np.uint8).reshape(-1, 32)}
    for name in names:
        pieces = [features[digest][name] for digest in digests]
        arrays[f"offsets/{name}"] = np.cumsum([0, *map(len, pieces)], dtype=np.int64)
        arrays[f"rows/{name}"] = np.concatenate(pieces)
    file_name = f"{key}.{os.urandom(8).hex()}{SEGMENT_SUFFIX}"
    save_arrays(directory / file_name, _FILE_KIND, arrays, {"key": key, "arrays": names})
    return file_name
