"""The work on single files, which threads or other machines do for an update: hashing and extraction."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from io import BufferedReader
from pathlib import Path

import numpy as np

from knnrs.errors import KnnrsError, UnreadableImageError
from knnrs.features.registry import FACTS_KEY, Arrays, FeatureKind, kind_named, name_in_key
from knnrs.images.decode import SHARED_PIXELS, Picture, decode_file, decoded_pixels
from knnrs.images.formats import HEADER_BYTES, begins_like_picture, reads_heif
from knnrs.images.source import digest_of_file
from knnrs.store.catalogue import QUIET
from knnrs.store.walk import describe, promises_picture


@dataclass
class Reading:
    """What came of one file: its digest and features by key, or a problem as in `Entry`."""

    digest: bytes | None = None
    features: dict[str, Arrays] = field(default_factory=dict)
    problem: str | None = None
    retry: bool = False


def hash_files(paths: Sequence[str]) -> list[Reading]:
    return [_attempt(path, lambda file: Reading(digest_of_file(file, file.name))) for path in paths]


def extract_files(keys: Sequence[str], with_heif: bool, paths: Sequence[str]) -> list[Reading]:
    """Computes the features of these keys, and the facts, from one decode of each file."""
    kinds = [kind_named(name_in_key(key)) for key in keys]
    if [kind.key for kind in kinds] != list(keys) or (with_heif and not reads_heif()):
        raise KnnrsError("a worker has another release of knnrs than this process, or lacks its extras")
    pictures: dict[str, list[Picture]] = {}
    readings = {path: _attempt(path, partial(_decode, kinds, pictures)) for path in paths}
    for number, kind in enumerate(kinds):
        sound = [path for path in paths if readings[path].problem is None]
        for start in range(0, len(sound), kind.batch_size):
            batch = sound[start : start + kind.batch_size]
            _extract(kind, [pictures[path][number] for path in batch], [readings[path] for path in batch])
    return [readings[path] for path in paths]


def _decode(
    kinds: Sequence[FeatureKind], pictures: dict[str, list[Picture]], file: BufferedReader
) -> Reading:
    before = os.fstat(file.fileno())
    decoded = {}
    for size in {decoded_pixels(kind.max_pixels) for kind in kinds} or {SHARED_PIXELS}:
        file.seek(0)
        decoded[size] = picture = decode_file(file, size, file.name)
    file.seek(0)
    digest = digest_of_file(file, file.name)
    after = os.fstat(file.fileno())
    if (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
        return Reading(problem="it changed while it was being read", retry=True)
    shrunk = {
        area: decoded[decoded_pixels(area)].shrunk(area) for area in {kind.max_pixels for kind in kinds}
    }
    pictures[file.name] = [shrunk[kind.max_pixels] for kind in kinds]
    facts = np.array([[after.st_size, picture.width, picture.height, picture.frames]], np.int64)
    return Reading(digest, {FACTS_KEY: {"facts": facts}})


def _extract(kind: FeatureKind, pictures: Sequence[Picture], readings: Sequence[Reading]) -> None:
    try:
        results = kind.extract(pictures)
    except (KnnrsError, ImportError, OSError):
        raise  # The extractor itself is unusable, so every other picture would fail too.
    except Exception as error:  # One odd picture must not keep a whole library from being indexed.
        for reading in readings:
            reading.problem, reading.retry = f"its {kind.name} features cannot be computed ({error!r})", True
        return
    for reading, arrays in zip(readings, results, strict=True):
        reading.features[kind.key] = arrays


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
    except MemoryError:
        return Reading(problem="there is not enough memory to read it", retry=True)
