"""Put a Trace into its one canonical order, and merge several Traces into one."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeAlias, TypeVar

import numpy as np
import xxhash

from gpuwhy.model.arrays import Ints, group_order, is_sorted, order_by, taken
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.exits import has_crashed
from gpuwhy.model.facts import joined_engines
from gpuwhy.model.records import replace
from gpuwhy.model.table import Table, renumbered
from gpuwhy.model.trace import TABLES, Content, Counters, Device, Notice, Process, Trace
from gpuwhy.model.units import SECOND, listed

Item = TypeVar("Item")
Columns: TypeAlias = dict[str, Any]
KINDS = {name: type(getattr(Trace(), name)) for name in TABLES}
_ORDER = {  # of the tables that are not in order of thread
    "work": ("start", "call", "end", "stream", "name", "size_bytes"),
    "tasks": ("start", "engine", "end"),
    "allocations": ("start", "size_bytes", "address"),
    "handoffs": ("end", "start", "kind", "thread", "channel"),
    "requests": ("start", "number", "part", "end"),
    "counters": ("start", "name"),
}
HOUR_NS = 3600 * SECOND
# The hours by which the world's clocks are ahead of UTC, in winter or in summer.
ZONES = (*range(-12, 15), -9.5, -3.5, -2.5, 3.5, 4.5, 5.5, 5.75, 6.5, 8.75, 9.5, 10.5, 12.75, 13.75)
LATE_START_NS = 30 * SECOND  # a log may be started this long after its program


def _each_table(trace: Trace, change: Callable[[Table], Table]) -> Trace:
    changed: dict[str, Any] = {name: change(getattr(trace, name)) for name in TABLES}
    return replace(trace, **changed)


def _renumbered(trace: Trace, target: str, positions: Ints) -> Trace:
    if (positions == np.arange(len(positions))).all():
        return trace
    return _each_table(trace, lambda table: table.renumbered(target, positions))


def shifted(trace: Trace, by_ns: int) -> Trace:
    moved = _each_table(trace, lambda table: table.shifted(by_ns))
    return replace(moved, epoch_ns=None if trace.epoch_ns is None else trace.epoch_ns - by_ns)


def _sorted(items: list[Item], key: Callable[[Item], Any]) -> tuple[list[Item], Ints]:
    """The distinct items in order, and where each given item went."""
    by_key = {key(item): item for item in reversed(items)}
    position = {value: index for index, value in enumerate(sorted(by_key))}
    return [by_key[value] for value in position], np.array([position[key(item)] for item in items], np.int64)


def _by_thread(table: Columns, ties: Callable[[Ints], list[Ints]] = lambda _: []) -> Ints | None:
    """None if it is in order. `ties` gives the further keys of the rows that begin together on one thread."""
    thread, start, order = table["thread"], table["start"], None
    if not is_sorted(thread):
        order = group_order(thread)
        thread, start = thread.take(order), start.take(order)
    is_same_thread = thread[1:] == thread[:-1]
    if (is_same_thread & (start[1:] < start[:-1])).any():
        by_time = np.argsort(start, kind="stable")
        by_time = by_time.take(group_order(taken(thread, by_time)))
        order, start = by_time if order is None else order.take(by_time), start.take(by_time)
    if (is_tie := is_same_thread & (start[1:] == start[:-1])).any():
        order = np.arange(len(start)) if order is None else order
        tied = np.flatnonzero(np.append(is_tie, False) | np.append(False, is_tie))
        rows = order[tied]
        order[tied] = rows[np.lexsort([table["name"][rows], *ties(rows)[::-1], start[tied], thread[tied]])]
    return order


def _longest_first(table: Columns, rows: Ints) -> list[Ints]:
    return [-table["end"][rows]]


def _reorder(table: Columns, order: Ints | None) -> None:
    if order is not None and not is_sorted(order):
        for key, values in table.items():
            table[key] = taken(values, order)


def _renumber(tables: dict[str, Columns], target: str, positions: Ints) -> None:
    if not (positions == np.arange(len(positions))).all():
        narrow = positions.astype(np.int32, copy=False)
        for name, table in tables.items():
            for column, own in KINDS[name].targets().items():
                if own == target:
                    table[column] = renumbered(table[column], narrow)


def canonical(trace: Trace) -> Trace:
    """The same Trace, whatever order its rows and names came in."""
    return ordered(trace, {name: getattr(trace, name).columns() for name in TABLES})


def ordered(trace: Trace, tables: dict[str, Columns]) -> Trace:
    """The trace with these tables, in canonical order. They are used up a column at a time, to need little memory."""
    names, name_positions = _sorted(trace.names, lambda name: name)
    named = {(each.process, each.tid): each for each in trace.threads if each.name}  # the agent's come last
    threads, thread_positions = _sorted(
        [named.get((each.process, each.tid), each) for each in trace.threads], lambda t: (t.process, t.tid)
    )
    streams, stream_positions = _sorted(trace.streams, lambda s: (s.device, s.process, s.context, s.id))
    for target, positions in (
        ("names", name_positions),
        ("threads", thread_positions),
        ("streams", stream_positions),
    ):
        _renumber(tables, target, positions)

    calls, ranges = tables["calls"], tables["ranges"]
    order = _by_thread(calls, lambda rows: [-calls["end"][rows], ~calls["is_runtime"][rows]])
    if order is not None:
        positions = np.empty(len(order), np.int32)
        positions[order] = np.arange(len(order), dtype=np.int32)
        _reorder(calls, order)
        _renumber(tables, "calls", positions)
    _reorder(ranges, _by_thread(ranges, lambda rows: [-ranges["end"][rows], ranges["kind"][rows]]))
    for name in ("os_calls", "overheads", "off_cpu", "lines"):
        _reorder(tables[name], _by_thread(tables[name], partial(_longest_first, tables[name])))
    for name in ("samples", "passes"):
        _reorder(tables[name], _by_thread(tables[name]))
    for name, keys in _ORDER.items():
        _reorder(tables[name], order_by(*(tables[name][key] for key in keys)))
    made: dict[str, Any] = {name: KINDS[name](**table) for name, table in tables.items()}
    return replace(trace, names=names, threads=threads, streams=streams, **made)


def _place_device(devices: list[Device], device: Device) -> int:
    """Two files mean the same GPU only if they give the same UUID."""
    for position, known in enumerate(devices):
        if device.uuid and known.uuid == device.uuid:
            return position
    taken = {known.id for known in devices}
    devices.append(replace(device, id=max(taken) + 1) if device.id in taken else device)
    return len(devices) - 1


def _unplaced(log: Trace, why: str) -> Trace:
    """What it says of the board stays. Its samples could be from any time, so they go."""
    name = listed([source.path for source in log.sources]) or "the board's log"
    text = f"The samples of {name} are left out, since {why} To see them, open that log alone."
    notices = [each for each in log.notices if each.id != "undated"]
    return replace(log, counters=Counters(), notices=[*notices, Notice("log-unplaced", text)])


def _beside(log: Trace, traces: list[Trace]) -> Trace:
    """A board's log, on the clock of the captures, if its dates leave only one place for it."""
    if not (traces and len(log.counters)):
        return log
    capture = traces[0]
    if log.epoch_ns is None or capture.epoch_ns is None:
        undated = "it" if log.epoch_ns is None else "the capture"
        return _unplaced(log, f"{undated} has no dates. `gpuwhy run` records both on one clock.")
    first = min(int(t.start.min()) for t in (capture.calls, capture.work, capture.ranges) if len(t))
    leads = {
        zone: log.epoch_ns - round(zone * HOUR_NS) - capture.epoch_ns
        for zone in (ZONES if log.epoch_is_local else [0])
    }
    last = int(log.counters.start[-1])
    zones = sorted(zone for zone, lead in leads.items() if lead - LATE_START_NS <= first <= lead + last)
    if not zones:
        return _unplaced(
            log, "its dates do not cover the capture in any time zone. Check that it is of this run."
        )
    if len(zones) > 1:
        return _unplaced(
            log,
            f"it names no time zone, and would cover the capture in {len(zones)} of them, from UTC{zones[0]:+g} "
            f"to UTC{zones[-1]:+g}. Cut it down to the minutes around the run.",
        )
    text = f"The board's log was placed by its dates, which cover the capture only in UTC{zones[0]:+g}."
    return replace(shifted(log, leads[zones[0]]), notices=[*log.notices, Notice("aligned-by-date", text)])


