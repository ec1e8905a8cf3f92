import numpy as np
from skimage.color import rgb2lab

from knnrs.images.lab import to_lab


def test_agrees_with_scikit_image():
    image = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    image[0] //= 16
    np.testing.assert_allclose(to_lab(image), rgb2lab(image), atol=0.02)


def test_grey_has_no_chroma():
    lab = to_lab(np.arange(256, dtype=np.uint8).repeat(3).reshape(1, 256, 3))[0]
    np.testing.assert_allclose(lab[:, 1:], 0, atol=1e-3)
    np.testing.assert_allclose(lab[[0, -1], 0], [0, 100], atol=1e-3)
