import csv
import io
import runpy
import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

import edits
import pictures
from knnrs.cli import main

SCRIPT = runpy.run_path(str(Path(__file__).parents[1] / "examples/quarantine.py"))


def quarantine(*arguments):
    return SCRIPT["main"](list(map(str, arguments)))


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.jpg")}


def list_duplicates(*options, prefer):
    result = CliRunner().invoke(main, ["duplicates", "library", "--prefer", prefer, "--csv", *options])
    Path("list.csv").write_bytes(result.stdout_bytes)


@pytest.fixture
def library(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = pictures.fill(Path("library/photos"), 2)
    pictures.save(Path("library/backup/2019/small; é.jpg"), edits.resized(Image.open(first), 0.5))
    shutil.copy(second, "library/backup/twin.jpg")
    list_duplicates(prefer="library/photos")
    return tmp_path / "library"


def test_a_dry_run_is_the_default(library, capsys):
    before = files(library)
    assert quarantine("list.csv", "aside") == 0
    assert capsys.readouterr().out.count("would move") == 2
    assert files(library) == before
    assert not Path("aside").exists()


def test_moves_keep_relative_paths_and_can_be_undone(library):
    before = files(library)
    assert quarantine("list.csv", "aside", "--apply") == 0
    assert set(files(Path("aside"))) == {"backup/2019/small; é.jpg", "backup/twin.jpg"}
    assert set(files(library)) == {"photos/000.jpg", "photos/001.jpg"}
    assert quarantine("aside", "--undo") == 0
    assert len(files(library)) == 2
    assert quarantine("aside", "--undo", "--apply") == 0
    assert (files(library), files(Path("aside"))) == (before, {})


@pytest.mark.parametrize("changed", ["photos/001.jpg", "backup/twin.jpg"])
def test_nothing_moves_if_either_file_has_changed(library, changed):
    (library / changed).write_bytes(b"edited since")
    assert quarantine("list.csv", "aside", "--apply") == 1
    assert set(files(Path("aside"))) == {"backup/2019/small; é.jpg"}


def test_a_keeper_that_is_now_a_link_to_its_copy_protects_it(library):
    (library / "photos/001.jpg").unlink()
    (library / "photos/001.jpg").symlink_to(library / "backup/twin.jpg")
    assert quarantine("list.csv", "aside", "--apply") == 1
    assert (library / "photos/001.jpg").exists()


def test_a_move_that_takes_the_keeper_along_is_undone(library, monkeypatch):
    def move_through_two_mounts(source, target, move=shutil.move):
        move(source, target)
        keeper = library / "photos/001.jpg"
        if source.name == "twin.jpg":
            move(*(keeper, keeper.with_suffix(".gone"))[:: 1 if keeper.exists() else -1])

    before = files(library)
    monkeypatch.setattr(shutil, "move", move_through_two_mounts)
    assert quarantine("list.csv", "aside", "--apply") == 1
    assert before.keys() - files(library).keys() == {"backup/2019/small; é.jpg"}


def test_nothing_is_overwritten_either_way(library):
    pictures.save(Path("aside/backup/twin.jpg"), pictures.scene(7))
    assert quarantine("list.csv", "aside", "--apply") == 1
    pictures.save(library / "backup/2019/small; é.jpg", pictures.scene(8))
    before = files(library), files(Path("aside"))
    assert quarantine("aside", "--undo", "--apply") == 1
    assert (files(library), files(Path("aside"))) == before


def test_a_file_that_is_not_removable_needs_a_second_word(library):
    list_duplicates("--all", prefer="library/backup")
    assert quarantine("list.csv", "aside", "--apply") == 1
    assert set(files(Path("aside"))) == {"photos/001.jpg"}
    quarantine("list.csv", "aside", "--apply", "--reviewed")
    assert set(files(Path("aside"))) == {"photos/000.jpg", "photos/001.jpg"}


@pytest.mark.parametrize("separator", ";\t")
def test_reads_the_list_as_a_spreadsheet_saves_it(library, separator):
    header, *rows = csv.reader(Path("list.csv").read_text(encoding="utf-8").splitlines())
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows(
        [["To go"], map(str.upper, header), *rows, [""] * len(header)]
    )
    Path("list.csv").write_bytes(text.getvalue().encode("utf-8-sig"))
    assert quarantine("list.csv", "aside", "--apply") == 0
    assert len(files(Path("aside"))) == 2


def test_a_damaged_list_moves_nothing(library, capsys):
    Path("list.csv").write_bytes(Path("list.csv").read_bytes()[:-30])
    assert quarantine("list.csv", "aside", "--apply") == 2
    assert "line 3" in capsys.readouterr().err
    assert not Path("aside").exists()
