"""What a person can do in a review, and how each step is undone."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from knnrs.dedup.decisions import UNDECIDED, Mark
from knnrs.dedup.groups import DuplicateFinder
from knnrs.quarantine import Move, Quarantine
from knnrs.report.cards import Json
from knnrs.report.text import file_size, files_and_sidecars, printable
from knnrs.review.listing import Listing, OutOfDateError, hashes_of
from knnrs.sources.archives.names import split_path

_PROBLEMS_STATED = 50


class _Outcome(NamedTuple):
    message: str
    problems: Sequence[str] = ()


class _Step(NamedTuple):
    hashes: set[str]
    undo: Callable[[], _Outcome]


class Review:
    """Members are given by their keys in `listing`. Callers on several threads hold `lock`.

    Each step but a tick answers with the keys of the groups that have `ended`, the cards of the `groups`
    that take their place, and a `message`.
    """

    def __init__(self, finder: DuplicateFinder, quarantine: Quarantine) -> None:
        self.listing = Listing(finder.groups(removable_only=False))
        self.quarantine = quarantine
        self.lock = threading.Lock()
        self._finder, self._decisions = finder, finder.decisions
        self._steps: list[_Step] = []

    @property
    def undoable(self) -> bool:
        return bool(self._steps)

    def tick(self, keys: Sequence[int], ticked: bool) -> None:
        self._decisions.set_marks(
            (
                member.path,
                member.sha256,
                Mark("ticked" if ticked else "unticked", group.sha256, member.own_loss),
            )
            for group, member in map(self.listing.member, keys)
            if not split_path(member.path)  # A mark with no file would pass to an identical file.
        )
        for key in keys:
            self.listing.set_tick(key, ticked)

    def keep(self, key: int) -> Json:
        """Makes the member the keeper. What each other file would then lose is worked out afresh."""
        group, member = self.listing.member(key)
        if split_path(member.path):
            raise ValueError(f"{member.path.name} is a part of an archive or table, and stays as it is")
        files = (member.path, member.sha256), (group.keeper, group.sha256)
        before = [(*file, self._finder.mark_of(*file)) for file in files]
        keepers_mark = before[1][2]
        was_chosen = keepers_mark.choice == "keeper"
        # An identical file takes over the choice that made its twin the keeper.
        choice = (
            keepers_mark if was_chosen and member.sha256 == group.sha256 else Mark("keeper", group.sha256)
        )
        self._decisions.set_marks(
            [(*files[0], choice), (*files[1], UNDECIDED if was_chosen else keepers_mark)]
        )

        def undo() -> _Outcome:
            self._decisions.set_marks(before)
            return _Outcome(f"{group.keeper.name} is the keeper again.")

        return self._record(hashes_of(group), _Outcome(f"{member.path.name} is kept."), undo)

    def separate(self, key: int) -> Json:
        """Says that the member is no duplicate of its keeper, nor of the keeper's other versions."""
        group, member = self.listing.member(key)
        others = {group.sha256} if member.sha256 == group.sha256 else hashes_of(group) - {member.sha256}
        pairs = [
            (member.sha256, each) for each in others if not self._decisions.are_distinct(member.sha256, each)
        ]
        self._decisions.set_distinct(pairs)

        def undo() -> _Outcome:
            self._decisions.set_distinct(pairs, False)
            return _Outcome(f"{member.path.name} is back in its group.")

        message = f"{member.path.name} and {group.keeper.name} are not duplicates, and both stay."
        return self._record(hashes_of(group), _Outcome(message), undo)

    def move(self, keys: Sequence[int]) -> Json:
        """Moves members to the quarantine. They must still be ticked, which another tab can change."""
        listed = [self.listing.member(key) for key in keys]
        if not listed or not all(member.ticked for _, member in listed):
            raise OutOfDateError
        rows = [row for group, member in listed for row in replace(group, members=[member]).records()]
        moves = self.quarantine.move(rows, apply=True)
        moved = [move.path for move in moves if move.status == "moved" and not move.sidecar_of]

        def undo() -> _Outcome:
            return _outcome_of(self.quarantine.undo(moved, apply=True), "Put back {}.")

        hashes = {member.sha256 for _, member in listed}
        outcome = _outcome_of(moves, "Moved {} to the quarantine.")
        return self._record(hashes, outcome, undo) if moved else self._regroup(hashes, outcome)

    def undo(self) -> Json:
        if not self._steps:
            raise OutOfDateError
        outcome = self._steps[-1].undo()
        return self._regroup(self._steps.pop().hashes, outcome)

    def _record(self, hashes: set[str], outcome: _Outcome, undo: Callable[[], _Outcome]) -> Json:
        self._steps.append(_Step(self.listing.connected(hashes)[1], undo))
        return self._regroup(hashes, outcome)

    def _regroup(self, hashes: set[str], outcome: _Outcome) -> Json:
        ended, hashes = self.listing.connected(hashes)
        groups = self._finder.regroup(hashes)
        self.listing.remove(ended)
        return {
            "ended": sorted(ended),
            "groups": self.listing.add(groups),
            "message": "\n".join(map(printable, [outcome.message, *outcome.problems])),
            "failed": bool(outcome.problems),
            "undoable": self.undoable,
        }


def _outcome_of(moves: Sequence[Move], sentence: str) -> _Outcome:
    done = [move for move in moves if move.status == "moved"]
    sidecars = sum(move.sidecar_of is not None for move in done)
    what = files_and_sidecars(len(done) - sidecars, sidecars)
    problems = [f"Left {move.path}: {move.reason}" for move in moves if move.status == "left"]
    if (more := len(problems) - _PROBLEMS_STATED) > 0:
        problems[_PROBLEMS_STATED:] = [f"Left {more:,} more."]
    return _Outcome(sentence.format(f"{what} ({file_size(sum(move.size for move in done))})"), problems)
