"""Lists the files of a folder."""

import fnmatch
import hashlib
import logging
import os
import re
import stat
import unicodedata
from array import array
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TypeAlias

from knnrs import platforms
from knnrs.errors import FolderUnavailableError
from knnrs.images.suffixes import PICTURE_SUFFIXES, UNREAD_SUFFIXES, VIDEO_SUFFIXES
from knnrs.sources.archives.names import WITHIN, is_archive
from knnrs.sources.special_folders import is_bookkeeping, is_quarantine, system_folder

STORE_SUFFIX = ".knnrs"
ONLY_ONLINE = "it is only online, and is not downloaded"
QUIET = ""
"""The problem of a file that nobody need hear of."""

Stamp: TypeAlias = tuple[int, float, float]
"""Size, mtime and ctime. The ctime gives away edits that restore the mtime."""


@dataclass(frozen=True)
class Exclusions:
    """The names to leave out of one folder."""

    patterns: tuple[str, ...] = ()

    @classmethod
    def of(cls, root: Path, globs: Iterable[str]) -> "Exclusions":
        """Globs match a file or folder at any depth, or at the top if they begin with a slash."""
        return cls(tuple(sorted({pattern for glob in globs for pattern in _patterns(root, glob)})))

    @cached_property
    def _regex(self) -> re.Pattern[str]:
        globs = map(_composed, self.patterns)
        either = [fnmatch.translate(glob + below) for glob in globs for below in ("", "/*")]
        return re.compile("|".join(either), re.IGNORECASE)

    def __bool__(self) -> bool:
        return bool(self.patterns)

    def __contains__(self, name: str) -> bool:
        if not self.patterns:
            return False
        path = ("/" + _composed(name)).replace(WITHIN, "/").replace(WITHIN, "/")  # A root adds a second.
        return self._regex.match(path) is not None


@dataclass
class Listing:
    """What one source holds. A folder's names are relative to it, with forward slashes.

    Attributes:
        stamps: of the files that can be opened.
        problems: why the others cannot, or `QUIET`.
        archives: the stamps of the archives whose members count.
        members: the names of the members that count, if not all do.
    """

    stamps: dict[str, Stamp] = field(default_factory=dict)
    inodes: dict[str, int] = field(default_factory=dict)
    problems: dict[str, str] = field(default_factory=dict)
    any_excluded: bool = False
    archives: dict[str, Stamp] = field(default_factory=dict)
    members: set[str] | None = None

    def add_placeholder(self, name: str) -> None:
        self.problems[name] = ONLY_ONLINE if is_media(name) or is_archive(name) else QUIET

    def has_placeholders(self) -> bool:
        return ONLY_ONLINE in self.problems.values()

    def fingerprint(self, *context: object) -> str:
        """A text that changes whenever the listing or the context does."""
        digest = hashlib.sha256(ascii((context, self.problems)).encode())
        digest.update(os.fsencode("\0".join(self.stamps)))
        digest.update(array("d", list(chain.from_iterable(self.stamps.values()))))
        if self.archives:
            digest.update(ascii((self.archives, sorted(self.members or ()))).encode())
        return digest.hexdigest()


def stamp_of(status: os.stat_result) -> Stamp:
    return status.st_size, status.st_mtime, status.st_ctime


def fold_name(name: str) -> str:
    """The same text for names that differ only in letter case or Unicode form."""
    return _composed(name.lower())


def _composed(name: str) -> str:
    """Keyboards type an accented letter as one character (NFC), and macOS often stores it as two (NFD)."""
    return unicodedata.normalize("NFC", name)


def suffix_of(name: str) -> str:
    return name[name.rfind(".") :].lower()


def promises_picture(name: str) -> bool:
    """Whether the owner of a file of this name would want to hear that it was not read."""
    return suffix_of(name) in PICTURE_SUFFIXES or suffix_of(name) in UNREAD_SUFFIXES


def is_video(name: str) -> bool:
    return suffix_of(name) in VIDEO_SUFFIXES


def is_media(name: str) -> bool:
    return promises_picture(name) or is_video(name)


def is_compared_by_bytes(name: str) -> bool:
    """Whether it is a video, RAW or the like, whose identical files are duplicates though it is not read."""
    return is_video(name) or suffix_of(name) in UNREAD_SUFFIXES


def require_folder(root: Path, advice: str = "") -> None:
    if not root.exists():
        raise FolderUnavailableError(f"{root}: no such folder{advice}")
    if not root.is_dir():
        raise FolderUnavailableError(f"{root}: not a folder, an archive or a list of paths")


