"""Finds wrong labels from the classifier's scores for each picture, with its own group left out.

Some classes draw votes from others: a beach gets many for "mountains". So two classes are divided midway
between the scores that their own pictures get, and not where the scores are equal. A picture's *lead* is how
far it lies beyond that boundary, on the side of a rival class.
"""

from collections import Counter
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.stats import median_abs_deviation

from knnrs.estimators.nbnn.extraction import Extractor
from knnrs.estimators.nbnn.held_out import HeldOutClassifier
from knnrs.vectors.arguments import Ids

# The classes share this many examples, of 130 KB each, so that time grows only linearly beyond.
_EXAMPLES = 4000
_LEAST_EXAMPLES_A_CLASS = 15
# With more, as very many classes need, the model keeps hash codes: a sixth of the size.
_HASHED_ABOVE, _BITS = 6000, 64
# Further frames of one scene teach little, and each must be passed over in every search of that group.
_EXAMPLES_A_GROUP = 8
# Trying all the classes finds no more.
_RIVALS = 3
# Of an even share of the vote: added before the logarithm, since a class may get no vote at all.
_VOTE_FLOOR = 0.05
# In deviations of all the leads. A smaller lead is a toss-up, and lists three times as many right labels.
_LEAST_LEAD = 1 / 3
# Iglewicz and Hoaglin's limit for a robust z-score.
_OUTLIER_DEVIATIONS = 3.5


class LabelCheck(NamedTuple):
    """Parallel arrays, with an entry for each picture. Scores go up to 1, and are NaN if all is well.

    Attributes:
        leads: of the strongest of the `rivals`. NaN for a picture that could not be checked.
    """

    leads: NDArray[np.float64]
    rivals: Ids
    mislabelled: NDArray[np.float64]
    outlier: NDArray[np.float64]


def check_labels(
    source: Callable[[int], Any], classes: Ids, groups: Ids, order: Ids, extractor: Extractor, *, deep: bool
) -> LabelCheck:
    """Checks the pictures whose class is not -1, and that has pictures in another group too.

    Examples are drawn in the random `order`. A `deep` extractor gives embeddings, so that scores are mostly
    cosines, which can tell a picture that fits no class. Shares of a vote cannot.
    """
    leads, mislabelled, outlier = np.full((3, len(classes)), np.nan)
    check = LabelCheck(leads, np.full(len(classes), -1), mislabelled, outlier)
    numbers = order[np.isin(classes[order], _classes_of_several_groups(classes, groups))]
    names, own = np.unique(classes[numbers], return_inverse=True)
    if len(names) < (1 if deep else 2):
        return check
    scores = _Scores(own, len(names))
    examples = _examples(own, groups[numbers])
    classifier = HeldOutClassifier(extractor, bits=_BITS if len(examples) > _HASHED_ABOVE else None)
    for place, row in classifier.held_out_scores(
        lambda place: source(int(numbers[place])), own, groups[numbers], examples
    ):
        scores.add(place, row if deep else np.log(row + _VOTE_FLOOR / len(names)))
    if np.isnan(scores.best).all():
        return check
    if deep:
        shortfall = np.nanmedian(scores.best) - scores.best
        is_outlier = shortfall > _OUTLIER_DEVIATIONS * _deviation(scores.best)
        outlier[numbers[is_outlier]] = (1 - scores.best[is_outlier]).clip(0, 1)
    if len(names) > 1:
        leads[numbers], rivals = scores.leads()
        check.rivals[numbers] = names[rivals]
        suspect = (leads > _LEAST_LEAD * _deviation(leads)) & np.isnan(outlier)
        mislabelled[suspect] = np.tanh(leads[suspect] / 2)
    return check


class _Scores:
    """Keeps the few best rivals of each picture, and the mean scores of each class's pictures."""

    def __init__(self, classes: Ids, count: int) -> None:
        self.best = np.full(len(classes), np.nan)
        self._classes = classes
        self._rivals = np.zeros((len(classes), min(_RIVALS, count - 1)), np.int64)
        self._margins = np.full(self._rivals.shape, np.nan)
        self._sums = np.zeros((count, count), np.float32)

    def add(self, place: int, scores: NDArray[np.float64]) -> None:
        own = self._classes[place]
        margins = scores - scores[own]
        ranked = np.argsort(-margins, kind="stable")
        self.best[place] = scores.max()
        self._rivals[place] = ranked[ranked != own][:_RIVALS]
        self._margins[place] = margins[self._rivals[place]]
        self._sums[own] += margins

    def leads(self) -> tuple[NDArray[np.float64], Ids]:
        """Each picture's greatest lead, and the rival that has it."""
        counts = np.maximum(np.bincount(self._classes, ~np.isnan(self.best)), 1)
        own, rivals = self._classes[:, None], self._rivals
        boundaries = (self._sums[own, rivals] / counts[own] - self._sums[rivals, own] / counts[rivals]) / 2
        leads = self._margins - boundaries
        return leads.max(axis=1), rivals[np.arange(len(leads)), leads.argmax(axis=1)]


def _classes_of_several_groups(classes: Ids, groups: Ids) -> Ids:
    """With its own group left out, a picture of any other class would have no example of its label."""
    labelled = np.unique(np.c_[classes, groups][classes >= 0], axis=0)
    return np.flatnonzero(np.bincount(labelled[:, 0]) > 1)


def _examples(classes: Ids, groups: Ids) -> Ids:
    """The first pictures of each class, up to its share."""
    share = max(_EXAMPLES // (classes.max() + 1), _LEAST_EXAMPLES_A_CLASS)
    of_class: Counter[int] = Counter()
    of_group: Counter[tuple[int, int]] = Counter()
    examples = []
    for place, (number, group) in enumerate(zip(classes.tolist(), groups.tolist(), strict=True)):
        if of_class[number] < share and of_group[number, group] < _EXAMPLES_A_GROUP:
            examples.append(place)
            of_class[number] += 1
            of_group[number, group] += 1
    return np.array(examples)


def _deviation(values: NDArray[np.float64]) -> float:
    return float(median_abs_deviation(values, scale="normal", nan_policy="omit"))
