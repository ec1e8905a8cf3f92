"""The way back: for an undo, and for a move that failed or was interrupted."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from knnrs.dedup.places import same_file
from knnrs.quarantine.journal import Entry, Journal
from knnrs.quarantine.moves import Move, Status
from knnrs.quarantine.transfer import content_of, partial_copy, transfer
from knnrs.sources.walk import describe


def restore(folder: Path, journal: Journal, entries: Sequence[Entry], apply: bool) -> Iterator[Move]:
    """Puts files back, the newest first, so that a file follows its sidecars. Overwrites nothing."""
    held = {entry.path: entry for entry in entries if os.path.lexists(folder / entry.place)}
    filled: set[str] = set()

    def is_taken(entry: Entry) -> bool:
        return entry.path in filled or (
            os.path.lexists(entry.path) and not _is_doubled(folder, journal, entry)
        )

    for entry in reversed(entries):
        place, size, reason = folder / entry.place, 0, ""
        is_held = os.path.lexists(place)
        try:
            if is_held and is_taken(entry):
                reason = "another file has its name"
            elif is_held and entry.sidecar_of in held and is_taken(held[entry.sidecar_of]):
                reason = "another file has the name of the file that it goes with"
            else:
                size = place.lstat().st_size if is_held else 0
                if apply:
                    _put_back(folder, journal, entry)
                if is_held:
                    filled.add(entry.path)
        except OSError as error:
            size, reason = 0, describe(error)
        if is_held:
            status: Status = "left" if reason else "moved" if apply else "would move"
            owner = Path(entry.sidecar_of) if entry.sidecar_of else None
            yield Move(status, Path(entry.path), place, size, owner, reason)


def _is_doubled(folder: Path, journal: Journal, entry: Entry) -> bool:
    """Whether a move stopped after it had made a whole copy, and before it removed the source."""
    path, place = Path(entry.path), folder / entry.place
    return (
        journal.is_unfinished(entry)
        and (path.is_file() or path.is_symlink())
        and content_of(path) == content_of(place)
        and not same_file(path.parent, place.parent)
    )


def _put_back(folder: Path, journal: Journal, entry: Entry) -> None:
    path, place = Path(entry.path), folder / entry.place
    if journal.is_unfinished(entry):
        for target in (path, place):
            with suppress(OSError):
                partial_copy(target, entry).unlink()
    if os.path.lexists(place):
        if os.path.lexists(path) and _is_doubled(folder, journal, entry):
            place.unlink()
        else:
            journal.try_to_record("restoring", [entry])
            transfer(place, path, entry)
    journal.try_to_record("restored", [entry])
    with suppress(OSError):
        os.removedirs(place.parent)  # Only empty ones, and the quarantine itself holds the journal.
