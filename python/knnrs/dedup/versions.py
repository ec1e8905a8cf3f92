"""Groups of the versions to review.

An edit may not match every other edit, so a group first forms around the version that matches most. A better
keeper takes over only if it can keep the whole group.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable

from knnrs.dedup.candidates import ItemPair
from knnrs.dedup.keeper import KeeperRules
from knnrs.dedup.star_clustering import Links, star_clusters

# The most alike ones. A long burst would otherwise cost the square of its length.
_RIVALS_TRIED = 8


def group_versions(
    links: Links,
    sources: dict[int, int],
    rules: KeeperRules,
    more_links: Callable[[set[int]], Iterable[ItemPair]],
) -> dict[int, int]:
    """The keeper of each member, among the items that have no entry in `sources`."""
    links = _between(links, sources)
    keepers = star_clusters(links, rules, more_links)
    best = {hub: hub for hub in keepers.values()}
    for item, hub in keepers.items():
        if rules.can_replace(item, hub):
            best[hub] = min(best[hub], item, key=rules.order)
    _hand_over(keepers, [(item, hub) for hub, item in best.items() if item != hub], rules)

    # A new keeper may match a group that its hub did not.
    pairs = list(_between(links, keepers))
    rules.compare(pairs)
    offers = [way for pair in pairs for way in (pair, pair[::-1]) if rules.can_replace(*way)]
    _hand_over(keepers, sorted(offers, key=lambda offer: rules.order(offer[0])), rules)
    return keepers


def with_exact_sources(links: Links, sources: dict[int, int], rules: KeeperRules) -> dict[int, int]:
    """Moves the copies that their keeper only comes close to, if another item that stays gives them exactly.

    A thumbnail also passes for one of its source's re-encoding, or of the next frame of a burst.
    """
    rivals: defaultdict[int, list[int]] = defaultdict(list)
    for a, b in reversed(list(_between(links, sources))):
        rivals[a].append(b)
        rivals[b].append(a)
    for item, other in (way for link in links for way in (link, link[::-1])):
        if item in sources and other not in sources and other != sources[item]:
            rivals[item].append(other)
    inexact = (item for item, keeper in sources.items() if not rules.is_exact(keeper, item))
    offers = [
        (rival, item)
        for item in inexact
        for rival in dict.fromkeys(rivals[sources[item]][:_RIVALS_TRIED] + rivals[item][:_RIVALS_TRIED])
    ]
    rules.compare(offers)
    better = (offer for offer in offers if rules.is_exact(*offer) and rules.can_keep(*offer))
    return sources | {item: rival for rival, item in better}


def _hand_over(keepers: dict[int, int], offers: list[ItemPair], rules: KeeperRules) -> None:
    """For each (new, old), `new` becomes the keeper of `old` and its members, if it can keep them all."""
    members: defaultdict[int, set[int]] = defaultdict(set)
    for item, keeper in keepers.items():
        members[keeper].add(item)
    rules.compare((new, item) for new, old in offers for item in members[old] - {new})
    replaced: set[int] = set()
    for new, old in offers:
        # A pair that was not compared counts as unrelated, so a group that has since grown stays.
        group = members[old] - {new} | {old}
        if replaced.isdisjoint((new, old)) and all(rules.can_keep(new, item) for item in group):
            replaced.add(old)
            keepers.pop(new, None)
            keepers.update(dict.fromkeys(group, new))
            members[new] |= group


def _between(links: Links, keepers: dict[int, int]) -> Links:
    """The links with each member replaced by its keeper. The strongest of equal ones is kept."""
    ends = ((keepers.get(a, a), keepers.get(b, b), score) for (a, b), score in reversed(list(links.items())))
    return {(a, b): score for a, b, score in ends if a != b}
