"""Clustering with noise from ranked lists of neighbours alone (Ertöz, Steinbach and Kumar).

An item's link to a neighbour is as strong as the overlap of their two lists, each with its owner added.
At a given strength, items with enough such links are cores, and linked cores form a cluster, as in DBSCAN.
No one strength suits all data: lists overlap by half in a small, tight group and hardly at all in a large,
wide one. So by default every strength is tried, and the clusters that last are kept, as in HDBSCAN.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components

NOISE = -1
# An item that is no core joins a cluster if it shares this much of its list with a member.
_BORDER_SHARE = 0.35
# At 1 distinct groups that touch tend to merge; at 3 large clusters in the plane fall apart.
_STRENGTH_POWER = 1.5
# Weak links join everything in the end, so one cluster of everything must outweigh its parts by this much.
# A single cloud does so by 2.2 in the plane and by more in space; classes that touch, by about 1.2.
_LONE_CLUSTER_MARGIN = 1.7

Numbers = NDArray[np.int64]


def shared_neighbor_clusters(
    neighbors: ArrayLike,
    *,
    min_links: int = 3,
    min_cluster_size: int = 5,
    min_shared: int | None = None,
    mutual: bool = False,
) -> Numbers:
    """One cluster number per item, counted from 0 in order of first appearance. Noise is -1.

    Args:
        neighbors: shape (n, k): each item's distinct nearest items, itself left out; -1 pads a short list.
        min_links: a core has this many strong links.
        min_cluster_size: a cluster has this many cores.
        min_shared: the overlap that makes a link strong. None chooses it for each cluster.
        mutual: link only items that are on each other's lists.
    """
    lists = np.asarray(neighbors, np.int64)
    count, k = lists.shape
    if min_links > k or count == 0:
        return np.full(count, NOISE)
    shared = shared_counts(lists, mutual=mutual)
    core_strength = np.sort(shared, axis=1)[:, -min_links]
    strength = np.minimum(np.minimum(shared, core_strength[:, None]), core_strength[lists])
    if min_shared is None:
        clusters = _lasting_clusters(lists, strength, min_cluster_size)
    else:
        clusters = _clusters_of(lists, strength >= min_shared, min_cluster_size)
    border = shared >= (_BORDER_SHARE * (k + 1) if min_shared is None else min_shared)
    return renumbered(_with_borders(clusters, lists, shared * border))


def without_strays(distances: NDArray[np.floating], neighbors: Numbers, ratio: float) -> Numbers:
    """The lists, less the items whose last neighbour is `ratio` times farther than is usual around them.

    Ranks alone cannot tell such an item from a member of the nearest cluster, whose list it shares.
    """
    reach = distances[:, -1]
    stray = reach > ratio * np.median(reach[neighbors], axis=1)
    return np.where(stray[:, None] | stray[neighbors], -1, neighbors)


def shared_counts(neighbors: Numbers, *, mutual: bool = False) -> NDArray[np.int32]:
    """The strength of each link in the (n, k) lists; 0 where there is none."""
    count, k = neighbors.shape
    owners = np.arange(count)
    members = _graph(np.c_[owners, neighbors], np.c_[np.ones(count, bool), neighbors >= 0])
    members.sort_indices()
    shared = np.zeros((count, k), np.int32)
    # A column at a time, so that memory stays in proportion to n x k.
    for column, others in enumerate(neighbors.T):
        linked = others >= 0
        if mutual:
            linked &= (neighbors[others] == owners[:, None]).any(axis=1)
        shared[:, column] = np.diff(members.multiply(members[others]).indptr) * linked
    return shared


def _graph(neighbors: Numbers, kept: NDArray[np.bool_]) -> csr_array:
    offsets = np.r_[0, np.cumsum(kept.sum(axis=1))]
    return csr_array((np.ones(offsets[-1], bool), neighbors[kept], offsets), (len(neighbors),) * 2)


def _clusters_of(neighbors: Numbers, strong: NDArray[np.bool_], min_size: int) -> Numbers:
    components = connected_components(_graph(neighbors, strong), directed=False)[1].astype(np.int64)
    return np.where(np.bincount(components)[components] >= min_size, components, NOISE)


def _lasting_clusters(neighbors: Numbers, strength: NDArray[np.int32], min_size: int) -> Numbers:
    """Lowers the strength step by step, and lets a merged cluster replace its parts once it outweighs them.

    A cluster's mass is its size, weighted by the strength and summed over the steps since it was merged.
    """
    count = len(neighbors)
    chosen = parts = np.full(count, NOISE)
    mass: np.ndarray = np.zeros(count)
    mass_of_parts: np.ndarray = np.zeros(count)
    for level in range(int(strength.max()), 0, -1):
        clusters = _clusters_of(neighbors, strength >= level, min_size)
        inside, in_part = clusters != NOISE, parts != NOISE
        parent_of = np.full(count, NOISE)
        parent_of[parts[in_part]] = clusters[in_part]
        children = np.flatnonzero(parent_of != NOISE)
        parents = parent_of[children]
        merged = np.bincount(parents)[parents] > 1
        best = np.maximum(mass, mass_of_parts)[children]
        mass_of_parts = np.bincount(parents, np.where(merged, best, mass_of_parts[children]), count)
        mass = np.bincount(parents, np.where(merged, 0, mass[children]), count)
        mass = mass + level**_STRENGTH_POWER * np.bincount(clusters[inside], minlength=count)
        margin = _LONE_CLUSTER_MARGIN if np.count_nonzero(mass) == 1 else 1
        wins = inside & (mass >= margin * mass_of_parts)[clusters]
        chosen = np.where(wins, level * count + clusters, chosen)
        parts = clusters
    return chosen


def _with_borders(clusters: Numbers, neighbors: Numbers, strength: NDArray[np.int32]) -> Numbers:
    pull = strength * (clusters[neighbors] != NOISE)
    closest = neighbors[np.arange(len(neighbors)), pull.argmax(axis=1)]
    return np.where((clusters == NOISE) & pull.any(axis=1), clusters[closest], clusters)


def renumbered(clusters: Numbers) -> Numbers:
    """Counts the clusters from 0, in order of first appearance."""
    inside = clusters != NOISE
    _, first_seen, numbers = np.unique(clusters[inside], return_index=True, return_inverse=True)
    labels = np.full(len(clusters), NOISE)
    labels[inside] = first_seen.argsort().argsort()[numbers]
    return labels
