"""Link GPU work and waits to their calls, by correlation id."""

from dataclasses import dataclass

import numpy as np

from gpuwhy.model.arrays import Ints, is_sorted, no_ints, pick, searchsorted
from gpuwhy.model.canonical import Columns, ordered
from gpuwhy.model.table import Table, column, reference
from gpuwhy.model.trace import Trace
from gpuwhy.store.blocks import IDS


@dataclass(frozen=True, eq=False)
class Scopes(Table):
    """The stream and event of a synchronize, an event wait or an event record."""

    correlation: Ints = column(np.int64)
    stream: Ints = reference("streams")
    event: Ints = column(np.int64, -1)
    record_correlation: Ints = column(np.int64, -1)


def _latest_before(keys: Ints, times: Ints, wanted: Ints, at: Ints) -> Ints:
    """For each wanted key, the row with that key that began last before `at`, or -1."""
    # In order of key and time, with each row ahead of the questions of its own time.
    order = np.lexsort([np.append(times, at), np.append(keys, wanted)])
    is_row = order < len(keys)
    latest = pick(order, np.maximum.accumulate(np.where(is_row, np.arange(len(order)), -1)))
    found = np.empty(len(wanted), np.int64)
    found[order[~is_row] - len(keys)] = latest[~is_row]
    return np.where(pick(keys, found) == wanted, found, -1)


class _Linker:
    """Finds calls by correlation id. Ids belong to a process, and can repeat within one."""

    def __init__(self, calls: Columns, correlation: Ints, lists: Trace) -> None:
        self.start, self._thread = calls["start"], calls["thread"]
        self._thread_process = np.array([thread.process for thread in lists.threads], np.int64)
        self._stream_process = np.array([stream.process for stream in lists.streams], np.int64)
        self.keys = self._key(self._thread_process, self._thread, correlation)
        self.order = None if is_sorted(self.keys) else np.argsort(self.keys, kind="stable")
        self.sorted_keys = self.keys if self.order is None else self.keys.take(self.order)

    @staticmethod
    def _key(process_of_lane: Ints, lane: Ints, number: Ints) -> Ints:
        keys = number & (2**40 - 1)
        return keys | (process_of_lane << 40).take(lane) if process_of_lane.any() else keys

    def find(self, stream: Ints, correlation: Ints, at: Ints) -> Ints:
        if not (len(self.keys) and (correlation > 0).any()):
            return np.full(len(correlation), -1)
        wanted = self._key(self._stream_process, stream, correlation)
        low = searchsorted(self.sorted_keys, wanted)
        matched = (self.sorted_keys.take(low, mode="clip") == wanted) & (correlation > 0)
        found = np.where(matched, low if self.order is None else self.order.take(low, mode="clip"), -1)
        repeats = np.append(self.sorted_keys[1:] == self.sorted_keys[:-1], False)
        if repeats.any() and len(repeated := np.flatnonzero(matched & repeats.take(low, mode="clip"))):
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
            offered = self._key(self._thread_process, self._thread[recorder], records.event[offers])
            asked = self._key(self._thread_process, self._thread[waiter], waits.event[asks])
            record[waiter] = pick(
                recorder, _latest_before(offered, self.start[recorder], asked, self.start[waiter])
            )
        return stream[:-1], record[:-1]


def linked(lists: Trace, tables: dict[str, Columns], waits: Scopes, records: Scopes, origin_ns: int) -> Trace:
    """The Trace of these tables, which are used up, with time 0 at `origin_ns`."""
    calls, work = tables["calls"], tables["work"]
    linker = _Linker(calls, calls.pop(IDS, no_ints()), lists)
    work["call"] = linker.find(work["stream"], work.pop(IDS, no_ints()), work["start"])
    calls["stream"], calls["record"] = linker.scopes(waits, records)
    del linker
    for table in tables.values():
        for key in {"start", "end"} & table.keys() if origin_ns else ():
            table[key] = table[key] - origin_ns
    return ordered(lists, tables)
