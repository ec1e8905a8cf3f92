"""Status 1 means that something was found. Whatever goes wrong is 2."""

import json
import os
import subprocess
import sys
import time

import pytest
from click.testing import CliRunner

import pictures
from knnrs import Collection
from knnrs.cli import main

KNNRS = [sys.executable, "-m", "knnrs"]


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    pictures.fill(tmp_path / "photos", 2, size=(96, 72))


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield writing
    os.close(writing)


@pytest.mark.parametrize("arguments", [["--help"], ["info", "--help"], ["info", "--json"], ["info", "--csv"]])
def test_a_closed_pipe(closed_pipe, arguments):
    done = subprocess.run([*KNNRS, *arguments], stdout=closed_pipe, stderr=subprocess.PIPE, text=True)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, line[:13]) == (2, "knnrs: error:")


def test_a_closed_pipe_for_the_errors_too(closed_pipe):
    assert subprocess.run([*KNNRS, "info"], stdout=closed_pipe, stderr=closed_pipe).returncode == 2


def test_a_bug_is_no_finding(monkeypatch):
    monkeypatch.setattr(Collection, "open", None)
    result = CliRunner().invoke(main, ["leaks", "photos", "photos", "--fail-if-found"])
    assert result.exit_code == 2 and "TypeError" in result.stderr


def test_a_preferred_file_is_not_a_folder():
    result = CliRunner().invoke(main, ["duplicates", "photos", "--prefer", "photos/000.jpg"])
    assert result.exit_code == 2 and result.stderr.endswith("000.jpg is not a folder\n")


def test_a_scheduler_that_dies(tmp_path):
    pytest.importorskip("distributed")
    described = tmp_path / "scheduler.json"
    options = ["--host", "127.0.0.1", "--port", "0", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    with subprocess.Popen(
        [sys.executable, "-m", "distributed.cli.dask_scheduler", *options, "--scheduler-file", described]
    ) as scheduler:
        try:
            while not (described.exists() and described.read_text().endswith("}")):
                assert scheduler.poll() is None
                time.sleep(0.1)
            address = json.loads(described.read_text())["address"]
            command = subprocess.Popen(
                [*KNNRS, "index", "photos", "--scheduler", address], stderr=subprocess.PIPE, text=True
            )
            assert "no workers yet" in command.stderr.readline()
        finally:
            scheduler.kill()
    lines = [
        line for line in command.communicate()[1].splitlines() if not line.startswith("Reading pictures")
    ]
    assert (command.returncode, lines) == (2, [f"knnrs: error: lost the Dask scheduler at {address}"])
