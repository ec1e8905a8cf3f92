"""What differs between Linux, macOS and Windows."""

import errno
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

HAS_PLACEHOLDERS = sys.platform in ("win32", "darwin")
SHELL_EXPANDS_PATHS = sys.platform != "win32"
# Windows cannot wait for more.
MOST_PROCESSES = 61

# Python 3.11's `stat` lacks these two.
FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS = 0x400000
SF_DATALESS = 0x40000000
_ICLOUD_STUB_SUFFIX = ".icloud"


def is_hidden(status: os.stat_result) -> bool:
    """Windows marks any folder with a custom icon as read-only or system, so those attributes say nothing."""
    return _has_flag(status, windows=stat.FILE_ATTRIBUTE_HIDDEN, macos=stat.UF_HIDDEN)


def is_placeholder(status: os.stat_result) -> bool:
    """Whether a file is only online, as OneDrive and iCloud may keep it. Reading it would download it."""
    recalled = FILE_ATTRIBUTE_RECALL_ON_DATA_ACCESS | stat.FILE_ATTRIBUTE_OFFLINE
    return _has_flag(status, windows=recalled, macos=SF_DATALESS)


def is_local_file(path: Path) -> bool:
    """Whether it is a regular file and no placeholder."""
    return path.is_file() and not (HAS_PLACEHOLDERS and is_placeholder(path.stat()))


def name_behind_stub(name: str) -> str | None:
    """Before macOS 14, iCloud's placeholder for a.jpg is a hidden file, .a.jpg.icloud."""
    is_stub = name.startswith(".") and name.endswith(_ICLOUD_STUB_SUFFIX)
    return name[1 : -len(_ICLOUD_STUB_SUFFIX)] if is_stub else None


def _has_flag(status: os.stat_result, *, windows: int, macos: int) -> bool:
    return bool(getattr(status, "st_file_attributes", 0) & windows or getattr(status, "st_flags", 0) & macos)


def ctime_is_creation_time() -> bool:
    """Elsewhere it is the time of a file's last change, which no program can set."""
    return sys.platform == "win32"


def extended_attributes(path: Path) -> dict[str, bytes]:
    """Those that users and their programs set. Windows keeps a picture's tags within the file."""
    with suppress(OSError):  # The file system has none.
        if sys.platform == "linux":
            return {name: os.getxattr(path, name) for name in os.listxattr(path) if name.startswith("user.")}
        if sys.platform == "darwin":
            import xattr

            found = {}
            for name in xattr.listxattr(os.fspath(path)):
                with suppress(PermissionError):  # The system keeps some to itself.
                    found[name] = xattr.getxattr(os.fspath(path), name)
            return found
    return {}


def copy_extended_attributes(source: Path, target: Path) -> None:
    """Those that the target can take. On Linux this is left to `shutil.copystat`."""
    if sys.platform == "darwin":
        import xattr

        for name, value in extended_attributes(source).items():
            with suppress(OSError):
                xattr.setxattr(os.fspath(target), name, value)


@contextmanager
def scan_folder(path: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    """`os.scandir`, through a descriptor where there are such, so that no stat walks the whole path again.

    On Windows, the `st_ino` of every entry is 0.
    """
    with ExitStack() as stack:
        if sys.platform != "win32" and os.scandir in os.supports_fd:
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            yield stack.enter_context(os.scandir(descriptor))
        else:
            yield stack.enter_context(os.scandir(path))


def sync_folder(folder: Path) -> None:
    """Puts a folder's names on the disk, where that can be asked for: not on Windows, nor on every share."""
    if sys.platform != "win32":
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):
                raise
        finally:
            os.close(descriptor)


def call_after_fork(function: Callable[[], None]) -> None:
    """Has every forked child call it. Windows does not fork."""
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=function)
