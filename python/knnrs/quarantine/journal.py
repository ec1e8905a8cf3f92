"""A write-ahead log of moves: one line of JSON, with a state and the files that are now in it."""

import json
import logging
import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Literal, Self, get_args

from knnrs.sources.special_folders import JOURNAL, SCRIPT_JOURNAL

State = Literal["moving", "moved", "restoring", "restored"]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Entry:
    """A file that came from `path` to `place`, which is relative to the quarantine.

    Its time and mode are recorded since the quarantine's file system may not hold them. `sidecars` has all
    of the file's, since those that stay for another file may follow with that one.
    """

    path: str
    place: str
    sha256: str = ""
    mtime_ns: int = 0
    mode: int = 0
    sidecar_of: str = ""
    sidecars: Sequence[str] = ()

    def __post_init__(self) -> None:
        place = Path(self.place)
        if not Path(self.path).is_absolute() or place.anchor or not place.parts or ".." in place.parts:
            raise ValueError("an entry needs an absolute path, and a place within the quarantine")

    @classmethod
    def of(cls, path: Path, place: Path, sha256: str, owner: Path | None, sidecars: Sequence[Path]) -> Self:
        status = path.lstat()
        facts = sha256, status.st_mtime_ns, stat.S_IMODE(status.st_mode)
        return cls(str(path), place.as_posix(), *facts, str(owner or ""), [str(each) for each in sidecars])


class Journal:
    """The last state of every place in one quarantine, in the order in which they were filled."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._places: dict[str, tuple[State, Entry]] = {}
        for name in (SCRIPT_JOURNAL, JOURNAL):
            for state, entries in _read(folder / name):
                self._apply(state, entries)

    def held(self) -> list[Entry]:
        """The files that are in the quarantine. Its owner may have deleted others."""
        entries = (entry for state, entry in self._places.values() if state != "restored")
        return [entry for entry in entries if os.path.lexists(self._folder / entry.place)]

    def unfinished(self) -> list[Entry]:
        return [entry for state, entry in self._places.values() if state in ("moving", "restoring")]

    def is_unfinished(self, entry: Entry) -> bool:
        return self._places[entry.place][0] in ("moving", "restoring")

    def record(self, state: State, entries: Sequence[Entry]) -> None:
        """The line is on the disk when this returns."""
        line = json.dumps({"state": state, "files": [asdict(entry) for entry in entries]}).encode() + b"\n"
        with (self._folder / JOURNAL).open("a+b", buffering=0) as file:
            if end := file.seek(0, os.SEEK_END):
                file.seek(end - 1)
                line = line if file.read(1) == b"\n" else b"\n" + line  # The last was cut off by a crash.
            try:
                while line:
                    line = line[file.write(line) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(end)
                raise
        self._apply(state, entries)

    def try_to_record(self, state: State, entries: Sequence[Entry]) -> None:
        """For the way back, which must work on a full disk too. The files themselves show most of it."""
        with suppress(OSError):
            self.record(state, entries)

    def _apply(self, state: State, entries: Sequence[Entry]) -> None:
        for entry in entries:
            if state == "moving":
                self._places.pop(entry.place, None)
            self._places[entry.place] = state, entry


def _read(path: Path) -> Iterator[tuple[State, list[Entry]]]:
    for number, line in enumerate(path.read_bytes().splitlines() if path.exists() else (), 1):
        try:
            yield _parse(json.loads(line))
        except (ValueError, TypeError, KeyError):
            _log.warning("%s, line %d, is damaged and was passed over", path, number)


def _parse(record: Any) -> tuple[State, list[Entry]]:
    if isinstance(record, list):  # The script wrote a path and a place before each move.
        return "moved", [Entry(*record)]
    if record["state"] not in get_args(State):
        raise ValueError(record["state"])
    return record["state"], [Entry(**fields) for fields in record["files"]]
