import pytest

import labelled_pictures
from knnrs.evaluate import run_experiment


def test_compares_the_four_classifiers_with_flann(tmp_path):
    labelled_pictures.fill(tmp_path, ["ant", "bee"], count=4)
    report = run_experiment("nbnn", tmp_path, queries=3, slow_queries=2, cells=(4, 16), plain_sift=True)
    rows = {(row["method"], row["variant"]): row for row in report.table("classifiers").records()}
    assert len(rows) == 10
    assert all(row["accuracy"] == 1 and row["query_ms"] >= 0 for row in rows.values())
    assert (rows["NBNN", "FLANN"]["pictures"], rows["Local NBNN", "FLANN"]["pictures"]) == (2, 3)
    raw, hashed = (rows[name, "published"]["descriptors_mb"] for name in ("NBNN", "NBNN hashed"))
    assert raw == pytest.approx(16 * hashed)
    assert [row["cells"] for row in report.table("cells").records()] == [4, 16]
    assert report.facts["training_pictures"] == 4


def test_takes_a_given_split(tmp_path):
    labelled_pictures.fill(tmp_path / "train", ["ant", "bee"], count=1)
    labelled_pictures.fill(tmp_path / "test", ["ant"], count=1, start=5)
    report = run_experiment("nbnn", tmp_path, cells=())
    assert report.facts["training_pictures"] == 2
    assert {row["pictures"] for row in report.table("classifiers").records()} == {1}


def test_needs_something_to_test_on(tmp_path):
    labelled_pictures.fill(tmp_path, count=1)
    with pytest.raises(ValueError, match="at least two pictures"):
        run_experiment("nbnn", tmp_path)
