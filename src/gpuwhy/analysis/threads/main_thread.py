"""Where a run's time went when no GPU work was recorded: in the ranges of its main thread."""

import numpy as np

from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model.arrays import Ints, Mask, pick, sum_by
from gpuwhy.model.intervals import Intervals


def main_thread(nesting: Nesting, loop: Iterations | None) -> int | None:
    ranges = nesting.ranges
    if loop is not None:
        return int(np.bincount(loop.marker.thread).argmax())
    roots = np.flatnonzero(nesting.parent < 0)
    return (
        int(sum_by(ranges.thread[roots], ranges.duration[roots], len(nesting.trace.threads)).argmax())
        if len(roots)
        else None
    )


def own_time(nesting: Nesting, loop: Iterations | None, span: Intervals) -> Ints:
    """For each range of the main thread, its time in the window less that of the ranges inside it."""
    ranges = nesting.ranges
    inside = span.covered(ranges.start, ranges.end) * (ranges.thread == main_thread(nesting, loop))
    return np.maximum(inside - sum_by(nesting.parent, inside, len(ranges) + 1)[:-1], 0)


def outermost_loops(nesting: Nesting, wanted: Mask) -> Ints:
    """For each wanted loop, the outermost of those that it lies directly in; -1 for other ranges."""
    return np.where(wanted, nesting.nearest(~(wanted & pick(wanted, nesting.parent, False))), -1)
