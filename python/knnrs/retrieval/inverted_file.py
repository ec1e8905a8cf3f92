"""The inverted file (Sivic and Zisserman) over every SIFT descriptor of a collection, at 10 bytes each.

It is one Hamming embedding and a few immutable parts, each holding the codes of some pictures sorted by cell.
An update links the parts that it can keep and encodes one more. Small parts are absorbed into the new one,
so that there are never many; removed pictures are masked until they are a quarter of their part.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from knnrs.features.compact_sift import mirror_descriptors, widen
from knnrs.features.registry import Arrays
from knnrs.parallel import map_ordered
from knnrs.progress import Advance, stage
from knnrs.retrieval.hamming_embedding import CODE_BYTES, SAMPLES_PER_CELL, HammingEmbedding, cells_for
from knnrs.store.directory import link_or_copy
from knnrs.store.snapshot import Snapshot
from knnrs.vectors import CellLists, load_arrays, save_arrays
from knnrs.vectors.cell_lists import LabelledLists, nearest_labels
from knnrs.vectors.vote import Votes, vote

Items = NDArray[np.int64]

# A part is sorted in memory, which takes about 22 KB a picture.
_PART_PICTURES = 50_000
_BATCH_PICTURES = 64
_ABSORBED_BELOW = 8
_LEAST_LIVE_SHARE = 0.75
# In bits. Without a floor, a picture's many copies would be one another's background, and get no votes.
_BACKGROUND_RANGE = (16, 24)
_AMPLE_POINTS = 700_000
_CORRECTION_BITS = 1.25
# Added to descriptor counts, so that one chance hit does not lift a picture that has few points.
_FEW_POINTS = 30
# Puts chance a little below 1.
_BIT_SCALE = 2
# A weaker one may be chance, and would have a picture matched the wrong way round.
_SURE_MIRRORED_VOTE = 3.0


@dataclass(frozen=True)
class InvertedFile:
    embedding: HammingEmbedding | None
    parts: list[LabelledLists]
    """The codes, labelled with their items in the snapshot, or with -1 once removed."""
    points: NDArray[np.int64]
    """The number of descriptors of each item."""

    @cached_property
    def _background_correction(self) -> float:
        """Bits to take off the background of a small collection, whose few pictures share all chance hits."""
        return _CORRECTION_BITS * max(math.log(_AMPLE_POINTS / self.points.sum()), 0)

    def vote(
        self,
        pictures: Sequence[NDArray[np.uint8]],
        *,
        mirrored_points: int,
        probes: int,
        neighbors: int,
        least: tuple[float, float] = (0, _SURE_MIRRORED_VOTE),
    ) -> tuple[Votes, NDArray[np.bool_]]:
        """The votes for items of these pictures' descriptors, and which of them are a mirror image's.

        Each descriptor takes `neighbors` codes from each of its `probes` nearest cells. A score is about 1
        or less by chance, whatever the number of descriptors on either side, and over 10 for a copy.
        `least` is the lowest score that is kept, for the pictures and for their mirror images.
        """
        both = [*pictures, *(mirror_descriptors(rows[:mirrored_points]) for rows in pictures)]
        offsets = np.cumsum([0, *map(len, both)])
        votes = self._raw_votes(np.concatenate(both), offsets, probes, neighbors)
        scores = _BIT_SCALE * per_point(
            votes.scores, np.diff(offsets)[votes.queries], self.points[votes.labels]
        )
        mirrored, queries = np.divmod(votes.queries, len(pictures))
        rows = np.flatnonzero(scores >= np.take(least, mirrored))
        rows = rows[np.argsort(-scores[rows], kind="stable")]
        rows = rows[np.unique(queries[rows] << 32 | votes.labels[rows], return_index=True)[1]]
        best = Votes(queries[rows], votes.labels[rows], scores[rows], votes.counts[rows], len(pictures))
        return best, mirrored[rows] > 0

    def _raw_votes(
        self, descriptors: NDArray[np.uint8], offsets: Items, probes: int, neighbors: int
    ) -> Votes:
        if self.embedding is None or len(descriptors) == 0:
            return vote(np.empty((len(descriptors), 0)), np.empty((len(descriptors), 0)), offsets)
        cells, codes = self.embedding.encode(descriptors, probes)
        distances, items = nearest_labels(self.parts, codes.reshape(-1, CODE_BYTES), cells.ravel(), neighbors)
        background = distances[:, -1].reshape(cells.shape).clip(*_BACKGROUND_RANGE).mean(axis=1)
        background -= self._background_correction
        distances, items = distances.reshape(len(cells), -1), items.reshape(len(cells), -1)
        return vote(distances, items, offsets, background=background, power=2)


def per_point(sums: NDArray[np.float32], points: Items | int, other_points: Items) -> NDArray[np.float32]:
    """Sums of squared gains between two pictures, on a scale that is free of their descriptor counts."""
    return np.sqrt(sums / np.sqrt((points + _FEW_POINTS) * (other_points + _FEW_POINTS))).astype(np.float32)


def inverted_file(snapshot: Snapshot) -> InvertedFile:
    """The snapshot's index, brought up to date first if its pictures have changed."""
    return snapshot.cached_index("content-3", ("sift",), partial(_build, snapshot), _load)


