"""Whole commands from an empty store, beside the first release and czkawka."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image

import knnrs
from benchmarks.cases.store import camera_photos
from benchmarks.fashion import fashion_images
from benchmarks.harness import cache_folder, case, data_folder, show_figure, show_ratio
from benchmarks.processes import FIRST_RELEASE, KNNRS, Cost, first_release, run

_ROUNDS = 3
_TIME_SIFT = """
import sys, time, cv2, knnrs
cv2.setNumThreads(1)
knnrs.set_num_threads(1)
width = int(sys.argv[1])
pixels = [cv2.resize(knnrs.read_image(path), (width, width * 3 // 4)) for path in sys.argv[2:]]
def seconds():
    start = time.perf_counter()
    for each in pixels:
        knnrs.Sift()(each)
    return (time.perf_counter() - start) / len(pixels)
print(min(seconds() for _ in range(2)))
"""


@case
def sift_speed() -> None:
    """`Sift` on one thread, on photos 400 and 640 pixels wide."""
    holidays = [path for path in sorted(data_folder("holidays").glob("*")) if Image.open(path).height == 300]
    for width, paths in (
        (400, holidays[::12]),
        (640, sorted(data_folder("oxford-affine").glob("*/*.jpg"))[::2]),
    ):
        command = [sys.executable, "-c", _TIME_SIFT, str(width), *paths]
        contenders = [{}, first_release()] * _ROUNDS
        times = [float(subprocess.check_output(command, env=os.environ | each)) for each in contenders]
        ours, theirs = min(times[::2]), min(times[1::2])
        show_ratio(
            f"{width} px", ours, {FIRST_RELEASE: theirs}, target=7 if "avx512" in knnrs.simd_level() else 4
        )


@case
def command_index() -> None:
    """`knnrs index` on Holidays, and the size of a picture in the store."""
    folder = data_folder("holidays")
    with tempfile.TemporaryDirectory() as scratch:
        _race(Path(scratch), "index", folder, target=4.5)
        show_figure(
            "KB of store a picture", _bytes(Path(scratch, "ours")) / len(list(folder.iterdir())) / 1e3
        )


@case
def command_duplicates() -> None:
    """`knnrs duplicates` on Caltech's train and test folders, twice."""
    folder = data_folder("caltech101")
    with tempfile.TemporaryDirectory() as scratch:
        ours, theirs = _race(Path(scratch), "duplicates", folder, target=4)
        again = run(*KNNRS, "duplicates", folder, "--csv", "--store", Path(scratch, "ours"))
        show_ratio("a second run", again.wall, {f"{FIRST_RELEASE}'s first": theirs.wall}, target=30)
        _race_czkawka(ours, folder, Path(scratch))
        for environment, store in ({}, "ours"), (first_release(), "theirs"):
            run(*KNNRS, "index", folder, "--store", Path(scratch, store), environment=environment)
        sizes = _bytes(Path(scratch, "ours")), _bytes(Path(scratch, "theirs"))
        show_figure(f"store of {sizes[0] / 1e6:.0f} MB, as a share", sizes[0] / sizes[1], at_most=1 / 3)


@case
def command_duplicates_camera() -> None:
    """`knnrs duplicates` on 60 photos of 12 MP, 20 backups and 20 copies as a messenger sends them."""
    with tempfile.TemporaryDirectory() as scratch:
        ours, _ = _race(Path(scratch), "duplicates", camera_library(), target=2.2)
        _race_czkawka(ours, camera_library(), Path(scratch), target=1.5)


@case
def command_leaks() -> None:
    """`knnrs leaks` on Fashion-MNIST as PNG files, 10,000 against 60,000."""
    with tempfile.TemporaryDirectory() as scratch:
        _race(Path(scratch), "leaks", fashion_files("t10k"), fashion_files("train"), target=8, rounds=1)


def camera_library() -> Path:
    folder = cache_folder() / "camera-library"
    if not folder.exists():
        (draft := folder.with_suffix(".draft")).mkdir(exist_ok=True)
        for number, photo in enumerate(camera_photos(60)):
            shutil.copyfile(photo, draft / photo.name)
            if number % 3 == 1:
                shutil.copyfile(photo, draft / f"backup {photo.name}")
            elif number % 3 == 2:
                Image.open(photo).resize((1600, 1200)).save(draft / f"sent {photo.name}", quality=80)
        draft.rename(folder)
    return folder


def fashion_files(part: str) -> Path:
    folder = cache_folder() / f"fashion-{part}"
    if not folder.exists():
        (draft := folder.with_suffix(".draft")).mkdir(exist_ok=True)
        for number, pixels in enumerate(fashion_images(part)):
            Image.fromarray(pixels).save(draft / f"{number:05}.png")
        draft.rename(folder)
    return folder


def _race(scratch: Path, *arguments: object, target: float, rounds: int = _ROUNDS) -> tuple[Cost, Cost]:
    """The best run of each. The stores of the last round stay in `scratch`."""
    for folder in arguments[1:]:
        for path in Path(str(folder)).rglob("*.*"):
            path.read_bytes()  # Or the first contender would wait for the disk.
    costs: dict[str, list[Cost]] = {"ours": [], "theirs": []}
    for _ in range(rounds):
        for name, environment in ("ours", {}), ("theirs", first_release()):
            shutil.rmtree(scratch / name, ignore_errors=True)
            costs[name].append(
                run(*KNNRS, *arguments, "--csv", "--store", scratch / name, environment=environment)
            )
    ours, theirs = map(min, costs.values())
    print(f"knnrs: {ours}, {ours.lines - 1} rows. {FIRST_RELEASE}: {theirs}, {theirs.lines - 1} rows")
    show_ratio(str(arguments[0]), ours.wall, {FIRST_RELEASE: theirs.wall}, target=target)
    return ours, theirs


def _race_czkawka(ours: Cost, folder: Path, scratch: Path, target: float | None = None) -> None:
    if not shutil.which("czkawka_cli"):
        print("czkawka is left out: cargo install czkawka_cli")
        return
    costs = []
    for number in range(_ROUNDS):
        empty = dict.fromkeys(("CZKAWKA_CACHE_PATH", "CZKAWKA_CONFIG_PATH"), str(scratch / str(number)))
        costs.append(run("czkawka_cli", "image", "-W", "-d", folder.resolve(), environment=empty))
    show_ratio("duplicates", ours.wall, {"czkawka": min(costs).wall}, target=target)


def _bytes(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
