"""A large capture's rows on disk, in blocks that can be read alone. It is part of the cache, and no stored format."""

import errno
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable
from contextlib import suppress
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from gpuwhy.files import scratch_parent
from gpuwhy.model.arrays import (
    FOREVER,
    NEVER,
    Ints,
    compact,
    constant,
    is_constant,
    order_by,
    selector,
    taken,
)
from gpuwhy.model.canonical import Columns
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.records import replace
from gpuwhy.model.table import renumbered
from gpuwhy.model.trace import Trace
from gpuwhy.store import entries, trace_file

IDS = "correlation"
DEFAULT_MAX_EVENTS = 6_000_000
SPOOLED_IN_MAX = 3  # from a third as many events on, pieces are tried, for their speed
BLOCKS_IN_MAX = 192
MIN_BLOCK_ROWS = 32
MARKS_IN_BLOCK = 8
_LENGTH_BYTES = 8
_TIMES = ("start", "end")


def max_events() -> int:
    """The most that are analysed at once."""
    given = os.environ.get("GPUWHY_MAX_EVENTS") or DEFAULT_MAX_EVENTS
    try:
        return max(round(float(given)), 1000)
    except (ValueError, OverflowError) as error:
        raise GpuwhyError(
            f"GPUWHY_MAX_EVENTS is {given!r}. Set it to a number of events, or unset it."
        ) from error


class _Packed(msgspec.Struct, array_like=True):
    """A column of a block. Integers are kept as their distance from the least, in as few bytes as that takes."""

    name: str
    dtype: str
    stored_as: str
    least: int


def _packed(name: str, values: NDArray[Any]) -> tuple[_Packed, NDArray[Any]]:
    if values.dtype.kind != "i":
        return _Packed(name, values.dtype.str, values.dtype.str, 0), np.ascontiguousarray(values)
    least = int(values.min())
    stored = np.empty(len(values), np.min_scalar_type(int(values.max()) - least))
    np.subtract(values, least, out=stored, casting="unsafe")
    return _Packed(name, values.dtype.str, stored.dtype.str, least), stored


class Block(msgspec.Struct, array_like=True):
    """Rows of one table and one process, in order of start."""

    table: str
    pid: int
    rows: int
    offset: int
    size: int
    constants: dict[str, Any]  # the columns with one value, which are not written
    columns: list[_Packed]  # the others, as they follow each other
    marks: list[int]  # the starts of evenly spaced rows, from the first
    last_start: int
    end: int
    ids: tuple[int, int]  # the lowest and the highest correlation id
    stream_ns: dict[int, int]  # of GPU work, by stream
    moved: dict[
        str, int
    ] = {}  # the columns that still count in a helper's list, each with its entry in `moves`

    @property
    def start(self) -> int:
        return self.marks[0]

    def shifted(self, by_ns: int) -> "Block":
        """The same stored rows, read as that much later."""
        return replace(
            self,
            constants={
                name: value + by_ns if name in _TIMES else value for name, value in self.constants.items()
            },
            columns=[
                replace(each, least=each.least + by_ns) if each.name in _TIMES else each
                for each in self.columns
            ],
            marks=[each + by_ns for each in self.marks],
            last_start=self.last_start + by_ns,
            end=self.end + by_ns,
        )


class Move(msgspec.Struct, array_like=True):
    """Where the entries of a helper's list are in the capture's. Those before `first` are in place."""

    first: int
    positions: list[int]

    def applied_to(self, values: Ints) -> Ints:
        return renumbered(values, np.append(np.arange(self.first), self.positions).astype(np.int32))


class Index(msgspec.Struct):
    blocks: list[Block] = []
    origin_ns: int = 0  # the stored time that is time 0
    extent: tuple[int, int] = (int(FOREVER), int(NEVER))  # of the CPU's events, in stored times
    head: bytes = b""
    moves: list[Move] = []

    def extend_over(self, extents: Iterable[tuple[int, int]]) -> None:
        starts, ends = zip(self.extent, *extents, strict=True)
        self.extent = min(starts), max(ends)


def _discard(file: IO[bytes]) -> None:
    file.close()
    Path(file.name).unlink(missing_ok=True)


