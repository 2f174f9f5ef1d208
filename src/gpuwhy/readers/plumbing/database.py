"""Read-only, columnar access to an SQLite capture.

Only plain tables are ever queried, so no view, trigger or generated column in the file runs.
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from gpuwhy.model.arrays import no_ints
from gpuwhy.model.errors import MalformedError
from gpuwhy.readers.plumbing.pages import FILE_HEADER_BYTES, Layout, Pages, page_bytes_in
from gpuwhy.readers.plumbing.scan import Scan

MAGIC = b"SQLite format 3\0"
MISSING = -(2**62)  # read in place of a NULL time, and later left out as impossible
LOCK_TIMEOUT_S = 1.0


class LockedError(Exception):
    """Another program is writing the database."""


def _uri(path: Path) -> str:
    with path.open("rb") as file:
        header = file.read(FILE_HEADER_BYTES)
    logged = header[18:19] == b"\2"
    log = Path(f"{path}-wal")
    if logged and log.exists() and log.stat().st_size:
        raise LockedError
    # The page count is valid when the two change counters agree.
    expected = page_bytes_in(header) * int.from_bytes(header[28:32]) if header[24:28] == header[92:96] else 0
    if path.stat().st_size < max(expected, FILE_HEADER_BYTES):
        raise MalformedError(f"it is cut short, at {path.stat().st_size:,} bytes")
    # Even a read-only connection creates files beside a database in WAL mode, unless it is immutable.
    return path.resolve().as_uri() + ("?mode=ro&immutable=1" if logged else "?mode=ro")


def _connect(uri: str) -> sqlite3.Connection:
    connection = sqlite3.connect(uri, uri=True, timeout=LOCK_TIMEOUT_S)
    connection.text_factory = lambda raw: raw.decode(errors="replace")
    connection.execute("PRAGMA trusted_schema = OFF")
    return connection


class Database:
    def __init__(self, uri: str, connection: sqlite3.Connection, pages: Pages) -> None:
        self._uri, self._connection, self._pages = uri, connection, pages
        plain = connection.execute(
            "SELECT name, rootpage FROM sqlite_master WHERE type = 'table' AND rootpage > 0"
        )
        self._roots = dict(plain)
        self.tables = set(self._roots)

    def columns(self, table: str) -> set[str]:
        if table not in self.tables:
            return set()
        query = "SELECT name FROM pragma_table_xinfo(?) WHERE hidden = 0"
        return {name for (name,) in self._connection.execute(query, [table])}

    def rows(self, table: str, *wanted: str, where: str = "1") -> list[tuple[Any, ...]]:
        """Rows of a small table, with None for a column that it lacks."""
        present = self.columns(table)
        if not present:
            return []
        self._pages.check(self._pages.leaves_of(self._roots[table]))
        chosen = ", ".join(f'"{name}"' if name in present else "NULL" for name in wanted)
        return self._connection.execute(
            f'SELECT {chosen} FROM "{table}" NOT INDEXED WHERE {where}'
        ).fetchall()

    def strings(self, table: str, key: str) -> dict[int, str]:
        return {number: text for number, text in self.rows(table, key, "value") if isinstance(text, str)}

    def _layout(self, table: str, wanted: dict[str, int], text: str | None) -> Layout | None:
        query = "SELECT name, pk, hidden FROM pragma_table_xinfo(?) ORDER BY cid"
        columns = self._connection.execute(query, [table]).fetchall()
        names, keys = [each[0] for each in columns], [each for each in columns if each[1]]
        if any(each[2] for each in columns) or "_rowid_" in names or not self._pages.is_utf8:
            return None
        # A key that has no index of its own is the row's id.
        indexed = self._connection.execute("SELECT 1 FROM pragma_index_list(?) WHERE origin = 'pk'", [table])
        row_id = keys[0][0] if keys and not indexed.fetchall() else None
        return Layout(
            {at: (name, wanted[name]) for at, name in enumerate(names) if name in wanted and name != row_id},
            names.index(text) if text in names else None,
            row_id if row_id in wanted else None,
        )

    def scan(self, table: str, text: str | None = None, /, **wanted: int) -> Scan:
        """Plan to read integer columns, each with its value for NULL or a missing column.

        The column `text` is read as bytes, since it need not be valid UTF-8.
        """
        present = self.columns(table) & {*wanted, text}
        leaves = self._pages.leaves_of(self._roots[table]) if present else no_ints()
        # A table of one page may be empty, and is quickly read anyway.
        is_decoded = len(leaves) > 1 and self._pages.has_row_ids(leaves)
        layout = self._layout(table, wanted, text) if is_decoded else None
        connect = partial(_connect, self._uri)
        return Scan(connect, self._pages, table, present, wanted, text, leaves, layout)


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    uri = _uri(path)
    try:
        with closing(_connect(uri)) as connection:
            connection.execute(
                "SELECT 1 FROM sqlite_master LIMIT 1"
            ).fetchall()  # it checks the file's header
            yield Database(uri, connection, Pages(path))
    except (sqlite3.Error, UnicodeDecodeError) as error:
        if "locked" in str(error) or "readonly" in str(error):
            raise LockedError from error
        raise MalformedError(f"SQLite reports: {error}") from error


def integer(value: Any) -> int | None:
    """A positive whole number from a small table, else None."""
    return value if isinstance(value, int) and 0 < value < 2**31 else None
