"""Drives that take turns at one path, and drives whose listings have no inodes."""

import os
import shutil

import pytest

import knnrs
import pictures
from knnrs import Changes, Collection
from knnrs.store import ingest, renames
from other_systems import change_statuses, without_inodes


@pytest.fixture
def hashed(monkeypatch):
    """The files that updates hash."""
    paths, hash_files = [], ingest.hash_files

    def counting(batch):
        paths.extend(batch)
        return hash_files(batch)

    for module in (ingest, renames):
        monkeypatch.setattr(module, "hash_files", counting)
    return paths


@pytest.fixture
def mount(library):
    """Puts the drive of this number at the library's path. Each has three pictures, under the same names."""
    mounted = []

    def mount(number):
        if mounted:
            library.folder.rename(mounted.pop())
        else:
            library.folder.rmdir()
        if not (drive := library.folder.with_name(f"drive {number}")).exists():
            for picture in range(3):
                pictures.save(drive / f"{picture}.jpg", pictures.scene(3 * number + picture, (96, 72)))
        drive.rename(library.folder)
        mounted.append(drive)

    return mount


def test_two_drives_at_one_path_are_both_kept(library, mount, hashed):
    answers = []
    for number in (0, 1):
        mount(number)
        answers.append(library.answers(library.open()))
    hashed.clear()
    for number in (0, 1, 0):
        mount(number)
        assert library.answers(library.open()) == answers[number]
    assert (len(library.decoded), hashed) == (6, [])


def test_a_drive_outlasts_changes_to_the_other(library, mount):
    mount(0)
    photos = library.open()
    mount(1)
    photos.update()
    (library.folder / "0.jpg").unlink()
    assert photos.update() == Changes(removed=1)
    mount(0)
    (library.folder / "1.jpg").unlink()
    photos.update()
    assert ([path.name for path in photos.paths], len(library.decoded)) == (["0.jpg", "2.jpg"], 6)


def test_a_partial_backup_does_not_evict_the_original(library, mount):
    mount(0)
    library.open()
    shutil.copytree(
        library.folder,
        library.folder.with_name("drive 1"),
        ignore=shutil.ignore_patterns("0.jpg"),
        copy_function=shutil.copy,
    )
    for number, count in [(1, 2), (0, 3)]:
        mount(number)
        assert len(library.open()) == count
    assert len(library.decoded) == 3


def test_only_the_last_drives_are_kept_and_all_can_be_forgotten(library, mount):
    for number in range(5):
        mount(number)
        library.open()
    for number, decoded in [(1, 15), (0, 18)]:
        mount(number)
        library.open()
        assert len(library.decoded) == decoded
    knnrs.forget(library.folder, store=library.home)
    assert not list(library.home.iterdir())


def test_damage_to_the_record_of_an_absent_drive_only_costs_time(library, mount):
    mount(0)
    expected = library.answers(library.open())
    mount(1)
    library.open()
    (record,) = library.home.glob("*/drives/*.sqlite")
    record.write_bytes(record.read_bytes().replace(b"1.jpg", b"3.jpg"))
    mount(0)
    assert library.answers(library.open()) == expected


def test_without_inodes_a_renamed_folder_costs_one_hash(library, monkeypatch, hashed):
    without_inodes(monkeypatch)
    library.fill(4, below="before")
    photos = library.open()
    expected = library.answers(photos)
    hashed.clear()
    (library.folder / "before").rename(library.folder / "after")
    assert photos.update() == Changes(moved=4)
    assert len(hashed) == 1
    moved = library.open(library.folder.rename(library.folder.with_name("moved")))
    assert (library.answers(moved), len(hashed), len(library.decoded)) == (expected, 2, 4)


def test_other_files_of_the_same_names_sizes_and_times_are_no_rename(library, monkeypatch):
    change_statuses(monkeypatch, lambda name, status: {"st_ino": 0, "st_mtime": 1e9, "st_ctime": 1e9})

    def fill(folder, start):
        for number in range(2):
            pictures.save(library.folder / folder / f"{number}.bmp", pictures.scene(start + number, (96, 72)))

    fill("cats", 0)
    photos = library.open()
    shutil.rmtree(library.folder / "cats")
    fill("dogs", 2)
    assert photos.update() == Changes(added=2, removed=2)


def test_without_inodes_identical_files_are_still_pairs(tmp_path, monkeypatch):
    (train,) = pictures.fill(tmp_path / "train", 1)
    shutil.copy2(train, train.with_name("twin.jpg"))
    os.utime(shutil.copytree(train.parent, tmp_path / "test"), (0, 1e9))
    without_inodes(monkeypatch)
    test, train = (Collection.open(tmp_path / name) for name in ("test", "train"))
    assert [pair.kind for pair in test.pairs(train)] == ["identical"] * 4
    assert (len(train), len(train.pairs()), len(train.duplicates())) == (2, 1, 1)
