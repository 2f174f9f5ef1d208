"""Read-only, columnar access to an SQLite capture.

Only plain tables are ever queried, so no view, trigger or generated column in the file runs.
"""

import os
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import adbc_driver_manager as adbc
import adbc_driver_sqlite
import numpy as np
import polars as pl

from gpuwhy.model.arrays import Ints, compact, no_ints
from gpuwhy.model.errors import MalformedError

MAGIC = b"SQLite format 3\0"
MISSING = -(2**62)  # read in place of a NULL time, and later left out as impossible
LOCK_TIMEOUT_S = 1.0
COUNT_S = 3.0
BATCH_ROWS = 8192
PIECE_ROWS = 1 << 17
MIN_ROW_BYTES = 6  # a cell of 4, and its pointer
MAX_PIECES = 10_000
THREADS = min(os.cpu_count() or 1, 8)

Columns: TypeAlias = dict[str, Ints]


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


@dataclass(frozen=True)
class Scan:
    pool: ThreadPoolExecutor
    pieces: list[Callable[[], Any]]
    result: Callable[[], Any]  # the whole table at once

    def __iter__(self) -> Iterator[Any]:
        """The table in pieces. The next few are read while the caller works on one."""
        started: deque[Future[Any]] = deque()
        for piece in self.pieces:
            started.append(self.pool.submit(piece))
            if len(started) > THREADS:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


class Database:
    def __init__(self, uri: str, connection: sqlite3.Connection, pool: ThreadPoolExecutor, size: int) -> None:
        self._most_rows, self._finite = size // MIN_ROW_BYTES, set[str]()
        self._uri, self._connection, self._pool = uri, connection, pool
        plain = connection.execute("SELECT name FROM sqlite_master WHERE type = 'table' AND rootpage > 0")
        self.tables = {name for (name,) in plain}

    def _is_endless(self, table: str) -> bool:
        """Pages that point to one page many times make a small file yield rows without end."""
        rows, timer = f'FROM "{table}" NOT INDEXED', threading.Timer(COUNT_S, self._connection.interrupt)
        timer.start()
        try:
            with suppress(sqlite3.OperationalError):
                return bool(
                    self._connection.execute(f"SELECT count(*) {rows}").fetchone()[0] > self._most_rows
                )
        finally:
            timer.cancel()
            timer.join()
        # Stepping through the rows is slower than counting them, but has a bound.
        return bool(self._connection.execute(f"SELECT 1 {rows} LIMIT 1 OFFSET {self._most_rows}").fetchone())

    def columns(self, table: str) -> set[str]:
        if table not in self.tables:
            return set()
        if table not in self._finite:
            if self._is_endless(table):
                raise MalformedError(f"its table {table} yields more rows than the file can hold")
            self._finite.add(table)
        query = "SELECT name FROM pragma_table_xinfo(?) WHERE hidden = 0"
        return {name for (name,) in self._connection.execute(query, [table])}

    def rows(self, table: str, *wanted: str, where: str = "1") -> list[tuple[Any, ...]]:
        """Rows of a small table, with None for a column that it lacks."""
        present = self.columns(table)
        if not present:
            return []
        chosen = ", ".join(f'"{name}"' if name in present else "NULL" for name in wanted)
        return self._connection.execute(
            f'SELECT {chosen} FROM "{table}" NOT INDEXED WHERE {where}'
        ).fetchall()

    def strings(self, table: str, key: str) -> dict[int, str]:
        return {number: text for number, text in self.rows(table, key, "value") if isinstance(text, str)}

    def scan(self, table: str, where: str = "1", blob: str | None = None, /, **defaults: int) -> "Scan":
        """Plan to read integer columns, each with its value for NULL or a missing column.

        The result is Columns. With `blob`, that column holds positions in a list of bytes,
        or -1, and the result is the pair of both. Text is read that way too: it need not be valid UTF-8.
        """
        present = self.columns(table)
        # ADBC takes each column's type from its first rows, so every value is cast.
        chosen = [f'CAST("{name}" AS INTEGER) AS "{name}"' for name in defaults if name in present]
        if blob in present:
            chosen.append(f'CAST(coalesce("{blob}", \'\') AS BLOB) AS "{blob}"')
        query = f'SELECT {", ".join(chosen)} FROM "{table}" NOT INDEXED WHERE ({where})' if chosen else None
        limits = self._pieces(table) if query else [""]
        return Scan(
            self._pool,
            [partial(self._scan, query and query + limit, blob, defaults) for limit in limits],
            partial(self._scan, query, blob, defaults),
        )

    def _pieces(self, table: str) -> list[str]:
        """Conditions that divide a table among the threads."""
        try:
            low, high = (
                self._connection.execute(f'SELECT {edge}(_rowid_) FROM "{table}"').fetchone()[0]
                for edge in ("min", "max")
            )
        except sqlite3.OperationalError:  # a table without row ids
            return [""]
        if (
            not (isinstance(low, int) and isinstance(high, int))
            or "_rowid_" in self.columns(table)
            or high - low < PIECE_ROWS
        ):
            return [""]
        step = max(PIECE_ROWS, (high - low) // MAX_PIECES)
        return [
            f" AND _rowid_ BETWEEN {first} AND {min(first + step - 1, high)}"
            for first in range(low, high + 1, step)
        ]

    def _scan(self, query: str | None, blob: str | None, defaults: dict[str, int]) -> Any:
        frame = pl.DataFrame()
        if query:
            with (
                adbc_driver_sqlite.connect(self._uri) as database,
                adbc.AdbcConnection(database) as connection,
                adbc.AdbcStatement(connection) as statement,
            ):
                statement.set_options(**{"adbc.sqlite.query.batch_rows": str(BATCH_ROWS)})
                statement.set_sql_query(query)
                frame = pl.DataFrame(statement.execute_query()[0])
        length = frame.height
        columns: Columns = {}
        for name, default in defaults.items():
            if name in frame.columns:
                columns[name] = compact(frame.drop_in_place(name).fill_null(default).to_numpy())
            else:
                columns[name] = np.broadcast_to(np.int64(default), length) if length else no_ints()
        if blob is None:
            return columns
        if not length or blob not in frame.columns:
            return columns | {blob: np.full(length, -1)}, []
        texts = frame.select(blob)
        uniques = texts.unique().filter(pl.col(blob).bin.size() > 0).with_row_index("position")
        found = texts.join(uniques, on=blob, how="left", maintain_order="left")["position"]
        columns[blob] = found.cast(pl.Int64).fill_null(-1).to_numpy()
        return columns, uniques[blob].to_list()


@contextmanager
def open_database(path: Path) -> Iterator[Database]:
    uri = _uri(path)
    try:
        with (
            closing(sqlite3.connect(uri, uri=True, timeout=LOCK_TIMEOUT_S)) as connection,
            ThreadPoolExecutor(THREADS) as pool,
        ):
            connection.text_factory = lambda raw: raw.decode(errors="replace")
            connection.execute("PRAGMA trusted_schema = OFF")
            yield Database(uri, connection, pool, path.stat().st_size)
    except (sqlite3.Error, adbc.Error, pl.exceptions.ComputeError, UnicodeDecodeError) as error:
        if "locked" in str(error) or "readonly" in str(error):
            raise LockedError from error
        raise MalformedError(f"SQLite reports: {error}") from error


def integer(value: Any) -> int | None:
    """A positive whole number from a small table, else None."""
    return value if isinstance(value, int) and 0 < value < 2**31 else None
