"""Duplicates, leaks and alignment: accuracy on public data, and time beside that of indexing."""

import csv
import os
import random
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image

import knnrs
from benchmarks.harness import cache_folder, case, data_folder, show_figure, show_ratio
from knnrs.matching.geometry import project
from tests import edits

Edits = Mapping[str, tuple[str, Callable[[Image.Image], Image.Image]]]


@case
def duplicates() -> None:
    """Corel-1000 with 11 edits of every tenth photo."""
    _measure_edits(sorted(data_folder("corel1000").rglob("*.jpg")), 10, edits.COMMON)


@case
def duplicates_rarer_edits() -> None:
    """Every 16th Holidays photo with 14 other edits."""
    _measure_edits(sorted(data_folder("holidays").glob("*.jpg"))[::16], 1, edits.RARER)


@case
def duplicates_holidays() -> None:
    """Holidays has many second shots of a scene, and no copies."""
    photos = knnrs.Collection.open(data_folder("holidays"), store=cache_folder() / "stores")
    groups = photos.duplicates()
    for group in groups:
        print(
            group.keeper.name, *(f"{extra.path.name} ({extra.comparison.change})" for extra in group.members)
        )
    called = sum(1 + len(group.members) for group in groups)
    show_figure("share of the photos called duplicates", called / len(photos), at_most=0.005)


@case
def duplicates_many_encodings() -> None:
    photo = Image.open(sorted(data_folder("holidays").glob("*.jpg"))[0])
    with _scratch() as (folder, store):
        for number in range(500):
            edits.resized(photo, 1 - number // 50 / 20).save(
                folder / f"{number}.jpg", quality=46 + number % 50
            )
        groups = _race_indexing(folder, store)
    show_figure("files in the largest group", max(1 + len(group.members) for group in groups), at_least=500)


@case
def leaks() -> None:
    root = data_folder("caltech101").resolve()
    test, train = (
        knnrs.Collection.open(root / part, store=cache_folder() / "stores") for part in ("test", "train")
    )
    kinds = {(pair.path, pair.other): pair.kind for pair in test.pairs(train)}
    print("pairs reported:", dict(Counter(kinds.values())))
    found: dict[str, list[str | None]] = {"same": [], "different": []}
    with (root / "leaks.tsv").open(newline="") as file:
        for row in csv.DictReader(file, delimiter="\t"):
            found[row["label"]].append(
                kinds.get((root / "test" / row["test"], root / "train" / row["train"]))
            )
    print({label: dict(Counter(results)) for label, results in found.items()})
    show_figure(
        "share of the same pairs reported", np.mean([bool(kind) for kind in found["same"]]), at_least=0.9
    )
    mistaken = sum(kind not in (None, "similar") for kind in found["different"])
    show_figure("different pairs called a copy or an edit", mistaken, at_most=0)


@case
def alignment() -> None:
    errors = []
    for scene in sorted(data_folder("oxford-affine").glob("*/")):
        for view in (2, 3):
            found = knnrs.compare(scene / "img1.jpg", scene / f"img{view}.jpg")
            width, height = found.sizes[0]
            corners = [(0, 0), (width - 1, 0), (width - 1, height - 1), (0, height - 1)]
            truth = project(np.loadtxt(scene / f"H1to{view}p"), corners)
            misses = (
                np.inf
                if found.transform is None
                else np.hypot(*(project(found.transform, corners) - truth).T)
            )
            errors.append(np.mean(misses))
            print(f"{scene.name} 1 to {view}: {errors[-1]:.2f} px, {found.kind}")
    show_figure("pairs of 16 with a mean corner error under 5 px", np.sum(np.less(errors, 5)), at_least=14)


def _measure_edits(photos: list[Path], every: int, changes: Edits) -> None:
    versions = [(photo, "source") for photo in photos] + [
        (photo, name) for photo in photos[::every] for name in changes
    ]
    strict = changes is edits.COMMON
    rng = random.Random(0)
    rng.shuffle(versions)
    with _scratch() as (folder, store):
        for number, (photo, name) in enumerate(versions):
            path = folder / f"{number}.jpg"
            if name == "source":
                shutil.copyfile(photo, path)
            else:
                changes[name][1](Image.open(photo).convert("RGB")).save(path, quality=88)
            os.utime(path, (rng.uniform(1e9, 1.5e9),) * 2)
        groups = _race_indexing(folder, store, target=1 if strict else None)

    keeper_of = {
        versions[int(path.stem)]: versions[int(group.keeper.stem)]
        for group in groups
        for path in (group.keeper, *(member.path for member in group.members))
    }
    edited = photos[::every]
    shares = {
        name: np.mean(
            [keeper_of.get((photo, name), 0) == keeper_of.get((photo, "source")) for photo in edited]
        )
        for name in changes
    }
    print(", ".join(f"{name} {share:.0%}" for name, share in shares.items()))
    show_figure(
        "copies in their source's group", np.mean(list(shares.values())), at_least=0.99 if strict else None
    )
    show_figure("the same for the hardest edit", min(shares.values()), at_least=0.97 if strict else None)
    keepers = Counter(keeper_of[photo, "source"][1] for photo in edited if (photo, "source") in keeper_of)
    right = (keepers["source"] + keepers["mirror"] + keepers["quarter turn"]) / keepers.total()
    show_figure(
        f"groups that keep the source, its mirror image or its quarter turn {dict(keepers)}",
        right,
        at_least=0.95 if strict else None,
    )
    mixed = {(keeper[0].stem, photo.stem) for (photo, _), keeper in keeper_of.items() if keeper[0] != photo}
    print("different sources in one group:", sorted(mixed))


def _race_indexing(folder: Path, store: Path, target: float | None = None) -> list[knnrs.DuplicateGroup]:
    start = time.perf_counter()
    photos = knnrs.Collection.open(folder, store=store)
    indexed = time.perf_counter()
    groups = photos.duplicates()
    show_ratio(
        f"{len(photos)} pictures", time.perf_counter() - indexed, {"indexing": indexed - start}, target=target
    )
    return groups


@contextmanager
def _scratch() -> Iterator[tuple[Path, Path]]:
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as store:
        yield Path(folder), Path(store)
