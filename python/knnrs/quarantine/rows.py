"""The rows to act on: from `records()`, or from a CSV, also after a spreadsheet has saved it."""

import codecs
import csv
import io
import os
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple, TypeAlias

Rows: TypeAlias = str | os.PathLike[str] | Iterable[Mapping[str, object]]

_COLUMNS = ("path", "keeper", "sha256", "keeper_sha256")
_SEPARATORS = ",;\t"
_SHA256 = re.compile(r"[0-9a-f]{64}")
_YES = ("true", "1", "yes", "x")


class Row(NamedTuple):
    """A member and its keeper, as they were when they were listed. `ticked` says that a person chose it."""

    path: Path
    keeper: Path
    sha256: str
    keeper_sha256: str
    removable: bool
    ticked: bool


def read_rows(rows: Rows) -> list[Row]:
    """Raises ValueError if any row is incomplete, since the rest of such a list is in doubt too."""
    if isinstance(rows, str | os.PathLike):
        try:
            return _read_csv(Path(rows))
        except (csv.Error, UnicodeError) as error:
            raise ValueError(f"{os.fspath(rows)} is not a CSV file: {error}") from error
    return [_row(record, f"row {number}") for number, record in enumerate(rows, 1)]


def _read_csv(table: Path) -> list[Row]:
    # Names that are not UTF-8 keep their bytes. Windows's own handler would raise for UTF-16.
    text = (
        table.read_bytes()
        .removeprefix(codecs.BOM_UTF8)
        .decode(sys.getfilesystemencoding(), "surrogateescape")
    )
    for separator in _SEPARATORS:
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        for header in reader:
            names = [_word(cell) for cell in header]
            if set(_COLUMNS) <= set(names):
                records = (
                    dict(zip(names, cells, strict=False)) for cells in reader if "".join(cells).strip()
                )
                return [_row(record, f"{table}, line {reader.line_num}") for record in records]
    raise ValueError(
        f'{table} has no header in UTF-8 with {", ".join(_COLUMNS)}: make it with "knnrs duplicates --output"'
    )


def _row(record: Mapping[str, object], where: str) -> Row:
    if not isinstance(record, Mapping):
        raise TypeError(f"a row is a mapping, as records() gives, not {type(record).__name__}")
    # A name may end in a space or a carriage return, so it is not stripped.
    path, keeper = (Path(os.path.normpath(str(record.get(name, "")))) for name in _COLUMNS[:2])
    sha256, keeper_sha256 = (_word(record.get(name)) for name in _COLUMNS[2:])
    are_paths = all(each.is_absolute() and "\0" not in str(each) for each in (path, keeper))
    if not (are_paths and _SHA256.fullmatch(sha256) and _SHA256.fullmatch(keeper_sha256)):
        raise ValueError(f"{where}: expected two absolute paths and their two SHA-256 hashes")
    removable, ticked = (_word(record.get(name)) in _YES for name in ("removable", "ticked"))
    return Row(path, keeper, sha256, keeper_sha256, removable, ticked)


def _word(cell: object) -> str:
    return str(cell).strip().lower()
