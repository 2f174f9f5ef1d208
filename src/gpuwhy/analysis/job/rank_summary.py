"""Reduce one rank to what is needed to set it beside the others."""

import msgspec
import numpy as np

from gpuwhy.analysis.run import Run
from gpuwhy.analysis.summary import tables
from gpuwhy.model.arrays import groups
from gpuwhy.model.report import HostShare, RangeSummary, Summary, Transfer, Window

MAX_COLLECTIVES = 5000  # of one name; more are thinned evenly
MAX_HOST_SHARES = 20


class Collectives(msgspec.Struct):
    count: int
    start: list[int]
    end: list[int]


class RankSummary(msgspec.Struct):
    rank: int | None
    device: str | None
    epoch_ns: int
    window: Window
    time: dict[str, int]
    iterations: int | None
    communication_ns: int | None
    host: list[HostShare]
    steady_kernels: dict[str, int]
    collectives: dict[str, Collectives]
    api: list[Summary]
    kernels: list[Summary]
    transfers: list[Transfer]
    ranges: list[RangeSummary]
    simulated: bool


def summarise(run: Run) -> RankSummary:
    trace, focus, whole, work = run.trace, run.focus, run.everything, run.work
    talking = np.flatnonzero(run.activity.is_communication & (run.activity.device == run.device))
    collectives = {}
    for name, at in groups(work.name[talking]):
        rows = talking[at][:: -(-len(at) // MAX_COLLECTIVES)]
        collectives[run.names[name]] = Collectives(
            len(at), work.start[rows].tolist(), work.end[rows].tolist()
        )
    return RankSummary(
        rank=next((each.rank for each in trace.processes if each.rank is not None), None),
        device=None if run.device is None else trace.devices[run.device].name or None,
        epoch_ns=trace.epoch_ns or 0,
        window=focus.window,
        time=focus.known_time,
        iterations=focus.iteration_count or None,
        communication_ns=(run.activity.spans_of(talking) & focus.span).total if len(work) else None,
        host=focus.host[:MAX_HOST_SHARES],
        steady_kernels={
            row.name: row.total_ns for row in tables.kernels(focus) if row.name not in collectives
        },
        collectives=collectives,
        api=tables.api(whole),
        kernels=tables.kernels(whole),
        transfers=tables.transfers(whole),
        ranges=[row for row in tables.ranges(whole) if row.kind != "library"],
        simulated=trace.simulated,
    )
