import sys

import pytest

import pictures
from camera_files import raw, video, write
from knnrs import Collection, Quarantine
from knnrs.dedup import same_bytes
from other_systems import needs_links


@pytest.fixture(params=["with the raw extra", "without it"])
def either_way(request, monkeypatch):
    if request.param == "without it":
        monkeypatch.setitem(sys.modules, "rawpy", None)
    else:
        pytest.importorskip("rawpy")


def listed(folder, **options):
    groups = Collection.open(folder).duplicates(removable_only=False, **options)
    return {
        (
            member.path.relative_to(folder).as_posix(),
            group.keeper.relative_to(folder).as_posix(),
            member.loses,
        )
        for group in groups
        for member in group.members
    }


def test_identical_videos_and_raw_files_are_removable(tmp_path, either_way):
    for folder in ("photos", "backup"):
        write(tmp_path / folder / "film.MP4", video(0))
        write(tmp_path / folder / "shot.dng", raw(pictures.scene(0)))
        write(tmp_path / folder / "empty.mov", b"")
        write(tmp_path / folder / "notes.txt", b"no picture")
    write(tmp_path / "backup/other.mp4", video(0)[:-1] + b"?")
    assert listed(tmp_path, prefer=tmp_path / "photos") == {
        ("backup/film.MP4", "photos/film.MP4", ""),
        ("backup/shot.dng", "photos/shot.dng", ""),
    }
    rows = Collection.open(tmp_path).duplicates(keep=tmp_path / "photos").records()
    moves = Quarantine(tmp_path / "aside").move(rows, apply=True)
    assert {(move.path.name, move.status) for move in moves} == {("film.MP4", "moved"), ("shot.dng", "moved")}


def test_neither_a_raw_file_nor_its_jpeg_is_listed_for_the_other(tmp_path, either_way):
    jpeg = pictures.encode(pictures.scene(0), quality=92)
    write(tmp_path / "a/shot.jpg", jpeg)
    write(tmp_path / "a/shot.dng", raw(pictures.scene(0), jpeg))
    write(tmp_path / "b/renamed.tif", raw(pictures.scene(1), jpeg))
    for prefer in ("a", ()):
        assert listed(tmp_path, prefer=prefer and tmp_path / prefer) == set()


@needs_links
def test_a_videos_sidecars_and_links_count_as_a_pictures_do(tmp_path):
    for name in ("photos/a.mp4", "backup/a.mp4", "linked/a.mp4", "$RECYCLE.BIN/a.mp4"):
        write(tmp_path / name, video(0))
    write(tmp_path / "backup/a.srt", b"subtitles")
    (tmp_path / "linked/link.mp4").symlink_to("a.mp4")
    (tmp_path / "photos/hard.mp4").hardlink_to(tmp_path / "photos/a.mp4")
    assert listed(tmp_path, prefer=tmp_path / "photos") == {
        ("backup/a.mp4", "photos/a.mp4", "a .srt sidecar"),
        ("linked/a.mp4", "photos/a.mp4", "what a link leads to"),
    }


def test_a_live_photos_clip_is_not_listed_apart_from_its_picture(tmp_path):
    for seed, folder in enumerate(("photos", "backup")):
        pictures.save(tmp_path / folder / "IMG_1.jpg", pictures.scene(seed))
        write(tmp_path / folder / "IMG_1.mov", video(0))
    assert listed(tmp_path) == set()


def test_only_files_that_agree_in_size_and_beginning_are_hashed(tmp_path, monkeypatch):
    contents = {"a": video(0), "b": video(0), "same size": video(1), "longer": video(0) + b"more"}
    for name, content in contents.items():
        write(tmp_path / f"{name}.mp4", content)
    read = {"sha256_of": [], "_beginning_of": []}
    for name, paths in read.items():
        original = getattr(same_bytes, name)
        monkeypatch.setattr(
            same_bytes, name, lambda path, f=original, to=paths: to.append(path.stem) or f(path)
        )
    assert len(listed(tmp_path)) == 1
    assert [sorted(stems) for stems in read.values()] == [["a", "b"], ["a", "b", "same size"]]
