"""A CSV file of paths as a source. Its names are absolute, and may be those of members."""

from collections.abc import Iterable

from knnrs.platforms import is_placeholder
from knnrs.sources.archives.names import WITHIN, split_path
from knnrs.sources.label_csv import labels_of, read_entries
from knnrs.sources.source import Source
from knnrs.sources.walk import ONLY_ONLINE, Exclusions, Listing, stamp_of

LIST_SUFFIXES = (".csv", ".tsv", ".txt")


class PathListSource(Source):
    def listing(self, exclusions: Exclusions) -> Listing:
        members: set[str] = set()
        listing = Listing(members=members)
        for entry in read_entries(self.root):
            name = str(entry.path)
            if name in exclusions:
                continue
            if not entry.exists:
                listing.problems[name] = "no such file (paths start from the list's folder)"
                continue
            place = split_path(entry.path)
            status = (place[0] if place else entry.path).stat()
            if is_placeholder(status):
                listing.problems[str(place[0]) if place else name] = ONLY_ONLINE
            elif place:
                listing.archives[str(place[0])] = stamp_of(status)
                members.add(f"{place[0]}{WITHIN}{place[1]}")
            else:
                listing.stamps[name], listing.inodes[name] = stamp_of(status), status.st_ino
        return listing

    def labels(self, names: Iterable[str]) -> dict[str, str]:
        labels = labels_of(self.root, (entry for entry in read_entries(self.root) if entry.label))
        return {name: labels[path] for name in names if (path := self.path(name)) in labels}

    def check(self) -> None:
        self.require()
        if next(read_entries(self.root), None) is None:
            raise ValueError(f"{self.root} lists no pictures")
