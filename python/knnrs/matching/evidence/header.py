"""What a file says about its own making: the camera's record and the JPEG quantiser."""

import os
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import IO

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image

from knnrs.images.formats import DAMAGE, open_image
from knnrs.images.tiff import read_tags

_USUAL_COARSENESS = {"GIF": 12.0, "WEBP": 3.0, "AVIF": 3.0, "HEIF": 1.5}
_TAG = ExifTags.Base
_EXPOSURE_TAGS = (_TAG.DateTimeOriginal, _TAG.SubsecTimeOriginal, _TAG.ExposureTime, _TAG.FNumber)


@dataclass(frozen=True, eq=False)
class Header:
    """The facts ahead of the pixels.

    Attributes:
        exposure: when and how the shutter opened, as far as EXIF tells.
        transparent: whether the file has room for transparency.
        bits: of each sample.
        size: of the file, in bytes.
        steps: shape (8, 8): a JPEG's quantiser steps for luma, as stored.
    """

    format: str | None = None
    transparent: bool = False
    bits: int = 8
    size: int = 0
    exposure: dict[int, str | float] = field(default_factory=dict)
    orientation: int = 1
    steps: NDArray[np.float32] | None = None

    @property
    def coarseness(self) -> float:
        """About how many grey levels the format's rounding moves a smooth patch."""
        if self.steps is not None:
            return float(self.steps[:3, :3].mean()) / 7
        return _USUAL_COARSENESS.get(self.format or "", 0.0)

    def is_other_exposure(self, other: "Header") -> bool:
        """Whether the two records contradict each other. A missing entry contradicts nothing."""
        return any(self.exposure[tag] != other.exposure[tag] for tag in self.exposure.keys() & other.exposure)


def read_header(file: IO[bytes]) -> Header:
    image = open_image(file, "")
    tables = getattr(image, "quantization", None)
    steps = np.array(tables[min(tables)], np.float32).reshape(8, 8).clip(1) if tables else None
    header = Header(image.format, image.has_transparency_data, _bits(image, file), steps=steps)
    # Asking a PNG for EXIF that was not ahead of the pixels would decode them all.
    if image.format != "PNG" or "exif" in image.info:
        with suppress(*DAMAGE):  # Damaged tags say nothing.
            exif = image.getexif()
            tags = {**exif, **exif.get_ifd(ExifTags.IFD.Exif)}
            exposure = {int(tag): value for tag in _EXPOSURE_TAGS if (value := _plain(tag, tags.get(tag)))}
            header = replace(header, exposure=exposure, orientation=int(tags.get(_TAG.Orientation, 1)))
    return replace(header, size=file.seek(0, os.SEEK_END))


def _bits(image: Image.Image, file: IO[bytes]) -> int:
    """Pillow opens deep colour as 8-bit RGB. TIFF has a tag, HEIF a note, and PNG the raw mode of a tile."""
    if image.format == "TIFF":
        file.seek(0)
        return int(max(8, *read_tags(file).get(_TAG.BitsPerSample, (8,))))
    deep = any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))
    return int(image.info.get("bit_depth", 16 if deep else 8))


def _plain(tag: int, value: str | float | None) -> str | float | None:
    """The value without the differences that programs introduce when they rewrite it."""
    if value is None:
        return None
    if tag in (_TAG.ExposureTime, _TAG.FNumber):
        return float(f"{float(value):.2g}") if float(value) > 0 else None
    digits = "".join(filter(str.isdigit, str(value)))
    return digits.rstrip("0") or None
