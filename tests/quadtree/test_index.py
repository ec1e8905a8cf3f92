import pickle
from pathlib import Path

import cv2
import numpy as np
import pytest

import pictures
from knnrs import IndexFileError, QuadtreeIndex, UnreadableImageError, draw_quadtree_splits
from knnrs.images.lab import square_thumbnail, to_lab
from knnrs.quadtree.signature import mosaics

SCENES = [pictures.scene(seed) for seed in range(40)]


@pytest.fixture(scope="module")
def index():
    return QuadtreeIndex(SCENES)


def test_adding_in_steps_equals_adding_at_once(index):
    grown = QuadtreeIndex()
    assert [grown.add([scene]).tolist() for scene in SCENES[:10]] == [[number] for number in range(10)]
    assert grown.add(np.stack(SCENES[10:])).tolist() == list(range(10, 40))
    assert grown.add([]).size == 0
    np.testing.assert_array_equal(grown.signatures, index.signatures)


def test_an_unreadable_picture_adds_nothing():
    index = QuadtreeIndex(SCENES[:1])
    with pytest.raises(UnreadableImageError):
        index.add([SCENES[1], b"no picture"])
    assert len(index) == 1


@pytest.mark.parametrize(
    "single", [SCENES[0], SCENES[0][..., 0], "photo.jpg", pictures.encode(SCENES[0])], ids=type
)
def test_a_single_picture_is_not_taken_for_many(single):
    with pytest.raises(TypeError, match="in a list"):
        QuadtreeIndex(single)


@pytest.mark.parametrize("count", [0, 5])
def test_a_saved_or_pickled_index_keeps_its_settings_and_can_grow(tmp_path, count):
    index = QuadtreeIndex(
        SCENES[:count], depth=3, steps=(3, 3, 12), weights=np.array([1, 5, 2]), wrap_hue=False
    )
    index.save(tmp_path / "layouts")
    for again in QuadtreeIndex.load(tmp_path / "layouts"), pickle.loads(pickle.dumps(index)):
        assert again.settings == index.settings
        np.testing.assert_array_equal(again.similarities(SCENES[2]), index.similarities(SCENES[2]))
        assert len(again.search(SCENES[2]).indices) == count
        again.add(SCENES[-1:])
        assert again.search(SCENES[-1], 1).records() == [{"index": count, "score": 1}]


def test_an_index_saved_by_the_first_release_still_finds_its_pictures():
    fixtures = Path(__file__).parents[1] / "fixtures"
    index = QuadtreeIndex.load(fixtures / "quadtree-1.knnrs")
    for number, name in enumerate(["a.jpg", "b.jpg"]):
        scores, indices = index.search(fixtures / "store-1" / "photos" / name)
        assert indices[0] == number
        assert scores[0] > 0.9


def test_a_damaged_file_is_refused(index, tmp_path):
    path = tmp_path / "layouts"
    index.save(path)
    assert path.stat().st_size < 1500 * len(index)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(IndexFileError):
        QuadtreeIndex.load(path)


@pytest.mark.parametrize(
    "edit",
    [
        lambda image: cv2.warpAffine(image, np.float32([[1, 0, 30], [0, 1, 15]]), (320, 240)),
        lambda image: pictures.crop(image, 1 / 1.15**2),
        lambda image: cv2.convertScaleAbs(image, alpha=1.3),
        lambda image: cv2.convertScaleAbs(image, alpha=0.7),
    ],
    ids=["shifted", "zoomed", "brighter", "darker"],
)
def test_the_source_of_an_edited_picture_comes_first(index, edit):
    assert [index.search(edit(scene), 1).indices[0] for scene in SCENES[:10]] == list(range(10))


def test_blank_margins_around_the_query_are_passed_over(index):
    framed = np.pad(SCENES[7], ((40, 40), (90, 10), (0, 0)), constant_values=255)
    scores, indices = index.search(pictures.encode(framed), 40)
    assert indices[0] == 7
    assert scores[0] > 0.75 > index.similarities(framed)[7]
    assert len(set(indices)) == 40


def test_search_gives_descending_scores_for_as_many_as_there_are(index):
    scores, indices = index.search(SCENES[3], 100)
    assert (indices[0], scores[0]) == (3, 1)
    assert sorted(indices) == list(range(len(index)))
    assert (np.diff(scores) <= 0).all()
    assert scores[-1] >= 0


def test_flat_pictures_are_ranked_by_colour_even_beyond_the_shortlist():
    greys = [np.full((4, 4), level, np.uint8) for level in range(200)]
    blues = [np.full((4, 4, 3), (0, 0, level), np.uint8) for level in (150, 255)]
    index = QuadtreeIndex(greys + blues)
    assert index.search(np.full((8, 8, 3), (5, 5, 240), np.uint8), 2).indices.tolist() == [201, 200]


def test_a_signature_holds_a_mosaic_of_the_picture():
    index = QuadtreeIndex(SCENES[:2], min_chroma=0)
    expected = cv2.resize(to_lab(square_thumbnail(SCENES[1])), (16, 16), interpolation=cv2.INTER_AREA)
    rebuilt = np.moveaxis(mosaics(index.signatures, index.settings), 0, -1)[16:]
    assert np.abs(rebuilt - expected).max() < 3


def test_the_drawing_shows_where_the_query_was_split():
    def corner_at(x, y):
        image = np.zeros((256, 256, 3), np.uint8)
        image[:y, :x], image[y:, x:] = (0, 200, 0), (0, 0, 200)
        return image

    figure = np.asarray(draw_quadtree_splits(corner_at(64, 160), corner_at(128, 128), levels=1))
    red = figure[..., 0] > 200
    for panel, (x, y) in [(red[:, :640], (160, 400)), (red[:, -640:], (320, 320))]:
        assert np.flatnonzero(panel.all(axis=0)).mean() == pytest.approx(x, abs=1)
        assert np.flatnonzero(panel.all(axis=1)).mean() == pytest.approx(y, abs=1)
