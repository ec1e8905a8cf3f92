"""Star clustering: groups around keepers, where every member has been compared with its own keeper.

A union-find forest keeps the comparisons few. Where a link joins two trees their roots are compared, and the
tree of the one that may go is hung under the other. That could form chains, so each member is then compared
with its root, and those that it cannot keep are clustered again.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Protocol

from knnrs.dedup.candidates import ItemPair

Links = Mapping[ItemPair, float]
"""Pairs that may belong together, with scores."""

# While merges grow, or are this share of a round's pairs, more pairs at once would mostly be wasted.
_BUSY_ROUND = 0.1


class Preference(Protocol):
    def compare(self, pairs: Iterable[ItemPair]) -> None:
        """Makes the other methods able to answer for these pairs."""

    def can_keep(self, keeper: int, member: int) -> bool: ...

    def promise(self, item: int) -> tuple[int, ...]:
        """Higher for items that are likelier to be keepers. It is asked before any comparison."""

    def better(self, a: int, b: int) -> int:
        """The one to keep, of two that can keep each other. `a` is the hub."""


def star_clusters(
    links: Links, preference: Preference, more_links: Callable[[set[int]], Iterable[ItemPair]]
) -> dict[int, int]:
    """The keeper of each member. `more_links` finds links among the keepers that it is given."""
    keepers: dict[int, int] = {}
    compared: set[ItemPair] = set()
    links = dict(links)
    while True:
        forest = _Forest(preference, keepers, compared)
        forest.grow(links)
        # Many copies can fill each other's lists of neighbours, and so hide other copies.
        while found := set(more_links(set(forest.roots().values()))) - links.keys():
            links |= dict.fromkeys(found, 0.0)
            forest.grow(links)
        roots = forest.roots()
        preference.compare((root, item) for item, root in roots.items())
        kept = {item: root for item, root in roots.items() if preference.can_keep(root, item)}
        if len(kept) in (len(roots), len(keepers)):
            return kept
        # What was refused starts again, and may now meet what it was compared with before.
        refused = roots.keys() - kept.keys()
        keepers, compared = kept, {pair for pair in compared if refused.isdisjoint(pair)}


class _Forest:
    """Union-find, starting from groups whose keepers stay keepers."""

    def __init__(self, preference: Preference, keepers: Mapping[int, int], compared: set[ItemPair]) -> None:
        self._preference, self._compared = preference, compared
        self._parent = dict(keepers)
        self._settled = set(keepers.values())

    def roots(self) -> dict[int, int]:
        """The root of each item that is none itself."""
        return {item: self._root(item) for item in list(self._parent)}

    def grow(self, links: Links) -> None:
        """Compares roots until no link joins two that have not been compared."""
        quota, wins, merged = 1, Counter[int](), 0
        while waiting := self._between_roots(links):
            pairs = _stars(waiting, quota, wins, self._preference.promise)
            self._preference.compare(pairs)
            self._compared.update((min(pair), max(pair)) for pair in pairs)
            merges = [merge for pair in pairs if (merge := self._keeper_first(*pair))]
            # A hub takes in all that it can keep before it gives way.
            hub_wins = set(pairs)
            for keeper, member in sorted(merges, key=lambda merge: merge not in hub_wins):
                if keeper not in self._parent and member not in self._parent:
                    self._parent[member] = keeper
                    wins[keeper] += 1
            if len(merges) <= min(merged, _BUSY_ROUND * len(pairs)):
                quota *= 4
            merged = len(merges)

    def _keeper_first(self, a: int, b: int) -> ItemPair | None:
        ways = [
            (keeper, member)
            for keeper, member in ((a, b), (b, a))
            if member not in self._settled and self._preference.can_keep(keeper, member)
        ]
        return ways[self._preference.better(a, b) == b] if len(ways) == 2 else next(iter(ways), None)

    def _between_roots(self, links: Links) -> Links:
        waiting: dict[ItemPair, float] = {}
        for pair, score in links.items():
            a, b = sorted(map(self._root, pair))
            if a != b and (a, b) not in self._compared:
                waiting[a, b] = max(score, waiting.get((a, b), 0))
        return waiting

    def _root(self, item: int) -> int:
        root = item
        while root in self._parent:
            root = self._parent[root]
        while item != root:
            self._parent[item], item = root, self._parent[item]
        return root


def _stars(
    links: Links, quota: int, wins: Counter[int], promise: Callable[[int], tuple[int, ...]]
) -> list[ItemPair]:
    """Links as (hub, other), with no item the other more than `quota` times.

    An original matches its versions best, so strong links make a hub, where promise is equal. A hub
    that gives way has been compared in vain, so it gets more others only as it wins.
    """
    partners: defaultdict[int, list[int]] = defaultdict(list)
    strength: defaultdict[int, float] = defaultdict(float)
    for (a, b), score in links.items():
        for item, other in ((a, b), (b, a)):
            partners[item].append(other)
            strength[item] += score
    taken: Counter[int] = Counter()
    pairs: list[ItemPair] = []
    for hub in sorted(
        partners, key=lambda item: (wins[item], promise(item), strength[item], item), reverse=True
    ):
        if taken[hub] < quota:
            others = [other for other in partners[hub] if taken[other] < quota][: quota * (1 + 4 * wins[hub])]
            pairs += [(hub, other) for other in others]
            taken.update(others)
            taken[hub] = quota
    return pairs
