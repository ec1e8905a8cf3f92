"""What an NBNN classifier has learnt, how it learns more, and how that is saved."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from knnrs.estimators.nbnn.class_means import ClassMeans
from knnrs.estimators.nbnn.codebook import Codebook
from knnrs.estimators.nbnn.collaboration import MOST_SHARDS, Collaboration
from knnrs.estimators.nbnn.extraction import PictureFeatures
from knnrs.estimators.nbnn.inverted_lists import Entries, Examples, Shards, compact
from knnrs.parallel import map_ordered
from knnrs.vectors.arguments import Ids, Rows
from knnrs.vectors.array_file import ArrayFile

# The codebook is trained on the first pictures, up to this many bytes of descriptors.
SAMPLE_BYTES = 40 << 20
# Fewer descriptors than this are searched exactly.
_FEW_DESCRIPTORS = 4096
# The fields of `Parameters`, as a saved model names them.
_SAVED_FIELDS = ("bits", "cells", "cells_per_root", "residuals", "balanced", "by_part", "collaborative")


class Parameters(NamedTuple):
    """The settings that a fit fixes. With `by_shard`, each cell has an inverted list for every shard.

    Models of format 1 are not `collaborative`, and so keep the labels that they gave.
    """

    bits: int | None
    cells: int | None
    cells_per_root: float
    residuals: bool
    balanced: bool
    by_shard: bool
    collaborative: bool = False

    def to_file(self) -> dict[str, Any]:
        return dict(zip(_SAVED_FIELDS, self, strict=True))

    @classmethod
    def from_file(cls, saved: dict[str, Any]) -> "Parameters":
        return cls(*(saved[name] for name in _SAVED_FIELDS if name in saved))

    def cell_count(self, descriptors: float) -> int:
        if self.cells is not None:
            return self.cells
        return 1 if descriptors < _FEW_DESCRIPTORS else round(self.cells_per_root * math.sqrt(descriptors))


@dataclass(frozen=True, eq=False)
class FittedModel:
    """The `examples`, with the label and perhaps the embedding of each picture that they come from.

    A small unhashed model keeps its `originals`, so that its codebook can be trained again as it grows.
    """

    parameters: Parameters
    examples: Examples
    labels: NDArray[Any]
    embeddings: NDArray[np.float32] | None
    originals: list[Rows]
    saved_coefficients: NDArray[np.float32] | None = None

    @classmethod
    def learn(
        cls,
        pictures: Iterator[PictureFeatures],
        labels: NDArray[Any],
        parameters: Parameters,
        random: np.random.Generator,
        before: "FittedModel | None",
    ) -> "FittedModel":
        """Adds pictures, whose numbers are places in `labels`, to the model fitted `before`."""
        originals: list[Rows] = []
        numbers: list[int] = []
        embeddings: list[NDArray[np.float32]] = []

        def descriptor_sets() -> Iterator[Rows]:
            shapes = None if before is None else before.shapes
            for picture in pictures:
                shapes = require_shapes(picture, shapes)
                numbers.append(picture.number)
                if picture.embedding is not None:
                    embeddings.append(picture.embedding)
                yield picture.descriptors

        sets: Iterator[Rows] = descriptor_sets()
        if before is None or before.originals:
            known = before.originals if before else []
            sample = known + _take_bytes(sets, SAMPLE_BYTES)
            expected = sum(map(len, sample)) / len(sample) * (len(known) + len(labels))
            cells = parameters.cell_count(expected)
            codebook = Codebook.train(
                sample, cells=cells, bits=parameters.bits, residuals=parameters.residuals, random=random
            )
            if parameters.bits is None and sum(rows.nbytes for rows in sample) < SAMPLE_BYTES:
                originals = sample
            entries = _encode(codebook, chain(sample, sets), 0)
        else:
            codebook = before.examples.codebook
            entries = before.examples.entries() + _encode(codebook, sets, len(before.labels))

        labels = labels[numbers]
        if before is not None:
            labels = np.concatenate([before.labels, labels])
            embeddings = [*(() if before.embeddings is None else before.embeddings), *embeddings]
        table = np.array(embeddings, np.float32) if embeddings else None
        return cls(parameters, _examples(parameters, codebook, entries, labels), labels, table, originals)

    @property
    def shapes(self) -> "Shapes":
        embedding = None if self.embeddings is None else self.embeddings.shape[1:]
        return self.examples.codebook.centres.shape[1], embedding

    @cached_property
    def class_means(self) -> ClassMeans | None:
        return None if self.embeddings is None else ClassMeans(self.embeddings, _class_numbers(self.labels))

    @cached_property
    def collaboration(self) -> Collaboration | None:
        """It needs residuals. An extractor's own embeddings do its job better."""
        codebook, inverted = self.examples.codebook, self.examples.inverted_lists()
        wanted = self.parameters.collaborative and codebook.axes is not None and self.embeddings is None
        if not wanted or inverted.shards.count > MOST_SHARDS:
            return None
        if self.saved_coefficients is None:
            return Collaboration.solve(codebook, inverted)
        return Collaboration(codebook, inverted, self.saved_coefficients)

    def prepare(self) -> None:
        """Does now, on all cores, what the first search would otherwise do."""
        if self.collaboration:
            self.collaboration.weights  # noqa: B018

    def arrays(self) -> dict[str, NDArray[Any]]:
        inverted = self.examples.inverted_lists()
        arrays = {
            **self.examples.codebook.arrays(),
            "rows": inverted.lists.rows(),
            "cell_sizes": np.diff(inverted.offsets[:: inverted.lists_per_cell]),
            "pictures": inverted.pictures,
            "labels": self.labels,
        }
        if self.embeddings is not None:
            arrays["embeddings"] = self.embeddings
        if self.collaboration:
            arrays["coefficients"] = self.collaboration.coefficients
        if self.originals:
            arrays["originals"] = np.concatenate(self.originals)
        return arrays

    @classmethod
    def from_file(cls, file: ArrayFile, parameters: Parameters) -> Self:
        """Copies all that it keeps, so that the file may be replaced or deleted."""
        sizes, pictures, labels = file["cell_sizes"], np.array(file["pictures"]), np.array(file["labels"])
        entries = Entries(file["rows"], np.repeat(compact(np.arange(len(sizes))), sizes), pictures)
        examples = _examples(parameters, Codebook.from_file(file), [entries], labels)
        examples.inverted_lists()
        embeddings = np.array(file["embeddings"]) if "embeddings" in file else None
        originals = []
        if "originals" in file:
            originals = np.split(np.array(file["originals"]), np.cumsum(np.bincount(pictures))[:-1])
        coefficients = np.array(file["coefficients"]) if "coefficients" in file else None
        return cls(parameters, examples, labels, embeddings, originals, coefficients)


