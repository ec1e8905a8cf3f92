"""What every kind of archive yields, and the limits on what it may unpack to."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

from knnrs.errors import KnnrsError, UnreadableImageError
from knnrs.images.formats import HEADER_BYTES, check_header

# A member is held in memory whole. This admits an uncompressed picture of 170 megapixels.
MEMBER_LIMIT = 512 << 20
# Where data must be unpacked to get past it, this bounds the work for each byte on disk. Photos reach 3.
_MOST_EXPANSION = 100
TOO_LARGE = f"it unpacks to more than the limit of {MEMBER_LIMIT >> 20} MiB"


class Member(NamedTuple):
    """A file in an archive, or a row of a table.

    Attributes:
        size: in bytes, or 0 if only reading it tells.
        open: gives its content. Use it within `archive_errors`.
        is_seekable: whether it is still cheap to open once later members have been read.
        is_row: whether it is a row, which is meant to be a picture whatever its name.
        is_elsewhere: once it has been read, whether it stands for another file, which may change by itself.
    """

    name: str
    size: int
    open: Callable[[], IO[bytes]]
    is_seekable: bool = True
    is_row: bool = False
    is_elsewhere: Callable[[], bool] | None = None

    @classmethod
    def refused(cls, name: str, reason: str, *, size: int = 0, is_row: bool = False) -> "Member":
        def refuse() -> IO[bytes]:
            raise UnreadableImageError(reason)

        return cls(name, size, refuse, is_row=is_row)

    def read_picture(self) -> bytes:
        """Its bytes. One that does not begin like a picture raises before the rest is unpacked."""
        if self.size > MEMBER_LIMIT:
            raise UnreadableImageError(TOO_LARGE)
        with archive_errors(), self.open() as file:
            header = file.read(HEADER_BYTES)
            check_header(header, self.name)
            # Asked for everything, zipfile would inflate a member that lies about its size.
            data = header + file.read(self.size or -1)
        if len(data) > MEMBER_LIMIT:
            raise UnreadableImageError(TOO_LARGE)
        return data


def is_bomb(unpacked: int, packed: int) -> bool:
    return unpacked > max(MEMBER_LIMIT, _MOST_EXPANSION * packed)


@contextmanager
def archive_errors() -> Iterator[None]:
    """Turns the errors of the readers and their codecs, which share no base, into `UnreadableImageError`."""
    try:
        yield
    except (KnnrsError, MemoryError):
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.errno:
            raise
        cause = " ".join(str(error).split()) or type(error).__name__
        raise UnreadableImageError(f"damaged or cut off ({cause})") from error
