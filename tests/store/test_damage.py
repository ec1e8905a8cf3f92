"""Nothing is lost to an interruption, a full disk, damage or another process."""

import errno
import itertools
import os
import random
import shutil
import signal
import sqlite3
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

import knnrs
import pictures
import toy_features
from knnrs import Changes, NewerVersionError, StoreError
from knnrs.features.registry import FeatureKind
from knnrs.store import segments, writer

WRITING_CALLS = {
    "executemany",
    "executescript",
    "save_arrays",
    "mkdir",
    "rename",
    "replace",
    "unlink",
    "rmdir",
}


def toy_that_first(action):
    """The toy kind, calling `action(number of the picture)` before each."""
    calls = iter(range(1000))

    def extract(batch):
        action(next(calls))
        return toy_features.toy_kind().extract(batch)

    return FeatureKind("toy", {"version": 1}, 3000, extract)


@pytest.fixture
def one_thread():
    before = knnrs.get_num_threads()
    knnrs.set_num_threads(1)
    yield
    knnrs.set_num_threads(before)


def test_ctrl_c_keeps_the_work_done(library, monkeypatch, one_thread):
    def interrupt(number):
        if number == 4:
            raise KeyboardInterrupt

    library.fill(7)
    monkeypatch.setattr(toy_features, "TOY", toy_that_first(interrupt))
    with pytest.raises(KeyboardInterrupt):
        library.open()
    assert knnrs.list_stores(library.home)[0].status == "unfinished"
    photos = library.open(update=False)
    assert len(photos) == 4
    assert photos.update() == Changes(added=3)
    assert len(library.decoded) == 8


@pytest.mark.parametrize("files_that_fit", range(5))
def test_a_full_disk_leaves_a_store_that_opens_and_resumes(library, monkeypatch, files_that_fit):
    library.fill(5)
    expected = library.answers(library.open(store=library.folder.with_name("undisturbed")))
    room, save_arrays = iter(range(files_that_fit)), segments.save_arrays

    def filling(path, *arguments):
        if next(room, None) is None:
            path.write_bytes(b"the beginning")
            raise OSError(errno.ENOSPC, "No space left on device")
        save_arrays(path, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(segments, "save_arrays", filling)
        patch.setattr(writer, "SEGMENT_BYTES", 1)
        with pytest.raises(StoreError, match="no space left"):
            library.open()
        assert len(library.open(update=False)) == files_that_fit // 2
    assert library.answers(library.open()) == expected
    assert b"the beginning" not in [path.read_bytes() for path in library.files("*.segment")]


def flip_bytes(path):
    content = bytearray(path.read_bytes())
    for position in range(len(content) // 2, len(content), 64):
        content[position] ^= 0xFF
    path.write_bytes(content)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:50])


@pytest.mark.parametrize(
    "damage", [flip_bytes, cut_short, lambda path: path.write_bytes(b""), lambda path: path.unlink()]
)
@pytest.mark.parametrize("pattern", ["toy-*.segment", "facts-*.segment", "table", "catalogue.sqlite"])
def test_damage_is_detected_and_mended(library, pattern, damage):
    library.fill(5)
    expected = library.answers(library.open())
    for path in library.files(pattern):
        damage(path)
    assert library.answers(library.open()) == expected
    if not pattern.endswith(".segment"):
        assert len(library.decoded) == 5


def test_a_flipped_bit_in_the_catalogue_changes_no_answer(library):
    def answers(**options):
        photos = library.open(**options)
        return library.answers(photos), photos.skipped, photos.unopened

    paths = library.fill(4)
    for name in ("empty.jpg", "old.zip"):
        (library.folder / name).touch()
    expected, (catalogue,) = answers(), library.files("catalogue.sqlite")
    start, sound = shutil.copytree(library.home, library.home.with_name("start")), catalogue.read_bytes()
    write_version, user_version = 18, 63
    used = random.Random(0).sample([position for position, byte in enumerate(sound) if byte], 120)
    for position, bit in [(write_version, 1), (user_version, 1), *zip(used, itertools.cycle(range(8)))]:
        shutil.rmtree(library.home)
        shutil.copytree(start, library.home)
        catalogue.write_bytes(sound[:position] + bytes([sound[position] ^ 1 << bit]) + sound[position + 1 :])
        assert answers(update=False) == expected
        (library.folder / "notes.txt").write_text(str(position))
        assert answers() == expected
    assert [library.decoded.count(str(path)) for path in paths] == [1] * 4


