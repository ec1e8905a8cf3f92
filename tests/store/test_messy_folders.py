"""Folders as people really keep them."""

import contextlib
import errno
import os
import pathlib
import stat
import sys
import types
import unicodedata

import pytest

import knnrs
import pictures
import toy_features
from knnrs import Changes, FolderUnavailableError
from knnrs.features.registry import FeatureKind
from knnrs.sources.walk import find_pictures

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links, modes or free file names")


def reasons(collection):
    return {path.name: reason for path, reason in collection.skipped}


def names(collection):
    return [path.relative_to(collection.folders[0]).as_posix() for path in collection.paths]


def test_a_folder_of_no_picture_and_of_one(library):
    photos = library.open()
    assert (photos.paths, photos.search(pictures.scene(0), by="toys")) == ([], [])
    (path,) = library.fill(1)
    photos.update()
    assert photos.search(path, by="toys") == [(path, 1.0)]


def test_a_missing_folder_is_named_and_leaves_no_store(library):
    (path,) = library.fill(1)
    with pytest.raises(FolderUnavailableError, match="nowhere: no such folder"):
        library.open(library.folder / "nowhere")
    with pytest.raises(FolderUnavailableError, match="not a folder"):
        library.open(path)
    assert not library.home.exists()


def test_pictures_are_told_by_content_and_the_rest_is_passed_over(library):
    jpeg = pictures.encode(pictures.scene(1))
    files = {
        **dict.fromkeys(["a.png", "b.HEIC", "c.JPG", "d", "e.jpg_large", "f.dng"], jpeg),
        **dict.fromkeys([".hidden.jpg", ".Trash/g.jpg", "@eaDir/h.jpg"], jpeg),
        "._a.jpg": b"\0\5\26\7",
        ".DS_Store": b"\0\0\0\1Bud1",
        "cars.txt": b"BMW and others, in a long enough list to pass for a header",
        "clip.mp4": b"\0\0\0\x18ftypmp42" + bytes(100),
        "blank.txt": b"",
    }
    for name, content in files.items():
        (library.folder / name).parent.mkdir(exist_ok=True)
        (library.folder / name).write_bytes(content)
    photos = library.open()
    assert names(photos) == ["a.png", "b.HEIC", "c.JPG", "d", "e.jpg_large", "f.dng"]
    assert photos.skipped == []


