"""Read the columns of an SQLite table into arrays, in pieces."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Any, TypeAlias

import numpy as np
from msgspec import Struct

from gpuwhy.model.arrays import Ints, compact, constant, no_ints, pick
from gpuwhy.model.errors import MalformedError
from gpuwhy.model.records import replace
from gpuwhy.readers.plumbing.pages import Layout, NotPlainError, Pages, Texts

PIECE_BYTES = 4 << 20
PIECE_ROWS = 1 << 16  # where SQLite reads the whole table
SAMPLED_PAGES = 32

Columns: TypeAlias = dict[str, Ints]
_Found: TypeAlias = tuple[Columns, Texts]  # the columns that the table has


class Scan(Struct, frozen=True):
    """Its result, and each of its pieces, is Columns. With `text`, that column holds positions in a list of bytes,
    or -1, and the result is the pair of both.
    """

    connect: Callable[[], sqlite3.Connection]
    pages: Pages
    table: str
    present: set[str]
    defaults: dict[str, int]  # of each column, for NULL or if the table lacks it
    text: str | None
    leaves: Ints
    layout: Layout | None  # None if only SQLite can read the table

    def _queried(self, where: str, most: int) -> Iterator[_Found]:
        names = [name for name in self.defaults if name in self.present]
        chosen = [f'coalesce(CAST("{name}" AS INTEGER), {self.defaults[name]})' for name in names]
        chosen.append(f"CAST(coalesce(\"{self.text}\", '') AS BLOB)" if self.text in self.present else "x''")
        with closing(self.connect()) as connection:
            cursor = connection.execute(
                f'SELECT {", ".join(chosen)} FROM "{self.table}" NOT INDEXED WHERE {where}'
            )
            while rows := cursor.fetchmany(most):
                *numbers, texts = zip(*rows, strict=True)
                columns = {name: np.array(each, np.int64) for name, each in zip(names, numbers, strict=True)}
                known = [each for each in dict.fromkeys(texts) if each]
                positions = {b"": -1} | {text: at for at, text in enumerate(known)}
                yield columns, (np.array([positions[each] for each in texts]), known)

    def _decoded(self, leaves: Ints, layout: Layout) -> _Found:
        rows = self.pages.rows(leaves)
        with suppress(NotPlainError):
            return rows.columns(layout)
        first, last = rows.row_ids
        found = next(self._queried(f"_rowid_ BETWEEN {first} AND {last}", len(rows) + 1), None)
        if found is None or len(found[1][0]) != len(rows):
            raise MalformedError(f"the rows of its table {self.table} are out of order")
        return found

    def _steps(self) -> list[Ints]:
        step = max(PIECE_BYTES // self.pages.page_bytes, 1)
        return [self.leaves[first : first + step] for first in range(0, len(self.leaves), step)]

    @property
    def estimated_rows(self) -> int:
        """Of those that its parts hold."""
        if not self.layout:
            return 0
        sample = self.leaves[:: max(len(self.leaves) // SAMPLED_PAGES, 1)]
        return len(self.pages.rows(sample)) * len(self.leaves) // len(sample)

    def parts(self) -> list["Scan"]:
        """One for each piece, or the whole if only SQLite can read it."""
        return [replace(self, leaves=each) for each in self._steps()] if self.layout else [self]

    def _pieces(self) -> Iterator[_Found]:
        if self.layout:
            yield from (self._decoded(each, self.layout) for each in self._steps())
        elif self.present:
            self.pages.check(self.leaves)
            yield from self._queried("1", PIECE_ROWS)

    def _completed(self, found: Columns, texts: Texts) -> Any:
        positions, known = texts
        columns = {
            name: compact(found[name])
            if name in found
            else constant(np.array(default, np.int64), len(positions))
            for name, default in self.defaults.items()
        }
        return columns if self.text is None else (columns | {self.text: positions}, known)

    def __iter__(self) -> Iterator[Any]:
        return (self._completed(*each) for each in self._pieces())

    def result(self) -> Any:
        """The whole table at once."""
        parts = {name: [no_ints()] for name in self.defaults if name in self.present}
        positions, known = [no_ints()], dict[bytes, int]()
        for columns, (own, texts) in self._pieces():
            positions.append(
                pick(np.array([known.setdefault(each, len(known)) for each in texts], np.int64), own)
            )
            for name, values in columns.items():
                parts[name].append(values)
        whole = {name: np.concatenate(parts.pop(name)) for name in list(parts)}
        return self._completed(whole, (np.concatenate(positions), list(known)))
