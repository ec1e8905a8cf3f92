"""The stages between an alignment and the verdict `edited`, each by itself."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageEnhance, ImageOps

import edits
import pictures
from knnrs.images.source import rereadable
from knnrs.matching import geometry
from knnrs.matching.change_mask import changed_boxes, measure_agreement
from knnrs.matching.edits import Overlap, describe_edit
from knnrs.matching.lazy_image import LazyImage
from knnrs.matching.photometric import photometric_error
from knnrs.matching.registration import register
from knnrs.matching.weak_geometry import agreement


@pytest.fixture(scope="module")
def photo():
    return Image.fromarray(pictures.photo("chelsea"))


def registered(first, second, guess=None):
    a, b = (LazyImage.read(rereadable(image)) for image in (first, second))
    guess = geometry.resizing(a.size, b.size) if guess is None else guess
    return a, b, register(a, b, guess, b.features.keypoints[:, :2])


@given(st.integers(0, 1000), st.floats(0.3, 3), st.floats(0, 360))
def test_matches_agree_weakly_if_one_turn_and_scale_explain_them(seed, scale, angle):
    sources = np.random.default_rng(seed).uniform((0, 0, 2, 0), (300, 300, 9, 360), (12, 4))
    moved = (sources[:, 0] + 1j * sources[:, 1]) * scale * np.exp(1j * np.radians(angle))
    targets = np.c_[moved.real, moved.imag, sources[:, 2] * scale, sources[:, 3] + angle]
    targets[0, 3] += 90
    agree = agreement(sources, targets, 5, slack=0.01)
    assert agree[1:, 1:].all()
    assert not agree[0, 1:].any()
    assert not agree[1:, 0].any()


@given(st.integers(-150, 150), st.integers(-90, 90))
def test_shares_of_a_shifted_picture_are_those_of_the_rectangles(x, y):
    width, height = (max(min(shift + 100, side) - max(shift, 0), 0) for shift, side in ((x, 120), (y, 50)))
    shares = geometry.shares(geometry.resizing((100, 100), (100, 100), (x, y)), (100, 100), (120, 50))
    assert shares == pytest.approx((width * height / 10_000, width * height / 6000), abs=1e-3)


def test_registration_corrects_a_rough_transform_despite_a_caption_and_other_tones(photo):
    crop = edits.with_bar(ImageEnhance.Contrast(photo.crop((50, 30, 400, 280))).enhance(1.4))
    guess = np.array([[1.003, 0.002, -51.2], [0, 0.998, -29.1], [0, 0, 1]])
    transform = registered(photo, crop, guess)[2].transform
    assert np.abs(geometry.project(transform, [(50, 30), (400, 280)]) - [(0, 0), (350, 250)]).max() < 0.15


@pytest.mark.parametrize("name", ["darker", "more contrast", "sepia", "grey", "vignette"])
def test_the_photometric_fit_explains_a_smooth_change_and_not_a_local_one(photo, name):
    changed = (edits.COMMON | edits.RARER)[name][1](photo)
    valid = np.ones(photo.size[::-1], bool)
    error = photometric_error(np.asarray(photo), np.asarray(edits.dotted(changed, 30, (0, 255, 0))), valid)
    assert np.percentile(error, 90) < 3
    assert error[83:113, 101:131].min() > 30


def test_agreement_is_high_for_an_edit_and_low_for_parallax_or_another_picture(photo):
    def measured(other):
        return measure_agreement(registered(photo, other)[2])

    assert measured(edits.recompressed(edits.vignetted(photo), 40)).unchanged > 0.8
    moved = measured(edits.with_parallax(photo))
    assert moved.unchanged < 0.3
    assert moved.correlated > 0.8
    assert measured(Image.fromarray(pictures.photo("coffee"))).correlated < 0.1


@pytest.mark.parametrize("noise", [0.5, 6])
def test_a_change_has_to_stand_out_from_the_pairs_own_noise(noise):
    error = np.abs(np.random.default_rng(0).normal(0, noise, (80, 100))).astype(np.float32)
    error[20:30, 40:60] += 12
    blank, valid = np.zeros((80, 100, 3), np.uint8), np.ones((80, 100), bool)
    boxes = changed_boxes(error, [blank, blank], valid)
    if noise < 1:
        assert np.allclose(boxes, [[(40, 20), (60, 20), (60, 30), (40, 30)]], atol=1.5)
    else:
        assert all(box.min(axis=0)[0] > 35 for box in boxes)
        assert sum(geometry.shares(np.eye(3), np.ptp(box, axis=0), (100, 80))[1] for box in boxes) < 0.02


def test_the_fuller_version_and_the_words_for_both_directions(photo):
    def described(other, guess=None):
        a, b, registration = registered(photo, other, guess)
        words, fuller, _ = describe_edit(registration, Overlap.of(a, b, registration.transform))
        return fuller, tuple(words)

    shift = geometry.resizing(photo.size, photo.size, (30, 30))
    assert described(photo.convert("L")) == (1, ("monochrome", "in colour"))
    assert described(ImageOps.expand(photo, 30, "white"), shift) == (1, ("in a frame", "without the frame"))
    assert described(ImageOps.crop(photo, 30), np.linalg.inv(shift)) == (1, ("cropped to 69%", "shows more"))
    assert described(ImageEnhance.Brightness(photo).enhance(0.7)) == (0, ("darker", "brighter"))