def test_unreadable_files_are_listed_with_the_cause_and_read_once_mended(library):
    library.fill(1)
    jpeg = pictures.encode(pictures.scene(1))
    (library.folder / "cut.jpg").write_bytes(jpeg[: len(jpeg) // 2])
    (library.folder / "empty.png").touch()
    (library.folder / "page.jpg").write_text("<html>404</html>")
    (library.folder / "shot.NEF").write_bytes(pictures.encode(pictures.scene(2), "TIFF"))
    photos = library.open()
    assert names(photos) == ["000.jpg"]
    expected = {
        "cut.jpg": "cut off",
        "empty.png": "empty",
        "page.jpg": "not a picture",
        "shot.NEF": "export it",
    }
    assert {name: cause for name, cause in expected.items() if cause in reasons(photos)[name]} == expected

    (library.folder / "cut.jpg").write_bytes(jpeg)
    assert photos.update() == Changes(added=1)
    assert "cut.jpg" not in reasons(photos)


def test_heic_is_read_once_the_extra_is_installed(library, monkeypatch):
    pillow_heif = pytest.importorskip("pillow_heif")
    pillow_heif.from_bytes("RGB", (96, 72), pictures.scene(1, (96, 72)).tobytes()).save(
        library.folder / "a.heic"
    )
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "pillow_heif", None)
        assert "[heif]" in reasons(library.open())["a.heic"]
    assert names(library.open()) == ["a.heic"]


def test_a_file_without_permission_is_tried_again(library, monkeypatch):
    locked, _ = library.fill(2)
    path_open = pathlib.Path.open

    def refusing(path, *arguments, **options):
        if path == locked:
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        return path_open(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(pathlib.Path, "open", refusing)
        assert reasons(library.open()) == {"000.jpg": "permission denied"}
    assert len(library.open().paths) == 2


def test_a_subfolder_that_cannot_be_listed_keeps_its_features(library, monkeypatch):
    library.fill(1)
    library.fill(2, start=1, below="nas")
    library.open()
    scandir = os.scandir

    def failing(path):
        if str(path).endswith("nas"):
            raise OSError(errno.EIO, "Input/output error")
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", failing)
        photos = library.open()
        assert (names(photos), reasons(photos)) == (["000.jpg"], {"nas": "input/output error"})
    photos.update()
    assert (len(photos), photos.skipped, len(library.decoded)) == (3, [], 3)


def test_a_picture_that_breaks_an_extractor_is_skipped_and_keeps_its_other_features(library, monkeypatch):
    library.fill(2)
    photos = library.open()
    with monkeypatch.context() as patch:
        patch.setattr(toy_features, "OTHER", FeatureKind("other", {}, 100, lambda batch: [1 / 0]))
        assert len(photos.snapshot("other")) == 0
    assert "ZeroDivisionError" in reasons(photos)["000.jpg"]
    library.decoded.clear()
    assert (len(library.open()), library.decoded) == (2, [])


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse or change some of these names")
def test_odd_names_survive_the_store(library):
    odd = ["写真.jpg", "e\u0301.jpg", os.fsdecode(b"caf\xe9.jpg"), "<b>'\".jpg", "two\nlines.jpg", "=1+1.jpg"]
    folder = library.folder / os.fsdecode(b"100% \xff?#")
    paths = [pictures.save(folder / name, pictures.scene(seed, (64, 48))) for seed, name in enumerate(odd)]
    library.open(folder, store=folder)
    photos = library.open(folder, store=folder)
    assert photos.paths == sorted(paths)
    assert [found[0].path for found in photos.search_many(paths, by="toys")] == paths
    assert knnrs.list_stores(folder)[0].folder == folder


@posix_only
def test_a_file_is_never_its_own_copy_and_loops_end(library):
    (real,) = library.fill(1, below="real")
    pictures.save(library.folder.parent / "beside" / "private.jpg", pictures.scene(2))
    outside = pictures.save(library.folder.parent / "outside" / "linked.jpg", pictures.scene(3))
    (library.folder / "a-link.jpg").symlink_to(real)
    (library.folder / "z-hard.jpg").hardlink_to(real)
    (library.folder / "alias").symlink_to(real.parent)
    (library.folder / "elsewhere").symlink_to(outside.parent)
    (library.folder / "real" / "loop").symlink_to(library.folder)
    (library.folder / "up").symlink_to("..")
    (library.folder / "self.jpg").symlink_to("self.jpg")
    os.mkfifo(library.folder / "pipe.jpg")
    for folders in (library.folder, [library.folder, real.parent, library.folder / "alias"]):
        photos = library.open(folders)
        assert names(photos) == ["elsewhere/linked.jpg", "real/000.jpg"]
        assert set(reasons(photos)) == {"self.jpg"}
    assert len(library.decoded) == 2


@pytest.mark.parametrize(
    ("globs", "left"),
    [
        ("*.png", "a.jpg raw/c.jpg x/raw/d.jpg"),
        ("raw", "a.jpg b.PNG"),
        ("**/raw/**", "a.jpg b.PNG"),
        ("/raw/", "a.jpg b.PNG x/raw/d.jpg"),
        ("photos/x", "a.jpg b.PNG raw/c.jpg"),
        (["x/*", "a.jpg"], "b.PNG raw/c.jpg"),
        ("*", ""),
    ],
)
def test_exclusions_hide_pictures_without_losing_their_features(library, monkeypatch, globs, left):
    for seed, name in enumerate(["a.jpg", "b.PNG", "raw/c.jpg", "x/raw/d.jpg"]):
        pictures.save(library.folder / name, pictures.scene(seed, (64, 48)))
    monkeypatch.chdir(library.folder.parent)
    assert names(library.open(exclude=globs)) == left.split()
    assert len(library.decoded) == len(left.split())
    assert len(library.open()) == 4
    assert names(library.open(exclude=globs)) == left.split()
    assert (len(library.open()), len(library.decoded)) == (4, 4)


@pytest.mark.parametrize(("typed", "stored"), [("NFC", "NFD"), ("NFD", "NFC")])
@pytest.mark.parametrize("glob", ["Été", "/ÉTÉ", "?té", "[é]t*"])
def test_exclusions_match_in_either_unicode_form(library, typed, stored, glob):
    kept = library.fill(1, below="ete")
    library.fill(1, below=unicodedata.normalize(stored, "été"))
    assert find_pictures(library.folder, [unicodedata.normalize(typed, glob)]) == kept


@pytest.mark.parametrize("spell", [str, str.lower, str.upper])
def test_waste_baskets_and_snapshots_are_skipped_in_any_letter_case(library, spell):
    skipped = ["$Recycle.Bin", "@Recycle", "#recycle", "#snapshot", "@Recently-Snapshot", "RECYCLER"]
    for name in [*skipped, "RECYCLED", "Network Trash Folder", "@eaDir", "timeshift/snapshots"]:
        library.fill(1, below=f"nas/{spell(name)}/monday")
    searched = ["Photos Library.photoslibrary/originals", "Trash", "recycled art", "snapshots"]
    paths = sorted(library.fill(1, below=name)[0] for name in searched)
    assert sorted(find_pictures(library.folder)) == paths


@pytest.mark.parametrize(
    ("field", "flags", "is_hidden"),
    [
        ("st_file_attributes", stat.FILE_ATTRIBUTE_HIDDEN, True),
        ("st_file_attributes", stat.FILE_ATTRIBUTE_HIDDEN | stat.FILE_ATTRIBUTE_SYSTEM, True),
        ("st_file_attributes", stat.FILE_ATTRIBUTE_READONLY | stat.FILE_ATTRIBUTE_SYSTEM, False),
        ("st_flags", stat.UF_HIDDEN, True),
        ("st_flags", stat.UF_IMMUTABLE, False),
    ],
)
def test_folders_with_the_hidden_attribute_are_skipped(library, monkeypatch, field, flags, is_hidden):
    marked, plain = library.fill(1, below="marked") + library.fill(1, below="plain")
    scandir = os.scandir

    def with_flags(entry):
        status = types.SimpleNamespace(st_mode=stat.S_IFDIR, **{field: flags})
        methods = {"stat": lambda **_: status, "is_dir": entry.is_dir, "is_symlink": entry.is_symlink}
        return types.SimpleNamespace(name=entry.name, **methods) if entry.name == "marked" else entry

    monkeypatch.setattr(os, "scandir", lambda path: contextlib.nullcontext(map(with_flags, scandir(path))))
    assert find_pictures(library.folder) == ([plain] if is_hidden else [marked, plain])
    assert find_pictures(marked.parent) == [marked]


def test_find_pictures_goes_by_name_or_content(library):
    paths = library.fill(2)
    paths[1] = paths[1].rename(library.folder / "download")
    (library.folder / "notes.txt").write_text("BMW, 2019")
    assert find_pictures(library.folder) == paths


@posix_only
def test_only_the_owner_can_read_a_store_and_the_folder_is_untouched(library):
    paths = library.fill(2)
    library.open()
    assert [path for path in library.home.rglob("*") if path.stat().st_mode & 0o077] == []
    assert sorted(library.folder.iterdir()) == paths
