import math

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage.color import lab2rgb

import pictures
from knnrs import QuadtreeIndex, quadtree_similarity
from knnrs.images.lab import square_thumbnail, to_lab


def transcription(query, registered, *, adaptive, depth, steps, weights, wrap_hue=False, min_chroma=0):
    """Equations 1 to 5 of the paper, one region at a time and with no integral image."""
    side = max(128, 8 * 2**depth)
    ours, theirs = (
        np.rint(to_lab(square_thumbnail(image, side)) * 256) / 256 for image in (query, registered)
    )

    def pm(lab, box):
        left, top, right, bottom = box
        light, a, b = lab[top:bottom, left:right].mean(axis=(0, 1), dtype=float).astype(np.float32)
        # OpenCV's arctangent is up to 0.01 degrees off, enough to cross a step now and then.
        chroma, hue = np.float32(math.hypot(a, b)), np.float32(cv2.fastAtan2(float(b), float(a)))
        quantised = [
            min(int(value / step), 127) for value, step in zip((light, chroma, hue), steps, strict=True)
        ]
        return np.array(quantised), chroma

    def differences(lab, box, children):
        parent, parent_chroma = pm(lab, box)
        rows = []
        for child, chroma in (pm(lab, child) for child in children):
            light, colorfulness, hue = child - parent
            if wrap_hue:
                circle = math.ceil(360 / steps[2])
                hue = (hue + circle // 2) % circle - circle // 2
            rows.append([light, colorfulness, hue if min(chroma, parent_chroma) >= min_chroma else 0])
        return np.array(rows)

    def splits(box, x, level):
        left, top, right, bottom = box
        room = 2 ** (depth - 1 - level)
        points = [(across, down) for down in range(1, x) for across in range(1, x)]
        for across, down in sorted(points, key=lambda point: math.dist(point, (x / 2, x / 2))):
            u = min(max(math.floor(left + (right - left) * across / x + 0.5), left + room), right - room)
            v = min(max(math.floor(top + (bottom - top) * down / x + 0.5), top + room), bottom - room)
            yield [(left, top, u, v), (u, top, right, v), (left, v, u, bottom), (u, v, right, bottom)]

    pairs, total = [((0, 0, side, side),) * 2], 0
    for level, weight in enumerate(weights):
        agreement, below = [], []
        for our_box, their_box in pairs:
            even = next(splits(their_box, 2, level))
            wanted = differences(theirs, their_box, even)
            candidates = splits(our_box, max(2 ** (4 - level), 2) if adaptive else 2, level)
            best = min(
                candidates, key=lambda boxes: np.abs(wanted - differences(ours, our_box, boxes)).sum()
            )  # (3)
            agreement.append(np.sign(differences(ours, our_box, best)) == np.sign(wanted))  # (2), (4)
            below += zip(best, even, strict=True)  # (1)
        total += weight * np.mean(agreement)
        pairs = below
    return total / sum(weights)  # (5)


@st.composite
def images(draw):
    shape = draw(st.tuples(st.integers(1, 40), st.integers(1, 40)))
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    pixels = rng.integers(0, 256, (*shape, 3), np.uint8)
    looks = [pixels, pixels // 128 * 255, pixels[..., :1].repeat(3, axis=2), pictures.scene(rng, (70, 50))]
    return looks[draw(st.integers(0, 3))]


@st.composite
def parameters(draw):
    depth = draw(st.sampled_from([4, 4, 1, 2, 3]))
    return {
        "depth": depth,
        "steps": draw(st.sampled_from([(2, 1, 5), (2, 2, 10), (1, 1, 3), (7.5, 3, 40), (4, 1.5, 7)])),
        "weights": draw(st.lists(st.integers(1, 9), min_size=depth, max_size=depth)),
    }


@settings(max_examples=20)
@given(images(), images(), st.booleans(), parameters())
def test_equals_the_papers_equations(query, registered, adaptive, chosen):
    score = quadtree_similarity(query, registered, adaptive=adaptive, wrap_hue=False, min_chroma=0, **chosen)
    assert score == pytest.approx(transcription(query, registered, adaptive=adaptive, **chosen), abs=1e-6)


@settings(max_examples=10)
@given(images(), images(), parameters(), st.sampled_from([1.5, 12]))
def test_equals_the_equations_with_our_hue_rule(query, registered, chosen, min_chroma):
    expected = transcription(query, registered, adaptive=True, wrap_hue=True, min_chroma=min_chroma, **chosen)
    assert quadtree_similarity(query, registered, min_chroma=min_chroma, **chosen) == pytest.approx(expected)


def test_equals_the_equations_below_the_papers_depth():
    query, registered = pictures.scene(0), pictures.scene(1)
    chosen = {"depth": 5, "steps": (2, 2, 10), "weights": (1, 1, 1, 1, 1), "wrap_hue": False, "min_chroma": 0}
    expected = transcription(query, registered, adaptive=True, **chosen)
    assert quadtree_similarity(query, registered, **chosen) == pytest.approx(expected)


@given(images(), images(), st.booleans(), st.integers(1, 6))
def test_a_picture_scores_one_with_itself_and_no_score_leaves_the_range(image, other, adaptive, depth):
    same, different = QuadtreeIndex([image, other], depth=depth).similarities(image, adaptive=adaptive)
    assert same == 1
    assert 0 <= different <= 1


@settings(max_examples=10)
@given(st.lists(images(), min_size=2, max_size=8), images())
def test_a_score_does_not_depend_on_the_other_pictures(registered, query):
    expected = [quadtree_similarity(query, image) for image in registered]
    assert QuadtreeIndex(registered).similarities(query).tolist() == expected


def test_batch_sizes_change_nothing(monkeypatch):
    index, query = QuadtreeIndex(pictures.scene(seed, (64, 64)) for seed in range(30)), pictures.scene(99)
    scores, matches = index.similarities(query), index.search(query, 30)
    monkeypatch.setattr("knnrs.quadtree.similarity._SIGNATURE_BYTES_AT_ONCE", 12_000)
    monkeypatch.setattr("knnrs.quadtree.similarity._CODES_AT_ONCE", 2000)
    monkeypatch.setattr("knnrs.quadtree.splits._MEANS_AT_ONCE", 1000)
    monkeypatch.setattr("knnrs.quadtree.ranking._MOSAIC_PIXELS_AT_ONCE", 30_000)
    np.testing.assert_array_equal(index.similarities(query), scores)
    np.testing.assert_array_equal(index.search(query, 30), matches)


def test_hue_wraps():
    def hues_around(degrees):
        angle = np.radians(
            degrees + cv2.resize(np.random.default_rng(0).uniform(-50, 50, (8, 8)), (128, 128))
        )
        lab = np.dstack([np.full_like(angle, 62), 30 * np.cos(angle), 30 * np.sin(angle)])
        return np.rint(lab2rgb(lab) * 255).astype(np.uint8)

    across_zero, away_from_zero = hues_around(0), hues_around(120)
    hue_alone = {"adaptive": False, "steps": (100, 100, 5)}
    assert quadtree_similarity(across_zero, away_from_zero, **hue_alone) > 0.97
    assert quadtree_similarity(across_zero, away_from_zero, wrap_hue=False, **hue_alone) < 0.96


def test_faint_colour_noise_has_no_hue():
    grey = cv2.cvtColor(pictures.photo("camera")[::4, ::4] // 2 + 60, cv2.COLOR_GRAY2RGB)
    noisy = grey + np.random.default_rng(0).integers(0, 2, grey.shape, np.uint8)
    assert quadtree_similarity(noisy, grey) > 0.95
    assert quadtree_similarity(noisy, grey, min_chroma=0) < 0.9


@pytest.mark.parametrize("color", [(0, 0, 0), (255, 255, 255), (0, 0, 255), (200, 120, 40)])
def test_a_flat_picture_matches_only_flat_pictures(color):
    flat, grey = np.full((30, 50, 3), color, np.uint8), np.full((9, 9), 77, np.uint8)
    assert quadtree_similarity(flat, grey) == 1
    for photo in map(pictures.photo, ["astronaut", "chelsea", "coffee"]):
        assert max(quadtree_similarity(flat, photo), quadtree_similarity(photo, flat)) < 0.45


def test_adaptive_splits_follow_a_shift():
    photo = pictures.photo("coffee")
    shifted = photo[20:, 40:]
    assert quadtree_similarity(shifted, photo) > quadtree_similarity(shifted, photo, adaptive=False) + 0.05


@pytest.mark.parametrize("size", [(1, 1), (4000, 3), (3, 900), (1300, 1100)])
def test_any_size_and_shape_works(size):
    image = cv2.resize(pictures.scene(0), size)
    assert quadtree_similarity(image, image) == 1
    assert quadtree_similarity(image[..., 0], image[..., :1].repeat(3, axis=2)) == 1


@pytest.mark.parametrize(
    "wrong",
    [
        {"depth": 0},
        {"depth": 7},
        {"steps": 2},
        {"steps": (2, 2)},
        {"steps": (2, 2, 1)},
        {"steps": (math.nan, 2, 10)},
        {"weights": (1, 2)},
        {"weights": (0, 0, 0, 0)},
        {"weights": (1, 1, 1, -1)},
        {"weights": (1, 1, 1, math.nan)},
        {"min_chroma": -1},
    ],
)
def test_a_bad_setting_is_named(wrong):
    with pytest.raises(ValueError, match=next(iter(wrong))):
        QuadtreeIndex(**wrong)
