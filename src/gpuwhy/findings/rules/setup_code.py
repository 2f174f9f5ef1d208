"""The program's own code takes long outside its loops, or before the first kernel or after the last.

## Why it matters

In a short run, reading files and filling or checking arrays on the CPU can take far longer than all the GPU's
work. No change to the CUDA code can win that time back.

## How it is found

Host code before, between or after the loops takes a fifth of the run. Without a main loop, that is host code
before the first kernel or after the last GPU work. Or the program ran for over a second before its first CUDA call
or after its last, and for longer than between them.

## How the saving is estimated

A ceiling: that host code is removed. The saving is once for each run.

## What to do

- **CUDA C++, not for named code:** Record what that code is before you change it.
- **CUDA C++, for named code:** Shorten that code, move it to the GPU, or run it beside the GPU's work.
- **CUDA C++:** It is paid once, so it matters less if each run does more work.
- **TensorRT:** Deserialise the engine once and keep the process alive.
- **PyTorch, not for named code:** Record what that code is before you change it.
- **PyTorch, not for named code, compiled:** The model is compiled as it runs, which may be what this is.
- **PyTorch:** It is paid once, so it matters less in a process that stays alive.
- **PyTorch, with workers:** A DataLoader starts its workers anew each time, unless persistent_workers=True.
"""

from itertools import pairwise

import numpy as np

from gpuwhy.analysis.gpu.device_work import DeviceWork
from gpuwhy.analysis.loops.phases import Phases
from gpuwhy.analysis.loops.windows import Selection
from gpuwhy.analysis.operators.workload import Workload
from gpuwhy.analysis.replay.change import Fix, cut_host
from gpuwhy.analysis.threads.host_code import host_breakdown
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.analysis.threads.pipeline import Pipeline
from gpuwhy.findings import phrases
from gpuwhy.findings.preconditions import Precondition, holding
from gpuwhy.findings.rule import Diagnosis, Estimate, Rule
from gpuwhy.model import shares
from gpuwhy.model.arrays import FOREVER, NEVER
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.records import replace
from gpuwhy.model.report import HostSource, Limit, PhaseKind, SavingKind
from gpuwhy.model.scale import Scale
from gpuwhy.model.trace import Content, Trace
from gpuwhy.model.units import SECOND, duration, share

LOADING_NS = SECOND  # any program may take some tenths of a second to load itself and the driver
_ASSUMPTION = "That host code takes no time."
_NOT_THE_HOSTS = (PhaseKind.EARLIER_WORK, PhaseKind.IDLE)


def _outside(trace: Trace, focus: Selection, phases: Phases, gpu: DeviceWork) -> dict[str, Intervals]:
    if focus.iteration_count:
        around = Intervals.union(
            spans for kind, spans in phases.outside.items() if kind not in _NOT_THE_HOSTS
        )
        start, end = int(phases.looping.start[0]), int(phases.looping.end[-1])
        names = "before the loop", "between loops", "after the loop"
    else:
        start, end = (
            int(trace.work.start[gpu.kernels[0]] if len(gpu.kernels) else gpu.busy.start[0]),
            int(gpu.busy.end[-1]),
        )
        around = focus.span - Intervals.span(start, end)
        names = "before the first kernel", "", "after the last GPU work"
    edges = pairwise((int(NEVER), start, end, int(FOREVER)))
    return {name: around & Intervals.span(*part) for name, part in zip(names, edges, strict=True)}


