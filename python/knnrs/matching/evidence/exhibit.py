"""One of the two pictures in a comparison, decoded only as far as the comparison gets."""

import hashlib
import io
import math
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, cast

import numpy as np
from numpy.typing import NDArray

from knnrs.features.local import Features
from knnrs.features.sift import Sift
from knnrs.features.tiny_image import tiny_image
from knnrs.images.decode import SHARED_PIXELS, ImageSource, Picture, decode, read_picture, whole_file
from knnrs.matching.evidence.header import Header, read_header
from knnrs.matching.evidence.texture import Texture

Source = Path | bytes | Picture
"""A picture in a form that can be read more than once."""


@dataclass(eq=False)
class Exhibit:
    source: Source
    digest: bytes
    size: tuple[int, int]
    frames: int
    features: Features
    tiny_image: NDArray[np.uint8]
    _decoded: dict[int, NDArray[np.uint8]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def read(cls, image: ImageSource) -> "Exhibit":
        source = _rereadable(image)
        picture = read_picture(source, max_pixels=SHARED_PIXELS)
        size = picture.width, picture.height
        features = Sift()(picture)
        return cls(source, _digest(source), size, picture.frames, features, tiny_image(picture.pixels))

    @property
    def area(self) -> int:
        return self.size[0] * self.size[1]

    @property
    def preview_step(self) -> float:
        """How many pixels in a row make one of those that SIFT saw."""
        return max(1.0, math.sqrt(self.area / SHARED_PIXELS))

    def pixels(self, enough: float) -> NDArray[np.uint8]:
        """The upright picture in RGB, reduced by a whole factor to about `enough` pixels or more."""
        # Few distinct sizes, so that a request gets the same pixels whatever was asked before it.
        factor = max(1, int((self.area / (0.9 * max(enough, SHARED_PIXELS))) ** 0.5))
        factor = 1 << factor.bit_length() - 1
        if factor not in self._decoded:
            self._decoded[factor] = decode(self.source, self.area // factor**2).pixels
        return self._decoded[factor]

    @cached_property
    def preview(self) -> NDArray[np.uint8]:
        return Picture(self.pixels(SHARED_PIXELS), *self.size).shrunk(2 * SHARED_PIXELS).pixels

    @cached_property
    def texture(self) -> Texture:
        return Texture.of(self.preview)

    @cached_property
    def header(self) -> Header:
        if isinstance(self.source, Picture):
            return Header()
        with self.source.open("rb") if isinstance(self.source, Path) else io.BytesIO(self.source) as file:
            return read_header(file)


def _rereadable(image: ImageSource) -> Source:
    if isinstance(image, str | os.PathLike):
        return Path(image).absolute()
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    if hasattr(image, "read"):
        return whole_file(cast("IO[bytes]", image))
    return read_picture(image)


def _digest(source: Source) -> bytes:
    if isinstance(source, Picture):
        return hashlib.sha256(repr(source.pixels.shape).encode() + source.pixels.tobytes()).digest()
    if isinstance(source, bytes):
        return hashlib.sha256(source).digest()
    with source.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()
