"""Flat records as a table, JSON or CSV."""

import csv
import io
import json
import math
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, TypeAlias

from knnrs.report.text import printable

Records: TypeAlias = Sequence[Mapping[str, Any]]

# A spreadsheet runs a cell that begins with one of these.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def write_json(out: IO[str], records: Records, columns: Sequence[str]) -> None:
    """A list of objects, one a line, in ASCII. A byte of a name that is not UTF-8 is \\udc80 to \\udcff."""
    lines = [json.dumps({name: _plain(record.get(name)) for name in columns}) for record in records]
    out.write("[\n" + ",\n".join(lines) + "\n]\n" if lines else "[]\n")


def write_csv(out: IO[bytes], records: Records, columns: Sequence[str]) -> None:
    """UTF-8 with a header. A name that is not UTF-8 keeps its bytes, so that it still names its file."""
    text = io.StringIO(newline="")
    writer = csv.writer(text)
    writer.writerow(map(_csv_cell, columns))
    writer.writerows([_csv_cell(record.get(name)) for name in columns] for record in records)
    out.write(text.getvalue().encode("utf-8", "surrogateescape"))


def write_table(out: IO[str], records: Records, columns: Sequence[str]) -> None:
    """Aligned columns, never wrapped or cut. Paths below the working folder are shown relative to it."""
    here = f"{Path.cwd()}{os.sep}"
    padded = []
    for name in columns:
        values = [_plain(record.get(name)) for record in records]
        cells = [printable(name), *(_table_cell(value, here) for value in values)]
        widths = [_width(cell) for cell in cells]
        widest = max(widths)
        gaps = [" " * (widest - width) for width in widths]
        is_text = any(isinstance(value, str | bool) for value in values)
        padded.append([cell + gap if is_text else gap + cell for cell, gap in zip(cells, gaps, strict=True)])
    text = "".join("  ".join(row).rstrip(" ") + "\n" for row in zip(*padded, strict=True))
    encoding = getattr(out, "encoding", None) or "utf-8"
    out.write(text.encode(encoding, "backslashreplace").decode(encoding))


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _csv_cell(value: Any) -> Any:
    value = _plain(value)
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def _table_cell(value: Any, here: str) -> str:
    if value is None:
        return ""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:.3g}" if 0 < abs(value) < 0.0005 else f"{value:.3f}"
    return printable(str(value).removeprefix(here))


def _width(cell: str) -> int:
    if cell.isascii():
        return len(cell)
    from rich.cells import cell_len

    return cell_len(cell)
