"""DINOv2 tokens of the Caltech pictures. Making them needs the `deep` extra; reading them again does not."""

import numpy as np

import knnrs
from benchmarks.harness import cache_folder, data_folder
from knnrs.evaluate import LabelledPictures, read_class_folders
from knnrs.features.local import Features

SPLITS = ("train", "test")


def class_tokens() -> tuple[np.ndarray, list[str]]:
    """A float32 row for each picture, train before test, and the pictures' labels."""
    labels = [label for split in SPLITS for label in _pictures(split).labels]
    return _cached("classes").astype(np.float32), labels


def patch_tokens(rows: int = 200_000, queries: int = 10_000) -> tuple[np.ndarray, np.ndarray]:
    """Random float32 patch tokens of the training pictures, and queries from the test pictures."""
    patches = _cached("patches")
    in_train = int(_cached("counts")[: len(_pictures("train"))].sum())
    random = np.random.default_rng(0)
    row_numbers = random.choice(in_train, rows, replace=False)
    query_numbers = in_train + random.choice(len(patches) - in_train, queries, replace=False)
    return patches[row_numbers].astype(np.float32), patches[query_numbers].astype(np.float32)


def picture_tokens(split: str) -> tuple[list[Features], list[str]]:
    """What `Dino` gives for each picture of a split, with blank keypoints, and the pictures' labels."""
    labels = _pictures(split).labels
    first = 0 if split == "train" else len(_pictures("train"))
    patches = np.split(_cached("patches"), np.cumsum(_cached("counts")))[first : first + len(labels)]
    classes = _cached("classes")[first : first + len(labels)].astype(np.float32)
    return [
        Features(np.array(rows, np.float32), np.zeros((len(rows), 2), np.float32), embedding)
        for rows, embedding in zip(patches, classes, strict=True)
    ], labels


def _pictures(split: str) -> LabelledPictures:
    return read_class_folders(data_folder("caltech101") / split)


def _cached(name: str) -> np.ndarray:
    files = {part: cache_folder() / f"dino-caltech-{part}.npy" for part in ("patches", "classes", "counts")}
    if not all(file.exists() for file in files.values()):
        patches, classes = [], []
        for features in knnrs.Dino().many(path for split in SPLITS for path in _pictures(split).paths):
            patches.append(features.descriptors.astype(np.float16))
            classes.append(features.embedding.astype(np.float16))
        np.save(files["patches"], np.concatenate(patches))
        np.save(files["classes"], classes)
        np.save(files["counts"], [len(rows) for rows in patches])
    return np.load(files[name], mmap_mode="r").view(np.ndarray)
