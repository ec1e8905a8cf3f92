import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

import pictures
from knnrs.cli import COMMANDS, main

REPORT = """
import atexit, sys
from knnrs.cli import main

@atexit.register
def report():
    import cv2, knnrs, threadpoolctl
    pools = [pool["num_threads"] for pool in threadpoolctl.threadpool_info() if pool["user_api"] == "blas"]
    print(knnrs.get_num_threads(), cv2.getNumThreads(), max(pools, default=1), file=sys.stderr)

main()
"""


def run(code, *arguments, **variables):
    inherited = {name: value for name, value in os.environ.items() if "THREADS" not in name}
    command = [sys.executable, "-c", code, *arguments]
    return subprocess.run(command, env=inherited | variables, capture_output=True, text=True)


@pytest.mark.parametrize("command", [[name] if name != "evaluate" else [name, "ann"] for name in COMMANDS])
def test_every_command_takes_threads(command):
    assert "--threads N" in CliRunner().invoke(main, [*command, "--help"]).stdout


@pytest.mark.skipif(sys.platform != "linux", reason="OpenCV's other thread pools ignore the variable")
def test_the_option_outranks_the_variable_and_libraries_get_no_pools(tmp_path):
    pictures.fill(tmp_path, 1)
    assert run(REPORT, "index", tmp_path, "--threads", "3", KNNRS_THREADS="5").stderr.endswith("3 1 1\n")


def test_the_variable_holds_for_python_too():
    code = "import knnrs; print(knnrs.get_num_threads())"
    assert run(code, KNNRS_THREADS="5").stdout == "5\n"
    assert "KNNRS_THREADS must be from 1 to 1024" in run(code, KNNRS_THREADS="many").stderr
