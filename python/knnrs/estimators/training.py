"""What an NBNN classifier has learnt, how it learns more, and how that is saved."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from knnrs.estimators.class_means import ClassMeans
from knnrs.estimators.codebook import Codebook
from knnrs.estimators.examples import Entries, Examples, Parts, compact
from knnrs.estimators.extraction import Described
from knnrs.parallel import map_ordered
from knnrs.vectors.arguments import Ids, Rows
from knnrs.vectors.array_file import ArrayFile

# The codebook is trained on the first pictures, up to this many bytes of descriptors.
SAMPLE_BYTES = 40 << 20
# Fewer descriptors than this are searched exactly.
_FEW_DESCRIPTORS = 4096


class Recipe(NamedTuple):
    """How to learn. `by_part` lists each cell's rows separately for every class."""

    bits: int | None
    cells: int | None
    cells_per_root: float
    residuals: bool
    balanced: bool
    by_part: bool

    def cell_count(self, descriptors: float) -> int:
        if self.cells is not None:
            return self.cells
        return 1 if descriptors < _FEW_DESCRIPTORS else round(self.cells_per_root * math.sqrt(descriptors))


@dataclass(frozen=True, eq=False)
class Knowledge:
    """The `examples`, with the label and perhaps the embedding of each picture that they come from.

    A small unhashed model keeps its `originals`, so that its codebook can be trained again as it grows.
    """

    recipe: Recipe
    examples: Examples
    labels: NDArray[Any]
    embeddings: NDArray[np.float32] | None
    originals: list[Rows]

    @classmethod
    def learn(
        cls,
        pictures: Iterator[Described],
        labels: NDArray[Any],
        recipe: Recipe,
        random: np.random.Generator,
        before: "Knowledge | None",
    ) -> "Knowledge":
        """Adds pictures, whose numbers are places in `labels`, to what was known `before`."""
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
            cells = recipe.cell_count(expected)
            codebook = Codebook.train(
                sample, cells=cells, bits=recipe.bits, residuals=recipe.residuals, random=random
            )
            if recipe.bits is None and sum(rows.nbytes for rows in sample) < SAMPLE_BYTES:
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
        return cls(recipe, _examples(recipe, codebook, entries, labels), labels, table, originals)

    @property
    def shapes(self) -> "Shapes":
        embedding = None if self.embeddings is None else self.embeddings.shape[1:]
        return self.examples.codebook.centres.shape[1], embedding

    @cached_property
    def class_means(self) -> ClassMeans | None:
        return None if self.embeddings is None else ClassMeans(self.embeddings, _class_numbers(self.labels))

    def arrays(self) -> dict[str, NDArray[Any]]:
        listing = self.examples.listing()
        arrays = {
            **self.examples.codebook.arrays(),
            "rows": listing.lists.rows(),
            "cell_sizes": np.diff(listing.offsets[:: listing.lists_per_cell]),
            "pictures": listing.pictures,
            "labels": self.labels,
        }
        if self.embeddings is not None:
            arrays["embeddings"] = self.embeddings
        if self.originals:
            arrays["originals"] = np.concatenate(self.originals)
        return arrays

    @classmethod
    def from_file(cls, file: ArrayFile, recipe: Recipe) -> Self:
        """Copies all that it keeps, so that the file may be replaced or deleted."""
        sizes, pictures, labels = file["cell_sizes"], np.array(file["pictures"]), np.array(file["labels"])
        entries = Entries(file["rows"], np.repeat(compact(np.arange(len(sizes))), sizes), pictures)
        examples = _examples(recipe, Codebook.from_file(file), [entries], labels)
        examples.listing()
        embeddings = np.array(file["embeddings"]) if "embeddings" in file else None
        originals = []
        if "originals" in file:
            originals = np.split(np.array(file["originals"]), np.cumsum(np.bincount(pictures))[:-1])
        return cls(recipe, examples, labels, embeddings, originals)


Shapes = tuple[int, tuple[int, ...] | None]


def require_shapes(picture: Described, expected: Shapes | None) -> Shapes:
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


def _examples(recipe: Recipe, codebook: Codebook, entries: list[Entries], labels: NDArray[Any]) -> Examples:
    parts = Parts.deal(_class_numbers(labels), balanced=recipe.balanced)
    return Examples(codebook, entries, parts, by_part=recipe.by_part)


def _class_numbers(labels: NDArray[Any]) -> Ids:
    return np.unique(labels, return_inverse=True)[1]
