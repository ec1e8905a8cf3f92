"""Remembers the verdicts on pairs by the pictures' digests, so that a later run compares only new pairs."""

import json
import logging
from contextlib import suppress
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import knnrs
from knnrs.dedup.candidates import ItemPair
from knnrs.errors import IndexFileError
from knnrs.images.formats import decoder_abilities
from knnrs.matching import thresholds
from knnrs.matching.descent import Proof
from knnrs.matching.verdict import UNRELATED, MatchResult, Verdict
from knnrs.store.snapshot import Snapshot
from knnrs.vectors import load_arrays, save_arrays

_NAME, _FILE = "verdicts-2", "verdicts"
_TESTS: tuple[Verdict, ...] = ("copy", "edited", "similar")


class _Outcome(NamedTuple):
    result: MatchResult
    quick: bool
    kinds: frozenset[Verdict]


class VerdictCache:
    """What `match_pair` gave for items of two snapshots. A damaged or read-only cache only costs time."""

    def __init__(self, ours: Snapshot, theirs: Snapshot) -> None:
        self._snapshots = ours, theirs
        self._outcomes: dict[ItemPair, _Outcome] = {}
        self._changed = False
        limits = {name: value for name, value in vars(thresholds).items() if name.isupper()}
        self._settings = knnrs.__version__, decoder_abilities(), limits
        with suppress(OSError, IndexFileError):
            self._load()

    def get(self, pair: ItemPair, quick: bool, kinds: frozenset[Verdict]) -> MatchResult | None:
        """What `match_pair` would give with these arguments, if that is known."""
        if (known := self._outcomes.get(pair)) is None or known.quick != quick:
            return None
        if known.result.kind == "copy":
            return known.result if "copy" in kinds else None
        if kinds <= known.kinds:
            return known.result.among(kinds) if "edited" in kinds else UNRELATED
        return None

    def put(self, pair: ItemPair, quick: bool, kinds: frozenset[Verdict], result: MatchResult) -> None:
        """`kinds` are all that the pair has been tested for."""
        self._outcomes[pair] = _Outcome(result, quick, kinds)
        self._changed = True

    def save(self) -> None:
        """Leaves out the pairs of pictures that have gone."""
        if not self._changed:
            return
        pairs, outcomes = np.array(list(self._outcomes)), self._outcomes.values()
        results = [each.result for each in outcomes]
        arrays = {
            "digests": np.stack([each.digests[pairs[:, side]] for side, each in enumerate(self._snapshots)]),
            "flags": np.array(
                [[each.quick, *(kind in each.kinds for kind in _TESTS)] for each in outcomes], "u1"
            ),
            "points": np.concatenate([result.points for result in results]),
            "inliers": np.array([len(result.points) for result in results]),
        }
        related = {row: _to_json(result) for row, result in enumerate(results) if result.kind != "unrelated"}
        arrays["related"] = np.frombuffer(json.dumps(related).encode(), np.uint8)
        try:
            directory = self._snapshots[0].cache_directory(
                _NAME, self._settings, self._snapshots[1], create=True
            )
            save_arrays(directory / _FILE, _FILE, arrays, {})
        except OSError as error:
            logging.getLogger(__name__).warning("The comparisons are not remembered: %s", error)

    def _load(self) -> None:
        ours, theirs = self._snapshots
        file = load_arrays(ours.cache_directory(_NAME, self._settings, theirs) / _FILE, _FILE)
        related, points = json.loads(file["related"].tobytes()), np.array(file["points"])
        starts = [0, *np.cumsum(file["inliers"]).tolist()]
        columns = ours.find(file["digests"][0]).tolist(), theirs.find(file["digests"][1]).tolist()
        for row, (a, b, (quick, *tested)) in enumerate(zip(*columns, file["flags"].tolist(), strict=True)):
            if a >= 0 and b >= 0:
                fields = related.get(str(row))
                result = _from_json(fields, points[starts[row] : starts[row + 1]]) if fields else UNRELATED
                kinds = frozenset(compress(_TESTS, tested))
                self._outcomes[a, b] = _Outcome(result, bool(quick), kinds)


def _to_json(result: MatchResult) -> list[Any]:
    transform, changed = (np.asarray(each).tolist() for each in (result.transform, result.changed))
    return [result.kind, transform, result.words, result.fuller, changed, result.reproduces]


def _from_json(fields: list[Any], points: NDArray[np.float32]) -> MatchResult:
    kind, transform, words, fuller, changed, (forth, back) = fields
    return MatchResult(
        kind, np.array(transform), points, words, fuller, list(np.array(changed)), (Proof(forth), Proof(back))
    )
