"""The summaries that people know: calls, kernels, transfers, ranges and counters by name."""

from typing import Any

import numpy as np
from msgspec.structs import asdict

from gpuwhy.analysis.loops.windows import Selection
from gpuwhy.analysis.summary import totals
from gpuwhy.analysis.threads.range_times import RangeTimes
from gpuwhy.model.arrays import Ints, Mask, is_among, selector, sum_by
from gpuwhy.model.grouping import Groups
from gpuwhy.model.report import KernelSummary, Mark, RangeSummary, Summary, ThreadSummary, Transfer
from gpuwhy.model.table import Spans
from gpuwhy.model.trace import Content, Memory, RangeKind, Trace, WorkKind
from gpuwhy.model.units import SECOND

RANGE_KINDS = ["user", "python", "operator", "library", "user", "mark"]


def _longest_first(trace: Trace, **columns: Any) -> list[Any]:
    """A row for each group. Names are sorted, so ties fall in their order."""
    order = np.argsort(-columns["total_ns"], kind="stable")
    values = {name: each[order].tolist() for name, each in columns.items()}
    values["name"] = [trace.names[name] for name in values["name"]]
    return [dict(zip(values, row, strict=True)) for row in zip(*values.values(), strict=True)]


def summaries(trace: Trace, spans: Spans, chosen: Mask) -> list[Summary]:
    rows = selector(chosen)
    groups = Groups(name := spans.name[rows])
    found = _longest_first(trace, name=groups.shared(name), **groups.statistics(spans.duration[rows]))
    return [Summary(**row) for row in found]


def transfers(trace: Trace, selection: Selection) -> list[Transfer]:
    if not trace.holds(Content.GPU_WORK) or totals.is_fuller(trace, "transfers"):
        return totals.transfers(trace)
    work = trace.work
    rows = selector(selection.work & ~is_among(work.kind, [WorkKind.KERNEL, WorkKind.GRAPH]))
    name, size, memory = work.name[rows], work.size_bytes[rows], work.memory[rows]
    groups = Groups(name)
    times = groups.statistics(work.duration[rows])
    found = _longest_first(
        trace,
        name=groups.shared(name),
        **{each: times[each] for each in ("count", "total_ns", "median_ns")},
        bytes=np.where(groups.sums(size < 0), -1, groups.sums(size)),
        pageable_count=groups.sums(memory == Memory.PAGEABLE),
        pinned_count=groups.sums(memory == Memory.PINNED),
    )
    for row in found:
        if not (row["pageable_count"] or row["pinned_count"]):
            row.update(pageable_count=None, pinned_count=None)
        is_known = row["bytes"] >= 0
        row.update(
            kind=row.pop("name"),
            bytes=row["bytes"] if is_known else None,
            bytes_per_second=row["bytes"] * SECOND / row["total_ns"]
            if is_known and row["total_ns"]
            else None,
        )
    return [Transfer(**row) for row in found]


def ranges(trace: Trace, times: RangeTimes, selection: Selection) -> list[RangeSummary]:
    table = trace.ranges
    if not trace.holds(Content.RANGES):
        return totals.ranges(trace)
    rows = selector(selection.begun(table.start) & (table.kind != RangeKind.MARK))
    kind = np.where(table.kind[rows] == RangeKind.ASYNC, np.int8(RangeKind.USER), table.kind[rows])
    keys = {"name": table.name[rows], "domain": table.domain[rows], "kind": kind}
    groups = Groups(*keys.values())
    found = _longest_first(
        trace,
        **{name: groups.shared(column) for name, column in keys.items()},
        **groups.statistics(table.duration[rows]),
        role=groups.shared(table.roles[rows]),
        gpu_ns=groups.sums(times.gpu_ns[rows]),
        waited_for_gpu_ns=groups.sums(times.waited_ns[rows]),
    )
    has_gpu_work = trace.holds(Content.GPU_WORK)
    for row in found:
        row.update(
            kind=RANGE_KINDS[row["kind"]], domain=trace.names[row["domain"]] if row["domain"] >= 0 else None
        )
        row["role"] = totals.range_role(row["role"])
        if not has_gpu_work:
            row.update(gpu_ns=None, waited_for_gpu_ns=None)
    return [RangeSummary(**row) for row in found]


def kernels(trace: Trace, selection: Selection, kind: WorkKind = WorkKind.KERNEL) -> list[KernelSummary]:
    if kind == WorkKind.KERNEL and (not trace.holds(Content.GPU_WORK) or totals.is_fuller(trace, "kernels")):
        rows = totals.summaries(trace, "kernels")
    else:
        rows = summaries(trace, trace.work, selection.work & (trace.work.kind == kind))
    return [KernelSummary(**asdict(row), short_name=trace.meaning.label(row.name)) for row in rows]


def longest(trace: Trace, names: Ints, durations: Ints, most: int = 3) -> list[tuple[str, int, int]]:
    """The names that take the most time, each with its count and total."""
    total, count = sum_by(names, durations, len(trace.names)), np.bincount(names, minlength=len(trace.names))
    present = np.flatnonzero(count)
    top = present[np.argsort(-total[present], kind="stable")[:most]].tolist()
    return [(trace.names[name], int(count[name]), int(total[name])) for name in top]


def api(trace: Trace, selection: Selection) -> list[Summary]:
    return (
        summaries(trace, trace.calls, selection.calls)
        if trace.holds(Content.CALLS)
        else totals.summaries(trace, "api")
    )


def os_calls(trace: Trace, selection: Selection) -> list[Summary]:
    table = trace.os_calls
    return (
        summaries(trace, table, selection.begun(table.start))
        if len(table)
        else totals.summaries(trace, "os_calls")
    )


def marks(trace: Trace, selection: Selection) -> list[Mark]:
    table = trace.ranges
    rows = selection.begun(table.start) & (table.kind == RangeKind.MARK)
    counts = np.bincount(table.name[rows])
    return [
        Mark(name=trace.names[name], count=int(counts[name]))
        for name in np.argsort(-counts, kind="stable")
        if counts[name]
    ]


def threads(trace: Trace, selection: Selection) -> list[ThreadSummary]:
    def by_thread(threads: Ints) -> Ints:
        return np.diff(threads.searchsorted(np.arange(len(trace.threads) + 1, dtype=threads.dtype)))

    calls = by_thread(trace.calls.thread[selector(selection.calls)])
    seen = calls + by_thread(trace.ranges.thread) + by_thread(trace.os_calls.thread)
    found = []
    for position in np.flatnonzero(seen).tolist():
        thread = trace.threads[position]
        process = trace.processes[thread.process]
        found.append(
            ThreadSummary(process.pid, process.rank, thread.tid, thread.name or None, int(calls[position]))
        )
    return sorted(found, key=lambda thread: -thread.calls)
