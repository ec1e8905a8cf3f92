"""Saved indexes and arrays: damage is told apart, saving is atomic, and old files still open."""

import os
from pathlib import Path

import numpy as np
import pytest

import knnrs
from knnrs.vectors import load_arrays, save_arrays
from vector_reference import random_rows, structured_rows

FIXTURES = Path(__file__).parents[1] / "fixtures" / "indexes-1"


@pytest.fixture
def saved(tmp_path):
    knnrs.IvfIndex(random_rows(3000, 16)).save(tmp_path / "index")
    return tmp_path / "index"


@pytest.mark.parametrize("kept", [0, 5, 100, 5000, -1])
def test_a_file_cut_short_says_so(saved, kept):
    saved.write_bytes(saved.read_bytes()[:kept])
    with pytest.raises(knnrs.TruncatedFileError, match="index: the file is cut short"):
        knnrs.load_index(saved)


@pytest.mark.parametrize("share", [0, 0.001, 0.2, 0.5, 0.9, 1])
def test_a_changed_file_says_so(saved, share):
    content = bytearray(saved.read_bytes())
    content[int(share * (len(content) - 1))] ^= 1
    saved.write_bytes(content)
    with pytest.raises(knnrs.CorruptFileError, match="damaged"):
        knnrs.load_index(saved)


def test_a_newer_file_says_so(saved):
    content = saved.read_bytes()
    saved.write_bytes(content[:8] + (2).to_bytes(4, "little") + content[12:])
    with pytest.raises(knnrs.NewerVersionError, match="upgrade knnrs"):
        knnrs.load_index(saved)


def test_other_files_and_paths_are_refused(saved, tmp_path):
    with pytest.raises(knnrs.IndexFileError, match="holds a"):
        load_arrays(saved, "model")
    with pytest.raises(FileNotFoundError, match="absent"):
        knnrs.load_index(tmp_path / "absent")
    with pytest.raises(FileNotFoundError, match="absent"):
        knnrs.load_index(saved).save(tmp_path / "absent" / "index")


def test_a_failed_save_leaves_nothing_behind(saved, tmp_path):
    (tmp_path / "folder").mkdir()
    with pytest.raises(OSError, match="folder"):
        knnrs.load_index(saved).save(tmp_path / "folder")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["folder", "index"]


@pytest.mark.skipif(os.name == "nt", reason="Windows has no mode bits and does not replace mapped files")
def test_replacing_a_file_does_not_disturb_its_readers(saved):
    reader = knnrs.load_index(saved, mmap=True)
    knnrs.ExactIndex(random_rows(2, 3)).save(saved)
    assert reader.search(random_rows(3000, 16)[9], 1).indices.item() == 9
    assert saved.stat().st_mode & 0o077 == 0


def test_a_file_copied_over_a_loaded_index_does_not_disturb_it(saved):
    reader = knnrs.load_index(saved)
    saved.write_bytes(b"other")
    assert reader.search(random_rows(3000, 16)[9], 1).indices.item() == 9


@pytest.mark.parametrize("kind", [knnrs.ExactIndex, knnrs.IvfIndex, knnrs.SashIndex])
@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize(("dtype", "most"), [(np.int8, 2.4), (np.float16, 1.7)])
def test_narrow_rows_stay_narrow(kind, metric, dtype, most, tmp_path):
    x = structured_rows(2100, 384, dtype)
    kind(x, metric).save(tmp_path / "index")
    assert (tmp_path / "index").stat().st_size < most * x.nbytes
    stored = knnrs.load_index(tmp_path / "index").get([7, 3])
    assert (stored.dtype, stored.tolist()) == (dtype, x[[7, 3]].tolist())


def test_arrays_come_back_read_only_and_are_verified_where_read(tmp_path):
    path, large = tmp_path / "arrays", random_rows(5000, 16)
    arrays = {
        "large": large,
        "swapped": np.arange(5, dtype=">i2"),
        "none": np.empty((0, 3)),
        "text": np.array(["ä"]),
    }
    save_arrays(path, "test", arrays, {"name": "\udcff"})
    file = load_arrays(path, "test")
    assert (file.meta, file.names) == ({"name": "\udcff"}, list(arrays))
    for name, array in arrays.items():
        np.testing.assert_array_equal(file[name], array)
        assert not file[name].flags.writeable
    (tmp_path / "changed").write_bytes(path.read_bytes().replace(large[4000].tobytes(), large[0].tobytes()))
    changed = load_arrays(tmp_path / "changed", "test")
    np.testing.assert_array_equal(changed.rows("large", 10, 20), large[10:20])
    with pytest.raises(knnrs.CorruptFileError):
        changed.rows("large", 4000, 4001)


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.knnrs")), ids=lambda path: path.stem)
def test_indexes_of_format_1_answer_as_when_they_were_saved(path):
    expected, index = np.load(FIXTURES / "answers.npz"), knnrs.load_index(path)
    np.testing.assert_array_equal(index.ids, expected["ids"])
    found = index.search(expected["queries"], 5, effort=10_000)
    np.testing.assert_array_equal(found.indices, expected[f"{path.stem} indices"])
    np.testing.assert_allclose(found.distances, expected[f"{path.stem} distances"], rtol=1e-6)
    assert index.add(expected["queries"]).min() > expected["ids"].max()
