"""Collect what a reader finds, link it by correlation id, and finish it as a Trace."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from gpuwhy.model.arrays import Ints, factorize, is_constant, no_ints, pick
from gpuwhy.model.canonical import KINDS, Columns, ordered
from gpuwhy.model.errors import MalformedError
from gpuwhy.model.table import Table, column, joined, reference
from gpuwhy.model.trace import (
    MAX_DISTANCE_NS,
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
    Ranges,
    Samples,
    Stream,
    Tasks,
    Thread,
    Trace,
    Work,
)
from gpuwhy.model.units import counted

_IDS = "correlation"
MAX_LANES = 1_000_000  # threads plus streams


@dataclass(frozen=True, eq=False)
class Scopes(Table):
    """The stream and event of a synchronize, an event wait or an event record."""

    correlation: Ints = column(np.int64)
    stream: Ints = reference("streams")
    event: Ints = column(np.int64, -1)
    record_correlation: Ints = column(np.int64, -1)


class Assembler:
    def __init__(self) -> None:
        self._names: dict[str, int] = {}
        self._threads: dict[tuple[int, int], int] = {}
        self._streams: dict[tuple[int, int, int, int], int] = {}
        self._calls: list[tuple[Calls, Ints]] = []
        self._work: list[tuple[Work, Ints]] = []
        self.ranges: list[Ranges] = []
        self.os_calls: list[OsCalls] = []
        self.overheads: list[Overheads] = []
        self.tasks: list[Tasks] = []
        self.samples: list[Samples] = []
        self.counters: list[Counters] = []
        self.off_cpu: list[OffCpu] = []
        self.handoffs: list[Handoffs] = []
        self.passes: list[Passes] = []
        self.lines: list[Lines] = []
        self.allocations: list[Allocations] = []
        self.waits: list[Scopes] = []
        self.records: list[Scopes] = []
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
        self.damaged = 0

    def name(self, text: str) -> int:
        return self._names.setdefault(text, len(self._names))

    def names(self, keys: Ints, text_of: Callable[[int], str | None]) -> Ints:
        """Interned names for integer keys; `text_of` runs once for each distinct key."""
        uniques, positions = factorize(keys)
        texts = (text_of(key) for key in uniques.tolist())
        return np.array([-1 if text is None else self.name(text) for text in texts], np.int32)[positions]

    def threads(self, pid: Ints, tid: Ints) -> Ints:
        return self._lanes(self._threads, pid, tid)

    def streams(self, pid: Ints, device: Ints, context: Ints, stream: Ints) -> Ints:
        return self._lanes(self._streams, pid, device, context, stream)

    def _lanes(self, known: dict[Any, int], *columns: Ints) -> Ints:
        if not len(columns[0]):
            return no_ints()
        combined = np.zeros(len(columns[0]), np.int64)
        for values in columns:
            if not is_constant(values) and values.min() != values.max():
                uniques, positions = factorize(values)
                combined = factorize(combined * len(uniques) + positions)[1] if combined.any() else positions
        if not combined.any():
            key = tuple(int(values[0]) for values in columns)
            return np.broadcast_to(np.int32(known.setdefault(key, len(known))), len(combined))
        examples = np.zeros(int(combined.max()) + 1, np.int64)
        examples[combined] = np.arange(len(combined))
        if len(examples) + len(self._threads) + len(self._streams) > MAX_LANES:
            raise MalformedError(f"it has more than {MAX_LANES:,} threads and streams")
        keys = zip(*(values[examples].tolist() for values in columns), strict=True)
        return np.array([known.setdefault(key, len(known)) for key in keys], np.int32)[combined]

    def add_calls(self, calls: Calls, correlation: Ints) -> None:
        self._calls.append((calls, correlation))

    def add_work(self, work: Work, correlation: Ints) -> None:
        self._work.append((work, correlation))

    def finish(self, *, rebase: bool) -> Trace:
        """The Trace. With `rebase`, time 0 becomes the first event."""
        trace = self._lists()
        thread_process = np.array([thread.process for thread in trace.threads], np.int64)
        stream_process = np.array([stream.process for stream in trace.streams], np.int64)
        middle = self._typical_time()
        tables = {
            name: self._sound(name, [(p, no_ints()) for p in _drained(getattr(self, name))], middle)
            for name in TABLES
            if name not in ("calls", "work")
        }
        calls = tables["calls"] = self._sound("calls", _drained(self._calls), middle)
        work = tables["work"] = self._sound("work", _drained(self._work), middle)
        linker = _Linker(
            calls["start"], thread_process[calls["thread"]], calls.pop(_IDS, no_ints()), stream_process
        )
        work["call"] = linker.find(work["stream"], work.pop(_IDS, no_ints()), work["start"])
        calls["stream"], calls["record"] = linker.scopes(
            Scopes.concat(self.waits), Scopes.concat(self.records)
        )
        del linker
        if self.damaged:
            text = f"Left out {counted(self.damaged, 'record')} with missing or impossible values."
            self.notices.append(Notice("damaged-records", text))
        starts = [
            int(tables[name]["start"].min())
            for name in ("calls", "work", "ranges")
            if len(tables[name]["start"])
        ]
        first = min(starts) if rebase and starts else 0
        for table in tables.values():
            for key in {"start", "end"} & table.keys() if first else ():
                table[key] = table[key] - first
        epoch_ns = None if trace.epoch_ns is None else trace.epoch_ns + first
        return ordered(replace(trace, notices=self.notices, epoch_ns=epoch_ns), tables)

    def _lists(self) -> Trace:
        pids = sorted({key[0] for key in (*self._threads, *self._streams)})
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
        )

    def _typical_time(self) -> int:
        tables: list[Table] = [table for table, _ in (*self._calls, *self._work)]
        tables += [*self.ranges, *self.os_calls, *self.off_cpu, *self.handoffs, *self.samples, *self.lines]
        step = max(sum(map(len, tables)) // 1001, 1)
        sample = np.sort(np.concatenate([no_ints(), *(table.start[::step] for table in tables)]))
        return int(np.clip(sample[len(sample) // 2], -(2**62), 2**62)) if len(sample) else 0

    def _sound(self, name: str, parts: list[tuple[Any, Ints]], middle: int) -> Columns:
        """The parts as one table, less the rows whose times cannot be true. They are freed as it grows."""
        pieces = []
        while parts:
            table, ids = parts.pop()
            end = getattr(table, "end", table.start)
            keep = (
                (table.start >= middle - MAX_DISTANCE_NS)
                & (end >= table.start)
                & (end <= middle + MAX_DISTANCE_NS)
            )
            self.damaged += len(keep) - int(np.count_nonzero(keep))
            if keep.any():
                pieces.append(
                    table.take(keep).columns()
                    | ({_IDS: ids if keep.all() else ids[keep]} if len(ids) else {})
                )
        pieces = pieces[::-1] or [KINDS[name]().columns()]
        return {key: joined([piece.pop(key) for piece in pieces]) for key in list(pieces[0])}


def _drained(items: list[Any]) -> list[Any]:
    taken = items.copy()
    items.clear()
    return taken


def _latest_before(keys: Ints, times: Ints, wanted: Ints, at: Ints) -> Ints:
    """For each wanted key, the row with that key that began last before `at`, or -1."""
    rows = pl.DataFrame({"key": keys, "time": times}).with_row_index("row").sort("time")
    asked = pl.DataFrame({"key": wanted, "time": at}).with_row_index("asked").sort("time")
    found = asked.join_asof(rows, on="time", by="key", check_sortedness=False).sort("asked")
    return found["row"].cast(pl.Int64).fill_null(-1).to_numpy()


class _Linker:
    """Finds calls by correlation id. Ids belong to a process, and can repeat within one."""

    def __init__(self, start: Ints, process: Ints, correlation: Ints, stream_process: Ints) -> None:
        self.start, self.process, self.stream_process = start, process, stream_process
        self.keys = self._key(process, correlation)
        self.order = np.argsort(self.keys, kind="stable").astype(np.int32)
        self.sorted_keys = np.append(self.keys[self.order], [2**62, 2**62])

    @staticmethod
    def _key(process: Ints, correlation: Ints) -> Ints:
        return process << 40 | correlation & (2**40 - 1)

    def find(self, stream: Ints, correlation: Ints, at: Ints) -> Ints:
        wanted = self._key(self.stream_process[stream], correlation)
        low = np.searchsorted(self.sorted_keys, wanted)
        matched = (self.sorted_keys[low] == wanted) & (correlation > 0)
        found = pick(self.order, np.where(matched, low, -1))
        repeated = np.flatnonzero(matched & (self.sorted_keys[low + 1] == wanted))
        if len(repeated):
            # Work that precedes every call with its id ran on a skewed clock, and is the first one's.
            start = self.start.copy()
            by_time = np.lexsort([start, self.keys])
            start[by_time[np.append(True, np.diff(self.keys[by_time]) != 0)]] = -(2**62)
            found[repeated] = _latest_before(self.keys, start, wanted[repeated], at[repeated])
        return found

    def scopes(self, waits: Scopes, records: Scopes) -> tuple[Ints, Ints]:
        """For each call, the stream and the event record that it refers to."""
        if not (len(waits) or len(records)):
            return (np.broadcast_to(np.int32(-1), len(self.start)),) * 2
        stream, record = (
            np.full(len(self.start) + 1, -1, np.int32) for _ in range(2)
        )  # the last takes the unlinked
        waiter = self.find(waits.stream, waits.correlation, waits.start)
        recorder = self.find(records.stream, records.correlation, records.start)
        stream[waiter], stream[recorder] = waits.stream, records.stream
        record[waiter] = self.find(waits.stream, waits.record_correlation, waits.start)
        asks = (waiter >= 0) & (waits.event >= 0) & (waits.record_correlation <= 0)
        offers = (recorder >= 0) & (records.event >= 0)
        if asks.any() and offers.any():
            waiter, recorder = waiter[asks], recorder[offers]
            offered = self._key(self.process[recorder], records.event[offers])
            asked = self._key(self.process[waiter], waits.event[asks])
            record[waiter] = pick(
                recorder, _latest_before(offered, self.start[recorder], asked, self.start[waiter])
            )
        return stream[:-1], record[:-1]


def lookup(keys: Ints, pairs: Iterable[tuple[int, int]], default: int) -> Ints:
    """Each key's value in a small mapping."""
    mapping = dict(pairs)
    uniques, positions = factorize(keys)
    return np.array([mapping.get(key, default) for key in uniques.tolist()], np.int64)[positions]
