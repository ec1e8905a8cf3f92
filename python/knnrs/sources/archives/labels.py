"""The labels of members, by their names in a catalogue."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from knnrs.errors import UnreadableImageError
from knnrs.sources.archives import parquet
from knnrs.sources.archives.member import archive_errors
from knnrs.sources.archives.names import WITHIN, is_parquet
from knnrs.sources.archives.scan import scan
from knnrs.sources.class_folders import class_folder_labels

# A class's number or name. Anything longer is another kind of file, such as a LaTeX class.
_LONGEST_LABEL = 256


def folder_labels(names: Sequence[str]) -> dict[str, str]:
    """The first folder within the archives that is not common to all the members."""
    folders = {name: name.partition(WITHIN)[2].split("/")[:-1] for name in names}
    depth = len(posixpath.commonprefix([each for each in folders.values() if each]))
    return class_folder_labels({name: each[depth:] for name, each in folders.items()})


def declared_labels(root: Path, names: Iterable[str]) -> dict[str, str]:
    """From a table's label column, or from the `.cls` members of WebDataset. It takes one pass."""
    members: defaultdict[str, list[str]] = defaultdict(list)
    for archive, _, member in (name.partition(WITHIN) for name in names):
        members[archive].append(member)
    labels: dict[str, str] = {}
    for archive, wanted in members.items():
        path = root / archive
        found = parquet.labels(path) if is_parquet(path.name) else _webdataset_labels(path, wanted)
        labels |= {archive + WITHIN + member: found[member] for member in wanted if member in found}
    return labels


def _webdataset_labels(archive: Path, names: Iterable[str]) -> dict[str, str]:
    classes = {}
    with suppress(UnreadableImageError):  # The damage is listed among the skipped files.
        for member in scan(archive):
            if member.name.endswith(".cls") and member.size <= _LONGEST_LABEL:
                with suppress(UnreadableImageError), archive_errors(), member.open() as file:
                    classes[_sample_of(member.name)] = file.read(member.size).decode().strip()
    return {name: label for name in names if (label := classes.get(_sample_of(name)))}


def _sample_of(name: str) -> tuple[str, str]:
    """The members of one sample have the same name up to its first dot."""
    folder, file = posixpath.split(name)
    return folder, file.partition(".")[0]
