"""Keeps the DINOv2 tokens of a classifier's examples by content digest, in a store of their own.

The examples may lie anywhere, so the store's catalogue lists no files, only segments.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from knnrs.features.dino import Dino, unpack_tokens
from knnrs.features.local import Features
from knnrs.features.pipeline import extract_stream, or_read_error
from knnrs.features.registry import FeatureKind
from knnrs.images.source import digest_of
from knnrs.parallel import map_ordered
from knnrs.progress import track
from knnrs.store.compaction import compact
from knnrs.store.directory import Store
from knnrs.store.sync import repair_store
from knnrs.store.writer import Writer


def cached_extractor(dino: Dino, store: Store, paths: Sequence[Path]) -> Callable[[Path], Features]:
    """Makes the store hold the tokens of just these files, and returns an extractor that reads them there."""
    kind = dino.tokens_kind()
    hashed = track(map_ordered(partial(or_read_error, digest_of), paths), "Checking the examples", len(paths))
    digests = {path: digest for path, digest in zip(paths, hashed, strict=True) if isinstance(digest, bytes)}
    repair_store(store)
    with store.writing():
        _add_missing(store, kind, digests)
        compact(store, set(digests.values()), {kind.key})
        stored = {
            digest: partial(segment.arrays, slot)
            for segment in store.open_segments()
            for slot, digest in enumerate(segment.digest_list())
        }

    def extract(path: Path) -> Features:
        if path in digests and digests[path] in stored:
            return unpack_tokens(stored[digests[path]]())
        return dino(path)  # For an unreadable file, this raises what a fit without the cache would meet.

    return extract


def _add_missing(store: Store, kind: FeatureKind, digests: Mapping[Path, bytes]) -> None:
    with Writer(store) as writer:
        missing = {digest: path for path, digest in digests.items() if digest not in writer.stored[kind.key]}
        extractions = track(extract_stream(missing.values(), [kind]), "Reading the examples", len(missing))
        for (digest, path), extraction in zip(missing.items(), extractions, strict=True):
            # A file that was edited meanwhile must not leave its tokens under the digest of what it was.
            if extraction.error is None and or_read_error(digest_of, path) == digest:
                writer.put_features(digest, {kind.key: extraction.features[0]})
                writer.commit_if_due()
