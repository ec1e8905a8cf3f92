"""What `missing` has to know of the archives that were opened among the files that it checks."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from knnrs.dedup.same_bytes import sha256_of
from knnrs.images.source import location_of
from knnrs.platforms import is_local_file
from knnrs.sources.archives.lookup import find_members
from knnrs.sources.archives.member import archive_errors
from knnrs.sources.archives.names import is_parquet, split_path


def unmatched_members(members: Sequence[Path], files: Iterable[Path]) -> dict[Path, int]:
    """The size of each of these members whose bytes none of the files has."""
    by_size: defaultdict[int, list[Path]] = defaultdict(list)
    for file in files if members else ():
        with suppress(OSError):
            if is_local_file(file):
                by_size[file.stat().st_size].append(file)
    unmatched, hashed = dict.fromkeys(members, 0), cache(sha256_of)
    for path, member in find_members(members):
        unmatched[path] = member.size
        if member.size in by_size:
            with suppress(OSError), archive_errors(), member.open() as content:
                digest = hashlib.file_digest(content, "sha256").hexdigest()  # type: ignore[call-overload]
                if digest in map(hashed, by_size[member.size]):
                    del unmatched[path]
    return unmatched


def worth_listing(missing: set[Path], members: Iterable[Path], skipped: set[Path]) -> set[Path]:
    """Of the missing files and members, either an archive or its members.

    The members stand for it only if they are all of it: not for a damaged one, nor for a table with its other
    columns. If the library has the archive itself, no member is missing.
    """
    archive_of = {path: place[0] for path in members if (place := split_path(location_of(path)))}
    itself = {location_of(path): path for path in missing - archive_of.keys()}
    by_members = {
        archive
        for archive in itself.keys() & archive_of.values()
        if not is_parquet(archive.name) and itself[archive] not in skipped
    }
    files = {path for location, path in itself.items() if location not in by_members}
    return files | {path for path in missing if archive_of.get(path) in by_members}
