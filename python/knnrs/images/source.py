"""A picture in a form that can be read more than once, and the digest that identifies its content."""

import hashlib
import io
import os
from pathlib import Path
from typing import IO, TypeAlias, cast, overload

import numpy as np

from knnrs.images.decode import ImageSource, Picture, read_picture, whole_file
from knnrs.images.formats import HEADER_BYTES, check_header

RereadableSource: TypeAlias = Path | bytes | Picture


@overload
def rereadable(image: Path) -> Path | bytes: ...
@overload
def rereadable(image: ImageSource) -> RereadableSource: ...
def rereadable(image: ImageSource) -> RereadableSource:
    """A path made absolute, the bytes of a pipe or an open file, or an array or PIL image decoded in full."""
    source = rereadable_undecoded(image)
    return source if isinstance(source, Path | bytes) else read_picture(source)


def rereadable_undecoded(image: ImageSource) -> ImageSource:
    """`rereadable`, but arrays and PIL images stay as they are, since a reduced decode is much faster."""
    if isinstance(image, str | os.PathLike):
        path = Path(image).absolute()
        # A link to a file keeps its own name, as it does in a collection.
        return path.read_bytes() if path.is_fifo() else path.parent.resolve() / path.name
    if isinstance(image, bytearray | memoryview):
        return bytes(image)
    return whole_file(cast("IO[bytes]", image)) if hasattr(image, "read") else image


def open_source(source: Path | bytes) -> io.BufferedReader | io.BytesIO:
    return source.open("rb") if isinstance(source, Path) else io.BytesIO(source)


def digest_of(source: RereadableSource) -> bytes:
    """The SHA-256 of a file, as `digest_of_file` gives it, or of a decoded picture's shape and pixels."""
    if isinstance(source, Picture):
        digest = hashlib.sha256(repr(source.pixels.shape).encode())
        digest.update(np.ascontiguousarray(source.pixels).data)
        return digest.digest()
    with open_source(source) as file:
        return digest_of_file(file, str(source) if isinstance(source, Path) else "")


def digest_of_file(file: io.BufferedReader | io.BytesIO, name: str) -> bytes:
    """The SHA-256 of a file that is open at its start.

    Raises `UnreadableImageError` if it does not begin like a picture, so that a film is not read to its end.
    """
    check_header(file.read(HEADER_BYTES), name)
    file.seek(0)
    return hashlib.file_digest(file, "sha256").digest()
