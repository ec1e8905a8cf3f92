"""One pass over an archive of any kind, with a safe and distinct name for each member."""

from collections import Counter
from collections.abc import Callable, Generator, Iterator
from functools import lru_cache
from pathlib import Path
from posixpath import splitext

from knnrs.errors import UnreadableImageError
from knnrs.sources.archives import parquet, tar, zip
from knnrs.sources.archives.member import Member, archive_errors
from knnrs.sources.archives.names import PARQUET_SUFFIXES, TAR_SUFFIXES, ZIP_SUFFIXES
from knnrs.sources.special_folders import system_folder

_READERS: dict[tuple[str, ...], Callable[[Path], Iterator[Member]]] = {
    TAR_SUFFIXES: tar.members,
    ZIP_SUFFIXES: zip.members,
    PARQUET_SUFFIXES: parquet.members,
}


def scan(archive: Path) -> Generator[Member, None, None]:
    """The members that would count in a folder. They can be opened until the pass ends.

    Raises `UnreadableImageError` where the archive is damaged, after the members before that place.
    """
    read = next((each for ends, each in _READERS.items() if archive.name.lower().endswith(ends)), None)
    if read is None:
        raise UnreadableImageError("this kind of archive is not read; tar, zip and Parquet are")
    uses: Counter[str] = Counter()
    with archive_errors():
        for member in read(archive):
            parts = _parts(member.name)
            if not (parts[-1].startswith(".") or _is_passed_over(parts[:-1])):
                yield member._replace(name=_distinct("/".join(parts), uses))


def _parts(name: str) -> tuple[str, ...]:
    """No name may lead out of its archive, where it would be taken for that of a file."""
    parts = name.replace("\\", "/").replace("\0", "_").split("/")
    return tuple("__" if part == ".." else part for part in parts if part not in ("", ".")) or ("_",)


@lru_cache(maxsize=1024)
def _is_passed_over(folder: tuple[str, ...]) -> bool:
    return any(part[0] == "." or system_folder(folder[: depth + 1]) for depth, part in enumerate(folder))


def _distinct(name: str, uses: Counter[str]) -> str:
    """An archive that was appended to can hold one name twice. The second becomes "name (2).jpg"."""
    uses[name] += 1
    while uses[name] > 1:
        stem, suffix = splitext(name)
        name = f"{stem} ({uses[name]}){suffix}"
        uses[name] += 1
    return name
