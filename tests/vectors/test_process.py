"""Instruction sets, fork, Ctrl-C and the GIL. Most need a process of their own."""

import os
import subprocess
import sys
import textwrap
import threading
from pathlib import Path

import numpy as np
import pytest

import knnrs
from knnrs import _core

PRELUDE = "import os, signal, threading, time, numpy as np, knnrs\nfrom vector_reference import *\n"


def run(script, **environment):
    paths = os.pathsep.join([str(Path(__file__).parents[1]), str(Path(knnrs.__file__).parents[1])])
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    environment = os.environ | environment | {"PYTHONPATH": paths}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)


@pytest.mark.parametrize("level", _core.simd_levels())
def test_each_level_can_be_forced_and_gives_the_reference(level):
    script = """
        for metric, dtype in SPACES:
            x, asked = structured_rows(1100, 130, dtype), structured_rows(11, 130, dtype, seed=1)
            matrix = distances(asked, x, metric)
            assert_exact(knnrs.ExactIndex(x, metric).search(asked, 9), matrix, 9)
            assert_exact(knnrs.knn(x, queries=asked[:1], k=1, metric=metric), matrix[:1], 1)
        print(knnrs.simd_level())
    """
    result = run(script, KNNRS_SIMD=level)
    assert result.stdout.strip() == level, result.stderr


def test_a_level_that_the_cpu_lacks_is_refused():
    assert "KNNRS_SIMD: this CPU has no level" in run("knnrs.simd_level()", KNNRS_SIMD="mmx").stderr


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
def test_a_forked_child_can_search():
    script = """
        knnrs.set_num_threads(3)
        x = random_rows(20_000, 64, np.uint8)
        index = knnrs.ExactIndex(x)
        expected = index.search(x[:3000], 5).indices
        if os.fork() == 0:
            os._exit(0 if np.array_equal(index.search(x[:3000], 5).indices, expected) else 1)
        print(os.wait()[1])
    """
    assert run(script).stdout.strip() == "0"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system has no fork")
@pytest.mark.parametrize(("busy", "searches"), [("index.search(x, 1)", "7"), ("index.add(x)", "refused")])
def test_a_child_forked_while_the_index_is_in_use_does_not_hang(busy, searches):
    script = f"""
        import sys
        x = random_rows(1_000_000, 64, np.uint8)
        index, started = knnrs.SashIndex(x[:3000]), threading.Event()
        sys.setswitchinterval(1000)  # The thread gives up the GIL only once it is in the call.
        threading.Thread(target=lambda: (started.set(), {busy}), daemon=True).start()
        started.wait()
        if os.fork() == 0:
            signal.alarm(60)
            for call in (lambda: index.search(x[7], 1).indices.item(), lambda: index.add(x[0])):
                try:
                    print(call(), flush=True)
                except RuntimeError:
                    print("refused", flush=True)
        else:
            os.wait()
        os._exit(0)
    """
    assert run(script).stdout.split() == [searches, "refused"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a limit on the address space")
@pytest.mark.parametrize("kind", ["ExactIndex", "IvfIndex", "SashIndex", "HashedIndex"])
def test_a_build_under_a_memory_cap_raises_or_works(kind):
    script = f"""
        import resource
        x, build = random_rows(60_000, 16), knnrs.{kind}
        for megabytes in range(2, 400, 3):
            used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
            resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20), resource.RLIM_INFINITY))
            try:
                print(len(build(x)))
                break
            except MemoryError:
                print("refused")
    """
    result = run(script)
    assert set(result.stdout.split()) == {"refused", "60000"}, result.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="other systems may reserve the untouched rows")
def test_too_many_rows_for_a_graph_are_refused_at_once():
    with pytest.raises(ValueError, match="at most 2147483648 rows"):
        knnrs.SashIndex(np.zeros((2**31 + 1, 1), np.uint8))


def test_rows_overwritten_during_a_search_give_no_invalid_index():
    script = """
        import contextlib
        x, queries = random_rows(50_000, 8), random_rows(20_000, 8)
        threading.Timer(0.05, x.fill, [np.nan]).start()
        with contextlib.suppress(ValueError):
            indices = knnrs.knn(x, queries=queries, k=3).indices
            assert 0 <= indices.min() and indices.max() < len(x)
        print("valid")
    """
    result = run(script)
    assert result.stdout.strip() == "valid", result.stderr


@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_long_calls_and_leaves_the_index_usable(threads):
    # Left alone, each call would run for many seconds or for hours.
    script = f"""
        knnrs.set_num_threads({threads})
        x = random_rows(1_500_000, 64, np.uint8)
        exact, sash = knnrs.ExactIndex(x), knnrs.SashIndex(x[:3000])
        for call in (
            lambda: knnrs.knn(x, k=3),
            lambda: exact.neighbors(3),
            lambda: exact.search_radius(x, 1.0),
            lambda: knnrs.set_distance(x, x),
            lambda: knnrs.SashIndex(x),
            lambda: knnrs.IvfIndex(x, cells=100_000),
            lambda: sash.add(x),
            lambda: sash.add(x[:2999:-1], np.arange(len(x) - 3000), replace=True),
        ):
            threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
            try:
                call()
            except KeyboardInterrupt:
                print("stopped")
        print(len(sash), sash.search(x[7], 1).indices.item(), exact.search(x[7], 1).indices.item())
    """
    result = run(script)
    assert result.stdout.split() == ["stopped"] * 8 + ["3000", "7", "7"], result.stderr


def test_other_threads_run_during_a_call():
    x, searching = np.ones((30_000, 128), np.uint8), threading.Event()
    before = sys.getswitchinterval()
    # With so long an interval, a thread gives the GIL up only by its own choice.
    sys.setswitchinterval(1000)
    try:
        index = knnrs.ExactIndex(x)
        worker = threading.Thread(target=lambda: (searching.set(), index.search(x, 1), searching.clear()))
        worker.start()
        ran_meanwhile = searching.is_set()
        worker.join()
    finally:
        sys.setswitchinterval(before)
    assert ran_meanwhile
