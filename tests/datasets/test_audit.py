import csv
import io
import os
import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import pictures
import toy_features
from knnrs import Collection, Suspect, audit, write_html
from knnrs.cli import main
from knnrs.datasets import label_check
from knnrs.datasets.suspects import Audit
from knnrs.features import dino
from labelled_pictures import BLANK, fill_patterns, pattern

ODD = "=<img src=x onerror=alert(1)>" if os.name == "posix" else "=rings"


def named(suspects, issue):
    return {f"{each.path.parent.name}/{each.path.name}": each for each in suspects if each.issue == issue}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = fill_patterns(tmp_path_factory.mktemp("data").resolve(), 6)
    wrong = pictures.save(folder / "dots/wrong.png", pattern("bars", 100))
    for number in range(2):  # They would vouch for each other, if their group were not left out.
        shutil.copy(wrong, folder / f"dots/wrong-{number}.png")
    pictures.save(folder / "bars/stray.jpg", pattern("rings", [2, 0]))
    pictures.save(folder / "rings/soft.png", cv2.GaussianBlur(pattern("rings", 101), (0, 0), 3))
    for label in ("bars", "dots"):
        pictures.save(folder / label / "blank.png", BLANK)
    (folder / "dots/cut.jpg").write_bytes(pictures.encode(BLANK)[:200])
    (folder / "rings").rename(folder / ODD)
    return folder


@pytest.fixture(scope="module")
def found(folder):
    return audit(Collection.open(folder))


def test_wrong_labels_get_a_suggestion_even_if_their_copies_agree(found):
    assert {name: each.suggested for name, each in named(found, "mislabelled").items()} == {
        "bars/stray.jpg": ODD,
        **dict.fromkeys(["dots/wrong.png", "dots/wrong-0.png", "dots/wrong-1.png"], "bars"),
    }


def test_versions_under_two_labels_conflict_and_under_one_are_duplicates(found):
    conflicts = {name: (each.other.name, each.suggested) for name, each in named(found, "conflict").items()}
    assert conflicts == {"bars/stray.jpg": ("0.png", ODD), f"{ODD}/0.png": ("stray.jpg", None)}
    duplicates = {name: each.other.name for name, each in named(found, "duplicate").items()}
    assert duplicates == {"dots/wrong-1.png": "wrong-0.png", "dots/wrong.png": "wrong-0.png"}


def test_bad_pictures_are_listed_with_their_labels(found):
    assert [(each.issue, each.label, each.path.name) for each in found[-4:]] == [
        ("blurry", ODD, "soft.png"),
        ("blank", "bars", "blank.png"),
        ("blank", "dots", "blank.png"),
        ("unreadable", "dots", "cut.jpg"),
    ]
    assert (found.pictures, found.checked) == (26, 22)


def test_the_worst_of_an_issue_come_first(found):
    scores = [each.score for each in named(found, "mislabelled").values()]
    assert scores == sorted(scores, reverse=True) and 0 < scores[-1] < scores[0] <= 1


def test_the_command_reads_an_archive_and_its_page_shows_both_classes(folder, found, tmp_path, browser):
    archive = shutil.make_archive(tmp_path / "data", "gztar", folder)
    result = CliRunner().invoke(main, ["audit", archive, "--csv", "--html", str(tmp_path / "page.html")])
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert list(rows[0]) == ["path", "label", "issue", "score", "suggested", "other"]
    assert [(row["issue"], float(row["score"])) for row in rows] == [(e.issue, e.score) for e in found]
    assert f"'{ODD}" in {row["suggested"] for row in rows}
    page = browser.new_page()
    page.goto((tmp_path / "page.html").as_uri())
    shown = page.eval_on_selector_all(
        "#mislabelled .picture", "all => all.map(each => getComputedStyle(each).backgroundImage)"
    )
    assert [image.startswith('url("data:image/jpeg') for image in shown] == [True] * 4 * 7
    assert f"Suggested {ODD}" in page.text_content("#mislabelled")
    assert (page.locator("img").count(), page.locator("#conflict .card").count()) == (0, 1)


