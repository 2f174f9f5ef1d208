"""Read-only, columnar access to an SQLite capture.

Only plain tables are ever queried, so no view, trigger or generated column in the file runs.
"""

import sqlite3
import threading
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import adbc_driver_manager as adbc
import polars as pl

from gpuwhy.model.errors import MalformedError
from gpuwhy.readers.plumbing.scan import THREADS, Formula, Query, Scan

MAGIC = b"SQLite format 3\0"
MISSING = -(2**62)  # read in place of a NULL time, and later left out as impossible
LOCK_TIMEOUT_S = 1.0
COUNT_S = 3.0
MIN_ROW_BYTES = 6  # a cell of 4, and its pointer


class LockedError(Exception):
    """Another program is writing the database."""


def _uri(path: Path) -> str:
    with path.open("rb") as file:
        header = file.read(100)
    page_size = int.from_bytes(header[16:18]) if header[16:18] != b"\0\1" else 65536
    logged = header[18:19] == b"\2"
    log = Path(f"{path}-wal")
    if logged and log.exists() and log.stat().st_size:
        raise LockedError
    # The page count is valid when the two change counters agree.
    expected = page_size * int.from_bytes(header[28:32]) if header[24:28] == header[92:96] else 0
    if path.stat().st_size < max(expected, 100):
        raise MalformedError(f"it is cut short, at {path.stat().st_size:,} bytes")
    # Even a read-only connection creates files beside a database in WAL mode, unless it is immutable.
    return path.resolve().as_uri() + ("?mode=ro&immutable=1" if logged else "?mode=ro")


def _connect(uri: str) -> sqlite3.Connection:
    connection = sqlite3.connect(uri, uri=True, timeout=LOCK_TIMEOUT_S)
    connection.text_factory = lambda raw: raw.decode(errors="replace")
    connection.execute("PRAGMA trusted_schema = OFF")
    return connection


def _has_more_rows(connection: sqlite3.Connection, table: str, most: int) -> bool:
    rows, timer = f'FROM "{table}" NOT INDEXED', threading.Timer(COUNT_S, connection.interrupt)
    timer.start()
    try:
        with suppress(sqlite3.OperationalError):
            return bool(connection.execute(f"SELECT count(*) {rows}").fetchone()[0] > most)
    finally:
        timer.cancel()
        timer.join()
    # Stepping through the rows is slower than counting them, but has a bound.
    return bool(connection.execute(f"SELECT 1 {rows} LIMIT 1 OFFSET {most}").fetchone())


class Database:
    def __init__(self, uri: str, connection: sqlite3.Connection, pool: ThreadPoolExecutor, size: int) -> None:
        self._most_rows, self._checks = size // MIN_ROW_BYTES, dict[str, Future[None]]()
        self._uri, self._connection, self._pool = uri, connection, pool
        plain = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
        self.tables = {name for (name,) in plain}

    def _refuse_if_endless(self, table: str) -> None:
        """Pages that point to one page many times make a small file yield rows without end."""
        if table in self.tables:
            with closing(_connect(self._uri)) as connection:
                if _has_more_rows(connection, table, self._most_rows):
                    raise MalformedError(f"its table {table} yields more rows than the file can hold")

    def _check(self, table: str) -> Future[None]:
        """It must have passed before the table is read."""
        if table not in self._checks:
            self._checks[table] = self._pool.submit(self._refuse_if_endless, table)
        return self._checks[table]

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
        self._check(table).result()
        chosen = ", ".join(f'"{name}"' if name in present else "NULL" for name in wanted)
        return self._connection.execute(
            f'SELECT {chosen} FROM "{table}" NOT INDEXED WHERE {where}'
        ).fetchall()

    def strings(self, table: str, key: str) -> dict[int, str]:
        return {number: text for number, text in self.rows(table, key, "value") if isinstance(text, str)}

    def scan(self, table: str, where: str = "1", blob: str | None = None, /, **wanted: int | Formula) -> Scan:
        """Plan to read integer columns, each with its value for NULL or a missing column.

        The result is Columns. With `blob`, that column holds positions in a list of bytes,
        or -1, and the result is the pair of both. Text is read that way too: it need not be valid UTF-8.
        """
        present = {name: f'"{name}"' for name in self.columns(table)}
        selected, defaults = {}, {}
        for name, given in wanted.items():
            sql, defaults[name] = given if isinstance(given, Formula) else (f"{{{name}}}", given)
            with suppress(KeyError):
                selected[name] = sql.format_map(present)
        if blob in present:
            selected[blob] = f"CAST(coalesce({present[blob]}, '') AS BLOB)"
        query = Query(self._uri, table, where, selected, defaults, blob)
        return Scan(query, self._row_ids(table) if selected else None, self._pool, self._check(table))

    def _row_ids(self, table: str) -> range | None:
        try:
            low, high = (
                self._connection.execute(f'SELECT {edge}(_rowid_) FROM "{table}"').fetchone()[0]
                for edge in ("min", "max")
            )
        except sqlite3.OperationalError:  # a table without row ids
            return None
        are_ids = isinstance(low, int) and isinstance(high, int) and "_rowid_" not in self.columns(table)
        return range(low, high + 1) if are_ids else None


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    uri = _uri(path)
    try:
        with closing(_connect(uri)) as connection, ThreadPoolExecutor(THREADS) as pool:
            yield Database(uri, connection, pool, path.stat().st_size)
    except (sqlite3.Error, adbc.Error, pl.exceptions.ComputeError, UnicodeDecodeError) as error:
        if "locked" in str(error) or "readonly" in str(error):
            raise LockedError from error
        raise MalformedError(f"SQLite reports: {error}") from error


def integer(value: Any) -> int | None:
    """A positive whole number from a small table, else None."""
    return value if isinstance(value, int) and 0 < value < 2**31 else None