Shapes = tuple[int, tuple[int, ...] | None]


def require_shapes(picture: PictureFeatures, expected: Shapes | None) -> Shapes:
    """The width of a picture's descriptors and the shape of its embedding, which must be as `expected`."""
    width, embedding = (
        picture.descriptors.shape[1],
        None if picture.embedding is None else picture.embedding.shape,
    )
    if expected is not None and width != expected[0]:
        raise ValueError(
            f"{picture.name} has descriptors of width {width}, but the examples have {expected[0]}"
        )
    if expected is not None and embedding != expected[1]:
        raise ValueError(
            f"the embedding of {picture.name} has shape {embedding}, but the examples' {expected[1]}"
        )
    return width, embedding


def _take_bytes(sets: Iterator[Rows], budget: int) -> list[Rows]:
    """Copies, since they may be kept after the caller has changed its arrays."""
    taken = []
    while budget > 0 and (rows := next(sets, None)) is not None:
        taken.append(rows.copy())
        budget -= rows.nbytes
    return taken


def _encode(codebook: Codebook, sets: Iterable[Rows], first_picture: int) -> list[Entries]:
    def encode(numbered: tuple[int, Rows]) -> Entries:
        picture, descriptors = numbered
        cells, rows = codebook.encode(descriptors)
        rows = rows.copy() if rows is descriptors else rows
        return Entries(rows, compact(cells[:, 0]), np.full(len(rows), picture, np.min_scalar_type(picture)))

    return list(map_ordered(encode, enumerate(sets, first_picture)))


def _examples(
    parameters: Parameters, codebook: Codebook, entries: list[Entries], labels: NDArray[Any]
) -> Examples:
    shards = Shards.of(_class_numbers(labels), balanced=parameters.balanced)
    return Examples(codebook, entries, shards, by_shard=parameters.by_shard)


def _class_numbers(labels: NDArray[Any]) -> Ids:
    return np.unique(labels, return_inverse=True)[1]
