import json
import os
import shutil

import pytest
from click.testing import CliRunner
from PIL import ExifTags, Image

import edits
import pictures
from camera_files import raw, video, write
from knnrs import Collection, Quarantine
from knnrs.cli import main
from knnrs.dedup.decisions import Decisions
from knnrs.dedup.same_bytes import sha256_of
from other_systems import needs_links


@pytest.fixture
def card(tmp_path):
    (tmp_path / "card").mkdir()
    return tmp_path / "card"


@pytest.fixture
def library(tmp_path):
    pictures.fill(tmp_path / "library", 2, start=90)
    return tmp_path / "library"


def missing(card, library, **options):
    found = Collection.open(card, **options).missing_from(Collection.open(library))
    return {each.path.relative_to(card).as_posix(): each.loses for each in found}


def smaller(path):
    return edits.resized(Image.open(path), 0.5)


def test_a_picture_is_replaced_by_its_bytes_or_by_its_source(card, library):
    same, reduced, cropped, _, damaged = pictures.fill(card, 5)
    shutil.copy(same, library / "renamed.jpg")
    pictures.save(card / "copy.jpg", smaller(library / "090.jpg"))
    pictures.save(library / "reduced.jpg", smaller(reduced))
    pictures.save(library / "cropped.jpg", pictures.crop(pictures.scene(2), 0.8))
    write(library / "damaged.jpg", damaged.read_bytes()[:-1000] + bytes(998) + b"\xff\xd9")
    assert missing(card, library) == {
        reduced.name: "the version that the keeper was made from",
        **dict.fromkeys([cropped.name, "003.jpg", damaged.name], "the whole file"),
    }


def test_hidden_files_need_their_bytes_unless_they_are_a_systems_own(card, library):
    shutil.copy(library / "090.jpg", card / "a.jpg")
    write(card / ".private/known.jpg", (library / "091.jpg").read_bytes())
    pictures.save(card / ".private/only here.jpg", pictures.scene(3))
    for name in (".picasa.ini", ".notes", ".DS_Store", "._a.jpg", ".Trashes/old.jpg", ".fseventsd/0"):
        write(card / name, name.encode())
    write(library / "2019/.notes", b".notes")
    assert set(missing(card, library)) == {".private/only here.jpg", ".picasa.ini"}
    assert set(missing(card, library, exclude=[".private"])) == {".picasa.ini"}


def test_tags_and_sidecars_count(card, library):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.GPSInfo).update({1: "N", 2: (50, 0, 0)})
    pictures.save(card / "gps.jpg", pictures.scene(90), exif=exif.tobytes())
    for name in ("rated", "complete"):
        shutil.copy(library / "091.jpg", card / f"{name}.jpg")
        write(card / f"{name}.xmp", name.encode())
    write(library / "2019/a.jpg", (library / "091.jpg").read_bytes())
    write(library / "2019/a.xmp", b"complete")
    pictures.save(card / "new.jpg", pictures.scene(0))
    write(card / "new.jpg.json", b"{}")
    assert missing(card, library) == {
        "gps.jpg": "GPS",
        "rated.jpg": "an XMP sidecar",
        "new.jpg": "the whole file, with its sidecars",
    }
    assert missing(card, library, exclude="*.jpg").keys() == {"rated.xmp", "new.jpg.json"}


def test_all_that_is_not_a_picture_needs_the_same_bytes(card, library):
    jpeg = pictures.encode(pictures.scene(5), quality=92)
    both = {"a.mp4": video(0), "b.dng": raw(pictures.scene(1)), "c.gpx": b"track", "d.jpg": jpeg[:900]}
    for name, content in both.items():
        write(card / name, content)
        write(library / f"2019/imported {name}", content)
    write(card / "cut.mp4", video(1))
    write(library / "cut.mp4", video(1)[:-1] + b"?")
    write(card / "memo.wav", b"sound")
    write(card / "only its jpeg.dng", raw(pictures.scene(90), (library / "090.jpg").read_bytes()))
    write(card / "only its raw.jpg", jpeg)
    write(library / "shot.dng", raw(pictures.scene(5), jpeg))
    assert missing(card, library).keys() == {"cut.mp4", "memo.wav", "only its jpeg.dng", "only its raw.jpg"}


@needs_links
def test_a_file_does_not_replace_itself(library):
    inbox = library / "inbox"
    first, linked = pictures.fill(inbox, 2)
    shutil.copy(first, inbox / "twin.jpg")
    shutil.copy(library / "090.jpg", inbox / "filed.jpg")
    (library / "link.jpg").symlink_to(linked)
    for name in ("a.mp4", "b.mp4"):
        write(inbox / name, video(0))
    (library / "link.mp4").symlink_to(inbox / "a.mp4")
    assert missing(inbox, library).keys() == {"000.jpg", "001.jpg", "twin.jpg", "a.mp4", "b.mp4"}
    for folder in (inbox, library):
        with pytest.raises(ValueError, match="within"):
            missing(library, folder)


def test_only_files_that_last_and_are_still_there_replace_others(card, library):
    paths = pictures.fill(card, 3)
    write(library / "Photos.photoslibrary/a.jpg", paths[0].read_bytes())
    Quarantine(library / "aside").move([], apply=True)
    shutil.copy(paths[1], library / "aside")
    rotten = write(library / "rotten.jpg", paths[2].read_bytes())
    ours, theirs = Collection.open(card), Collection.open(library)
    rotten.write_bytes(rotten.read_bytes()[::-1])
    assert [each.path for each in ours.missing_from(theirs)] == paths


def test_a_quarantine_can_be_checked_before_it_is_emptied(tmp_path, library):
    shutil.copy(library / "090.jpg", library / "twin.jpg")
    Quarantine(tmp_path / "aside").move(Collection.open(library).duplicates().records(), apply=True)
    assert missing(tmp_path / "aside", library) == {}
    (library / "090.jpg").unlink()
    assert missing(tmp_path / "aside", library).keys() == {"twin.jpg"}


def test_not_duplicates_is_honoured(card, library):
    copy = pictures.save(card / "copy.jpg", smaller(library / "090.jpg"))
    assert missing(card, library) == {}
    Decisions.load().set_distinct([(sha256_of(copy), sha256_of(library / "090.jpg"))])
    assert missing(card, library).keys() == {"copy.jpg"}


@needs_links
def test_what_cannot_be_read_is_missing(card, library, monkeypatch):
    (card / "broken.jpg").symlink_to("nowhere")
    pictures.fill(card / "locked", 1)

    def refuse(path, *arguments, open=os.open, **options):
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return open(path, *arguments, **options)

    monkeypatch.setattr(os, "open", refuse)
    assert missing(card, library).keys() == {"broken.jpg", "locked"}


def test_the_command(card, library, tmp_path):
    def run(*arguments):
        return CliRunner().invoke(main, ["missing", *map(str, arguments)])

    assert "has no files" in run(card, library).stderr
    film = write(card / "film.mp4", video(0))
    result = run(card, library, "--json")
    assert json.loads(result.stdout) == [
        {"path": str(film), "bytes": 5000, "closest": None, "loses": "the whole file"}
    ]
    assert (result.exit_code, run(card, library, "--fail-if-found").exit_code) == (0, 1)
    write(tmp_path / "films/holiday.mp4", video(0))
    result = run(card, library, tmp_path / "films", "--fail-if-found")
    assert (result.exit_code, result.stdout, "Nothing is missing" in result.stderr) == (0, "", True)
    pictures.fill(card, 1)
    assert "1 of 2 files" in run(card, tmp_path / "films").stderr
    assert run(card, tmp_path / "nowhere").exit_code == 2
