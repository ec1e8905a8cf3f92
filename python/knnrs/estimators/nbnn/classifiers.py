"""Naive Bayes nearest neighbour (NBNN; Boiman et al.) and Local NBNN (McCann and Lowe).

With `bits`, either searches spherical-hash codes in k-means cells, as Lee and Yoon do.
"""

import numpy as np

from knnrs.estimators.nbnn.base import DescriptorClassifier, Scores
from knnrs.estimators.nbnn.extraction import Extractor
from knnrs.estimators.nbnn.fitted_model import Parameters
from knnrs.estimators.nbnn.inverted_lists import InvertedLists
from knnrs.vectors.arguments import Ids, Rows, whole_number
from knnrs.vectors.vote import vote

# Votes grow about as this power of a shard's descriptor count.
_SIZE_BIAS = 1 / 3
# What neighbours that all tie gain, as a share of the distance between unrelated rows.
_TIE_GAIN = 1 / 16


class NBNNClassifier(DescriptorClassifier):
    """Gives a picture the class with the least sum of distances from its descriptors to their nearest in it.

    A class's score is 1 minus its sum over the mean sum of all classes. The time grows with the number of
    classes; `LocalNBNNClassifier` is faster. The parameters and attributes are described there. Every class
    has its own list in each of the `cells`.
    """

    _BY_SHARD = True
    _CELLS_PER_ROOT = 0.1

    def __init__(
        self,
        extractor: Extractor | None = None,
        bits: int | None = None,
        *,
        cells: int | None = None,
        probes: int = 1,
        squared: bool = True,
        residuals: bool = True,
        balanced: bool = True,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.extractor = extractor
        self.bits = bits
        self.cells = cells
        self.probes = probes
        self.squared = squared
        self.residuals = residuals
        self.balanced = balanced
        self.random_state = random_state

    def _distances_per_row(self, inverted: InvertedLists) -> int:
        return inverted.shards.count

    def _score(self, inverted: InvertedLists, cells: Ids, rows: Rows, offsets: Ids) -> Scores:
        shards = inverted.shards.count
        lists = (cells[..., None] * shards + np.arange(shards)).reshape(len(rows), -1)
        found = inverted.lists.search_each(rows, lists, 1)[0].reshape(len(rows), -1, shards)
        distances = self._as_summed(found[:, 0] if cells.shape[1] == 1 else found.min(axis=1))
        # A class with nothing in the cell is as far as an unrelated row, or as the farthest of the others.
        absent = np.isinf(distances)
        distances[absent] = 0
        np.copyto(distances, distances.max(axis=1, keepdims=True, initial=self._unrelated), where=absent)
        sums = -inverted.shards.class_scores(-np.add.reduceat(distances, offsets[:-1], dtype=np.float64))
        mean = sums.mean(axis=1, keepdims=True)
        return np.asarray((mean - sums) / np.where(mean > 0, mean, 1))


class LocalNBNNClassifier(DescriptorClassifier):
    """Lets each descriptor vote for the classes among its nearest neighbours in all the examples.

    A class gains the distance to neighbour `n_neighbors + 1` minus that to its own nearest. Its score is its
    share of a picture's votes. Where the extractor also gives an embedding, as `Dino` does, that share is a
    quarter of the score, and the rest is the cosine between the embedding and the class's mean. Otherwise,
    with `residuals`, a third of the score is the class's weight in a collaborative representation.

    Args:
        extractor: `DenseSift()` if None. Any function from a picture to `Features` or to descriptors of shape
            (n, d) serves. With "precomputed", those are passed in place of the pictures.
        n_neighbors: how many neighbours of each descriptor get a vote.
        bits: keep spherical-hash codes of this many bits, a multiple of 8, in place of the descriptors.
        cells: the number of k-means cells. By default it grows as the root of the number of descriptors, and
            is 1, which is exact search, below 4,096.
        probes: how many of its nearest cells a descriptor is looked up in.
        squared: use squared distances. Hamming distances are never squared.
        residuals: where there are several cells, compare descriptors by the direction in which they differ
            from their cell's centre. This is more accurate than comparing them whole, as the papers do.
        balanced: give classes with more examples no advantage.
        random_state: seeds the sample, the cells and the hash.

    Attributes:
        classes_: the labels, sorted.
        skipped_: (place, reason) for each picture that the last fit left out.
        n_descriptors_: how many descriptors the model holds.
        row_bytes_: the size of each, or of its code.
        nbytes_: the size of all that the model has learnt.
    """

    _BY_SHARD = False
    _COLLABORATIVE = True
    _CELLS_PER_ROOT = 0.6

    def __init__(
        self,
        extractor: Extractor | None = None,
        n_neighbors: int = 10,
        bits: int | None = None,
        *,
        cells: int | None = None,
        probes: int = 1,
        squared: bool = True,
        residuals: bool = True,
        balanced: bool = True,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.extractor = extractor
        self.n_neighbors = n_neighbors
        self.bits = bits
        self.cells = cells
        self.probes = probes
        self.squared = squared
        self.residuals = residuals
        self.balanced = balanced
        self.random_state = random_state

    def _parameters(self) -> Parameters:
        whole_number(self.n_neighbors, "n_neighbors")
        return super()._parameters()

    def _distances_per_row(self, inverted: InvertedLists) -> int:
        return min(whole_number(self.n_neighbors, "n_neighbors") + 1, len(inverted.pictures))

    def _score(self, inverted: InvertedLists, cells: Ids, rows: Rows, offsets: Ids) -> Scores:
        found, positions = inverted.lists.search(rows, cells, self._distances_per_row(inverted))
        distances = self._as_summed(found)
        background = distances[:, -1].copy()
        short = np.flatnonzero(np.isinf(background))
        background[short] = np.max(distances[short], axis=1, where=positions[short] >= 0, initial=0)
        if self._model.parameters.bits:
            # Counts of bits are coarse: many neighbours tie with the last, and would gain nothing.
            background += 1
        else:
            # Among many copies of one example all neighbours tie, and that is no reason to abstain.
            background[background == distances[:, 0]] += _TIE_GAIN * self._unrelated
        shards = inverted.shards.of_picture[inverted.pictures[positions]]
        votes = vote(distances, shards, offsets, background=background).dense(inverted.shards.count)
        if self._model.parameters.balanced:
            votes /= inverted.shard_sizes**_SIZE_BIAS
        sums = inverted.shards.class_scores(votes)
        total = sums.sum(axis=1, keepdims=True)
        return np.asarray(sums / np.where(total > 0, total, 1))
