"""Collect what a reader finds, and finish it as a Trace."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpuwhy.model.arrays import (
    FOREVER,
    NEVER,
    Ints,
    compact,
    constant,
    factorize,
    groups,
    is_constant,
    no_ints,
    taken,
)
from gpuwhy.model.canonical import KINDS, Columns
from gpuwhy.model.errors import MalformedError
from gpuwhy.model.grouping import Groups
from gpuwhy.model.records import replace
from gpuwhy.model.table import Table
from gpuwhy.model.trace import (
    TABLES,
    Allocations,
    Calls,
    Counters,
    Device,
    Handoffs,
    Lines,
    Notice,
    OffCpu,
    OsCalls,
    Overheads,
    Passes,
    Process,
    RangeKind,
    Ranges,
    Requests,
    Samples,
    Stream,
    Tasks,
    Thread,
    Trace,
    Work,
)
from gpuwhy.model.units import counted
from gpuwhy.readers.plumbing.linking import Scopes, linked
from gpuwhy.readers.plumbing.plausible import plausible_rows, typical_time
from gpuwhy.store.blocks import IDS, BlockFile, Index, Move

Part = TypeVar("Part", bound=Table)
Key = TypeVar("Key")
SCOPES = ("waits", "records")
SPILLED_BLOCKS = 4
MAX_LANES = 1_000_000  # threads plus streams


class _Parts(list[Part]):
    """Tells the assembler how many rows it is given."""

    def __init__(self, count: Callable[[int], None]) -> None:
        self._count = count

    def append(self, part: Part) -> None:
        super().append(part)
        self._count(len(part))


class _Interned(dict[Key, int]):
    """Each key's position, in the order in which they were first looked up. The `known` ones come first."""

    def __init__(self, known: dict[Key, int] | None = None) -> None:
        self._known = known or {}

    def __missing__(self, key: Key) -> int:
        if key in self._known:
            return self._known[key]
        return self.setdefault(key, len(self._known) + len(self))

    @property
    def added(self) -> tuple[int, list[Key]]:
        """The first position after the known keys, and the keys from there on."""
        return len(self._known), list(self)

    @property
    def keys_in_order(self) -> list[Key]:
        return [*self._known, *self]


class Assembled(NamedTuple):
    """What a helper found."""

    blocks: Index
    added: dict[str, tuple[int, list[Any]]]  # to each list
    first_ns: int
    damaged: int


