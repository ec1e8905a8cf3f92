"""Folders and files are told apart by what the file system says, not by how their paths are spelt."""

import os
import shutil
import sys
import time
import types
import unicodedata
from pathlib import Path

import pytest

from knnrs.dedup.places import Places, same_file

SECOND = 10**9
LONG_AGO = 1_600_000_000_123_456_789
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links")


@pytest.fixture
def root(tmp_path):
    return tmp_path.resolve()


def write(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"picture")
    return path


@pytest.mark.parametrize(("option", "role"), [("prefer", "preferred"), ("keep", "kept")])
@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("photos/typo", "does not exist"),
        ("photos/a.jpg", "is not a folder"),
        ("photos 2", "is not among"),
        ("photos/../photos 2", "is not among"),
    ],
)
def test_a_mistyped_folder_is_refused(root, option, role, name, problem):
    write(root / "photos/a.jpg"), write(root / "photos 2/a.jpg")
    with pytest.raises(ValueError, match=f"the {role} folder .* {problem}"):
        Places.of([root / "photos"], **{"prefer": [], "keep": [], option: [root / name]})


def test_folders_hold_all_that_is_below_them(root, monkeypatch):
    best, other = write(root / "photos/best/2020/a.jpg"), write(root / "photos/best of/a.jpg")
    monkeypatch.chdir(root)
    places = Places.of([root / "photos"], [Path("photos/best")], [root])
    assert [places.is_preferred(best), places.is_preferred(other)] == [True, False]
    assert places.is_kept(other)
    places.require_pictures(iter([other, best]))
    with pytest.raises(ValueError, match=r"preferred folder .*best holds no picture"):
        places.require_pictures([other])
    with pytest.raises(ValueError, match=r"kept folder .* holds no picture"):
        Places.of([root], [], [other.parent]).require_pictures([best])


@pytest.mark.parametrize("typed", ["ÉTÉ", unicodedata.normalize("NFD", "été")])
def test_another_spelling_matches_where_it_is_the_same_folder(root, monkeypatch, typed):
    inside, outside, real_stat = write(root / "été/a.jpg"), write(root / "ete/a.jpg"), os.stat
    monkeypatch.setattr(os, "stat", lambda path, **how: real_stat(str(path).replace(typed, "été"), **how))
    places = Places.of([root / "été", root / "ete"], [root / typed], [root / typed])
    assert places.is_preferred(inside) and places.is_kept(inside)
    assert not places.is_preferred(outside)


def test_another_spelling_is_another_folder_where_case_counts(root):
    upper, lower = write(root / "Photos/a.jpg"), write(root / "photos/a.jpg")
    assert Places.of([root], [upper.parent], []).is_preferred(lower) == upper.samefile(lower)


@posix_only
def test_folders_are_reached_through_links(root):
    inside, outside = write(root / "photos/best/a.jpg"), write(root / "nas/2020/b.jpg")
    (root / "shortcut").symlink_to(inside.parent)
    (root / "photos/nas").symlink_to(root / "nas")
    for typed, path in [
        ("shortcut", inside),
        ("photos/nas", root / "photos/nas/2020/b.jpg"),
        ("photos/nas", outside),
        ("nas/2020", root / "photos/nas/2020/b.jpg"),
    ]:
        assert Places.of([root / "photos"], [root / typed], []).is_preferred(path)


@posix_only
def test_what_a_kept_folder_links_to_is_kept(root):
    linked, below, other = (write(root / name) for name in ("dump/a.jpg", "trip/b.jpg", "dump/c.jpg"))
    (root / "album").mkdir()
    for name, target in {"a.jpg": linked, "trip": below.parent, "up": root, "loop": "loop"}.items():
        (root / "album" / name).symlink_to(target)
    places = Places.of([root], [], [root / "album"])
    assert [places.is_kept(path) for path in (linked, below, other)] == [True, True, False]


@pytest.mark.parametrize(
    ("folder", "words"),
    [
        ("Photos Library.photoslibrary/originals", "is in the library of Apple Photos"),
        ("Catalog Previews.LRDATA/0", "is in the library of Lightroom"),
        ("Viewer.app/Contents", "is in an application"),
        ("$RECYCLE.BIN/S-1", "is in a waste basket"),
        (".Trash-1000/files", "is in a waste basket"),
        (".local/share/Trash/files", "is in a waste basket"),
        (".zfs/snapshot/monday", "is in a snapshot"),
        ("Backups.backupdb/Mac", "is in a snapshot"),
        ("Trash/app/snapshots", None),
    ],
)
def test_places_where_files_do_not_last(root, folder, words):
    path = write(root / folder / "a.jpg")
    for searched in (root, path.parent):
        assert Places.of([searched], [], []).why_transient(path) == words


