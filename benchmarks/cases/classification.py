"""The NBNN classifiers on Caltech-101, with 15 training and 15 test pictures a class."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import knnrs
from benchmarks.harness import case, data_folder, show_figure, show_ratio
from benchmarks.processes import FIRST_RELEASE, first_release
from knnrs.evaluate import LabelledPictures, accuracy, read_class_folders, run_experiment
from knnrs.evaluate.timing import timed
from knnrs.vectors.vote import vote

_FIT_AND_SAVE = """
import sys, knnrs
pictures = knnrs.evaluate.read_class_folders(sys.argv[1])
model = knnrs.LocalNBNNClassifier(bits=64).fit(pictures.paths, pictures.labels)
model.save(sys.argv[2])
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
_FIT_AND_PREDICT = """
import sys, time, knnrs
train, test = (knnrs.evaluate.read_class_folders(folder) for folder in sys.argv[1:3])
model, start = knnrs.LocalNBNNClassifier(bits=int(sys.argv[3]) or None), time.perf_counter()
labels = model.fit(train.paths, train.labels).predict(test.paths)
print(time.perf_counter() - start, *labels)
model.save(sys.argv[4])
"""


@case
def classify_accuracy() -> None:
    """Local NBNN, raw and hashed: the mean of the split and its reverse."""
    splits = [([knnrs.DenseSift()(path) for path in split.paths], split.labels) for split in _splits()]
    for title, bits, target in ("Local NBNN", None, 0.69), ("Local NBNN, 64 bits", 64, 0.65):
        score = _both_ways(knnrs.LocalNBNNClassifier("precomputed", bits=bits), splits)
        show_figure(title, score, at_least=target)


@case
def classify_release() -> None:
    """Fit and predict beside the first release, whose saved models must give the labels that they gave."""
    folders, test = [data_folder("caltech101") / name for name in ("train", "test")], _splits()[1]
    for bits in (0, 64):
        with tempfile.TemporaryDirectory() as scratch:
            command = [sys.executable, "-c", _FIT_AND_PREDICT, *folders, str(bits), Path(scratch, "model")]
            (ours, *labels), (theirs, *old_labels) = (
                subprocess.check_output(command, env=os.environ | each, text=True).split()
                for each in ({}, first_release())
            )
            loaded = knnrs.LocalNBNNClassifier.load(command[-1]).predict(test.paths)
        title = f"{bits} bits" if bits else "Raw"
        for name, found in ("knnrs", labels), (FIRST_RELEASE, old_labels):
            show_figure(f"{title}: accuracy of {name}", accuracy(test.labels, found))
        show_figure(f"{title}: {float(ours):.1f} s, over its time", float(ours) / float(theirs), at_most=1.5)
        show_figure(
            f"{title}: labels that its model no longer gives", np.sum(loaded != old_labels), at_most=0
        )


@case
def classify_dino() -> None:
    """Local NBNN on DINOv2 beside logistic regression on the class token."""
    from sklearn.linear_model import LogisticRegression

    from benchmarks.embeddings import SPLITS, picture_tokens

    splits = [picture_tokens(split) for split in SPLITS]
    tokens = [([picture.embedding for picture in pictures], labels) for pictures, labels in splits]
    peer = _both_ways(LogisticRegression(max_iter=1000), tokens)
    show_figure("Logistic regression", peer)
    show_figure("Local NBNN", _both_ways(knnrs.LocalNBNNClassifier("precomputed"), splits), at_least=peer)


@case
def classify_memory() -> None:
    """The size of the 64-bit model, and the peak memory of a process that fits and saves it (Linux)."""
    train = data_folder("caltech101") / "train"
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "model"
        peak_kib = int(subprocess.check_output([sys.executable, "-c", _FIT_AND_SAVE, train, file]))
        model, size = knnrs.LocalNBNNClassifier.load(file), file.stat().st_size
    descriptor = model.extractor_(read_class_folders(train).paths[0]).descriptors[0]
    show_figure("Descriptors", model.n_descriptors_)
    show_figure("A descriptor's size over its code's", descriptor.nbytes / model.row_bytes_, at_least=16)
    show_figure("Saved model, bytes a descriptor", size / model.n_descriptors_, at_most=11)
    show_figure("Peak of fitting, MB", peak_kib * 1024 / 1e6, at_most=600)


@case
def classify_flann() -> None:
    """The hashed classifiers beside their FLANN baselines, by `knnrs evaluate nbnn`."""
    report = run_experiment("nbnn", data_folder("caltech101"), cells=())
    rows = {(row["method"], row["variant"]): row for row in report.table("classifiers").records()}
    for name, measure in ("NBNN", "slow_accuracy"), ("Local NBNN", "accuracy"):
        ours, flann = rows[f"{name} hashed", "default"], rows[name, "FLANN"]
        show_ratio(
            f"Hashed {name}, a picture", ours["query_ms"] / 1e3, {"FLANN": flann["query_ms"] / 1e3}, target=10
        )
        show_figure(f"Accuracy on {flann['pictures']} pictures", ours[measure], at_least=flann[measure])


@case
def classify_from_files() -> None:
    """Fit plus predict on all cores, beside the same method from cv2.SIFT.compute and faiss."""
    from benchmarks import faiss_nbnn

    train, test = _splits()
    model = knnrs.LocalNBNNClassifier()
    labels, ours = timed(lambda: model.fit(train.paths, train.labels).predict(test.paths))
    show_figure("Accuracy of knnrs", accuracy(test.labels, labels))

    ((rows, row_pictures), (queries, query_pictures)), describing = timed(
        lambda: [faiss_nbnn.describe(split.paths) for split in (train, test)]
    )
    show_figure("cv2.SIFT.compute, seconds", describing)
    classes, numbers = np.unique(train.labels, return_inverse=True)
    offsets = np.searchsorted(query_pictures, np.arange(len(test) + 1))
    peers = {}
    for name, search in (
        ("residuals", faiss_nbnn.search_residuals),
        ("fast scan", faiss_nbnn.search_fast_scan),
    ):
        (distances, neighbours), searching = timed(lambda search=search: search(rows, queries))
        # The peers get the vote for nothing.
        votes = vote(distances, np.where(neighbours < 0, -1, numbers[row_pictures][neighbours]), offsets)
        scores = votes.dense(len(classes)) / np.bincount(numbers[row_pictures]) ** (1 / 3)
        show_figure(f"Accuracy of faiss {name}", accuracy(test.labels, classes[scores.argmax(axis=1)]))
        peers[f"faiss {name}"] = describing + searching
    show_ratio("Fit and predict", ours, peers, target=5)


def _splits() -> list[LabelledPictures]:
    return [read_class_folders(data_folder("caltech101") / name) for name in ("train", "test")]


def _both_ways(model, splits) -> float:
    return float(np.mean([model.fit(*train).score(*test) for train, test in (splits, splits[::-1])]))
