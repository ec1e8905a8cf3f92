"""The SQLite file that says what each file of a folder holds, and which segments are live.

SQLite does not notice a changed value, so the answer to each query has a checksum among the settings. That
is a sum over its rows: a reader checks only what it reads, and a writer only adjusts for its own rows.
"""

import json
import marshal
import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import repeat
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from zlib import crc32

import numpy as np

from knnrs.errors import CorruptFileError, NewerVersionError, StoreError
from knnrs.sources.walk import Stamp

# A version one bit away from a released one (3, 5, 9, ...) is taken for damage, so later formats skip those.
FORMAT_VERSION = 1
_BUSY_SECONDS = 120
# Names are blobs, since a file's name need not be valid text.
_SCHEMA = f"""
    PRAGMA auto_vacuum = FULL;
    BEGIN;
    CREATE TABLE settings (name TEXT PRIMARY KEY, value BLOB NOT NULL) WITHOUT ROWID;
    CREATE TABLE segments (name TEXT PRIMARY KEY) WITHOUT ROWID;
    CREATE TABLE files (
        name BLOB PRIMARY KEY, size INTEGER NOT NULL, mtime REAL NOT NULL, ctime REAL NOT NULL,
        inode TEXT NOT NULL, digest BLOB, problem TEXT, retry INTEGER NOT NULL
    ) WITHOUT ROWID;
    CREATE INDEX pictures ON files (digest, name, problem) WHERE problem IS NULL;
    CREATE INDEX skipped ON files (name, problem, retry) WHERE problem > '';
    PRAGMA user_version = {FORMAT_VERSION};
    COMMIT;
"""
# Each is a query and its order. Those of the head are small, and are checked in every transaction.
_HEAD_QUERIES = {
    "schema": ("SELECT type, name, tbl_name, sql FROM sqlite_master", "name"),
    "settings": ("SELECT name, value FROM settings WHERE name != 'checksums'", "name"),
    "segments": ("SELECT name FROM segments", "name"),
}
_FILE_QUERIES = {
    "entries": ("SELECT * FROM files WHERE 1", "name"),
    "pictures": ("SELECT digest, name FROM files WHERE problem IS NULL", "digest, name"),
    "skipped": ("SELECT name, problem, retry FROM files WHERE problem > ''", "name"),
    "passed over": ("SELECT name FROM files WHERE problem = ''", "name"),
}
_QUERIES = _HEAD_QUERIES | _FILE_QUERIES
# Before 3.32, SQLite takes no more parameters.
_NAMES_A_QUERY = 999
# The last version in which equal values have equal bytes, whichever of them are one object.
_MARSHAL_VERSION = 2

NO_STAMP: Stamp = (-1, 0.0, 0.0)
_Rows: TypeAlias = list[Any]


class Entry(NamedTuple):
    """What is known of one file.

    Attributes:
        digest: the SHA-256 of its bytes. The features of every digest named here are kept.
        problem: None for a picture, the reason for a skipped file, or `QUIET` if nobody need hear of it.
        retry: whether the problem may pass, or the picture change, while the stamp stays.
    """

    stamp: Stamp
    inode: int = 0
    digest: bytes | None = None
    problem: str | None = None
    retry: bool = False


class Pictures:
    """The pictures' encoded `names`, also joined as `all_names`, and their joined `digests`."""

    def __init__(self, rows: _Rows) -> None:
        self.names: list[bytes] = [row[1] for row in rows]
        try:
            self.digests, self.all_names = b"".join([row[0] for row in rows]), b"\0".join(self.names)
        except TypeError:
            raise sqlite3.DatabaseError("its pictures have a value of the wrong type") from None

    def checksum(self) -> int:
        """A sum of bytes, as every command reads these, and a CRC of each would slow it by a twentieth."""
        digests, names = (np.frombuffer(each, np.uint8).sum() for each in (self.digests, self.all_names))
        return (int(digests) << 64) + int(names)


