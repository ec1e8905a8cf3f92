"""A split into training and test pictures that is stratified, seeded, and parts no related pair."""

from __future__ import annotations

import logging
from collections.abc import Iterable
from concurrent.futures import Executor
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from knnrs.datasets.cross_join import pairs_across
from knnrs.datasets.groups import KINDS, group_numbers, items_of, of_kinds, related_pairs
from knnrs.datasets.kinds import RELATED_KINDS, chosen_kinds
from knnrs.datasets.labels import Label, Labels, class_numbers, labels_by_path
from knnrs.datasets.stratified import stratified_groups
from knnrs.results import Record, Results
from knnrs.store.snapshot import Snapshot
from knnrs.vectors.arguments import Ids, whole_number

if TYPE_CHECKING:
    from knnrs.collection import Collection

__all__ = ["KINDS", "Assignment", "split"]

# Each costs a join. After these, test pictures that leak go to training, and no others take their place.
_BALANCED_ROUNDS = 4
_MOST_ROUNDS = 12

_log = logging.getLogger(__name__)


class Assignment(NamedTuple):
    """The side of a split that a picture is on. Related pictures share a `group`, and so a side."""

    path: Path
    label: Label
    group: int
    split: Literal["train", "test"]

    def records(self) -> list[Record]:
        return [self._asdict() | {"path": str(self.path)}]


def split(
    collection: Collection,
    labels: Labels = None,
    *,
    test: float = 0.2,
    seed: int = 0,
    kinds: str | Iterable[str] = RELATED_KINDS,
    executor: Executor | None = None,
) -> Results[Assignment]:
    """Puts each of the collection's `paths` in "train" or "test", with related pictures on one side.

    Args:
        labels: a mapping from paths, or a label for each path. By default, the collection's own.
        test: the share of each class to test on, as nearly as whole groups allow.
        seed: the same pictures, labels and seed give the same split, whatever the files are called.
        kinds: the kinds of pair that stay together. Identical files always do.
    """
    by_path, wanted = labels_by_path(collection, labels), chosen_kinds(kinds)
    if not 0 < test < 1:
        raise ValueError(f"test is a share between 0 and 1, such as 0.2, not {test}")
    random = np.random.SeedSequence(whole_number(seed, "seed", at_least=0))

    def work(snapshot: Snapshot) -> Results[Assignment]:
        paths = collection.paths
        if len(paths) < 2:
            raise ValueError(f"a split needs at least two pictures, and there are {len(paths)}")
        items, names = items_of(snapshot, paths), [by_path.get(path) for path in paths]
        order = np.argsort(np.random.default_rng(random).random(len(snapshot))[items], kind="stable")
        classes = class_numbers(names)[1] + 1  # The unlabelled are a class too.
        groups, in_test = _without_leaks(snapshot, items, classes, order, test, wanted, executor)
        rows = (
            Assignment(path, label, group, "test" if is_test else "train")
            for path, label, group, is_test in zip(paths, names, groups.tolist(), in_test, strict=True)
        )
        return Results(rows, of=Assignment)

    return collection.with_snapshot(work, KINDS, executor)


def _without_leaks(
    snapshot: Snapshot,
    items: Ids,
    classes: Ids,
    order: Ids,
    share: float,
    kinds: tuple[str, ...],
    executor: Executor | None,
) -> tuple[Ids, NDArray[np.bool_]]:
    """Splits, merges the groups that `leaks` would find related, and splits again until it finds none."""
    pairs = of_kinds(related_pairs(snapshot, executor), kinds)
    groups = group_numbers(items, pairs)
    in_test = stratified_groups(classes, groups, order, share)
    if not in_test.any() and len(np.unique(classes)) > 1:
        _log.warning("The split is not stratified: the classes have too few groups to give some to each side")
        classes = np.zeros_like(classes)
        in_test = stratified_groups(classes, groups, order, share)
    for done in range(_MOST_ROUNDS):
        if not in_test.any():
            raise ValueError(
                f"no test set of {share:.0%} is made of whole groups: the largest holds "
                f"{np.bincount(groups).max():,} of the {len(groups):,} pictures. "
                "Fewer kinds make smaller groups"
            )
        test_items = np.isin(np.arange(len(snapshot)), items[in_test])
        if not (leaks := of_kinds(pairs_across(snapshot, test_items, executor), kinds)):
            return groups, in_test
        pairs += leaks
        groups = group_numbers(items, pairs)
        if done < _BALANCED_ROUNDS:
            in_test = stratified_groups(classes, groups, order, share)
        else:
            in_test = ~np.isin(groups, groups[~in_test])
    _log.warning("Each of %d checks found more related pairs, so a few may still be parted", _MOST_ROUNDS)
    return groups, in_test
