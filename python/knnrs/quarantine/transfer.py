"""Moves one file so that, wherever the process dies, a whole copy has one of its two names.

`shutil.move` would copy straight to the target, and delete the source before the copy is on the disk.
"""

import errno
import os
import shutil
from pathlib import Path

from knnrs.dedup.attributes import lacking_attributes
from knnrs.dedup.same_bytes import sha256_of
from knnrs.platforms import copy_extended_attributes, sync_folder
from knnrs.quarantine.journal import Entry


def transfer(source: Path, target: Path, entry: Entry) -> None:
    """Renames the file, or between file systems copies it, checks the copy, and removes the source."""
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        _rename(source, target)
        return
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
    partial = partial_copy(target, entry)
    partial.unlink(missing_ok=True)
    try:
        shutil.copyfile(source, partial, follow_symlinks=False)
        if not partial.is_symlink():
            with partial.open("r+b") as file:
                os.fsync(file.fileno())
        _finish_copy(source, partial, entry)
        _rename(partial, target)
    finally:
        partial.unlink(missing_ok=True)
    sync_folder(target.parent)
    source.unlink()


def partial_copy(target: Path, entry: Entry) -> Path:
    """Where a copy grows. It is hidden from searches, and short, since the file's name may be the longest."""
    return target.with_name(f".knnrs-{entry.sha256[:16]}.partial")


def content_of(path: Path) -> str:
    """A file's SHA-256, or the text of a symbolic link, which is moved as it is."""
    return f"link to {path.readlink()}" if path.is_symlink() else sha256_of(path)


def _finish_copy(source: Path, copy: Path, entry: Entry) -> None:
    content = content_of(copy)
    if content != content_of(source):
        raise OSError("its copy differs from it")
    if not copy.is_symlink():
        copy_extended_attributes(source, copy)
    shutil.copystat(source, copy, follow_symlinks=False)
    if not copy.is_symlink() and lacking_attributes(source, copy):
        raise OSError("the other file system cannot hold its extended attributes")
    if content == entry.sha256:  # A file that was edited in the quarantine keeps its new time.
        os.utime(copy, ns=(source.stat().st_atime_ns, entry.mtime_ns))
        copy.chmod(entry.mode)


def _rename(source: Path, target: Path) -> None:
    if os.path.lexists(target):
        raise FileExistsError(errno.EEXIST, "another file has its name", str(target))
    source.rename(target)
