"""Keeps a fitted classifier until its examples or its settings change."""

import hashlib
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

import knnrs
from knnrs.cache import models_folder
from knnrs.errors import IndexFileError, StoreError
from knnrs.estimators.nbnn import extraction
from knnrs.estimators.nbnn.base import MODEL_VERSION, DescriptorClassifier
from knnrs.estimators.nbnn.feature_cache import cached_extractor
from knnrs.features.dino import Dino
from knnrs.sources.archives.names import split_path
from knnrs.store.directory import Store

Model = TypeVar("Model", bound=DescriptorClassifier)

_log = logging.getLogger(__name__)


def fit_or_load(
    model: Model, source: Path, paths: Sequence[Path], labels: Sequence[str]
) -> tuple[Model, bool]:
    """The model fitted on the examples of `source`, and whether it came from the cache.

    The cache holds one model for each source and settings. Unreadable examples are skipped with a warning.
    """
    extractor = extraction.resolve(model.extractor)
    settings = _digest(type(model).__name__, model.get_params(deep=False))
    examples = [(str(path), label, _stamp(path)) for path, label in zip(paths, labels, strict=True)]
    state = _digest(knnrs.__version__, MODEL_VERSION, getattr(extractor, "fingerprint", None), examples)
    file = models_folder(source) / f"{settings}-{state}.model"

    with suppress(OSError, IndexFileError):
        cached = type(model).load(file)
        # A file that has not changed may have become readable, as HEIC does when its extra is installed.
        skipped = list(extraction.extract([(at, paths[at]) for at, _ in cached.skipped_], extractor))
        if all(picture.problem is not None for picture in skipped):
            for picture in skipped:
                picture.warn_skipped()
            return cached, True

    _fit(model, source, paths, labels)
    try:
        file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for outdated in file.parent.glob(f"{settings}-*.model"):
            outdated.unlink(missing_ok=True)
        model.save(file)
    except OSError as error:
        _log.warning("The model is not cached: %s", error)
    return model, False


def _fit(model: DescriptorClassifier, source: Path, paths: Sequence[Path], labels: Sequence[str]) -> None:
    """Fits on the tokens kept from earlier fits, for DINOv2. Dense SIFT is too cheap to be worth the disk."""
    extractor = model.extractor
    if isinstance(extractor, Dino):
        try:
            model.extractor = cached_extractor(
                extractor, Store(models_folder(source) / "features", source), paths
            )
        except (StoreError, IndexFileError) as error:
            _log.warning("The examples' features are not cached: %s", error)
    model.fit(paths, labels, skip_unreadable=True)
    # The pictures to be labelled are not in the cache, and a saved model names its extractor.
    model.extractor, model.extractor_ = extractor, extraction.resolve(extractor)


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        place = split_path(path)
        return place and _stamp(place[0])
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _digest(*facts: object) -> str:
    return hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]