class Catalogue:
    """One transaction on a catalogue: it sees no other, and takes effect whole or not at all."""

    def __init__(self, connection: sqlite3.Connection, *, write: bool) -> None:
        self._sql = connection
        self._checksums = self._stored_checksums()
        self._head = {name: self._checked(name) for name in _HEAD_QUERIES}
        if write and not self._checksums:  # It is new, or from a release that kept none.
            self.verify()
            self._checksums = {name: _checksum(name, self._rows(name)) for name in _QUERIES}

    def setting(self, name: str) -> str | None:
        return next((os.fsdecode(value) for key, value in self._head["settings"] if key == name), None)

    def segments(self) -> list[str]:
        return [name for (name,) in self._head["segments"]]

    def entries(self) -> dict[str, Entry]:
        return {
            os.fsdecode(name): Entry((size, mtime, ctime), int(inode), digest, problem, bool(retry))
            for name, size, mtime, ctime, inode, digest, problem, retry in self._checked("entries")
        }

    def pictures(self) -> Pictures:
        """Sorted by digest, and then by name."""
        pictures = Pictures(self._rows("pictures"))
        self._check("pictures", pictures.checksum())
        return pictures

    def skipped(self) -> list[tuple[str, str, bool]]:
        """The name, reason and `retry` of every file that the user should hear about."""
        return [(os.fsdecode(name), why, bool(retry)) for name, why, retry in self._checked("skipped")]

    def passed_over(self) -> list[str]:
        """The names of the files that are no pictures, and that nobody need hear of."""
        return [os.fsdecode(name) for (name,) in self._checked("passed over")]

    def verify(self) -> None:
        """Reads all of it, and raises `CorruptFileError` for any damage."""
        if self._sql.execute("PRAGMA integrity_check(1)").fetchone()[0] != "ok":
            raise sqlite3.DatabaseError("its structure is broken")
        for name in _FILE_QUERIES:
            self._checked(name)

    def set(self, **settings: str) -> None:
        rows = [(name, os.fsencode(value)) for name, value in settings.items()]
        self._sql.executemany("REPLACE INTO settings VALUES (?, ?)", rows)
        self._head["settings"] = self._rows("settings")

    def put_entries(self, entries: Mapping[str, Entry]) -> None:
        rows = [
            (os.fsencode(name), *entry.stamp, str(entry.inode), entry.digest, entry.problem, entry.retry)
            for name, entry in entries.items()
        ]
        self._change_files("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def retry_all(self) -> None:
        rows = [row[:1] for name in ("skipped", "passed over") for row in self._checked(name)]
        self._change_files("UPDATE files SET retry = 1 WHERE name = ?", rows)

    def drop_entries(self, names: Iterable[str]) -> None:
        self._change_files("DELETE FROM files WHERE name = ?", [(os.fsencode(name),) for name in set(names)])

    def swap_segments(self, add: Iterable[str] = (), drop: Iterable[str] = ()) -> None:
        self._sql.executemany("DELETE FROM segments WHERE name = ?", [(name,) for name in drop])
        self._sql.executemany("REPLACE INTO segments VALUES (?)", [(name,) for name in add])
        self._head["segments"] = self._rows("segments")

    def save_checksums(self) -> None:
        self._checksums |= {name: _checksum(name, rows) for name, rows in self._head.items()}
        self.set(checksums=json.dumps(self._checksums))

    def _stored_checksums(self) -> dict[str, int]:
        row = self._sql.execute("SELECT value FROM settings WHERE name = 'checksums'").fetchone()
        try:
            stored = json.loads(row[0]) if row else {}
            return {name: int(stored[name]) for name in _QUERIES} if row else {}
        except (ValueError, TypeError, LookupError):
            raise sqlite3.DatabaseError("its checksums cannot be read") from None

    def _rows(self, name: str) -> _Rows:
        query, order = _QUERIES[name]
        return self._sql.execute(f"{query} ORDER BY {order}").fetchall()

    def _checked(self, name: str) -> _Rows:
        rows = self._rows(name)
        self._check(name, _checksum(name, rows))
        return rows

    def _check(self, name: str, checksum: int) -> None:
        if self._checksums and checksum != self._checksums[name]:
            raise sqlite3.DatabaseError(f"the checksum of its {name} is wrong")

    def _change_files(self, statement: str, rows: Sequence[tuple[Any, ...]]) -> None:
        """Runs a statement for each row, which begins with the name of the one file that it changes."""
        for start in range(0, len(rows), _NAMES_A_QUERY):
            batch = rows[start : start + _NAMES_A_QUERY]
            names = [row[0] for row in batch]
            self._add_to_checksums(names, -1)
            self._sql.executemany(statement, batch)
            self._add_to_checksums(names, 1)

    def _add_to_checksums(self, files: list[bytes], sign: int) -> None:
        among = f"name IN ({','.join('?' * len(files))})"
        for name, (query, _) in _FILE_QUERIES.items():
            rows = self._sql.execute(f"{query} AND {among}", files).fetchall()
            self._checksums[name] += sign * _checksum(name, rows)


def _checksum(name: str, rows: _Rows) -> int:
    if name == "pictures":
        return Pictures(rows).checksum()
    return sum(map(crc32, map(marshal.dumps, rows, repeat(_MARSHAL_VERSION))))


def create_catalogue(
    path: Path, root: Path, segments: Iterable[str] = (), entries: Mapping[str, Entry] | None = None
) -> None:
    """Puts a new catalogue at `path`, in place of any that is there."""
    draft = path.with_suffix(".new")
    for leftover in (draft, Path(f"{draft}-journal"), Path(f"{path}-journal")):
        leftover.unlink(missing_ok=True)
    draft.touch(0o600)
    with _connect(draft) as connection:
        connection.executescript(_SCHEMA)
    with transaction(draft, write=True) as catalogue:
        catalogue.set(root=str(root))
        catalogue.swap_segments(add=segments)
        catalogue.put_entries(entries or {})
    draft.replace(path)


@contextmanager
def transaction(path: Path, *, write: bool = False) -> Iterator[Catalogue]:
    # The rollback journal, unlike a write-ahead log, lets a reader in on a full or read-only disk.
    with _connect(path) as connection:
        connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version < 1 or (version ^ FORMAT_VERSION).bit_count() == 1:
            raise CorruptFileError(f"{path} is not a catalogue")
        if version > FORMAT_VERSION:
            raise NewerVersionError(f"{path.parent} was written by a later release of knnrs")
        yield (catalogue := Catalogue(connection, write=write))
        if write:
            catalogue.save_checksums()
        connection.execute("COMMIT")


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    if not path.is_file():
        raise StoreError(f"the store {path.parent} has no catalogue, or has just been deleted")
    try:
        with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)) as connection:
            yield connection
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # SQLite's message quotes a damaged schema.
        if _is_damage(error, path):
            raise CorruptFileError(f"{path} is damaged: {error}") from error
        raise StoreError(f"cannot use the store {path.parent}: {error}") from error


def _is_damage(error: Exception, path: Path) -> bool:
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
    if code == sqlite3.SQLITE_READONLY:  # A bit in the file's header can say so too.
        return os.access(path, os.W_OK)
    # The statements are fixed, so an SQL error means that the schema itself has been damaged.
    return code & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
