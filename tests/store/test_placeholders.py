"""A file that is only online is counted as skipped, and is never opened, which would download it."""

import shutil

import pytest

import pictures
from archives import pack
from camera_files import video, write
from knnrs import Changes, Collection
from knnrs.sources.walk import ONLY_ONLINE, find_pictures
from knnrs.store.directory import Store
from other_systems import PLACEHOLDERS, keep_online


def skipped(collection):
    return [path.name for path, reason in collection.skipped if reason == ONLY_ONLINE]


@pytest.mark.parametrize("service", PLACEHOLDERS)
def test_placeholders_are_skipped_unopened(library, monkeypatch, caplog, service):
    paths = library.fill(2)
    write(library.folder / "clip.mp4", video(0))
    write(library.folder / "letter.docx", b"Dear")
    downloaded = keep_online(monkeypatch, {"001.jpg", "clip.mp4", "letter.docx"}, service)
    photos = library.open()
    assert (photos.paths, skipped(photos)) == (paths[:1], ["001.jpg", "clip.mp4"])
    assert find_pictures(library.folder) == paths[:1]
    assert "001.jpg: it is only online" in caplog.text
    monkeypatch.setattr(Store, "writing", None)
    assert photos.update() == Changes()
    assert downloaded == []


def test_the_stubs_of_older_macos_are_counted(library):
    paths = library.fill(1)
    write(library.folder / ".beach.jpg.icloud", b"bplist00")
    photos = library.open()
    assert (photos.paths, skipped(photos)) == (paths, ["beach.jpg"])


@pytest.mark.parametrize("evicted", [{"000.jpg"}, {"000.jpg", "001.jpg"}])
def test_features_outlast_a_time_online(library, monkeypatch, evicted):
    library.fill(2)
    photos = library.open()
    with monkeypatch.context() as patch:
        downloaded = keep_online(patch, evicted)
        assert photos.update() == Changes(removed=len(evicted))
    assert photos.update() == Changes(added=len(evicted))
    assert (downloaded, len(library.decoded)) == ([], 2)


def test_a_further_kind_of_feature_downloads_nothing(library, monkeypatch):
    library.fill(2)
    library.open()
    downloaded = keep_online(monkeypatch, {"000.jpg"})
    photos = library.open(update=False)
    assert len(photos.snapshot("other")) == 1
    assert (downloaded, skipped(photos)) == ([], ["000.jpg"])


def test_a_list_of_paths_and_an_archive(library, monkeypatch):
    paths = library.fill(2)
    pack(library.folder / "old.zip", {"a.jpg": paths[0].read_bytes()})
    listed = write(library.folder / "list.csv", b"path\n000.jpg\n001.jpg\nold.zip/a.jpg\n")
    downloaded = keep_online(monkeypatch, {"001.jpg", "old.zip"})
    for photos in (library.open(listed), library.open(archives=True)):
        assert (photos.paths, skipped(photos)) == (paths[:1], ["001.jpg", "old.zip"])
    assert downloaded == []


@pytest.mark.parametrize("update", [True, False])
def test_a_placeholder_is_neither_listed_nor_kept_in_place_of_a_file(tmp_path, monkeypatch, update):
    folder = tmp_path / "photos"
    for seed, name in enumerate(["plain", "evicted", "tagged"]):
        shutil.copy(pictures.save(folder / f"{name}.jpg", pictures.scene(seed)), folder / f"{name} 2.jpg")
    for name, content in {"clip.mp4": video(0), "tagged.xmp": b"5 stars"}.items():
        shutil.copy(write(folder / name, content), folder / name.replace(".", " 2."))
    Collection.open(folder)
    downloaded = keep_online(monkeypatch, {"evicted.jpg", "clip.mp4", "tagged.xmp"})
    rows = Collection.open(folder, update=update).duplicates().records()
    assert {row["path"].removeprefix(str(folder))[1:6] for row in rows} == {"plain"}
    assert downloaded == []


def test_a_placeholder_replaces_nothing_and_is_missing_itself(tmp_path, monkeypatch):
    card, library = tmp_path / "card", tmp_path / "library"
    shutil.copytree(pictures.fill(card, 2)[0].parent, library)
    (library / "000.jpg").rename(library / "online.jpg")
    write(card / "letter.docx", b"Dear")
    write(library / "letter.docx", b"Dear")
    downloaded = keep_online(monkeypatch, {"online.jpg", "letter.docx"})
    missing = Collection.open(card).missing_from(Collection.open(library))
    assert ([each.path.name for each in missing], downloaded) == (["000.jpg", "letter.docx"], [])