def _on_one_clock(traces: list[Trace]) -> tuple[list[Trace], list[Notice]]:
    if len(traces) < 2:
        return traces, []
    epochs = [trace.epoch_ns for trace in traces if trace.epoch_ns is not None]
    if len(epochs) < len(traces):
        text = "Not every file says when it was recorded, so they were aligned at their starts."
        return traces, [Notice("unaligned", text)]
    moved = [shifted(trace, epoch - min(epochs)) for trace, epoch in zip(traces, epochs, strict=True)]
    extents = []
    for trace in moved:
        if tables := [table for table in (trace.calls, trace.work, trace.ranges) if len(table)]:
            extents.append((min(t.start.min() for t in tables), max(t.end.max() for t in tables)))
    if extents and max(start for start, _ in extents) > min(end for _, end in extents):
        text = "These files were not recorded at the same time, so they were aligned at their starts. "
        return traces, [Notice("unaligned", text + "If they are separate runs, use `gpuwhy compare`.")]
    return moved, []


def of_one_machine(traces: list[Trace], epoch_ns: int) -> Trace:
    """What several tools recorded of one run, with time 0 at `epoch_ns`. Equal process ids are one process."""
    moved = [shifted(each, 0 if each.epoch_ns is None else each.epoch_ns - epoch_ns) for each in traces]
    return replace(_joined(moved, [], share_processes=True), epoch_ns=epoch_ns)


