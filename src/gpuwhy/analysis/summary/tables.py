"""The summaries that people know: calls, kernels, transfers, ranges and counters by name."""

from typing import Any

import numpy as np
import polars as pl

from gpuwhy.analysis.run import Run, Selection
from gpuwhy.analysis.summary import totals
from gpuwhy.model.arrays import Mask
from gpuwhy.model.report import CounterSummary, Mark, RangeSummary, Summary, ThreadSummary, Transfer
from gpuwhy.model.table import Spans
from gpuwhy.model.trace import Memory, RangeKind, WorkKind
from gpuwhy.model.units import SECOND

RANGE_KINDS = ["user", "python", "operator", "library", "user", "mark"]

_ns = pl.col("ns")
_STATISTICS = {
    "count": pl.len(),
    "total_ns": _ns.sum(),
    "mean_ns": _ns.mean().round().cast(pl.Int64),
    "median_ns": _ns.median().round().cast(pl.Int64),
    "min_ns": _ns.min(),
    "max_ns": _ns.max(),
}


def _grouped(
    run: Run, rows: Mask, keys: dict[str, Any], values: dict[str, Any], **results: pl.Expr
) -> list[Any]:
    """A row for each key, the longest first. Names are sorted, so ties fall in their order."""
    frame = pl.DataFrame(keys | values)
    frame = frame if rows.all() else frame.filter(pl.Series(rows))
    first = "total_ns" if "total_ns" in results else next(iter(results))
    found = frame.group_by(*keys).agg(**results).sort(-pl.col(first).cast(pl.Float64), *keys).to_dicts()
    return [row | {"name": run.names[row["name"]]} for row in found]


def summaries(run: Run, spans: Spans, rows: Mask) -> list[Summary]:
    return [
        Summary(**row)
        for row in _grouped(run, rows, {"name": spans.name}, {"ns": spans.duration}, **_STATISTICS)
    ]


def transfers(selection: Selection) -> list[Transfer]:
    if not len(selection.run.work):
        return totals.transfers(selection.run.trace)
    run, size, memory = selection.run, pl.col("size"), pl.col("memory")
    work = run.work.take(np.flatnonzero(selection.work & ~run.activity.is_kernel))
    told = memory.is_in([Memory.PAGEABLE, Memory.PINNED]).any()
    found = _grouped(
        run,
        np.ones(len(work), np.bool_),
        {"name": work.name},
        {"ns": work.duration, "size": work.size_bytes, "memory": work.memory},
        **{name: _STATISTICS[name] for name in ("count", "total_ns", "median_ns")},
        bytes=pl.when((size >= 0).all()).then(size.sum()),
        pageable_count=pl.when(told).then((memory == Memory.PAGEABLE).sum()),
        pinned_count=pl.when(told).then((memory == Memory.PINNED).sum()),
    )
    for row in found:
        known = row["bytes"] is not None and row["total_ns"]
        row.update(
            kind=row.pop("name"), bytes_per_second=row["bytes"] * SECOND / row["total_ns"] if known else None
        )
    return [Transfer(**row) for row in found]


def ranges(selection: Selection) -> list[RangeSummary]:
    run = selection.run
    table = run.trace.ranges
    if not len(table):
        return totals.ranges(run.trace)
    kind = np.where(table.kind == RangeKind.ASYNC, np.int8(RangeKind.USER), table.kind)
    found = _grouped(
        run,
        selection.begun(table.start) & run.nesting.nests,
        {"name": table.name, "domain": table.domain, "kind": kind},
        {"ns": table.duration, "gpu": run.range_gpu_ns, "waited": run.range_waited_ns},
        **_STATISTICS,
        gpu_ns=pl.col("gpu").sum(),
        waited_for_gpu_ns=pl.col("waited").sum(),
    )
    for row in found:
        row.update(
            kind=RANGE_KINDS[row["kind"]], domain=run.names[row["domain"]] if row["domain"] >= 0 else None
        )
        if not len(run.work):
            row.update(gpu_ns=None, waited_for_gpu_ns=None)
    return [RangeSummary(**row) for row in found]


def kernels(selection: Selection, kind: WorkKind = WorkKind.KERNEL) -> list[Summary]:
    work = selection.run.work
    if not len(work) and kind == WorkKind.KERNEL:
        return totals.summaries(selection.run.trace, "kernels")
    return summaries(selection.run, work, selection.work & (work.kind == kind))


def api(selection: Selection) -> list[Summary]:
    run = selection.run
    return (
        summaries(run, run.calls, selection.calls) if len(run.calls) else totals.summaries(run.trace, "api")
    )


def os_calls(selection: Selection) -> list[Summary]:
    run, table = selection.run, selection.run.trace.os_calls
    return (
        summaries(run, table, selection.begun(table.start))
        if len(table)
        else totals.summaries(run.trace, "os_calls")
    )


def marks(selection: Selection) -> list[Mark]:
    table = selection.run.trace.ranges
    rows = selection.begun(table.start) & (table.kind == RangeKind.MARK)
    return [Mark(**row) for row in _grouped(selection.run, rows, {"name": table.name}, {}, count=pl.len())]


def counters(selection: Selection) -> list[CounterSummary]:
    window, found = selection.window, []
    for name, (time, values) in selection.run.series.items():
        low, high = np.searchsorted(time, [window.start_ns, window.end_ns + 1]).tolist()
        if high > low:
            found.append(
                CounterSummary(
                    name, high - low, float(values[low:high].mean()), float(values[low:high].max())
                )
            )
    return sorted(found, key=lambda row: (-row.samples, row.name))


def threads(selection: Selection) -> list[ThreadSummary]:
    trace = selection.run.trace
    calls = np.bincount(trace.calls.thread[selection.calls], minlength=len(trace.threads))
    seen = calls + sum(np.bincount(t.thread, minlength=len(calls)) for t in (trace.ranges, trace.os_calls))
    found = []
    for position in np.flatnonzero(seen).tolist():
        thread = trace.threads[position]
        process = trace.processes[thread.process]
        found.append(
            ThreadSummary(process.pid, process.rank, thread.tid, thread.name or None, int(calls[position]))
        )
    return sorted(found, key=lambda thread: -thread.calls)
