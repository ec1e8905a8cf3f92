"""The files of one collection that another, the library, cannot replace.

A file is replaced if it would be removable with a file of the library as its keeper. Whatever is not read as
a picture needs the same bytes there. A member of an archive can be replaced, but replaces nothing.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from knnrs.dedup.candidates import KINDS, ItemPair, likely_pairs
from knnrs.dedup.decisions import Decisions
from knnrs.dedup.files import File, Files
from knnrs.dedup.keeper import KeeperRules
from knnrs.dedup.missing_members import unmatched_members, worth_listing
from knnrs.dedup.places import Places, same_file
from knnrs.dedup.same_bytes import SameBytes, find_same_bytes
from knnrs.dedup.sidecars import Sidecars
from knnrs.dedup.verifier import PairVerifier
from knnrs.matching.verdict import IDENTICAL
from knnrs.results import Record, Results
from knnrs.sources.walk import describe, is_video, promises_picture
from knnrs.store.snapshot import Snapshot

__all__ = ["KINDS", "Missing", "find_missing"]

# Thousands of identical blank frames may each have a label of their own, so each tries only so many.
_KEEPERS_TRIED = 64
_WHOLE = "the whole file"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Missing:
    """A file that the library cannot replace.

    Attributes:
        size: in bytes.
        closest: the library's file that comes nearest to replacing it, if it has the same picture or bytes.
        loses: what would be lost with only the library left: "the whole file", or words such as "GPS".
    """

    path: Path
    size: int
    closest: Path | None
    loses: str

    FIELDS = ("path", "bytes", "closest", "loses")

    def records(self) -> list[Record]:
        values = str(self.path), self.size, self.closest and str(self.closest), self.loses
        return [dict(zip(self.FIELDS, values, strict=True))]


def find_missing(snapshot: Snapshot, library: Snapshot, executor: Executor | None) -> Results[Missing]:
    """In the order of their paths. Raises ValueError if the library lies within the collection."""
    # A file that is in both, or that a link joins to the collection, would go with it.
    places = Places((), snapshot.roots)
    for root in library.roots:
        if places.is_kept(root / "*"):
            raise ValueError(f"the library {root} is, or is within, a folder that is checked against it")
        if where := places.why_transient(root / "*"):
            _log.warning("No file of %s counts, since each %s", root, where)
    ours, theirs = Files(snapshot, Places((), ()), executor, anywhere=True), Files(library, places, executor)
    pictures = snapshot.all_paths()
    members = {
        path: int(snapshot.sizes[item]) for item in range(len(snapshot)) for path in snapshot.members(item)
    }
    hidden = snapshot.hidden_paths()
    unread = sorted({*snapshot.unread_paths(), *hidden})
    files = [path for path in (*pictures, *unread) if path not in members]
    paths = [*_without_sidecars(files, ours.sidecars), *members]
    # The files of a list lie anywhere, so its root does not keep them from replacing each other.
    listed = set() if all(map(Path.is_dir, snapshot.roots)) else set(map(os.path.realpath, files))
    unread_in_library = library.unread_paths()
    # A hidden picture is not indexed, so its bytes are looked for among the library's pictures too.
    for_hidden = [*library.hidden_paths(), *_of_equal_size(hidden, library)] if hidden else []
    _add_same_bytes(set(paths).difference(pictures), [*unread_in_library, *for_hidden], ours, theirs)
    twins = {item: twin for item, twin in enumerate(library.find(snapshot.digests).tolist()) if twin >= 0}
    ours.inspect(twins)
    theirs.inspect(twins.values())

    with PairVerifier(library, snapshot, executor, {}) as verifier:
        replacements = _Replacements(verifier, ours, theirs, members, listed)
        left = {missing.path for missing in replacements.missing(paths)}
        # A backup that is whole needs no search.
        if items := {item for item in range(len(snapshot)) if not left.isdisjoint(snapshot.names(item))}:
            links = likely_pairs(snapshot, library, executor, without_scenes=True)
            replacements.compare(
                {(b, a): score for (a, b), score in links.items() if a in items and twins.get(a) != b}
            )
        rows = {row.path: row for row in replacements.missing(sorted(left))}

    def may_replace(path: Path) -> bool:
        return not (places.is_kept(path) or places.why_transient(path) or os.path.realpath(path) in listed)

    others = snapshot.unread_paths(members=True)
    for path, size in unmatched_members(others, filter(may_replace, unread_in_library)).items():
        rows[path] = Missing(path, size, None, _WHOLE)
    shown = worth_listing(set(rows), [*members, *others], snapshot.skipped_paths())
    return Results((rows[path] for path in sorted(shown)), of=Missing)


def _without_sidecars(paths: Sequence[Path], sidecars: Sidecars) -> Iterator[Path]:
    """A sidecar is judged with its file, if that is checked. A clip is listed for itself too."""
    checked = set(paths)
    for path in paths:
        with suppress(OSError):
            if not is_video(path.name) and not checked.isdisjoint(sidecars.owners(path)):
                continue
        yield path


def _of_equal_size(paths: Sequence[Path], library: Snapshot) -> list[Path]:
    sizes = set()
    for path in paths:
        with suppress(OSError):
            sizes.add(path.stat().st_size)
    items = (item for item, size in enumerate(library.sizes.tolist()) if size in sizes)
    return [path for item in items for path in library.files(item)]


def _add_same_bytes(checked: set[Path], others: Sequence[Path], ours: Files, theirs: Files) -> None:
    def on_both_sides(paths: Sequence[Path]) -> bool:
        return 0 < len(checked.intersection(paths)) < len(paths)

    for sha256, paths in find_same_bytes(sorted(checked.union(others)), on_both_sides):
        # One by one, so that every name of a file is found again.
        for path in checked.intersection(paths):
            ours.add(SameBytes(sha256, [path]))
        theirs.add(SameBytes(sha256, [path for path in paths if path not in checked]))


class _Replacements:
    """Judges our files by what has been inspected and compared so far. Pairs are (theirs, ours)."""

    def __init__(
        self,
        verifier: PairVerifier,
        ours: Files,
        theirs: Files,
        member_sizes: dict[Path, int],
        listed: set[str],
    ) -> None:
        self._member_sizes, self._listed = member_sizes, listed
        self._verifier, self._ours, self._theirs = verifier, ours, theirs
        self._rules = KeeperRules(verifier, theirs, lossless=True)
        self._decisions = Decisions.load()
        self._copies: defaultdict[int, list[int]] = defaultdict(list)

    def compare(self, links: dict[ItemPair, float]) -> None:
        self._verifier.candidates = links
        self._verifier.verify(links, frozenset(["copy"]))
        copies = [pair for pair in links if self._verifier.result(*pair).kind == "copy"]
        self._theirs.inspect(keeper for keeper, _ in copies)
        self._ours.inspect(member for _, member in copies)
        for keeper, member in copies:
            self._copies[member].append(keeper)

    def missing(self, paths: Sequence[Path]) -> Iterator[Missing]:
        files = {file.path: file for item in self._ours for file in self._ours[item]}
        twins = {file.sha256: self._theirs[item] for item in self._theirs for file in self._theirs[item]}
        for path in paths:
            if path not in files:
                yield self._absent(path)
            elif missing := self._judge(files[path], twins.get(files[path].sha256, [])):
                yield missing

    def _judge(self, file: File, twins: Sequence[File]) -> Missing | None:
        # In a backup, the twin of the same name is the one with the same sidecars.
        twins = sorted(twins, key=lambda twin: twin.path.name != file.path.name)[:_KEEPERS_TRIED]
        copies = [
            keeper for item in self._copies[file.item] for keeper in self._theirs[item][:_KEEPERS_TRIED]
        ]
        shortfalls = []
        for keeper in (*twins, *copies):
            if self._may_replace(keeper, file):
                if not (losses := self._losses(keeper, file)):
                    return None
                shortfalls.append(Missing(file.path, file.size, keeper.path, ", ".join(losses)))
        return shortfalls[0] if shortfalls else self._absent(file.path)

    def _may_replace(self, keeper: File, file: File) -> bool:
        if keeper.is_protected or same_file(keeper.path, file.path):
            return False
        if self._listed and os.path.realpath(keeper.path) in self._listed:
            return False
        if keeper.sha256 == file.sha256:
            return True
        return not (keeper.damage or self._decisions.are_distinct(keeper.sha256, file.sha256))

    def _losses(self, keeper: File, file: File) -> list[str]:
        """Damage that the library's file has too is no loss, and nor is a link that leads to the file."""
        if keeper.sha256 == file.sha256:
            self._verifier.related[keeper.item, file.item] = IDENTICAL
            file = replace(file, damage=None)
        losses = self._rules.losses(keeper, replace(file, is_linked_to=False))
        return [*["the whole file, which the library has only in an archive"] * keeper.is_member, *losses]

    def _absent(self, path: Path) -> Missing:
        if path in self._member_sizes:
            return Missing(path, self._member_sizes[path], None, _WHOLE)
        try:
            if path.is_dir():
                return Missing(path, 0, None, "a folder that cannot be listed")
            sidecars = (
                self._ours.sidecars.of(path) if is_video(path.name) or promises_picture(path.name) else []
            )
            return Missing(path, path.stat().st_size, None, _WHOLE + ", with its sidecars" * bool(sidecars))
        except OSError as error:
            return Missing(path, 0, None, f"a file that cannot be read: {describe(error)}")
