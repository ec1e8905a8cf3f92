"""From pictures to features, for stores, queries and classifiers alike.

A picture is decoded once, no larger than its extractors need. Each extractor gets batches of the size that it
likes, and a picture that fails takes no other with it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain
from typing import Any, Protocol, TypeAlias, TypeVar

from knnrs.errors import KnnrsError
from knnrs.images.decode import ImageSource, Picture, decode, decoded_pixels
from knnrs.parallel import map_ordered

T = TypeVar("T")
Decoded: TypeAlias = Mapping[int, Picture]
"""One picture, shrunk to each `max_pixels` that was asked for."""


class BatchExtractor(Protocol):
    """What the pipeline runs. `FeatureKind` is one, and describes these members."""

    @property
    def max_pixels(self) -> int: ...

    @property
    def batch_size(self) -> int: ...

    @property
    def extract(self) -> Callable[[Sequence[Picture]], Iterable[Any]]: ...


@dataclass
class Extraction:
    """One picture's `features`, in the order of the extractors. They stop short at an `error`."""

    features: list[Any] = field(default_factory=list)
    error: Exception | None = None


def extract_stream(
    sources: Iterable[ImageSource], extractors: Sequence[BatchExtractor]
) -> Iterator[Extraction]:
    """The extraction of each source in order, on all cores, with few held at any time.

    A file that cannot be read has its `OSError` as the error. An argument that is no picture raises.
    """
    areas = [extractor.max_pixels for extractor in extractors]
    read = partial(or_read_error, lambda source: decode_at(partial(decode, source), areas))
    batch_size = max((extractor.batch_size for extractor in extractors), default=1)
    if batch_size == 1:
        return map_ordered(lambda source: extract_batch([read(source)], extractors)[0], sources)
    # An extractor that takes batches spreads each over the cores itself.
    batches = _batches(map_ordered(read, sources), batch_size)
    return chain.from_iterable(extract_batch(batch, extractors) for batch in batches)


def decode_at(read: Callable[[int | None], Picture], areas: Iterable[int]) -> Decoded:
    """A picture at each of these areas. `read` is `decode` for it, and is called as seldom as possible."""
    sizes = {area: decoded_pixels(area) for area in areas}
    decodes = {size: read(size) for size in set(sizes.values())}
    return {area: decodes[size].shrunk(area) for area, size in sizes.items()}


def extract_batch(
    pictures: Sequence[Decoded | OSError], extractors: Sequence[BatchExtractor]
) -> list[Extraction]:
    """Runs the extractors in the calling thread, over pictures or the errors that reading them raised."""
    extractions = [Extraction(error=each if isinstance(each, OSError) else None) for each in pictures]
    for extractor in extractors:
        pending = [
            (picture[extractor.max_pixels], extraction)
            for picture, extraction in zip(pictures, extractions, strict=True)
            if not isinstance(picture, OSError) and extraction.error is None
        ]
        for start in range(0, len(pending), extractor.batch_size):
            _run(extractor, pending[start : start + extractor.batch_size])
    return extractions


def or_read_error(read: Callable[[Any], T], source: Any) -> T | OSError:
    """`read(source)`, or the error that says why the source cannot be read."""
    try:
        return read(source)
    except OSError as error:
        return error


def _run(extractor: BatchExtractor, batch: Sequence[tuple[Picture, Extraction]]) -> None:
    try:
        results = list(extractor.extract([picture for picture, _ in batch]))
    except (KnnrsError, ImportError, OSError):
        raise  # The extractor itself is unusable, so every other picture would fail too.
    except Exception as error:
        if len(batch) == 1:
            batch[0][1].error = error
        else:
            for member in batch:  # Only a run of its own shows which picture is at fault.
                _run(extractor, [member])
        return
    for (_, extraction), features in zip(batch, results, strict=True):
        extraction.features.append(features)


def _batches(pictures: Iterable[Decoded | OSError], size: int) -> Iterator[list[Decoded | OSError]]:
    """Runs of `size` readable pictures, with the errors among them."""
    batch, readable = [], 0
    for picture in pictures:
        batch.append(picture)
        readable += not isinstance(picture, OSError)
        if readable == size:
            yield batch
            batch, readable = [], 0
    if batch:
        yield batch
