"""Chooses whole groups for a test set, so that each class gives about the same share of its pictures."""

from collections import Counter, defaultdict

import numpy as np
from numpy.typing import NDArray

from knnrs.vectors.arguments import Ids

# 15 x 0.2 is a little over 3 in floating point.
_ROUNDING = 1e-9


def stratified_groups(classes: Ids, groups: Ids, order: Ids, share: float) -> NDArray[np.bool_]:
    """Which pictures are for testing. No class loses its last training picture.

    Groups are met in the `order` of their pictures, and each is taken if that lessens the squared error of
    the classes' test counts. So when two groups merge, few others change sides.
    """
    sizes = np.bincount(classes)
    # The running total is rounded, so that many small classes together give the share too.
    wanted = np.diff(np.ceil(sizes.cumsum() * share - _ROUNDING), prepend=0).tolist()
    left = sizes.tolist()
    members: defaultdict[int, Counter[int]] = defaultdict(Counter)
    for group, number in zip(groups[order].tolist(), classes[order].tolist(), strict=True):
        members[group][number] += 1
    taken = []
    for group, counts in members.items():
        gain = sum(count * (2 * wanted[number] - count) for number, count in counts.items())
        if gain > 0 and all(count < left[number] for number, count in counts.items()):
            taken.append(group)
            for number, count in counts.items():
                wanted[number] -= count
                left[number] -= count
    return np.isin(groups, taken)
