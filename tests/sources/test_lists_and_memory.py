"""Lists of paths, and images in memory."""

import gc
import io
import pickle
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import knnrs
import pictures
from archives import pack
from knnrs import Collection, evaluate
from knnrs.report.pairs import leaks_context
from knnrs.results import Changes


def test_a_list_with_gaps(small, library):
    first, second, _ = library.fill(3, start=20)
    archive = pack(library.folder / "a.zip", {"x.jpg": small[0], "y.jpg": small[1]})
    table = library.folder / "list.csv"
    table.write_text(f"path;label\n020.jpg;cat\n{second};\ngone.jpg;cat\na.zip/x.jpg;dog\na.zip/z.jpg;dog")
    photos = library.open(table)
    assert photos.paths == [first, second, archive / "x.jpg"]
    assert photos.labels == {first: "cat", archive / "x.jpg": "dog"}
    assert [path.name for path, _ in photos.skipped] == ["z.jpg", "gone.jpg"]
    table.write_text("021.jpg\na.zip/y.jpg\n")
    assert (photos.update(), photos.skipped) == (Changes(added=1, removed=2), [])
    assert photos.paths == [second, archive / "y.jpg"]


def test_one_file_in_two_lists_has_leaked(tmp_path):
    pictures.fill(tmp_path, 3, size=(96, 72))
    (tmp_path / "test.csv").write_text("000.jpg\n001.jpg")
    (tmp_path / "train.csv").write_text("001.jpg\n002.jpg")
    [pair] = Collection.open(tmp_path / "test.csv").pairs(Collection.open(tmp_path / "train.csv"))
    assert (pair.path.name, pair.other.name, pair.kind) == ("001.jpg", "001.jpg", "identical")


@pytest.mark.parametrize("read", [Collection.open, evaluate.read_label_csv])
def test_a_large_file_that_is_no_list_is_refused_unread(read, tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(1 << 28)
    tracemalloc.start()
    with pytest.raises(ValueError, match="needs a header row"):
        read(tmp_path / "big.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1 << 24


def test_rows_keep_their_order_though_a_buffer_is_reused(library):
    def frames():
        buffer = np.empty((72, 96, 3), np.uint8)
        for seed in range(12):
            buffer[:] = pictures.scene(seed, (96, 72))
            yield buffer

    photos = Collection.from_images(frames(), features="toys")
    assert photos.paths == [Path(str(row)) for row in range(12)]
    found = photos.search_many(photos.paths, k=1, by="toys").records()
    assert [(row["query"], row["path"]) for row in found] == [(str(row), str(row)) for row in range(12)]
    assert pickle.loads(pickle.dumps(photos)).paths == photos.paths


def test_a_data_set_of_anything_that_can_be_read(small, library):
    class DataSet:
        def __len__(self):
            return 5

        def __getitem__(self, row):
            cut = Image.open(io.BytesIO(small[2][:900]))
            return [Image.open(io.BytesIO(small[0])), small[1], cut, b"text", library.fill(1, 20)[0]][row]

    names = ["dog/z 1%.jpg", "cat/写真", "cut", "text", 7]
    photos = Collection.from_images(DataSet(), names, features="toys")
    assert photos.labels == {Path(names[0]): "dog", Path(names[1]): "cat"} and photos.paths[2] == Path("7")
    assert [str(path) for path, _ in photos.skipped] == ["cut", "text"]
    assert photos.update() == Changes() and len(photos.skipped) == 2


def test_equal_row_numbers_in_two_collections_are_two_pictures(related, tmp_path, monkeypatch):
    monkeypatch.chdir(pack(tmp_path, {"0": b"a file of the same name", "1": b""}))
    cats, dogs = list(related.values())[:3], list(related.values())[4:7]
    pairs = Collection.from_images(cats).pairs(Collection.from_images(dogs))
    gc.collect()
    assert [(row["path"], row["other"]) for row in pairs.records()] == [("0", "0"), ("1", "1"), ("2", "2")]
    assert knnrs.read_image(pairs[2].other).shape == (120, 160, 3) and pairs[2].comparison.draw().any()
    assert sum(isinstance(each["thumbnail"], str) for each in leaks_context(pairs)["previews"]) == 5
    copies = pairs[0].path.absolute().parents[1]
    assert copies.is_dir()
    del pairs
    gc.collect()
    assert not copies.exists()


@pytest.mark.parametrize(
    ("images", "names", "message"),
    [
        (np.zeros((8, 8, 3)), None, "several images"),
        ("photos", None, "Collection.open"),
        ([(np.zeros((8, 8)), "cat")], None, "image 0: .* not tuple"),
        (np.zeros((2, 8, 8)), ["a"], "more images"),
        (np.zeros((2, 8, 8)), ["a", "b", "c"], "3 names for 2 images"),
        (np.zeros((2, 8, 8)), ["a", "./a"], "repeated"),
    ],
)
def test_mistakes_are_named(images, names, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Collection.from_images(images, names)
