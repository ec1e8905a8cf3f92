"""Tags, and the containment of one file's tags in another's."""

import hashlib
import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from knnrs.images.metadata.words import TAKEN, weight_order

# How a walk fails. XML errors are syntax errors, and XML may nest without end.
MALFORMED = (ValueError, LookupError, ArithmeticError, SyntaxError, RecursionError, struct.error, zlib.error)
_KEY_BYTES = 16  # No collision by chance, and a camera's hundred tags still fit a few kilobytes.


class Tag(NamedTuple):
    """One thing that a file carries. `key` is a digest of what it is and of its value."""

    key: bytes
    words: str


@dataclass(frozen=True)
class Metadata:
    """What a file carries besides its first frame's pixels. `Metadata()` carries nothing."""

    tags: frozenset[Tag] = frozenset()

    def lacking_in(self, keeper: "Metadata") -> tuple[str, ...]:
        """Words for what would be lost if this file went and `keeper` stayed, the weightiest first."""
        kept = {tag.key for tag in keeper.tags}
        return tuple(sorted({tag.words for tag in self.tags if tag.key not in kept}, key=weight_order))

    def is_other_exposure(self, other: "Metadata") -> bool:
        """Whether the two were taken at different times. A missing time contradicts nothing."""
        return TAKEN in self.lacking_in(other) and TAKEN in other.lacking_in(self)


def digest(*parts: object) -> bytes:
    """Of bytes, and of values whose `repr` is complete and the same in every process."""
    hasher = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else repr(part).encode()
        hasher.update(len(data).to_bytes(8))
        hasher.update(data)
    return hasher.digest()[:_KEY_BYTES]


def tag(words: str, *identity: object) -> Tag:
    return Tag(digest(*identity), words)


def or_opaque(tags: Iterable[Tag], data: bytes, what: str) -> Iterator[Tag]:
    """The tags that a walk over `data` gives, and if it fails, one more for all of `data`."""
    try:
        yield from tags
    except MALFORMED:
        yield tag(f"unreadable {what}", "opaque", what, data)


def frames_tag(count: int, parts: Iterable[object], noun: str = "frame") -> Tag:
    """One tag for a sequence of `count` frames, because their order and timing matter too."""
    more = count - 1
    words = f"{more} more {noun}{'s' * (more > 1)}" if more > 0 else "an animation"
    return tag(words, "frames", count, *parts)
