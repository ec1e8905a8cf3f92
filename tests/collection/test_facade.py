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
