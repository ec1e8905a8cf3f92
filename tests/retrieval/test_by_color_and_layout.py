import json
import subprocess
import sys

import cv2
import numpy as np
import pytest

import pictures
from knnrs import Collection, QuadtreeIndex
from knnrs.evaluate import precision_at_k, read_labelled

both_ways = pytest.mark.parametrize("by", ["layout", "color"])


@pytest.fixture(scope="module")
def paths(tmp_path_factory):
    return pictures.fill(tmp_path_factory.mktemp("scenes"), 30)


@pytest.fixture(scope="module")
def photos(paths):
    return Collection.open(paths[0].parent, features=["layout"])


@both_ways
def test_a_picture_finds_itself_and_an_edit_its_source(photos, paths, by):
    matches = photos.search(paths[4], 100, by=by)
    scores = [match.score for match in matches]
    assert matches[0].path == paths[4]
    assert len(matches) == len(paths)
    assert scores == sorted(scores, reverse=True)
    assert 0 <= scores[-1] <= scores[1] < scores[0] == 1
    edits = [pictures.scene(seed)[10:, 20:] for seed in range(10)]
    assert [found[0].path for found in photos.search_many(edits, 1, by=by)] == paths[:10]


def test_layout_ranks_as_the_index_does(photos, paths):
    query = cv2.convertScaleAbs(pictures.scene(3), alpha=0.6)
    scores, indices = QuadtreeIndex(paths).search(query, 5)
    assert [tuple(match) for match in photos.search(query, 5, by="layout")] == [
        (paths[index], score) for index, score in zip(indices, scores, strict=True)
    ]


def test_layout_goes_by_composition_and_color_by_palette(tmp_path):
    scene = pictures.scene(0)
    grey = np.repeat(scene.mean(axis=2, keepdims=True) / 3, 3, axis=2)
    query = np.uint8(grey + np.array([140, 40, 10]))
    recolored = pictures.save(tmp_path / "recolored.png", np.uint8(grey + np.array([10, 60, 150])))
    upside_down = pictures.save(tmp_path / "upside-down.png", query[::-1, ::-1].copy())
    photos = Collection.open(tmp_path, features=[])
    assert photos.search(query, by="layout")[0].path == recolored
    assert photos.search(query, by="color")[0].path == upside_down


@both_ways
def test_a_flat_query_finds_the_flat_picture_of_its_colour(tmp_path, by):
    colors = {"black": (0, 0, 0), "blue": (0, 0, 250), "red": (250, 0, 0), "white": (255, 255, 255)}
    for name, color in colors.items():
        pictures.save(tmp_path / f"{name}.png", np.full((20, 30, 3), color, np.uint8))
    queries = [np.full((9, 9, 3), color, np.uint8) for color in colors.values()]
    found = Collection.open(tmp_path, features=[]).search_many(queries, by=by)
    assert [matches[0].path.stem for matches in found] == list(colors)


@both_ways
def test_the_command_never_loads_sift(tmp_path, by):
    (only,) = pictures.fill(tmp_path, 1)
    command = [sys.executable, "-v", "-m", "knnrs", "search", tmp_path, only, "--by", by, "--json"]
    run = subprocess.run(command, capture_output=True, text=True, check=True)
    assert [(row["path"], row["score"]) for row in json.loads(run.stdout)] == [(str(only), 1)]
    assert "import 'knnrs.quadtree.means'" in run.stderr
    assert "import 'knnrs.features.sift'" not in run.stderr


@pytest.mark.parametrize(("by", "step", "least"), [("layout", 10, 0.52), ("color", 1, 0.75)])
def test_precision_on_corel(data, by, step, least):
    corel = read_labelled(data / "corel1000")
    queries = corel.queries[::step]
    found = Collection.open(data / "corel1000", features=[]).search_many(
        [corel.paths[q] for q in queries], 21, by=by
    )
    numbers = {path: number for number, path in enumerate(corel.paths)}
    rankings = [[numbers[match.path] for match in matches] for matches in found]
    assert precision_at_k(rankings, corel.labels, 20, queries=queries) >= least
