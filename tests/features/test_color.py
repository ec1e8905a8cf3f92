import cv2
import numpy as np
import pytest
from skimage import data as photos

from knnrs.features.color import SIGNATURE_SIZE, color_signature, color_similarity


def similarity(a, b):
    return color_similarity(np.linalg.norm(color_signature(a).astype(float) - color_signature(b)))


@pytest.mark.parametrize("shape", [(1, 1), (3, 2000), (128, 128), (500, 333)])
def test_any_size_gives_one_row_of_bytes(shape):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    signature = color_signature(image)
    assert (signature.shape, signature.dtype) == ((SIGNATURE_SIZE,), np.uint8)
    assert similarity(image, image) == 1


def test_a_smaller_or_mirrored_copy_is_closer_than_other_photos():
    cat = photos.chelsea()
    copies = [cv2.resize(cat, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), cat[:, ::-1]]
    others = [photos.coffee(), photos.astronaut(), photos.rocket()]
    assert min(similarity(cat, copy) for copy in copies) > 0.9
    assert max(similarity(cat, other) for other in others) < 0.8


def test_flat_pictures_differ_by_their_colour():
    blue, white = (np.full((20, 20, 3), color, np.uint8) for color in [(0, 0, 255), (255, 255, 255)])
    assert similarity(blue, white) < 0.7


def test_texture_tells_apart_pictures_with_the_same_colours():
    halves = np.zeros((128, 128, 3), np.uint8)
    halves[:, 64:] = 255
    stripes = halves[:, np.arange(128).reshape(2, 16, 4).transpose(1, 0, 2).ravel()]
    assert similarity(halves, stripes) < 0.7


def test_scores_stay_in_range():
    assert color_similarity([0, 1e9]).tolist() == [1, 0]
