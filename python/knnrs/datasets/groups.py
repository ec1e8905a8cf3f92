"""Groups of related pictures: the connected components of the verified pairs.

Unlike `pairs`, this never lists every pair of a group, which would be quadratic in its size.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import TypeAlias

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from knnrs.dedup.candidates import KINDS, ItemPair, likely_pairs
from knnrs.dedup.verifier import PairVerifier
from knnrs.matching.verdict import MatchResult
from knnrs.store.snapshot import Snapshot
from knnrs.vectors.arguments import Ids

__all__ = [
    "KINDS",
    "Related",
    "find_groups",
    "group_numbers",
    "items_of",
    "of_kinds",
    "related_pairs",
    "verified",
]

Related: TypeAlias = Mapping[ItemPair, MatchResult]


def find_groups(
    snapshot: Snapshot, paths: Sequence[Path], kinds: Collection[str], executor: Executor | None
) -> Ids:
    return group_numbers(items_of(snapshot, paths), of_kinds(related_pairs(snapshot, executor), kinds))


def related_pairs(snapshot: Snapshot, executor: Executor | None) -> Related:
    return verified(snapshot, likely_pairs(snapshot, None, executor), executor)


def verified(snapshot: Snapshot, candidates: dict[ItemPair, float], executor: Executor | None) -> Related:
    """Those of the candidates that are related. Each has its lesser item first."""
    with PairVerifier(snapshot, None, executor, candidates) as verifier:
        verifier.verify(candidates)
    return verifier.related


def of_kinds(related: Related, kinds: Collection[str]) -> list[ItemPair]:
    return [pair for pair, result in related.items() if result.kind in kinds]


def items_of(snapshot: Snapshot, paths: Sequence[Path]) -> Ids:
    items = {path: item for item in range(len(snapshot)) for path in snapshot.names(item)}
    return np.array([items[path] for path in paths], np.int64)


def group_numbers(items: Ids, pairs: Iterable[ItemPair]) -> Ids:
    """The group of each picture, given its item. Groups are numbered from 0, in the order of the pictures."""
    if not len(items):
        return items
    first, second = np.array(list(pairs), np.int64).reshape(-1, 2).T
    graph = coo_array((np.ones(len(first), bool), (first, second)), (items.max() + 1,) * 2)
    components = connected_components(graph, directed=False)[1][items]
    _, starts, groups = np.unique(components, return_index=True, return_inverse=True)
    return np.asarray(np.argsort(np.argsort(starts))[groups], np.int64)
