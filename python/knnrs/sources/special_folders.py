"""The folders that a system or a program manages: waste baskets, snapshots, libraries and quarantines."""

import fnmatch
import os
import re
from collections.abc import Iterable
from pathlib import Path

JOURNAL = "knnrs-quarantine.jsonl"
# The script that came with 0.1.0 used a name that other programs may use too, so its first line must fit.
SCRIPT_JOURNAL = "moved.jsonl"
_SCRIPT_LINE = re.compile(rb'\["(/|\\\\|[A-Za-z]:).*", ".+"\]\s*')
_LONGEST_LINE = 1 << 16

# Names are globs in any letter case. One with a slash needs its parent folder too.
_SYSTEM_FOLDERS = {
    "a waste basket": (
        *("$Recycle.Bin", "RECYCLER", "RECYCLED", "@Recycle", "#recycle", ".recycle", ".Recycle.Bin"),
        *("Network Trash Folder", ".Trash", ".Trashes", ".Trash-*", ".local/share/Trash", ".dtrash"),
        *("files_trashbin", ".dropbox.cache"),
    ),
    "a snapshot": (
        *("#snapshot", "@Recently-Snapshot", "@sharesnap", "~snapshot", ".snapshot", ".snapshots", ".zfs"),
        *("@GMT-????.??.??-*", "Backups.backupdb", ".timemachine", "com.apple.TimeMachine.localsnapshots"),
        *("timeshift/snapshots*", "timeshift-btrfs", ".stversions"),
    ),
    "a thumbnail cache": ("@eaDir", ".@__thumb", "@__thumb", ".thumbnails", ".cache/thumbnails"),
    "a system folder": ("System Volume Information", "lost+found", "__MACOSX", ".TemporaryItems"),
}
_LIBRARIES = {
    "the library of Apple Photos": ("*.photoslibrary",),
    "the library of iPhoto": ("*.photolibrary", "*.migratedphotolibrary", "iPhoto Library"),
    "the library of Aperture": ("*.aplibrary", "*.migratedaplibrary", "*.apvault"),
    "the library of Photo Booth": ("Photo Booth Library",),
    "the library of Lightroom": ("*.lrdata", "*.lrlibrary", "*.lrcat-data"),
    "the library of Capture One": ("*.cocatalog",),
    "the library of Apple Music or TV": ("*.musiclibrary", "*.tvlibrary"),
    "the library of iMovie": ("*.imovielibrary",),
    "the library of Final Cut Pro": ("*.fcpbundle",),
    "an application": ("*.app", "*.appex", "*.framework", "*.bundle", "*.xcassets"),
    "a document": ("*.rtfd", "*.pages", "*.key", "*.numbers", "*.scriv", "*.textbundle"),
}
# Hidden files and folders that hold only a system's or a program's notes to itself.
_HIDDEN_BOOKKEEPING = (
    *(".DS_Store", "._*", ".AppleDouble", ".localized", ".Spotlight-V100", ".fseventsd", ".VolumeIcon.icns"),
    *(".DocumentRevisions-V100", ".metadata_never_index", ".com.apple.*", ".apdisk", ".directory", ".cache"),
    *(".nomedia", ".trashed-*", ".pending-*", ".dropbox", ".stfolder", ".knnrs-*"),
)


def _compile(globs: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)), re.IGNORECASE)


_SYSTEM_PATTERNS = {words: _compile(globs) for words, globs in _SYSTEM_FOLDERS.items()}
_LIBRARY_PATTERNS = {words: _compile(globs) for words, globs in _LIBRARIES.items()}
_BOOKKEEPING_PATTERN = _compile(_HIDDEN_BOOKKEEPING)
_MOST_PARTS = 1 + max(glob.count("/") for globs in _SYSTEM_FOLDERS.values() for glob in globs)


def system_folder(parts: tuple[str, ...]) -> str | None:
    """Words such as "a waste basket" if the last folder of this path holds what the user does not keep."""
    endings = ["/".join(parts[-count:]) for count in range(1, _MOST_PARTS + 1)]
    return next((words for words, names in _SYSTEM_PATTERNS.items() if any(map(names.match, endings))), None)


def program_library(name: str) -> str | None:
    """Words such as "the library of Lightroom" for a folder whose files a program counts on finding."""
    return next((words for words, names in _LIBRARY_PATTERNS.items() if names.match(name)), None)


def is_bookkeeping(name: str) -> bool:
    return _BOOKKEEPING_PATTERN.match(name) is not None


def is_quarantine(folder: Path) -> bool:
    """Whether the folder has a quarantine's journal."""
    if os.path.lexists(folder / JOURNAL):
        return True
    try:
        if not (folder / SCRIPT_JOURNAL).is_file():
            return False
        with (folder / SCRIPT_JOURNAL).open("rb") as file:
            return _SCRIPT_LINE.fullmatch(file.readline(_LONGEST_LINE)) is not None
    except OSError:
        return False
