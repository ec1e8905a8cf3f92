"""The scikit-learn side of the NBNN classifiers: fitting, predicting, saving."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sized
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d

from knnrs.errors import NewerVersionError
from knnrs.estimators.nbnn import extraction
from knnrs.estimators.nbnn.class_means import ClassMeans
from knnrs.estimators.nbnn.extraction import Extractor, PictureFeatures
from knnrs.estimators.nbnn.fitted_model import FittedModel, Parameters, require_shapes
from knnrs.estimators.nbnn.inverted_lists import Entries, InvertedLists
from knnrs.estimators.nbnn.predictions import Prediction
from knnrs.parallel import map_ordered
from knnrs.progress import track
from knnrs.results import Results
from knnrs.vectors.arguments import FilePath, Ids, Rows, as_bits, whole_number
from knnrs.vectors.array_file import load_arrays, save_arrays

Scores = NDArray[np.float64]
Encoded = tuple[PictureFeatures, tuple[Ids, Rows] | None]

MODEL_VERSION = 2
# Against the cosine of the embeddings, where the extractor gives both.
_DESCRIPTOR_WEIGHT = 0.25
# Against the descriptors' score. From a quarter to a half are about as accurate.
_COLLABORATION_WEIGHT = 1 / 3
# Descriptors are searched together, grouped by cell, until they ask for this many distances.
DISTANCES_PER_BATCH = 2_000_000


class DescriptorClassifier(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """Labels a picture by how near its descriptors are to those of each class."""

    extractor: Extractor | None
    bits: int | None
    cells: int | None
    probes: int
    squared: bool
    residuals: bool
    balanced: bool
    random_state: int | np.random.RandomState | None

    _BY_SHARD: ClassVar[bool]
    _COLLABORATIVE: ClassVar[bool] = False
    _CELLS_PER_ROOT: ClassVar[float]

    @abstractmethod
    def _distances_per_row(self, inverted: InvertedLists) -> int: ...

    @abstractmethod
    def _score(self, inverted: InvertedLists, cells: Ids, rows: Rows, offsets: Ids) -> Scores:
        """Shape (pictures, classes), where picture p has the rows `offsets[p]:offsets[p + 1]`."""

    def fit(self, X: Iterable[Any], y: ArrayLike, *, skip_unreadable: bool = False) -> Self:
        """Learns from pictures `X` and their labels `y`, which are strings or integers.

        A picture with no descriptors is left out with a warning and listed in `skipped_`. So is a file that
        cannot be read, if `skip_unreadable`.
        """
        self._learn(X, y, extraction.resolve(self.extractor), None, skip_unreadable)
        self._model.prepare()
        return self

    def partial_fit(self, X: Iterable[Any], y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """Adds examples, of known classes or new ones. scikit-learn's `classes` is accepted, and not needed.

        The first examples fix the cells and the hash, so they should be varied. Without `bits`, cells are
        learnt again at each call until the descriptors take 40 MB.
        """
        if hasattr(self, "classes_"):
            self._learn(X, y, self.extractor_, self._model, False)
        else:
            self._learn(X, y, extraction.resolve(self.extractor), None, False)
        return self

    def predict(self, X: Iterable[Any]) -> NDArray[Any]:
        """The label of each picture. Raises an error that names a picture that has no descriptors."""
        best = self._all_scores(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def decision_function(self, X: Iterable[Any]) -> Scores:
        """Shape (pictures, classes), in the order of `classes_`; the highest wins.

        For two classes, as scikit-learn expects, the second's score minus the first's, shaped (pictures,).
        """
        scores = self._all_scores(X)
        return scores[:, 1] - scores[:, 0] if len(self.classes_) == 2 else scores

    def classify(self, X: Iterable[Any]) -> Results[Prediction]:
        """Each picture's label, runner-up and margin. A blank or unreadable one gets a reason instead."""
        predictions = Results(of=Prediction)
        for picture, scores in self._scored(X):
            path = None if picture.path is None else Path(picture.path).absolute()
            if scores is None:
                predictions.append(Prediction(picture.number, path, reason=picture.reason))
                continue
            best = np.argsort(-scores, kind="stable")[:2]
            label, *others = self.classes_[best].tolist()
            margin_and_runner_up = (float(scores[best[0]] - scores[best[1]]), others[0]) if others else ()
            predictions.append(Prediction(picture.number, path, label, *margin_and_runner_up))
        return predictions

    def save(self, path: FilePath) -> None:
        """Writes the fitted model to one file, atomically and without pickle."""
        check_is_fitted(self)
        parameters = {
            name: value.item() if isinstance(value, np.generic) else value
            for name, value in self.get_params(deep=False).items()
            if name != "extractor" and not isinstance(value, np.random.RandomState)
        }
        meta = {
            "version": MODEL_VERSION,
            "parameters": parameters,
            "extractor": extraction.to_settings(self.extractor_),
            "recipe": self._model.parameters.to_file(),
            "skipped": self.skipped_,
        }
        save_arrays(path, self._file_kind(), self._model.arrays(), meta)

    @classmethod
    def load(cls, path: FilePath, *, extractor: Extractor | None = None) -> Self:
        """Reads a file from `save`. An extractor of your own is not saved, and has to be given again."""
        file = load_arrays(path, cls._file_kind())
        if file.meta["version"] > MODEL_VERSION:
            raise NewerVersionError(f"{path}: the model was saved by a later release of knnrs")
        extractor = extraction.resolve(extractor or extraction.from_settings(file.meta["extractor"]))
        model = cls(extractor=extractor, **file.meta["parameters"])
        skipped = [(number, reason) for number, reason in file.meta["skipped"]]
        model._keep(
            FittedModel.from_file(file, Parameters.from_file(file.meta["recipe"])), extractor, skipped
        )
        return model

    @property
    def n_descriptors_(self) -> int:
        return len(self._model.examples.inverted_lists().pictures)

    @property
    def row_bytes_(self) -> int:
        codebook = self._model.examples.codebook
        return codebook.encode(codebook.centres[:1])[1].nbytes

    @property
    def nbytes_(self) -> int:
        return sum(array.nbytes for array in self._model.arrays().values())

    @classmethod
    def _file_kind(cls) -> str:
        return "nbnn" if cls._BY_SHARD else "local-nbnn"

    def _parameters(self) -> Parameters:
        bits = None if self.bits is None else as_bits(self.bits)
        cells = None if self.cells is None else whole_number(self.cells, "cells")
        whole_number(self.probes, "probes")
        options = bool(self.residuals), bool(self.balanced), self._BY_SHARD, self._COLLABORATIVE
        return Parameters(bits, cells, self._CELLS_PER_ROOT, *options)

    def _learn(
        self,
        X: Iterable[Any],
        y: ArrayLike,
        extractor: Extractor,
        before: FittedModel | None,
        skip_unreadable: bool,
    ) -> None:
        parameters = self._parameters() if before is None else before.parameters
        labels = _as_labels(y, before)
        random = np.random.default_rng(check_random_state(self.random_state).randint(2**31))
        skipped: list[tuple[int, str]] = []

        def usable() -> Iterator[PictureFeatures]:
            pictures = extraction.extract(
                _shuffled(extraction.as_inputs(X, extractor), len(labels), random), extractor
            )
            for picture in track(pictures, "Learning the examples", len(labels)):
                if picture.problem is None:
                    yield picture
                elif isinstance(picture.problem, OSError) and not skip_unreadable:
                    raise picture.problem
                else:
                    picture.warn_skipped()
                    skipped.append((picture.number, picture.reason))
            learnt = np.delete(labels, [number for number, _ in skipped])
            lost = np.setdiff1d(labels, learnt if before is None else np.concatenate([before.labels, learnt]))
            if len(lost):
                raise ValueError(f"no example of the class {lost[0].item()!r} has any descriptors")

        fitted = FittedModel.learn(usable(), labels, parameters, random, before)
        self._keep(fitted, extractor, sorted(skipped))

    def _keep(self, fitted: FittedModel, extractor: Extractor, skipped: list[tuple[int, str]]) -> None:
        self._model = fitted
        self.extractor_ = extractor
        self.skipped_ = skipped
        self.classes_ = np.unique(fitted.labels)

    def _all_scores(self, X: Iterable[Any]) -> Scores:
        rows = []
        for picture, scores in self._scored(X):
            if isinstance(picture.problem, OSError):
                raise picture.problem
            if scores is None:
                raise ValueError(f"cannot label {picture.name}: {picture.reason}")
            rows.append(scores)
        return np.array(rows, np.float64).reshape(-1, len(self.classes_))

    def _scored(self, X: Iterable[Any]) -> Iterator[tuple[PictureFeatures, Scores | None]]:
        check_is_fitted(self)
        encoded = self._encoded(enumerate(extraction.as_inputs(X, self.extractor_)))
        return self._score_all(track(encoded, "Labelling", len(X) if isinstance(X, Sized) else None))

    def _encoded(self, inputs: Iterable[tuple[int, Any]]) -> Iterator[Encoded]:
        fitted, probes = self._model, whole_number(self.probes, "probes")

        def encode(picture: PictureFeatures) -> Encoded:
            if picture.problem is not None:
                return picture, None
            require_shapes(picture, fitted.shapes)
            encoded = fitted.examples.codebook.encode(picture.descriptors, probes)
            return picture._replace(descriptors=np.empty((0, 0))), encoded

        return map_ordered(encode, extraction.extract(inputs, self.extractor_))

    def _score_all(self, pictures: Iterable[Encoded]) -> Iterator[tuple[PictureFeatures, Scores | None]]:
        self._model.prepare()
        distances_per_row = self._distances_per_row(self._model.examples.inverted_lists())
        batches = _batches(pictures, DISTANCES_PER_BATCH // distances_per_row)
        # Python's share of the extraction is serial, so the search of one batch runs beside the next's.
        return chain.from_iterable(map_ordered(self._score_batch, batches))

    def _score_batch(self, batch: list[Encoded]) -> list[tuple[PictureFeatures, Scores | None]]:
        scores = np.empty((0, 0))
        if usable := [encoded for _, encoded in batch if encoded is not None]:
            pictures = [picture for picture, encoded in batch if encoded is not None]
            cells, rows = (np.concatenate(arrays) for arrays in zip(*usable, strict=True))
            offsets = np.cumsum([0, *(len(rows) for _, rows in usable)])
            scores = self._score(self._lists_for(pictures, offsets), cells, rows, offsets)
            if means := self._model.class_means:
                cosines = self._cosines(means, pictures)
                scores = (1 - _DESCRIPTOR_WEIGHT) * cosines + _DESCRIPTOR_WEIGHT * scores
            if collaboration := self._model.collaboration:
                entries = Entries(rows, cells[:, 0], np.arange(len(usable)).repeat(np.diff(offsets)))
                scores += _COLLABORATION_WEIGHT * (collaboration.scores(entries, len(usable)) - scores)
        remaining = iter(scores)
        return [(picture, None if encoded is None else next(remaining)) for picture, encoded in batch]

    def _lists_for(self, pictures: list[PictureFeatures], offsets: Ids) -> InvertedLists:
        """The examples that these pictures are compared with."""
        return self._model.examples.inverted_lists()

    def _cosines(self, means: ClassMeans, pictures: list[PictureFeatures]) -> Scores:
        return means.cosines(np.array([picture.embedding for picture in pictures]))

    def _as_summed(self, distances: NDArray[np.floating[Any]]) -> NDArray[np.floating[Any]]:
        """The lists give squared distances, or counts of bits."""
        return distances if self.squared or self._model.parameters.bits else np.sqrt(distances)

    @property
    def _unrelated(self) -> float:
        return float(self._as_summed(np.array(self._model.examples.codebook.unrelated)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.string = True
        return tags


def _batches(pictures: Iterable[Encoded], cells_per_batch: int) -> Iterator[list[Encoded]]:
    batch, cells = [], 0
    for picture, encoded in pictures:
        batch.append((picture, encoded))
        cells += 0 if encoded is None else encoded[0].size
        if cells >= cells_per_batch:
            yield batch
            batch, cells = [], 0
    if batch:
        yield batch


def _as_labels(y: ArrayLike, before: FittedModel | None) -> NDArray[Any]:
    values = column_or_1d(np.asarray(y, dtype=object)).tolist()
    if not values:
        raise ValueError("there are no examples to learn from")
    known = [] if before is None else before.labels[:1].tolist()
    labels = np.array(values)
    whole = labels.dtype.kind in "biu" or (labels.dtype.kind == "f" and (np.modf(labels)[0] == 0).all())
    if not (whole or labels.dtype.kind == "U") or len({isinstance(v, str) for v in values + known}) > 1:
        raise ValueError("labels must be all strings or all integers")
    return labels


def _shuffled(inputs: Iterable[Any], count: int, random: np.random.Generator) -> Iterator[tuple[int, Any]]:
    """Numbered inputs in random order, so that the first are a fair sample. An iterator keeps its order."""
    if isinstance(inputs, Sized):
        if len(inputs) != count:
            raise ValueError(f"there are {len(inputs)} pictures but {count} labels")
        # A data set that loads on demand is not made to load everything. pandas indexes by label, not place.
        by_place = hasattr(inputs, "__getitem__") and not hasattr(inputs, "iloc")
        items: Any = inputs if by_place else list(inputs)
        yield from ((number, items[number]) for number in random.permutation(count).tolist())
        return
    number = -1
    for number, item in enumerate(inputs):
        if number == count:
            break
        yield number, item
    if number != count - 1:
        raise ValueError(f"there are {'more' if number == count else number + 1} pictures but {count} labels")
