"""What algorithms see of a collection, and what a search gives back."""

import hashlib
import io
import pickle
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import pictures
import toy_features
from knnrs import UnreadableImageError, read_image
from knnrs.retrieval.rankers import best_items


@pytest.fixture
def two_folders(library):
    """Twenty pictures in several segments, one of them in both folders."""
    paths = library.fill(3, below="a")
    library.open(library.folder / "a")
    paths += library.fill(9, start=3, below="a") + library.fill(8, start=12, below="b")
    shutil.copy(paths[0], library.folder / "b" / "copy.jpg")
    return library.open([library.folder / "a", library.folder / "b"]), paths


def test_items_are_the_distinct_contents_in_hash_order(two_folders):
    photos, paths = two_folders
    snapshot = photos.snapshot("toy")
    by_digest = {hashlib.sha256(path.read_bytes()).hexdigest(): path for path in paths}
    ordered = [by_digest[digest] for digest in sorted(by_digest)]
    assert [snapshot.digest(item) for item in range(len(snapshot))] == sorted(by_digest)
    assert [snapshot.paths(item)[0] for item in range(20)] == ordered
    assert [path.name for item in snapshot.copied() for path in snapshot.paths(item)] == [
        "000.jpg",
        "copy.jpg",
    ]
    assert snapshot.sizes.tolist() == [path.stat().st_size for path in ordered]
    assert {*zip(snapshot.widths, snapshot.heights, snapshot.frames, strict=True)} == {(96, 72, 1)}
    assert snapshot.find(np.vstack([snapshot.digests[[7, 2]], np.zeros((1, 32), np.uint8)])).tolist() == [
        7,
        2,
        -1,
    ]
    assert pickle.loads(pickle.dumps(snapshot)).fingerprint == snapshot.fingerprint


@pytest.mark.parametrize("name", ["small", "bright"])
@pytest.mark.parametrize(
    ("items", "limit"), [(None, None), (None, 3), ([19, 0, 0, 7], None), ([4], 50), ([], None)]
)
def test_stacked_features_equal_those_of_each_picture(two_folders, name, items, limit):
    snapshot = two_folders[0].snapshot("toy")
    each = [
        toy_features.describe(read_image(snapshot.paths(item)[0], max_pixels=3000))[name]
        for item in range(20)
    ]
    chosen = [each[item][:limit] for item in (range(20) if items is None else items)]
    features = snapshot.features("toy")
    assert np.array_equal(features.stacked(name, items, limit), np.concatenate([each[0][:0], *chosen]))
    assert features.counts(name).tolist() == [len(rows) for rows in each]
    assert np.array_equal(features[5][name], each[5])


def test_a_cached_index_is_built_once_and_is_handed_its_predecessor(library):
    history = []

    def build(directory, previous):
        history.append(previous and (previous / "count").read_text())
        (directory / "count").write_text(str(len(history)))

    def load(**options):
        snapshot = library.open(**options).snapshot("toy")
        return snapshot.cached_index(
            "counter-1", ["toy"], build, lambda directory: (directory / "count").read_text()
        )

    library.fill(2)
    assert (load(), load(), load(exclude="000.jpg"), load()) == ("1", "1", "2", "1")
    library.fill(1, start=2)
    assert load() == "3"
    assert history == [None, None, "1"]


def test_every_kind_of_source_finds_the_picture(library):
    path = library.fill(4)[2]
    sources = [path, str(path), path.read_bytes(), io.BytesIO(path.read_bytes()), read_image(path)]
    with Image.open(path) as image:
        found = library.open().search_many(iter([*sources, image]), k=99, by="toys")
    assert all(matches == found[0] for matches in found)
    assert (found[0][0], len(found[0])) == ((path, 1.0), 4)
    assert found.records()[0] == {"query": str(path), "rank": 1, "path": str(path), "score": 1.0}
    assert found.records()[-1]["query"] == 5


def test_a_query_finds_itself_among_ties(library):
    paths = [library.folder / f"{number}.jpg" for number in range(6)]
    for path in paths:
        pictures.save(path, pictures.scene(1, (64, 48)), comment=path.name)
    assert [found[0].path for found in library.open().search_many(paths, k=1, by="toys")] == paths


def test_bad_arguments_are_named(library):
    (path,) = library.fill(1)
    photos = library.open()
    with pytest.raises(ValueError, match="k must be"):
        photos.search(path, k=0)
    with pytest.raises(ValueError, match="by is one of"):
        photos.search(path, by="smell")
    with pytest.raises(ValueError, match="features are among"):
        library.open(features=["smell"])
    with pytest.raises(TypeError, match="use search"):
        photos.search_many(path)
    with pytest.raises(TypeError, match="another collection"):
        photos.pairs(against=library.folder)
    with pytest.raises(UnreadableImageError):
        photos.search(b"no picture", by="toys")


@given(st.lists(st.integers(0, 5), min_size=1, max_size=30), st.integers(1, 40))
def test_best_items_is_a_stable_sort(scores, k):
    items, best = best_items(np.array(scores) / 5, k)
    assert items.tolist() == sorted(range(len(scores)), key=lambda item: -scores[item])[:k]
    assert best.tolist() == [scores[item] / 5 for item in items]
