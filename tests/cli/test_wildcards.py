"""The shells of Windows hand over wildcards as they were typed."""

import json
import os
import sys
import types
from pathlib import Path

import click
import pytest

import pictures
from knnrs import platforms
from knnrs.cli import main


@pytest.fixture
def knnrs(tmp_path, monkeypatch, capsys):
    """Runs a command from `sys.argv`, the only arguments that click itself would expand."""
    for seed, folder in enumerate(["photos", "photos/raw", "raw-1", "raw-2", "Trip [12]", "Trip 1"]):
        pictures.fill(tmp_path / folder, 1, seed, size=(96, 72))
    monkeypatch.chdir(tmp_path)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setattr(platforms, "SHELL_EXPANDS_PATHS", False)
    monkeypatch.setattr(click.core, "os", types.SimpleNamespace(**vars(os) | {"name": "nt"}))

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["knnrs", *arguments, "--json"])
        with pytest.raises(SystemExit, match="0"):
            main()
        return json.loads(capsys.readouterr().out)

    return run


@pytest.mark.parametrize("option", [["--exclude", "raw*"], ["--exclude=raw*"]])
def test_a_glob_to_exclude_is_left_as_it_is(knnrs, option):
    (row,) = knnrs("index", "photos", *option)
    assert row["pictures"] == 1


def test_paths_are_expanded(knnrs, tmp_path):
    rows = knnrs("search", "~/photos", "raw*/*.jpg", "-k", "1", "--store", "~/stores")
    assert [Path(row["query"]).name for row in rows] == ["002.jpg", "003.jpg"]
    assert (tmp_path / "stores").is_dir()


def test_brackets_are_part_of_a_name(knnrs):
    (row,) = knnrs("search", "Trip [12]", "photos/000.jpg", "--by", "color")
    assert Path(row["path"]).parent.name == "Trip [12]"
