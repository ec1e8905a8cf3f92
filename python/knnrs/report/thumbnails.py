"""Small pictures that a page can carry inside itself."""

import base64
import io
import math
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from knnrs.images.decode import decode
from knnrs.parallel import map_ordered
from knnrs.progress import track
from knnrs.sources.archives.lookup import in_reading_order

File = TypeVar("File", bound=Path | bytes)

_QUALITY = 75
# All the thumbnails of a page, which then still opens in a few seconds.
_PAGE_BYTES = 30_000_000
# Enough for about 70 pixels a side. A smaller picture is of no use.
_FEWEST_BYTES = 2000
# What a photo's thumbnail takes for each pixel of its square. One with more detail is shrunk until it fits.
_BYTES_A_PIXEL = 0.3
_SHRINK = 0.85


def data_uri(pixels: NDArray[np.uint8], side: int | None = None) -> str:
    """RGB pixels as the `src` of an image, shrunk to fit a square of `side`. It has no metadata."""
    image, file = Image.fromarray(pixels), io.BytesIO()
    if side is not None:
        image.thumbnail((side, side))
    image.save(file, "JPEG", quality=_QUALITY, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def thumbnails(files: Iterable[File], side: int = 240) -> dict[File, str]:
    """The `data_uri` of each file, or "" for one that cannot be read any more.

    They shrink as they multiply, to fit one page together. The last of too many files get "" too.
    """
    distinct = list(dict.fromkeys(files))
    shown = distinct[: _PAGE_BYTES // _FEWEST_BYTES]
    share = _PAGE_BYTES // max(len(shown), 1)
    make = partial(thumbnail, side=min(side, math.isqrt(int(share / _BYTES_A_PIXEL))), most_bytes=share)
    made = map_ordered(lambda each: (each[0], make(each[1])), in_reading_order(shown))
    return dict.fromkeys(distinct, "") | dict(track(made, "Making thumbnails", len(shown)))


def thumbnail(file: Path | bytes, side: int, most_bytes: float = math.inf) -> str:
    try:
        pixels = decode(file, side * side).pixels
    except OSError:
        return ""
    while len(uri := data_uri(pixels, side)) > most_bytes:
        side = int(side * _SHRINK)
    return uri
