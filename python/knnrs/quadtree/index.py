"""The public face of the quadtree similarity."""

from collections.abc import Iterable, Sized
from dataclasses import asdict
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from knnrs.errors import CorruptFileError, NewerVersionError
from knnrs.images.decode import ImageSource, is_one_picture
from knnrs.parallel import map_ordered
from knnrs.progress import track
from knnrs.quadtree.means import lab_integral
from knnrs.quadtree.ranking import best_layouts
from knnrs.quadtree.settings import QuadtreeSettings
from knnrs.quadtree.signature import FORMAT_VERSION, signature_of, signature_size
from knnrs.quadtree.similarity import even_similarities, similarities
from knnrs.vectors.arguments import FilePath, whole_number
from knnrs.vectors.array_file import load_arrays, save_arrays

_FILE_KIND = "quadtree index"


class LayoutMatches(NamedTuple):
    """The numbers of registered pictures, best first, and their scores in 0..1."""

    scores: NDArray[np.float32]
    indices: NDArray[np.int64]

    def records(self) -> list[dict[str, object]]:
        pairs = zip(self.indices.tolist(), self.scores.tolist(), strict=True)
        return [{"index": index, "score": score} for index, score in pairs]


def quadtree_similarity(
    query: ImageSource, registered: ImageSource, *, adaptive: bool = True, **settings: Any
) -> float:
    """How alike two pictures are laid out, in 0..1, whatever their sizes and their overall light or tint.

    The registered picture is split evenly, and the query to fit it unless `adaptive` is false, so the order
    of the two matters. Unrelated photos score about 0.4. `settings` are those of `QuadtreeSettings`.
    """
    return float(QuadtreeIndex([registered], **settings).similarities(query, adaptive=adaptive)[0])


class QuadtreeIndex:
    """Registered pictures, numbered from 0, in 1,023 bytes each at the default depth.

    `images` are anything that `read_image` reads. `settings` are those of `QuadtreeSettings`: `depth`,
    `steps`, `weights`, `wrap_hue` and `min_chroma`.
    """

    def __init__(self, images: Iterable[ImageSource] = (), **settings: Any) -> None:
        self.settings = QuadtreeSettings(**settings)
        self._storage = np.empty((0, signature_size(self.settings.depth)), np.int8)
        self._count = 0
        self.add(images)

    def __len__(self) -> int:
        return self._count

    @property
    def signatures(self) -> NDArray[np.int8]:
        """All that is kept of the pictures, one row each."""
        return self._storage[: self._count]

    def add(self, images: Iterable[ImageSource]) -> NDArray[np.int64]:
        """Registers more pictures and returns their numbers. If one cannot be read, none is added."""
        if is_one_picture(images):
            raise TypeError("expected several pictures: put a single one in a list")
        described = map_ordered(
            lambda image: signature_of(lab_integral(image, self.settings), self.settings), images
        )
        new = list(track(described, "Reading pictures", len(images) if isinstance(images, Sized) else None))
        start, end = self._count, self._count + len(new)
        if end > len(self._storage):
            # Room to spare keeps adding one picture at a time linear.
            self._storage = np.pad(self.signatures, ((0, max(len(new), start // 2)), (0, 0)))
        if new:
            self._storage[start:end] = new
        self._count = end
        return np.arange(start, end)

    def similarities(self, query: ImageSource, *, adaptive: bool = True) -> NDArray[np.float32]:
        """The `quadtree_similarity` of the query to every picture, shaped (len(self),)."""
        integral = lab_integral(query, self.settings)
        if adaptive:
            return similarities(integral, self.signatures, self.settings)
        return even_similarities(signature_of(integral, self.settings)[None], self.signatures, self.settings)

    def search(self, query: ImageSource, k: int = 10) -> LayoutMatches:
        """The k most similar pictures, ranked as by `Collection.search(by="layout")`.

        A score is the mean of the similarity in both directions, which ranks better than either. A query
        with blank margins is also tried without them.
        """
        indices, scores = best_layouts(query, self.signatures, self.settings, whole_number(k, "k"))
        return LayoutMatches(scores, indices)

    def save(self, path: FilePath) -> None:
        """Replaces the file atomically."""
        meta = {"version": FORMAT_VERSION, "settings": asdict(self.settings)}
        save_arrays(path, _FILE_KIND, {"signatures": self.signatures}, meta)

    @classmethod
    def load(cls, path: FilePath) -> Self:
        """Opens a saved index, with its settings. Raises `IndexFileError` if the file cannot be used."""
        file = load_arrays(path, _FILE_KIND)
        if file.meta["version"] > FORMAT_VERSION:
            raise NewerVersionError(f"{path} was saved by a later release: upgrade knnrs")
        index = cls(**file.meta["settings"])
        if file.shape("signatures")[1:] != index.signatures.shape[1:]:
            raise CorruptFileError(f"{path}: the file is damaged: its signatures do not fit its settings")
        # A copy, since Windows could not save over a file that is still mapped.
        index._storage = file["signatures"].copy()
        index._count = len(index._storage)
        return index
