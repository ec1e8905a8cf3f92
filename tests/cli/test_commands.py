"""index, search, info and forget, as a user runs them."""

import csv
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner
from PIL import Image

import pictures
from knnrs.cli import COMMANDS, main

ODD_NAMES = [
    "写真.jpg",
    "caf\udce9.jpg",
    "<img src=x onerror=alert(1)>'\".jpg",
    "a\nb\x1b[2J.jpg",
    "=1+1.jpg",
]


def knnrs(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), prog_name="knnrs", catch_exceptions=False)


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KNNRS_CACHE", str(tmp_path / "cache"))
    pictures.save(tmp_path / "query.jpg", pictures.crop(pictures.scene(2), 0.5))
    return pictures.fill(tmp_path.resolve() / "photos", 4)


def test_search_gives_the_same_rows_as_a_table_json_and_csv(photos):
    table, as_json, as_csv = (
        knnrs("search", "photos", "query.jpg", "-k", 3, *flag) for flag in ([], ["--json"], ["--csv"])
    )
    records = json.loads(as_json.stdout)
    assert [record["rank"] for record in records] == [1, 2, 3]
    assert (records[0]["query"], records[0]["path"]) == (str(Path("query.jpg").resolve()), str(photos[2]))
    assert list(csv.DictReader(io.StringIO(as_csv.stdout))) == [
        {field: str(value) for field, value in record.items()} for record in records
    ]
    assert table.stdout.splitlines()[1].split() == [
        "1",
        f"{records[0]['score']:.3f}",
        str(Path("photos/002.jpg")),
    ]
    assert (table.stderr, as_json.stderr) == ("Indexed: 4 added\n", "")


def test_an_unreadable_file_is_listed_and_skipped(photos):
    photos[0].write_bytes(photos[0].read_bytes()[:900])
    result = knnrs("index", "photos", "--json", "--exclude", "001.*")
    assert json.loads(result.stdout) == [
        {"pictures": 2, "added": 2, "changed": 0, "moved": 0, "removed": 0, "skipped": 1}
    ]
    assert f"Skipped {photos[0]}: damaged or cut off" in result.stderr
    assert str(photos[0]) in knnrs("info", "photos").stderr


def test_many_files_skipped_for_one_reason_are_summed_up():
    for number in range(30):
        Path("photos", f"{number}.png").write_text("no picture")
    Path("photos", "z.jpg").touch()
    lines = knnrs("index", "photos", "--verify").stderr.splitlines()
    assert len(lines) == 13 and "z.jpg" in lines[10] and "20 more" in lines[11]
    assert knnrs("info", "photos").stderr.count("Skipped") == 31


def test_types_that_are_not_read_are_counted_in_one_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "rawpy", None)
    for name in [*(f"{number}.nef" for number in range(30)), "a.CR2", "b.cr2", "c.psd", "z.jpg"]:
        Path("photos", name).write_text("no picture")
    damaged, types, _ = knnrs("index", "photos").stderr.splitlines()
    assert "z.jpg" in damaged and "30 NEF, 2 CR2, 1 PSD" in types and '".[raw]"' in types
    assert knnrs("info", "photos").stderr.count("Skipped") == 34


@pytest.mark.parametrize(
    ("name", "options", "printed"),
    [("a.csv", [], "--csv"), ("a.JSON", [], "--json"), ("a", [], "--csv"), ("a.txt", ["--json"], "--json")],
)
def test_output_writes_what_would_be_printed(photos, name, options, printed):
    photos[1].rename(Path("photos", ODD_NAMES[1 if sys.platform == "linux" else 0]))
    expected = knnrs("search", "photos", photos[0], printed).stdout_bytes
    result = knnrs("search", "photos", photos[0], "--output", name, *options)
    assert (result.exit_code, result.stdout, Path(name).read_bytes()) == (0, "", expected)
    assert list(Path().glob(".knnrs-*")) == []


@pytest.mark.parametrize(
    "name", ["photos/001.jpg", "film.mp4", "notes.txt", "photos", "nowhere/a.csv", "--csv"]
)
def test_output_replaces_only_a_list(photos, name):
    for kept in ("film.mp4", "notes.txt", "old.csv"):
        Path(kept).write_text("mine")
    before = [path.read_bytes() for path in (photos[1], Path("film.mp4"), Path("notes.txt"))]
    assert knnrs("search", "photos", photos[0], "--output", name).exit_code == 2
    assert [path.read_bytes() for path in (photos[1], Path("film.mp4"), Path("notes.txt"))] == before
    assert knnrs("search", "photos", photos[0], "--output", "old.csv").exit_code == 0
    assert Path("old.csv").read_text().startswith("query,")


@pytest.mark.parametrize("by", ["content", "color", "layout"])
def test_pictures_of_any_shape_are_indexed_and_find_themselves(photos, by):
    sizes = [(1, 1), (20000, 300), (2, 9000), (64, 64)]
    odd = [
        pictures.save(photos[0].with_name(f"{w}x{h}.png"), Image.new("L", (w, h), w % 256)) for w, h in sizes
    ]
    result = knnrs("search", "photos", *odd, "--by", by, "--json")
    records = json.loads(result.stdout)
    assert [record["path"] for record in records if record["rank"] == 1] == list(map(str, odd))
    assert all(0 <= record["score"] <= 1 for record in records)
    assert result.stderr == "Indexed: 8 added\n"


