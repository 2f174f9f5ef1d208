"""Which functions and lines some time was spent in."""

from collections import Counter

import numpy as np

from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.analysis.threads.stalls import ThreadStates
from gpuwhy.analysis.threads.workers import CONTENDED
from gpuwhy.model.arrays import Ints, Mask, factorize, pick, sum_by
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import Frame
from gpuwhy.model.report import HotFunction
from gpuwhy.model.trace import Lines, Trace

MAX_FUNCTIONS = 200


def _instants(states: ThreadStates, thread: int, lines: Lines) -> Ints:
    """The sampler takes the GIL from a running thread, so its sample also stands for the moment before that wait."""
    waits = states.stalls(thread).spans(*CONTENDED)
    began = pick(waits.start, np.searchsorted(waits.start, lines.start, side="right") - 1)
    return np.where(lines.holds_gil & waits.holds(lines.start), began - 1, lines.start)


def time_by_stack(states: ThreadStates, spans: dict[int, Intervals]) -> Counter[tuple[Frame, ...]]:
    """For each stack of the user's Python frames, how much of these threads' spans it holds.

    A sample shows only its own instant, so those that were taken inside the spans divide them.
    """
    trace, found = states.trace, Counter[tuple[Frame, ...]]()
    for thread, chosen in spans.items():
        lines = trace.lines.take(states.rows("lines", thread))
        sampled_ns = int(chosen.covered(lines.start, lines.end).sum())
        # A sample that had to wait for the GIL stands for that wait too.
        weight = np.append(lines.duration[:1], lines.duration[:-1])
        inside = chosen.holds(lines.start) | chosen.holds(_instants(states, thread, lines))
        names, name = factorize(lines.name[inside])
        totals = sum_by(name, weight[inside], len(names)).tolist()
        whole = max(sum(totals), 1)
        for stack, total in zip(names.tolist(), totals, strict=True):
            if frames := trace.meaning.frames[stack]:
                found[frames] += sampled_ns * total // whole
    return +found


def time_by_line(stacks: Counter[tuple[Frame, ...]]) -> Counter[Frame]:
    found = Counter[Frame]()
    for frames, ns in stacks.items():
        found[frames[0]] += ns
    return found


def rows_at(states: ThreadStates, thread: int, line: Frame) -> Ints:
    """The thread's rows of `lines` that have this line innermost."""
    trace, rows = states.trace, states.rows("lines", thread)
    return rows[
        np.isin(
            trace.lines.name[rows],
            [name for name, each in trace.meaning.frames.items() if each[:1] == (line,)],
        )
    ]


def hot_functions(trace: Trace, chosen: Mask) -> list[HotFunction]:
    """From these CPU samples, the most of its own first."""
    samples, own, inside = trace.samples.take(chosen), Counter[str](), Counter[str]()
    pairs, pair = factorize((samples.stack.astype(np.int64) + 1) << 32 | samples.name)
    for key, count in zip(pairs.tolist(), np.bincount(pair).tolist(), strict=True):
        stack, leaf = (key >> 32) - 1, trace.names[key & 0xFFFFFFFF]
        own[leaf] += count
        inside.update(dict.fromkeys(trace.meaning.functions.get(stack, (leaf,)), count))
    ranked = sorted(inside, key=lambda name: (-own[name], -inside[name], name))[:MAX_FUNCTIONS]
    return [
        HotFunction(name, own[name], own[name] / len(samples), inside[name] / len(samples)) for name in ranked
    ]


def slowest_line(states: ThreadStates, spans: dict[int, Intervals]) -> tuple[Frame, int] | None:
    return next(iter(time_by_line(time_by_stack(states, spans)).most_common(1)), None)


def slowest_ranges(nesting: Nesting, states: ThreadStates, spans: dict[int, Intervals]) -> Ints:
    """The rows of the function or loop that has the most of these spans in its own statements."""
    ranges, inside = nesting.ranges, np.zeros(len(nesting.ranges), np.int64)
    for thread, chosen in spans.items():
        rows = states.rows("ranges", thread)
        inside[rows] = chosen.covered(ranges.start[rows], ranges.end[rows])
    own = np.maximum(inside - sum_by(nesting.parent, inside, len(ranges) + 1)[:-1], 0)
    if not own.any():
        return own[:0]
    return np.flatnonzero((ranges.family == np.bincount(ranges.family, own).argmax()) & (inside > 0))
