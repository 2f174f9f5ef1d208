"""Read the columns of an SQLite table into arrays, in pieces and on several threads.

Handing over a value costs several times as much as computing with it, so as few as possible leave SQLite.
"""

import os
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import adbc_driver_manager as adbc
import adbc_driver_sqlite
import numpy as np
import polars as pl

from gpuwhy.model.arrays import Ints, compact, constant

PIECE_ROWS = 1 << 17
SAMPLE_ROWS = 1 << 12
MAX_PIECES = 10_000
THREADS = min(os.cpu_count() or 1, 8)

Columns: TypeAlias = dict[str, Ints]
_Fixed: TypeAlias = dict[str, int | bytes | None]  # the one value of some columns


class Formula(NamedTuple):
    """An integer that SQLite works out from the columns that are named in braces."""

    sql: str
    default: int


@dataclass(frozen=True)
class Query:
    uri: str
    table: str
    where: str
    selected: dict[str, str]  # the SQL of each column that the table has
    defaults: dict[str, int]  # of each integer column
    blob: str | None

    def frame(self, rows: range | None, fixed: _Fixed) -> pl.DataFrame:
        """The other columns, of the rows that have these ids and these fixed values."""
        if not self.selected:
            return pl.DataFrame()
        # ADBC takes each column's type from its first rows. Casting is slow, and seldom needed.
        with suppress(adbc.Error, pl.exceptions.ComputeError):
            frame = self._fetched(self.selected, rows, fixed)
            if all(column.dtype == pl.Int64 for column in frame if column.name != self.blob):
                return frame
        cast = {name: f"CAST({sql} AS INTEGER)" for name, sql in self.selected.items() if name != self.blob}
        return self._fetched(self.selected | cast, rows, fixed)

    def _fetched(self, selected: dict[str, str], rows: range | None, fixed: _Fixed) -> pl.DataFrame:
        chosen = [f'{sql} AS "{name}"' for name, sql in selected.items() if name not in fixed]
        tests = [f"({self.where})"]
        tests += [f"_rowid_ BETWEEN {rows[0]} AND {rows[-1]}"] if rows else []
        tests += [f"({selected[name]}) IS {_literal(value)}" for name, value in fixed.items()]
        with (
            adbc_driver_sqlite.connect(self.uri) as database,
            adbc.AdbcConnection(database) as connection,
            adbc.AdbcStatement(connection) as statement,
        ):
            statement.set_options(**{"adbc.sqlite.query.batch_rows": str(PIECE_ROWS + 1)})
            statement.set_sql_query(
                f'SELECT {", ".join(chosen or ["0"])} FROM "{self.table}" NOT INDEXED WHERE {" AND ".join(tests)}'
            )
            return pl.DataFrame(statement.execute_query()[0])

    def arrays(self, frame: pl.DataFrame, fixed: _Fixed) -> Any:
        length, columns = frame.height, Columns()
        for name, default in self.defaults.items():
            if name in frame.columns:
                columns[name] = compact(frame.drop_in_place(name).fill_null(default).to_numpy())
            else:
                value = fixed.get(name)
                columns[name] = constant(np.array(default if value is None else value, np.int64), length)
        if (blob := self.blob) is None:
            return columns
        if not length or blob not in frame.columns:
            text = fixed.get(blob)
            return columns | {blob: np.full(length, 0 if text else -1)}, [text] if text else []
        texts = frame.select(blob)
        uniques = texts.unique().filter(pl.col(blob).bin.size() > 0).with_row_index("position")
        found = texts.join(uniques, on=blob, how="left", maintain_order="left")["position"]
        columns[blob] = found.cast(pl.Int64).fill_null(-1).to_numpy()
        return columns, uniques[blob].to_list()


def _literal(value: int | bytes | None) -> str:
    return "NULL" if value is None else f"x'{value.hex()}'" if isinstance(value, bytes) else str(value)


def _fixed_in(frame: pl.DataFrame, rows: range) -> _Fixed:
    """The columns with one value. There are none if ids are missing, since a count then proves nothing."""
    if frame.height != rows.stop - rows.start:
        return {}
    return {column.name: column[0] for column in frame if column.eq_missing(column.head(1)).all()}


class Scan:
    def __init__(
        self, query: Query, ids: range | None, pool: ThreadPoolExecutor, check: Future[None]
    ) -> None:
        """`ids` spans the table's row ids, if it has any. `check` fails if the table must not be read."""
        self._query, self._ids, self._pool, self._check = query, ids, pool, check
        self._fixed: _Fixed = {}

    def result(self) -> Any:
        """The whole table at once."""
        self._check.result()
        return self._query.arrays(self._query.frame(None, {}), {})

    def _piece(self, rows: range) -> Any:
        """Columns that have had one value so far are only checked. If a row fails that, all are read."""
        query, fixed = self._query, self._fixed
        if fixed and (frame := query.frame(rows, fixed)).height == rows.stop - rows.start:
            return query.arrays(frame, fixed)
        frame = query.frame(rows, {})
        if fixed:
            self._fixed = dict(self._fixed.items() & _fixed_in(frame, rows).items())
        return query.arrays(frame, {})

    def __iter__(self) -> Iterator[Any]:
        """The table in pieces. The next few are read while the caller works on one."""
        self._check.result()
        ids = self._ids
        if ids is None or ids.stop - ids.start <= PIECE_ROWS:
            yield self.result()
            return
        middle, step = (ids.start + ids.stop) // 2, max(PIECE_ROWS, (ids.stop - ids.start) // MAX_PIECES)
        sample = range(middle, min(middle + SAMPLE_ROWS, ids.stop))
        self._fixed = _fixed_in(self._query.frame(sample, {}), sample)
        started: deque[Future[Any]] = deque()
        for first in range(ids.start, ids.stop, step):
            started.append(self._pool.submit(self._piece, range(first, min(first + step, ids.stop))))
            if len(started) > THREADS:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
