from hypothesis import given, settings
from hypothesis import strategies as st

from knnrs.dedup.star_clustering import star_clusters


class Numbers:
    """Items are numbers. One can keep a lower one that is within `reach` of it."""

    def __init__(self, reach):
        self.reach, self.compared = reach, set()

    def compare(self, pairs):
        self.compared |= set(map(frozenset, pairs))

    def can_keep(self, keeper, member):
        assert frozenset((keeper, member)) in self.compared
        return 0 < keeper - member <= self.reach

    def promise(self, item):
        return ()

    def better(self, a, b):
        raise AssertionError("no two can keep each other")


class Arbitrary(Numbers):
    """Any relation at all, cycles included."""

    def __init__(self, relation):
        self.relation, self.compared = relation, set()

    def can_keep(self, keeper, member):
        assert frozenset((keeper, member)) in self.compared
        return (keeper, member) in self.relation

    def better(self, a, b):
        return min(a, b)


def no_more(keepers):
    return []


@settings(max_examples=200)
@given(st.sets(st.tuples(st.integers(0, 9), st.integers(0, 9)).filter(lambda pair: pair[0] != pair[1])))
def test_every_member_was_compared_with_a_keeper_that_stays(relation):
    keepers = star_clusters(dict.fromkeys(sorted(relation), 0.5), preference := Arbitrary(relation), no_more)
    assert keepers.keys().isdisjoint(keepers.values())
    assert all(preference.can_keep(keeper, item) for item, keeper in keepers.items())
    # Nothing is left alone that a linked item which stays could keep.
    alone = set(range(10)) - keepers.keys() - set(keepers.values())
    assert not [pair for pair in relation if pair[0] not in keepers and pair[1] in alone]


def test_a_slow_drift_forms_no_chain():
    keepers = star_clusters({(item, item + 1): 0.5 for item in range(30)}, Numbers(2), no_more)
    assert len(keepers) >= 15
    assert all(0 < keeper - item <= 2 for item, keeper in keepers.items())


def test_many_copies_take_few_comparisons():
    order = [number * 7919 % 1000 for number in range(1000)]
    links = {(a, b): 0.5 for step in range(1, 9) for a, b in zip(order, order[step:], strict=False)}
    assert star_clusters(links, preference := Numbers(1000), no_more) == dict.fromkeys(range(999), 999)
    assert len(preference.compared) < 3000


def test_groups_that_hid_each_other_are_joined_afterwards():
    keepers = star_clusters(
        {(0, 1): 1, (2, 3): 1}, Numbers(9), lambda keepers: [(min(keepers), max(keepers))]
    )
    assert keepers == {0: 3, 1: 3, 2: 3}
