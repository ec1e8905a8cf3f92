"""A collection takes arguments in the forms that people have them in."""

import copy
import pickle

import pytest

import pictures
from knnrs import Collection


def test_one_array_is_not_taken_for_many_pictures(library):
    with pytest.raises(TypeError, match="use search for one"):
        library.open().search_many(pictures.scene(0), by="toys")


def test_an_open_file_can_be_the_query_twice(library):
    paths = library.fill(2)
    with paths[1].open("rb") as file:
        assert [library.open().search(file, by="toys")[0].path for _ in range(2)] == [paths[1]] * 2


def test_a_path_can_be_excluded(library):
    kept = library.fill(1)
    library.fill(1, start=1, below="drafts")
    assert library.open(exclude=library.folder / "drafts").paths == kept


@pytest.mark.parametrize("by", ["content", "color", "layout"])
def test_a_collection_that_has_been_searched_pickles_and_copies(tmp_path, by):
    paths = pictures.fill(tmp_path, 3, size=(96, 72))
    photos = Collection.open(tmp_path, features=by, exclude="002.jpg")
    expected = photos.search(paths[2], by=by)
    for clone in (pickle.loads(pickle.dumps(photos)), copy.copy(photos), copy.deepcopy(photos)):
        assert clone.search(paths[2], by=by) == expected
