import csv
import io
import json
import sys
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

import labelled_pictures
import pictures
import toy_features
from knnrs.cache import models_folder
from knnrs.cli import main
from knnrs.features import dino
from knnrs.report import labels
from knnrs.store.segments import Segment


def knnrs(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def folders(tmp_path):
    labelled_pictures.fill(tmp_path / "train")
    labelled_pictures.fill(tmp_path / "test", start=10)
    return SimpleNamespace(train=tmp_path / "train", test=tmp_path / "test")


@pytest.fixture
def network(monkeypatch):
    """Stands in for DINOv2 with the patches' mean colours, and counts the pictures that it is given."""
    counter = SimpleNamespace(pictures=0)

    def run(network, batch):
        counter.pictures += len(batch)
        return toy_features.patch_colours(batch)

    monkeypatch.setattr(dino, "_load", lambda model: None)
    monkeypatch.setattr(dino, "_run", run)
    return counter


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
    result = knnrs("classify", folders.train, loose, folders.train, "--csv")
    found = [row["label"] for row in csv.DictReader(io.StringIO(result.stdout))]
    assert found == ["bee", "ant", "ant", "bee", "bee", "cat", "cat"]
    assert "Accuracy:" not in result.stderr
    assert "6 pictures that the model learnt from" in result.stderr


@pytest.mark.parametrize("target", ["unsorted", "unsorted/*"])
def test_what_is_to_be_labelled_is_no_example(folders, target):
    (folders.test / "bee").rename(folders.train / "unsorted")
    result = knnrs("classify", folders.train, *folders.train.glob(target), "--json")
    assert [(row["label"], row["truth"]) for row in json.loads(result.stdout)] == [("bee", None)] * 2
    assert "3 classes from 6 examples" in result.stderr


def test_something_must_be_left_to_learn_from(folders):
    assert "none is left" in knnrs("classify", folders.train, *folders.train.iterdir(), status=2).stderr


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


def classify_by_dino(network, labelled, target, *options):
    """The command's result, and how many pictures beside the one target went through the network."""
    network.pictures = 0
    result = knnrs("classify", labelled, target, "--features", "dino", "--json", *options)
    return result, network.pictures - 1


def segment_files(labelled):
    return sorted(models_folder(labelled).rglob("*.segment"))


def test_only_new_examples_go_through_the_network(folders, network):
    def extracted():
        target = folders.test / "cat/10.jpg"
        cached, count = classify_by_dino(network, folders.train, target)
        fresh, _ = classify_by_dino(network, folders.train, target, "--no-cache")
        assert (cached.stdout, cached.stderr.replace("Loaded the model of", "Learnt")) == (
            fresh.stdout,
            fresh.stderr,
        )
        return count

    (folders.train / "ant/empty.jpg").touch()
    (folders.train / "ant/cut.jpg").write_bytes((folders.train / "ant/0.jpg").read_bytes()[:700])
    assert [extracted(), extracted()] == [6, 0]
    (folders.train / "ant/0.jpg").touch()
    (folders.train / "bee").rename(folders.train / "wasp")
    (folders.train / "cat/copy.jpg").write_bytes((folders.train / "cat/0.jpg").read_bytes())
    assert extracted() == 0
    (folders.test / "ant/10.jpg").rename(folders.train / "ant/10.jpg")
    pictures.save(folders.train / "cat/1.jpg", pictures.scene(9))
    assert extracted() == 2
    (folders.train / "ant/1.jpg").unlink()
    assert extracted() == 0
    if sys.platform != "win32":  # There, files that this process has mapped stay for now.
        assert sum(len(Segment(file)) for file in segment_files(folders.train)) == 6


def test_tokens_of_listed_examples_are_kept_until_forgotten(folders, network, tmp_path):
    (table := tmp_path / "lists/labels.csv").parent.mkdir()
    table.write_text(f"path,label\n../train/ant/0.jpg,one\n{folders.test / 'cat/11.jpg'},two\n")
    target = folders.test / "cat/10.jpg"
    classify_by_dino(network, table, target, "--no-cache")
    assert not models_folder(table).exists()
    assert classify_by_dino(network, table, target)[1] == 2
    table.write_text(table.read_text() + "../train/bee/0.jpg,three\n")
    assert classify_by_dino(network, table, target)[1] == 1
    knnrs("forget", table)
    assert not models_folder(table).exists()


def test_tokens_of_another_model_are_replaced(folders, network, monkeypatch):
    for model in "one", "another":
        monkeypatch.setenv("KNNRS_DINO_MODEL", model)
        assert classify_by_dino(network, folders.train, folders.test / "cat/10.jpg")[1] == 6
    assert sum(len(Segment(file)) for file in segment_files(folders.train)) == 6


def test_a_damaged_or_unwritable_cache_costs_only_time(folders, network, tmp_path, monkeypatch):
    target = folders.test / "cat/10.jpg"
    expected = classify_by_dino(network, folders.train, target)[0].stdout
    for file in [*segment_files(folders.train), *models_folder(folders.train).rglob("*.sqlite")]:
        content = bytearray(file.read_bytes())
        content[0 if file.suffix == ".sqlite" else len(content) // 2] ^= 0xFF
        file.write_bytes(content)
    (folders.train / "ant/0.jpg").touch()
    result, count = classify_by_dino(network, folders.train, target)
    assert (result.stdout, count) == (expected, 6)

    knnrs("forget", folders.train)
    monkeypatch.setenv("KNNRS_CACHE", str(tmp_path / "another cache"))
    models_folder(folders.train).parent.mkdir(parents=True)
    models_folder(folders.train).touch()
    result, count = classify_by_dino(network, folders.train, target)
    assert (result.stdout, count) == (expected, 6)
    assert "features are not cached" in result.stderr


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
