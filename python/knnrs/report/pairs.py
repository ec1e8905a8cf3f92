"""The data of the self-contained pages that show pictures beside their copies."""

from __future__ import annotations

import base64
import hashlib
import io
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from knnrs.datasets.kinds import RELATED_KINDS
from knnrs.dedup.sidecars import Sidecars
from knnrs.images.source import read_bytes
from knnrs.parallel import map_ordered
from knnrs.progress import track
from knnrs.report.cards import Json, file_card, keeper_card, member_card, related_card, space_freed
from knnrs.report.details import file_details
from knnrs.report.records import write_csv
from knnrs.report.thumbnails import thumbnails

if TYPE_CHECKING:
    from knnrs.dedup.groups import DuplicateGroup
    from knnrs.dedup.pairs import Pair

_THUMBNAIL_SIDE = 320
# Each takes up to a kilobyte, and n identical pictures on each side make n x n of them.
_MOST_PAIRS = 20_000
_KEY_LENGTH = 16  # Hex digits, which no two rows share by chance.


def duplicates_context(groups: Sequence[DuplicateGroup]) -> Json:
    """Of too many files, those that free the least are left out."""
    page = _Page()
    for group in sorted(groups, key=space_freed, reverse=True):
        if (room := _MOST_PAIRS - len(page)) > 0:
            page.add_group(group.keeper, keeper_card(group))
            for member, record in list(zip(group.members, group.records(), strict=True))[:room]:
                # A row is exported only if it is ticked.
                page.add_member(member.path, member_card(member), record | {"ticked": not member.removable})
    return page.context(sum(len(group.members) for group in groups), with_details=True)


def surest_first(pairs: Iterable[Pair]) -> list[list[Pair]]:
    """The pairs of each `path`. Both those and the paths are ranked by kind, and then by matched points."""
    by_path: dict[Path, list[Pair]] = {}
    for pair in sorted(pairs, key=lambda pair: (RELATED_KINDS.index(pair.kind), -pair.comparison.inliers)):
        by_path.setdefault(pair.path, []).append(pair)
    return list(by_path.values())


def leaks_context(pairs: Sequence[Pair]) -> Json:
    """Of too many pairs, each test picture shows only its surest."""
    page = _Page()
    groups = surest_first(pairs)[:_MOST_PAIRS]
    each = len(pairs) if len(pairs) <= _MOST_PAIRS else _MOST_PAIRS // len(groups)
    for related in groups:
        path = related[0].path
        page.add_group(path, file_card(path, related[0].comparison.sizes[0], _size(path)))
        for pair in related[:each]:
            card = related_card(pair.other, pair.comparison, _size(pair.other))
            page.add_member(pair.other, card, pair.records()[0])
    return page.context(len(pairs), with_details=False)


class _Page:
    def __init__(self) -> None:
        self._groups: list[Json] = []
        self._rows: list[str] = []
        self._columns: list[str] = []
        self._numbers: dict[Path, int] = {}
        self._picture_of: dict[Path, Path] = {}  # The file whose thumbnail each shows, if it is a picture.
        self._lead = Path()

    def __len__(self) -> int:
        return len(self._rows)

    def add_group(self, path: Path, card: Json) -> None:
        self._lead = path
        self._groups.append(self._file(path, card, path) | {"members": []})

    def add_member(self, path: Path, card: Json, record: Mapping[str, Any]) -> None:
        """The `key` of a member is that of its row, under which the browser remembers its tick."""
        self._columns = list(record)
        row = _csv([record], self._columns).partition(b"\n")[2]
        self._rows.append(_text(row))
        card = self._file(path, card, self._lead if card["kind"] == "identical" else path)
        self._groups[-1]["members"].append(card | {"key": hashlib.sha256(row).hexdigest()[:_KEY_LENGTH]})

    def context(self, total: int, *, with_details: bool) -> Json:
        return {
            "groups": self._groups,
            "rows": [_text(_csv([], self._columns)), *self._rows],
            "previews": self._previews(with_details),
            "hidden": total - len(self),
            "quarantine": None,
        }

    def _file(self, path: Path, card: Json, picture: Path) -> Json:
        if all(card["size"]):
            self._picture_of.setdefault(path, picture)
        return card | {"id": self._numbers.setdefault(path, len(self._numbers)), "uri": path.as_uri()}

    def _previews(self, with_details: bool) -> list[Json]:
        """For each file by its `id`. A thumbnail that an earlier file has is given as that file's `id`."""
        uris = thumbnails(self._picture_of.values(), _THUMBNAIL_SIDE)
        first_with: dict[str, int] = {}
        previews: list[Json] = []
        for path, number in self._numbers.items():
            uri = uris[self._picture_of[path]] if path in self._picture_of else ""
            first = first_with.setdefault(uri, number)
            previews.append({"thumbnail": uri if first == number else first, "details": {}})
        if with_details:
            found = map_ordered(partial(self._details, Sidecars()), self._numbers)
            for preview, details in zip(previews, track(found, "Reading tags", len(previews)), strict=True):
                preview["details"] = details
        return previews

    def _details(self, sidecars: Sidecars, path: Path) -> dict[str, str]:
        with suppress(OSError):
            return file_details(path, path.read_bytes() if path in self._picture_of else None, sidecars)
        return {}


def _csv(records: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> bytes:
    out = io.BytesIO()
    write_csv(out, records, columns)
    return out.getvalue()


def _text(row: bytes) -> str:
    """Rows travel as bytes, so that the page exports what --csv prints, whatever the names hold."""
    return base64.b64encode(row).decode()


def _size(path: Path) -> int:
    try:
        return path.stat().st_size if path.is_file() else len(read_bytes(path))
    except OSError:
        return 0
