"""Parses a list of labelled pictures as spreadsheets save it."""

import csv
import io
import os
import unicodedata
from pathlib import Path

_DELIMITERS = ",;\t|"
_PATH_HEADINGS = ("path", "file", "filename", "image")
_LABEL_HEADINGS = ("label", "class", "category")

_Row = tuple[int, list[str]]


def labels_by_path(file: Path) -> dict[Path, str]:
    """Each listed picture's label, in the file's order. A row that cannot be used is an error."""
    rows, path_column, label_column = _table(file)
    labels: dict[Path, str] = {}
    spellings: dict[str, str] = {}
    for line, cells in rows:
        name, label = (cells[at] if at < len(cells) else "" for at in (path_column, label_column))
        label = unicodedata.normalize("NFC", " ".join(label.split()))
        path = _find(file, name)
        if path is None:
            raise ValueError(f"{file}, line {line}: no file {name!r} (paths start from the list's folder)")
        if not label:
            raise ValueError(f"{file}, line {line}: {name!r} has no label")
        if (first := spellings.setdefault(_gist(label), label)) != label:
            raise ValueError(f"{file}, line {line}: {label!r} looks like {first!r}; spell each class one way")
        if labels.setdefault(path, label) != label:
            raise ValueError(f"{file}, line {line}: {name!r} is labelled both {labels[path]!r} and {label!r}")
    return labels


def read_text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise ValueError(f'{file} is not UTF-8 text: save it as "CSV UTF-8"') from error


def _gist(label: str) -> str:
    """The label without the slips of typing. Single letters may be classes as they are."""
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".") if len(label) > 1 else label


def _table(file: Path) -> tuple[list[_Row], int, int]:
    """The rows of data, and the numbers of their path and label columns."""
    text = read_text(file)
    readings = [_rows(file, text, delimiter) for delimiter in _DELIMITERS]
    for rows in readings:
        for at, (_, cells) in enumerate(rows):
            path_column, label_column = _column(cells, _PATH_HEADINGS), _column(cells, _LABEL_HEADINGS)
            if path_column is not None and label_column is not None:
                data = [row for row in rows[at + 1 :] if row[1] != cells]
                return _no_wider_than(file, data, len(cells)), path_column, label_column
    for rows in readings:
        if rows and len(rows[0][1]) == 2 and _find(file, rows[0][1][0]):
            return _no_wider_than(file, rows, 2), 0, 1
    raise ValueError(
        f'{file} needs a header row with "path" and "label", or must start with a file and its label'
    )


def _rows(file: Path, text: str, delimiter: str) -> list[_Row]:
    """The rows that are not blank, with their line numbers and without the empty cells at their end."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                rows.append((reader.line_num, cells))
    except csv.Error as error:
        raise ValueError(f"{file}, line {reader.line_num}: {error}") from error
    return rows


def _column(cells: list[str], headings: tuple[str, ...]) -> int | None:
    folded = [cell.casefold() for cell in cells]
    return next((folded.index(heading) for heading in headings if heading in folded), None)


def _no_wider_than(file: Path, rows: list[_Row], width: int) -> list[_Row]:
    for line, cells in rows:
        if len(cells) > width:
            raise ValueError(
                f"{file}, line {line}: {len(cells)} cells in {width} columns; are quotes missing?"
            )
    return rows


def _find(file: Path, name: str) -> Path | None:
    """The file that a cell names, in a list that another operating system may have written."""
    portable = name.replace("\\", "/")
    for spelling in (name, unicodedata.normalize("NFC", portable), unicodedata.normalize("NFD", portable)):
        path = Path(os.path.normpath(file.absolute().parent / spelling))
        if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a cell too long to be a name
            return path
    return None
