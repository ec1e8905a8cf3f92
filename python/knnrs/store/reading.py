"""The work on single files, which threads or other machines do for an update: hashing and extraction."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from io import BufferedReader
from pathlib import Path

import numpy as np

from knnrs.errors import KnnrsError, UnreadableImageError
from knnrs.features.pipeline import Decoded, decode_at, extract_batch
from knnrs.features.registry import FACTS_KEY, Arrays, kind_named, name_in_key
from knnrs.images.decode import SHARED_PIXELS, Picture, decode_file
from knnrs.images.formats import HEADER_BYTES, begins_like_picture, reads_heif
from knnrs.images.source import digest_of_file
from knnrs.sources.walk import describe, promises_picture
from knnrs.store.catalogue import QUIET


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
    # The facts need a decode even where no kind does.
    areas = [kind.max_pixels for kind in kinds] or [SHARED_PIXELS]
    pictures: dict[str, Decoded] = {}
    readings = {path: _attempt(path, partial(_decode, areas, pictures)) for path in paths}
    for path, extraction in zip(pictures, extract_batch(list(pictures.values()), kinds), strict=True):
        reading = readings[path]
        reading.features.update(zip(keys, extraction.features, strict=False))
        if extraction.error is not None:  # One odd picture must not keep a whole library from being indexed.
            failed = kinds[len(extraction.features)]
            reading.problem = f"its {failed.name} features cannot be computed ({extraction.error!r})"
            reading.retry = True
    return [readings[path] for path in paths]


def _decode(areas: Sequence[int], pictures: dict[str, Decoded], file: BufferedReader) -> Reading:
    """Gives the file's digest and facts, and adds its pixels to `pictures`."""

    def read(enough_pixels: int | None) -> Picture:
        file.seek(0)
        return decode_file(file, enough_pixels, file.name)

    before = os.fstat(file.fileno())
    decoded = decode_at(read, areas)
    file.seek(0)
    digest = digest_of_file(file, file.name)
    after = os.fstat(file.fileno())
    if (before.st_size, before.st_mtime_ns) != (after.st_size, after.st_mtime_ns):
        return Reading(problem="it changed while it was being read", retry=True)
    pictures[file.name] = decoded
    picture = decoded[areas[0]]
    facts = np.array([[after.st_size, picture.width, picture.height, picture.frames]], np.int64)
    return Reading(digest, {FACTS_KEY: {"facts": facts}})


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
