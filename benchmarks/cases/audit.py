"""The audit and the split. Thresholds were set on `_photos(0)`, and `_photos(1)` were held out."""

import contextlib
import io
import shutil
from pathlib import Path

import numpy as np
from PIL import Image

import knnrs
from benchmarks import spoilt_pictures
from benchmarks.harness import case, data_folder, scratch_folders, show_figure
from knnrs.evaluate.timing import timed

_CHANGED, _LOOKED_AT = 0.04, 0.06
_DRAWS = 3
_PLANTED_EACH = 20
# cleanvision has no "blank". Its "dark" and "light" find some blank pictures too, and some night photos.
_PEER_ISSUES = {
    "blurry": [("blurry",)],
    "blank": [("low_information",), ("low_information", "dark", "light")],
}


@case
def audit_labels() -> None:
    """Corel-1000 with 4% of its labels changed: the share of those among the first 6% of the list."""
    with scratch_folders() as (_, store):
        corel = knnrs.Collection.open(data_folder("corel1000"), store=store)
        _show_recall("Corel-1000", corel, at_least=0.9)


@case
def audit_labels_held_out() -> None:
    """The same on the odd Corel photos alone, and on Caltech-101's test half."""
    with scratch_folders() as (_, store):
        odd = knnrs.Collection.open(data_folder("corel1000"), store=store, exclude="*[02468].jpg")
        _show_recall("Odd Corel photos", odd)
        caltech = knnrs.Collection.open(data_folder("caltech101") / "test", store=store)
        _show_recall("Caltech-101, test", caltech, draws=1)


@case
def audit_time() -> None:
    """The audit of Corel-1000 beside one fit and predict, and the duplicates. Both stores are empty."""
    folder = data_folder("corel1000")
    with scratch_folders() as stores:
        _, ours = timed(lambda: knnrs.audit(knnrs.Collection.open(folder, store=stores[0])))
        _, duplicates = timed(
            lambda: knnrs.Collection.open(folder, store=stores[1]).duplicates(removable_only=False)
        )
    corel = knnrs.evaluate.read_class_folders(folder)
    _, classifier = timed(
        lambda: knnrs.LocalNBNNClassifier().fit(corel.paths, corel.labels).predict(corel.paths)
    )
    for title, seconds in ("Audit", ours), ("Duplicates", duplicates), ("Fit and predict", classifier):
        show_figure(f"{title}, seconds", seconds)
    show_figure(
        "The audit less the duplicates, in fits and predicts", (ours - duplicates) / classifier, at_most=1.5
    )


@case
def audit_blurry_and_blank() -> None:
    """Planted pictures among photos, beside cleanvision. A photo that is listed is a false alarm."""
    _race_cleanvision("Tuning", _photos(0), spoilt_pictures.TUNING)
    _race_cleanvision("Held out", _photos(1), spoilt_pictures.HELD_OUT)


@case
def split_leaks() -> None:
    """`leaks` between the two sides of a split, once they are copied to folders of their own."""
    for name in "holidays", "caltech101":
        with scratch_folders() as (folder, store):
            collection = knnrs.Collection.open(data_folder(name), store=store)
            labels = [path.parent.name for path in collection.paths]
            rows, seconds = timed(lambda: knnrs.split(collection, labels, seed=1))  # noqa: B023
            for number, row in enumerate(rows):
                (folder / row.split).mkdir(exist_ok=True)
                shutil.copyfile(row.path, folder / row.split / f"{number}.jpg")
            test, train = (knnrs.Collection.open(folder / side, store=store) for side in ("test", "train"))
            show_figure(f"{name}: seconds to split, once indexed", seconds)
            show_figure(f"{name}: share for testing", len(test) / len(rows))
            show_figure(f"{name}: leaks", len(test.pairs(train)), at_most=0)


def _show_recall(
    title: str, collection: knnrs.Collection, draws: int = _DRAWS, at_least: float | None = None
) -> None:
    paths = collection.paths
    names, truth = np.unique(list(collection.labels.values()), return_inverse=True)
    figures = []
    for seed in range(draws):
        rng, labels = np.random.default_rng(seed), truth.copy()
        changed = rng.choice(len(paths), round(_CHANGED * len(paths)), replace=False)
        labels[changed] = (truth[changed] + rng.integers(1, len(names), len(changed))) % len(names)
        right = {paths[number]: truth[number] for number in changed}
        found = knnrs.audit(collection, labels)
        first = [each for each in found[: round(_LOOKED_AT * len(paths))] if each.path in right]
        listed = {each.path for each in found if each.issue == "mislabelled"}
        figures.append(
            [
                len({each.path for each in first}) / len(right),
                np.mean([each.suggested == right[each.path] for each in first]),
                len(listed & right.keys()) / len(right),
                len(listed - right.keys()) / (len(paths) - len(right)),
            ]
        )
    early, suggested, anywhere, wrongly = np.mean(figures, axis=0)
    each_draw = ", ".join(f"{row[0]:.3f}" for row in figures)
    show_figure(f"{title}: changed labels among the first 6% ({each_draw})", early, at_least=at_least)
    show_figure(f"{title}: of those, with the right suggestion", suggested)
    show_figure(f"{title}: changed labels that are listed at all", anywhere)
    show_figure(f"{title}: unchanged labels that are listed", wrongly)


def _photos(parity: int) -> list[Path]:
    corel, holidays = data_folder("corel1000").glob("*/*.jpg"), data_folder("holidays").glob("*.jpg")
    return [
        *sorted(path for path in corel if int(path.stem) % 2 == parity),
        *sorted(path for path in holidays if int(path.stem[:4]) % 2 == parity),
        *sorted((data_folder("caltech101") / ("train", "test")[parity]).glob("*/*.jpg"))[::3],
    ]


def _race_cleanvision(title: str, photos: list[Path], ways: dict) -> None:
    from cleanvision import Imagelab

    rng = np.random.default_rng(0)
    plan = [(issue, way) for issue in ways for way in ways[issue] for _ in range(_PLANTED_EACH)]
    planted: dict[str, set[str]] = {issue: set() for issue in ways}
    with scratch_folders() as (folder, store):
        for number, place in enumerate(rng.permutation(len(photos))):
            file = folder / f"{number}.jpg"
            if number < len(plan):
                issue, way = plan[number]
                way(Image.open(photos[place]).convert("RGB"), rng).save(file, quality=85)
                planted[issue].add(file.name)
            else:
                shutil.copyfile(photos[place], file)
        found = knnrs.audit(knnrs.Collection.open(folder, store=store))
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            lab = Imagelab(data_path=str(folder))
            lab.find_issues({name: {} for name in ("blurry", "low_information", "dark", "light")}, n_jobs=1)
    spoilt = set().union(*planted.values())
    for issue, names in planted.items():
        ours = {each.path.name for each in found if each.issue == issue}
        for peer_issues in _PEER_ISSUES[issue]:
            flagged = lab.issues[[f"is_{name}_issue" for name in peer_issues]].any(axis=1)
            theirs = {Path(path).name for path in flagged.index[flagged]}
            print(f"{title}, {issue}, beside cleanvision's {' or '.join(peer_issues)}")
            show_figure(f"  found of {len(names)}", len(ours & names), at_least=len(theirs & names))
            show_figure(
                f"  false alarms of {len(photos) - len(plan)}",
                len(ours - spoilt),
                at_most=len(theirs - spoilt),
            )
