"""Reduce one rank to what is needed to set it beside the others."""

import msgspec
import numpy as np

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.loops.windows import Selection
from gpuwhy.analysis.summary.tables import summaries
from gpuwhy.model.arrays import groups
from gpuwhy.model.meaning import KernelRole
from gpuwhy.model.report import HostShare, Window
from gpuwhy.model.trace import Content, WorkKind

MAX_COLLECTIVES = 5000  # of one name; more are thinned evenly
MAX_HOST_SHARES = 20


class Collectives(msgspec.Struct):
    count: int
    is_point_to_point: bool
    names_group: bool  # the trace says which ranks take part
    start: list[int]
    end: list[int]


class RankSummary(msgspec.Struct):
    rank: int | None
    gpu: int | None  # its id
    device: str | None
    epoch_ns: int
    window: Window
    time: dict[str, int]
    iterations: int | None
    communication_ns: int | None
    host: list[HostShare]
    steady_kernels: dict[str, int]  # by label
    collectives: dict[str, Collectives]  # by name, and by process group where that was recorded
    simulated: bool


def summarise(activity: Activity, device: int | None, focus: Selection, host: list[HostShare]) -> RankSummary:
    """`host` is the focus's host code."""
    trace, work, on_device = activity.trace, activity.work, activity.device == device
    talking, has_gpu = np.flatnonzero(activity.is_communication & on_device), trace.holds(Content.GPU_WORK)
    collectives = {}
    named = np.where(work.collective[talking] >= 0, work.collective[talking], work.name[talking])
    for name, at in groups(named):
        rows = talking[at][:: -(-len(at) // MAX_COLLECTIVES)]
        is_pair = bool(work.role[rows[0]] == KernelRole.POINT_TO_POINT)
        known = trace.meaning.collectives.get(name)
        collectives[trace.names[name]] = Collectives(
            len(at), is_pair, bool(known and known.group), work.start[rows].tolist(), work.end[rows].tolist()
        )
    computing = focus.work & on_device & (work.kind == WorkKind.KERNEL) & ~activity.is_communication
    return RankSummary(
        rank=next((each.rank for each in trace.processes if each.rank is not None), None),
        gpu=None if device is None else trace.devices[device].id,
        device=None if device is None else trace.devices[device].name or None,
        epoch_ns=trace.epoch_ns or 0,
        window=focus.window,
        time=focus.known_time(has_gpu),
        iterations=focus.iteration_count or None,
        communication_ns=(activity.spans_of(talking) & focus.span).total if has_gpu else None,
        host=host[:MAX_HOST_SHARES],
        steady_kernels={
            trace.meaning.label(row.name): row.total_ns for row in summaries(trace, work, computing)
        },
        collectives=collectives,
        simulated=trace.simulated,
    )
