"""Leave-one-group-out scores of Local NBNN, from one fit.

Nearest neighbours need no refit for each fold: a picture is scored as by the classifier, but passes over the
neighbours that come from its own group.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from knnrs.estimators.nbnn import extraction
from knnrs.estimators.nbnn.base import DISTANCES_PER_BATCH, Encoded, Scores
from knnrs.estimators.nbnn.class_means import ClassMeans
from knnrs.estimators.nbnn.classifiers import LocalNBNNClassifier
from knnrs.estimators.nbnn.extraction import PictureFeatures
from knnrs.estimators.nbnn.fitted_model import FittedModel
from knnrs.estimators.nbnn.inverted_lists import InvertedLists
from knnrs.progress import track
from knnrs.vectors import CellLists
from knnrs.vectors.arguments import Distances, Ids, Rows

# A search asks for this many times the neighbours that it needs, and the next for as many times more again.
_FIRST_SURPLUS = 2
_FURTHER_SURPLUS = 4


class HeldOutClassifier(LocalNBNNClassifier):
    """Scores labelled pictures, each against the examples outside its own group."""

    _COLLABORATIVE = False  # Its weights would have to be solved again for each group.

    def held_out_scores(
        self, source: Callable[[int], Any], classes: Ids, groups: Ids, examples: Ids
    ) -> Iterator[tuple[int, Scores]]:
        """The number of each picture that gets a vote, and its score for every class.

        Args:
            source: gives the picture of a number.
            classes, groups: of each picture, both numbered from 0.
            examples: the pictures to learn from, in random order. They are described only once.
        """
        learnt = self._learn_from(source, classes, examples)
        if not len(learnt):
            return
        self._index_groups(groups, groups[learnt])
        others = np.setdiff1d(np.arange(len(classes)), examples).tolist()
        encoded = chain(self._stored(learnt), self._encoded((number, source(number)) for number in others))
        count = classes.max() + 1
        for picture, scores in self._score_all(track(encoded, "Checking labels", len(learnt) + len(others))):
            if scores is not None and scores.any():
                yield picture.number, np.bincount(self.classes_, scores, count).astype(np.float64)

    def _learn_from(self, source: Callable[[int], Any], classes: Ids, examples: Ids) -> Ids:
        """Fits on the examples that have descriptors, and returns their numbers in the model's order."""
        extractor, learnt = extraction.resolve(self.extractor), []

        def usable() -> Iterator[PictureFeatures]:
            pictures = extraction.extract(enumerate(map(source, examples.tolist())), extractor)
            for picture in track(pictures, "Learning the classes", len(examples)):
                if picture.problem is None:
                    learnt.append(picture.number)
                    yield picture

        pictures = usable()
        if (first := next(pictures, None)) is not None:
            random = np.random.default_rng(self.random_state)
            fitted = FittedModel.learn(
                chain([first], pictures), classes[examples], self._parameters(), random, None
            )
            self._keep(fitted, extractor, [])
        return examples[learnt]

    def _index_groups(self, groups: Ids, example_groups: Ids) -> None:
        inverted = self._model.examples.inverted_lists()
        count, shards = groups.max() + 1, inverted.shards
        self._groups, self._example_groups = groups, example_groups
        self._row_groups = example_groups.astype(np.int32)[inverted.pictures]
        self._rows_in_shards = csr_array(
            (np.bincount(inverted.pictures), (example_groups, shards.of_picture)), (count, shards.count)
        )

    def _stored(self, numbers: Ids) -> Iterator[Encoded]:
        """The examples as the model holds them."""
        rows, cells, pictures = self._model.examples.inverted_lists().entries()
        embeddings = self._model.embeddings
        by_picture = np.split(np.argsort(pictures, kind="stable"), np.cumsum(np.bincount(pictures))[:-1])
        for place, (number, own) in enumerate(zip(numbers.tolist(), by_picture, strict=True)):
            embedding = None if embeddings is None else embeddings[place]
            picture = PictureFeatures(number, None, np.empty((0, 0)), embedding)
            yield picture, (cells[own, None].astype(np.int64), rows.take(own, axis=0))

    def _lists_for(self, pictures: list[PictureFeatures], offsets: Ids) -> InvertedLists:
        inverted = super()._lists_for(pictures, offsets)
        groups = self._groups[[picture.number for picture in pictures]]
        lists = _OtherGroups(inverted.lists, self._row_groups, groups.repeat(np.diff(offsets)))
        sizes = np.maximum(inverted.shard_sizes - self._rows_in_shards[groups].toarray(), 1)
        return replace(inverted, lists=cast(CellLists, lists), shard_sizes=sizes)

    def _cosines(self, means: ClassMeans, pictures: list[PictureFeatures]) -> Scores:
        cosines = []
        for picture in pictures:
            assert picture.embedding is not None
            own = np.flatnonzero(self._example_groups == self._groups[picture.number])
            cosines.append(means.cosines_without(picture.embedding, own))
        return np.array(cosines)


@dataclass(frozen=True, eq=False)
class _OtherGroups:
    """Stands in for `lists`, for one batch of queries. Each finds no row of its own group."""

    lists: CellLists
    row_groups: NDArray[np.int32]
    query_groups: Ids

    def search(self, queries: Rows, probes: Ids, k: int) -> tuple[Distances, Ids]:
        distances = np.full((len(queries), k), np.inf, np.float32)
        positions = np.full((len(queries), k), -1)
        pending, wanted = np.arange(len(queries)), _FIRST_SURPLUS * k
        while len(pending):
            short = []
            for batch in np.array_split(pending, len(pending) * wanted // (2 * DISTANCES_PER_BATCH) + 1):
                found, places = self.lists.search(queries[batch], probes[batch], wanted)
                # Padding counts, since a cell that has run out has no more to give.
                other = (self.row_groups[places] != self.query_groups[batch, None]) | (places < 0)
                counts = other.cumsum(axis=1, dtype=np.int32)
                enough = counts[:, -1] >= k
                kept = other & (counts <= k) & enough[:, None]
                distances[batch[enough]] = found[kept].reshape(-1, k)
                positions[batch[enough]] = places[kept].reshape(-1, k)
                short.append(batch[~enough])
            pending, wanted = np.concatenate(short), _FURTHER_SURPLUS * wanted
        return distances, positions
