"""The commands on archives and shards."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from archives import pack
from knnrs import Collection
from knnrs.cli import main


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


@pytest.fixture(scope="module")
def made(related, small, tmp_path_factory):
    root, files = tmp_path_factory.mktemp("sets").resolve(), list(related.items())
    pack(root / "test.zip", files[4:])
    pack(root / "shards/0.tar.gz", files[:2])
    pack(root / "shards/1.tar", files[2:4])
    pack(pack(root / "train", {"a.jpg": small[0], "b.jpg": small[1]}) / "shard.tar", files[:1])
    pack(root / "torn", {"a.jpg": small[0], "shard.tar": b"cut"})
    return root


@pytest.fixture(autouse=True)
def within(made, monkeypatch):
    monkeypatch.chdir(made)


def test_leaks_name_the_members():
    result = run("leaks test.zip shards/ --fail-if-found --json")
    first = json.loads(result.stdout)[0]
    assert (Path(first["path"]), Path(first["other"])) == tuple(
        Path(path).absolute() for path in ("test.zip/dog/0.png", "shards/0.tar.gz/cat/0.png")
    )
    assert result.exit_code == 1 and "4 of 4 test pictures" in result.stderr


def test_a_shard_among_training_pictures_is_read(caplog):
    assert run("leaks test.zip train --fail-if-found").exit_code == 1
    assert Collection.open("test.zip").pairs(Collection.open("train")) == []
    assert "archives=True" in caplog.text


@pytest.mark.parametrize(
    ("train", "unread"), [("torn", "1 skipped file"), ("train --no-archives", "1 unopened archive")]
)
def test_a_check_that_could_not_read_everything_does_not_pass(train, unread):
    result = run(f"leaks test.zip {train}")
    assert result.exit_code == 0 and f"Not checked: {unread}." in result.stderr
    assert run(f"leaks test.zip {train} --fail-if-found").exit_code == 2
    assert run(f"leaks test.zip {train} --fail-if-found --exclude shard.tar").exit_code == 0


@pytest.mark.parametrize(
    ("line", "thumbnails"),
    [
        ("leaks test.zip shards", 7),
        ("duplicates test.zip shards", 5),
        ("search shards test.zip/dog/2.png -k 2", 3),
        ("cluster test.zip shards", 2),
        ("compare test.zip/dog/2.png shards/1.tar/cat/2.png", 1),
    ],
)
def test_pages_show_members(line, thumbnails, tmp_path):
    assert run(f"{line} --html {tmp_path / 'page.html'}").exit_code == 0
    page = (tmp_path / "page.html").read_text("utf-8")
    assert page.count("data:image/jpeg") >= thumbnails and 'no thumbnail"' not in page


def test_the_other_commands():
    assert json.loads(run("index shards test.zip --json").stdout)[0]["pictures"] == 8
    assert json.loads(run("info test.zip --json").stdout)[0]["status"] == "ready"
    assert "cannot replace 4 of 4 files" in run("missing test.zip train").stderr
    assert "Deleted the store" in run("forget test.zip").stderr


def test_classify_learns_from_an_archive_and_labels_shards(related, tmp_path):
    files = list(related.items())
    pack(tmp_path / "shards/0.tgz", files[2:6])
    for classes, accuracy in ((("cat", "dog"), "100.0%"), (("dog", "cat"), "0.0%")):
        examples = {f"{classes[row // 2]}/{row}.png": data for row, (_, data) in enumerate(files[2:6])}
        result = run(f"classify {pack(tmp_path / 'a.zip', examples)} {tmp_path / 'shards'}")
        assert "Learnt 2 classes" in result.stderr and f"Accuracy: {accuracy}" in result.stderr


def test_backups_are_left_alone_when_space_is_to_be_freed(passes):
    assert "archive" not in run("duplicates train").stderr
    assert run("duplicates train shards --all --csv").stdout.count("\n") == 1 and passes == []
    assert "Not opened: 2 archives" in run("missing shards train").stderr
