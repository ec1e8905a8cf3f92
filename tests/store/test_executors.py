"""Other processes and machines give the same results as this one."""

import json
import multiprocessing
import os
import signal
import sys
import threading
from concurrent.futures import ProcessPoolExecutor

import pytest
from click.testing import CliRunner

import pictures
from knnrs import Collection, KnnrsError
from knnrs.cli import main
from knnrs.parallel import map_ordered
from knnrs.store import ingest
from knnrs.store.reading import extract_files


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("photos")
    for seed in range(24):
        pictures.save(folder / f"{seed}.jpg", pictures.view(pictures.scene(seed // 3), seed))
    pictures.save(folder / "copy.png", pictures.view(pictures.scene(0), 0))
    (folder / "empty.jpg").touch()
    return folder


def test_a_process_pool(folder, tmp_path):
    local = Collection.open(folder, store=tmp_path / "local")
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        remote = Collection.open(folder, store=tmp_path / "remote", executor=pool)
        assert remote.clusters(executor=pool) == local.clusters() != []
    assert remote.skipped == local.skipped
    assert remote.search_many(remote.paths) == local.search_many(local.paths)


@pytest.mark.skipif(os.name != "posix", reason="sends SIGKILL")
def test_a_dask_cluster_that_loses_a_worker_midway(folder, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")

    def run(store, *options):
        commands = [["duplicates", folder], ["cluster", folder], ["search", folder, folder / "5.jpg"]]
        arguments = [[*map(str, command), "--json", "--store", str(store), *options] for command in commands]
        return [
            json.loads(CliRunner().invoke(main, each, catch_exceptions=False).stdout) for each in arguments
        ]

    expected = run(tmp_path / "local")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, local_directory=tmp_path
    ) as cluster:
        doomed = [cluster.workers[0].pid]

        def killing_midway(work, batches, executor):
            for result in map_ordered(work, batches, executor):
                if doomed and result[0].features:
                    os.kill(doomed.pop(), signal.SIGKILL)
                yield result

        monkeypatch.setattr(ingest, "map_ordered", killing_midway)
        monkeypatch.setattr("knnrs.store.reading.decode_file", None)  # Only the workers can decode.
        assert run(tmp_path / "remote", "--scheduler", cluster.scheduler_address) == expected
    assert not doomed and all(expected)


def test_the_missing_extra_is_named(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    result = CliRunner().invoke(main, ["index", str(folder), "--scheduler", "inproc://none"])
    assert "[dask]" in result.stderr


def test_a_worker_with_other_settings_is_refused():
    with pytest.raises(KnnrsError, match="another release"):
        extract_files(["color-000000000000"], False, [])


def test_results_come_in_order_and_few_are_computed_ahead():
    started, lock = [], threading.Lock()

    def square(number):
        with lock:
            started.append(number)
        return number**2

    results = map_ordered(square, range(10**6))
    assert [next(results) for _ in range(50)] == [number**2 for number in range(50)]
    results.close()
    assert len(started) < 10**4
