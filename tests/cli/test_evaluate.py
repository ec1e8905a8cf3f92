import csv
import io
import json
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from knnrs.cli import main
from knnrs.evaluate.experiments import EXPERIMENTS


def evaluate(*arguments):
    return CliRunner().invoke(main, ["evaluate", *map(str, arguments)], catch_exceptions=False)


@pytest.fixture
def retrieval(tmp_path):
    np.save(tmp_path / "rows.npy", [[1.0], [2.0], [8.0], [9.0]])
    np.save(tmp_path / "labels.npy", ["a", "a", "b", "b"])
    return "retrieval", tmp_path / "rows.npy", "--labels", tmp_path / "labels.npy", "--metric", "manhattan"


@pytest.mark.parametrize("experiment", EXPERIMENTS)
def test_each_experiment_has_help(experiment):
    assert "--seed" in evaluate(experiment, "--help").stdout


def test_table_json_and_csv_agree(retrieval):
    assert "manhattan  1.000" in evaluate(*retrieval).stdout
    report = json.loads(evaluate(*retrieval, "--json", "--seed", 7, "-k", 2).stdout)
    assert report["facts"]["seed"] == 7
    assert report["tables"]["retrieval"][0]["precision_at_2"] == 0.5
    assert report["plots"]["precision-recall"][-1] == {"line": "manhattan", "recall": 1, "precision": 1}
    (row,) = csv.DictReader(io.StringIO(evaluate(*retrieval, "--csv").stdout))
    assert (row["table"], row["mAP"]) == ("retrieval", "1.0")


def test_plots_are_drawn(retrieval, tmp_path):
    pytest.importorskip("matplotlib")
    evaluate(*retrieval, "--plots", tmp_path / "plots")
    with Image.open(tmp_path / "plots" / "retrieval-precision-recall.png") as plot:
        assert np.asarray(plot).std() > 10
    assert "would be taken for your pictures" in evaluate("ann", tmp_path, "--plots", tmp_path / "new").stderr


def test_a_full_disk_leaves_the_earlier_plot(retrieval, tmp_path, monkeypatch):
    def write_half(figure, path):
        path.write_bytes(b"PNG")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pytest.importorskip("matplotlib.figure").Figure, "savefig", write_half)
    (plots := tmp_path / "plots").mkdir()
    (plot := plots / "retrieval-precision-recall.png").write_bytes(b"earlier")
    assert "no space left" in evaluate(*retrieval, "--plots", plots).stderr
    assert (plot.read_bytes(), list(plots.iterdir())) == (b"earlier", [plot])


def test_plots_without_the_extra_fail_before_the_work(retrieval, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    result = evaluate(*retrieval, "--plots", tmp_path / "plots")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "[plot]" in result.stderr


def test_mistakes_get_one_line(retrieval):
    assert "choose from ann, clustering" in evaluate("recall", ".").stderr
    assert evaluate(*retrieval, "--queries", 0).stderr == "knnrs: error: queries must be at least 1, not 0\n"
