"""How a file's pixels are compressed, and the same compression of other pixels."""

import bisect
import hashlib
import io
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, JpegImagePlugin

from knnrs.images.decode import orientation_of, to_array
from knnrs.images.formats import open_image, webp_chunks
from knnrs.images.jpeg_pixels import sound_jpeg_pixels
from knnrs.images.samples import through_straight_alpha

Pixels = NDArray[np.uint8]

BLOCK = 8
_COSINES = cv2.dct(np.eye(BLOCK, dtype=np.float32), flags=cv2.DCT_ROWS)
_DCT = np.kron(_COSINES, _COSINES).T[1:].copy()  # Without the mean.
_ROUNDING = 1.0  # Rounding pixels to whole levels seldom moves a coefficient by more.
_PRIOR = 50  # So many coefficients are counted as if they were a source's, so that a few prove nothing.
_SAMPLE_PIXELS = 1 << 17


class LatticeFit(NamedTuple):
    """A JPEG rounds each coefficient to a lattice, and its source's lie evenly within half a step."""

    near: float = 0.5  # The share within a quarter step: a half for the source, and more for a descendant.
    outside: float = 0.0  # The share beyond half a step, which cannot have been rounded to the JPEG's.
    # Of the large ones, the share within a quarter step or beyond three quarters. Slight noise on the source
    # leaves that at a half, and a later codec's bell-shaped errors make it more.
    bell_shaped: float = 0.5