class BlockFile:
    def __init__(self, max_events: int, file: IO[bytes] | None = None, index: Index | None = None) -> None:
        """Without a file it is empty, and makes none until rows are added."""
        self.max_events = max_events
        self.index = index or Index()
        self.spooled_from = max_events // SPOOLED_IN_MAX
        self.block_rows = max(max_events // BLOCKS_IN_MAX, MIN_BLOCK_ROWS)
        self._given, self._lock = file, threading.Lock()

    @cached_property
    def _file(self) -> IO[bytes]:
        if self._given:
            weakref.finalize(self, self._given.close)
            return self._given
        file = tempfile.NamedTemporaryFile(suffix=".part", dir=scratch_parent(), delete=False)  # noqa: SIM115
        weakref.finalize(self, _discard, file)
        return file

    def helpers(self) -> "Callable[[], BlockFile]":
        """Makes BlockFiles with an index of their own, which write to this file, also from a forked process."""
        _ = self._file

        def helper() -> BlockFile:
            made = copy(self)
            made.index = Index()
            return made

        return helper

    def _append(self, raw: bytes) -> int:
        """Returns where it went. One write is not mixed with those of other processes."""
        with self._lock, open(self._file.name, "ab", buffering=0) as file:  # noqa: PTH123
            if file.write(raw) != len(raw):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return file.tell() - len(raw)

    def add(self, table: str, pid: int, columns: Columns) -> None:
        start = columns["start"]
        if (start[1:] < start[:-1]).any():
            order = order_by(start)
            columns = {name: taken(values, order) for name, values in columns.items()}
        for at in range(0, len(start), self.block_rows):
            self._add(
                table, pid, {name: values[at : at + self.block_rows] for name, values in columns.items()}
            )

    def _add(self, table: str, pid: int, columns: Columns) -> None:
        start, end = columns["start"], columns["end" if "end" in columns else "start"]
        constants = {
            name: values[0].item() for name, values in columns.items() if is_constant(compact(values))
        }
        packed = [_packed(name, values) for name, values in columns.items() if name not in constants]
        ids = columns[IDS][selector(columns[IDS] > 0)] if IDS in columns else start[:0]
        streams = np.flatnonzero(np.bincount(columns["stream"])) if table == "work" else start[:0]
        busy = np.bincount(columns["stream"], end - start) if len(streams) else start[:0]
        raw = b"".join(stored.data for _, stored in packed)
        self.index.blocks.append(
            Block(
                table=table,
                pid=pid,
                rows=len(start),
                offset=self._append(raw),
                size=len(raw),
                constants=constants,
                columns=[column for column, _ in packed],
                marks=start[:: max(self.block_rows // MARKS_IN_BLOCK, 1)].tolist(),
                last_start=int(start[-1]),
                end=int(end.max()),
                ids=(int(ids.min()), int(ids.max())) if len(ids) else (0, -1),
                stream_ns={stream: int(busy[stream]) for stream in streams.tolist()},
            )
        )

    def adopt(self, found: Index, moves: dict[str, Move], targets: Callable[[str], dict[str, str]]) -> None:
        """A helper's blocks. `moves` is by list, and `targets` says which list each column of a table refers to."""
        entry = {target: at for at, target in enumerate(moves, len(self.index.moves))}
        self.index.moves += moves.values()
        for block in found.blocks:
            block.moved = {
                name: entry[target] for name, target in targets(block.table).items() if target in entry
            }
            if "streams" in moves:
                streams = moves["streams"].applied_to(np.array(list(block.stream_ns), np.int32))
                block.stream_ns = dict(zip(streams.tolist(), block.stream_ns.values(), strict=True))
        self.index.blocks += found.blocks
        self.index.extend_over([found.extent])

    def _bytes(self, offset: int, size: int) -> bytes:
        if hasattr(os, "pread"):  # forked workers share the file's position
            return os.pread(self._file.fileno(), size, offset)
        with self._lock:
            self._file.seek(offset)
            return self._file.read(size)

    def read(self, block: Block) -> Columns:
        raw, offset, found = self._bytes(block.offset, block.size), 0, Columns()
        for column in block.columns:
            stored = np.frombuffer(raw, column.stored_as, block.rows, offset)
            found[column.name] = values = stored.astype(column.dtype)
            if column.least:
                values += column.least
            offset += stored.nbytes
        found |= {name: constant(np.array(value), block.rows) for name, value in block.constants.items()}
        return found | {
            name: self.index.moves[at].applied_to(found[name]) for name, at in block.moved.items()
        }

    def keep(self, key: str, head: Trace) -> None:
        """`head` has the lists that the rows refer to. The file itself becomes the entry, so nothing is copied."""
        path = Path(self._file.name)
        lists = msgspec.json.encode(trace_file.lists_of(head))
        index = msgspec.msgpack.encode(replace(self.index, head=lists))
        with suppress(OSError):
            if entries.has_room(path.stat().st_size):
                self._append(index + len(index).to_bytes(_LENGTH_BYTES))
                self._append(entries.seal_of(path))
                os.link(path, entry := entries.entry("blocks", key))
                entries.trim(entry)


def stored(key: str, max_events: int) -> tuple[BlockFile, Trace] | None:
    """What `keep` wrote. The file stays open, so another process may drop it from the cache meanwhile."""
    path = entries.entry("blocks", key)
    try:
        if not entries.is_sound(path):
            return None
        file = path.open("rb")
    except OSError:
        return None
    file.seek(-entries.SEAL_BYTES - _LENGTH_BYTES, os.SEEK_END)
    size = int.from_bytes(file.read(_LENGTH_BYTES))
    file.seek(-size - _LENGTH_BYTES, os.SEEK_CUR)
    index = msgspec.msgpack.decode(file.read(size), type=Index)
    return BlockFile(max_events, file, index), Trace(**trace_file.decoded_lists(index.head))
