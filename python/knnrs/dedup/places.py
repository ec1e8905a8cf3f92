"""Where a file lies: in a preferred or kept folder, where files do not last, or at another file's place."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from knnrs.platforms import ctime_is_creation_time
from knnrs.sources.special_folders import is_quarantine, program_library, system_folder
from knnrs.sources.walk import fold_name

_SECOND = 10**9
# The steps, in nanoseconds, to which file systems and protocols round times, the coarsest first.
_TIME_STEPS = (_SECOND, 10**7, 10**6, 1000, 100, 1)
# Two files are not changed at the same time by chance if times are kept to this many nanoseconds.
_FINE_STEP = 1000
# Other programs may write this many bytes between two looks at one volume's free space.
_FREE_SPACE_DRIFT = 256 << 20


class Places:
    """The user's preferred and kept folders, under any name that leads to them."""

    def __init__(self, prefer: Sequence[Path], keep: Sequence[Path]) -> None:
        self._preferred = [_Tree(folder) for folder in prefer]
        self._kept = [_Tree(folder, with_link_targets=True) for folder in keep]
        self._transient: dict[Path, str | None] = {}

    @classmethod
    def of(cls, roots: Sequence[Path], prefer: Sequence[Path], keep: Sequence[Path]) -> "Places":
        """Raises ValueError for a mistyped folder, which would leave the wrong files to be deleted."""
        for role, folders in (("preferred", prefer), ("kept", keep)):
            for folder in folders:
                if problem := _why_not_searched(folder.expanduser(), roots):
                    raise ValueError(f"the {role} folder {folder} {problem}")
        return cls(prefer, keep)

    def is_preferred(self, path: Path) -> bool:
        return any(path in tree for tree in self._preferred)

    def is_kept(self, path: Path) -> bool:
        """Whether the file is in a kept folder, or a link in one leads to it."""
        return any(path in tree for tree in self._kept)

    def require_pictures(self, paths: Iterable[Path]) -> None:
        """Raises ValueError if a preferred or kept folder holds none of these files."""
        paths = list(paths) if self._preferred or self._kept else []
        for role, trees in (("preferred", self._preferred), ("kept", self._kept)):
            for tree in trees:
                if not any(path in tree for path in paths):
                    raise ValueError(f"the {role} folder {tree.folder} holds no picture that is searched")

    def why_transient(self, path: Path) -> str | None:
        """Words such as "is in a waste basket" for a file that may be neither keeper nor removable."""
        places = (self._managed_place(name.parent) for name in _names_of(path))
        return next((f"is in {place}" for place in places if place), None)

    def _managed_place(self, folder: Path) -> str | None:
        if folder not in self._transient:
            outer = None if folder == folder.parent else self._managed_place(folder.parent)
            named = outer or system_folder(folder.parts) or program_library(folder.name)
            self._transient[folder] = named or ("a quarantine" if is_quarantine(folder) else None)
        return self._transient[folder]


def same_file(a: Path, b: Path) -> bool:
    """Whether it can be seen that two paths are one file or folder, through links or through two mounts.

    Device and inode decide where they can. Across mounts the ctime does, which no copy can preserve.
    Where a mount has no ctime of its own, the name, the folder's mtime and the volume must all agree.
    """
    try:
        first, second = a.stat(), b.stat()
        if first.st_dev == second.st_dev and first.st_ino and second.st_ino:
            return first.st_ino == second.st_ino or _real(a) == _real(b)
        return _same_through_mounts(_real(a), _real(b), first, second)
    except OSError:
        return False


def _same_through_mounts(a: Path, b: Path, first: os.stat_result, second: os.stat_result) -> bool:
    if a == b:
        return True
    if _size(first) != _size(second) or not _same_time(first.st_mtime_ns, second.st_mtime_ns):
        return False
    folders = a.parent.stat(), b.parent.stat()
    if _has_ctime(first, folders[0]) and _has_ctime(second, folders[1]):
        if not _same_time(first.st_ctime_ns, second.st_ctime_ns):
            return False
        # Backup programs do preserve a time of creation.
        is_proof = not ctime_is_creation_time() and _step(first.st_ctime_ns, second.st_ctime_ns) <= _FINE_STEP
        if is_proof and first.st_dev != second.st_dev:
            return True  # A pool of drives, such as mergerfs, has folders and a size of its own.
    if fold_name(a.name) != fold_name(b.name) or not _same_time(*(each.st_mtime_ns for each in folders)):
        return False
    one, other = shutil.disk_usage(a.parent), shutil.disk_usage(b.parent)
    return one.total == other.total and abs(one.free - other.free) <= _FREE_SPACE_DRIFT


def _size(status: os.stat_result) -> int | None:
    """A folder's size depends on the mount."""
    return None if stat.S_ISDIR(status.st_mode) else status.st_size


def _has_ctime(*statuses: os.stat_result) -> bool:
    """sshfs gives the mtime, in whole seconds, as the ctime; rclone gives it as the atime too."""
    return not all(
        each.st_ctime_ns == each.st_mtime_ns
        and (_step(each.st_mtime_ns) == _SECOND or each.st_atime_ns == each.st_mtime_ns)
        for each in statuses
    )


def _step(*times: int) -> int:
    """The coarsest step to which any of these times may have been rounded."""
    return next(step for step in _TIME_STEPS if any(time % step == 0 for time in times))


def _same_time(a: int, b: int) -> bool:
    return abs(a - b) < _step(a, b)


class _Tree:
    """A folder and all below it. The file system says which folders are the same, not their spelling."""

    def __init__(self, folder: Path, with_link_targets: bool = False) -> None:
        self.folder = folder.expanduser().absolute()
        self._targets = set(_link_targets(self.folder)) if with_link_targets else set()
        self._holds: dict[Path, bool] = {}

    def __contains__(self, path: Path) -> bool:
        return any(name in self._targets or self._holds_folder(name.parent) for name in _names_of(path))

    def covers(self, folder: Path) -> bool:
        return any(map(self._holds_folder, _names_of(folder)))

    def _holds_folder(self, folder: Path) -> bool:
        if folder not in self._holds:
            self._holds[folder] = (
                (folder != folder.parent and self._holds_folder(folder.parent))
                or folder in self._targets
                or same_file(folder, self.folder)
            )
        return self._holds[folder]


def _why_not_searched(folder: Path, roots: Sequence[Path]) -> str | None:
    if not folder.is_dir():
        return "is not a folder" if folder.exists() else "does not exist"

    def overlaps(other: Path) -> bool:
        return _Tree(other).covers(folder) or _Tree(folder).covers(other)

    roots = [root.expanduser() for root in roots]
    if any(map(overlaps, roots)) or any(overlaps(target) for root in roots for target in _link_targets(root)):
        return None
    return "is not among the folders that are searched"


def _link_targets(top: Path) -> Iterator[Path]:
    """The real paths that links below a folder lead to. As in a search, links to its parents are loops."""
    waiting = [_real(top)]
    visited = {*waiting, *waiting[0].parents}
    while waiting:
        with suppress(OSError), os.scandir(waiting.pop()) as entries:
            for path in [Path(entry) for entry in entries if entry.is_symlink() or entry.is_dir()]:
                if (target := _real(path)) not in visited:
                    visited.add(target)
                    waiting.append(target)
                    if target != path:
                        yield target


def _names_of(path: Path) -> tuple[Path, Path]:
    """The absolute path as it is written, and with its links followed."""
    return Path(os.path.normpath(path.absolute())), _real(path)


def _real(path: Path) -> Path:
    """Unlike `Path.resolve`, this does not raise for a loop of links."""
    return Path(os.path.realpath(path))
