"""A store can be forgotten while it is in use."""

import gc
import itertools
import sys

import pytest

import knnrs
from knnrs import StoreError
from other_systems import keep_mapped_files

needs_maps = pytest.mark.skipif(sys.platform != "linux", reason="the stand-in for Windows reads /proc")
LOOKS_AT_THE_STORE = {"stat", "connect", "mkdir", "scandir", "save_arrays"}


def test_a_search_that_loses_its_store_answers_rightly_or_says_so(library):
    (query, *_), errors = library.fill(3), 0
    for step in itertools.count():
        expected = library.open().search(query, by="toys")
        for index in library.files("table"):
            index.unlink()
        steps = itertools.count()

        def forget(frame, event, function, steps=steps, step=step):
            if event == "c_call" and function.__name__ in LOOKS_AT_THE_STORE and next(steps) == step:
                knnrs.forget(library.folder, store=library.home)

        photos = library.open(update=False)
        sys.setprofile(forget)
        try:
            assert photos.search(query, by="toys") == expected
        except OSError:
            errors += 1
        finally:
            sys.setprofile(None)
        if next(steps) <= step:
            break
    assert errors


def test_a_forgotten_store_is_not_taken_for_an_empty_folder(library):
    library.fill(2)
    photos = library.open()
    knnrs.forget(library.folder, store=library.home)
    with pytest.raises(StoreError, match="deleted while it was in use"):
        photos.snapshot("other")
    assert knnrs.list_stores(library.home) == []
    assert sys.platform == "win32" or not list(library.home.iterdir())  # Windows deletes no mapped file.
    assert photos.update().added == 2


@needs_maps
def test_mapped_files_are_deleted_later(library, monkeypatch, caplog):
    keep_mapped_files(monkeypatch)
    library.fill(2)
    photos = library.open()
    assert knnrs.forget(library.folder, store=library.home).pictures == 2
    assert knnrs.list_stores(library.home) == []
    assert "deleted later" in caplog.text
    del photos
    gc.collect()
    library.open(library.fill(1, below="other")[0].parent)
    assert len(list(library.home.iterdir())) == 1


@needs_maps
@pytest.mark.parametrize("how", ["forget", "verify"])
def test_a_store_is_rebuilt_beside_its_mapped_files(library, monkeypatch, how):
    keep_mapped_files(monkeypatch)
    library.fill(3)
    reader = library.open()
    expected, (index,) = library.answers(reader), library.files("table")
    if how == "forget":
        knnrs.forget(library.folder, store=library.home)
    else:
        library.open().update(verify=True)
    assert library.answers(library.open()) == expected
    assert set(library.files("table")) > {index}
    assert knnrs.list_stores(library.home)[0].status == "ready"
