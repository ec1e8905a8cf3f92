"""Resized and re-encoded copies: how many are removable, and whether an original is ever listed."""

import io
import os
import random
import shutil
import subprocess
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
from PIL import Image

import knnrs
from benchmarks.harness import case, data_folder, scratch_folders, show_figure

Resizer = Callable[[Image.Image, tuple[int, int]], Image.Image]

_QUALITIES = {"JPEG": (50, 70, 80, 90, 97), "WEBP": (60, 75, 90), "PNG": (0,), "HEIF": (40, 55, 80)}
_FACTORS = (0.2, 0.3, 0.42, 0.5, 0.67, 0.8)
_LARGE_PIXELS = 6e6


def _pillow(filter: Image.Resampling) -> Resizer:
    return lambda image, size: image.resize(size, filter)


def _opencv(filter: int) -> Resizer:
    return lambda image, size: Image.fromarray(cv2.resize(np.asarray(image), size, interpolation=filter))


def _magick(*options: str) -> Resizer:
    def resize(image: Image.Image, size: tuple[int, int]) -> Image.Image:
        image.save(file := io.BytesIO(), "PPM")
        command = [shutil.which("magick") or "convert", "-", *options, "{}x{}!".format(*size), "ppm:-"]
        done = subprocess.run(command, input=file.getvalue(), capture_output=True, check=True)
        return Image.open(io.BytesIO(done.stdout))

    return resize


_RESIZERS: dict[str, list[Resizer]] = {
    "same size": [lambda image, size: image],
    "Pillow": [_pillow(filter) for filter in Image.Resampling],
    "OpenCV": [_opencv(filter) for filter in range(cv2.INTER_LANCZOS4 + 1)],
    "ImageMagick": [
        *(_magick(option) for option in ("-resize", "-thumbnail", "-scale")),
        *(_magick("-filter", name, "-resize") for name in ("Mitchell", "Triangle", "Catrom")),
    ],
}


@case
def removable_copies() -> None:
    """60 photos that no threshold was set on, each with 16 copies. Needs ImageMagick."""
    holidays = [path for path in sorted(data_folder("holidays").glob("*.jpg")) if int(path.stem[:4]) % 2]
    corel = [path for path in sorted(data_folder("corel1000").rglob("*.jpg")) if int(path.stem) % 2]
    caltech = sorted((data_folder("caltech101") / "test").rglob("*.jpg"))
    rng = random.Random(0)
    _measure([*rng.sample(holidays, 30), *rng.sample(corel, 15), *rng.sample(caltech, 15)], each=16)


@case
def removable_large_copies() -> None:
    """The JPEGs of 6 megapixels or more in the folder `large-photos`, each with 4 copies."""
    paths = sorted(data_folder("large-photos").glob("*.jpg"))
    _measure([path for path in paths if np.prod(Image.open(path).size) >= _LARGE_PIXELS], each=4)


def _measure(photos: Sequence[Path], each: int) -> None:
    """Each copy is alone with its original, which is once the older file and once the newer."""
    pillow_heif.register_heif_opener()
    outcomes: defaultdict[str, list[bool]] = defaultdict(list)
    originals_listed, seconds = 0, []
    for photo, resizer, format, data in _copies(photos, each):
        with scratch_folders() as (folder, store):
            shutil.copyfile(photo, original := folder / "original.jpg")
            (folder / "copy").write_bytes(data)
            collection = knnrs.Collection.open(folder, store=store, features=["sift"])
            for age in (0, 3e9):
                os.utime(original, (age, age))
                start = time.perf_counter()
                listed = {member.path.name for group in collection.duplicates() for member in group.members}
                seconds.append(time.perf_counter() - start)
                originals_listed += original.name in listed
                for name in ("all", resizer, format):
                    outcomes[name].append(listed == {"copy"})
            if listed != {"copy"}:
                print(f"{photo.name}, {resizer}, {format}: listed {sorted(listed)}")
    print(", ".join(f"{name} {np.mean(found):.1%}" for name, found in outcomes.items()))
    show_figure(
        f"share of {len(seconds) // 2} copies that is removable", np.mean(outcomes["all"]), at_least=0.97
    )
    show_figure("originals listed", originals_listed, at_most=0)
    show_figure("median seconds for a pair", np.median(seconds))


def _copies(photos: Sequence[Path], each: int) -> Iterator[tuple[Path, str, str, bytes]]:
    rng = random.Random(0)
    ways = list(product(_RESIZERS, _QUALITIES))
    rng.shuffle(ways)
    for number, photo in enumerate(photos):
        image = Image.open(photo).convert("RGB")
        image.info = {}
        for resizer, format in (ways[(number * each + step) % len(ways)] for step in range(each)):
            factor = rng.choice(_FACTORS)
            size = round(image.width * factor), round(image.height * factor)
            options = {"quality": rng.choice(_QUALITIES[format]), "enc_params": {"preset": "fast"}}
            rng.choice(_RESIZERS[resizer])(image, size).save(file := io.BytesIO(), format, **options)
            yield photo, resizer, format, file.getvalue()
