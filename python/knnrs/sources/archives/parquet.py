"""The rows of a Parquet file's image columns, and their labels."""

import errno
import io
import json
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from knnrs.errors import MissingExtraError, UnreadableImageError
from knnrs.images.formats import HEADER_BYTES, begins_like_picture
from knnrs.sources.archives.member import MEMBER_LIMIT, TOO_LARGE, Member, archive_errors, is_bomb
from knnrs.sources.label_csv import LABEL_HEADINGS

# Without a buffer, pyarrow reads a column's whole row group at once, which may be the whole file.
_BUFFER_BYTES = 1 << 20
_BATCH_ROWS = 16
# Going back to a row means reading its group again, which up to this size costs about as much as a decode.
_SEEKABLE_GROUP_BYTES = 32 << 20


def members(path: Path) -> Iterator[Member]:
    """A row is named by its number from 0, and by its column too if several hold pictures."""
    with _open(path) as file:
        columns = _image_columns(file)
        for column in columns:
            cells, names = _Column(file, column), _names(file, columns, column)
            for group in map(cells.group, range(file.num_row_groups)):
                for row, name in enumerate(islice(names, group.rows)):
                    if group.is_too_large:
                        yield Member.refused(name, TOO_LARGE, is_row=True)
                    else:
                        content = partial(_content, path.parent, cells, group.number, row)
                        is_seekable = group.size <= _SEEKABLE_GROUP_BYTES
                        is_elsewhere = partial(_has_only_a_path, cells, group.number, row)
                        yield Member(name, 0, content, is_seekable, is_row=True, is_elsewhere=is_elsewhere)
        if any(leaf.name == "bytes" and leaf.path.count(".") > 1 for leaf in file.schema):
            raise UnreadableImageError("pictures in lists or nested columns are not read")


def labels(path: Path) -> dict[str, str]:
    """By the name of the row. Hugging Face keeps class names in the schema, and has -1 for no label."""
    with archive_errors(), _open(path) as file:
        features, columns = _features(file), _image_columns(file)
        plain = [field.name for field in file.schema_arrow if not field.type.num_fields]
        named = [name for heading in LABEL_HEADINGS for name in plain if name.casefold() == heading]
        typed = [name for name in plain if features.get(name, {}).get("_type") == "ClassLabel"]
        if (chosen := next(iter(named + typed), None)) is None:
            return {}
        values = file.read([chosen]).column(0).to_pylist()
        if chosen in typed:
            classes = dict(enumerate(features[chosen]["names"]))
            values = [classes.get(value) for value in values]
        return {
            name: str(value)
            for column in columns
            for name, value in zip(_names(file, columns, column), values, strict=True)
            if value not in (None, "")
        }


class _RowGroup(NamedTuple):
    """`size` is what one column of it unpacks to, in bytes."""

    number: int
    rows: int
    size: int
    is_too_large: bool


class _Column:
    """Reads only when a value is asked for, and holds one batch of rows."""

    def __init__(self, file: Any, name: str) -> None:
        self._file, self._name = file, name
        self._group, self._first = -1, 0
        self._batch: Any = ()
        self._batches: Iterator[Any] = iter(())

    def group(self, number: int) -> _RowGroup:
        group = self._file.metadata.row_group(number)
        every = map(group.column, range(group.num_columns))
        chunks = [chunk for chunk in every if chunk.path_in_schema in (self._name, f"{self._name}.bytes")]
        size = sum(chunk.total_uncompressed_size for chunk in chunks)
        packed = sum(chunk.total_compressed_size for chunk in chunks)
        is_too_large = is_bomb(size, packed) or size > group.num_rows * MEMBER_LIMIT
        return _RowGroup(number, group.num_rows, size, is_too_large)

    def value(self, group: int, row: int) -> Any:
        if group != self._group or row < self._first:
            self._batches = self._file.iter_batches(_BATCH_ROWS, [group], [self._name], use_threads=False)
            self._group, self._first, self._batch = group, 0, ()
        while row >= self._first + len(self._batch):
            self._first, self._batch = self._first + len(self._batch), next(self._batches).column(0)
        return self._batch[row - self._first].as_py()


def _open(path: Path) -> Any:
    try:
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise MissingExtraError.for_feature("Parquet", "parquet") from None
    return ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False)


def _features(file: Any) -> dict[str, dict[str, Any]]:
    """What Hugging Face says of each column, if it wrote the file."""
    described = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
    features = described.get("info", {}).get("features") or {}
    return {name: feature for name, feature in features.items() if isinstance(feature, dict)}


def _image_columns(file: Any) -> list[str]:
    import pyarrow as pa

    features = _features(file)

    def holds_pictures(field: Any) -> bool:
        if pa.types.is_struct(field.type):
            is_image = features.get(field.name, {}).get("_type", "Image") == "Image"  # Sound has this form.
            return bool(is_image and field.type.get_field_index("bytes") >= 0)
        if field.type not in (pa.binary(), pa.large_binary(), pa.binary_view()) or not file.num_row_groups:
            return False
        cells = _Column(file, field.name)
        group = cells.group(0)
        values = (cells.value(0, row) for row in range(min(group.rows, _BATCH_ROWS)))
        return group.is_too_large or any(begins_like_picture(each[:HEADER_BYTES]) for each in values if each)

    return [field.name for field in file.schema_arrow if holds_pictures(field)]


def _names(file: Any, columns: list[str], column: str) -> Iterator[str]:
    """Padded with zeros, so that sorted paths are in the order of the rows."""
    digits = len(str(file.metadata.num_rows - 1))
    ending = "-" + column.replace("/", "-") if len(columns) > 1 else ""
    return (f"{row:0{digits}}{ending}" for row in range(file.metadata.num_rows))


def _content(folder: Path, cells: _Column, group: int, row: int) -> IO[bytes]:
    """A row with a path and no bytes stands for that file. A relative path starts beside the table."""
    value = cells.value(group, row)
    data, name = (value["bytes"], value.get("path")) if isinstance(value, dict) else (value, None)
    if data is not None:
        return io.BytesIO(data)
    if not name:
        raise UnreadableImageError("the row has no picture")
    file: Path = folder / name
    if not file.is_file():
        raise FileNotFoundError(errno.ENOENT, "the row has only a path, and there is no such file")
    if file.stat().st_size > MEMBER_LIMIT:
        raise UnreadableImageError(TOO_LARGE)
    return file.open("rb")


def _has_only_a_path(cells: _Column, group: int, row: int) -> bool:
    value = cells.value(group, row)
    return isinstance(value, dict) and value["bytes"] is None
