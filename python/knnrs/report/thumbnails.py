"""Small pictures that a page can carry inside itself."""

import base64
import io
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from knnrs.images.decode import decode
from knnrs.parallel import map_ordered
from knnrs.progress import track

File = TypeVar("File", bound=Path | bytes)

_QUALITY = 75


def data_uri(pixels: NDArray[np.uint8], side: int | None = None) -> str:
    """RGB pixels as the `src` of an image, shrunk to fit a square of `side`. It has no metadata."""
    image, file = Image.fromarray(pixels), io.BytesIO()
    if side is not None:
        image.thumbnail((side, side))
    image.save(file, "JPEG", quality=_QUALITY, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def thumbnails(files: Iterable[File], side: int = 240) -> dict[File, str]:
    """The `data_uri` of each file, or "" for one that cannot be read any more."""

    def thumbnail(file: File) -> str:
        try:
            return data_uri(decode(file, side * side).pixels, side)
        except OSError:
            return ""

    distinct = list(dict.fromkeys(files))
    uris = list(track(map_ordered(thumbnail, distinct), "Making thumbnails", len(distinct)))
    return dict(zip(distinct, uris, strict=True))
