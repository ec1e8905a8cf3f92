"""Tells archives by their names, and relates the name or path of a member to that of its archive."""

import os
from pathlib import Path

TAR_SUFFIXES = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz")
ZIP_SUFFIXES = (".zip",)
PARQUET_SUFFIXES = (".parquet",)
# Not read, but a check that passed them over in silence would pass for the wrong reason.
_UNREAD_SUFFIXES = (".7z", ".rar", ".tar.zst", ".tar.lz4", ".arrow", ".tfrecord", ".tfrecords")
_SUFFIXES = TAR_SUFFIXES + ZIP_SUFFIXES + PARQUET_SUFFIXES + _UNREAD_SUFFIXES

# Joins an archive's name to its member's in a catalogue. No file's name has it, and `Path` drops the dot.
WITHIN = "/./"


def is_archive(name: str) -> bool:
    return name.lower().endswith(_SUFFIXES)


def is_parquet(name: str) -> bool:
    return name.lower().endswith(PARQUET_SUFFIXES)


def has_random_access(name: str) -> bool:
    return name.lower().endswith((".tar", *ZIP_SUFFIXES))


def file_of(name: str) -> str:
    """For a name in a catalogue, that of the file on disk: a member's archive, or else the name itself."""
    return name.partition(WITHIN)[0]


def split_path(path: Path) -> tuple[Path, str] | None:
    """The archive that a path leads into, if it does, and the name of the member."""
    for parent in path.parents:
        if is_archive(parent.name) and os.path.isfile(parent):  # noqa: PTH113 - Path.is_file may raise
            return parent, path.relative_to(parent).as_posix()
    return None
