"""The copies and edits in a data set: duplicates under one label, and conflicts under two."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from knnrs.datasets.groups import Related
from knnrs.datasets.labels import Label
from knnrs.dedup.decisions import Decisions
from knnrs.matching.geometry import shares
from knnrs.store.snapshot import Snapshot

# Scores only rank. That of an edit is further multiplied by the share of the picture that it keeps.
_SCORES = {"identical": 1.0, "copy": 0.9, "edited": 0.8}


class Copy(NamedTuple):
    """A picture and an `other` that it was compared with, by their numbers."""

    number: int
    other: int
    score: float


class Copies:
    """Among `pictures`, which maps the number of each to its item."""

    def __init__(
        self, snapshot: Snapshot, related: Related, pictures: Mapping[int, int], labels: Sequence[Label]
    ) -> None:
        self._snapshot = snapshot
        self._holders: dict[int, dict[Label, list[int]]] = {}
        for number in sorted(pictures, key=lambda number: labels[number] is None):
            self._holders.setdefault(pictures[number], {}).setdefault(labels[number], []).append(number)
        self._links: defaultdict[int, dict[int, float]] = defaultdict(dict)
        decisions = Decisions.load()
        for (a, b), result in related.items():
            wanted = result.kind in _SCORES and a in self._holders and b in self._holders
            if wanted and not decisions.are_distinct(snapshot.digest(a), snapshot.digest(b)):
                assert result.transform is not None
                kept = min(shares(result.transform, snapshot.size(a), snapshot.size(b)))
                self._links[a][b] = self._links[b][a] = _SCORES[result.kind] * kept

    def conflicts(self) -> Iterator[Copy]:
        """Every picture with a version under another label, and the closest such version."""
        for item, holders in self._holders.items():
            versions = {item: _SCORES["identical"], **self._links[item]}
            for label in holders.keys() - {None}:
                rivals = (
                    (versions[version], numbers[0])
                    for version in sorted(versions, key=versions.__getitem__, reverse=True)
                    for other, numbers in self._holders[version].items()
                    if other not in (label, None)
                )
                if rival := next(rivals, None):
                    yield from (Copy(number, rival[1], rival[0]) for number in holders[label])

    def duplicates(self) -> Iterator[Copy]:
        """Of the versions of a picture under one label, all but the largest."""
        for item, source in self._spanning_forest():
            for label, (first, *twins) in self._holders[item].items():
                yield from (Copy(twin, first, _SCORES["identical"]) for twin in twins)
                if (twin := self._holder(item, label)) != first and twin is not None:
                    yield Copy(first, twin, _SCORES["identical"])
                elif source is not None and (other := self._holder(source, label)) is not None:
                    yield Copy(first, other, self._links[item][source])

    def _holder(self, item: int, label: Label) -> int | None:
        """The first picture of an item that has this label. Any will do for an unlabelled one."""
        holders = self._holders[item]
        numbers = next(iter(holders.values())) if label is None else holders.get(label)
        return numbers[0] if numbers else None

    def _spanning_forest(self) -> Iterator[tuple[int, int | None]]:
        """Each item and the one that it is reached from, breadth first from the largest of its versions."""
        snapshot, seen = self._snapshot, set()
        for root in sorted(self._holders, key=lambda i: (-math.prod(snapshot.size(i)), -snapshot.sizes[i])):
            waiting: deque[tuple[int, int | None]] = deque([(root, None)])
            while waiting:
                item, source = waiting.popleft()
                if item not in seen:
                    seen.add(item)
                    yield item, source
                    versions = self._links[item]
                    waiting.extend((each, item) for each in versions if self._share_a_label(each, item))

    def _share_a_label(self, a: int, b: int) -> bool:
        return any(self._holder(b, label) is not None for label in self._holders[a])
