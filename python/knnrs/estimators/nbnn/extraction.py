"""Streams the features of a classifier's inputs, whatever the extractor."""

import logging
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

import knnrs
from knnrs.features.dino import WINDOW
from knnrs.features.local import Features
from knnrs.features.pipeline import extract_stream, or_read_error
from knnrs.images.decode import Picture
from knnrs.parallel import map_ordered
from knnrs.vectors.arguments import Rows, as_rows

Extractor: TypeAlias = Callable[[Any], Features | ArrayLike] | Literal["precomputed"]

NO_DESCRIPTORS = "no descriptors: it is blank, or too narrow"
_BUILT_IN_EXTRACTORS = ("DenseSift", "Dino", "Sift")


class PictureFeatures(NamedTuple):
    """The input at place `number`. Without descriptors, `problem` says why, or is what reading raised."""

    number: int
    path: str | None
    descriptors: Rows
    embedding: NDArray[np.float32] | None = None
    problem: str | OSError | None = None

    @property
    def name(self) -> str:
        return self.path or f"picture {self.number}"

    @property
    def reason(self) -> str:
        """The problem in words, without the name."""
        return (
            getattr(self.problem, "reason", None)
            or getattr(self.problem, "strerror", None)
            or str(self.problem)
        )

    def warn_skipped(self) -> None:
        logging.getLogger(__name__).warning("Skipped %s: %s", self.name, self.reason)


def resolve(extractor: object) -> Extractor:
    if extractor is None:
        return knnrs.DenseSift()
    if extractor == "precomputed":
        return "precomputed"
    if not callable(extractor) or isinstance(extractor, type):
        raise ValueError(f'extractor must be None, "precomputed" or such as DenseSift(), not {extractor!r}')
    return extractor


def to_settings(extractor: Extractor) -> dict[str, Any]:
    """What `from_settings` needs, as JSON. Only knnrs's own extractors can be rebuilt."""
    if isinstance(extractor, str):
        return {"name": extractor}
    if _is_built_in(extractor):
        return {"name": type(extractor).__name__, "settings": asdict(extractor)}  # type: ignore[call-overload]
    return {"name": "custom"}


def from_settings(saved: dict[str, Any]) -> Extractor:
    if saved["name"] in _BUILT_IN_EXTRACTORS:
        return resolve(getattr(knnrs, saved["name"])(**saved["settings"]))
    if saved["name"] != "precomputed":
        raise ValueError("the model was fitted with an extractor of your own: pass it as extractor=")
    return "precomputed"


def as_inputs(inputs: Iterable[Any], extractor: Extractor) -> Iterable[Any]:
    is_rgb = isinstance(inputs, np.ndarray) and inputs.shape[2:] == (3,) and not isinstance(extractor, str)
    if is_rgb or isinstance(inputs, str | bytes | os.PathLike | Features) or not np.iterable(inputs):
        raise TypeError("expected a list of pictures; put a single picture in a list")
    return inputs


def extract(inputs: Iterable[tuple[int, Any]], extractor: Extractor) -> Iterator[PictureFeatures]:
    """The features of numbered inputs in order, a few at a time, on all cores."""
    places: deque[tuple[int, str | None]] = deque()

    def sources() -> Iterator[Any]:
        for number, source in inputs:
            places.append((number, os.fspath(source) if isinstance(source, str | os.PathLike) else None))
            yield source

    return (_checked(*places.popleft(), found) for found in _features_or_errors(sources(), extractor))


class _PixelExtractor(NamedTuple):
    """An extractor that takes decoded pictures, in the form that the pipeline runs."""

    max_pixels: int
    batch_size: int
    extract: Callable[[Sequence[Picture]], Iterable[Any]]


def _features_or_errors(sources: Iterator[Any], extractor: Any) -> Iterator[Any]:
    if isinstance(extractor, str):
        return sources
    if hasattr(extractor, "many"):
        adapted = _PixelExtractor(extractor.max_pixels, WINDOW, extractor.many)
    elif _is_built_in(extractor):
        adapted = _PixelExtractor(extractor.max_pixels, 1, partial(map, extractor))
    else:  # The caller's own function gets each input as it was given, and reads it in its own way.
        return map_ordered(partial(or_read_error, extractor), sources)
    return (found.error or found.features[0] for found in extract_stream(sources, [adapted]))


def _is_built_in(extractor: object) -> bool:
    name = type(extractor).__name__
    return name in _BUILT_IN_EXTRACTORS and type(extractor) is getattr(knnrs, name)


def _checked(number: int, path: str | None, found: Any) -> PictureFeatures:
    picture = PictureFeatures(number, path, np.empty((0, 0), np.uint8))
    if isinstance(found, OSError):
        return picture._replace(problem=found)
    if isinstance(found, Exception):
        raise found
    descriptors, embedding = (
        (found.descriptors, found.embedding) if isinstance(found, Features) else (found, None)
    )
    # OpenCV 4 describes a featureless picture as None.
    if descriptors is None or not np.size(descriptors):
        return picture._replace(problem=NO_DESCRIPTORS)
    rows = as_rows(descriptors, f"the descriptors of {picture.name}")
    if not all(np.isfinite(x).all() for x in (rows, embedding) if x is not None and x.dtype.kind == "f"):
        raise ValueError(f"the features of {picture.name} hold NaN or infinity")
    return picture._replace(descriptors=rows, embedding=embedding)