class Assembler:
    def __init__(self, spool: BlockFile | None = None) -> None:
        """With a `spool`, the rows go there once they are many."""
        self._spool, self._held, self._first = spool, 0, int(FOREVER)
        self._middle: int | None = None
        self._names = _Interned[str]()
        self._threads = _Interned[tuple[int, int]]()
        self._streams = _Interned[tuple[int, int, int, int]]()
        self._calls: list[tuple[Calls, Ints]] = []
        self._work: list[tuple[Work, Ints]] = []
        self.ranges: list[Ranges] = _Parts(self._count)
        self.os_calls: list[OsCalls] = _Parts(self._count)
        self.overheads: list[Overheads] = _Parts(self._count)
        self.tasks: list[Tasks] = _Parts(self._count)
        self.samples: list[Samples] = _Parts(self._count)
        self.counters: list[Counters] = _Parts(self._count)
        self.off_cpu: list[OffCpu] = _Parts(self._count)
        self.handoffs: list[Handoffs] = []
        self.requests: list[Requests] = []
        self.passes: list[Passes] = []
        self.lines: list[Lines] = _Parts(self._count)
        self.allocations: list[Allocations] = _Parts(self._count)
        self.waits: list[Scopes] = _Parts(self._count)
        self.records: list[Scopes] = _Parts(self._count)
        self.notices: list[Notice] = []
        self.devices: dict[int, Device] = {}
        self.device_ids: dict[tuple[int, int], int] = {}  # (pid, that process's device number) to device id
        self.processes: dict[int, Process] = {}
        self.thread_names: dict[tuple[int, int], str] = {}
        self.task_threads: dict[
            tuple[int, int], int
        ] = {}  # by (pid, task), the id of the thread that runs it
        self.stream_kinds: dict[tuple[int, int], int] = {}  # by (pid, stream id)
        self.epoch_ns: int | None = None
        self.simulated = False
        self.collected_metrics = False
        self.records_gradients = False
        self.damaged = 0

    def name(self, text: str) -> int:
        return self._names[text]

    def names(self, keys: Ints, text_of: Callable[[int], str | None]) -> Ints:
        """Interned names for integer keys; `text_of` runs once for each distinct key."""
        uniques, positions = factorize(keys)
        texts = (text_of(key) for key in uniques.tolist())
        return np.array([-1 if text is None else self.name(text) for text in texts], np.int32).take(positions)

    def threads(self, pid: Ints, tid: Ints) -> Ints:
        return self._lanes(self._threads, pid, tid)

    def streams(self, pid: Ints, device: Ints, context: Ints, stream: Ints) -> Ints:
        return self._lanes(self._streams, pid, device, context, stream)

    def _lanes(self, known: _Interned[Any], *columns: Ints) -> Ints:
        if not len(columns[0]):
            return no_ints()
        if all(map(is_constant, map(compact, columns))):
            return constant(
                np.array(known[tuple(int(each[0]) for each in columns)], np.int32), len(columns[0])
            )
        lanes = Groups(*columns)
        self._check_room(len(lanes))
        keys = zip(*(lanes.shared(values).tolist() for values in columns), strict=True)
        return np.array([known[key] for key in keys], np.int32).take(lanes.of_row)

    def _check_room(self, lanes: int) -> None:
        if lanes + len(self._threads) + len(self._streams) > MAX_LANES:
            raise MalformedError(f"it has more than {MAX_LANES:,} threads and streams")

    @property
    def pids(self) -> set[int]:
        return {key[0] for key in (*self._threads, *self._streams)}

    def add_calls(self, calls: Calls, correlation: Ints) -> None:
        self._calls.append((calls, correlation))
        self._count(len(calls))

    def add_work(self, work: Work, correlation: Ints) -> None:
        self._work.append((work, correlation))
        self._count(len(work))

    def _count(self, rows: int) -> None:
        self._held += rows
        if (spool := self._spool) and self._held >= (
            SPILLED_BLOCKS * spool.block_rows if self.is_spooled else spool.spooled_from
        ):
            self._spill(spool)

    @property
    def is_spooled(self) -> bool:
        return bool(self._spool and self._spool.index.blocks)

    def would_spool(self, rows: float) -> bool:
        return bool(self._spool and (self.is_spooled or self._held + rows >= self._spool.spooled_from))

    def helpers(self) -> Callable[[], "Assembler"]:
        """Makes Assemblers for other rows of this long capture. They know the lists as they are by now."""
        assert self._spool
        self._spill(self._spool)
        spool, middle = self._spool.helpers(), self._middle
        known = [dict(each) for each in self._interned.values()]

        def helper() -> Assembler:
            made = Assembler(spool())
            made._middle, (made._names, made._threads, made._streams) = middle, map(_Interned, known)
            return made

        return helper

    @property
    def _interned(self) -> dict[str, _Interned[Any]]:
        return {"names": self._names, "threads": self._threads, "streams": self._streams}

    def assembled(self) -> Assembled:
        assert self._spool
        self._spill(self._spool)
        added = {target: each.added for target, each in self._interned.items()}
        return Assembled(self._spool.index, added, self._first, self.damaged)

    def adopt(self, found: Assembled) -> None:
        assert self._spool
        moves = {
            target: Move(first, [self._interned[target][key] for key in keys])
            for target, (first, keys) in found.added.items()
            if keys
        }
        self._check_room(0)
        self._spool.adopt(found.blocks, moves, lambda table: KINDS.get(table, Scopes).targets())
        self._first, self.damaged = min(self._first, found.first_ns), self.damaged + found.damaged

    def _tables(self) -> dict[str, Columns]:
        """Takes all the rows that are held."""
        if self._middle is None:
            self._middle = self._typical_time()
        parts = {"calls": _drained(self._calls), "work": _drained(self._work)}
        parts |= {
            name: [(each, no_ints()) for each in _drained(getattr(self, name))]
            for name in TABLES
            if name not in parts
        }
        tables = {}
        for name in TABLES:
            tables[name], left_out = plausible_rows(name, parts[name], self._middle or 0)
            self.damaged += left_out
        return tables

    def _spill(self, spool: BlockFile) -> None:
        tables, self._held = self._tables(), 0
        spool.index.extend_over(_extents(tables))
        self._first = min(self._first, _first_start(tables))
        tables |= {name: Scopes.concat(_drained(getattr(self, name))).columns() for name in SCOPES}
        for name, columns in tables.items():
            if IDS not in columns:
                spool.add(name, 0, columns)
                continue
            lanes, lane = (
                (self._threads, columns["thread"]) if name == "calls" else (self._streams, columns["stream"])
            )
            pids, process = factorize(np.array([key[0] for key in lanes.keys_in_order], np.int64))
            if len(pids) == 1:
                spool.add(name, int(pids[0]), columns)
                continue
            for at, rows in groups(process[lane]):
                spool.add(name, int(pids[at]), {key: taken(values, rows) for key, values in columns.items()})

    def finish(self, *, rebase: bool) -> Trace:
        """The Trace, or only its lists if the rows were spooled. With `rebase`, time 0 becomes the first event."""
        if self._spool and self.is_spooled:
            self._spill(self._spool)
        lists, tables = self._lists(), self._tables()
        if self.damaged:
            text = f"Left out {counted(self.damaged, 'record')} with missing or impossible values."
            self.notices.append(Notice("damaged-records", text))
        first = min(self._first, _first_start(tables))
        origin_ns = first if rebase and first < FOREVER else 0
        epoch_ns = None if lists.epoch_ns is None else lists.epoch_ns + origin_ns
        lists = replace(lists, notices=self.notices, epoch_ns=epoch_ns)
        if self._spool and self.is_spooled:
            self._spool.index.origin_ns = origin_ns
            return lists
        return linked(lists, tables, Scopes.concat(self.waits), Scopes.concat(self.records), origin_ns)

    def _lists(self) -> Trace:
        pids = sorted(self.pids)
        process = {pid: position for position, pid in enumerate(pids)}
        device_of = {key: self.device_ids.get(key[:2], key[1]) for key in self._streams}
        device = {number: position for position, number in enumerate(sorted(set(device_of.values())))}
        return Trace(
            names=list(self._names),
            processes=[self.processes.get(pid, Process(pid)) for pid in pids],
            threads=[
                Thread(process[key[0]], key[1], self.thread_names.get(key, ""), self.task_threads.get(key))
                for key in self._threads
            ],
            devices=[self.devices.get(number, Device(number)) for number in device],
            streams=[
                Stream(
                    process[key[0]],
                    device[number],
                    key[2],
                    key[3],
                    self.stream_kinds.get((key[0], key[3]), 0),
                )
                for key, number in device_of.items()
            ],
            epoch_ns=self.epoch_ns,
            simulated=self.simulated,
            collected_metrics=self.collected_metrics,
            records_gradients=self.records_gradients,
        )

    def _typical_time(self) -> int | None:
        """Of the program's events. The first rows of a long capture may all be of the other tables."""
        tables: list[Table] = [table for table, _ in (*self._calls, *self._work)]
        tables += [*self.ranges, *self.os_calls, *self.off_cpu, *self.handoffs, *self.samples, *self.lines]
        tables += self.requests
        if not any(map(len, tables)):
            tables = [*self.overheads, *self.tasks, *self.counters, *self.allocations, *self.passes]
        return typical_time(tables)


def _first_start(tables: dict[str, Columns]) -> int:
    return min(int(tables[name]["start"].min(initial=FOREVER)) for name in ("calls", "work", "ranges"))


def _extents(tables: dict[str, Columns]) -> Iterator[tuple[int, int]]:
    """Of the CPU's events that a run's window spans."""
    ranges = tables["ranges"]
    closed = ~ranges["unclosed"] & (ranges["kind"] != RangeKind.MARK)
    for table, rows in ((tables["calls"], True), (ranges, closed)):
        yield (
            int(table["start"].min(initial=FOREVER, where=rows)),
            int(table["end"].max(initial=NEVER, where=rows)),
        )


def _drained(items: list[Any]) -> list[Any]:
    held = items.copy()
    items.clear()
    return held


def lookup(keys: Ints, pairs: Iterable[tuple[int, int]], default: int) -> Ints:
    """Each key's value in a small mapping."""
    mapping = dict(pairs)
    uniques, positions = factorize(keys)
    return np.array([mapping.get(key, default) for key in uniques.tolist()], np.int64)[positions]
