"""Finds the files that have the same bytes, among those that are not compared as pictures.

Videos are large, so a file is opened only if another has its size, and read whole only if another also
begins as it does.
"""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from knnrs.parallel import map_ordered
from knnrs.platforms import is_local_file
from knnrs.progress import track
from knnrs.sources.walk import describe

K = TypeVar("K", bound=Hashable)

# Uncompressed RAW files of one camera all have one size, but their times and thumbnails lie in here.
_BEGINNING = 1 << 16

_log = logging.getLogger(__name__)


class SameBytes(NamedTuple):
    sha256: str
    paths: list[Path]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def find_same_bytes(paths: Iterable[Path], is_wanted: Callable[[Sequence[Path]], bool]) -> list[SameBytes]:
    """The sets of equal files that are wanted. If a set is not wanted, no part of it may be."""
    by_size: defaultdict[int | None, list[Path]] = defaultdict(list)
    for path in paths:
        by_size[_attempt(_size_of, path)].append(path)
    alike = [path for size, same in by_size.items() if size is not None and is_wanted(same) for path in same]
    alike = [path for same in _group(alike, _beginning_of, is_wanted).values() for path in same]
    return [SameBytes(*each) for each in _group(alike, sha256_of, is_wanted).items()]


def _group(
    paths: list[Path], key_of: Callable[[Path], K], is_wanted: Callable[[Sequence[Path]], bool]
) -> dict[K, list[Path]]:
    groups: defaultdict[K, list[Path]] = defaultdict(list)
    keys = track(map_ordered(partial(_attempt, key_of), paths), "Comparing bytes", len(paths))
    for path, key in zip(paths, keys, strict=True):
        if key is not None:
            groups[key].append(path)
    return {key: same for key, same in groups.items() if is_wanted(same)}


def _size_of(path: Path) -> int | None:
    return path.stat().st_size if is_local_file(path) else None


def _beginning_of(path: Path) -> tuple[int, bytes]:
    with path.open("rb") as file:
        return path.stat().st_size, hashlib.sha256(file.read(_BEGINNING)).digest()


def _attempt(read: Callable[[Path], K], path: Path) -> K | None:
    try:
        return read(path)
    except OSError as error:
        _log.warning("Could not read %s: %s", path, describe(error))
        return None
