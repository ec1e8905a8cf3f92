"""Duplicates, leaks and alignment: accuracy on public data, and time beside that of indexing."""

import csv
import os
import random
import shutil
import time
from collections import Counter
from collections.abc import Callable, Mapping
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image

import knnrs
from benchmarks import held_out_edits
from benchmarks.harness import cache_folder, case, data_folder, scratch_folders, show_figure, show_ratio
from knnrs.matching.geometry import project
from knnrs.results import Results
from tests import edits

Edits = Mapping[str, Callable[[Image.Image], Image.Image]]


@case
def duplicates() -> None:
    """Corel-1000 with 11 edits of every tenth photo."""
    photos = sorted(data_folder("corel1000").rglob("*.jpg"))
    _measure_edits(photos, 10, {name: edit for name, (_, edit) in edits.COMMON.items()}, target=0.99)


@case
def duplicates_held_out_edits() -> None:
    """50 photos and 12 edits that no threshold was set on."""
    holidays = [path for path in sorted(data_folder("holidays").glob("*00.jpg")) if int(path.stem[:4]) % 2]
    corel = [path for path in sorted(data_folder("corel1000").rglob("*.jpg")) if int(path.stem) % 40 == 7]
    _measure_edits(holidays[::6][:25] + corel, 1, held_out_edits.EDITS, target=0.95)


@case
def duplicates_holidays() -> None:
    """Holidays has many second shots of a scene, and no copies."""
    photos = knnrs.Collection.open(data_folder("holidays"), store=cache_folder() / "stores")
    rows = photos.duplicates(removable_only=False).records()
    for row in rows:
        print(Path(row["keeper"]).name, Path(row["path"]).name, row["loses"])
    show_figure("removable photos", sum(row["removable"] for row in rows), at_most=0)
    grouped = {row[column] for row in rows for column in ("keeper", "path")}
    show_figure("share of the photos in a group, keepers included", len(grouped) / len(photos), at_most=0.005)


@case
def duplicates_many_encodings() -> None:
    """One photo and 500 encodings of it."""
    source = sorted(data_folder("holidays").glob("*.jpg"))[0]
    with scratch_folders() as (folder, store):
        photo = Image.open(shutil.copy(source, folder))
        for number in range(500):
            smaller = edits.resized(photo, 1 - number // 50 / 20)
            smaller.save(folder / f"copy {number}.jpg", quality=46 + number % 50)
        groups = _race_indexing(folder, store)
    removable = max(sum(member.removable for member in group.members) for group in groups)
    show_figure("removable files in the largest group", removable, at_least=485)


@case
def leaks() -> None:
    """Caltech-101's test half against its training half, judged by model-labelled pairs."""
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
    """The error at the corners, from view 1 to views 2 and 3 of each Oxford scene."""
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


def _measure_edits(photos: list[Path], every: int, changes: Edits, target: float) -> None:
    edited = photos[::every]
    versions = [(photo, "source") for photo in photos] + list(product(edited, changes))
    rng = random.Random(0)
    rng.shuffle(versions)
    with scratch_folders() as (folder, store):
        for number, (photo, name) in enumerate(versions):
            path = folder / f"{number}.jpg"
            if name == "source":
                shutil.copyfile(photo, path)
            else:
                changes[name](Image.open(photo).convert("RGB")).save(path, quality=88)
            os.utime(path, (rng.uniform(1e9, 1.5e9),) * 2)
        rows = _race_indexing(folder, store).records()

    listed = [
        (versions[int(Path(row["path"]).stem)], versions[int(Path(row["keeper"]).stem)]) for row in rows
    ]
    keeper_of = dict(listed)

    def head(version: tuple[Path, str]) -> tuple[Path, str]:
        """The keeper of a removable file may itself be listed for review."""
        return head(keeper_of[version]) if version in keeper_of else version

    shares = {
        name: np.mean([head((photo, name)) == head((photo, "source")) for photo in edited])
        for name in changes
    }
    print(", ".join(f"{name} {share:.0%}" for name, share in shares.items()))
    show_figure("share in their source's group", np.mean(list(shares.values())), at_least=target)
    removable = Counter(
        version[1] for (version, _), row in zip(listed, rows, strict=True) if row["removable"]
    )
    print("removable:", dict(removable))
    show_figure("sources that are removable", removable["source"], at_most=0)
    mixed = {(keeper[0].stem, version[0].stem) for version, keeper in listed if keeper[0] != version[0]}
    print("different sources in one group:", sorted(mixed))


def _race_indexing(folder: Path, store: Path) -> Results[knnrs.DuplicateGroup]:
    start = time.perf_counter()
    photos = knnrs.Collection.open(folder, store=store)
    indexed = time.perf_counter()
    groups = photos.duplicates(removable_only=False)
    show_ratio(f"{len(photos)} pictures", time.perf_counter() - indexed, {"indexing": indexed - start})
    return groups
