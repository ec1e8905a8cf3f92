import csv
import io
import json

import pytest
from click.testing import CliRunner

import pictures
from knnrs.cli import main
from knnrs.report import clusters

ODD_NAME = "=1+1 'b' & 写真.jpg"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    pictures.fill(folder, 8)
    for number, name in enumerate([ODD_NAME, "view.jpg"]):
        pictures.save(folder / name, pictures.view(pictures.scene(0), number))
    return folder


def run(*arguments):
    result = CliRunner().invoke(main, ["cluster", *map(str, arguments)])
    assert result.exit_code == 0, result.output
    return result


def test_every_format_lists_the_cluster(folder):
    expected = [
        {"cluster": 1, "size": 3, "path": str(folder / name)} for name in ("000.jpg", ODD_NAME, "view.jpg")
    ]
    assert json.loads(run(folder, "--json").stdout) == expected
    rows = csv.DictReader(io.StringIO(run(folder, "--csv").stdout_bytes.decode("utf-8-sig")))
    assert [row["path"] for row in rows] == [row["path"] for row in expected]
    assert "1 cluster, with 3 of 10 pictures" in run(folder).stderr


def test_the_page_shows_the_members_with_their_names_as_text(folder, tmp_path):
    run(folder, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/jpeg') == 3
    assert "&#39;b&#39; &amp; 写真.jpg" in page
    assert "001.jpg" not in page


def test_a_crowded_page_still_names_every_member(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(clusters, "_MOST_THUMBNAILS", 2)
    run(folder, "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert page.count('src="data:image/jpeg') == 2
    assert "1 more picture" in page
    assert "view.jpg" in page


def test_a_folder_without_clusters_says_so(tmp_path):
    pictures.fill(tmp_path / "photos", 2)
    assert "No clusters." in run(tmp_path / "photos", "--html", tmp_path / "page.html").stderr
    assert "No two pictures" in (tmp_path / "page.html").read_text(encoding="utf-8")
