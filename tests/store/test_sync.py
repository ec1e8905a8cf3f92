"""An update costs what has changed, and ends where indexing afresh would."""

import os
import shutil

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import knnrs
import pictures
import toy_features
from knnrs import Changes, FolderUnavailableError
from knnrs.store import ingest
from knnrs.store.directory import Store


def test_counts_what_was_added_changed_moved_and_removed(library):
    paths = library.fill(5)
    photos = library.open()
    assert photos.paths == paths
    library.decoded.clear()

    paths[0].unlink()
    paths[1].rename(library.folder / "renamed.jpg")
    pictures.save(paths[2], pictures.scene(50))
    added = library.fill(2, start=10)

    assert photos.update() == Changes(added=2, changed=1, moved=1, removed=1)
    assert sorted(library.decoded) == [str(path) for path in [paths[2], *added]]
    assert photos.update() == Changes()


def test_an_unchanged_folder_is_only_listed(library, monkeypatch):
    library.fill(3)
    (library.folder / "notes.txt").write_text("no picture")
    (library.folder / "empty.jpg").touch()
    library.open()
    monkeypatch.setattr(Store, "writing", None)
    assert len(library.open().paths) == 3


def test_copies_are_decoded_once(library):
    (first,) = library.fill(1)
    shutil.copy(first, library.folder / "copy.jpg")
    photos = library.open()
    shutil.copy(first, library.folder / "later.jpg")
    assert photos.update() == Changes(added=1)
    assert len(library.decoded) == 1
    assert [match.path.name for match in photos.search(library.folder / "later.jpg", k=2, by="toys")] == [
        "later.jpg",
        "000.jpg",
    ]


def test_a_renamed_subfolder_is_not_even_hashed(library, monkeypatch):
    library.fill(3, below="before")
    photos = library.open()
    (library.folder / "before").rename(library.folder / "after")
    monkeypatch.setattr(ingest, "hash_files", None)
    assert photos.update() == Changes(moved=3)
    assert len(library.decoded) == 3


@pytest.mark.skipif(os.name != "posix", reason="the ctime of Windows is the time of creation")
def test_an_edit_that_keeps_size_and_mtime_is_noticed(library):
    path = pictures.save(library.folder / "a.bmp", pictures.scene(1))
    photos, before = library.open(), path.stat()
    pictures.save(path, pictures.scene(2))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert photos.update() == Changes(changed=1)


def test_a_touched_file_is_no_change(library):
    (path,) = library.fill(1)
    photos = library.open()
    os.utime(path, (0, 2e10))
    assert photos.update() == Changes()
    assert len(library.decoded) == 1


def test_a_moved_root_takes_its_store_along(library):
    library.fill(4)
    expected = library.answers(library.open())
    moved = library.folder.rename(library.folder.with_name("moved"))
    assert library.answers(library.open(moved)) == expected
    assert len(library.decoded) == 4
    # Without inodes in the listing, nothing proves that the old folder is not merely unmounted.
    stays = [library.folder] if os.name == "nt" else []
    assert [info.folder for info in knnrs.list_stores(library.home)] == [moved, *stays]


def test_a_backup_borrows_features_and_leaves_the_unmounted_original_its_own(library):
    library.fill(6)
    library.open()
    backup = shutil.copytree(library.folder, library.folder.with_name("backup"))
    (backup / "000.jpg").unlink()
    away = library.folder.rename(library.folder.with_name("away"))
    assert len(library.open(backup).paths) == 5
    away.rename(library.folder)
    assert len(library.open().paths) == 6
    assert len(library.decoded) == 6


def test_removed_pictures_leave_the_results_and_the_disk(library):
    paths = library.fill(12)
    photos = library.open()
    query, sizes = paths[0].read_bytes(), [library.feature_bytes()]
    for doomed in (paths[:1], paths[1:-1]):
        for path in doomed:
            path.unlink()
        photos.update()
        sizes.append(library.feature_bytes())
    assert sizes[0] > sizes[1] > sizes[2]
    assert [match.path for match in photos.search(query, by="toys")] == paths[-1:]
    assert len(library.files("table")) == 1


def test_many_small_updates_leave_few_segments(library):
    photos = library.open()
    for seed in range(12):
        library.fill(1, start=seed)
        photos.update()
    assert len(library.files("toy-*.segment")) <= 4
    assert len(library.decoded) == 12


def test_features_of_other_settings_are_replaced(library, monkeypatch):
    library.fill(3)
    library.open()
    old = library.files("toy-*.segment")
    monkeypatch.setattr(toy_features, "TOY", toy_features.toy_kind(version=2))
    library.open()
    assert len(library.decoded) == 6
    assert not any(path.exists() for path in old)
    assert len(library.files("table")) == 1


def test_a_kind_is_computed_when_first_needed_and_several_share_a_decode(library):
    library.fill(3)
    photos = library.open(features="other")
    assert not library.files("toy-*")
    photos.search(pictures.scene(0), by="toys")
    assert len(library.decoded) == 6
    library.fill(1, start=3)
    photos.update()
    photos.snapshot("toy", "other")
    assert len(library.decoded) == 7


@pytest.mark.parametrize("mount_point_stays", [False, True])
def test_an_unmounted_drive_keeps_its_features(library, mount_point_stays):
    library.fill(3)
    library.open()
    away = library.folder.rename(library.folder.with_name("away"))
    if mount_point_stays:
        library.folder.mkdir()
        (library.folder / ".DS_Store").touch()
    with pytest.raises(FolderUnavailableError, match="not mounted"):
        library.open()
    offline = library.open(update=False)
    assert len(offline.search(pictures.scene(0), by="toys")) == 3
    with pytest.raises(FolderUnavailableError):
        offline.snapshot("other")

    shutil.rmtree(library.folder, ignore_errors=True)
    away.rename(library.folder)
    assert len(library.open().paths) == 3
    assert len(library.decoded) == 3


def test_forgetting_says_that_the_folder_is_really_empty(library):
    (path,) = library.fill(1)
    library.open()
    path.unlink()
    assert knnrs.forget(library.folder, store=library.home).pictures == 1
    assert not list(library.home.iterdir())
    assert library.open().paths == []


NAMES = st.sampled_from(["a.jpg", "b.jpg", "c.jpg", "sub/d.jpg", "sub/e.jpg"])
FOLDERS = st.dictionaries(NAMES, st.integers(0, 4), min_size=1)


@settings(max_examples=15, suppress_health_check=list(HealthCheck))
@given(history=st.lists(FOLDERS, min_size=2, max_size=4))
def test_any_history_ends_like_a_fresh_store(library, tmp_path_factory, history):
    contents = [pictures.encode(pictures.scene(seed, (64, 48))) for seed in range(4)] + [b"damaged"]
    folder, home = tmp_path_factory.mktemp("photos"), tmp_path_factory.mktemp("stores")
    (folder / "sub").mkdir()
    previous = {}
    for state in history:
        for name in previous.keys() - state.keys():
            (folder / name).unlink()
        for name, content in state.items() - previous.items():
            (folder / name).write_bytes(contents[content])
        grown, previous = library.open(folder, store=home), state

    fresh = library.open(folder, store=tmp_path_factory.mktemp("stores"))
    assert (grown.paths, grown.skipped) == (fresh.paths, fresh.skipped)
    assert library.answers(grown) == library.answers(fresh)
    assert np.array_equal(grown.snapshot().sizes, fresh.snapshot().sizes)
