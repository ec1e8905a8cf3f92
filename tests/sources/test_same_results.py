"""Every kind of source gives what a folder gives."""

import multiprocessing
import random
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest

import knnrs
from archives import pack
from knnrs import Collection
from knnrs.report.thumbnails import thumbnails


def pairs_by_row(collection, **options):
    row = {path: number for number, path in enumerate(collection.paths)}
    return [(row[pair.path], row[pair.other], pair.kind) for pair in collection.pairs(**options)]


@pytest.fixture(scope="module")
def expected(related, tmp_path_factory):
    pairs = pairs_by_row(Collection.open(pack(tmp_path_factory.mktemp("same") / "folder", related)))
    assert pairs == [(0, 4, "identical"), (1, 5, "copy"), (2, 6, "edited"), (3, 7, "similar")]
    return pairs


def test_an_archive(archive_name, related, expected, tmp_path):
    photos = Collection.open(pack(tmp_path / archive_name, related), store=tmp_path / "stores")
    assert pairs_by_row(photos) == expected
    names = [str(row) for row in range(8)] if archive_name.endswith("parquet") else related
    assert photos.paths == [tmp_path / archive_name / name for name in names]
    assert list(photos.labels.values()) == ["cat"] * 4 + ["dog"] * 4
    assert photos.search(photos.paths[6])[0].path == photos.paths[6]
    assert photos.search(photos.paths[6], by="color")[0].path == photos.paths[6]
    assert knnrs.compare(str(photos.paths[1]), photos.paths[5]).kind == "copy"


def test_arrays(related, expected):
    assert pairs_by_row(Collection.from_images(map(knnrs.read_image, related.values()))) == expected


def test_a_list_of_files_and_members(related, expected, tmp_path):
    pack(tmp_path / "a", related)
    pack(tmp_path / "b.zip", related)
    rows = [f"{'a' if name.startswith('cat') else 'b.zip'}/{name}" for name in related]
    (tmp_path / "list.csv").write_text("\n".join(["path", *rows]))
    assert pairs_by_row(Collection.open(tmp_path / "list.csv")) == expected


def test_shards_on_other_processes(related, expected, tmp_path, monkeypatch):
    files = list(related.items())
    pack(tmp_path / "shards/0.tgz", files[:3])
    pack(tmp_path / "shards/1.zip", files[3:])
    monkeypatch.setattr("knnrs.parallel._LOOK_AHEAD_BYTES", 200_000)
    monkeypatch.setattr("knnrs.store.reading.decode_file", None)  # Only the worker can decode.
    monkeypatch.setattr("knnrs.dedup.verifier.match_pair", None)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        shards = Collection.open(tmp_path / "shards", store=tmp_path / "stores", executor=pool)
        assert pairs_by_row(shards, executor=pool) == expected
        assert (
            pairs_by_row(Collection.from_images(related.values(), executor=pool), executor=pool) == expected
        )


def test_a_compressed_archive_is_passed_over_a_few_times_in_all(related, tmp_path, passes):
    photos = Collection.open(pack(tmp_path / "a.tar.gz", related), store=tmp_path / "stores")
    assert len(passes) == 1
    photos.pairs()
    assert len(passes) == 2
    assert all(thumbnails(reversed(photos.paths)).values())
    assert len(passes) == 3


def test_members_read_in_any_order_take_few_passes(archive_name, small, library, passes):
    options = {"rows_a_group": 5} if archive_name.endswith("parquet") else {}
    archive = pack(library.folder / archive_name, {f"{n:02}.jpg": x for n, x in enumerate(small)}, **options)
    members = list(zip(library.open(archive).paths, small, strict=True))
    for path, data in random.Random(0).choices(members, k=60):
        np.testing.assert_array_equal(knnrs.read_image(path), knnrs.read_image(data))
    assert len(passes) <= (5 if archive_name.endswith("gz") else 2)
    with pytest.raises(FileNotFoundError, match="no such member"):
        knnrs.read_image(archive / "other.jpg")
    assert knnrs.read_image(members[0][0]).shape == (72, 96, 3)
