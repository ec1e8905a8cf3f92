import csv
import io
import json
import shutil
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

import edits
import pictures
from knnrs import Quarantine
from knnrs.cli import main
from knnrs.report.text import file_size
from other_systems import needs_links


def knnrs(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def quarantine(*arguments):
    return knnrs("quarantine", *arguments).exit_code


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.jpg")}


def list_duplicates(*options, prefer):
    assert knnrs("duplicates", "library", "--prefer", prefer, "--output", "list.csv", *options).exit_code == 0


@pytest.fixture
def library(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    first, second = pictures.fill(Path("library/photos"), 2)
    pictures.save(Path("library/backup/2019/small; é.jpg"), edits.resized(Image.open(first), 0.5))
    shutil.copy(second, "library/backup/twin.jpg")
    list_duplicates(prefer="library/photos")
    return tmp_path / "library"


def test_a_dry_run_is_the_default(library):
    before = files(library)
    result = knnrs("quarantine", "list.csv", "aside")
    assert (result.exit_code, result.stdout.count("would move")) == (0, 2)
    size = sum(len(data) for name, data in before.items() if name.startswith("backup"))
    assert f"Would move 2 files, {file_size(size)}, to " in result.stderr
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


@needs_links
def test_a_keeper_that_is_now_a_link_to_its_copy_protects_it(library):
    (library / "photos/001.jpg").unlink()
    (library / "photos/001.jpg").symlink_to(library / "backup/twin.jpg")
    assert quarantine("list.csv", "aside", "--apply") == 1
    assert (library / "photos/001.jpg").exists()


def test_a_move_that_takes_the_keeper_along_is_undone(library, monkeypatch):
    def move_through_two_mounts(source, target, move=Path.rename):
        move(source, target)
        keeper = library / "photos/001.jpg"
        if source.name == "twin.jpg":
            move(*(keeper, keeper.with_suffix(".gone"))[:: 1 if keeper.exists() else -1])

    before = files(library)
    monkeypatch.setattr(Path, "rename", move_through_two_mounts)
    assert quarantine("list.csv", "aside", "--apply") == 1
    assert before.keys() - files(library).keys() == {"backup/2019/small; é.jpg"}


def test_nothing_is_overwritten_either_way(library):
    twin = (library / "backup/twin.jpg").read_bytes()
    Quarantine("aside").move([], apply=True)
    other = pictures.save(Path("aside/backup/twin.jpg"), pictures.scene(7)).read_bytes()
    assert quarantine("list.csv", "aside", "--apply") == 0
    assert files(Path("aside")).items() >= {("backup/twin.jpg", other), ("2/backup/twin.jpg", twin)}
    pictures.save(library / "backup/2019/small; é.jpg", pictures.scene(8))
    (library / "backup/twin.jpg").write_bytes(twin)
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


def test_a_damaged_list_moves_nothing(library):
    Path("list.csv").write_bytes(Path("list.csv").read_bytes()[:-30])
    result = knnrs("quarantine", "list.csv", "aside", "--apply")
    assert (result.exit_code, "line 3" in result.stderr) == (2, True)
    assert not Path("aside").exists()


def test_a_list_in_utf16_is_refused_with_the_way_to_make_one(library):
    Path("list.csv").write_bytes(Path("list.csv").read_bytes().decode().encode("utf-16"))
    result = knnrs("quarantine", "list.csv", "aside", "--apply")
    assert (result.exit_code, "UTF-8" in result.stderr, "--output" in result.stderr) == (2, True, True)
    assert not Path("aside").exists()


@pytest.mark.parametrize("store", [[], ["--store", "stores"]])
def test_a_folder_that_was_emptied_is_not_taken_for_an_unmounted_drive(library, store):
    search = "duplicates", "library/photos", "library/backup", "--prefer", "library/photos", *store
    knnrs(*search, "--output", "list.csv")
    assert quarantine("list.csv", "aside", "--apply", *store) == 0
    result = knnrs(*search)
    assert (result.exit_code, result.output.strip().endswith("No removable files.")) == (0, True)
    quarantine("aside", "--undo", "--apply")
    assert "2 removable files" in knnrs(*search).stderr


def test_a_card_that_now_has_only_videos_is_not_taken_for_an_unmounted_drive(library):
    assert knnrs("missing", "library/backup", "library/photos").exit_code == 0
    for path in library.glob("backup/**/*.jpg"):
        path.unlink()
    (library / "backup/clip.mp4").write_bytes(b"a film")
    assert "clip.mp4" in knnrs("missing", "library/backup", "library/photos").stdout


@pytest.mark.parametrize(
    "name", ["a\rb.jpg", "a\r\nb.jpg", "space.jpg ", "=1+1.jpg", "\udcff.jpg", "\x1b[2J.jpg"]
)
@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse some of these names")
def test_any_name_is_moved_and_shown_as_text(library, name):
    odd = (library / "backup/twin.jpg").rename(library / "backup" / name)
    list_duplicates(prefer="library/photos")
    result = knnrs("quarantine", "list.csv", "aside", "--apply")
    assert (result.exit_code, odd.exists(), Path("aside/backup", name).exists()) == (0, False, True)
    assert len(result.stdout.splitlines()) == 3
    assert "\x1b" not in result.stdout
    assert (quarantine("aside", "--undo", "--apply"), odd.exists()) == (0, True)


def test_a_quarantine_inside_the_library_is_never_searched(library):
    for _ in range(2):
        assert quarantine("list.csv", "library/aside", "--apply") == 0
        list_duplicates(prefer="library")
    assert len(Path("list.csv").read_text().splitlines()) == 1
    assert set(files(library / "photos")) == {"000.jpg", "001.jpg"}
    assert json.loads(knnrs("index", "library", "--json").stdout)[0]["pictures"] == 2
    assert knnrs("duplicates", "library/photos", "library/aside", "--all", "--json").stdout == "[]\n"


def test_a_quarantine_that_the_script_made_is_left_out_and_can_be_undone(library):
    before = files(library)
    aside = library / "aside"
    (aside / "backup").mkdir(parents=True)
    (library / "backup/twin.jpg").rename(aside / "backup/twin.jpg")
    # The script wrote each line before the move, so the second file is where it was.
    lines = [
        json.dumps([str(library / name), name]) for name in ("backup/twin.jpg", "backup/2019/small; é.jpg")
    ]
    (aside / "moved.jsonl").write_text("\n".join(lines) + "\n")
    assert json.loads(knnrs("index", "library", "--json").stdout)[0]["pictures"] == 3
    assert quarantine(aside, "--undo", "--apply") == 0
    assert files(library) == before


def test_another_programs_moved_jsonl_hides_no_folder(library):
    (library / "backup/moved.jsonl").write_text('{"from": "a", "to": "b"}\n')
    assert json.loads(knnrs("index", "library", "--json").stdout)[0]["pictures"] == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("list.csv library/photos", "is not a quarantine"),
        ("library --undo", "is not a quarantine"),
        ("nowhere --undo", "is not a quarantine"),
        ("list.csv", "Name the list and the quarantine"),
        ("list.csv aside --undo", "Name the list and the quarantine"),
        ("list.csv list.csv", "is not a quarantine"),
        ("absent.csv aside", "no such file"),
        ("library/photos/000.jpg aside", "000.jpg"),
        ("list.csv aside --output list.csv", "would overwrite"),
    ],
)
def test_bad_arguments_are_explained_and_change_nothing(library, arguments, message):
    before = sorted(Path().rglob("*")), Path("list.csv").read_bytes()
    result = knnrs("quarantine", *arguments.split(), "--apply")
    assert (result.exit_code, message in result.stderr) == (2, True), result.stderr
    assert (sorted(Path().rglob("*")), Path("list.csv").read_bytes()) == before