def test_the_page_is_bounded(found, tmp_path):
    many = Audit([found[0]] * 100_000, of=Suspect)
    many.examples = found.examples
    write_html(many, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text("utf-8")
    assert len(page) < 2e6 and "leaves out 99,700 more suspects" in page


def test_a_large_set_is_checked_against_a_sample_of_hashed_examples(monkeypatch):
    for name, value in ("_EXAMPLES", 0), ("_LEAST_EXAMPLES_A_CLASS", 4), ("_HASHED_ABOVE", 0):
        monkeypatch.setattr(label_check, name, value)
    collection = Collection.from_images(pattern(("bars", "dots")[n % 2], n) for n in range(14))
    found = audit(collection, np.r_[1, np.arange(1, 14) % 2])
    assert (found.checked, str(found[0].path), found[0].label, found[0].suggested) == (14, "0", 1, 0)


@pytest.mark.parametrize("labels", [None, "aaaa", "abcd", "aabc"])
def test_labels_that_cannot_be_checked_are_counted_and_not_suspected(labels):
    images = [pattern("dots", seed, 28) for seed in range(3)]
    found = audit(Collection.from_images([*images, BLANK[:1, :1]]), labels and list(labels))
    assert (found.checked, [each.issue for each in found]) == (0, ["blank"])


def test_labels_may_be_a_mapping_or_a_series(tmp_path, monkeypatch):
    for name in "ab":
        pictures.save(tmp_path / f"data/{name}.png", pattern("dots", 0))
    monkeypatch.chdir(tmp_path)
    collection = Collection.open("data")
    for labels in {"data/a.png": 1, "b.png": 2}, pd.Series([2.0, 1.0], ["b.png", "a.png"]), pd.Series([1, 2]):
        assert [(each.issue, each.label) for each in audit(collection, labels)] == [
            ("conflict", 1),
            ("conflict", 2),
        ]
    assert [(e.issue, e.path.name) for e in audit(collection, [np.nan, 2])] == [("duplicate", "a.png")]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"labels": ["a"]}, "25 paths but there are 1 labels"),
        ({"labels": ["a", *[1] * 24]}, "all strings or all integers"),
        ({"labels": [0.5] * 25}, "not 0.5"),
        ({"labels": {"nowhere.png": 1}}, "no key of labels"),
        ({"labels": "labels.csv"}, "labels is a mapping"),
        ({"features": "orb"}, "one of sift"),
    ],
)
def test_bad_arguments_are_explained(folder, options, words):
    with pytest.raises((ValueError, TypeError), match=words):
        audit(Collection.open(folder), **options)


def test_an_empty_folder_is_not_said_to_have_no_issues(tmp_path):
    assert audit(Collection.open(tmp_path)).columns == list(Suspect._fields)
    result = CliRunner().invoke(main, ["audit", str(tmp_path)])
    assert result.exit_code == 2 and "has no pictures" in result.stderr


def test_embeddings_find_outliers_and_wrong_labels(monkeypatch):
    monkeypatch.setattr(dino, "_load", lambda model: None)
    monkeypatch.setattr(dino, "_run", lambda network, batch: toy_features.patch_colours(batch))
    tints = [(1, 0.2, 0.2)] * 10 + [(0.2, 1, 0.2)] * 10 + [(0.1, 0.1, 1)]
    images = [((pattern("dots", seed) // 4 + 190) * tint).astype(np.uint8) for seed, tint in enumerate(tints)]
    found = audit(Collection.from_images(images), ["red"] * 11 + ["green"] * 10, features="dino")
    assert (found[0].issue, str(found[0].path), found[0].suggested) == ("mislabelled", "10", "green")
    assert str(next(each.path for each in found if each.issue == "outlier")) == "20"


@pytest.mark.deep
def test_dino_finds_a_picture_of_no_class(data):
    pytest.importorskip("torch")
    paths = [
        path for name in ("buses", "horses") for path in sorted((data / "corel1000" / name).iterdir())[:15]
    ]
    collection = Collection.from_images([*paths, data / "corel1000/flowers/600.jpg"])
    found = audit(collection, ["bus"] * 16 + ["horse"] * 15, features="dino")
    assert (str(found[0].path), found[0].suggested) == ("15", "horse")
    assert str(next(each.path for each in found if each.issue == "outlier")) == "30"
