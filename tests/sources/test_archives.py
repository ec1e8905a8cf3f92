"""Odd and damaged archives, and what an update of them costs."""

import gzip
import sys
import tarfile
import zipfile

import pytest

import knnrs
import toy_features
from archives import pack
from knnrs import FolderUnavailableError, UnreadableImageError
from knnrs.results import Changes
from knnrs.sources.archives import member
from other_systems import needs_links


def names(collection):
    return [path.relative_to(collection.folders[0]).as_posix() for path in collection.paths]


def reasons(collection):
    return {path.name: reason for path, reason in collection.skipped}


def numbered(pictures):
    return {f"{number}.jpg": data for number, data in enumerate(pictures)}


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.bz2", "a.tar.xz"])
def test_odd_names(name, small, library):
    given = ["x.jpg", "x.jpg", "x (2).jpg", "../up.jpg", "/root.jpg", "./a\\b.jpg", "bare", "写真.jpg"]
    hidden = ["__MACOSX/._x.jpg", "a/._b.jpg", ".git/c.jpg", "@eaDir/d.jpg"]
    others = [("inner.zip", b"PK"), ("car.txt", b"BMW i3"), ("empty.jpg", b""), ("cut.jpg", small[0][:900])]
    photos = library.open(pack(library.folder / name, [*zip(given + hidden, small, strict=True), *others]))
    expected = ["x.jpg", "x (2).jpg", "x (2) (2).jpg", "__/up.jpg", "root.jpg", "a/b.jpg", "bare", "写真.jpg"]
    assert sorted(names(photos)) == sorted(expected)
    for each, data in zip(expected, small, strict=False):
        assert (knnrs.read_image(library.folder / name / each) == knnrs.read_image(data)).all()
    assert reasons(photos).keys() == {"inner.zip", "empty.jpg", "cut.jpg"}
    assert "within an archive" in reasons(photos)["inner.zip"]


def test_names_that_are_not_declared_as_utf8(small, library):
    archive = pack(library.folder / "a.zip", {"cafXX.jpg": small[0], "thY.jpg": small[1]})
    archive.write_bytes(archive.read_bytes().replace(b"cafXX", "café".encode()).replace(b"thY", b"th\x82"))
    assert names(library.open(archive)) == ["café.jpg", "thé.jpg"]
    tar = library.open(pack(library.folder / "b.tar", {"caf\udce9.jpg": small[0]}))
    assert knnrs.read_image(tar.paths[0]).shape == (72, 96, 3)


def test_members_of_a_zip_that_cannot_be_unpacked(small, library):
    with zipfile.ZipFile(library.folder / "a.zip", "w") as archive:
        for name, data in zip(["secret.jpg", "flipped.jpg", "good.jpg"], small, strict=False):
            archive.writestr(name, data)
        archive.writestr("bzip.jpg", small[3], zipfile.ZIP_BZIP2)
        archive.getinfo("secret.jpg").flag_bits |= 1
        archive.getinfo("flipped.jpg").CRC ^= 1
    photos = library.open()
    assert names(photos) == ["a.zip/good.jpg"]
    causes = {"secret.jpg": "encrypted", "flipped.jpg": "CRC", "bzip.jpg": "another method"}
    assert all(cause in reasons(photos)[name] for name, cause in causes.items())


def test_links_in_a_tar(small, library):
    with tarfile.open(pack(library.folder / "a.tar", {"0.jpg": small[0]}), "a") as archive:
        for name, kind in (("hard.jpg", tarfile.LNKTYPE), ("soft.jpg", tarfile.SYMTYPE)):
            info = tarfile.TarInfo(name)
            info.type, info.linkname = kind, "0.jpg"
            archive.addfile(info)
    photos = library.open()
    assert (names(photos), list(reasons(photos))) == (["a.tar/0.jpg"], ["soft.jpg"])


@pytest.mark.parametrize("fault", ["cut between", "cut in a header", "cut in a member", "header", "joined"])
def test_a_damaged_tar_gives_what_comes_first_and_says_so(fault, small, library):
    path = pack(library.folder / "a.tar", numbered(small[:3]))
    with tarfile.open(path) as archive:
        whole, last = path.read_bytes(), archive.getmembers()[2].offset
    damaged = {
        "cut between": whole[:last],
        "cut in a header": whole[: last + 100],
        "cut in a member": whole[: last + 1000],
        "header": whole[:last] + b"?" + whole[last + 1 :],
        "joined": whole[:last] + bytes(1024) + whole[last:],
    }
    path.write_bytes(damaged[fault])
    photos = library.open()
    assert names(photos) == ["a.tar/0.jpg", "a.tar/1.jpg"] and "a.tar" in reasons(photos)
    path.write_bytes(whole)
    assert (photos.update(), photos.skipped, len(library.decoded)) == (Changes(added=1), [], 3)


