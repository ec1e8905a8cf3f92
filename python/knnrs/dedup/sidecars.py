"""Finds the files that are named after a picture and hold something about it: edits, tags, clips, labels."""

import filecmp
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from knnrs.dedup.places import same_file
from knnrs.platforms import is_local_file, name_behind_stub
from knnrs.sources.walk import fold_name, is_picture, is_video, promises_picture, suffix_of

_WORDS = {
    ".xmp": "an XMP sidecar",
    ".aae": "Apple Photos' edits",
    ".json": "a JSON sidecar",
    ".pp3": "RawTherapee's edits",
    ".dop": "DxO PhotoLab's edits",
    ".xml": "an XML annotation",
    ".thm": "a thumbnail file",
    **dict.fromkeys((".mov", ".mp4", ".mp"), "a Live Photo's clip"),
    **dict.fromkeys((".txt", ".caption"), "a caption"),
    **dict.fromkeys((".wav", ".m4a", ".mp3"), "a sound recording"),
    **dict.fromkeys((".jgw", ".pgw", ".tfw", ".gfw", ".bpw", ".j2w", ".wld"), "a world file"),
}
_UNLISTED = "files beside it that cannot be listed"

# Google Takeout cuts "NAME.supplemental-metadata" to this length, and then adds a copy number and ".json".
_TAKEOUT_LENGTH = 46
_TAKEOUT_INFIX = ".supplemental-metadata"
_TAKEOUT_JSON = re.compile(r"(.+?)(\(\d+\))?\.json", re.DOTALL)
_NUMBERED_PICTURE = re.compile(r"(.+)(\(\d+\))(\.[^.]+)", re.DOTALL)
# Other names that do not begin with the picture's, and how to get that from them.
_RENAMINGS = (
    (re.compile(r"(.*img_)o(\d+.*\.aae)"), r"\1\2"),  # Apple's edits to the original: IMG_O1234.aae
    (re.compile(r"(.+)_\d{2,}(\.[^.]+\.xmp)"), r"\1\2"),  # darktable's versions: name_01.jpg.xmp
    (re.compile(r"(.+?)(\.[^.]+)(?:\.s[a-z-]*|\.)?(\(\d+\))\.json"), r"\1\3\2.json"),  # name.jpg(1).json
)


class Sidecars:
    """Lists each folder once. Any file that is named after a picture and is not one itself is its sidecar."""

    def __init__(self) -> None:
        self._folders: dict[Path, _Folder] = {}

    def of(self, path: Path) -> list[Path]:
        """The picture's sidecars, sorted. Raises OSError if its folder cannot be listed."""
        return [path.with_name(name) for name in sorted(self._folder(path.parent).named_after(path.name))]

    def owners(self, sidecar: Path) -> list[Path]:
        """The pictures and videos that have this sidecar. Raises OSError if its folder cannot be listed."""
        return [sidecar.with_name(name) for name in self._folder(sidecar.parent).owners.get(sidecar.name, ())]

    def lacking(self, member: Path, keeper: Path) -> tuple[str, ...]:
        """Words for the member's sidecars that the keeper neither shares nor has with the same bytes."""
        try:
            own = self.of(member)
        except OSError:
            return (_UNLISTED,)
        kept: list[Path] = []
        with suppress(OSError):
            kept = self.of(keeper) if own else []
        lost = (path for path in set(own) - set(kept) if not any(_replaces(other, path) for other in kept))
        return tuple(_words(path) for path in sorted(lost))

    def _folder(self, folder: Path) -> "_Folder":
        if folder not in self._folders:
            self._folders[folder] = _Folder(folder)
        return self._folders[folder]


class _Folder:
    """The names in one folder that do not promise a picture, by the folded names they may be named after."""

    def __init__(self, folder: Path) -> None:
        with os.scandir(folder) as entries:
            files = (name_behind_stub(entry.name) or entry.name for entry in entries if not _is_folder(entry))
            names = {name: fold_name(name) for name in files}
        pictures = {key for name in names.values() if promises_picture(name) for key in _name_and_stem(name)}
        self._folder, self._names = folder, sorted(names)
        self._beginning_with = cache(self._non_pictures_beginning_with)
        self._by_beginning: defaultdict[str, list[str]] = defaultdict(list)
        self._by_cut_name: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        for name, folded in names.items():
            if promises_picture(folded):
                continue
            for beginning in _possible_owners(folded, pictures):
                self._by_beginning[beginning].append(name)
            if (match := _TAKEOUT_JSON.fullmatch(folded)) and _may_be_cut(match[1]):
                self._by_cut_name[match[1], match[2] or ""].append(name)
        self._cut_lengths = {len(cut) for cut, _ in self._by_cut_name}

    def named_after(self, picture: str) -> set[str]:
        folded = fold_name(picture)
        found = {name for key in _name_and_stem(folded) for name in self._beginning_with(key)}
        readings = [(folded, "")]
        if match := _NUMBERED_PICTURE.fullmatch(folded):
            readings.append((match[1] + match[3], match[2]))
        for name, number in readings:
            for length in self._cut_lengths:
                found.update(self._by_cut_name.get(((name + _TAKEOUT_INFIX)[:length], number), ()))
        # A clip goes with a picture, but two videos of one name are both in their own right.
        return {name for name in found - {picture} if not (is_video(picture) and is_video(name))}

    @cached_property
    def owners(self) -> dict[str, list[str]]:
        owners: defaultdict[str, list[str]] = defaultdict(list)
        for name in self._names:
            sidecars = self.named_after(name)
            if sidecars and (promises_picture(name) or is_video(name) or is_picture(self._folder / name)):
                for sidecar in sidecars:
                    owners[sidecar].append(name)
        return owners

    def _non_pictures_beginning_with(self, beginning: str) -> list[str]:
        names = self._by_beginning.get(beginning, ())
        return [name for name in names if suffix_of(name) in _WORDS or not is_picture(self._folder / name)]


def _possible_owners(name: str, pictures: set[str]) -> Iterator[str]:
    """The beginnings of a name, down to the longest that is a picture's: a.raw.xmp is not a.jpg's too."""
    renamed = [match.expand(plain) for pattern, plain in _RENAMINGS if (match := pattern.fullmatch(name))]
    beginnings = [beginning for each in (name, *renamed) for beginning in _beginnings(each)]
    for beginning in sorted(beginnings, key=len, reverse=True):
        yield beginning
        if beginning in pictures:
            return


def _beginnings(name: str) -> Iterator[str]:
    """The name, and all that comes before each of its dots."""
    while name:
        yield name
        name = name.rpartition(".")[0]


def _name_and_stem(name: str) -> tuple[str, str]:
    return name, name.rpartition(".")[0] or name


def _may_be_cut(name: str) -> bool:
    """Whether Takeout counts characters or bytes is not documented, and some exports keep one more."""
    return len(name) <= _TAKEOUT_LENGTH + 1 and len(os.fsencode(name)) >= _TAKEOUT_LENGTH


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # A loop of links.
        return False


def _replaces(kept: Path, sidecar: Path) -> bool:
    # A link to the member's sidecar would be left leading nowhere.
    if _words(kept) != _words(sidecar) or (kept.is_symlink() and same_file(kept, sidecar)):
        return False
    try:
        return is_local_file(kept) and is_local_file(sidecar) and filecmp.cmp(kept, sidecar, shallow=False)
    except OSError:
        return False


def _words(sidecar: Path) -> str:
    suffix = sidecar.suffix.lower()
    return _WORDS.get(suffix, f"a {suffix} sidecar" if suffix else "a sidecar")
