import cv2
import numpy as np
import pytest

import pictures
from knnrs.datasets.flaws import blank_and_blurry
from knnrs.features.quality import QUALITY
from knnrs.images.decode import read_picture

SCENES = [pictures.scene(seed) for seed in range(4)]
SCENE = SCENES[0]
NIGHT = np.random.default_rng(0).normal(10, 3, SCENE.shape).clip(0, 255).astype(np.uint8)


def issues(images):
    rows = [each["measures"] for each in QUALITY.extract([read_picture(image) for image in images])]
    blank, blurry = ~np.isnan(blank_and_blurry(np.vstack(rows)))
    return np.select([blank, blurry], ["blank", "blurry"], "").tolist()


def soft(image):
    return cv2.GaussianBlur(image, (0, 0), 3)


def sharp_subject():
    image = soft(SCENE)
    image[90:150, 120:200] = SCENE[90:150, 120:200]
    return image


CASES = {
    "out of focus": (soft(SCENE), "blurry"),
    "shaken": (cv2.blur(SCENE, (21, 1)), "blurry"),
    "with a sharp border": (cv2.copyMakeBorder(soft(SCENE), 2, 2, 2, 2, cv2.BORDER_CONSTANT), "blurry"),
    "lens cap": (NIGHT, "blank"),
    "underexposed": (SCENE // 20, "blank"),
    "one pixel": (SCENE[:1, :1], "blank"),
    "a sharp subject on a soft ground": (sharp_subject(), ""),
    "a moon": (cv2.circle(NIGHT.copy(), (99, 99), 5, (255,) * 3, -1), ""),
    "stripes": (np.tile(np.uint8([0] * 8 + [255] * 8), (240, 20)), ""),
    "a page": (pictures.page(0), ""),
    "a plot": (pictures.plot(0), ""),
}


@pytest.mark.parametrize("name", CASES)
def test_among_sharp_pictures(name):
    image, expected = CASES[name]
    assert issues([*SCENES, image]) == [""] * 4 + [expected]


def test_what_is_usual_in_a_data_set_is_no_issue():
    assert issues(map(soft, SCENES)) == [""] * 4
    masks = [pictures.label_mask(seed) for seed in range(4)]
    assert issues([*masks, masks[0] * 0]) == [""] * 4 + ["blank"]
