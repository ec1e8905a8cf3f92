"""Stand-ins for what Windows, macOS and network drives are documented to do."""

import builtins
import contextlib
import errno
import io
import os
import sys
import types
from pathlib import Path

import pytest

from knnrs import platforms

needs_links = pytest.mark.skipif(os.name != "posix", reason="symbolic links take a privilege on Windows")

# As os.stat gives them for a file that is only online.
PLACEHOLDERS = {
    "OneDrive": {"st_file_attributes": 0x400020},
    "offline storage": {"st_file_attributes": 0x1020},
    "iCloud": {"st_flags": 0x40000020},
}


class _Changed:
    def __init__(self, real, **fields):
        vars(self).update(fields, _real=real)

    def __getattr__(self, name):
        return getattr(self._real, name)


class _Entry(_Changed):
    def __fspath__(self):
        return self._real.path


def change_statuses(monkeypatch, fields_of):
    """Has `os.stat` and `os.scandir` give `fields_of(name, status)` in place of the real fields."""
    real_stat, real_scandir = os.stat, os.scandir

    def changed(name, status):
        return _Changed(status, **fields) if (fields := fields_of(name, status)) else status

    def stat(path, **how):
        return changed(os.path.basename(str(path)), real_stat(path, **how))  # noqa: PTH119

    class Scan(contextlib.AbstractContextManager):
        def __init__(self, path):
            self.entries = real_scandir(path)

        def __iter__(self):
            return self

        def __next__(self):
            entry = next(self.entries)
            return _Entry(entry, stat=lambda **how: changed(entry.name, entry.stat(**how)))

        def __exit__(self, *exception):
            self.entries.close()

    monkeypatch.setattr(os, "stat", stat)
    monkeypatch.setattr(os, "scandir", Scan)


def without_inodes(monkeypatch):
    change_statuses(monkeypatch, lambda name, status: {"st_ino": 0})


def keep_online(monkeypatch, names, service="OneDrive"):
    """Makes placeholders of the files with these names. Returns a list that gets those that are opened."""
    downloaded, real_open = [], io.open

    def watched_open(file, *arguments, **options):
        if isinstance(file, str | Path) and Path(file).name in names:
            downloaded.append(Path(file).name)
        return real_open(file, *arguments, **options)

    change_statuses(monkeypatch, lambda name, status: PLACEHOLDERS[service] if name in names else {})
    monkeypatch.setattr(platforms, "HAS_PLACEHOLDERS", True)
    monkeypatch.setattr(io, "open", watched_open)
    monkeypatch.setattr(builtins, "open", watched_open)
    return downloaded


def keep_mapped_files(monkeypatch):
    """Windows deletes no file that is mapped. Linux says which those are."""
    real_unlink = os.unlink

    def unlink(path, *, dir_fd=None):
        folder = Path.cwd() if dir_fd is None else Path(f"/proc/self/fd/{dir_fd}").readlink()
        if f" {folder / path}\n" in Path("/proc/self/maps").read_text():
            raise PermissionError(errno.EACCES, "Access is denied", str(path))
        real_unlink(path, dir_fd=dir_fd)

    monkeypatch.setattr(os, "unlink", unlink)


def with_macos_attributes(monkeypatch):
    """The xattr package runs on Linux too, where the system wants every name to begin with "user."."""
    xattr = pytest.importorskip("xattr")
    if sys.platform == "darwin":
        return xattr
    stand_in = types.SimpleNamespace(
        listxattr=lambda path: [name.removeprefix("user.") for name in xattr.listxattr(path)],
        getxattr=lambda path, name: xattr.getxattr(path, f"user.{name}"),
        setxattr=lambda path, name, value: xattr.setxattr(path, f"user.{name}", value),
    )
    monkeypatch.setitem(sys.modules, "xattr", stand_in)
    monkeypatch.setattr(platforms, "sys", types.SimpleNamespace(platform="darwin"))
    return stand_in
