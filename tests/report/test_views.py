import os
import pickle
import shutil
from pathlib import Path

import pandas as pd
import pytest

import knnrs
import pictures
from knnrs.results import Results

ODD = "<img src=x onerror=alert(1)>" if os.name == "posix" else "&amp;"
CALLS = {
    "search": lambda photos, other: photos.search(photos.paths[0]),
    "search_many": lambda photos, other: photos.search_many([photos.paths[0], pictures.scene(0)]),
    "duplicates": lambda photos, other: photos.duplicates(),
    "pairs": lambda photos, other: photos.pairs(),
    "one pair": lambda photos, other: photos.pairs()[0],
    "clusters": lambda photos, other: photos.clusters(),
    "missing": lambda photos, other: photos.missing_from(other),
    "audit": lambda photos, other: knnrs.audit(photos),
    "split": lambda photos, other: knnrs.split(photos, test=0.3),
    "classify": lambda photos, other: (
        knnrs.LocalNBNNClassifier().fit(photos.paths[:2], [0, 1]).classify([*photos.paths, pictures.scene(0)])
    ),
}


@pytest.fixture(scope="module")
def collections(tmp_path_factory):
    root = tmp_path_factory.mktemp("views")
    first = pictures.fill(root / "photos", 2, size=(160, 120))[0]
    shutil.copy(first, root / "photos" / f"{ODD}.jpg")
    pictures.fill(root / "other", 1, start=9, size=(160, 120))
    return knnrs.Collection.open(root / "photos"), knnrs.Collection.open(root / "other")


@pytest.mark.parametrize("name", CALLS)
def test_each_kind_of_result_shows_its_pictures_and_keeps_names_as_text(name, collections, tmp_path):
    results = CALLS[name](*collections)
    knnrs.write_html(results, tmp_path / "page.html")
    for html in results._repr_html_(), (tmp_path / "page.html").read_text("utf-8"):
        assert "data:image/jpeg" in html
        assert "<img src=x" not in html
    if isinstance(results, Results):
        assert results.columns == results[:0].columns == list(results.records()[0])


def test_pictures_in_memory_are_shown_too(tmp_path):
    pairs = knnrs.Collection.from_images([pictures.scene(0, (160, 120))] * 2).pairs()
    knnrs.write_html(list(pairs), tmp_path / "page.html")
    assert "data:image/jpeg" in (tmp_path / "page.html").read_text("utf-8")
    assert pairs._repr_html_().count("data:image/jpeg") == 2


def test_a_comparison_has_a_page(collections, tmp_path):
    knnrs.write_html(knnrs.compare(*collections[0].paths[::2]), tmp_path / "page.html")
    assert "Identical: the same bytes" in (tmp_path / "page.html").read_text("utf-8")


def test_a_notebook_gets_only_the_first_results(collections):
    pairs = collections[0].pairs()
    pairs *= 10_000
    assert len(pairs._repr_html_()) < 600_000
    assert "The first 30 of 10,000 results" in pairs._repr_html_()
    assert pairs[5:7]._repr_html_().count("<img") == 4


def test_no_results_still_have_their_columns_and_a_page(collections, tmp_path):
    pairs = pickle.loads(pickle.dumps(collections[0].pairs(collections[1])))
    frame = pd.DataFrame(pairs.records(), columns=pairs.columns)
    assert frame.empty and list(frame)[:3] == ["path", "other", "kind"]
    knnrs.write_html(pairs, tmp_path / "page.html")
    assert "No related pictures." in (tmp_path / "page.html").read_text("utf-8")


def test_what_has_no_page_is_refused_and_no_picture_is_overwritten(collections, tmp_path):
    assert knnrs.list_stores()._repr_html_() is None
    with pytest.raises(TypeError, match="one kind"):
        knnrs.write_html([1, 2], tmp_path / "page.html")
    with pytest.raises(ValueError, match="is a picture"):
        knnrs.write_html([], collections[0].paths[0])


def test_a_full_disk_leaves_the_earlier_page(tmp_path, monkeypatch):
    def write_half(path, data):
        path.write_text("<!doctype")
        raise OSError(28, "No space left on device")

    page = tmp_path / "page.html"
    page.write_text("earlier")
    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(OSError, match="No space"):
        knnrs.write_html([], page)
    assert (page.read_text(), list(tmp_path.iterdir())) == ("earlier", [page])


@pytest.mark.skipif(os.name != "posix", reason="needs file modes")
def test_a_private_page_stays_private(tmp_path):
    page = tmp_path / "page.html"
    page.touch(0o600)
    knnrs.write_html([], page)
    assert page.stat().st_size and page.stat().st_mode & 0o777 == 0o600
