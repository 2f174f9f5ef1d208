"""Gather the analysis of one window into a report."""

import numpy as np

from gpuwhy.analysis.board.state import board, process_memory
from gpuwhy.analysis.coverage.gaps import notices
from gpuwhy.analysis.gpu.kernel_metrics import kernel_metrics
from gpuwhy.analysis.gpu.wait_totals import wait_table
from gpuwhy.analysis.loops.call_counts import call_counts, iteration_noun
from gpuwhy.analysis.operators.networks import networks
from gpuwhy.analysis.run import Run, Selection
from gpuwhy.analysis.summary import tables
from gpuwhy.analysis.summary.totals import iteration_count
from gpuwhy.analysis.threads.call_tree import call_tree
from gpuwhy.analysis.verdict import verdict
from gpuwhy.model.arrays import median
from gpuwhy.model.report import (
    BUSY_LABELS,
    FORMAT_VERSION,
    DeviceTime,
    Finding,
    IterationSummary,
    Outlier,
    ReportData,
)
from gpuwhy.model.trace import Content, WorkKind
from gpuwhy.model.units import SECOND


def _iterations_by_facts(run: Run) -> IterationSummary:
    timing = run.trace.engine and run.trace.engine.timing
    if timing and timing.per_second:
        pace_ns = round(SECOND / timing.per_second)
        return IterationSummary(
            timing.count,
            noun="inference",
            mean_ns=pace_ns,
            per_second=timing.per_second,
            gpu_busy_ns=timing.gpu.mean_ns,
        )
    count, noun = iteration_count(run)
    return IterationSummary(count, noun=noun) if count else IterationSummary()


def iteration_summary(run: Run) -> IterationSummary:
    loop, window = run.iterations, run.activity.window
    if loop is None:
        return IterationSummary() if run.trace.holds(Content.TIMELINE) else _iterations_by_facts(run)
    steady_ns, steady, first = loop.steady_ns, run.steady, int(loop.begin[0])
    has_gpu = len(run.work) > 0
    return IterationSummary(
        count=len(loop),
        warmup_count=loop.warmup,
        source="pattern" if loop.marker.ranges is None else "range",
        marker=loop.marker.name,
        noun=iteration_noun(run),
        mean_ns=round(float(steady_ns.mean())),
        median_ns=median(steady_ns),
        p99_ns=round(float(np.quantile(steady_ns, 0.99))),
        min_ns=int(steady_ns.min()),
        max_ns=int(steady_ns.max()),
        per_second=len(steady_ns) * SECOND / int(steady_ns.sum()) if steady_ns.any() else None,
        gpu_busy_ns=round(steady.busy_ns / len(steady_ns)) if has_gpu else None,
        kernel_ns=round(steady.time["compute"] / len(steady_ns)) if has_gpu else None,
        host_median_ns=median((loop.host_end - loop.host_start)[loop.warmup :]),
        phases={
            "startup": first - window.start_ns,
            "warmup": loop.steady.start_ns - first,
            "steady": loop.steady.length_ns,
            "teardown": window.end_ns - loop.steady.end_ns,
        },
        outliers=[Outlier(index, int(loop.duration[index])) for index in loop.outliers.tolist()],
    )


def _devices(selection: Selection) -> list[DeviceTime]:
    run, found = selection.run, []
    for position in run.activity.busy:
        device, time = run.trace.devices[position], run.partition(position).time(selection.window)
        found.append(
            DeviceTime(device.id, device.name or None, sum(time[label] for label in BUSY_LABELS), time)
        )
    return found


def build(selection: Selection, findings: list[Finding]) -> ReportData:
    run = selection.run
    trace, waits, ranges = run.trace, wait_table(selection), tables.ranges(selection)
    linked = bool((run.activity.launcher >= 0).any())
    return ReportData(
        format_version=FORMAT_VERSION,
        sources=trace.sources,
        simulated=trace.simulated,
        verdict=verdict(selection, waits),
        findings=findings,
        notices=notices(run),
        window=selection.window,
        time=selection.known_time,
        time_device=None if run.device is None else trace.devices[run.device].id,
        devices=_devices(selection),
        host=selection.host,
        iterations=iteration_summary(run),
        waits=waits,
        calls_per_iteration=call_counts(run),
        api=tables.api(selection),
        kernels=tables.kernels(selection),
        graphs=tables.kernels(selection, WorkKind.GRAPH),
        transfers=tables.transfers(selection),
        ranges=[row for row in ranges if row.kind != "library"],
        marks=tables.marks(selection),
        library_calls=[row for row in ranges if row.kind == "library"],
        os_calls=tables.os_calls(selection),
        call_tree=call_tree(selection),
        gpu_metrics=tables.counters(selection),
        threads=tables.threads(selection),
        clock_skew_ns=int(run.activity.early_by.max(initial=0)) if linked else None,
        recording=trace.recording,
        networks=networks(selection).networks,
        layers=networks(selection).layers or None,
        kernel_metrics=kernel_metrics(trace),
        board=board(selection),
        memory=process_memory(selection),
    )