def _place_process(processes: list[Process], process: Process, share: bool) -> int:
    if not share or process.pid not in (pids := [each.pid for each in processes]):
        processes.append(process)
        return len(processes) - 1
    return pids.index(process.pid)


def _with_origin(trace: Trace) -> Trace:
    path = trace.sources[0].path if trace.sources else ""
    return replace(trace, processes=[replace(each, file=each.file or path) for each in trace.processes])


def merged(traces: list[Trace]) -> Trace:
    """The processes or ranks of one run, on one clock."""
    if len(traces) == 1:
        return traces[0]
    timelines = [trace for trace in traces if trace.holds(Content.TIMELINE)]
    timelines, notices = _on_one_clock(
        list(map(_with_origin, timelines)) if len(timelines) > 1 else timelines
    )
    others = [trace for trace in traces if not trace.holds(Content.TIMELINE)]
    if sum(trace.board is not None for trace in others) > 1:
        raise GpuwhyError("These are logs of several boards or runs. Give one tegrastats log at a time.")
    if timelines and (unused := [each for each in others if each.totals and not each.kernel_counters]):
        names = listed([source.path for each in unused for source in each.sources]) or "the same text"
        text = f"The summary in {names} is not used, since the capture's own events give the totals."
        notices.append(Notice("summary-unused", text))
        others = [each if each.kernel_counters else replace(each, totals=[]) for each in others]
    if timelines and not any(each.collected_metrics for each in timelines):
        # Counters come from another run, whose replays say nothing of this one's times.
        others = [
            Trace(kernel_counters=each.kernel_counters, sources=each.sources, files=each.files)
            if each.kernel_counters
            else each
            for each in others
        ]
    return _joined([*timelines, *(_beside(each, timelines) for each in others)], notices)


def _joined(traces: list[Trace], notices: list[Notice], share_processes: bool = False) -> Trace:
    whole = Trace(notices=notices)
    parts: list[Trace] = []
    for trace in traces:
        processes = [_place_process(whole.processes, each, share_processes) for each in trace.processes]
        devices = [_place_device(whole.devices, device) for device in trace.devices]
        offsets = {name: len(getattr(whole, name)) for name in ("names", "threads", "streams")}
        offsets["calls"] = sum(len(part.calls) for part in parts)
        for target, offset in offsets.items():
            trace = _renumbered(trace, target, np.arange(len(getattr(trace, target))) + offset)
        parts.append(trace)
        whole.names.extend(trace.names)
        whole.threads.extend(replace(t, process=processes[t.process]) for t in trace.threads)
        whole.streams.extend(
            replace(s, process=processes[s.process], device=devices[s.device]) for s in trace.streams
        )
        whole.totals.extend(trace.totals)
        whole.benchmarks.extend(trace.benchmarks)
        whole.kernel_counters.extend(trace.kernel_counters)
        whole.sources.extend(trace.sources)
        whole.files.extend(file for file in trace.files if file not in whole.files)
        whole.notices.extend(notice for notice in trace.notices if notice not in whole.notices)
    engines = [trace.engine for trace in traces if trace.engine]
    recordings = [trace.recording for trace in traces if trace.recording]
    tables = {name: KINDS[name].concat([getattr(p, name) for p in parts]) for name in TABLES}
    return canonical(
        replace(
            whole,
            epoch_ns=traces[0].epoch_ns,
            recording=max(recordings, key=lambda each: has_crashed(each.exit_code), default=None),
            engine=reduce(joined_engines, engines) if engines else None,
            board=next(filter(None, (trace.board for trace in traces)), None),
            flow=next(filter(None, (trace.flow for trace in traces)), None),
            simulated=any(trace.simulated for trace in traces),
            collected_metrics=any(trace.collected_metrics for trace in traces),
            records_gradients=any(trace.records_gradients for trace in traces),
            **tables,
        )
    )


def identity(trace: Trace) -> str:
    """The same for one capture in any form: a copy, a compressed twin, an export or a saved file."""
    facts = (
        [(each.pid, each.rank) for each in trace.processes],
        [each.id for each in trace.devices],
        trace.epoch_ns,
    )
    digest = xxhash.xxh3_128(
        ascii([facts, trace.totals, trace.engine, trace.kernel_counters, trace.benchmarks]).encode()
    )
    for table in (trace.calls, trace.work, trace.ranges):
        digest.update(np.ascontiguousarray(table.start).data)
        digest.update(np.ascontiguousarray(table.end).data)
    digest.update(np.ascontiguousarray(trace.counters.value).data)
    return digest.hexdigest()
