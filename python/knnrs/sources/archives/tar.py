"""The members of a tar file, plain or compressed."""

import io
import tarfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any, Self, cast

from knnrs.errors import UnreadableImageError
from knnrs.sources.archives.member import TOO_LARGE, Member, is_bomb

# tarfile reads a long name or an extended header whole. Real ones take a few kilobytes.
_LONGEST_HEADER = 1 << 20
# Writers pad an archive with zeros to a whole record, which is 10 KiB unless they are told otherwise.
_PADDING_CHECKED = 1 << 20


class _CheckedInfo(tarfile.TarInfo):
    """tarfile takes a damaged or missing header for the end of the archive, and says nothing."""

    @classmethod
    def fromtarfile(cls, archive: tarfile.TarFile) -> Self:
        try:
            return super().fromtarfile(archive)
        except tarfile.EOFHeaderError:  # type: ignore[attr-defined]
            raise
        except tarfile.HeaderError as error:
            raise tarfile.ReadError(str(error)) from error

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        """tarfile's source names this as the method for subclasses to override."""
        if self.size < 0 or (self.size > _LONGEST_HEADER and not self.isfile()):
            raise tarfile.ReadError("a header has an impossible size")
        return super()._proc_member(archive)  # type: ignore[misc]


def members(path: Path) -> Iterator[Member]:
    """A hard link is passed over, since its bytes are those of an earlier member."""
    packed = path.stat().st_size
    try:
        archive = tarfile.open(path, tarinfo=_CheckedInfo)  # noqa: SIM115
    except tarfile.ReadError:  # Its message has a line for each compression that was tried.
        raise UnreadableImageError("not a tar file, or damaged at its start") from None
    with archive:
        is_plain = isinstance(archive.fileobj, io.BufferedReader)
        while info := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # It would keep every header.
            if info.issym():
                yield Member.refused(info.name, "a symbolic link in an archive is not followed")
            elif info.isfile():
                if not is_plain and is_bomb(info.size, packed):
                    raise UnreadableImageError(f"not read from {info.name} on: {TOO_LARGE}")
                yield Member(info.name, info.size, partial(_open, archive, info), is_plain)
        # This also reaches the checksum of a compressed archive.
        if archive.fileobj.read(_PADDING_CHECKED).strip(b"\0"):
            raise UnreadableImageError("more follows the end of the archive, and is not read")


def _open(archive: tarfile.TarFile, info: tarfile.TarInfo) -> IO[bytes]:
    return cast("IO[bytes]", archive.extractfile(info))
