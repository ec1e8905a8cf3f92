"""Parses a list of pictures, with or without labels, as spreadsheets save it."""

import csv
import io
import os
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, TextIO

from knnrs.sources.archives.names import split_path

LABEL_HEADINGS = ("label", "labels", "class", "category")
_PATH_HEADINGS = ("path", "file", "filename", "file_name", "filepath", "image_path", "image")
_DELIMITERS = ",;\t|"
# The header is looked for in this many characters, so that a large file of another kind is refused at once.
_BEGINNING = 1 << 16

_Row = tuple[int, list[str]]


class Entry(NamedTuple):
    """One row. `name` is its cell, and `exists` says that `path` is a file or leads into an archive."""

    line: int
    name: str
    path: Path
    exists: bool
    label: str


class _Layout(NamedTuple):
    """`header` is the line of the header, with its cells. A table with none has line 0."""

    delimiter: str
    header: _Row
    width: int
    path_column: int
    label_column: int | None


def labels_by_path(file: Path) -> dict[Path, str]:
    """Each listed picture's label, in the file's order. A row that cannot be used is an error."""

    def checked(entry: Entry) -> Entry:
        where = f"{file}, line {entry.line}"
        if not entry.exists:
            raise ValueError(f"{where}: no file {entry.name!r} (paths start from the list's folder)")
        if not entry.label:
            raise ValueError(f"{where}: {entry.name!r} has no label")
        return entry

    return labels_of(file, map(checked, read_entries(file, needs_labels=True)))


def labels_of(file: Path, entries: Iterable[Entry]) -> dict[Path, str]:
    """Raises ValueError for two spellings of one class, and for two labels on one picture."""
    labels: dict[Path, str] = {}
    spellings: dict[str, str] = {}
    for line, name, path, _, label in entries:
        if (first := spellings.setdefault(_gist(label), label)) != label:
            raise ValueError(f"{file}, line {line}: {label!r} looks like {first!r}; spell each class one way")
        if labels.setdefault(path, label) != label:
            raise ValueError(f"{file}, line {line}: {name!r} is labelled both {labels[path]!r} and {label!r}")
    return labels


def read_entries(file: Path, *, needs_labels: bool = False) -> Iterator[Entry]:
    with _opened(file) as text:
        delimiter, header, width, *columns = _layout(file, text.read(_BEGINNING), needs_labels)
        text.seek(0)
        for line, cells in _rows(file, text, delimiter):
            if line <= header[0] or cells == header[1]:
                continue
            if len(cells) > width:
                raise ValueError(
                    f"{file}, line {line}: {len(cells)} cells in {width} columns; are quotes missing?"
                )
            name, label = (cells[at] if at is not None and at < len(cells) else "" for at in columns)
            if not name:
                raise ValueError(f"{file}, line {line}: the row has no path")
            yield Entry(line, name, *_find(file, name), unicodedata.normalize("NFC", " ".join(label.split())))


def read_text(file: Path) -> str:
    with _opened(file) as text:
        return text.read()


@contextmanager
def _opened(file: Path) -> Iterator[TextIO]:
    try:
        with file.open(encoding="utf-8-sig") as text:
            yield text
    except UnicodeDecodeError as error:
        raise ValueError(f'{file} is not UTF-8 text: save it as "CSV UTF-8"') from error


def _gist(label: str) -> str:
    """The label without the slips of typing. Single letters may be classes as they are."""
    return unicodedata.normalize("NFKC", label).casefold().rstrip(".") if len(label) > 1 else label


def _layout(file: Path, beginning: str, needs_labels: bool) -> _Layout:
    """A layout with labels goes before one without, and a header before a first row that names a file."""
    readings = {each: list(_rows(file, io.StringIO(beginning), each)) for each in _DELIMITERS}
    layouts = [
        _Layout(delimiter, (line, cells), len(cells), path_column, _column(cells, LABEL_HEADINGS))
        for delimiter, rows in readings.items()
        for line, cells in rows
        if (path_column := _column(cells, _PATH_HEADINGS)) is not None
    ]
    for delimiter, rows in readings.items():
        if rows and (width := len(rows[0][1])) <= 2 and _find(file, rows[0][1][0])[1]:
            layouts.append(_Layout(delimiter, (0, []), width, 0, 1 if width == 2 else None))
    labelled = [layout for layout in layouts if layout.label_column is not None]
    if usable := labelled or ([] if needs_labels else layouts):
        return usable[0]
    wanted = '"path" and "label", or must start with a file and its label'
    wanted = wanted if needs_labels else '"path", or must start with the path of a file'
    raise ValueError(f"{file} needs a header row with {wanted}")


def _rows(file: Path, text: Iterable[str], delimiter: str) -> Iterator[_Row]:
    """The rows that are not blank, with their line numbers and without the empty cells at their end."""
    reader = csv.reader(text, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            while cells and not cells[-1]:
                cells.pop()
            if cells:
                yield reader.line_num, cells
    except csv.Error as error:
        raise ValueError(f"{file}, line {reader.line_num}: {error}") from error


def _column(cells: list[str], headings: tuple[str, ...]) -> int | None:
    folded = [cell.casefold() for cell in cells]
    return next((folded.index(heading) for heading in headings if heading in folded), None)


def _find(file: Path, name: str) -> tuple[Path, bool]:
    """The path in a cell, which another operating system may have written, and whether it `exists`."""
    folder, portable = file.absolute().parent, name.replace("\\", "/")
    for spelling in (name, unicodedata.normalize("NFC", portable), unicodedata.normalize("NFD", portable)):
        path = Path(os.path.normpath(folder / spelling))
        if os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises on a cell too long to be a name
            return path, True
    path = Path(os.path.normpath(folder / portable))
    return path, split_path(path) is not None
