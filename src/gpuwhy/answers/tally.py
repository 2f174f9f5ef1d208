"""What is kept of one piece of a long capture."""

import numpy as np

from gpuwhy.analysis.board.state import process_memory
from gpuwhy.analysis.gpu.startup_signs import ids_of, suspects, usage
from gpuwhy.analysis.gpu.wait_totals import wait_totals
from gpuwhy.analysis.loops.call_counts import uses
from gpuwhy.analysis.loops.windows import Selection
from gpuwhy.analysis.operators.tables import categories, collectives
from gpuwhy.analysis.pieces.loops import part_of
from gpuwhy.analysis.pieces.outline import phase_edges
from gpuwhy.analysis.run import Run
from gpuwhy.analysis.summary import tables
from gpuwhy.analysis.threads.call_tree import node_totals
from gpuwhy.analysis.threads.range_times import RangeTimes
from gpuwhy.answers.report import clock_skew_ns, devices
from gpuwhy.model.arrays import FOREVER, NEVER
from gpuwhy.model.ledger import EntryKind
from gpuwhy.model.pieces import Tally, Totals
from gpuwhy.model.records import replace
from gpuwhy.model.report import BUSY_LABELS, RangeSummary, Window
from gpuwhy.model.trace import Content, WorkKind

BUSY_STEPS = 48


def _ranges(run: Run, times: RangeTimes, own: Selection, since: int) -> list[RangeSummary]:
    """A range that began earlier adds what this piece's calls launched and waited for inside it."""
    before = replace(own, host_window=Window(since, own.host_window.start_ns))
    carried = [row for row in tables.ranges(run.trace, times, before) if row.gpu_ns or row.waited_for_gpu_ns]
    return tables.ranges(run.trace, times, own) + [replace(row, count=0, total_ns=0) for row in carried]


def totals(run: Run, start: int, end: int, of: Window) -> Totals:
    """Of the events that begin in a stretch of a longer window."""
    trace, own = run.trace, run.windows.between(start, end)
    is_last = end == of.end_ns  # so no later piece adds the rest of a range
    times = RangeTimes(run.nesting, run.waits, trace.calls.start >= start if is_last else own.calls)
    sampled = Window(own.window.start_ns, min(own.window.end_ns, end - 1))
    return Totals(
        time=own.known_time(trace.holds(Content.GPU_WORK)),
        devices=devices(run, own),
        host=run.host_code_in(own),
        waits=wait_totals(run.waits, run.nesting, own.calls, piece_from=start),
        api=tables.api(trace, own),
        kernels=tables.kernels(trace, own),
        graphs=tables.kernels(trace, own, WorkKind.GRAPH),
        transfers=tables.transfers(trace, own),
        ranges=_ranges(run, times, own, of.start_ns),
        marks=tables.marks(trace, own),
        os_calls=tables.os_calls(trace, own),
        call_tree=node_totals(run.nesting, run.waits, times, own, run.tree),
        gpu_metrics=run.gauges.summaries(sampled),
        threads=tables.threads(trace, own),
        categories=categories(run.kernels, own),
        collectives=collectives(run.kernels, own),
        memory=process_memory(run.gauges, sampled, own),
        clock_skew_ns=clock_skew_ns(run),
    )


def tally(run: Run, start: int, end: int, lags: bool) -> Tally:
    own, waits = run.windows.between(start, end), run.waits
    window, partition, kinds = own.window, own.partition, run.kinds_in(own)
    parts = (part_of(run.nesting, partition, *each, own.host_window) for each in enumerate(run.loops.all, 1))
    earlier_until = int(run.phases.earlier.end.max(initial=run.activity.window.start_ns))
    edges = phase_edges(run.loops, partition, window, earlier_until)
    steps = np.linspace(window.start_ns, window.end_ns, BUSY_STEPS + 1).astype(np.int64)
    busy = sum(partition.labels[label].covered(steps[:-1], steps[1:]) for label in BUSY_LABELS)
    not_waiting_ns, in_loop = waits.own_ns + waits.unexplained_ns, np.zeros_like(own.calls)
    for loop in run.loops.all:
        in_loop |= loop.of_call >= 0
    return Tally(
        window=window,
        totals=totals(run, start, end, Window(int(NEVER), int(FOREVER))),
        loops=[part for part in parts if part],
        calls=uses(run.nesting, run.loop, own.calls),
        edges=edges.tolist(),
        time_between={
            label: each.covered(edges[:-1], edges[1:]).tolist() for label, each in partition.labels.items()
        },
        kinds_between={kind: kinds.between(kind, edges).tolist() for kind in EntryKind},
        busy=(busy / np.diff(steps).clip(1)).round(3).tolist(),
        suspects=suspects(run.activity, not_waiting_ns, in_loop, own.calls),
        usage=usage(run.activity, not_waiting_ns, own.calls),
        startup=ids_of(run.activity, np.flatnonzero(waits.is_startup)),
        startup_ns=own.within(waits.startup) - int(waits.profiler_ns[waits.is_startup & own.calls].sum()),
        lead_in_ns=own.within(partition.lead_in),
        earlier_until=earlier_until,
        lags=lags,
    )
