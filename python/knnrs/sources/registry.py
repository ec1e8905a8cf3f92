"""Which kind of source a path names."""

import os
from pathlib import Path

from knnrs.sources.archive_file import ArchiveSource
from knnrs.sources.archives.names import is_archive
from knnrs.sources.folder import FolderSource
from knnrs.sources.path_list import LIST_SUFFIXES, PathListSource
from knnrs.sources.source import Source


def source_at(path: str | os.PathLike[str], archives: bool | None = None) -> Source:
    """By its name, since what has a store need not exist. `archives` is as for `FolderSource`."""
    given = Path(path).expanduser()
    if not given.is_dir():
        # A link keeps its own name: Hugging Face's cache links train.parquet to a file named by its hash.
        file = given.parent.resolve() / given.name
        if is_archive(file.name):
            return ArchiveSource(file)
        if file.name.lower().endswith(LIST_SUFFIXES):
            return PathListSource(file)
    return FolderSource(given.resolve(), archives)
