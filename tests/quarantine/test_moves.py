"""`Quarantine`, on rows that are written out here."""

import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from camera_files import write
from killed_moves import state_of
from knnrs import Quarantine
from knnrs.dedup.decisions import Decisions, Mark
from knnrs.dedup.same_bytes import sha256_of
from other_systems import needs_links


@pytest.fixture
def library(tmp_path):
    return tmp_path / "library"


@pytest.fixture
def listed(library):
    def listed(name, *sidecars, keeper="photos/keeper.jpg", **fields):
        """A ticked row, for files that it makes."""
        path, keeper, *_ = (write(library / each, each.encode()) for each in (name, keeper, *sidecars))
        hashes = {"sha256": sha256_of(path), "keeper_sha256": sha256_of(keeper)}
        return {"path": str(path), "keeper": str(keeper), **hashes, "ticked": True, **fields}

    return listed


def names(folder):
    return {path.name for path in folder.iterdir()}


def reasons(moves):
    return [move.reason for move in moves if move.status == "left"]


@needs_links
def test_sidecars_travel_along_and_all_comes_back_as_it_was(library, aside, listed):
    sidecars = [
        "IMG_1.HEIC.supplemental-metadata.json",
        "IMG_1.xmp",
        "IMG_O1.AAE",
        "IMG_1.MOV",
        "IMG_1.MOV.json",
    ]
    row = listed("backup/IMG_1.HEIC", *(f"backup/{name}" for name in [*sidecars, "IMG_10.xmp"]))
    os.utime(row["path"], ns=(1, 1_234_567_890_123_456_789))
    Path(row["path"]).chmod(0o440)
    (library / "backup/IMG_1.txt").symlink_to("../photos/keeper.jpg.txt")
    before, quarantine = state_of(library), Quarantine(aside)
    planned, moves = quarantine.move([row]), quarantine.move([row], apply=True)
    assert [(each.path, each.place, each.size) for each in planned] == [
        (m.path, m.place, m.size) for m in moves
    ]
    assert {move.path.name for move in moves if move.sidecar_of} == {*sidecars, "IMG_1.txt"}
    assert (names(library / "backup"), quarantine.paths()) == ({"IMG_10.xmp"}, [Path(row["path"])])
    assert [move.status for move in quarantine.move([row], apply=True)] == ["already moved"]
    assert {move.status for move in quarantine.undo(apply=True)} == {"moved"}
    assert (state_of(library), quarantine.paths(), quarantine.undo(apply=True)) == (before, [], [])
    assert (library / "backup/IMG_1.txt").readlink() == Path("../photos/keeper.jpg.txt")


@pytest.mark.parametrize("staying", ["a.cr2", "a.png"])
def test_a_sidecar_stays_for_a_file_that_stays(library, tmp_path, listed, staying):
    row = listed("b/a.jpg", "b/a.xmp", "b/a.jpg.json", "b/a.mov", "b/a.mov.json", f"b/{staying}")
    Quarantine(tmp_path / "aside").move([row], apply=True)
    assert names(library / "b") == {"a.xmp", "a.mov", "a.mov.json", staying}


def test_a_shared_sidecar_goes_with_the_last_and_comes_back_with_the_first(library, tmp_path, listed):
    rows = [listed("b/a.jpg", "b/a.xmp"), listed("b/a.png"), listed("b/c.jpg", "b/c.xmp")]
    quarantine = Quarantine(tmp_path / "aside")
    assert len(quarantine.move(rows)) == len(quarantine.move(rows, apply=True)) == 5
    assert names(library / "b") == set()
    quarantine.undo([rows[0]["path"]], apply=True)
    assert names(library / "b") == {"a.jpg", "a.xmp"}


def test_a_keeper_never_leaves_as_a_sidecar(library, tmp_path, listed):
    Quarantine(tmp_path / "aside").move([listed("b/a.jpg"), listed("c/a.mov", keeper="b/a.mov")], apply=True)
    assert names(library / "b") == {"a.mov"}


def test_a_file_is_left_if_it_has_gained_a_sidecar_since_it_was_called_removable(tmp_path, listed):
    moves = Quarantine(tmp_path / "aside").move([listed("b/a.jpg", "b/a.xmp", removable=True)], apply=True)
    assert reasons(moves) == ["it now has what its keeper lacks: an XMP sidecar"]


def test_a_ticked_keeper_goes_last_and_of_two_that_keep_each_other_one_stays(library, tmp_path, listed):
    quarantine = Quarantine(tmp_path / "aside")
    chain = [listed("a/edit.jpg"), listed("a/backup.jpg", keeper="a/edit.jpg")]
    assert [move.path.name for move in quarantine.move(chain, apply=True)] == ["backup.jpg", "edit.jpg"]
    assert names(library / "a") == set()
    cycle = [listed("b/1.jpg", keeper="b/2.jpg"), listed("b/2.jpg", keeper="b/1.jpg")]
    unseen = [row | {"ticked": False, "removable": True} for row in cycle]
    assert reasons(quarantine.move(unseen, apply=True)) == ["it is a keeper itself"] * 2
    for apply in (False, True):
        assert reasons(quarantine.move(cycle, apply=apply)) == ["its keeper is gone or has changed"]
    assert names(library / "b") == {"2.jpg"}


