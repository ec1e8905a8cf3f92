"""The committed store was written in format 1. Every release must open it: never write it anew."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import pictures
import toy_features
from knnrs import Changes, Collection
from knnrs.features.registry import kinds_to_compute
from knnrs.store.directory import Store

FIXTURE = Path(__file__).parents[1] / "fixtures" / "store-1"
KINDS = ["sift", "color", "quadtree"]


@pytest.fixture
def store(tmp_path):
    store = Store.of(shutil.copytree(FIXTURE / "photos", tmp_path.resolve() / "photos"), tmp_path / "stores")
    shutil.copytree(FIXTURE / "photos.knnrs", store.directory)
    return store


def test_it_opens_as_it_is(store):
    photos = Collection.open(store.root, store=store.directory.parent, update=False)
    assert photos.paths == [store.root / name for name in ("a.jpg", "b.jpg", "trip/c.jpg", "trip/copy.jpg")]
    assert [skipped.path.name for skipped in photos.skipped] == ["cut.jpg"]
    assert photos.snapshot().widths.tolist() == [128] * 3
    assert len(store.open_segments(verify=True)) == len(list((FIXTURE / "photos.knnrs/segments").iterdir()))


def test_it_answers_and_only_features_of_changed_settings_are_computed_again(store, monkeypatch):
    decoded = toy_features.install(monkeypatch)
    still_current = all(any(store.segments.glob(f"{kind.key}.*")) for kind in kinds_to_compute(KINDS))
    photos = Collection.open(store.root, store=store.directory.parent, features=KINDS, update=False)
    assert photos.update() == Changes()
    assert len([name for name in decoded if not name.endswith("cut.jpg")]) == (0 if still_current else 3)
    for by in ("content", "color", "layout"):
        assert photos.search(pictures.scene(1, (128, 96)), by=by)[0].path.name == "b.jpg"


def test_unchanged_settings_still_mean_the_same_features(store, tmp_path):
    old, new = (
        Collection.open(store.root, store=home, features=KINDS).snapshot(*KINDS)
        for home in (store.directory.parent, tmp_path / "fresh")
    )
    for kind in KINDS:
        stored, computed = old.features(kind)[0], new.features(kind)[0]
        assert stored.keys() == computed.keys()
        for name, array in stored.items():
            assert (array.dtype, array.shape[1:]) == (computed[name].dtype, computed[name].shape[1:])
            # Decoders and CPUs differ in the last bit, so only the general level can be held fixed.
            assert np.mean(array) == pytest.approx(np.mean(computed[name]), rel=0.1)
