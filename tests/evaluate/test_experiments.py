import numpy as np
import pytest
from sklearn.datasets import make_blobs

import pictures
from knnrs import list_stores
from knnrs.evaluate import run_experiment


def rows_by(report, table, key):
    return {row[key]: row for row in report.table(table).records()}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    """Four views each of five scenes, in class folders, and one damaged file."""
    folder = tmp_path_factory.mktemp("scenes")
    for scene in range(5):
        for view in range(4):
            pictures.save(
                folder / f"scene {scene}" / f"{view}.jpg", pictures.view(pictures.scene(scene), view)
            )
    (folder / "scene 0" / "damaged.jpg").write_bytes(b"\xff\xd8\xff")
    return folder


@pytest.fixture
def blobs(tmp_path):
    rows, labels = make_blobs(200, 24, centers=4, random_state=0)
    np.save(tmp_path / "rows.npy", rows)
    (tmp_path / "labels.txt").write_text("".join(f"blob {label}\r\n" for label in labels), newline="")
    return tmp_path / "rows.npy", tmp_path / "labels.txt"


def test_set_distances_gives_the_three_tables_and_repeats_with_its_seed(scenes):
    options = {"pictures": 6, "descriptors": (120, 40, 80)}
    report, again, other = (
        run_experiment("set-distances", scenes, seed=seed, **options) for seed in (1, 1, 2)
    )
    assert [row["descriptors"] for row in report.table("pictures").rows] == [120, 40, 80] * 2
    search, clustering = (
        rows_by(report, "search-time", "method"),
        rows_by(report, "clustering-time", "method"),
    )
    assert [name.split()[0] for name in search] == [
        "1",
        "2",
        "3",
        "3'",
        "4",
        "4'",
        "closest",
        "FLANN",
        "ball",
    ]
    assert all(search[name]["6"] >= clustering[name]["6"] > 0 for name in search)
    assert rows_by(report, "rho", "method")["FLANN k-d trees"]["rho"] > 0.8
    assert report.table("rho") == again.table("rho")
    assert report.table("pictures") != other.table("pictures")


def test_every_set_distance_bounds_or_equals_the_direct_one():
    from knnrs.evaluate.experiments.set_distance_methods import methods

    a, b = np.random.default_rng(0).integers(0, 256, (2, 300, 128), np.uint8)
    found = {way.name: way.distance(way.prepare_stored(a), way.prepare_query(b)) for way in methods(0)}
    assert found["ball tree"] == pytest.approx(found["1 direct"])
    assert found["closest keypoint"] < found["1 direct"] < min(found["2 SASH"], found["FLANN k-d trees"])
    assert max(found.values()) < 1.2 * found["1 direct"]


def test_set_distances_needs_three_pictures(tmp_path):
    pictures.fill(tmp_path, 2)
    with pytest.raises(ValueError, match="three pictures"):
        run_experiment("set-distances", tmp_path)


def test_retrieval_of_pictures_leaves_out_what_cannot_be_read(scenes, caplog):
    report = run_experiment("retrieval", scenes)
    found = rows_by(report, "retrieval", "search")
    assert list(found) == ["content", "color", "layout"]
    assert found["content"]["mAP"] > 0.95
    assert found["content"]["ukbench_score"] > 3.8
    assert (report.facts["items"], report.facts["queries"]) == (20, 20)
    assert "Left out 1 " in caplog.text


def test_retrieval_ranks_only_the_pictures_in_a_list(scenes, tmp_path):
    lines = [f"{scenes / f'scene {scene}' / f'{view}.jpg'},{scene}" for scene in (1, 2) for view in (0, 1)]
    (tmp_path / "labels.csv").write_text("\n".join(lines))
    report = run_experiment("retrieval", tmp_path / "labels.csv", by=("content",))
    assert report.facts["items"] == 4
    assert report.table("retrieval").rows[0]["mAP"] == 1


def test_retrieval_of_vectors_measures_chance_for_shuffled_labels(blobs, tmp_path):
    rows, labels = blobs
    assert [row["mAP"] for row in run_experiment("retrieval", rows, labels=labels).records()] == [1, 1]
    np.save(tmp_path / "chance.npy", np.arange(200) % 4)
    assert run_experiment("retrieval", rows, labels=tmp_path / "chance.npy").records()[0]["mAP"] < 0.35


def test_clustering_of_pictures(scenes):
    (row,) = run_experiment("clustering", scenes).records()
    assert (row["clusters"], row["pair_f1"]) == (5, 1)


def test_clustering_of_vectors(blobs):
    found = rows_by(run_experiment("clustering", blobs[0], labels=blobs[1]), "clustering", "method")
    assert [(row["clusters"], row["ARI"]) for row in found.values()] == [(4, 1), (4, 1)]


@pytest.mark.parametrize("experiment", ["retrieval", "clustering"])
def test_vectors_need_one_label_each(blobs, experiment):
    rows, labels = blobs
    with pytest.raises(ValueError, match="--labels"):
        run_experiment(experiment, rows)
    labels.write_text("label\n" + labels.read_text())
    with pytest.raises(ValueError, match="201 labels for 200 rows"):
        run_experiment(experiment, rows, labels=labels)


def test_ann_trades_recall_for_effort(tmp_path):
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).integers(0, 256, (4000, 16)).astype(np.float32))
    report = run_experiment("ann", tmp_path / "rows.npy", queries=200)
    assert (report.facts["rows"], report.facts["queries"], report.facts["dtype"]) == (3800, 200, "uint8")
    assert rows_by(report, "indexes", "index")["ExactIndex"]["recall"] == 1
    for index in ("IvfIndex", "SashIndex"):
        recalls = [row["recall"] for row in report.table("efforts").rows if row["index"] == index]
        assert recalls[0] < 0.99 < recalls[-1]


def test_ann_on_the_descriptors_of_a_folder(scenes):
    facts = run_experiment("ann", scenes, rows=1000).facts
    assert (facts["rows"], facts["queries"], facts["width"]) == (900, 100, 128)


def test_a_list_does_not_have_the_pictures_beside_it_indexed(tmp_path, monkeypatch):
    monkeypatch.setenv("KNNRS_CACHE", str(tmp_path / ".cache"))
    pictures.fill(tmp_path / "private", 1, start=9)
    paths = pictures.fill(tmp_path / "data", 2)
    (tmp_path / "labels.csv").write_text("".join(f"data/{path.name},one\n" for path in paths))
    run_experiment("retrieval", tmp_path / "labels.csv", by=("layout",))
    assert [(info.folder.name, info.pictures) for info in list_stores()] == [("data", 2)]
