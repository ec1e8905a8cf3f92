"""A folder as a source: the files in and below it, and perhaps the members of the archives among them."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

from knnrs.sources.archives.labels import declared_labels, folder_labels
from knnrs.sources.archives.names import WITHIN, file_of, is_archive
from knnrs.sources.class_folders import class_folder_labels
from knnrs.sources.source import Source
from knnrs.sources.walk import Exclusions, Listing, is_media, list_folder, require_folder


@dataclass(frozen=True)
class FolderSource(Source):
    """With `archives` None, they are opened only if there is no picture or video beside them.

    So a folder of shards is read, and a backup among someone's photos is not.
    """

    archives: bool | None = None

    def listing(self, exclusions: Exclusions) -> Listing:
        listing = list_folder(self.root, exclusions)
        if self.opens_archives(chain(listing.stamps, listing.problems)):
            listing.archives = {name: stamp for name, stamp in listing.stamps.items() if is_archive(name)}
        return listing

    def labels(self, names: Iterable[str]) -> dict[str, str]:
        names = list(names)
        members = [name for name in names if WITHIN in name]
        outer = class_folder_labels({name: file_of(name).split("/")[:-1] for name in names})
        inner = folder_labels(members)
        # Among class folders of files an archive is one more file. Among shards, a folder is often a split.
        by_folder = outer | inner if len(members) == len(names) else inner | outer
        return by_folder | declared_labels(self.root, members)

    def require(self, advice: str = "") -> None:
        require_folder(self.root, advice)

    def opens_archives(self, files: Iterable[str]) -> bool:
        return not any(map(is_media, files)) if self.archives is None else self.archives
