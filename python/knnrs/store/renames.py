"""Recognises the files of a renamed folder, so that they need not be read again.

They keep their size, all their times and their inode. But a listing has no inodes on Windows, and none that
last on many network drives and on FAT. There the file's own name stands in, and a hash confirms each folder.
"""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from posixpath import basename, dirname

from knnrs.sources.walk import Stamp
from knnrs.store.catalogue import Entry
from knnrs.store.reading import hash_files


def find_renamed(root: Path, new: Mapping[str, Entry], gone: Mapping[str, Entry]) -> dict[str, Entry]:
    """The entries of those `new` files, known only by stamp and inode, that are pictures among the `gone`."""
    pictures = {name: entry for name, entry in gone.items() if entry.problem is None}
    by_inode = {(entry.inode, entry.stamp): entry for entry in pictures.values() if entry.inode}
    by_name: defaultdict[tuple[str, Stamp], list[str]] = defaultdict(list)
    for name, entry in pictures.items():
        by_name[basename(name), entry.stamp].append(name)

    renamed = {}
    by_folders: defaultdict[tuple[str, str], dict[str, Entry]] = defaultdict(dict)
    for name, entry in new.items() if pictures else ():
        if (entry.inode, entry.stamp) in by_inode:
            renamed[name] = by_inode[entry.inode, entry.stamp]
        elif len(olds := by_name.get((basename(name), entry.stamp), [])) == 1:
            by_folders[dirname(olds[0]), dirname(name)][name] = pictures[olds[0]]._replace(inode=entry.inode)
    for files in by_folders.values():
        name, entry = next(iter(files.items()))
        if hash_files([str(root / name)])[0].digest == entry.digest:
            renamed.update(files)
    return renamed
