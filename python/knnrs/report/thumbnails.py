"""Small pictures that a page can carry inside itself."""

import base64
import io
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from knnrs.images.decode import decode
from knnrs.parallel import map_ordered
from knnrs.progress import track

_QUALITY = 75


def data_uri(pixels: NDArray[np.uint8], side: int | None = None) -> str:
    """RGB pixels as the `src` of an image, shrunk to fit a square of `side`. It has no metadata."""
    image, file = Image.fromarray(pixels), io.BytesIO()
    if side is not None:
        image.thumbnail((side, side))
    image.save(file, "JPEG", quality=_QUALITY, optimize=True)
    return "data:image/jpeg;base64," + base64.b64encode(file.getvalue()).decode()


def thumbnails(paths: Iterable[Path], side: int = 240) -> dict[Path, str]:
    """The `data_uri` of each file, or "" for one that cannot be read any more."""

    def thumbnail(path: Path) -> str:
        try:
            return data_uri(decode(path, side * side).pixels, side)
        except OSError:
            return ""

    distinct = list(dict.fromkeys(paths))
    uris = list(track(map_ordered(thumbnail, distinct), "Making thumbnails", len(distinct)))
    return dict(zip(distinct, uris, strict=True))
