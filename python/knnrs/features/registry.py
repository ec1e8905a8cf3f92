"""The kinds of feature that a store can hold."""

import hashlib
import json
import pkgutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from knnrs.images.decode import DECODER_VERSION, Picture

Arrays: TypeAlias = dict[str, NDArray[Any]]

# Imported on first use, so that nobody waits for an extractor that they do not need.
KINDS = {
    "sift": "knnrs.features.compact_sift:SIFT",
    "tiny_image": "knnrs.features.tiny_image:TINY_IMAGE",
    "color": "knnrs.features.color:COLOR",
    "quadtree": "knnrs.quadtree.stored:QUADTREE",
    "dino": "knnrs.features.dino:DINO",
    "quality": "knnrs.features.quality:QUALITY",
}
# Kinds so cheap beside another that they come along with it, to spare a later command its own decode.
COMPANIONS: dict[str, tuple[str, ...]] = {"sift": ("tiny_image",)}
# The names that store format 1 uses in its keys, where they differ.
_STORED_NAMES = {"tiny_image": "glimpse"}

# Stored like a kind for every picture: one row of its bytes, width, height and frames.
FACTS_KEY = "facts-1"
# Has an entry for each large JPEG that was decoded without a warning, which spares `duplicates` a decode.
SOUND_KEY = "sound-1"
# Has an entry for each picture that `is_plain_lossless`, which spares reading those that look alike.
LOSSLESS_KEY = "lossless-1"


class Predecessor(NamedTuple):
    """The key under which a released format has a kind, and how one picture's arrays are converted."""

    key: str
    convert: Callable[[Arrays], Arrays]


@dataclass(frozen=True, eq=False)
class FeatureKind:
    """How to compute one kind of feature.

    Attributes:
        name: what its key begins with. A kind that collections offer has this name in `KINDS`.
        settings: all that affects the result, as JSON values. Features of other settings are never used.
        max_pixels: the area that pictures are shrunk to before `extract` sees them.
        extract: gives named arrays for each picture. The length of their first axis may vary between
            pictures; the other axes and the dtype may not. It is called from several threads at once.
        batch_size: how many pictures `extract` likes to be given together.
        predecessor: earlier features that can stand in for these, until the pictures are read again.
    """

    name: str
    settings: Mapping[str, Any]
    max_pixels: int
    extract: Callable[[Sequence[Picture]], Sequence[Arrays]]
    batch_size: int = 1
    predecessor: Predecessor | None = None

    @cached_property
    def key(self) -> str:
        """The name that these features are stored under."""
        identity = json.dumps([dict(self.settings), self.max_pixels, DECODER_VERSION], sort_keys=True)
        return (
            f"{_STORED_NAMES.get(self.name, self.name)}-{hashlib.sha256(identity.encode()).hexdigest()[:12]}"
        )

    @property
    def converted_key(self) -> str:
        """The name of the predecessor's features once they are converted."""
        return f"{self.key}c"


def kind_named(name: str) -> FeatureKind:
    if name not in KINDS:
        raise ValueError(f"features are among {', '.join(KINDS)}, not {name!r}")
    kind: FeatureKind = pkgutil.resolve_name(KINDS[name])
    return kind


def kinds_to_compute(names: Collection[str]) -> list[FeatureKind]:
    companions = [companion for name in names for companion in COMPANIONS.get(name, ())]
    return [kind_named(name) for name in sorted({*names, *companions})]


def name_in_key(key: str) -> str:
    stored = key.rpartition("-")[0]
    return next((name for name in _STORED_NAMES if _STORED_NAMES[name] == stored), stored)
