"""A program pauses while the agent starts its profiler, or has PyTorch's write its trace and start again."""

import numpy as np

from gpuwhy.model.canonical import canonical
from gpuwhy.model.records import replace
from gpuwhy.model.trace import OverheadKind, Overheads, RangeKind, Trace

Pause = tuple[int, int, int, int]  # pid, tid, start and end
NAME = "gpuwhy starts or empties the profiler"


def bridged(trace: Trace, pauses: list[Pause]) -> Trace:
    """Each pause becomes the profiler's own time, without samples. A range that it cut in two is joined."""
    positions = {(trace.processes[each.process].pid, each.tid): at for at, each in enumerate(trace.threads)}
    known = sorted(
        (began, ended, positions[pid, tid]) for pid, tid, began, ended in pauses if (pid, tid) in positions
    )
    if not known:
        return trace
    ranges, end, is_kept = trace.ranges, trace.ranges.end.copy(), np.ones(len(trace.ranges), np.bool_)
    samples = trace.samples
    for began, ended, thread in known:
        samples = samples.take((samples.thread != thread) | (samples.start < began) | (samples.start > ended))
        own = is_kept & (ranges.thread == thread) & (ranges.kind == RangeKind.USER)
        before = np.flatnonzero(own & (ranges.start < began) & (end >= began) & (end < ended))
        after = np.flatnonzero(
            own & (ranges.start > began) & (ranges.start <= ended) & (end > ended)
        ).tolist()
        for first in before.tolist():  # both go from the outermost inwards
            if after and ranges.name[first] == ranges.name[after[0]]:
                second = after.pop(0)
                end[first], is_kept[second] = end[second], False
    start, stop, threads = np.array(known, np.int64).T
    overheads = Overheads(start, stop, np.array(len(trace.names)), threads, np.array(OverheadKind.PROFILER))
    return canonical(
        replace(
            trace,
            names=[*trace.names, NAME],
            samples=samples,
            ranges=replace(ranges, end=end).take(is_kept),
            overheads=Overheads.concat([trace.overheads, overheads]),
        )
    )
