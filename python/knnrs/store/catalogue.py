"""The SQLite file that says what each file of a folder holds, and which segments are live."""

import os
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from knnrs.errors import CorruptFileError, NewerVersionError, StoreError
from knnrs.sources.walk import Stamp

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

NO_STAMP: Stamp = (-1, 0.0, 0.0)


class Entry(NamedTuple):
    """What is known of one file.

    Attributes:
        digest: the SHA-256 of its bytes. The features of every digest named here are kept.
        problem: None for a picture, the reason for a skipped file, or `QUIET` if nobody need hear of it.
        retry: whether the problem may pass without the file changing.
    """

    stamp: Stamp
    inode: int = 0
    digest: bytes | None = None
    problem: str | None = None
    retry: bool = False


class Catalogue:
    """One transaction on a catalogue: it sees no other, and takes effect whole or not at all."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._sql = connection

    def setting(self, name: str) -> str | None:
        row = self._sql.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
        return os.fsdecode(row[0]) if row else None

    def segments(self) -> list[str]:
        return [name for (name,) in self._sql.execute("SELECT name FROM segments ORDER BY name")]

    def entries(self) -> dict[str, Entry]:
        return {
            os.fsdecode(name): Entry((size, mtime, ctime), int(inode), digest, problem, bool(retry))
            for name, size, mtime, ctime, inode, digest, problem, retry in self._sql.execute(
                "SELECT * FROM files"
            )
        }

    def pictures(self) -> list[tuple[bytes, bytes]]:
        """The digest and encoded name of every picture, sorted."""
        query = "SELECT digest, name FROM files WHERE problem IS NULL ORDER BY digest, name"
        return self._sql.execute(query).fetchall()

    def count_pictures(self) -> int:
        return int(self._sql.execute("SELECT count(*) FROM files WHERE problem IS NULL").fetchone()[0])

    def skipped(self) -> list[tuple[str, str, bool]]:
        """The name, reason and `retry` of every file that the user should hear about."""
        rows = self._sql.execute("SELECT name, problem, retry FROM files WHERE problem > '' ORDER BY name")
        return [(os.fsdecode(name), problem, bool(retry)) for name, problem, retry in rows]

    def passed_over(self) -> list[str]:
        """The names of the files that are no pictures, and that nobody need hear of."""
        return [
            os.fsdecode(name) for (name,) in self._sql.execute("SELECT name FROM files WHERE problem = ''")
        ]

    def is_sound(self) -> bool:
        return bool(self._sql.execute("PRAGMA integrity_check(1)").fetchone()[0] == "ok")

    def set(self, **settings: str) -> None:
        rows = [(name, os.fsencode(value)) for name, value in settings.items()]
        self._sql.executemany("REPLACE INTO settings VALUES (?, ?)", rows)

    def put_entries(self, entries: Mapping[str, Entry]) -> None:
        rows = [
            (os.fsencode(name), *entry.stamp, str(entry.inode), entry.digest, entry.problem, entry.retry)
            for name, entry in entries.items()
        ]
        self._sql.executemany("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def retry_all(self) -> None:
        self._sql.execute("UPDATE files SET retry = 1 WHERE problem IS NOT NULL")

    def drop_entries(self, names: Iterable[str]) -> None:
        self._sql.executemany("DELETE FROM files WHERE name = ?", [(os.fsencode(name),) for name in names])

    def swap_segments(self, add: Iterable[str] = (), drop: Iterable[str] = ()) -> None:
        self._sql.executemany("DELETE FROM segments WHERE name = ?", [(name,) for name in drop])
        self._sql.executemany("REPLACE INTO segments VALUES (?)", [(name,) for name in add])


def create_catalogue(path: Path, root: Path, segments: Iterable[str]) -> None:
    """Puts a catalogue of no files at `path`, in place of any that is there."""
    draft = path.with_suffix(".new")
    for leftover in (draft, Path(f"{draft}-journal"), path, Path(f"{path}-journal")):
        leftover.unlink(missing_ok=True)
    draft.touch(0o600)
    with _connect(draft) as connection:
        connection.executescript(_SCHEMA)
    with transaction(draft, write=True) as catalogue:
        catalogue.set(root=str(root))
        catalogue.swap_segments(add=segments)
    draft.replace(path)


@contextmanager
def transaction(path: Path, *, write: bool = False) -> Iterator[Catalogue]:
    # The rollback journal, unlike a write-ahead log, lets a reader in on a full or read-only disk.
    with _connect(path) as connection:
        connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
        (version,) = connection.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise NewerVersionError(f"{path.parent} was written by a later release of knnrs")
        if version < 1:
            raise CorruptFileError(f"{path} is not a catalogue")
        yield Catalogue(connection)
        connection.execute("COMMIT")


@contextmanager
def _connect(path: Path) -> Iterator[sqlite3.Connection]:
    if not path.is_file():
        raise StoreError(f"the store {path.parent} has no catalogue")
    try:
        with closing(sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None)) as connection:
            yield connection
    except sqlite3.DatabaseError as error:
        code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF
        # The statements are fixed, so an SQL error means that the schema itself has been damaged.
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            raise CorruptFileError(f"{path} is damaged: {error}") from error
        raise StoreError(f"cannot use the store {path.parent}: {error}") from error
