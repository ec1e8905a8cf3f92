import csv
import io
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

import edits
import pictures
from knnrs import Collection
from knnrs.cli import main
from knnrs.report.page import write_page
from knnrs.report.pairs import duplicates_context
from other_systems import needs_links

ODD_NAME = (
    '=写真 "one",<img src=x onerror=alert(1)>\n<!--<script>.jpg' if os.name == "posix" else "=写真 one,.jpg"
)


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def names(table):
    return {Path(row["path"]).name for row in csv.DictReader(io.StringIO(table.decode(), newline=""))}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("library").resolve()
    first, second, _ = pictures.fill(root / "photos", 3)
    pictures.save(root / "backup/crop.jpg", edits.part(Image.open(first), 0.25, 0.25, 0.75, 0.75))
    pictures.save(root / "backup" / ODD_NAME, edits.resized(Image.open(first), 0.5))
    os.utime(shutil.copy(second, root / "backup/twin.jpg"), (0, 0))
    return root / "photos", root / "backup"


@pytest.fixture
def visit(browser):
    """Opens a page, and fails the test if it raises an error, opens a dialog or loads anything."""
    page, complaints = browser.new_page(), []
    page.on("pageerror", lambda error: complaints.append(error))
    page.on("dialog", lambda dialog: (complaints.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: request.is_navigation_request() or complaints.append(request.url))
    yield lambda path: page.goto(path.as_uri()) and page
    page.close()
    assert complaints == []


def exported(page):
    with page.expect_download() as download:
        page.click("#export")
    return download.value.path().read_bytes()


def test_duplicates_lists_the_removable_files_and_counts_the_rest(folders):
    arguments = "duplicates", *folders, "--prefer", folders[0]
    table = run(*arguments)
    assert [line.split()[0] for line in table.stdout.splitlines()] == [
        "file",
        "keep",
        "copy",
        "keep",
        "identical",
    ]
    assert "2 removable files in 2 groups" in table.stderr
    assert "1 more file to review" in table.stderr
    rows = json.loads(run(*arguments, "--json").stdout)
    assert rows == Collection.open(folders).duplicates(folders[0]).records()
    assert {(row["removable"], row["loses"]) for row in rows} == {(True, "")}
    assert names(run(*arguments, "--csv").stdout_bytes) == {ODD_NAME, "twin.jpg"}


def test_all_adds_the_rest_with_what_each_would_lose(folders):
    arguments = "duplicates", *folders, "--prefer", folders[0], "--all"
    assert "an edit: cropped to 25%" in run(*arguments).stdout
    rows = json.loads(run(*arguments, "--json").stdout)
    assert rows == Collection.open(folders).duplicates(folders[0], removable_only=False).records()
    assert [Path(row["path"]).name for row in rows if not row["removable"]] == ["crop.jpg"]


def test_keep_protects_a_folder(folders):
    result = run("duplicates", *folders, "--keep", folders[1], "--all", "--csv")
    assert names(result.stdout_bytes) == {"001.jpg"}


def test_nothing_found_is_no_error(folders, tmp_path):
    result = run("duplicates", folders[0], "--csv", "--html", tmp_path / "page.html")
    assert (result.exit_code, result.stdout.count("\n")) == (0, 1)
    assert "No duplicates." in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_a_page_of_nothing_works(folders, tmp_path, visit):
    run("duplicates", folders[0], "--html", tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    for key in ("ArrowRight", "ArrowDown", "Enter", " ", "a", "e"):
        page.keyboard.press(key)
    assert page.inner_text("#nothing") == "No duplicates."


def test_mistakes_get_one_line(folders, tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "text.jpg").write_text("hello")
    for message, *arguments in [
        ("not among", "duplicates", folders[0], "--prefer", folders[1]),
        ("has no pictures", "leaks", folders[0], tmp_path / "empty"),
        ("not a picture", "compare", folders[0] / "000.jpg", tmp_path / "text.jpg"),
    ]:
        result = run(*arguments)
        assert (result.exit_code, result.stdout) == (2, "")
        assert message in result.stderr.splitlines()[-1]


def test_leaks_fail_only_on_request_and_if_found(folders, tmp_path):
    pictures.fill(tmp_path, 1, start=50)
    assert (
        run("leaks", *folders).exit_code
        == run("leaks", folders[0], tmp_path, "--fail-if-found").exit_code
        == 0
    )
    result = run("leaks", *folders, "--csv", "--fail-if-found")
    assert (result.exit_code, names(result.stdout_bytes)) == (1, {"000.jpg", "001.jpg"})
    assert "2 of 3 test pictures in 3 pairs" in result.stderr


def test_leaks_lists_the_chosen_kinds_and_the_surest_first(folders):
    def kinds(*options):
        return [row["kind"] for row in json.loads(run("leaks", *folders, "--json", *options).stdout)]

    assert kinds() == ["identical", "copy", "edited"]
    assert kinds("--kinds", "edited,identical") == ["identical", "edited"]
    result = run("leaks", *folders, "--kinds", "similar", "--fail-if-found")
    assert result.exit_code == 0
    assert "Left out by --kinds: 1 " in result.stderr
    assert "kinds are among" in run("leaks", *folders, "--kinds", "copies").stderr


def test_compare_prints_and_draws(folders, tmp_path, visit):
    result = run(
        "compare", folders[0] / "000.jpg", folders[1] / "crop.jpg", "--json", "--html", tmp_path / "page.html"
    )
    [row] = json.loads(result.stdout)
    assert (row["kind"], row["share"]) == ("edited", 0.25)
    page = visit(tmp_path / "page.html")
    assert page.inner_text("h1") == "Edited: cropped to 25%"
    assert page.evaluate("drawing.naturalWidth") > 1000


def test_the_page_shows_what_would_be_lost_and_exports_the_ticked_rows(folders, tmp_path, visit):
    printed = run(
        "duplicates", *folders, "--prefer", folders[0], "--all", "--csv", "--html", tmp_path / "page.html"
    ).stdout_bytes
    page = visit(tmp_path / "page.html")
    assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 5
    corners = page.get_attribute(".lead polygon", "points").split()
    assert {round(int(value), -1) for value in corners} == {80, 240, 60, 180}
    assert ODD_NAME.replace("\n", "\\n") in page.inner_text("main")
    assert "Would lose an edit: cropped to 25%" in page.inner_text("main")
    assert names(exported(page)) == {ODD_NAME, "twin.jpg"}
    page.get_by_label("identical: twin.jpg").uncheck()
    assert page.inner_text("#chosen").startswith("1 of 3 ticked")
    assert names(exported(page)) == {ODD_NAME}
    page.check("#all-identical")
    page.check("#all-edited")
    with_tick = printed.replace(b"cropped to 25%,False\r", b"cropped to 25%,True\r")
    assert with_tick != printed
    assert sorted(exported(page).splitlines()) == sorted(with_tick.splitlines())


def test_the_page_keeps_its_ticks_across_a_reload(folders, tmp_path, visit):
    run("duplicates", *folders, "--prefer", folders[0], "--html", tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    page.get_by_label("identical: twin.jpg").uncheck()
    page.get_by_label("edited: crop.jpg").check()
    page.reload()
    assert not page.get_by_label("identical: twin.jpg").is_checked()
    assert names(exported(page)) == {ODD_NAME, "crop.jpg"}


def test_the_quarantine_takes_the_pages_export_as_it_is(folders, tmp_path, visit):
    run("duplicates", *folders, "--prefer", folders[0], "--html", tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    page.uncheck("#all-copy")
    page.click("#accept")
    assert page.locator(".member .name").all_inner_texts() == ["crop.jpg"]
    page.get_by_label("edited: crop.jpg").check()
    (tmp_path / "list.csv").write_bytes(exported(page))
    result = run("quarantine", tmp_path / "list.csv", tmp_path / "aside", "--csv")
    assert (result.exit_code, names(result.stdout_bytes)) == (0, {"twin.jpg", "crop.jpg"})


def test_the_pages_large_view_shows_the_files_themselves(folders, tmp_path, browser):
    run("duplicates", *folders, "--prefer", folders[0], "--html", tmp_path / "page.html")
    with browser.new_page() as page:
        page.goto((tmp_path / "page.html").as_uri())
        page.get_by_label("Large view of crop.jpg").click()
        page.wait_for_function("() => [...frame.querySelectorAll('img')].every(image => image.complete)")
        widths = page.locator("#frame img").evaluate_all("images => images.map(image => image.naturalWidth)")
    assert widths == [320, 160]


def test_ticking_all_copies_leaves_those_that_hold_more(tmp_path, visit):
    [path] = pictures.fill(tmp_path / "photos", 1)
    half = edits.resized(Image.open(path), 0.5)
    pictures.save(path.with_name("bare.jpg"), half)
    pictures.save(path.with_name("noted.jpg"), half, quality=80, comment="<b>For the album</b>")
    pictures.save(path.with_name("marked.jpg"), edits.with_logo(Image.open(path)))
    run("duplicates", path.parent, "--html", tmp_path / "page.html")
    page = visit(tmp_path / "page.html")
    assert page.locator("polygon.changed").count() == 1
    page.uncheck("#all-copy")
    page.check("#all-copy")
    assert names(exported(page)) == {"bare.jpg"}


def test_the_leaks_page_exports_what_the_command_prints(folders, tmp_path, visit):
    printed = run("leaks", *folders, "--csv", "--html", tmp_path / "page.html").stdout_bytes
    assert exported(visit(tmp_path / "page.html")) == printed


def test_a_long_page_draws_only_what_is_near_and_exports_all(folders, tmp_path, visit):
    group = Collection.open(folders).duplicates(folders[0])[1]
    write_page(tmp_path / "page.html", "duplicates.html", **duplicates_context([group] * 5000))
    page = visit(tmp_path / "page.html")
    drawn = page.locator("section").count()
    assert drawn < 300
    page.keyboard.press("End")
    page.locator("section").nth(drawn).wait_for()
    assert len(exported(page).splitlines()) == 5001


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
@needs_links
def test_a_link_to_a_training_picture_is_a_leak(tmp_path, link):
    trained, _ = pictures.fill(tmp_path.resolve() / "train", 2)
    (tmp_path / "test").mkdir()
    link(tmp_path / "test/linked.jpg", trained)
    result = run("leaks", tmp_path / "test", tmp_path / "train", "--json", "--fail-if-found")
    [row] = json.loads(result.stdout)
    assert (result.exit_code, row["kind"], row["other"]) == (1, "identical", str(trained))
    assert "link" in row["change"]


def test_leaks_says_that_its_folders_overlap(folders):
    assert "overlap: 3 files in both" in run("leaks", folders[0], folders[0].parent).stderr


def test_a_missing_drive_is_not_said_to_be_free_of_copies(folders, tmp_path):
    drive = shutil.copytree(folders[1], tmp_path / "drive")
    assert run("leaks", drive, folders[0]).exit_code == 0
    shutil.rmtree(drive)
    for command in ("duplicates", "leaks"):
        result = run(command, folders[0], drive, "--no-update")
        assert (result.exit_code, result.stdout) == (2, "")
        assert "their files are needed" in result.stderr


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdin")
def test_compare_draws_a_picture_from_a_pipe(folders, tmp_path):
    picture, page = folders[0] / "000.jpg", tmp_path / "page.html"
    command = [sys.executable, "-m", "knnrs", "compare", "/dev/stdin", picture, "--html", page]
    subprocess.run(command, input=picture.read_bytes(), check=True)
    assert "Identical: the same bytes" in page.read_text(encoding="utf-8")