def test_an_empty_folder_has_no_matches():
    Path("empty").mkdir()
    result = knnrs("search", "empty", "query.jpg", "--json", "--html", "page.html")
    assert (result.exit_code, json.loads(result.stdout)) == (0, [])
    assert knnrs("search", "empty", "query.jpg", "--csv").stdout.split() == ["query,rank,path,score"]


def test_searching_by_colour_computes_no_sift():
    knnrs("search", "photos", "query.jpg", "--by", "color")
    (store,) = json.loads(knnrs("info", "--json").stdout)
    assert store["features"] == "color quadtree"


def test_info_lists_stores_and_forget_deletes_one(photos):
    pictures.fill(Path("more"), 1, start=9)
    knnrs("index", "photos", "more", "--store", "stores")
    Path("more").rename("elsewhere")
    more, ours = json.loads(knnrs("info", "--store", "stores", "--json").stdout)
    assert (more["status"], ours["status"], ours["pictures"]) == ("missing", "ready", 4)
    assert ours["bytes"] == sum(
        path.stat().st_size for path in Path(ours["store"]).rglob("*") if path.is_file()
    )
    assert knnrs("forget", "more", "--store", "stores").exit_code == 0
    assert [path.resolve() for path in Path("stores").iterdir()] == [Path(ours["store"])]
    assert not Path("cache").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("search nowhere query.jpg", "nowhere: no such folder"),
        ("search query.jpg query.jpg", "not a folder"),
        ("search photos nothing.jpg", "does not exist"),
        ("search photos notes.jpg", "notes.jpg: not a picture"),
        ("search photos", "Missing argument"),
        ("search photos query.jpg -k 0", "-k"),
        ("search photos query.jpg --by smell", "smell"),
        ("search photos query.jpg --jsno", "--json"),
        ("search photos query.jpg --json --csv", "one of"),
        ("search photos query.jpg --html nowhere/page.html", "nowhere"),
        ("search photos query.jpg --html photos/000.jpg", "is a picture"),
        ("search photos query.jpg --html labels.csv", "would be overwritten"),
        ("search photos query.jpg --html --json", "name a page"),
        ("index photos --store query.jpg/stores", "cannot write to the store"),
        ("duplicates photos --no-update", "has not been indexed"),
        ("info photos", "has no store"),
        ("forget photos", "has no store"),
        ("serach", "Did you mean 'search'"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(arguments, cause):
    Path("notes.jpg").write_text("no picture")
    Path("labels.csv").write_text("path,label")
    result = knnrs(*arguments.split())
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert cause in result.stderr
    assert not Path("cache").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse some of these names")
def test_odd_names_stay_text(photos):
    paths = {str(pictures.save(photos[0].with_name(name), pictures.scene(2))) for name in ODD_NAMES}
    search = ["search", "photos", photos[0].with_name(ODD_NAMES[2]), "-k", 6]
    assert paths < {record["path"] for record in json.loads(knnrs(*search, "--json").stdout)}
    as_csv = knnrs(*search, "--csv").stdout_bytes.decode(errors="surrogateescape")
    assert paths < {record["path"] for record in csv.DictReader(io.StringIO(as_csv, newline=""))}
    table = knnrs(*search, "--html", "page.html").stdout
    assert len(table.splitlines()) == 7 and "\x1b" not in table and "写真" in table and "caf\\xe9" in table
    page = Path("page.html").read_text(encoding="utf-8")
    assert "<img src=x" not in page and "&lt;img src=x" in page
    assert page.count("data:image/jpeg") == 7


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdin")
def test_a_query_may_come_through_a_pipe():
    command = [
        sys.executable,
        "-m",
        "knnrs",
        "search",
        "photos",
        "/dev/stdin",
        "-k",
        "1",
        "--html",
        "page.html",
    ]
    run = subprocess.run(command, input=Path("query.jpg").read_bytes(), capture_output=True, check=True)
    assert b"002.jpg" in run.stdout
    assert Path("page.html").read_text(encoding="utf-8").count("data:image/jpeg") == 2


def test_help_names_every_command_and_loads_nothing_heavy():
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "knnrs", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    assert all(name in run.stdout for name in COMMANDS)
    assert not {"cv2", "sklearn", "numpy"} & set(run.stderr.split())


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(name):
    assert knnrs(name, "--help").stdout.startswith(f"Usage: knnrs {name}")


@pytest.mark.parametrize("name", ["page.html", "page"])
def test_a_page_replaces_an_earlier_one(name):
    for k in (1, 4):
        assert knnrs("search", "photos", "query.jpg", "-k", k, "--html", name).exit_code == 0
    assert "003.jpg" in Path(name).read_text(encoding="utf-8")