def find_pictures(folder: str | os.PathLike[str], exclude: Iterable[str] = ()) -> list[Path]:
    """The absolute paths, sorted, of the files below a folder that are named or begin like pictures."""
    root = Path(folder).resolve()
    require_folder(root)
    listing = list_folder(root, Exclusions.of(root, exclude))
    for name, problem in sorted(listing.problems.items()):
        if problem == ONLY_ONLINE and promises_picture(name):
            logging.getLogger(__name__).warning("Skipped %s: %s", root / name, problem)
    return [
        root / name for name in sorted(listing.stamps) if promises_picture(name) or is_picture(root / name)
    ]


def is_picture(path: Path) -> bool:
    """Whether a file begins like a picture, whatever its name."""
    from knnrs.images.formats import begins_like_picture, header_of

    try:
        return platforms.is_local_file(path) and begins_like_picture(header_of(path))
    except OSError:
        return False


def hidden_files(root: Path, exclusions: Exclusions) -> list[Path]:
    """The files that a listing leaves out only for being hidden, apart from a system's own."""
    shown, every = (list_folder(root, exclusions, with_hidden=each) for each in (False, True))
    return [root / name for name in {*every.stamps, *every.problems} - {*shown.stamps, *shown.problems}]


def list_folder(root: Path, exclusions: Exclusions, *, with_hidden: bool = False) -> Listing:
    """Lists all but hidden and quarantined files, and follows links to folders not reached otherwise."""
    listing = Listing()
    # A link to the root's own parents is a loop, not a wish to index everything beside the root.
    visited = {os.fspath(parent) for parent in root.parents}
    waiting = deque([""])
    while waiting:
        prefix = waiting.popleft()
        real_path = os.path.realpath(root / prefix)
        if real_path in visited:
            continue
        visited.add(real_path)
        if prefix and is_quarantine(Path(real_path)):
            continue
        try:
            _list_one(real_path, prefix, exclusions, listing, waiting, with_hidden)
        except OSError as error:
            if not prefix:
                raise
            listing.problems[prefix] = describe(error)
    return listing


def describe(error: OSError) -> str:
    """The cause of a failure, without the file's name."""
    return (error.strerror or str(error)).lower()


def _list_one(
    path: str, prefix: str, exclusions: Exclusions, listing: Listing, waiting: deque[str], with_hidden: bool
) -> None:
    stamps, inodes, filtering = listing.stamps, listing.inodes, bool(exclusions)
    has_placeholders = platforms.HAS_PLACEHOLDERS
    with platforms.scan_folder(path) as entries:
        for entry in entries:
            name = entry.name
            if name[0] == ".":
                if (behind := platforms.name_behind_stub(name)) and prefix + behind not in exclusions:
                    listing.add_placeholder(prefix + behind)
                if behind or not with_hidden or is_bookkeeping(name):
                    continue
            name = prefix + name
            if filtering and name in exclusions:
                listing.any_excluded = True
                continue
            try:
                status = entry.stat()
            except OSError as error:
                if promises_picture(name) or entry.is_symlink():
                    listing.problems[name] = describe(error)
                continue
            if stat.S_ISREG(status.st_mode):
                if has_placeholders and platforms.is_placeholder(status):
                    listing.add_placeholder(name)
                else:
                    stamps[name] = stamp_of(status)
                    inodes[name] = status.st_ino
            elif entry.is_dir() and not _is_skipped_folder(entry, name, with_hidden):
                # Links wait until the end, so that a folder is known by its real name if it has one here.
                (waiting.append if entry.is_symlink() else waiting.appendleft)(name + "/")


def _is_skipped_folder(entry: os.DirEntry[str], name: str, with_hidden: bool) -> bool:
    if name.endswith(STORE_SUFFIX) or system_folder(tuple(name.split("/"))):
        return True
    # Windows hides the root of every drive, so a link counts by its own attributes.
    return not with_hidden and platforms.is_hidden(entry.stat(follow_symlinks=False))


def _patterns(root: Path, glob: str) -> list[str]:
    text = glob.replace(os.sep, "/").removeprefix("./").removeprefix("**/").removesuffix("/**").rstrip("/")
    if not text:
        return []
    patterns = [text if text.startswith("/") else "*/" + text.removeprefix("*/")]
    # A shell completes names from the working folder, not from the root.
    if "/" in text and (typed := Path(text).resolve()) != root and typed.is_relative_to(root):
        patterns.append("/" + typed.relative_to(root).as_posix())
    return patterns
