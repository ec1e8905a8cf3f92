"""Fashion-MNIST, whose parts are "train" and "t10k"."""

import gzip

import numpy as np

from benchmarks.harness import data_folder


def fashion_images(part: str) -> np.ndarray:
    return _read(f"{part}-images-idx3", header=16).reshape(-1, 28, 28)


def fashion_labels(part: str) -> np.ndarray:
    return _read(f"{part}-labels-idx1", header=8)


def _read(name: str, header: int) -> np.ndarray:
    data = gzip.decompress((data_folder("fashion-mnist") / f"{name}-ubyte.gz").read_bytes())
    return np.frombuffer(data, np.uint8, offset=header)
