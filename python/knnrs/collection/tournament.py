"""Sorts pictures into groups around keepers with few comparisons.

Every picture starts as the leader of a group. When a candidate pair links two groups their leaders meet,
and the loser's group joins the winner's. So 500 copies take about 500 meetings, and not all pairs. That
could form chains, so at the end every member meets its own keeper, and those that fail start over.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol

ItemPair = tuple[int, int]


class Referee(Protocol):
    def meet(self, pairs: Iterable[ItemPair]) -> None:
        """Compares the pairs, so that the other two methods can answer for them."""

    def winner(self, a: int, b: int) -> int | None:
        """The one that makes the other needless, if either does."""

    def may_keep(self, keeper: int, member: int) -> bool: ...


def group_around_keepers(
    links: Sequence[ItemPair], referee: Referee, relink: Callable[[set[int]], Sequence[ItemPair]]
) -> dict[int, list[int]]:
    """The members of each keeper. `links` are candidates, best first; `relink` finds more among leaders."""
    groups: dict[int, list[int]] = {}
    while links:
        leaders = _play(links, referee, relink)
        referee.meet((leader, item) for item, leader in leaders.items())
        members, refused = defaultdict(list), defaultdict(list)
        for item, leader in sorted(leaders.items()):
            (members if referee.may_keep(leader, item) else refused)[leader].append(item)
        groups |= members
        loose = {item for items in refused.values() for item in items}
        settled = {*groups, *(item for items in groups.values() for item in items)}
        links = [(a, b) for a, b in links if (a in loose or b in loose) and not settled & {a, b}]
        if not members:
            break
        relink = _no_links
    return groups


def _no_links(leaders: set[int]) -> Sequence[ItemPair]:
    return ()


def _play(
    links: Sequence[ItemPair], referee: Referee, relink: Callable[[set[int]], Sequence[ItemPair]]
) -> dict[int, int]:
    """The leader of each picture that has lost."""
    beaten_by: dict[int, int] = {}
    drawn: set[ItemPair] = set()

    def leader(item: int) -> int:
        path = []
        while item in beaten_by:
            path.append(item)
            item = beaten_by[item]
        beaten_by.update(dict.fromkeys(path, item))
        return item

    relinked_after = 0
    while True:
        links = list(
            dict.fromkeys((min(pair), max(pair)) for pair in ((leader(a), leader(b)) for a, b in links))
        )
        waiting = [(a, b) for a, b in links if a != b and (a, b) not in drawn]
        if not waiting:
            # Many copies can fill each other's lists of neighbours, and so hide other copies.
            if relinked_after == len(beaten_by):
                return {item: leader(item) for item in list(beaten_by)}
            relinked_after = len(beaten_by)
            links += relink({leader(item) for item in list(beaten_by)})
            continue
        meetings = _next_meetings(waiting, drawn)
        referee.meet(meetings)
        for a, b in meetings:
            winner = referee.winner(a, b)
            if winner is None:
                drawn.add((a, b))
            elif a not in beaten_by and b not in beaten_by:
                beaten_by[a + b - winner] = winner


def _next_meetings(waiting: Sequence[ItemPair], drawn: set[ItemPair]) -> list[ItemPair]:
    """One meeting for each leader, since a win makes its others needless, and more for those that draw."""
    turns = Counter(item for pair in drawn for item in pair)
    meetings = []
    for a, b in waiting:
        if turns[a] >= 0 and turns[b] >= 0:
            meetings.append((a, b))
            turns[a] -= 1
            turns[b] -= 1
    return meetings
