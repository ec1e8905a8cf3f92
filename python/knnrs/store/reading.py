"""The work on single files, which threads or other machines do for an update: hashing and extraction."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from io import BufferedReader, BytesIO
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from knnrs.errors import KnnrsError, UnreadableImageError
from knnrs.features.pipeline import Decoded, decode_at, extract_batch
from knnrs.features.registry import FACTS_KEY, LOSSLESS_KEY, SOUND_KEY, Arrays, kind_named, name_in_key
from knnrs.images.decode import SHARED_PIXELS, Picture, decode_file
from knnrs.images.formats import HEADER_BYTES, begins_like_picture, reads_heif
from knnrs.images.source import digest_of_file
from knnrs.sources.walk import QUIET, describe, promises_picture

# A smaller file is decoded again in a millisecond or two.
_LARGE_FILE_BYTES = 256 << 10


@dataclass
class Reading:
    """What came of one file: its digest and features by key, or a problem as in `Entry`."""

    digest: bytes | None = None
    features: dict[str, Arrays] = field(default_factory=dict)
    problem: str | None = None
    retry: bool = False


class MemberBytes(NamedTuple):
    """`is_expected` says that it is meant to be a picture, and does not only begin like one by chance."""

    name: str
    digest: bytes
    data: bytes
    is_expected: bool


def hash_files(paths: Sequence[str]) -> list[Reading]:
    return [_attempt(path, lambda file: Reading(digest_of_file(file, file.name))) for path in paths]


def extract_files(keys: Sequence[str], with_heif: bool, paths: Sequence[str]) -> list[Reading]:
    """Computes the features of these keys, and the facts, from one decode of each file."""
    batch = _Batch(keys, with_heif)
    return batch.with_features([_attempt(path, batch.add_file) for path in paths])


def extract_members(keys: Sequence[str], with_heif: bool, members: Sequence[MemberBytes]) -> list[Reading]:
    """`extract_files` for members that have been read and hashed."""
    batch = _Batch(keys, with_heif)
    return batch.with_features([batch.add_member(member) for member in members])


def failure(error: Exception) -> Reading:
    """Only a fault in the bytes themselves is sure to last."""
    if isinstance(error, UnreadableImageError):
        return Reading(problem=error.reason)
    if isinstance(error, MemoryError):
        return Reading(problem="there is not enough memory to read it", retry=True)
    return Reading(problem=describe(error) if isinstance(error, OSError) else str(error), retry=True)


class _Batch:
    """Decodes pictures one by one, and then computes their features together."""

    def __init__(self, keys: Sequence[str], with_heif: bool) -> None:
        self._kinds = [kind_named(name_in_key(key)) for key in keys]
        if [kind.key for kind in self._kinds] != list(keys) or (with_heif and not reads_heif()):
            raise KnnrsError("a worker has another release of knnrs than this process, or lacks its extras")
        # The facts need a decode even where no kind does.
        self._areas = [kind.max_pixels for kind in self._kinds] or [SHARED_PIXELS]
        self._keys = keys
        self._pictures: list[Decoded] = []

    def add_file(self, file: BufferedReader) -> Reading:
        before = os.fstat(file.fileno())
        decoded = self._decode(file, file.name)
        file.seek(0)
        digest = digest_of_file(file, file.name)
        after = os.fstat(file.fileno())
        if (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
            return Reading(problem="it changed while it was being read", retry=True)
        return self._add(decoded, digest, after.st_size)

    def add_member(self, member: MemberBytes) -> Reading:
        try:
            return self._add(self._decode(BytesIO(member.data), member.name), member.digest, len(member.data))
        except (OSError, MemoryError) as error:
            return failure(error) if member.is_expected else Reading(problem=QUIET)

    def with_features(self, readings: list[Reading]) -> list[Reading]:
        """Completes what the `add` methods gave, in their order."""
        decoded = (reading for reading in readings if reading.problem is None)
        for reading, extraction in zip(decoded, extract_batch(self._pictures, self._kinds), strict=True):
            reading.features.update(zip(self._keys, extraction.features, strict=False))
            # One odd picture must not keep a whole library from being indexed.
            if extraction.error is not None:
                failed = self._kinds[len(extraction.features)]
                reading.problem = f"its {failed.name} features cannot be computed ({extraction.error!r})"
                reading.retry = True
        return readings

    def _decode(self, file: IO[bytes], name: str) -> Decoded:
        def read(enough_pixels: int | None) -> Picture:
            file.seek(0)
            return decode_file(file, enough_pixels, name)

        return decode_at(read, self._areas)

    def _add(self, decoded: Decoded, digest: bytes, size: int) -> Reading:
        self._pictures.append(decoded)
        picture = decoded[self._areas[0]]
        facts = np.array([[size, picture.width, picture.height, picture.frames]], np.int64)
        features = {FACTS_KEY: {"facts": facts}}
        if picture.is_sound_jpeg and size >= _LARGE_FILE_BYTES:
            features[SOUND_KEY] = {}
        if picture.is_plain_lossless:
            features[LOSSLESS_KEY] = {}
        return Reading(digest, features)


def _attempt(path: str, read: Callable[[BufferedReader], Reading]) -> Reading:
    try:
        with Path(path).open("rb") as file:
            try:
                return read(file)
            except UnreadableImageError as error:
                file.seek(0)
                is_picture = begins_like_picture(file.read(HEADER_BYTES))
                return Reading(problem=error.reason if is_picture or promises_picture(path) else QUIET)
    except OSError as error:
        return Reading(problem=describe(error) if promises_picture(path) else QUIET, retry=True)
    except MemoryError as error:
        return failure(error)
