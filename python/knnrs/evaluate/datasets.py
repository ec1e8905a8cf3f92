"""Readers of labelled pictures: folders, the Holidays and UKBench names, and a list in a CSV file."""

import os
import re
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from knnrs.sources.archives.names import is_archive
from knnrs.sources.class_folders import class_folder_labels
from knnrs.sources.label_csv import labels_by_path
from knnrs.sources.packed import packed_pictures
from knnrs.sources.walk import find_pictures

_HOLIDAYS_NAME = re.compile(r"(1\d{3})(\d{2})")
_UKBENCH_NAME = re.compile(r"ukbench(\d{5})", re.IGNORECASE)


@dataclass(frozen=True)
class LabelledPictures:
    """Pictures with one label each.

    `paths` are absolute. `queries` are the numbers of the pictures to search with: those that the data set
    names, or else all that share their label with another. `unlabelled` were found but have no label.
    """

    paths: list[Path]
    labels: list[str]
    queries: list[int]
    unlabelled: list[Path] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.paths)

    def records(self) -> list[dict[str, object]]:
        queries = set(self.queries)
        return [
            {"path": str(path), "label": label, "query": number in queries}
            for number, (path, label) in enumerate(zip(self.paths, self.labels, strict=True))
        ]


def read_labelled(source: str | os.PathLike[str]) -> LabelledPictures:
    """Reads a CSV file, an archive, a folder with Holidays or UKBench names, or a folder of class folders."""
    if Path(source).is_file():
        return read_class_folders(source) if is_archive(os.fspath(source)) else read_label_csv(source)
    paths = picture_paths(source)
    if all(_UKBENCH_NAME.fullmatch(path.stem) for path in paths):
        return read_ukbench(source)
    if len({path.parent for path in paths}) == 1 and all(_HOLIDAYS_NAME.fullmatch(p.stem) for p in paths):
        return read_holidays(source)
    return read_class_folders(source)


def read_class_folders(folder: str | os.PathLike[str]) -> LabelledPictures:
    """Labels each picture, at any depth, with the name of the subfolder of `folder` that it is in.

    Where the subfolders are only `train`, `test` and `val`, the folders inside those are the classes.
    An archive, or a folder of nothing but archives, has the labels that `Collection.labels` gives.
    """
    root = Path(folder).resolve()
    if packed := packed_pictures(folder):
        if not (found := {path: label for path, label in packed.items() if label is not None}):
            raise ValueError(f"{folder} has no labels: no class folders, .cls members or label column")
        return _labelled(found, unlabelled=[path for path in packed if path not in found])
    folders = {path: path.relative_to(root).parts[:-1] for path in picture_paths(root)}
    labels = class_folder_labels(folders)
    if not labels:
        raise ValueError(f"{root} has no class folders: put each class's pictures in a folder of its name")
    return _labelled(labels, unlabelled=[path for path in folders if path not in labels])


def read_holidays(folder: str | os.PathLike[str]) -> LabelledPictures:
    """INRIA Holidays: of a name's six digits the first four are the group, and a query's end in 00."""
    names, others = _named(folder, _HOLIDAYS_NAME, "100000.jpg")
    queries = [number for number, name in enumerate(names.values()) if name[2] == "00"]
    return LabelledPictures(list(names), [name[1] for name in names.values()], queries, others)


def read_ukbench(folder: str | os.PathLike[str]) -> LabelledPictures:
    """UKBench: each four consecutive numbers show one object."""
    names, others = _named(folder, _UKBENCH_NAME, "ukbench00000.jpg")
    return _labelled({path: str(int(name[1]) // 4) for path, name in names.items()}, unlabelled=others)


def read_label_csv(file: str | os.PathLike[str]) -> LabelledPictures:
    """A UTF-8 table with `path` and `label` columns. Relative paths start from the file's folder.

    Commas, semicolons, tabs or bars may separate the cells. Other columns, blank rows and a title above the
    header are passed over. A table of just those two columns needs no header.
    """
    labels = labels_by_path(Path(file))
    if not labels:
        raise ValueError(f"{file} lists no pictures")
    return _labelled(labels, unlabelled=[])


def picture_paths(folder: str | os.PathLike[str]) -> list[Path]:
    """The pictures under a folder, sorted. A folder with none is an error."""
    paths = find_pictures(folder)
    if not paths:
        raise ValueError(f"{folder} holds no pictures")
    return paths


def _named(
    folder: str | os.PathLike[str], pattern: re.Pattern[str], example: str
) -> tuple[dict[Path, re.Match[str]], list[Path]]:
    paths = picture_paths(folder)
    names = {path: name for path in paths if (name := pattern.fullmatch(path.stem))}
    if not names:
        raise ValueError(f"{folder} holds no pictures with names such as {example}")
    return names, [path for path in paths if path not in names]


def _labelled(labels: dict[Path, str], *, unlabelled: list[Path]) -> LabelledPictures:
    sizes = Counter(labels.values())
    queries = [number for number, label in enumerate(labels.values()) if sizes[label] > 1]
    return LabelledPictures(list(labels), list(labels.values()), queries, unlabelled)
