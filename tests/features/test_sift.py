import cv2
import numpy as np
import pytest

import pictures
from knnrs import Sift
from knnrs.features.sift import mirror_features


def nearest(first, second):
    distances = np.linalg.norm(first.descriptors[:100, None].astype(float) - second.descriptors, axis=2)
    return distances.min(axis=1), distances.argmin(axis=1)


def test_descriptors_are_bytes_of_one_length():
    features = Sift()(pictures.scene(0))
    assert features.descriptors.dtype == np.uint8
    assert features.descriptors.shape == (len(features), 128)
    assert len(features) > 200
    np.testing.assert_allclose(np.linalg.norm(features.descriptors, axis=1), 512, atol=3)
    assert list(features.records()[0]) == ["x", "y", "size", "angle"]


@pytest.mark.parametrize("size", [(200, 150), (2400, 1800)])
def test_keypoints_are_in_pixels_of_the_full_picture(size):
    x, y = np.meshgrid(*map(np.arange, size))
    centre, spread = (0.3 * size[0], 0.6 * size[1]), size[0] / 40
    blob = 255 * np.exp(-((x - centre[0]) ** 2 + (y - centre[1]) ** 2) / (2 * spread**2))
    keypoint = Sift()(blob.round().astype(np.uint8)).keypoints[0]
    np.testing.assert_allclose(keypoint[:2], centre, atol=size[0] / 1500)
    assert keypoint[2] == pytest.approx(2 * spread, rel=0.25)


def test_ties_do_not_break_the_limit():
    dots = np.zeros((300, 400), np.uint8)
    dots[5::10, 5::10] = 255
    assert len(Sift(max_points=100)(cv2.dilate(dots, np.ones((3, 3))))) == 100


@pytest.mark.parametrize("shape", [(1, 1), (100, 100), (2, 5000), (300, 20_000)])
def test_a_featureless_picture_has_no_descriptors(shape):
    features = Sift()(np.full(shape, 200, np.uint8))
    assert features.descriptors.shape == (0, 128)
    assert features.keypoints.shape == (0, 4)


def test_mirrored_features_are_those_of_the_mirror_image():
    image = pictures.scene(1)
    predicted, extracted = mirror_features(Sift()(image), image.shape[1]), Sift()(image[:, ::-1])
    distances, partners = nearest(predicted, extracted)
    assert np.median(distances) < 60
    errors = np.abs(predicted.keypoints[:100] - extracted.keypoints[partners])
    assert (np.median(errors, axis=0) < [0.2, 0.2, 0.2, 2]).all()


@pytest.mark.parametrize("settings", [{"max_points": 0}, {"max_pixels": -1}, {"contrast": float("nan")}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValueError, match="must be positive"):
        Sift(**settings)
