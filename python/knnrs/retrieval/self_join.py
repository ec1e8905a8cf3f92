"""The self-join: pairs that may be related, from a Local NBNN vote of every picture and its mirror image.

Only a picture's most repeatable descriptors vote, but against all descriptors of the others, so a crop finds
its source. Pictures vote in batches that keep their few best partners and nothing else.
"""

from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from knnrs.features.sift import mirror_descriptors
from knnrs.parallel import map_ordered
from knnrs.progress import Advance, stage
from knnrs.retrieval.inverted_file import Items, inverted_file
from knnrs.store.snapshot import Snapshot

_BATCH_PICTURES = 128
_VOTING_POINTS = 192
_PROBES = 2
_NEIGHBORS = 12
_PARTNERS = 16
# Fewer than one in a hundred of the pairs below this vote align, and they are most of the pairs.
_LEAST_VOTE = 1.7
_LEAST_VOTERS = 4
# The vote that scores 0.5.
_MIDDLE_VOTE = 4.0
# Crops to a quarter, screenshots and JPEG at quality 15 all score above 0.7 with their source.
_COPY_SCORE = 0.66
_WEAK_PARTNERS = 2


class VotedPairs(NamedTuple):
    """Pairs of items, as parallel arrays."""

    first: Items
    second: Items
    score: NDArray[np.float32]
    """In 0..1, higher is closer."""
    votes: NDArray[np.int64]
    """The number of descriptors that voted for the pair."""
    mirrored: NDArray[np.bool_]
    """Whether the mirror image scored higher."""

    def take(self, rows: NDArray[np.int64]) -> "VotedPairs":
        return VotedPairs._make(column[rows] for column in self)

    def likely_copies(self) -> "VotedPairs":
        """Of pairs within one snapshot, those as strong as copies are, and each picture's best few.

        The weaker pairs, which share a scene or a detail, grow faster than the collection does.
        """
        ranks = _ranks(np.c_[self.first, self.second].ravel()).reshape(-1, 2).min(axis=1)
        return self.take(np.flatnonzero((self.score >= _COPY_SCORE) | (ranks < _WEAK_PARTNERS)))


def voted_pairs(
    snapshot: Snapshot, against: Snapshot | None = None, *, executor: Executor | None = None
) -> VotedPairs:
    """Each likely pair once, the likeliest first. Both snapshots need the "sift" kind.

    Within one snapshot, `first < second`. Otherwise `second` is an item of `against`, which may be the same
    content. A picture names about 16 partners at most: hundreds of copies come out connected,
    but not as all pairs.
    """
    if not len(snapshot) or (against is not None and not len(against)):
        nothing = np.empty(0, np.int64)
        return VotedPairs(nothing, nothing, np.empty(0, np.float32), nothing, np.empty(0, np.bool_))
    directions = [(snapshot, None)] if against is None else [(snapshot, against), (against, snapshot)]
    # The indexes are built here, once, rather than by each worker. Every part adds to a batch's memory.
    parts = max(len(inverted_file(voters).parts) for voters, _ in directions)
    batch_size = max(_BATCH_PICTURES // max(parts, 1), 1)
    with stage("Finding related pictures", sum(len(voters) for voters, _ in directions)) as advance:
        found = [_join(voters, others, batch_size, executor, advance) for voters, others in directions]
    if against is None:
        ends = found[0].first, found[0].second
        pairs = found[0]._replace(first=np.minimum(*ends), second=np.maximum(*ends))
    else:
        pairs = _concatenate([found[0], found[1]._replace(first=found[1].second, second=found[1].first)])
    return _best_of_each(pairs)


def _join(
    voters: Snapshot, others: Snapshot | None, batch_size: int, executor: Executor | None, advance: Advance
) -> VotedPairs:
    batches = np.array_split(np.arange(len(voters)), -(-len(voters) // batch_size))
    found = []
    for batch, pairs in zip(
        batches, map_ordered(partial(_partners, voters, others), batches, executor), strict=True
    ):
        found.append(pairs)
        advance(len(batch))
    return _concatenate(found)


def _partners(voters: Snapshot, others: Snapshot | None, batch: Items) -> VotedPairs:
    sift = voters.features("sift")
    descriptors = sift.stacked("descriptors", batch, _VOTING_POINTS)
    points = np.minimum(sift.counts("descriptors")[batch], _VOTING_POINTS)
    votes = inverted_file(voters if others is None else others).vote(
        np.concatenate([descriptors, mirror_descriptors(descriptors)]),
        np.r_[0, np.tile(points, 2).cumsum()],
        probes=_PROBES,
        neighbors=_NEIGHBORS,
    )
    likely = np.flatnonzero((votes.scores >= _LEAST_VOTE) & (votes.counts >= _LEAST_VOTERS))
    mirrored, rows = np.divmod(votes.queries[likely], len(batch))
    scores = votes.scores[likely] / (votes.scores[likely] + _MIDDLE_VOTE)
    pairs = VotedPairs(batch[rows], votes.labels[likely], scores, votes.counts[likely], mirrored > 0)
    if others is None:
        pairs = pairs.take(np.flatnonzero(pairs.first != pairs.second))
    pairs = _best_of_each(pairs)
    ranks = _ranks(pairs.first)
    # A few farther partners tie together tight families of copies, such as those of each size.
    return pairs.take(np.flatnonzero((ranks < _PARTNERS) | (np.bitwise_count(ranks) == 1)))


def _ranks(items: Items) -> Items:
    """How often each entry has occurred before."""
    order = np.argsort(items, kind="stable")
    ranks = np.empty_like(items)
    ranks[order] = np.arange(len(items)) - np.searchsorted(items[order], items[order])
    return ranks


def _best_of_each(pairs: VotedPairs) -> VotedPairs:
    """The best row of each (first, second), in order of falling score."""
    pairs = pairs.take(np.lexsort((pairs.second, pairs.first, -pairs.score)))
    return pairs.take(np.sort(np.unique(pairs.first << 32 | pairs.second, return_index=True)[1]))


def _concatenate(batches: list[VotedPairs]) -> VotedPairs:
    return VotedPairs(*(np.concatenate(columns) for columns in zip(*batches, strict=True)))