def test_a_cut_off_archive_is_skipped_and_keeps_its_features(archive_name, small, library):
    path = pack(library.folder / archive_name, numbered(small[:3]))
    whole, photos = path.read_bytes(), library.open()
    path.write_bytes(whole[:100])
    photos.update()
    assert (photos.paths, list(reasons(photos))) == ([], [archive_name])
    with pytest.raises(UnreadableImageError, match=f"{archive_name}: .*damaged[^\n]*$"):
        library.open(path)
    path.write_bytes(whole)
    assert (photos.update(), len(library.decoded)) == (Changes(added=3), 3)


def test_a_member_above_the_limit_is_not_unpacked(archive_name, small, library, monkeypatch):
    pack(library.folder / archive_name, {"0.jpg": small[0] + bytes(50_000), "1.jpg": small[1]})
    monkeypatch.setattr(member, "MEMBER_LIMIT", 20_000)
    photos = library.open()
    assert len(photos) == len(library.decoded) == 1
    assert [reason for _, reason in photos.skipped] == [member.TOO_LARGE]


@pytest.mark.parametrize(
    ("kind", "cause"),
    [(tarfile.REGTYPE, "more than the limit"), (tarfile.GNUTYPE_LONGNAME, "impossible size")],
)
def test_a_compressed_tar_is_given_up_at_a_bomb(kind, cause, small, library):
    first, bomb = tarfile.TarInfo("0.jpg"), tarfile.TarInfo("bomb")
    first.size, bomb.size, bomb.type = 10_240, 1 << 32, kind
    content = first.tobuf() + small[0].ljust(first.size, b"\0") + bomb.tobuf() + bytes(1 << 20)
    (library.folder / "a.tgz").write_bytes(gzip.compress(content))
    photos = library.open()
    assert len(photos) == 1 and cause in reasons(photos)["a.tgz"]


def test_updates_read_only_what_has_changed(small, library, passes):
    pack(library.folder / "0.tar", numbered(small[:2]))
    pack(library.folder / "1.zip", numbered(small[2:5]))
    photos = library.open()
    assert (photos.changes, photos.update(), passes) == (Changes(added=5), Changes(), ["0.tar", "1.zip"])
    pack(library.folder / "1.zip", numbered([small[2], small[5]]))
    assert (photos.update(), passes[2:]) == (Changes(changed=1, removed=1), ["1.zip"])
    (library.folder / "0.tar").rename(library.folder / "2.tar")
    assert (photos.update(), len(library.decoded)) == (Changes(moved=2), 6)
    for path in library.folder.iterdir():
        path.unlink()
    with pytest.raises(FolderUnavailableError, match="no pictures any more"):
        photos.update()


def test_an_interrupted_archive_is_resumed(small, library, monkeypatch):
    def interrupt(batch):
        if len(library.decoded) == 4:
            raise KeyboardInterrupt
        return toy.extract(batch)

    toy = toy_features.TOY
    archive = pack(library.folder / "a.tgz", numbered(small[:6]))
    monkeypatch.setattr("knnrs.store.member_ingest.LARGEST_BATCH", 1)
    monkeypatch.setattr("knnrs.parallel.get_num_threads", lambda: 1)
    monkeypatch.setattr(toy_features, "TOY", type(toy)(toy.name, {"version": 1}, toy.max_pixels, interrupt))
    with pytest.raises(KeyboardInterrupt):
        library.open(archive)
    assert library.open(archive).changes == Changes(added=3) and len(library.decoded) == 7


def test_excluded_members_are_read_once_they_are_wanted(small, library):
    archive = pack(library.folder / "a.zip", {"a/0.jpg": small[0], "b/a/1.jpg": small[1]})
    assert names(library.open(archive, exclude="/a")) == ["b/a/1.jpg"] and len(library.decoded) == 1
    assert len(library.open(archive)) == 2
    assert library.open(exclude="a.zip/b").paths == [archive / "a/0.jpg"]


