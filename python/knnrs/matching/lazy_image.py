"""One picture of a pair, read and decoded only as far as the comparison gets."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knnrs.features.compact_sift import stored_features, unpack_features
from knnrs.features.local import Features
from knnrs.features.tiny_image import tiny_image
from knnrs.images.decode import SHARED_PIXELS, Picture, decode, read_picture
from knnrs.images.depth import UnsupportedSamplesError
from knnrs.images.encoding import Encoding, read_encoding
from knnrs.images.metadata import Metadata, read_metadata
from knnrs.images.samples import read_samples
from knnrs.images.source import RereadableSource, digest_of, open_source, read_bytes
from knnrs.parallel import cached_property


@dataclass(eq=False)
class LazyImage:
    """A picture of this `digest`, `size` and features. `load` gives its file's bytes or its pixels.

    `is_plain_lossless` is as in `Picture`, and may be left False.
    """

    load: Callable[[], bytes | Picture]
    digest: bytes
    size: tuple[int, int]
    features: Features
    tiny_image: NDArray[np.uint8]
    is_plain_lossless: bool = False
    _decoded: dict[int, NDArray[np.uint8]] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def read(cls, source: RereadableSource) -> "LazyImage":
        picture = read_picture(source, max_pixels=SHARED_PIXELS)
        load = (lambda: source) if isinstance(source, bytes | Picture) else partial(read_bytes, source)
        size = picture.width, picture.height
        features = unpack_features(stored_features(picture), max(size))
        return cls(load, digest_of(source), size, features, tiny_image(picture.pixels))

    @property
    def order(self) -> tuple[bytes, bytes]:
        """Which of a pair goes first. The pixels decide, so that a file's format or tags change nothing."""
        return self.tiny_image.tobytes(), self.digest

    @property
    def sift_pixel(self) -> float:
        """How many pixels in a row make one of those that SIFT saw."""
        return max(1.0, math.sqrt(math.prod(self.size) / SHARED_PIXELS))

    def pixels(self, reduction: float = 1) -> NDArray[np.uint8]:
        """The picture in sRGB, with its sides divided by `reduction` at most."""
        factor = 1 << max(1, int(min(reduction, self.sift_pixel))).bit_length() - 1  # Few sizes to keep.
        if factor not in self._decoded:
            self._decoded[factor] = decode(self._content, math.prod(self.size) // factor**2).pixels
        return self._decoded[factor]

    @cached_property
    def samples(self) -> NDArray[Any] | None:
        with suppress(UnsupportedSamplesError):
            return read_samples(self._content)
        return None

    @cached_property
    def encoding(self) -> Encoding:
        return read_encoding(self._content) if isinstance(self._content, bytes) else Encoding()

    @cached_property
    def metadata(self) -> Metadata:
        return read_metadata(open_source(self._content)) if isinstance(self._content, bytes) else Metadata()

    @cached_property
    def _content(self) -> bytes | Picture:
        return self.load()
