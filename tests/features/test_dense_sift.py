import cv2
import numpy as np
import pytest

import pictures
from knnrs import DenseSift

PLAIN = DenseSift(position=0, color=0)


def test_rows_are_gradients_then_position_then_chroma():
    image = pictures.scene(1, (640, 400))
    features = DenseSift()(image)
    assert features.descriptors.dtype == np.uint8
    assert features.descriptors.shape == (len(features.keypoints), 132)
    assert np.linalg.norm(features.descriptors[:, :128], axis=1) == pytest.approx(255 / 1.6, rel=0.03)
    shares = (features.keypoints[:, :2] + 0.5) / (640, 400)
    assert features.descriptors[:, 128:130] == pytest.approx(shares * 255, abs=0.51)
    assert np.unique(features.keypoints[:, 2]) == pytest.approx(np.array([24, 36, 52, 80]) * 640 / 300)
    grey = DenseSift()(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY))
    assert (grey.descriptors[:, 130:] == 128).all()
    assert (features.descriptors[:, 130:] != 128).any()


def test_without_position_and_color_rows_are_as_long_as_sift():
    rows = PLAIN(pictures.scene(1)).descriptors
    assert rows.shape[1] == 128
    assert np.median(np.linalg.norm(rows, axis=1)) == pytest.approx(512, rel=0.01)


@pytest.mark.parametrize("direction", range(8))
def test_a_ramp_fills_the_bin_of_its_direction(direction):
    ys, xs = np.mgrid[-32:32, -32:32]
    angle = direction * np.pi / 4
    ramp = (128 + 2.5 * (xs * np.cos(angle) + ys * np.sin(angle))).round().astype(np.uint8)
    rows = DenseSift(side=64, patch_sizes=[16], position=0, color=0)(ramp).descriptors
    assert (rows.reshape(-1, 8).argmax(axis=1) == direction).all()


def test_agrees_with_opencv_at_the_same_points():
    grey = cv2.cvtColor(pictures.scene(2, (300, 240)), cv2.COLOR_RGB2GRAY)
    features = DenseSift(patch_sizes=(32,), position=0, color=0)(grey)
    points = [cv2.KeyPoint(x, y, size / 6, 0) for x, y, size, _ in features.keypoints.tolist()]
    # OpenCV counts directions anticlockwise.
    theirs = (
        cv2.SIFT.create().compute(grey, points)[1].reshape(-1, 16, 8)[..., -np.arange(8)].reshape(-1, 128)
    )
    correlations = [np.corrcoef(a, b)[0, 1] for a, b in zip(features.descriptors, theirs, strict=True)]
    assert np.median(correlations) > 0.85


def test_size_and_exposure_hardly_matter():
    image = pictures.scene(3, (900, 600))
    other = cv2.resize(image, (450, 300), interpolation=cv2.INTER_AREA) // 2 + 60
    extractor = DenseSift(patch_sizes=(52,), position=0, color=0, contrast=0)
    gaps = np.linalg.norm(extractor(image).descriptors - extractor(other).descriptors.astype(float), axis=1)
    assert np.median(gaps) < 0.1 * 512


def test_flat_patches_are_dropped():
    image = pictures.scene(4)
    image[:, 160:] = 200
    x, _, size, _ = DenseSift()(image).keypoints.T
    assert (x < 160 + size).all()


@pytest.mark.parametrize("image", [np.full((90, 120), 77), np.zeros((1, 1)), np.arange(4000).reshape(2, -1)])
def test_blank_and_degenerate_pictures_give_no_rows(image):
    features = DenseSift()(image.astype(np.uint8))
    assert features.descriptors.shape == (0, 132)
    assert features.records() == []


def test_a_thumbnail_is_enlarged():
    assert len(DenseSift()(pictures.scene(5, (32, 32)))) > 1000


@pytest.mark.parametrize(
    "settings",
    [{"patch_sizes": ()}, {"patch_sizes": (400,)}, {"step": 0}, {"position": -1}, {"color": np.nan}],
)
def test_bad_settings_are_refused(settings):
    with pytest.raises(ValueError, match="must"):
        DenseSift(**settings)