def test_verify_finds_damage_that_no_search_has_met(library, caplog):
    library.fill(5)
    library.open()
    (segment,) = library.files("toy-*.segment")
    content = bytearray(segment.read_bytes())
    content[len(content) // 2] ^= 1
    segment.write_bytes(content)
    photos = library.open(update=False)
    photos.update(verify=True)
    assert len(library.decoded) == 10
    assert sys.platform == "win32" or not segment.exists()  # Windows deletes no mapped file.
    assert "computed again" in caplog.text


def test_a_newer_store_is_refused_and_left_alone(library):
    library.fill(1)
    library.open()
    with closing(sqlite3.connect(library.files("catalogue.sqlite")[0])) as connection:
        connection.execute("PRAGMA user_version = 99")
    with pytest.raises(NewerVersionError, match="later release"):
        library.open()
    assert knnrs.list_stores(library.home)[0].status == "newer"
    knnrs.forget(library.folder, store=library.home)
    assert len(library.open()) == 1


def test_readers_work_during_an_update_and_a_second_writer_waits(library, monkeypatch):
    paths = library.fill(3)
    library.open()
    library.fill(2, start=3)
    extracting, announced, resume = threading.Event(), threading.Event(), threading.Event()
    monkeypatch.setattr(toy_features, "TOY", toy_that_first(lambda _: (extracting.set(), resume.wait(60))))
    monkeypatch.setattr("knnrs.store.directory.log.warning", lambda *message: announced.set())
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(library.open)
        assert extracting.wait(60)
        assert len(library.open(update=False).search(paths[0], by="toys")) == 3
        second = pool.submit(library.open)
        assert announced.wait(60)
        resume.set()
        assert len(first.result()) == len(second.result()) == 5
    assert len(library.decoded) == 5


@pytest.mark.parametrize("has_searched", [True, False])
def test_a_reader_outlives_the_rewriting_of_its_segments(library, has_searched):
    paths = library.fill(6)
    library.open()
    reader = library.open(update=False)
    if has_searched:
        reader.search(paths[0], by="toys")
    for path in paths[3:]:
        path.unlink()
    library.open()
    assert reader.search(paths[1], by="toys")[0].path == paths[1]
    assert len(library.decoded) == 6


def killed_at(step, work):
    """Runs `work` in a child that gets SIGKILL at this step, and says whether it got so far."""
    if child := os.fork():
        status = os.waitpid(child, 0)[1]
        assert status in (0, signal.SIGKILL)
        return status != 0
    steps = itertools.count()

    def count(frame, event, function):
        if event == "c_call" and function.__name__ in WRITING_CALLS and next(steps) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    try:
        sys.setprofile(count)
        work()
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("first_time", [True, False])
def test_a_kill_between_any_two_writes_loses_nothing(library, one_thread, first_time):
    paths, start = library.fill(3), library.folder.with_name("start")
    library.open(store=start)
    paths[0].unlink()
    paths[1].rename(library.folder / "moved.jpg")
    library.fill(1, start=3)
    expected = library.answers(library.open())
    for step in itertools.count():
        shutil.rmtree(library.home)
        if not first_time:
            shutil.copytree(start, library.home)
        if not killed_at(step, library.open):
            break
        library.decoded.clear()
        library.open(update=False).search(pictures.scene(0, (64, 48)), by="toys")
        assert library.answers(library.open()) == expected
        assert first_time or len(library.decoded) <= 1
    assert step > 10
