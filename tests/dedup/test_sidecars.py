"""Whatever is named after a picture counts as its own, unless it is a picture too."""

import errno
import os
import unicodedata

import pytest

import pictures
from knnrs.dedup import sidecars
from knnrs.dedup.sidecars import Sidecars

LONG = "Screenshot_20220207_102421_com.snapchat.android"
JPEG = pictures.encode(pictures.scene(0, (16, 16)))


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)


def found(folder, picture, *others):
    write(folder, dict.fromkeys((picture, *others), b"x"))
    return [path.name for path in Sidecars().of(folder / picture)]


@pytest.mark.parametrize(
    ("picture", "sidecar"),
    [
        *(("a.jpg", name) for name in ("a.xmp", "A.JPG.XMP", "a.MOV", "a.jpg.pp3", "a.jgw", "a.unheard-of")),
        *(("a.jpg", name) for name in ("a.jpg.aux.xml", "a.jpg.supplemental-metadata.json", "a_01.jpg.xmp")),
        ("a.jpg", "a.jpg.suppl.json"),
        ("IMG_1234.HEIC", "IMG_O1234.aae"),
        ("PXL_1.MP.jpg", "PXL_1.MP"),
        ("a(1).jpg", "a.jpg(1).json"),
        ("a(1).jpg", "a.jpg.supplemental-metadata(1).json"),
        ("a.b(1).jpg", "a.b.jpg.su(1).json"),
        (f"{LONG}.jpg", f"{LONG[:46]}.json"),
        (f"{LONG}(2).jpg", f"{LONG[:46]}(2).json"),
        (f"{LONG[:43]}.jpg", f"{LONG[:43]}.jp.json"),
        ("download", "download.txt"),
        ("été.jpg", unicodedata.normalize("NFD", "ÉTÉ.xmp")),
    ],
)
def test_sidecars_are_found_by_name(tmp_path, picture, sidecar):
    assert found(tmp_path, picture, sidecar) == [sidecar]


@pytest.mark.parametrize(
    "others",
    [
        ["a.png", "a.CR2", "a.psd", "a.jpg.webp"],
        ["ab.xmp", "a1.xmp", "a (1).xmp", "metadata.json"],
        ["a.cr2", "a.cr2.xmp"],
        ["a.2.jpg", "a.2.txt"],
        ["a(1).jpg", "a.jpg(1).json", "a.jpg.supplemental-metadata(1).json"],
        ["a_01.jpg", "a_01.jpg.xmp"],
        ["a/b.xmp"],
    ],
)
def test_other_pictures_and_their_sidecars_do_not_count(tmp_path, others):
    assert found(tmp_path, "a.jpg", *others) == []


def test_a_picture_under_an_unknown_suffix_is_no_sidecar_but_a_thumbnail_is(tmp_path):
    write(tmp_path, {"a.jpg_original": JPEG, "a.THM": JPEG})
    assert found(tmp_path, "a.jpg") == ["a.THM"]


@pytest.mark.parametrize(
    ("beside_keeper", "lacking"),
    [
        ({}, ("a Live Photo's clip", "an XMP sidecar")),
        ({"b.jpg.XMP": b"stars"}, ("a Live Photo's clip",)),
        ({"b.xmp": b"STARS", "b.mov": b"clip"}, ("an XMP sidecar",)),
        ({"b.txt": b"stars", "b.mov": b"clip"}, ("an XMP sidecar",)),
        ({"b.xmp": b"stars", "b.mov": b"clip", "b.wav": b"more"}, ()),
    ],
)
def test_the_keeper_needs_the_same_bytes(tmp_path, beside_keeper, lacking):
    write(tmp_path, {"a.jpg": b"", "a.xmp": b"stars", "a.mov": b"clip", "b.jpg": b"", **beside_keeper})
    for path in tmp_path.iterdir():
        os.utime(path, (0, 0))
    assert Sidecars().lacking(tmp_path / "a.jpg", tmp_path / "b.jpg") == lacking


def test_a_shared_sidecar_is_not_lost(tmp_path):
    write(tmp_path, dict.fromkeys(["a.jpg", "a.png", "a.xmp", "a.jpg.dat"], b"x"))
    assert Sidecars().lacking(tmp_path / "a.jpg", tmp_path / "a.png") == ("a .dat sidecar",)
    assert Sidecars().lacking(tmp_path / "a.png", tmp_path / "a.jpg") == ()


@pytest.mark.skipif(os.name != "posix", reason="needs links")
def test_a_link_to_the_members_sidecar_does_not_replace_it(tmp_path):
    write(tmp_path, dict.fromkeys(["a.jpg", "a.xmp", "b.jpg"], b"x"))
    (tmp_path / "b.xmp").symlink_to("a.xmp")
    assert Sidecars().lacking(tmp_path / "a.jpg", tmp_path / "b.jpg") == ("an XMP sidecar",)
    assert Sidecars().lacking(tmp_path / "b.jpg", tmp_path / "a.jpg") == ()


def test_a_folder_that_cannot_be_listed_may_hold_sidecars(tmp_path, monkeypatch):
    def refusing(path):
        raise PermissionError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(os, "scandir", refusing)
    assert Sidecars().lacking(tmp_path / "a.jpg", tmp_path / "b.jpg")


def test_a_folder_is_listed_once_and_the_work_is_linear(tmp_path, monkeypatch):
    frames, calls = {f"frame.{number:03}": JPEG for number in range(50)}, []
    write(tmp_path, frames)

    def counting(function):
        return lambda path: calls.append(path) or function(path)

    monkeypatch.setattr(os, "scandir", counting(os.scandir))
    monkeypatch.setattr(sidecars, "is_picture", counting(sidecars.is_picture))
    beside = Sidecars()
    assert not any(beside.of(tmp_path / name) for name in frames)
    assert calls.count(tmp_path) == 1 and len(calls) <= 1 + 2 * len(frames)
