"""Lists the pictures of an archive, or of a folder of shards, for callers that keep no store."""

import os
from pathlib import Path

from knnrs.images.decode import explaining_damage
from knnrs.sources.archives.names import WITHIN
from knnrs.sources.archives.scan import scan
from knnrs.sources.registry import source_at
from knnrs.sources.walk import Exclusions, promises_picture


def packed_pictures(path: str | os.PathLike[str]) -> dict[Path, str | None]:
    """The members that are named like pictures, sorted, with their labels. A damaged archive is an error.

    It is empty for a folder that has pictures of its own, whose archives are not opened.
    """
    source = source_at(path)
    source.check()
    names = []
    for archive in source.listing(Exclusions()).archives:
        with explaining_damage(str(source.root / archive)):
            members = scan(source.root / archive)
            names += [
                archive + WITHIN + each.name for each in members if each.is_row or promises_picture(each.name)
            ]
    labels = source.labels(names)
    return {source.path(name): labels.get(name) for name in sorted(names)}
