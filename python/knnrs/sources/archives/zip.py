"""The members of a zip file."""

import zipfile
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from knnrs.sources.archives.member import Member

_ENCRYPTED = 1 << 0
_UTF8_NAME = 1 << 11
# zipfile puts no bound on what bzip2 and LZMA unpack to.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def members(path: Path) -> Iterator[Member]:
    with zipfile.ZipFile(path) as archive:
        for info in archive.infolist():
            name, size = _name_of(info), info.file_size
            if name.endswith(("/", "\\")):
                continue
            if info.flag_bits & _ENCRYPTED:
                yield Member.refused(name, "it is encrypted", size=size)
            elif info.compress_type not in _METHODS:
                yield Member.refused(name, "it is compressed by another method than deflate", size=size)
            else:
                yield Member(name, size, partial(archive.open, info))


def _name_of(info: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without saying so."""
    if not info.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):
            return info.filename.encode("cp437").decode()
    return info.filename