def test_a_keeper_in_a_quarantine_or_waste_basket_keeps_nothing(library, listed):
    quarantine = Quarantine(library / "aside")
    quarantine.move([], apply=True)
    rows = [listed("1.jpg", keeper="aside/1.jpg"), listed("2.jpg", keeper=".Trash/2.jpg")]
    assert reasons(quarantine.move(rows, apply=True)) == [
        "its keeper is in a quarantine",
        "its keeper is in a waste basket",
    ]


def test_decisions_overrule_an_older_list(tmp_path, listed):
    unticked, distinct = listed("1.jpg", removable=True), listed("2.jpg", removable=True)
    decisions = Decisions.load()
    decisions.set_marks([(Path(unticked["path"]), unticked["sha256"], Mark("unticked"))])
    decisions.set_distinct([(distinct["sha256"], distinct["keeper_sha256"])])
    moves = Quarantine(tmp_path / "aside").move([unticked, distinct], apply=True)
    assert ["in a review" in reason for reason in reasons(moves)] == [True, True]


def test_undo_gives_no_sidecar_to_another_file_and_skips_what_was_deleted(library, aside, listed):
    quarantine = Quarantine(aside)
    quarantine.move([listed("b/a.jpg", "b/a.xmp"), listed("b/deleted.jpg"), listed("c/d.jpg")], apply=True)
    (aside / "b/deleted.jpg").unlink()
    write(library / "b/a.jpg", b"a new photo")
    (library / "c").rmdir()
    assert [move.status for move in quarantine.undo(apply=True)] == ["left", "left", "moved"]
    assert (names(library / "b"), names(library / "c"), names(aside / "b")) == (
        {"a.jpg"},
        {"d.jpg"},
        {"a.jpg", "a.xmp"},
    )


@pytest.fixture
def other_drive(monkeypatch):
    """Nothing can be renamed into another folder."""

    def rename(source, target, rename=Path.rename):
        if source.parent != target.parent:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", rename)


@pytest.mark.parametrize("fault", ["full", "garbled"])
def test_a_copy_that_fails_leaves_nothing_and_the_retry_works(
    library, tmp_path, listed, other_drive, monkeypatch, fault
):
    def copy(source, target, copy=shutil.copyfile, **options):
        if source.suffix != ".xmp":
            return copy(source, target, **options)
        target.write_bytes(b"cut")
        if fault == "full":
            raise OSError(errno.ENOSPC, "No space left on device")
        return target

    rows, quarantine = [listed("b/a.jpg", "b/a.xmp")], Quarantine(tmp_path / "aside")
    before = state_of(library)
    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", copy)
        [reason] = reasons(quarantine.move(rows, apply=True))
    assert reason == {"full": "no space left on device", "garbled": "its copy differs from it"}[fault]
    assert (state_of(library), list(quarantine.folder.glob("b"))) == (before, [])
    assert [move.status for move in quarantine.move(rows, apply=True)] == ["moved", "moved"]


def test_nothing_moves_without_the_journal_but_all_can_come_back(library, tmp_path, listed, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    rows, quarantine = [listed("1.jpg"), listed("2.jpg")], Quarantine(tmp_path / "aside")
    before = state_of(library)
    quarantine.move(rows[:1], apply=True)
    monkeypatch.setattr(os, "fsync", full)
    assert reasons(quarantine.move(rows, apply=True)) == ["no space left on device"]
    assert (reasons(quarantine.undo(apply=True)), state_of(library)) == ([], before)


def test_undo_restores_a_time_and_mode_that_the_other_drive_rounded(library, tmp_path, listed, other_drive):
    rows, quarantine = [listed("1.jpg")], Quarantine(tmp_path / "aside")
    before = state_of(library)
    [move] = quarantine.move(rows, apply=True)
    os.utime(move.place, (0, move.place.stat().st_mtime // 2 * 2))
    move.place.chmod(0o777)
    quarantine.undo(apply=True)
    assert state_of(library) == before


def test_a_damaged_journal_line_costs_only_its_own_files(library, tmp_path, listed, caplog):
    rows, quarantine = [listed("1.jpg"), listed("2.jpg")], Quarantine(tmp_path / "aside")
    before, outside = state_of(library), write(tmp_path / "outside.jpg", b"mine")
    quarantine.move(rows[:1], apply=True)
    escape = {"state": "moved", "files": [{"path": str(library / "3.jpg"), "place": "../outside.jpg"}]}
    with (quarantine.folder / "knnrs-quarantine.jsonl").open("a") as journal:
        journal.write(json.dumps(escape) + '\n{"state": "mov')
    quarantine.move(rows, apply=True)
    quarantine.undo(apply=True)
    assert (state_of(library), outside.exists()) == (before, True)
    assert "line 4, is damaged" in caplog.text


def test_bad_rows_move_nothing(tmp_path, listed):
    quarantine, row = Quarantine(tmp_path / "aside"), listed("1.jpg")
    for bad in ({"path": "relative.jpg"}, {"keeper": "/a\0b"}, {"sha256": None}):
        with pytest.raises(ValueError, match="row 2"):
            quarantine.move([row, row | bad], apply=True)
    with pytest.raises(TypeError, match="records"):
        quarantine.move([Path(row["path"])], apply=True)
    assert not quarantine.folder.exists()
