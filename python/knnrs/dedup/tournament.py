"""Sorts pictures into groups around keepers with few comparisons.

Every picture starts as the leader of a group. When a link joins two groups their leaders meet, and the
loser's group goes to the winner. So 500 copies take about 500 meetings, and not all pairs. That could form
chains, so at the end every member meets its own keeper, and those that fail start over.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Protocol

from knnrs.dedup.candidates import ItemPair

Links = Mapping[ItemPair, float]
"""Pairs that may be copies, the likeliest first, with scores."""

# A link with this share of a picture's best score is likely to lead to one of its copies.
_NEARLY_BEST = 0.85


class Referee(Protocol):
    def meet(self, pairs: Iterable[ItemPair]) -> None:
        """Compares the pairs, so that the other methods can answer for them."""

    def winner(self, a: int, b: int) -> int | None:
        """The one that makes the other needless, if either does."""

    def may_keep(self, keeper: int, member: int) -> bool: ...

    def better_members(self, keeper: int, members: Sequence[int]) -> list[int]:
        """Those that would make a clearly better keeper, the most promising first."""


def group_around_keepers(
    links: Links, referee: Referee, relink: Callable[[set[int]], Iterable[ItemPair]]
) -> dict[int, list[int]]:
    """The members of each keeper. `relink` finds more links among the leaders that it is given."""
    keepers: dict[int, int] = {}
    open_links = links
    while open_links:
        table = _Table(referee)
        table.challenge_favorites(_favorites(open_links))
        table.play(open_links)
        # Many copies can fill each other's lists of neighbours, and so hide other copies.
        while not keepers and table.play(relink(set(table.leaders().values()))):
            table.play(open_links)

        leaders = _review(table.leaders(), referee)
        refused = {item for item, leader in leaders.items() if not referee.may_keep(leader, item)}
        if len(refused) == len(leaders):
            break
        keepers |= {item: leader for item, leader in leaders.items() if item not in refused}
        keepers |= {keeper: keeper for keeper in keepers.values()}

        # One that was refused may belong with another keeper, or else with others like it.
        ends = (pair[::step] for pair in links for step in (1, -1))
        chances = [(keepers[other], item) for item, other in ends if item in refused and other in keepers]
        referee.meet(chances)
        for keeper, item in chances:
            if referee.may_keep(keeper, item):
                keepers.setdefault(item, keeper)
        open_links = {
            (a, b): score
            for (a, b), score in open_links.items()
            if (a in refused or b in refused) and a not in keepers and b not in keepers
        }

    groups = defaultdict(list)
    for item, keeper in sorted(keepers.items()):
        if item != keeper:
            groups[keeper].append(item)
    return dict(groups)


def _review(leaders: dict[int, int], referee: Referee) -> dict[int, int]:
    """Has each member meet its leader. A run of close calls may have led to one that members outdo."""
    appeals = defaultdict(list)
    for item, leader in leaders.items():
        appeals[leader].append(item)
    heads = {leader: leader for leader in appeals}
    while appeals:
        referee.meet((heads[first], item) for first, items in appeals.items() for item in items)
        for first in list(appeals):
            if better := referee.better_members(heads[first], appeals.pop(first)):
                heads[first], *appeals[first] = better
    leaders = {item: heads[leader] for item, leader in leaders.items()} | heads
    leaders = {item: leader for item, leader in leaders.items() if item != leader}
    referee.meet((leader, item) for item, leader in leaders.items())
    return leaders


class _Table:
    """Who has beaten whom."""

    def __init__(self, referee: Referee) -> None:
        self._referee = referee
        self._beaten_by: dict[int, int] = {}
        self._drawn: set[ItemPair] = set()

    def leaders(self) -> dict[int, int]:
        """The leader of each picture that has lost."""
        return {item: self._leader(item) for item in list(self._beaten_by)}

    def challenge_favorites(self, queues: Mapping[int, Sequence[int]]) -> None:
        """The likeliest keepers meet first, so that most members meet their final keeper straight away."""
        done = 0
        while queues := {favorite: queue for favorite, queue in queues.items() if len(queue) > done}:
            turn = slice(done, done := done + max(1, done - 2))
            self._hold(
                [(self._leader(first), item) for first, queue in queues.items() for item in queue[turn]]
            )

    def play(self, links: Iterable[ItemPair]) -> bool:
        """Holds meetings until no link joins two groups that might merge. Says whether any did."""
        losers = len(self._beaten_by)
        links = list(links)
        while True:
            ends = ((self._leader(a), self._leader(b)) for a, b in links)
            links = list(dict.fromkeys((a, b) if a < b else (b, a) for a, b in ends if a != b))
            if not (waiting := [pair for pair in links if pair not in self._drawn]):
                return len(self._beaten_by) > losers
            # A win makes a leader's other meetings needless, so it gets more at a time only by drawing.
            turns = Counter(item for pair in self._drawn for item in pair)
            meetings = []
            for a, b in waiting:
                if turns[a] >= 0 and turns[b] >= 0:
                    meetings.append((a, b))
                    turns[a] -= 1
                    turns[b] -= 1
            self._hold(meetings)

    def _hold(self, meetings: Sequence[ItemPair]) -> None:
        self._referee.meet(meetings)
        outcomes = [(a, b, self._referee.winner(a, b)) for a, b in meetings]
        # A leader takes in all that it has beaten before it gives way.
        for a, b, winner in sorted(outcomes, key=lambda outcome: outcome[2] != outcome[0]):
            if winner is None:
                self._drawn.add((min(a, b), max(a, b)))
            elif a not in self._beaten_by and b not in self._beaten_by:
                self._beaten_by[a + b - winner] = winner

    def _leader(self, item: int) -> int:
        path = []
        while item in self._beaten_by:
            path.append(item)
            item = self._beaten_by[item]
        for step in path[:-1]:
            self._beaten_by[step] = item
        return item


def _favorites(links: Links) -> dict[int, list[int]]:
    """Likely keepers and their likely copies, the strongest first: an original matches its copies best."""
    partners: dict[int, list[tuple[float, int]]] = defaultdict(list)
    for (a, b), score in links.items():
        partners[a].append((score, b))
        partners[b].append((score, a))
    strength = {item: (sum(score for score, _ in scored[:3]), item) for item, scored in partners.items()}
    favorite: dict[int, int] = {}
    queues: dict[int, list[int]] = defaultdict(list)
    for item in sorted(strength, key=strength.__getitem__, reverse=True):
        close = [other for score, other in partners[item] if score >= _NEARLY_BEST * partners[item][0][0]]
        strongest = max([item, *close], key=strength.__getitem__)
        favorite[item] = favorite.get(strongest, item)
        if favorite[item] != item:
            queues[favorite[item]].append(item)
    return queues