def _beyond_cuda(pipeline: Pipeline, nesting: Nesting) -> Diagnosis | None:
    """Only samples, system calls and the profiler's own start show that the program was running then."""
    activity, trace = nesting.activity, nesting.trace
    if activity.is_later or not len(trace.calls):
        return None
    thread, window = int(trace.calls.thread[trace.calls.start.argmin()]), activity.window
    os_calls, samples = (each.start[each.thread == thread] for each in (trace.os_calls, trace.samples))
    profiler = Intervals.of(trace.overheads.start, trace.overheads.end)
    # The first samples can be of the profiler's launcher. It begins to trace system calls as the program starts.
    started = min(np.append(os_calls, profiler.start[:1])) if len(os_calls) else NEVER
    loaded = trace.overheads.start[trace.overheads.thread == thread][:1]
    signs = np.concatenate([os_calls, loaded, samples[samples >= started]])
    ended = window.end_ns if activity.is_piece else signs.max(initial=window.end_ns)
    sides = {
        "before the first": Intervals.span(int(signs.min(initial=window.start_ns)), window.start_ns)
        - profiler,
        "after the last": Intervals.span(window.end_ns, int(ended)) - profiler,
    }
    when, spans = max(sides.items(), key=lambda side: side[1].total)
    if spans.total <= max(window.length_ns, LOADING_NS):
        return None
    run_ns = sum(each.total for each in sides.values()) + window.length_ns
    part, parts = spans.total / run_ns, host_breakdown(nesting, pipeline, {thread: spans}, spans, None)
    return Diagnosis(
        title=f"Host code takes {duration(spans.total)} {when} CUDA call",
        cost_ns=spans.total,
        evidence=[
            f"The rest of this report is about the {duration(window.length_ns)} from the first call to the last.",
            *phrases.host_lines(nesting.trace, Scale(0, "", run_ns, run_ns, 0), parts, spans.total),
        ],
        fix=None,
        preconditions=holding({Precondition.NAMED: parts and parts[0].source != HostSource.NONE}),
        estimate=Estimate(part, 0, part, run_ns, None, _ASSUMPTION, SavingKind.CEILING),
        share=1.0,  # other findings' shares are of the time between those calls, and this is more than that
        one_time=True,
    )


def _around_the_work(
    pipeline: Pipeline, trace: Trace, nesting: Nesting, focus: Selection, phases: Phases, gpu: DeviceWork
) -> Diagnosis | None:
    if not len(gpu.busy):
        return None
    places, run_ns = _outside(trace, focus, phases, gpu), nesting.activity.window.length_ns
    outside = Intervals.union(places.values())
    by_thread = {thread: spans & outside for thread, spans in focus.partition.host_by_thread.items()}
    idle = Intervals.union(by_thread.values())
    if (part := share(idle.total, run_ns)) < shares.LARGE:
        return None
    when, longest = (
        max(places, key=lambda name: (places[name] & idle).total),
        idle.where(np.argsort(idle.lengths)[-1:]),
    )
    parts = host_breakdown(nesting, pipeline, by_thread, outside, None)
    lines = phrases.host_lines(nesting.trace, Scale(0, "", run_ns, run_ns, 0), parts, idle.total) or [
        "It is spread over many functions."
    ]
    before = np.flatnonzero(trace.calls.end <= longest.start[0])
    call = (
        f", after {trace.names[trace.calls.name[before[trace.calls.end[before].argmax()]]]}"
        if len(before)
        else ""
    )
    pause = f"The longest pause lasts {duration(longest.total)}{call}."
    return Diagnosis(
        title=f"Host code takes {duration(idle.total)}, mostly {when}",
        cost_ns=idle.total,
        evidence=[f"{pause} {lines[0]}", *lines[1:]]
        if len(idle) > 1 and 3 * longest.total > idle.total
        else lines,
        name=None if parts[0].source == HostSource.NONE else parts[0].name,
        fix=Fix(cut_host(by_thread, 0.0), _ASSUMPTION, cut_host(by_thread, 0.5), kind=SavingKind.CEILING),
        idle=idle,
        preconditions=holding({Precondition.NAMED: parts[0].source != HostSource.NONE}),
        share=part,
        one_time=True,
    )


def check(
    pipeline: Pipeline,
    trace: Trace,
    nesting: Nesting,
    focus: Selection,
    phases: Phases,
    gpu: DeviceWork,
    workload: Workload,
) -> Diagnosis | None:
    found = (_around_the_work(pipeline, trace, nesting, focus, phases, gpu), _beyond_cuda(pipeline, nesting))
    largest = max(filter(None, found), key=lambda each: each.cost_ns, default=None)
    if largest and workload.may_be_compiling(largest.idle):
        evidence = [*largest.evidence, phrases.PROBABLY_COMPILING]
        return replace(largest, evidence=evidence, preconditions=frozenset([Precondition.COMPILATION]))
    return largest


RULE = Rule("setup-code", Limit.HOST, {Content.GPU_WORK: check}, is_symptom=True)
