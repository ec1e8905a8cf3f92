"""The committed stores were written in formats 1 and 2. Every release must open them: never write them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import pictures
import toy_features
from knnrs import Changes, Collection
from knnrs.features.compact_sift import SIFT, widen
from knnrs.features.registry import kinds_to_compute
from knnrs.store import migration
from knnrs.store.directory import Store
from knnrs.store.segments import key_of
from knnrs.vectors import knn

FIXTURES = Path(__file__).parents[1] / "fixtures"
KINDS = ["sift", "color", "quadtree"]
only_format_1 = pytest.mark.parametrize("store", [1], indirect=True)


@pytest.fixture(params=[1, 2])
def store(tmp_path, request):
    photos = shutil.copytree(FIXTURES / "store-1" / "photos", tmp_path.resolve() / "photos")
    store = Store.of(photos, tmp_path / "stores")
    shutil.copytree(FIXTURES / f"store-{request.param}" / "photos.knnrs", store.directory)
    return store


def opened(store, **options):
    return Collection.open(store.root, store=store.directory.parent, **options)


def sift_keys(store):
    return {key_of(path.name) for path in store.segments.glob("sift-*")}


def assert_answers(photos):
    for by in ("content", "color", "layout"):
        assert photos.search(pictures.scene(1, (128, 96)), by=by)[0].path.name == "b.jpg"
    # Without its colours, only the descriptors can find it.
    assert photos.search(pictures.crop(pictures.scene(1, (128, 96)), 0.7)[..., 1])[0].path.name == "b.jpg"


def test_it_opens_as_it_is(store):
    segments = len(list(store.segments.iterdir()))
    photos = opened(store, update=False)
    assert photos.paths == [store.root / name for name in ("a.jpg", "b.jpg", "trip/c.jpg", "trip/copy.jpg")]
    assert [skipped.path.name for skipped in photos.skipped] == ["cut.jpg"]
    assert photos.snapshot().widths.tolist() == [128] * 3
    assert len(store.open_segments(verify=True)) == segments


def test_it_answers_and_only_features_of_changed_settings_are_computed_again(store, monkeypatch):
    decoded = toy_features.install(monkeypatch)
    still_current = all(any(store.segments.glob(f"{kind.key}.*")) for kind in kinds_to_compute(KINDS))
    photos = opened(store, features=KINDS, update=False)
    assert photos.update() == Changes()
    assert len([name for name in decoded if not name.endswith("cut.jpg")]) == (0 if still_current else 3)
    assert sift_keys(store) == {SIFT.key}
    assert_answers(photos)


def test_its_catalogue_gets_checksums(store, caplog):
    expected = opened(store).paths
    store.catalogue_path.write_bytes(store.catalogue_path.read_bytes().replace(b"b.jpg", b"c.jpg"))
    assert opened(store, update=False).paths == expected
    assert "is damaged" in caplog.text


def test_it_answers_with_its_drive_unmounted(store, tmp_path):
    store.root.rename(tmp_path / "away")
    assert_answers(opened(store, update=False))


@only_format_1
def test_converted_features_give_way_when_the_pictures_are_back(store, tmp_path):
    store.root.rename(tmp_path / "away")
    assert_answers(opened(store, update=False))
    assert sift_keys(store) == {SIFT.converted_key}
    (tmp_path / "away").rename(store.root)
    query = pictures.view(pictures.scene(1, (128, 96)), 0)
    assert opened(store).search(query) == Collection.open(store.root, store=tmp_path / "fresh").search(query)
    assert sift_keys(store) == {SIFT.key}


@only_format_1
def test_pictures_that_were_not_read_again_keep_their_features(store, tmp_path):
    opened(store, exclude="b.jpg")
    store.root.rename(tmp_path / "away")
    assert_answers(opened(store, update=False))


@only_format_1
def test_a_conversion_that_fails_loses_nothing(store, tmp_path, monkeypatch):
    def interrupted(*arguments):
        raise KeyboardInterrupt

    store.root.rename(tmp_path / "away")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(migration, "write_segment", interrupted)
        opened(store, update=False).snapshot("sift")
    assert_answers(opened(store, update=False))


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
    stored, computed = (widen(each.features("sift").get(0, "codes")) for each in (old, new))
    assert np.median(knn(stored, queries=computed, k=1).distances) < 10
