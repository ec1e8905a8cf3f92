"""One tar, zip or Parquet file as a source."""

from collections.abc import Iterable
from contextlib import closing

from knnrs.errors import UnreadableImageError
from knnrs.sources.archives.labels import declared_labels, folder_labels
from knnrs.sources.archives.names import is_parquet
from knnrs.sources.archives.scan import scan
from knnrs.sources.source import Source
from knnrs.sources.walk import Exclusions, Listing, stamp_of

# The name of the archive, relative to a root that is the archive.
ITSELF = "."


class ArchiveSource(Source):
    def listing(self, exclusions: Exclusions) -> Listing:
        return Listing(archives={ITSELF: stamp_of(self.root.stat())})

    def labels(self, names: Iterable[str]) -> dict[str, str]:
        names = list(names)
        return folder_labels(names) | declared_labels(self.root, names)

    def check(self) -> None:
        self.require()
        try:
            with closing(scan(self.root)) as members:
                if next(members, None) is None and is_parquet(self.root.name):
                    raise UnreadableImageError("it has no column of pictures, or no rows")
        except UnreadableImageError as error:
            raise UnreadableImageError(error.reason, str(self.root)) from None
