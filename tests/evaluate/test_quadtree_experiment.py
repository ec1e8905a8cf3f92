import numpy as np
import pytest

import pictures
from knnrs.evaluate import run_experiment
from knnrs.evaluate.experiments.appearance_baselines import HaarSignatures
from knnrs.evaluate.experiments.picture_edits import shifted, zoomed


def test_every_method_is_measured_and_an_unreadable_file_is_passed_over(tmp_path):
    for label in range(4):
        for seed in range(3):
            pictures.save(tmp_path / str(label) / f"{seed}.jpg", pictures.view(pictures.scene(label), seed))
    (tmp_path / "0" / "00-empty.jpg").touch()
    report = run_experiment("quadtree", tmp_path, queries=8)

    assert [report.facts[name] for name in ("pictures", "unreadable", "queries")] == [12, 1, 8]
    retrieval = {row["method"]: row for row in report.table("retrieval").records()}
    assert {"quadtree, adaptive", "Haar signature", "HSV histogram"} < set(retrieval)
    assert all(row["map"] > 0.7 and row["ms_per_100_pictures"] > 0 for row in retrieval.values())
    assert report.table("edits").records()[0]["darker"] == 1
    unmoved, *moved = report.table("shifts").records()
    assert unmoved["adaptive"] == unmoved["even"] == 1
    assert all(row["even"] < row["adaptive"] < 1 for row in moved)
    assert set(report.plots[0].lines) == set(retrieval)


def test_a_folder_with_nothing_to_find_is_refused(tmp_path):
    pictures.fill(tmp_path / "only", 1)
    with pytest.raises(ValueError, match="shares its label"):
        run_experiment("quadtree", tmp_path)


def test_haar_scores_equal_the_published_procedure():
    weights = [
        [5.00, 0.83, 1.01, 0.52, 0.47, 0.30],
        [19.21, 1.26, 0.44, 0.53, 0.28, 0.14],
        [34.37, 0.36, 0.45, 0.14, 0.18, 0.27],
    ]

    def decompose(rows):
        if len(rows) == 1:
            return rows
        return np.vstack([decompose((rows[::2] + rows[1::2]) / 2**0.5), (rows[::2] - rows[1::2]) / 2**0.5])

    def signature(image):
        for mix in [(0.299, 0.587, 0.114), (0.596, -0.275, -0.321), (0.212, -0.523, 0.311)]:
            plane = image @ np.array(mix) / 255
            coefficients = dict(np.ndenumerate(decompose(decompose(plane).T).T))
            del coefficients[0, 0]
            largest = sorted(coefficients, key=lambda at: -abs(coefficients[at]))[:40]
            yield plane.mean(), {(at, coefficients[at] > 0) for at in largest}

    query, other = pictures.scene(0, (128, 128)), pictures.view(pictures.scene(0, (128, 128)), 1)
    expected = sum(
        sum(bins[min(max(at), 5)] for at, _ in ours & theirs) - bins[0] * abs(our_mean - their_mean)
        for bins, (our_mean, ours), (their_mean, theirs) in zip(
            weights, signature(query), signature(other), strict=True
        )
    )
    haar = HaarSignatures()
    haar.add([query])
    haar.add([other])
    assert haar.similarities(query)[1] == pytest.approx(expected)


def test_edits_move_pixels_as_far_as_they_say():
    image = np.zeros((101, 201, 3), np.uint8)
    image[50, 140] = 255
    assert np.argwhere(shifted(image, 40, 20)[..., 0]).tolist() == [[70, 180]]
    assert zoomed(image, 1.15)[50, :, 0].argmax() == 146