def test_a_backup_among_photos_is_opened_only_on_request(small, library, passes):
    files = library.fill(1, start=20)
    backup = pack(library.folder / "backup.zip", {**numbered(small[:2]), "empty.jpg": b""})
    photos = library.open()
    assert (photos.paths, photos.skipped, photos.unopened, passes) == (files, [], [backup], [])
    everything = library.open(archives=True)
    assert (len(everything), len(everything.skipped), everything.unopened) == (3, 1, [])
    photos = library.open(features="other")
    assert (photos.paths, photos.skipped, photos.changes) == (files, [], Changes())
    assert (len(library.open(archives=True)), passes) == (3, ["backup.zip"])


@needs_links
def test_a_link_to_a_file_without_a_suffix(small, library):
    blob = pack(library.folder / "a.zip", numbered(small[:1])).rename(library.folder / "5f3a")
    (link := library.folder / "train.zip").symlink_to(blob)
    assert library.open(link).paths == [link / "0.jpg"]
    assert knnrs.list_stores(library.home)[0][:3] == (link, "ready", 1)
    assert knnrs.forget(link, store=library.home).pictures == 1


def test_labels_of_shards(small, library):
    pack(library.folder / "train/0.tar", {"data/cat/0.jpg": small[0]})
    pack(library.folder / "train/1.tar", {"data/dog/deep/1.jpg": small[1]})
    pack(library.folder / "train/2.tgz", {"2.cls": b"17\n", "2.left.jpg": small[2], "20.jpg": small[3]})
    assert list(library.open().labels.values()) == ["cat", "dog", "17", "train"]


@pytest.mark.parametrize("within", [None, "all.zip"])
def test_train_and_test_folders_are_no_labels(small, library, within):
    files = {"train/cat/0.jpg": small[0], "train/dog/1.jpg": small[1], "Test/dog/2.jpg": small[2]}
    if within:
        pack(library.folder / within, files)
    for name, data in {} if within else files.items():
        (library.folder / name).parent.mkdir(parents=True)
        (library.folder / name).write_bytes(data)
    labels = {path.name: label for path, label in library.open().labels.items()}
    assert labels == {"0.jpg": "cat", "1.jpg": "dog", "2.jpg": "dog"}


def test_other_kinds_of_archive_are_counted(library, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    for name in ("a.7z", "b.parquet"):
        (library.folder / name).write_bytes(b"anything")
    assert "not read" in reasons(library.open())["a.7z"]
    assert "[parquet]" in reasons(library.open())["b.parquet"]
    with pytest.raises(knnrs.MissingExtraError):
        library.open(library.folder / "b.parquet")


def test_columns_of_parquet(small, library):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    columns = {"id": [b"\1", b"\2"], "jpg": [small[0], None], "mask": small[2:4], "Class": ["cat", None]}
    pq.write_table(pa.table(columns), library.folder / "a.parquet")
    pq.write_table(pa.table({"price": [1.5], "id": [b"\1"]}), library.folder / "b.parquet")
    pq.write_table(pa.table({"images": [[{"bytes": small[4], "path": ""}]]}), library.folder / "c.parquet")
    photos = library.open()
    assert names(photos) == ["a.parquet/0-jpg", "a.parquet/0-mask", "a.parquet/1-mask"]
    assert {path.name: label for path, label in photos.labels.items()} == {"0-jpg": "cat", "0-mask": "cat"}
    assert list(reasons(photos)) == ["1-jpg", "c.parquet"]
    with pytest.raises(UnreadableImageError, match="no column of pictures"):
        library.open(library.folder / "b.parquet")


def test_rows_with_only_a_path(small, library):
    pytest.importorskip("pyarrow")
    pack(library.folder, {"here.jpg": small[0]})
    table = pack(library.folder / "a.parquet", {"here.jpg": None, "late.jpg": None})
    photos = library.open(table)
    assert names(photos) == ["0"] and "no such file" in reasons(photos)["1"]
    pack(library.folder, {"late.jpg": small[1]})
    assert (photos.update(), photos.skipped, photos.labels) == (Changes(added=1), [], {})
    assert photos.update() == Changes()
    pack(library.folder, {"here.jpg": small[2]})
    assert (photos.update(), photos.update()) == (Changes(changed=1), Changes())
