"""Which of two files may be listed in favour of the other, what that would lose, and why one is kept."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from knnrs.dedup.attributes import lacking_attributes
from knnrs.dedup.candidates import ItemPair
from knnrs.dedup.decisions import Decisions
from knnrs.dedup.files import File, Files
from knnrs.dedup.places import same_file
from knnrs.dedup.verifier import PairVerifier
from knnrs.matching.descent import Proof
from knnrs.matching.verdict import VERSIONS

_REASONS_STATED = 3


@dataclass(frozen=True, eq=False)
class ChosenFile(File):
    """A file that a person chose to keep instead of another. It is never listed.

    It `displaces` better versions, unless the choice was only among identical files.
    """

    displaces: bool

    @classmethod
    def of(cls, file: File, instead_of: str, twins: Sequence[File]) -> "ChosenFile":
        displaces = instead_of != file.sha256
        is_preferred = displaces or any(twin.is_preferred for twin in twins)
        return cls(**vars(replace(file, is_preferred=is_preferred, is_protected=True)), displaces=displaces)


class KeeperRules:
    """A `Preference` between items, each by its best file. With `lossless`, only if nothing is lost."""

    def __init__(
        self, verifier: PairVerifier, files: Files, *, lossless: bool, decisions: Decisions | None = None
    ) -> None:
        self._verifier, self._files, self._lossless = verifier, files, lossless
        self._decisions = decisions or Decisions.load()

    def compare(self, pairs: Iterable[ItemPair]) -> None:
        pairs = list(pairs)
        self._verifier.verify(pairs, frozenset(["copy"]) if self._lossless else VERSIONS)
        versions = (pair for pair in pairs if self._verifier.result(*pair).kind in ("copy", "edited"))
        self._files.inspect(item for pair in versions for item in pair)

    def can_keep(self, keeper: int, member: int) -> bool:
        ours, theirs = self._files[keeper], self._files[member]
        return bool(ours and theirs) and self.can_list(ours[0], theirs[0])

    def promise(self, item: int) -> tuple[int, ...]:
        """Copies are mostly smaller than their source. Edits may be of any size."""
        snapshot = self._verifier.snapshots[0]
        return (math.prod(snapshot.size(item)), int(snapshot.sizes[item])) if self._lossless else ()

    def better(self, a: int, b: int) -> int:
        """The fuller version. Of equal edits the hub `a` stays, since it is likelier to match the rest."""
        if fuller := self._verifier.result(a, b).fuller:
            return a if fuller > 0 else b
        return min(a, b, key=self.order) if self._lossless else a

    def is_exact(self, keeper: int, member: int) -> bool:
        return self._verifier.result(keeper, member).reproduces[0] == Proof.EXACT

    def can_replace(self, keeper: int, other: int) -> bool:
        """Whether it can keep the other, and is at least as full."""
        return self.can_keep(keeper, other) and self._verifier.result(keeper, other).fuller >= 0

    def order(self, item: int) -> tuple[object, ...]:
        """First the one that carries more, then the smaller of exact copies, and then by rank."""
        file = self._files[item][0]
        size = self._verifier.snapshots[0].sizes[item] if self._lossless else 0
        return -len(file.metadata.tags), file.is_link, size, file.rank

    def can_list(self, keeper: File, member: File) -> bool:
        result = self._verifier.result(keeper.item, member.item)
        if result.kind not in ("identical", "copy", "edited") or keeper.damage or member.is_protected:
            return False
        if member.is_preferred > keeper.is_preferred or same_file(keeper.path, member.path):
            return False
        if self._decisions.are_distinct(keeper.sha256, member.sha256):
            return False
        # What lies in an archive is never removable, and no file is given up for it.
        if (self._lossless and member.is_member) or keeper.is_member > member.is_member:
            return False
        if self._lossless:
            return not any(self.losses(keeper, member))
        # Only a person's choice, or a whole copy in a preferred folder, displaces a better version.
        displaces = result.kind == "copy" and keeper.is_preferred > member.is_preferred
        return (
            displaces
            or (isinstance(keeper, ChosenFile) and keeper.displaces)
            or not self.is_better(keeper, member)
        )

    def losses(self, keeper: File, member: File) -> Iterator[str]:
        """Words for all that would be lost if `member` went and `keeper` stayed."""
        result = self._verifier.result(keeper.item, member.item)
        if member.damage:
            yield f"a file that {member.damage}"
        elif result.kind == "edited":
            yield f"an edit: {result.words[0]}"
        elif not result.reproduces[0]:
            yield "the version that the keeper was made from"
        yield from member.metadata.lacking_in(keeper.metadata)
        if not (member.is_member or keeper.is_member):
            yield from self._files.sidecars.lacking(member.path, keeper.path)
            yield from lacking_attributes(member.path, keeper.path)
        if member.is_linked_to:
            yield "what a link leads to"

    def is_better(self, keeper: File, member: File) -> bool:
        """Whether the member is the better version, and is listed only for the keeper's folder."""
        return _is_favoured(keeper, member) and self._verifier.result(keeper.item, member.item).fuller < 0

    def reason(self, keeper: File, members: Sequence[File]) -> str:
        """Words that follow the keeper's name."""
        if isinstance(keeper, ChosenFile):
            return "is the one that you chose"
        if any(self.is_better(keeper, member) for member in members):
            return "is in a preferred folder, though a better version is listed"
        results = [self._verifier.result(keeper.item, member.item) for member in members]
        extras = [word for member in members for word in keeper.metadata.lacking_in(member.metadata)]
        files = [member for member in members if not member.is_member]
        extras += [word for file in files for word in self._files.sidecars.lacking(keeper.path, file.path)]
        reasons = {
            "is a file of its own": not keeper.is_member and not files,
            f"is in a {_standing(keeper)} folder": any(_is_favoured(keeper, member) for member in members),
            "is the source of the copies": any(each.kind == "copy" and each.fuller > 0 for each in results),
            "is the fullest version": any(each.kind == "edited" and each.fuller > 0 for each in results),
            f"also has {next(iter(extras), '')}": bool(extras),
        }
        if stated := [reason for reason, holds in reasons.items() if holds]:
            return ", ".join(stated[:_REASONS_STATED])
        oldest = all(keeper.modified < member.modified for member in members)
        return "is the oldest of equally good files" if oldest else "is as good as the others"


def _is_favoured(keeper: File, member: File) -> bool:
    return (keeper.is_preferred, keeper.is_protected) > (member.is_preferred, member.is_protected)


def _standing(keeper: File) -> str:
    return "preferred" if keeper.is_preferred else "protected"
