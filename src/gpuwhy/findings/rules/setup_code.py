"""The program's own code takes long before the first kernel, or after the last.

## Why it matters

In a short run, reading files and filling or checking arrays on the CPU can take far longer than all the GPU's
work. No change to the CUDA code can win that time back.

## How it is found

In a run without a main loop, host code before the first kernel or after the last GPU work takes a fifth of
the time.

## How the saving is estimated

A ceiling: that host code is removed. The saving is once for each run.

## What to do

- **CUDA C++:** Fill and check large arrays on the GPU, load files on another thread while CUDA starts, or
  give each run more work.
- **Python:** Build and check large arrays on the GPU, or keep the process alive and give it more work.
"""

from gpuwhy.analysis.gpu.device_work import DeviceWork
from gpuwhy.analysis.loops.windows import Selection
from gpuwhy.analysis.replay.change import Fix, cut_host
from gpuwhy.analysis.threads.host_code import host_breakdown
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.analysis.threads.pipeline import Pipeline
from gpuwhy.findings import phrases
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.report import HostSource, Limit, SavingKind
from gpuwhy.model.scale import Scale
from gpuwhy.model.trace import Content, Trace
from gpuwhy.model.units import duration, share

MIN_SHARE = 0.2


def check(
    pipeline: Pipeline, trace: Trace, nesting: Nesting, focus: Selection, scale: Scale, gpu: DeviceWork
) -> Diagnosis | None:
    if scale.iterations or not len(gpu.busy):
        return None
    first_ns = int(trace.work.start[gpu.kernels[0]] if len(gpu.kernels) else gpu.busy.start[0])
    outside = focus.span - Intervals.span(first_ns, int(gpu.busy.end[-1]))
    by_thread = {thread: spans & outside for thread, spans in focus.partition.host_by_thread.items()}
    idle = Intervals.union(by_thread.values())
    if (part := share(idle.total, focus.length_ns)) < MIN_SHARE:
        return None
    before_ns = idle.within(focus.window.start_ns, first_ns)
    when = "before the first kernel" if 2 * before_ns > idle.total else "after the last GPU work"
    parts = host_breakdown(nesting, pipeline, by_thread, outside, None)
    return Diagnosis(
        title=f"Host code takes {duration(idle.total)}, mostly {when}",
        cost_ns=idle.total,
        evidence=phrases.host_lines(scale, parts, idle.total) or ["It is spread over many functions."],
        name=None if parts[0].source == HostSource.NONE else parts[0].name,
        fix=Fix(
            cut_host(by_thread, 0.0),
            "That host code takes no time.",
            cut_host(by_thread, 0.5),
            kind=SavingKind.CEILING,
        ),
        idle=idle,
        share=part,
        one_time=True,
    )


RULE = Rule("setup-code", Limit.HOST, {Content.GPU_WORK: check})
