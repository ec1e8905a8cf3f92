"""Runs the docs' examples and the scripts in examples/, in a folder that holds the demo's pictures.

The Python blocks of a page run as one script, top to bottom. A block right after a line such as
`<!-- needs: deep -->` runs only if that extra, or module, is installed.
"""

import re
import runpy
import shutil
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

import knnrs

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
MODULE_OF_EXTRA = {"deep": "torch", "heif": "pillow_heif", "plot": "matplotlib"}


def python_blocks(page):
    """Each block's code, the number of lines above it, and what it needs."""
    text = page.read_text("utf-8")
    lines = ["", *text.splitlines()]
    for token in MarkdownIt().parse(text):
        if token.type == "fence" and token.info == "python":
            needs = re.fullmatch(r"\s*<!-- needs: (\w+) -->", lines[token.map[0]])
            yield token.content, token.map[0] + 1, needs and needs[1]


def pages_with_examples():
    for page in PAGES:
        needs = [needs for _, _, needs in python_blocks(page)]
        if needs:
            yield pytest.param(page, False, id=page.name)
        if "deep" in needs:
            yield pytest.param(page, True, id=f"{page.name}-deep", marks=pytest.mark.deep)


@pytest.fixture(scope="module")
def pictures_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    runpy.run_path(str(ROOT / "examples" / "demo_pictures.py"))["make_pictures"](folder)
    return folder


@pytest.fixture
def python(pictures_folder, tmp_path, monkeypatch):
    """Runs Python in a fresh copy of the demo's pictures, and gives what it printed."""
    shutil.copytree(pictures_folder, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("KNNRS_CACHE", str(tmp_path / ".cache"))
    monkeypatch.setenv("MPLBACKEND", "Agg")
    monkeypatch.setenv("PYTHONUTF8", "1")

    def run(*arguments):
        done = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, capture_output=True, encoding="utf-8"
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize(("page", "deep"), list(pages_with_examples()))
def test_the_examples_of_a_page_run(page, deep, python, tmp_path):
    if deep:
        pytest.importorskip("torch")
    script = ""
    for code, lines_above, needs in python_blocks(page):
        if not needs or ((deep or needs != "deep") and find_spec(MODULE_OF_EXTRA.get(needs, needs))):
            # Padded, so that a traceback gives the line in the page.
            script += "\n" * (lines_above - script.count("\n")) + code
    (tmp_path / "example.py").write_text(script, "utf-8")
    python("example.py")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files_and_headings_that_exist(page):
    inline = [
        child for token in MarkdownIt().parse(page.read_text("utf-8")) for child in token.children or []
    ]
    targets = [token.attrs.get("href") or token.attrs.get("src") for token in inline]
    for file, _, anchor in (target.partition("#") for target in targets if target and "://" not in target):
        assert (linked := page.parent / file if file else page).exists(), file
        assert not anchor or anchor in anchors(linked), f"{file}#{anchor}"


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_demo_writes_one_page_with_the_pictures_of_every_command(python, tmp_path):
    printed = python(ROOT / "examples" / "demo.py", "shown")
    assert "coffee.jpg" in printed
    sections = (tmp_path / "shown" / "index.html").read_text("utf-8").split("<iframe")[1:]
    assert len(sections) == printed.count("$ knnrs") >= 4
    assert all("data:image/" in section for section in sections)


def test_find_photo(python):
    printed = python(ROOT / "examples" / "find_photo.py", "backup/cat-mirrored.jpg", "photos")
    assert any("cat.jpg" in line and "edited" in line for line in printed.splitlines())


def test_sort_by_label(python, tmp_path):
    python(ROOT / "examples" / "sort_by_label.py", "labelled", "unlabelled", "sorted")
    copies = list((tmp_path / "sorted").glob("*/*.jpg"))
    assert len(copies) == len(list((tmp_path / "unlabelled").iterdir())) == 12
    assert sum(path.name.startswith(path.parent.name) for path in copies) >= 10


def test_search_vectors(python):
    printed = python(ROOT / "examples" / "search_vectors.py")
    assert float(re.search(r"recall of new queries: ([\d.]+)", printed)[1]) > 0.9


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text("utf-8")
    public = [name for name in knnrs.__all__ if not name.startswith("_")]
    assert [name for name in public if not re.search(rf"[`.]{name}\b", reference)] == []
