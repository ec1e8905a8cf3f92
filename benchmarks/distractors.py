"""Large folders for the scale cases: the Holidays photos among made-up pictures.

A made-up picture is a warped crop of a Corel or Caltech picture, or a mosaic of up to nine such crops.
Picture n is the same in every folder, so a small folder is the start of a larger one.
"""

import os
import shutil
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import cache_folder, data_folder

WIDTH, HEIGHT = 400, 300
GRIDS = [(1, 1), (2, 1), (2, 2), (2, 2), (2, 2), (3, 2), (3, 2), (3, 3)]


def pictures(count: int) -> list[Path]:
    """The Holidays photos and enough made-up pictures to give `count`. Those not yet made are made now."""
    photos = sorted(data_folder("holidays").glob("*.jpg"))
    folder = cache_folder() / "distractors"
    folder.mkdir(exist_ok=True)
    made = [folder / f"made-{number:06}.jpg" for number in range(count - len(photos))]
    for number, path in enumerate(made):
        if not path.exists():
            draft = folder / "draft"
            draft.write_bytes(cv2.imencode(".jpg", _mosaic(number), [cv2.IMWRITE_JPEG_QUALITY, 88])[1])
            draft.replace(path)
    _sources.cache_clear()
    return photos + made


def fill(folder: Path, paths: list[Path]) -> Path:
    """Puts these pictures in the folder, without a second copy of the made-up ones."""
    folder.mkdir(parents=True, exist_ok=True)
    for path in paths:
        if not (folder / path.name).exists():
            (os.link if path.is_relative_to(cache_folder()) else shutil.copy2)(path, folder / path.name)
    return folder


@cache
def _sources(name: str) -> list[np.ndarray]:
    return [cv2.imread(str(path)) for path in sorted(data_folder(name).rglob("*.jpg"))]


def _mosaic(number: int) -> np.ndarray:
    random = np.random.default_rng(number)
    columns, rows = GRIDS[random.integers(len(GRIDS))]
    # Caltech's pictures are too small and plain to fill a whole frame.
    sources = _sources("corel1000") + (_sources("caltech101") if rows > 1 else [])
    size = (-(-WIDTH // columns), -(-HEIGHT // rows))
    tiles = [
        [_warped_crop(sources[random.integers(len(sources))], size, random) for _ in range(columns)]
        for _ in range(rows)
    ]
    return cv2.vconcat([cv2.hconcat(row) for row in tiles])[:HEIGHT, :WIDTH]


def _warped_crop(source: np.ndarray, size: tuple[int, int], random: np.random.Generator) -> np.ndarray:
    corners = np.array([0, size[0], size[0] + 1j * size[1], 1j * size[1]])
    turn = random.uniform(0.7, 1.3) * np.exp(1j * random.uniform(-np.pi, np.pi))
    centre = complex(*(random.uniform(0.3, 0.7, 2) * source.shape[1::-1]))
    skew = random.uniform(-0.2, 0.2, 8).view(complex) * min(size)
    region = centre + (corners - corners.mean() + skew) * turn
    warp = cv2.getPerspectiveTransform(*(z.astype(np.complex64).view("2f4") for z in (region, corners)))
    crop = cv2.warpPerspective(source, warp, size, borderMode=cv2.BORDER_REFLECT)
    return cv2.convertScaleAbs(crop, alpha=random.uniform(0.75, 1.15))
