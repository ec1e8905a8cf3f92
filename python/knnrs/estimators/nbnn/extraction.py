"""Streams the features of a classifier's inputs, whatever the extractor."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from functools import partial
from itertools import tee
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

import knnrs
from knnrs.features.local import Features
from knnrs.images.decode import Picture, read_picture
from knnrs.parallel import map_ordered
from knnrs.vectors.arguments import Rows, as_rows

Extractor: TypeAlias = Callable[[Any], Features | ArrayLike] | Literal["precomputed"]

NO_DESCRIPTORS = "no descriptors: it is blank, or too narrow"
_OWN_EXTRACTORS = ("DenseSift", "Dino", "Sift")


class Described(NamedTuple):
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
    name = type(extractor).__name__
    if name in _OWN_EXTRACTORS and type(extractor) is getattr(knnrs, name):
        return {"name": name, "settings": asdict(extractor)}  # type: ignore[call-overload]
    return {"name": "custom"}


def from_settings(saved: dict[str, Any]) -> Extractor:
    if saved["name"] in _OWN_EXTRACTORS:
        return resolve(getattr(knnrs, saved["name"])(**saved["settings"]))
    if saved["name"] != "precomputed":
        raise ValueError("the model was fitted with an extractor of your own: pass it as extractor=")
    return "precomputed"


def as_inputs(inputs: Iterable[Any], extractor: Extractor) -> Iterable[Any]:
    is_rgb = isinstance(inputs, np.ndarray) and inputs.shape[2:] == (3,) and not isinstance(extractor, str)
    if is_rgb or isinstance(inputs, str | bytes | os.PathLike | Features) or not np.iterable(inputs):
        raise TypeError("expected a list of pictures; put a single picture in a list")
    return inputs


def describe(inputs: Iterable[tuple[int, Any]], extractor: Extractor) -> Iterator[Described]:
    """Describes numbered inputs in order, a few at a time, on all cores."""
    if isinstance(extractor, str):
        return (_checked(number, None, features) for number, features in inputs)
    if hasattr(extractor, "many"):
        return _describe_in_batches(inputs, extractor)

    def describe_one(numbered: tuple[int, Any]) -> Described:
        return _checked(*_attempt(extractor, numbered))

    return map_ordered(describe_one, inputs)


def _describe_in_batches(inputs: Iterable[tuple[int, Any]], extractor: Any) -> Iterator[Described]:
    # Decoding comes first, or one unreadable file would end the extractor's stream.
    read = partial(_attempt, partial(read_picture, max_pixels=extractor.max_pixels))
    everything, ahead = tee(map_ordered(read, inputs))
    features = extractor.many(picture for _, _, picture in ahead if isinstance(picture, Picture))
    for number, path, picture in everything:
        yield _checked(number, path, next(features) if isinstance(picture, Picture) else picture)


def _attempt(work: Callable[[Any], Any], numbered: tuple[int, Any]) -> tuple[int, str | None, Any]:
    number, source = numbered
    path = os.fspath(source) if isinstance(source, str | os.PathLike) else None
    try:
        return number, path, work(source)
    except OSError as error:
        return number, path, error


def _checked(number: int, path: str | None, found: Any) -> Described:
    described = Described(number, path, np.empty((0, 0), np.uint8))
    if isinstance(found, OSError):
        return described._replace(problem=found)
    descriptors, embedding = (
        (found.descriptors, found.embedding) if isinstance(found, Features) else (found, None)
    )
    # OpenCV 4 describes a featureless picture as None.
    if descriptors is None or not np.size(descriptors):
        return described._replace(problem=NO_DESCRIPTORS)
    rows = as_rows(descriptors, f"the descriptors of {described.name}")
    if not all(np.isfinite(x).all() for x in (rows, embedding) if x is not None and x.dtype.kind == "f"):
        raise ValueError(f"the features of {described.name} hold NaN or infinity")
    return described._replace(descriptors=rows, embedding=embedding)
