from hypothesis import given
from hypothesis import strategies as st

from knnrs.dedup.tournament import group_around_keepers


class Ruler:
    """Items are numbers. One may keep a lower one that is within `reach` of it."""

    def __init__(self, reach):
        self.reach, self.met = reach, set()

    def meet(self, pairs):
        self.met |= set(map(frozenset, pairs))

    def may_keep(self, keeper, member):
        assert frozenset((keeper, member)) in self.met
        return 0 < keeper - member <= self.reach

    def better_members(self, keeper, members):
        return [item for item in members if self.may_keep(item, keeper)]

    def winner(self, a, b):
        return max(a, b) if self.may_keep(max(a, b), min(a, b)) else None


@given(st.sets(st.tuples(st.integers(0, 25), st.integers(1, 6))), st.integers(1, 8))
def test_every_member_has_met_its_keeper_and_is_in_one_group(steps, reach):
    links = {(start, start + step): 0.5 for start, step in sorted(steps)}
    groups = group_around_keepers(links, ruler := Ruler(reach), lambda leaders: [])
    listed = [*groups, *(item for items in groups.values() for item in items)]
    assert len(listed) == len(set(listed))
    assert all(ruler.may_keep(keeper, item) for keeper, items in groups.items() for item in items)
    assert groups or not any(step <= reach for _, step in steps)


def test_many_copies_take_few_meetings():
    order = [number * 7919 % 1000 for number in range(1000)]
    links = {(a, b): 0.5 for step in range(1, 9) for a, b in zip(order, order[step:], strict=False)}
    assert group_around_keepers(links, ruler := Ruler(1000), lambda leaders: []) == {999: list(range(999))}
    assert len(ruler.met) < 3000


def test_groups_that_hid_each_other_are_joined_afterwards():
    groups = group_around_keepers(
        {(0, 1): 1, (2, 3): 1}, Ruler(9), lambda leaders: [(min(leaders), max(leaders))]
    )
    assert groups == {3: [0, 1, 2]}
