"""What the viewer draws besides events: hand-offs between threads, CPU samples, and a typical iteration."""

import numpy as np

from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.threads.pipeline import Pipeline
from gpuwhy.model.arrays import Ints, factorize, no_ints
from gpuwhy.model.trace import Trace
from gpuwhy.model.view import Handovers, StackSamples

ALIKE = 0.1
FAR_AHEAD = 0.25  # of an iteration
MAX_FRAMES = 60


def handovers(pipeline: Pipeline) -> Handovers:
    """Threads are positions among the pipeline's workers."""
    table, position = pipeline.trace.handoffs, np.full(len(pipeline.trace.threads), -1)
    if not len(table):
        return Handovers(*[no_ints()] * 4)
    position[[each.thread for each in pipeline.workers]] = np.arange(len(pipeline.workers))
    matches = pipeline.states.matches
    rows = np.flatnonzero(matches.is_item & (matches.cause >= 0))
    giver, taker = position[table.thread[matches.cause[rows]]], position[table.thread[rows]]
    shown = (giver >= 0) & (taker >= 0) & (giver != taker)
    return Handovers(giver[shown], matches.caused_at[rows[shown]], taker[shown], table.end[rows[shown]])


def stack_samples(trace: Trace) -> StackSamples:
    """Python's lines where there are any, by the time that each stands for; else the CPU's samples, one by one."""
    lines = trace.lines
    names, stack = factorize(lines.name)
    frames = [
        [f"{at.function} ({at.file}:{at.line})" for at in trace.meaning.frames[name][::-1]]
        for name in names.tolist()
    ]
    if any(frames):
        return StackSamples(frames, lines.start, lines.duration, stack, is_of_lines=True)
    samples = trace.samples
    names, stack = factorize(np.where(samples.stack >= 0, samples.stack, samples.name))
    frames = [
        list(trace.meaning.functions.get(name, (trace.names[name],))[MAX_FRAMES::-1])
        for name in names.tolist()
    ]
    return StackSamples(frames, samples.start, np.ones(len(samples), np.int64), stack, is_of_lines=False)


def typical_iteration(loop: Iterations) -> int:
    """The last that is as long as those in which half of the steady time passes, and so shows the verdict."""
    ordered = np.sort(loop.steady_ns)
    usual_ns = ordered[np.searchsorted(np.cumsum(ordered), ordered.sum() / 2)]
    return loop.warmup + int(np.flatnonzero(np.abs(loop.steady_ns - usual_ns) <= ALIKE * usual_ns)[-1])


def iteration_starts(loop: Iterations) -> Ints:
    """From its first call, unless the CPU runs so far ahead that other iterations would fill the picture."""
    is_near = loop.begin - loop.host_start <= FAR_AHEAD * loop.duration
    return np.where(is_near, np.minimum(loop.begin, loop.host_start), loop.begin)
