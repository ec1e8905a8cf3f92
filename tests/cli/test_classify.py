import csv
import io
import json
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import labelled_pictures
import pictures
from knnrs.cache import models_folder
from knnrs.cli import main
from knnrs.features import dino
from knnrs.report import labels


def knnrs(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def folders(tmp_path):
    labelled_pictures.fill(tmp_path / "train")
    labelled_pictures.fill(tmp_path / "test", start=10)
    return SimpleNamespace(train=tmp_path / "train", test=tmp_path / "test")


@pytest.mark.parametrize("options", [(), ("--bits", 64), ("--features", "texture")])
def test_prints_labels_margins_accuracy_and_confusions(folders, options):
    (folders.test / "bee/10.jpg").rename(folders.test / "cat/misfiled.jpg")
    result = knnrs("classify", folders.train, folders.test, "--json", *options)
    rows = json.loads(result.stdout)
    assert [row["label"] for row in rows] == ["ant", "ant", "bee", "cat", "cat", "bee"]
    assert [row["truth"] for row in rows] == ["ant", "ant", "bee", "cat", "cat", "cat"]
    assert all(0 < row["margin"] <= 1 and row["runner_up"] != row["label"] for row in rows)
    assert "Accuracy: 83.3% (5 of 6)" in result.stderr
    assert "1  cat taken for bee" in result.stderr


def test_no_accuracy_without_class_folders_or_on_the_examples(folders, tmp_path):
    loose = (folders.test / "bee/10.jpg").rename(tmp_path / "loose.jpg")
    result = knnrs("classify", folders.train, loose, folders.train / "cat", "--csv")
    assert [row["label"] for row in csv.DictReader(io.StringIO(result.stdout))] == ["bee", "cat", "cat"]
    assert "Accuracy:" not in result.stderr
    assert "2 pictures that the model learnt from" in result.stderr


def test_blank_and_broken_pictures_are_unlabelled(folders):
    pictures.save(folders.test / "ant/blank.png", labelled_pictures.BLANK)
    (folders.test / "broken.jpg").write_bytes(b"")
    result = knnrs("classify", folders.train, folders.test)
    assert result.stdout.count("(unlabelled)") == 2
    assert "blank.png: no descriptors" in result.stderr
    assert "(6 of 7)" in result.stderr


def test_the_model_is_cached_until_the_examples_change(folders):
    def run(*options):
        return knnrs("classify", folders.train, folders.test, "--json", *options)

    (folders.train / "ant/broken.jpg").write_bytes(b"")
    first, second = run(), run()
    assert "Learnt 3 classes from 6 examples" in first.stderr
    assert "Loaded the model" in second.stderr
    assert "broken.jpg" in first.stderr and "broken.jpg" in second.stderr
    assert first.stdout == second.stdout
    assert "Learnt" in run("--no-cache").stderr

    (folders.train / "bee").rename(folders.train / "wasp")
    assert '"wasp"' in run().stdout
    pictures.save(folders.train / "cat/0.jpg", pictures.scene(9))
    assert "Learnt" in run().stderr
    [file] = models_folder(folders.train).iterdir()
    file.write_bytes(file.read_bytes()[:1000])
    assert "Learnt" in run().stderr


def test_forget_deletes_the_model(folders):
    knnrs("classify", folders.train, folders.test)
    knnrs("forget", folders.train)
    assert not models_folder(folders.train).exists()
    knnrs("forget", folders.train, status=2)


def test_examples_may_be_listed_in_a_csv_file(folders, tmp_path):
    (table := tmp_path / "labels.csv").write_text("path,label\ntrain/ant/0.jpg,one\ntrain/cat/0.jpg,two\n")
    rows = json.loads(knnrs("classify", table, folders.test / "cat", "--json").stdout)
    assert [row["label"] for row in rows] == ["two", "two"]


def test_the_page_shows_names_as_text_and_keeps_the_mistakes(tmp_path, monkeypatch):
    monkeypatch.setattr(labels, "_MOST_PICTURES", 3)
    labelled_pictures.fill(tmp_path / "train", ["a&lt;b", "bee"])
    labelled_pictures.fill(tmp_path / "test", ["a&lt;b", "bee"], start=10)
    (tmp_path / "test/bee/10.jpg").rename(tmp_path / "test/a&lt;b/misfiled.jpg")
    pictures.save(tmp_path / "test/blank.png", labelled_pictures.BLANK)
    knnrs("classify", tmp_path / "train", tmp_path / "test", "--html", tmp_path / "labels.html")
    page = (tmp_path / "labels.html").read_text(encoding="utf-8")
    assert "is a&amp;lt;b" in page and "a&lt;b" not in page
    assert "Unlabelled" in page and "Accuracy 75.0%" in page and "2 surest pictures" in page
    assert page.count('class="card labelled') == 3


def test_refuses_what_cannot_be_classified(folders, tmp_path):
    (tmp_path / "empty").mkdir()
    labelled_pictures.fill(tmp_path / "one", ["ant"])
    assert "no pictures" in knnrs("classify", folders.train, tmp_path / "empty", status=2).stderr
    assert "at least two" in knnrs("classify", tmp_path / "one", folders.test, status=2).stderr
    assert "no class folders" in knnrs("classify", folders.train / "ant", folders.test, status=2).stderr


def test_dino_without_the_extra_gives_the_install_command(folders, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    dino._load.cache_clear()
    result = knnrs("classify", folders.train, folders.test, "--features", "dino", status=2)
    assert 'pip install ".[deep]"' in result.stderr


@pytest.mark.deep
def test_dino_features(folders):
    pytest.importorskip("transformers")
    assert "Accuracy: 100.0%" in knnrs("classify", folders.train, folders.test, "--features", "dino").stderr
