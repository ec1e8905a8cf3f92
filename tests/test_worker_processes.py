import os
from functools import partial

import pytest
from click.testing import CliRunner
from PIL import Image

import edits
import knnrs
import pictures
from knnrs import worker_processes
from knnrs.cli import main
from knnrs.worker_processes import WorkerProcesses


@pytest.fixture
def at_once(monkeypatch):
    monkeypatch.setattr(worker_processes, "_STARTING_SECONDS", -1)


def end_any_other_process(pid):
    return pid if os.getpid() == pid else os._exit(1)


def test_a_short_job_stays_on_threads():
    with WorkerProcesses(2) as workers:
        assert {workers.submit(os.getpid).result() for _ in range(20)} == {os.getpid()}


def test_a_long_job_moves_to_processes_and_outlives_their_death(at_once):
    with WorkerProcesses(2) as workers:
        assert [workers.submit(os.getpid).result() == os.getpid() for _ in range(3)] == [True, False, False]
        with pytest.raises(ValueError, match="invalid literal"):
            workers.submit(int, "one").result()
        assert workers.submit(end_any_other_process, os.getpid()).result() == os.getpid()
        assert workers.submit(os.getpid).result() == os.getpid()


def test_commands_on_many_cores_give_the_rows_of_one(at_once, tmp_path, request):
    request.addfinalizer(partial(knnrs.set_num_threads, knnrs.get_num_threads()))
    first, *_ = map(Image.open, pictures.fill(tmp_path / "photos", 12, size=(160, 120)))
    pictures.save(tmp_path / "photos/half.jpg", edits.resized(first, 0.5))
    pictures.save(tmp_path / "photos/marked.jpg", edits.with_logo(first))

    def rows(threads):
        options = ["--all", "--csv", "--threads", threads, "--store", str(tmp_path / threads)]
        return CliRunner().invoke(main, ["duplicates", str(tmp_path / "photos"), *options]).stdout

    assert rows("4") == rows("1")
    assert len(rows("1").splitlines()) == 3
