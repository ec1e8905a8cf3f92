import json
import shutil
from collections import Counter

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.model_selection import GroupKFold

import pictures
from knnrs import Collection, split
from knnrs.cli import main
from knnrs.datasets import cross_join
from knnrs.datasets.groups import KINDS, items_of
from knnrs.datasets.stratified import stratified_groups
from knnrs.dedup.candidates import likely_pairs


@pytest.fixture(scope="module")
def collection(tmp_path_factory):
    """Two classes of ten. Four pictures of the first have a relative in the second."""
    folder = tmp_path_factory.mktemp("data").resolve()
    first = pictures.fill(folder / "a", 10, size=(160, 120))
    pictures.fill(folder / "b", 6, start=10, size=(160, 120))
    scenes = [pictures.scene(seed, (160, 120)) for seed in range(4)]
    shutil.copy(first[0], folder / "b")
    pictures.save(folder / "b/001.jpg", scenes[1], quality=60)
    pictures.save(folder / "b/002.jpg", pictures.crop(scenes[2], 0.7))
    pictures.save(folder / "b/003.jpg", pictures.view(scenes[3], 1))
    return Collection.open(folder)


def parted(rows):
    return [name for name, count in Counter(name for name, _ in sides(rows)).items() if count > 1]


def sides(rows):
    return {(row.path.name, row.split) for row in rows}


def test_related_pictures_share_a_group(collection):
    groups = collection.groups()
    assert groups.tolist() == [*range(10), *range(4), *range(10, 16)]
    assert len(list(GroupKFold(4).split(collection.paths, groups=groups))) == 4
    assert collection.groups("identical,copy")[10:14].tolist() == [0, 1, 10, 11]


def test_a_split_is_stratified_and_seeded_and_parts_no_pair(collection):
    splits = [split(collection, test=0.3, seed=seed) for seed in (0, 0, 1)]
    assert splits[0] == splits[1] != splits[2]
    for rows in splits:
        assert Counter(row.label for row in rows if row.split == "test") == {"a": 3, "b": 3}
        assert parted(rows) == []


def test_pairs_that_only_a_join_of_the_sides_finds_are_not_parted(collection, monkeypatch):
    monkeypatch.setattr("knnrs.datasets.groups.likely_pairs", lambda *arguments: {})
    assert len(set(collection.groups())) == 19
    assert [parted(split(collection, test=0.5, seed=seed)) for seed in range(2)] == [[], []]


def test_the_sides_have_the_candidates_that_folders_of_them_would(collection, tmp_path, monkeypatch):
    monkeypatch.setattr(cross_join, "verified", lambda snapshot, candidates, executor: candidates)
    snapshot, paths = collection.snapshot(*KINDS), collection.paths
    in_test = np.isin(np.arange(len(snapshot)), items_of(snapshot, paths[11:]))
    for side, members in ("train", paths[:10]), ("test", paths[11:]):
        (tmp_path / side).mkdir()
        for path in members:
            shutil.copy(path, tmp_path / side)
    test, train = (Collection.open(tmp_path / side).snapshot(*KINDS) for side in ("test", "train"))
    expected = sorted(likely_pairs(test, train, None).values())
    assert sorted(cross_join.pairs_across(snapshot, in_test, None).values()) == expected != []


def test_the_command_prints_a_row_for_each_picture(collection):
    result = CliRunner().invoke(main, ["split", str(collection.folders[0]), "--seed", "3", "--json"])
    assert json.loads(result.stdout) == split(collection, seed=3).records()
    assert list(json.loads(result.stdout)[0]) == ["path", "label", "group", "split"]
    assert "16 train and 4 test (20.0%), from 16 groups" in result.stderr


def test_classes_of_one_picture_are_split_without_strata(collection, caplog):
    assert sum(row.split == "test" for row in split(collection, range(20))) == 4
    assert "not stratified" in caplog.text


def test_what_cannot_be_split_is_explained(collection):
    image = pictures.scene(0, (64, 48))
    with pytest.raises(ValueError, match="the largest holds 5 of the 5"):
        split(Collection.from_images([image] * 5))
    with pytest.raises(ValueError, match="at least two"):
        split(Collection.from_images([image]))
    with pytest.raises(ValueError, match="between 0 and 1"):
        split(collection, test=20)
    with pytest.raises(TypeError, match=r"Collection\.open"):
        split("folder")


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_many_classes_each_give_their_share_and_keep_a_training_picture(share):
    rng = np.random.default_rng(0)
    classes = np.repeat(np.arange(1000), rng.integers(1, 60, 1000))
    groups = np.cumsum(rng.random(len(classes)) < 0.8)
    in_test = stratified_groups(classes, groups, rng.permutation(len(classes)), share)
    assert not set(groups[in_test]) & set(groups[~in_test])
    assert len(set(classes[~in_test])) == 1000
    assert np.abs(np.bincount(classes, in_test) - share * np.bincount(classes)).mean() < 0.6
    assert in_test.mean() == pytest.approx(share, abs=0.01)
