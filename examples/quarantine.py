"""Moves the extra copies that `knnrs duplicates` listed into a folder of their own, and back.

    knnrs duplicates photos backup --csv > duplicates.csv     # or export the ticked rows from the page
    python quarantine.py duplicates.csv quarantine            # says what it would do
    python quarantine.py duplicates.csv quarantine --apply
    python quarantine.py quarantine --undo --apply

A file is moved only if it and its keeper still have the hashes in the CSV. Nothing is overwritten or deleted.
"""

import argparse
import csv
import hashlib
import io
import json
import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from knnrs.dedup.places import same_file

COLUMNS = ("path", "keeper", "sha256", "keeper_sha256")
JOURNAL = "moved.jsonl"


class Extra(NamedTuple):
    path: Path
    keeper: Path
    sha256: str
    keeper_sha256: str
    removable: bool


def read_extras(table: Path) -> list[Extra]:
    """The rows of the CSV, also after a spreadsheet has saved it with another separator or a title."""
    # Names that are not UTF-8 keep their bytes.
    text = table.read_text(encoding="utf-8-sig", errors="surrogateescape")
    for separator in ",;\t":
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        for row in reader:
            names = [cell.strip().lower() for cell in row]
            if set(COLUMNS) <= set(names):
                rows = (dict(zip(names, cells, strict=False)) for cells in reader if "".join(cells).strip())
                return [to_extra(cells, f"{table}, line {reader.line_num}") for cells in rows]
    raise ValueError(f"{table} has no header with {', '.join(COLUMNS)}: save it as CSV in UTF-8")


def to_extra(cells: dict[str, str], where: str) -> Extra:
    path, keeper, sha256, keeper_sha256 = (cells.get(name, "").strip() for name in COLUMNS)
    if not (
        Path(path).is_absolute() and Path(keeper).is_absolute() and len(sha256) == len(keeper_sha256) == 64
    ):
        raise ValueError(f"{where}: expected two absolute paths and their two SHA-256 hashes")
    removable = cells.get("removable", "").strip().lower() in ("true", "1", "yes")
    names = (os.fsdecode(name.encode("utf-8", "surrogateescape")) for name in (path, keeper))
    paths = (Path(os.path.normpath(name)) for name in names)
    return Extra(*paths, sha256.lower(), keeper_sha256.lower(), removable)


def has_hash(path: Path, sha256: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == sha256


def objection(extra: Extra, keepers: set[Path], reviewed: bool) -> str | None:
    if not has_hash(extra.path, extra.sha256):
        return "it is gone or has changed"
    if not has_hash(extra.keeper, extra.keeper_sha256):
        return "its keeper is gone or has changed"
    if extra.path.resolve() in keepers:
        return "it is a keeper itself"
    if same_file(extra.path, extra.keeper):
        return "it is the same file as its keeper"
    if not (extra.removable or reviewed):
        return "it is not marked as removable (--reviewed moves it all the same)"
    return None


def places(extras: list[Extra], quarantine: Path) -> list[Path]:
    """Each file's place in the quarantine: its path from the folder that the CSV's files have in common."""
    folders = [path.parent for extra in extras for path in (extra.path, extra.keeper)]
    drives = {folder.anchor for folder in folders}
    common = {
        drive: os.path.commonpath([each for each in folders if each.anchor == drive]) for drive in drives
    }
    return [quarantine / extra.path.relative_to(common[extra.path.anchor]) for extra in extras]


def move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.move(source, target)


def set_aside(extras: list[Extra], quarantine: Path, apply: bool, reviewed: bool) -> Iterator[str]:
    keepers = {extra.keeper.resolve() for extra in extras}
    for extra, place in zip(extras, places(extras, quarantine), strict=True):
        reason = objection(extra, keepers, reviewed) or (os.path.lexists(place) and f"{str(place)!r} exists")
        if reason:
            yield f"left {str(extra.path)!r}: {reason}"
            continue
        if apply:
            # Written first, so that a move that is interrupted can still be undone.
            quarantine.mkdir(parents=True, exist_ok=True)
            with (quarantine / JOURNAL).open("a", encoding="ascii") as journal:
                print(json.dumps([str(extra.path), str(place.relative_to(quarantine))]), file=journal)
            move(extra.path, place)
            # Two mounts of one folder cannot always be told beforehand.
            if not extra.keeper.is_file():
                move(place, extra.path)
                yield f"left {str(extra.path)!r}: its keeper went with it"
                continue
        yield f"{'moved' if apply else 'would move'} {str(extra.path)!r} to {str(place)!r}"


def put_back(quarantine: Path, apply: bool) -> Iterator[str]:
    lines = (quarantine / JOURNAL).read_text(encoding="ascii").splitlines()
    homes = {quarantine / place: Path(home) for home, place in map(json.loads, lines)}
    for place, home in homes.items():
        if not os.path.lexists(place):
            continue
        if os.path.lexists(home):
            yield f"left {str(place)!r}: {str(home)!r} exists"
            continue
        if apply:
            move(place, home)
        yield f"{'moved' if apply else 'would move'} {str(place)!r} to {str(home)!r}"


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", type=Path, nargs="?", help="the CSV; not needed with --undo")
    parser.add_argument("quarantine", type=Path, help="a folder outside those that were searched")
    parser.add_argument("--apply", action="store_true", help="move the files; the default is a dry run")
    parser.add_argument("--undo", action="store_true", help="put back all that was moved to the folder")
    parser.add_argument("--reviewed", action="store_true", help="also move files that would lose something")
    options = parser.parse_args(arguments)
    if not (options.table or options.undo):
        parser.error("name the CSV and the quarantine folder")
    left = 0
    try:
        if options.undo:
            steps = put_back(options.quarantine, options.apply)
        else:
            steps = set_aside(read_extras(options.table), options.quarantine, options.apply, options.reviewed)
        for step in steps:
            print(step)
            left += step.startswith("left")
    except (OSError, ValueError, csv.Error) as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    if not options.apply:
        print("This was a dry run. Add --apply to move the files.", file=sys.stderr)
    return 1 if left else 0


if __name__ == "__main__":
    sys.exit(main())
