"""How the inverted file follows a changing folder."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pictures
from knnrs import Collection, Sift, knn
from knnrs.features.compact_sift import compress, widen
from knnrs.retrieval import hamming_embedding
from knnrs.retrieval import inverted_file as module
from knnrs.retrieval.hamming_embedding import HammingEmbedding
from knnrs.retrieval.inverted_file import inverted_file

SIZE = (160, 120)


@pytest.fixture
def photos(tmp_path):
    pictures.fill(tmp_path / "photos", 24, size=SIZE)
    return Collection.open(tmp_path / "photos", store=tmp_path / "stores")


def index_of(photos):
    return inverted_file(photos.snapshot("sift"))


def part_sizes(photos):
    return [len(part.labels) for part in index_of(photos).parts]


def best_voted(photos, seed):
    """The name of the picture that the index alone finds for another view of this scene."""
    descriptors = widen(compress(Sift()(pictures.view(pictures.scene(seed, SIZE), 0)).descriptors))
    votes, _ = index_of(photos).vote([descriptors], mirrored_points=0, probes=3, neighbors=8)
    return photos.snapshot("sift").paths(votes.labels[votes.scores.argmax()])[0].name


def test_a_new_picture_is_encoded_alone(photos, monkeypatch):
    monkeypatch.delattr(HammingEmbedding, "train")
    for seed, sizes in (24, [24, 1]), (25, [24, 2]):
        pictures.fill(photos.folders[0], 1, start=seed, size=SIZE)
        photos.update()
        assert part_sizes(photos) == sizes
    assert [best_voted(photos, seed) for seed in (3, 24, 25)] == ["003.jpg", "024.jpg", "025.jpg"]


def test_removed_pictures_leave_at_once_and_free_their_space_later(photos):
    paths = photos.paths
    paths[0].unlink()
    photos.update()
    assert part_sizes(photos) == [24]
    assert len(photos.search(pictures.scene(0, SIZE), k=24)) == 23
    assert [best_voted(photos, seed) for seed in range(1, 24)] == [path.name for path in paths[1:]]
    for path in paths[1:8]:
        path.unlink()
    photos.update()
    assert part_sizes(photos) == [16]


def test_a_grown_folder_answers_as_one_indexed_in_one_go(photos, tmp_path):
    cells = len(index_of(photos).embedding.centres)
    pictures.fill(photos.folders[0], 30, start=24, size=SIZE)
    photos.update()
    assert len(index_of(photos).embedding.centres) > cells
    query = pictures.view(pictures.scene(30, SIZE), 0)
    assert photos.search(query) == Collection.open(photos.folders, store=tmp_path / "fresh").search(query)


@pytest.mark.parametrize(("cells", "depth"), [(1, 2), (2, 2), (40, 2), (200, 3)])
def test_the_tree_leads_a_row_to_a_centre_near_it(cells, depth, monkeypatch):
    monkeypatch.setattr(hamming_embedding, "_MOST_BRANCHES", 8)
    sample = widen(compress(np.vstack([Sift()(pictures.scene(seed)).descriptors for seed in range(4)])))
    tree = HammingEmbedding.train(sample, cells)
    assert (len(tree.levels), len(tree.centres)) == (depth, pytest.approx(cells, rel=0.1))
    found, codes = tree.encode(sample, 3)
    assert np.mean(found[:, 0] == knn(tree.centres, queries=sample, k=1).indices[:, 0]) > 0.9
    np.testing.assert_array_equal(np.unpackbits(codes[:, 0], axis=1), sample > tree.centres[found[:, 0]])


def test_a_large_folder_is_split_into_parts(photos, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_PART_PICTURES", 10)
    split = Collection.open(photos.folders, store=tmp_path / "fresh")
    assert part_sizes(split) == [8, 8, 8]
    assert [best_voted(split, seed) for seed in range(24)] == [path.name for path in split.paths]


@pytest.mark.parametrize("name", ["0.codes", "0.image_ids", "codebook", "manifest", "isolation"])
def test_a_damaged_file_is_built_again(photos, tmp_path, name):
    query = pictures.scene(5, SIZE)
    expected = photos.search(query)
    (path,) = (tmp_path / "stores").rglob(name)
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 4 : len(damaged) // 2] = bytes([85]) * (len(damaged) // 2 - len(damaged) // 4)
    path.unlink()
    path.write_bytes(damaged)
    assert Collection.open(photos.folders, store=tmp_path / "stores").search(query) == expected


@given(st.lists(st.integers(1, 3000), min_size=1, max_size=200))
def test_parts_stay_few_and_pictures_are_seldom_encoded_again(additions):
    parts, encoded = [], 0
    for total in np.cumsum(additions):
        parts = [parts[number] for number in module._parts_to_keep(parts, total)]
        parts.append(np.zeros(total - sum(map(len, parts)), np.int64))
        encoded += len(parts[-1])
        assert len(parts) <= 6 + total // 12_500
    assert encoded <= 25 * total
