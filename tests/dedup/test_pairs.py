import shutil
from itertools import combinations, product

import numpy as np
from PIL import Image

import edits
import pictures
from knnrs import Collection
from knnrs.dedup import verifier
from knnrs.matching import descent
from knnrs.matching.verdict import MatchResult


def kinds(pairs):
    return {(pair.path.stem, pair.other.stem): pair.kind for pair in pairs}


def test_leaks_are_many_to_many_and_include_similar_pictures(tmp_path):
    scene = edits.recompressed(Image.fromarray(pictures.scene(1)), 92)
    original = pictures.save(tmp_path / "test/original.jpg", pictures.scene(1))
    pictures.save(tmp_path / "test/half.jpg", edits.resized(scene, 0.5))
    pictures.fill(tmp_path / "test", 2, start=10)
    pictures.fill(tmp_path / "train", 2, start=20)
    shutil.copy(original, tmp_path / "train/twin.jpg")
    pictures.save(tmp_path / "train/crop.jpg", edits.part(scene, 0, 0, 0.7, 1))
    pictures.save(tmp_path / "train/shot.jpg", pictures.view(np.asarray(scene), 1))
    assert kinds(Collection.open(tmp_path / "test").pairs(Collection.open(tmp_path / "train"))) == {
        ("original", "twin"): "identical",
        ("original", "crop"): "edited",
        ("original", "shot"): "similar",
        ("half", "twin"): "copy",
        ("half", "crop"): "edited",
        ("half", "shot"): "similar",
    }


def test_pairs_within_a_collection_come_once_and_read_from_path_to_other(tmp_path):
    scene = Image.open(shutil.copy(pictures.save(tmp_path / "a.jpg", pictures.scene(1)), tmp_path / "c.jpg"))
    pictures.save(tmp_path / "b.jpg", edits.resized(scene, 0.5))
    pairs = Collection.open(tmp_path).pairs()
    assert kinds(pairs) == {("a", "b"): "copy", ("a", "c"): "identical", ("b", "c"): "copy"}
    assert [round(row["scale"], 2) for row in pairs.records()] == [0.5, 1, 2]


def test_every_pair_of_many_copies_is_given(tmp_path):
    scene = Image.open(pictures.save(tmp_path / "train/source.png", pictures.scene(1, (160, 120))))
    names = [str(quality) for quality in range(40, 95)]
    for number, name in enumerate(names):
        copy = edits.resized(scene, 0.75) if number % 3 else scene
        pictures.save(tmp_path / ("test", "train")[number % 2] / f"{name}.jpg", copy, quality=int(name))
    within = Collection.open(tmp_path).pairs()
    assert set(map(frozenset, kinds(within))) == set(map(frozenset, combinations([*names, "source"], 2)))
    across = Collection.open(tmp_path / "test").pairs(Collection.open(tmp_path / "train"))
    assert set(kinds(across)) == set(product(names[::2], [*names[1::2], "source"]))
    for pair in [*within, *across]:
        (first, _), (second, _) = pair.comparison.sizes
        assert pair.kind in ("copy", "edited")
        assert abs(pair.records()[0]["scale"] - second / first) < 0.02


def test_different_masks_are_no_leak(tmp_path):
    for seed in range(12):
        pictures.save(tmp_path / ("test", "train")[seed % 2] / f"{seed}.png", pictures.label_mask(seed))
    assert Collection.open(tmp_path / "test").pairs(Collection.open(tmp_path / "train")) == []


def test_each_frame_of_a_slow_video_is_compared_with_a_bounded_number_of_others(tmp_path, monkeypatch):
    scene, compared = pictures.scene(0, (460, 120)), []
    for number in range(300):
        pictures.save(
            tmp_path / "ab"[number % 2] / f"{number}.jpg",
            scene[:, number // 4 :][:, :160],
            quality=90 + number % 4,
        )
    similar = MatchResult("similar", np.eye(3), np.zeros((0, 2, 2), np.float32), ["moved"] * 2)
    monkeypatch.setattr(verifier, "match_pair", lambda a, b, **options: compared.append(a) or similar)
    pairs = Collection.open(tmp_path / "a").pairs(Collection.open(tmp_path / "b"))
    assert len({pair.path for pair in pairs}) == 150
    assert len(compared) <= 300 * 24


def test_lossless_pictures_that_only_look_alike_are_not_read(tmp_path, monkeypatch):
    icon = np.asarray(Image.fromarray(pictures.scene(1)).resize((32, 32)))
    marked = icon.copy()
    marked[8:14, 8:14] = 255 - marked[8:14, 8:14]
    for name, pixels in {"icon.png": icon, "same.bmp": icon, "marked.png": marked}.items():
        Image.fromarray(pixels).save(tmp_path / name)
    Image.fromarray(icon).save(tmp_path / "lossy.jpg", quality=90)
    tested, reproduce = [], descent.reproduce
    monkeypatch.setattr(descent, "reproduce", lambda *pair: tested.append(pair) or reproduce(*pair))
    found = kinds(Collection.open(tmp_path).pairs())
    assert found["icon", "same"] == found["icon", "lossy"] == "copy"
    assert found.get(("icon", "marked")) != "copy"
    lossless = [pair for pair in tested if all(each.is_plain_lossless for each in pair)]
    assert lossless
    assert all(np.array_equal(a.tiny_image, b.tiny_image) for a, b in lossless)
