"""A picture in a form that can be read more than once, and the digest that identifies its content."""

import errno
import hashlib
import io
import os
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeAlias, cast, overload

import numpy as np

from knnrs.images.decode import ImageSource, Picture, open_file, read_picture, whole_file
from knnrs.images.formats import HEADER_BYTES, check_header

RereadableSource: TypeAlias = Path | bytes | Picture

if TYPE_CHECKING:
    _NativePath = Path
else:
    _NativePath = type(Path())  # Python 3.11 cannot derive from Path itself.


class ImageName(_NativePath):
    """The name of a picture that was given in memory, as a path that opens that picture and no file.

    It equals the plain path of its name, but not the same name in another collection.
    """

    # A path that is derived from one, such as its parent, is of this class too but has no location.
    location: Path | None = None
    _owner: object = None

    @classmethod
    def of(cls, name: str, location: Path, owner: object) -> "ImageName":
        """`location` is the path of its copy, which lasts as long as `owner` does."""
        path = cls(name)
        path.location, path._owner = location, owner
        return path

    def __eq__(self, other: object) -> bool:
        if isinstance(other, ImageName) and self.location and other.location:
            return self.location == other.location
        return super().__eq__(other)

    def __hash__(self) -> int:
        return super().__hash__()

    def __repr__(self) -> str:
        return repr(Path(str(self)))

    def __reduce__(self) -> tuple[Any, ...]:
        return ImageName.of, (str(self), self.location, None)

    def absolute(self) -> Any:
        return self.location or super().absolute()

    def as_uri(self) -> str:
        return self.location.as_uri() if self.location else super().as_uri()

    def open(self, *arguments: Any, **options: Any) -> Any:
        return open_file(self.location) if self.location else super().open(*arguments, **options)

    def stat(self, **options: Any) -> os.stat_result:
        if self.location:
            raise FileNotFoundError(errno.ENOENT, "a picture in memory is no file", str(self))
        return super().stat(**options)


def location_of(path: Path) -> Path:
    """Where a picture's bytes are, which is its path unless it was given in memory."""
    return path.location or path if isinstance(path, ImageName) else path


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
    if isinstance(image, ImageName) and image.location:
        return image
    if isinstance(image, str | os.PathLike):
        path = Path(image).absolute()
        # A link to a file keeps its own name, as it does in a collection.
        return path.read_bytes() if path.is_fifo() else path.parent.resolve() / path.name
    if isinstance(image, bytearray | memoryview):
        return bytes(image)
    return whole_file(cast("IO[bytes]", image)) if hasattr(image, "read") else image


def open_source(source: Path | bytes) -> io.BufferedReader | io.BytesIO:
    return open_file(source) if isinstance(source, Path) else io.BytesIO(source)


def read_bytes(source: Path | bytes) -> bytes:
    with open_source(source) as file:
        return file.read()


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