def _load(directory: Path) -> InvertedFile:
    manifest = load_arrays(directory / "manifest", "content manifest")
    parts = [
        LabelledLists(
            CellLists.load(directory / f"{number}.codes"),
            load_arrays(directory / f"{number}.image_ids", "content image ids")["image_ids"],
            manifest[f"items {number}"],
        )
        for number in range(manifest.meta["parts"])
    ]
    return InvertedFile(HammingEmbedding.load(directory) if parts else None, parts, manifest["points"])


def _build(snapshot: Snapshot, directory: Path, previous: Path | None) -> None:
    points = snapshot.features("sift").counts("codes")
    cells = cells_for(int(points.sum()))
    pending = np.flatnonzero(points)
    parts: list[Items] = []
    if previous is not None:
        old = load_arrays(previous / "manifest", "content manifest")
        old_parts = [
            snapshot.find(load_arrays(previous / f"{number}.image_ids", "content image ids")["digests"])
            for number in range(old.meta["parts"])
        ]
        kept = _parts_to_keep(old_parts, len(pending))
        # Shrinking has some slack, so that a folder at the border of two sizes is not retrained every time.
        if kept and cells <= old.meta["cells"] <= 4 * cells:
            cells = old.meta["cells"]
            link_or_copy(previous / HammingEmbedding.FILE, directory / HammingEmbedding.FILE)
            for number in kept:
                for suffix in ("codes", "image_ids"):
                    link_or_copy(previous / f"{number}.{suffix}", directory / f"{len(parts)}.{suffix}")
                parts.append(old_parts[number])
            pending = np.setdiff1d(pending, np.concatenate(parts))
    if len(pending):
        pending = _in_order_of_features(snapshot, pending)
        if not parts:
            with stage("Training the search index"):
                HammingEmbedding.train(_sample(snapshot, pending, cells * SAMPLES_PER_CELL), cells).save(
                    directory
                )
        embedding = HammingEmbedding.load(directory)
        with stage("Building the search index", len(pending)) as advance:
            for items in np.array_split(pending, -(-len(pending) // _PART_PICTURES)):
                _write_part(snapshot, items, embedding, directory / str(len(parts)), advance)
                parts.append(items)
    arrays = {"points": points} | {f"items {number}": items for number, items in enumerate(parts)}
    save_arrays(directory / "manifest", "content manifest", arrays, {"parts": len(parts), "cells": cells})


def _parts_to_keep(parts: list[Items], pictures: int) -> list[int]:
    """The numbers of the parts that are still mostly live, and large beside what must be encoded anyway."""
    live = [np.count_nonzero(items >= 0) for items in parts]
    kept = [number for number, items in enumerate(parts) if live[number] >= _LEAST_LIVE_SHARE * len(items)]
    kept.sort(key=live.__getitem__, reverse=True)
    pending = pictures - sum(live[number] for number in kept)
    while kept and live[kept[-1]] < min(_ABSORBED_BELOW * pending, _PART_PICTURES // 2):
        pending += live[kept.pop()]
    return kept


def _in_order_of_features(snapshot: Snapshot, items: Items) -> Items:
    """The sample and the ties follow this order, so the same pixels give the same index from any files."""
    first = snapshot.features("sift").stacked("keypoints", items, limit=1)
    return items[np.lexsort(first.T)]


def _sample(snapshot: Snapshot, items: Items, size: int) -> NDArray[np.uint8]:
    """About `size` descriptors: an even share of each picture's."""
    sift = snapshot.features("sift")
    step = max(1, int(sift.counts("codes").sum()) // size)
    return np.concatenate([widen(sift.stacked("codes", batch)[::step]) for batch in _batches(items)])


def _write_part(
    snapshot: Snapshot, items: Items, embedding: HammingEmbedding, stem: Path, advance: Advance
) -> None:
    sift = snapshot.features("sift")
    points = sift.counts("codes")[items]
    cells = np.empty(points.sum(), np.uint32)
    codes = np.empty((len(cells), CODE_BYTES), np.uint8)

    def encode(batch: Items) -> tuple[Items, NDArray[np.uint8], int]:
        return *embedding.encode(widen(sift.stacked("codes", batch)), probes=1), len(batch)

    end = 0
    for batch_cells, batch_codes, pictures in map_ordered(encode, _batches(items)):
        start, end = end, end + len(batch_cells)
        cells[start:end], codes[start:end] = batch_cells[:, 0], batch_codes[:, 0]
        advance(pictures)
    lists, order = CellLists.from_cells(codes, cells, len(embedding.centres), metric="hamming")
    del codes, cells
    image_ids = np.arange(len(items), dtype=np.uint16).repeat(points)[order]
    lists.save(stem.with_suffix(".codes"))
    arrays: Arrays = {"image_ids": image_ids, "digests": snapshot.digests[items]}
    save_arrays(stem.with_suffix(".image_ids"), "content image ids", arrays, {})


def _batches(items: Items) -> Iterator[Items]:
    return (items[start : start + _BATCH_PICTURES] for start in range(0, len(items), _BATCH_PICTURES))