@posix_only
def test_a_link_does_not_hide_a_waste_basket(root):
    deleted, lasting = write(root / "#recycle/trip/a.jpg"), write(root / "b.jpg")
    (root / "a.jpg").symlink_to(deleted)
    (root / "trip").symlink_to(deleted.parent)
    (root / "#recycle/b.jpg").symlink_to(lasting)
    places = Places.of([root], [], [])
    assert all(places.why_transient(root / name) for name in ("a.jpg", "trip/a.jpg", "#recycle/b.jpg"))
    assert places.why_transient(lasting) is None


@posix_only
def test_links_are_one_file_and_copies_are_not(root):
    path = write(root / "photos/a.jpg")
    (root / "soft.jpg").symlink_to(path)
    (root / "hard.jpg").hardlink_to(path)
    shutil.copytree(path.parent, root / "backup")
    names = ["photos/a.jpg", "soft.jpg", "hard.jpg", "backup/a.jpg", "gone.jpg"]
    assert [same_file(path, root / name) for name in names] == [True, True, True, False, False]


def rounded(step):
    return lambda times: {name: value - value % step for name, value in times.items()}


# What each kind of mount makes of a file's times.
MOUNTS = {
    "NFS": rounded(1),
    "SMB": rounded(100),
    "whole seconds": rounded(SECOND),
    "sshfs": lambda times: rounded(SECOND)(times | {"st_ctime_ns": times["st_mtime_ns"]}),
    "rclone": lambda times: dict.fromkeys(times, times["st_mtime_ns"]),
}


@pytest.fixture
def mount(root, monkeypatch):
    """Has `root / "mount"` show a folder as another device would."""

    def mount(folder, show_times, *, inode=0, free=0):
        real_stat, point = os.stat, root / "mount"

        def stat(path, **how):
            if not Path(path).is_relative_to(point):
                return real_stat(path, **how)
            real = real_stat(folder / Path(path).relative_to(point), **how)
            times = {name: getattr(real, name) for name in ("st_atime_ns", "st_mtime_ns", "st_ctime_ns")}
            same = {"st_mode": real.st_mode, "st_size": real.st_size}
            return types.SimpleNamespace(st_dev=real.st_dev + 1, st_ino=inode, **same, **show_times(times))

        def disk_usage(path):
            return types.SimpleNamespace(total=1 << 40, free=free if path.is_relative_to(point) else 0)

        monkeypatch.setattr(os, "stat", stat)
        monkeypatch.setattr(shutil, "disk_usage", disk_usage)
        return point

    return mount


@pytest.fixture
def photo(root):
    path = write(root / "photos/trip/a.jpg")
    for each in (path, path.parent):
        os.utime(each, ns=(LONG_AGO + SECOND, LONG_AGO))
    return path


def back_up(root):
    time.sleep(0.03)  # The clock that stamps files ticks every few milliseconds.
    return shutil.copytree(root / "photos", root / "backup")


@pytest.mark.parametrize("inode", [0, 7])
@pytest.mark.parametrize("kind", MOUNTS)
def test_a_file_is_recognised_through_another_mount(root, mount, photo, kind, inode):
    seen = mount(root / "photos", MOUNTS[kind], inode=inode) / "trip/a.jpg"
    assert same_file(photo, seen) and same_file(seen, photo)
    assert Places.of([root], [], [photo.parent]).is_kept(seen)


@pytest.mark.parametrize("kind", MOUNTS)
def test_a_backup_on_another_drive_is_another_file(root, mount, photo, kind):
    assert not same_file(photo, mount(back_up(root), MOUNTS[kind], free=1 << 30) / "trip/a.jpg")


@posix_only
def test_the_ctime_tells_a_backup_on_the_same_volume(root, mount, photo):
    assert not same_file(photo, mount(back_up(root), MOUNTS["NFS"]) / "trip/a.jpg")


@posix_only
def test_a_file_is_recognised_in_a_pool_of_drives(root, mount, photo):
    assert same_file(photo, mount(root / "photos", MOUNTS["NFS"], free=1 << 30) / "trip/a.jpg")


@pytest.mark.parametrize(("free", "is_same"), [(0, True), (1 << 30, False)])
def test_on_windows_an_equal_creation_time_proves_nothing(root, mount, photo, monkeypatch, free, is_same):
    seen = mount(root / "photos", MOUNTS["SMB"], free=free) / "trip/a.jpg"
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        assert same_file(photo, seen) == is_same


def test_files_without_inodes_are_not_all_one(root, mount, photo):
    shutil.copy2(photo, photo.with_name("b.jpg"))
    folder = mount(root / "photos", MOUNTS["sshfs"]) / "trip"
    assert same_file(folder / "a.jpg", folder / "a.jpg")
    assert not same_file(folder / "a.jpg", folder / "b.jpg")