class Encoding(NamedTuple):
    """The default stands for a lossless file, and for any whose losses cannot be told."""

    tables: tuple[tuple[int, ...], ...] = ()  # A JPEG's quantiser steps for each channel.
    subsampling: int = 2  # Of a JPEG's chroma, as Pillow numbers it.
    orientation: int = 1  # Of a JPEG, whose blocks lie as it is stored.
    lossy_bytes: int = 0  # The length without tags of a lossy WebP, HEIF or AVIF, whose steps vary by block.
    profile: bytes | None = None
    indices: bytes | None = None  # A digest of the palette indices, which are a label mask's content.
    is_webp: bool = False

    @property
    def is_lossy(self) -> bool:
        return bool(self.tables or self.lossy_bytes)

    def encode(self, pixels: Pixels) -> bytes:
        return _saved(pixels, "JPEG", qtables=self.tables, subsampling=self.subsampling)

    def round_trip(self, pixels: Pixels) -> Pixels:
        """RGB or premultiplied RGBA as it comes back from such a file, as far as that can be told."""
        if not self.tables:
            return pixels if pixels.shape[2] == 3 else through_straight_alpha(pixels)
        return _decoded(self.encode(pixels), pixels)

    def lattice_fit(self, own: Pixels, other: Pixels) -> LatticeFit:
        """How another picture's cosine coefficients lie to this JPEG's, where those are not zero."""
        height, width = own.shape[0] // BLOCK * BLOCK, own.shape[1] // BLOCK * BLOCK
        if not (self.tables and height and width):
            return LatticeFit()
        lumas = [cv2.cvtColor(each, cv2.COLOR_RGB2GRAY) for each in (own, other)]
        planes = np.stack([*lumas, cv2.inRange(own[..., :3], (1, 1, 1), (254, 254, 254))])[:, :height, :width]
        blocks = planes.reshape(3, -1, BLOCK, width // BLOCK, BLOCK).swapaxes(2, 3).reshape(3, -1, BLOCK**2)
        # Not a matrix product, since BLAS would start threads of its own inside each of ours.
        ours, theirs = np.einsum("pbi,ci->pbc", blocks[:2].astype(np.float32), _DCT)
        steps = np.array(self.tables[0][1:], np.float32)
        used = np.abs(ours) > steps / 2 + _ROUNDING
        unclipped = used & blocks[2].all(axis=1, keepdims=True)  # Clipping moves a block off the lattice.
        gaps = np.abs(ours - theirs)
        near, outside = (gaps < steps / 4)[used].sum(), (gaps > steps / 2 + _ROUNDING)[unclipped].sum()
        large = unclipped & (np.abs(ours) > 1.5 * steps)  # Noise alone lifts many to the first step.
        bell_shaped = (np.abs(gaps - steps / 2) > steps / 4)[large].sum()
        return LatticeFit(
            (near + _PRIOR / 2) / (used.sum() + _PRIOR),
            outside / (unclipped.sum() + _PRIOR),
            (bell_shaped + _PRIOR / 2) / (large.sum() + _PRIOR),
        )


_FLAT = [Encoding(((1, *[step] * 63),)) for step in sorted({round(1.125**power) for power in range(48)})]


def read_encoding(data: bytes) -> Encoding:
    image = open_image(io.BytesIO(data), "")
    profile = image.info.get("icc_profile") or None
    if isinstance(image, JpegImagePlugin.JpegImageFile):
        tables = tuple(tuple(image.quantization.get(layer[3], ())) for layer in image.layer)
        subsampling = max(JpegImagePlugin.get_sampling(image), 0)
        return Encoding(tables if all(tables) else (), subsampling, orientation_of(image), 0, profile)
    chunks = (name for name, _, _ in webp_chunks(data)) if image.format == "WEBP" else ()
    is_lossy = image.format in ("HEIF", "AVIF") or b"VP8 " in chunks  # A lossless WebP has "VP8L".
    tags = sum(len(image.info.get(name) or b"") for name in ("exif", "xmp", "icc_profile"))
    indices = hashlib.sha256(image.tobytes()).digest() if image.mode == "P" else None
    length = max(len(data) - tags, 1) * is_lossy
    return Encoding(lossy_bytes=length, profile=profile, indices=indices, is_webp=image.format == "WEBP")


def jpeg_of_equal_error(pixels: Pixels, other: Pixels) -> tuple[Pixels, int]:
    """The pixels and length of a JPEG that is as far from `pixels` as `other` is.

    It stands in for codecs that cannot be run as a file was made. Like them it has one step for all
    frequencies and keeps means. Its blocks are offset, or they might fit those of an earlier JPEG.
    """
    shifted, other = (np.pad(each, ((3, 0), (3, 0), (0, 0)), "edge") for each in (pixels, other))
    rows = sampled_rows(shifted)
    sample, grey = shifted[rows], cv2.cvtColor(shifted[rows], cv2.COLOR_RGB2GRAY)

    def error(version: Pixels) -> float:
        return cv2.norm(grey, cv2.cvtColor(version, cv2.COLOR_RGB2GRAY))

    found = bisect.bisect(_FLAT[:-1], error(other[rows]), key=lambda each: error(each.round_trip(sample)))
    # One step finer for the length, since no bytes would have bought off the other's colour conversions.
    length = len(_FLAT[max(found - 1, 0)].encode(shifted))
    return np.ascontiguousarray(_FLAT[found].round_trip(shifted)[3:, 3:]), length


def webps_of_length(pixels: Pixels, length: int) -> Iterator[Pixels]:
    """The pixels of a few WebPs, ever nearer this length. Their loop filter smears edges as no JPEG does."""
    sample, tried = pixels[sampled_rows(pixels)], list[int]()
    sample_length = cache(lambda quality: len(_saved(sample, "WEBP", quality=quality)))
    wanted = length * len(sample) / len(pixels)
    while (quality := bisect.bisect_left(range(100), wanted, key=sample_length)) not in tried and len(
        tried
    ) < 3:
        tried.append(quality)
        yield _decoded(data := _saved(pixels, "WEBP", quality=quality), pixels)
        wanted = length * sample_length(quality) / len(data)


def sampled_rows(pixels: Pixels) -> NDArray[np.bool_]:
    """Bands of whole JPEG blocks from all over a picture."""
    return np.asarray(
        np.arange(len(pixels)) // (2 * BLOCK) % (pixels[..., 0].size // _SAMPLE_PIXELS + 1) == 0
    )


def _saved(pixels: Pixels, format: str, **options: Any) -> bytes:
    Image.fromarray(pixels[..., :3]).save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def _decoded(data: bytes, source: Pixels) -> Pixels:
    image = open_image(io.BytesIO(data), "")
    colors = to_array(image) if (direct := sound_jpeg_pixels(image)) is None else direct
    return colors if source.shape[2] == 3 else np.dstack([colors, source[..., 3]])
