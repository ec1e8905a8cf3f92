"""Opens the user's data in the forms that several experiments need."""

import logging
import os
from collections.abc import Generator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import knnrs
from knnrs.estimators.nbnn.extraction import extract
from knnrs.evaluate.datasets import LabelledPictures, picture_paths, read_labelled
from knnrs.evaluate.vector_files import VECTOR_SUFFIXES, open_npy, read_vectors
from knnrs.retrieval.rankers import ranker_named
from knnrs.sources.label_csv import read_text

_log = logging.getLogger(__name__)


def require_at_least(least: int, **options: int) -> None:
    for name, value in options.items():
        if value < least:
            raise ValueError(f"{name} must be at least {least}, not {value}")


def is_vector_file(data: Path) -> bool:
    return data.suffix.lower() in VECTOR_SUFFIXES and not data.is_dir()


def labelled_vectors(data: Path, labels: Path | None) -> tuple[np.ndarray, np.ndarray]:
    """The rows in `data`, and their labels from an .npy file or from a text file with one a line."""
    if labels is None:
        raise ValueError(f"{data} holds vectors, so name a file with their labels: --labels FILE")
    rows = read_vectors(data)
    if labels.suffix.lower() == ".npy":
        names = np.array(open_npy(labels)).ravel()
    else:
        names = np.array([line.strip() for line in read_text(labels).rstrip().splitlines()])
        if (blank := np.flatnonzero(names == "")).size:
            raise ValueError(f"{labels}, line {blank[0] + 1}: no label")
    if len(names) != len(rows):
        raise ValueError(
            f"{labels} has {len(names)} labels for {len(rows)} rows: give one each, and no header"
        )
    return rows, names


def labelled_collection(data: Path, by: tuple[str, ...]) -> tuple["knnrs.Collection", LabelledPictures]:
    """The collection of the labelled pictures, ready to search `by`, and those that could be read."""
    features = [kind for name in by for kind in ranker_named(name).kinds]
    listed = read_labelled(data)
    root = data.resolve() if data.is_dir() else data.parent.resolve()
    # A list may lie in a folder, such as the home folder, that holds far more than its pictures.
    if data.is_file() and (below := [path.parent for path in listed.paths if path.is_relative_to(root)]):
        root = Path(os.path.commonpath(below))
    folders = {root if path.is_relative_to(root) else path.parent.resolve() for path in listed.paths}
    photos = knnrs.Collection.open(sorted(folders), features=features)
    # A link and its target are one file, which a collection lists under one name.
    indexed = {path.resolve(): path for path in photos.paths}
    labels: dict[Path, str] = {}
    for path, label in zip(listed.paths, listed.labels, strict=True):
        if found := indexed.get(path.resolve()):
            labels.setdefault(found, label)
    if left_out := len(listed) - len(labels) + len(listed.unlabelled):
        _log.warning("Left out %d of the pictures as unreadable, unlabelled or links to others.", left_out)
    if not labels:
        raise ValueError(f"none of the labelled pictures in {data} can be read")
    wanted = {indexed.get(listed.paths[number].resolve()) for number in listed.queries}
    queries = [number for number, path in enumerate(labels) if path in wanted]
    return photos, LabelledPictures(list(labels), list(labels.values()), queries)


def shuffled_descriptors(
    folder: Path, sift: "knnrs.Sift", seed: int
) -> Generator[tuple[Path, NDArray[np.uint8]], None, None]:
    """Each readable picture that has keypoints, and its descriptors, in a seeded order."""
    paths = picture_paths(folder)
    order = np.random.default_rng(seed).permutation(len(paths)).tolist()
    for picture in extract(((number, paths[number]) for number in order), sift):
        if picture.problem is None:
            yield paths[picture.number], picture.descriptors
        elif isinstance(picture.problem, OSError):
            picture.warn_skipped()
