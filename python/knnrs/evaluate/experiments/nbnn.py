"""NBNN and Local NBNN with spherical hashing: Lee and Yoon's figures 2 to 4."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from knnrs.estimators.nbnn.base import DescriptorClassifier
from knnrs.estimators.nbnn.classifiers import LocalNBNNClassifier, NBNNClassifier
from knnrs.estimators.nbnn.extraction import extract
from knnrs.evaluate.datasets import read_class_folders, read_labelled
from knnrs.evaluate.experiments.flann_nbnn import FlannNBNN
from knnrs.evaluate.metrics import accuracy
from knnrs.evaluate.report import Plot, Report, Table
from knnrs.evaluate.timing import one_thread
from knnrs.features.dense_sift import DenseSift
from knnrs.progress import track
from knnrs.vectors.arguments import Rows, whole_number

Row = dict[str, object]
_Labelled = list[tuple[Path, str]]
_NEIGHBORS = 10
# For each class, as is usual on Caltech-101.
_TRAINING_PICTURES = 15
_PUBLISHED = {"residuals": False, "balanced": False}


def run(
    data: Path,
    *,
    seed: int = 0,
    queries: Annotated[int, "Test pictures, at most."] = 500,
    slow_queries: Annotated[int, "How many of them NBNN on FLANN labels, at a few seconds each."] = 50,
    bits: Annotated[int, "The length of the codes."] = 64,
    checks: Annotated[int, "Leaves that a FLANN search visits."] = 32,
    cells: Annotated[tuple[int, ...], "Cell counts for the last table."] = (30, 125, 500, 2000, 8000),
    plain_sift: Annotated[
        bool, "Leave position and colour out of the descriptors, as the paper does."
    ] = False,
) -> Report:
    """Accuracy, query time and memory of NBNN and Local NBNN, with and without hashing.

    DATA holds `train` and `test` folders of class folders. Or else it is any labelled set, and up to 15
    pictures of each class, but no more than half, are drawn for training.

    Each classifier runs as published and with knnrs's defaults, beside the paper's baselines on FLANN.
    Times are processor time on one thread, from descriptors. `slow_accuracy` is on the pictures that
    every method labelled. FLANN takes about 2.5 MB of memory for each training picture.
    """
    train, test = _split(data, np.random.default_rng(seed))
    extractor = DenseSift(position=0, color=0) if plain_sift else DenseSift()
    test = test[: whole_number(queries, "queries")]
    task = _Task(
        *_descriptor_sets(train, extractor),
        *_descriptor_sets(test, extractor),
        whole_number(slow_queries, "slow_queries"),
    )

    with one_thread():
        classifiers = list(_flann_rows(task, checks, seed))
        for name, variant, model in track(_models(bits, seed), "Running the classifiers", 8):
            classifiers.append({"method": name, "variant": variant, **task.run(model)})
        sweep = [
            {"cells": count, **task.run(_local(seed, bits=bits, cells=count, **_PUBLISHED))}
            for count in track(cells, "Varying the cells")
        ]

    title = "Hashed Local NBNN as published, by the number of cells"
    line = (cells, [row["query_ms"] for row in sweep])
    return Report(
        tables=[Table("classifiers", "The classifiers", classifiers), Table("cells", title, sweep)],
        plots=[Plot("nbnn-cells", title, "cells", "ms a picture", {f"{bits} bits": line}, log_x=True)],  # type: ignore[dict-item]
        facts={
            "classes": len(set(task.labels)),
            "training_pictures": len(task.sets),
            "training_descriptors": sum(map(len, task.sets)),
            "bits": bits,
            "flann_checks": checks,
        },
    )


@dataclass(frozen=True)
class _Task:
    sets: list[Rows]
    labels: list[str]
    test_sets: list[Rows]
    truths: list[str]
    slow_queries: int

    def run(self, model: DescriptorClassifier) -> Row:
        model.fit(self.sets, self.labels)
        return {**self.measure(model.predict, model.row_bytes_), "model_mb": model.nbytes_ / 1e6}

    def measure(
        self, predict: Callable[[list[Rows]], NDArray[Any]], row_bytes: int, slow: bool = False
    ) -> Row:
        sets = self.test_sets[: self.slow_queries] if slow else self.test_sets
        start = time.process_time()
        found = predict(sets)
        elapsed = time.process_time() - start
        return {
            "pictures": len(sets),
            "accuracy": accuracy(self.truths[: len(sets)], found),
            "slow_accuracy": accuracy(self.truths[: self.slow_queries], found[: self.slow_queries]),
            "query_ms": 1000 * elapsed / len(sets),
            "descriptors_mb": sum(map(len, self.sets)) * row_bytes / 1e6,
        }


def _flann_rows(task: _Task, checks: int, seed: int) -> Iterator[Row]:
    float_bytes = 4 * task.sets[0].shape[1]
    for name, n_neighbors in track([("NBNN", None), ("Local NBNN", _NEIGHBORS)], "Running FLANN"):
        forest = FlannNBNN(task.sets, task.labels, n_neighbors=n_neighbors, seed=seed)
        figures = task.measure(partial(forest.predict, checks=checks), float_bytes, slow=n_neighbors is None)
        del forest
        yield {"method": name, "variant": "FLANN", **figures}


def _models(bits: int, seed: int) -> Iterator[tuple[str, str, DescriptorClassifier]]:
    for suffix, size in ("", None), (" hashed", bits):
        nbnn = partial(NBNNClassifier, "precomputed", bits=size, random_state=seed)
        yield f"NBNN{suffix}", "published", nbnn(cells=30, squared=False, residuals=False, balanced=False)
        yield f"NBNN{suffix}", "default", nbnn()
        yield f"Local NBNN{suffix}", "published", _local(seed, bits=size, cells=2000, **_PUBLISHED)
        yield f"Local NBNN{suffix}", "default", _local(seed, bits=size)


def _local(seed: int, **parameters: Any) -> LocalNBNNClassifier:
    return LocalNBNNClassifier("precomputed", _NEIGHBORS, random_state=seed, **parameters)


def _split(data: Path, random: np.random.Generator) -> tuple[_Labelled, _Labelled]:
    """The test pictures are in random order."""
    train: _Labelled = []
    test: _Labelled = []
    if (data / "train").is_dir() and (data / "test").is_dir():
        for chosen, name in (train, "train"), (test, "test"):
            pictures = read_class_folders(data / name)
            chosen.extend(zip(pictures.paths, pictures.labels, strict=True))
    else:
        pictures = read_labelled(data)
        labels = np.array(pictures.labels)
        for label in np.unique(labels).tolist():
            members = [
                (pictures.paths[at], label) for at in random.permutation(np.flatnonzero(labels == label))
            ]
            count = min(_TRAINING_PICTURES, max(len(members) // 2, 1))
            train.extend(members[:count])
            test.extend(members[count:])
    return train, [test[at] for at in random.permutation(len(test))]


def _descriptor_sets(pictures: _Labelled, extractor: DenseSift) -> tuple[list[Rows], list[str]]:
    sets, labels = [], []
    for picture in track(
        extract(enumerate(path for path, _ in pictures), extractor), "Extracting descriptors", len(pictures)
    ):
        if picture.problem is None:
            sets.append(picture.descriptors)
            labels.append(pictures[picture.number][1])
        else:
            picture.warn_skipped()
    if not sets:
        raise ValueError("the experiment needs classes with at least two pictures that are not blank")
    return sets, labels
