"""Where a run's time went when no GPU work was recorded: in the ranges of its main thread."""

import numpy as np

from gpuwhy.analysis.run import Run, Selection
from gpuwhy.model.arrays import Ints, Mask, pick, sum_by


def main_thread(run: Run) -> int | None:
    ranges, loop = run.trace.ranges, run.iterations
    if loop is not None:
        return int(np.bincount(loop.marker.thread).argmax())
    roots = np.flatnonzero(run.nesting.parent < 0)
    return (
        int(sum_by(ranges.thread[roots], ranges.duration[roots], len(run.trace.threads)).argmax())
        if len(roots)
        else None
    )


def own_time(selection: Selection) -> Ints:
    """For each range of the main thread, its time in the window less that of the ranges inside it."""
    run = selection.run
    ranges = run.trace.ranges
    inside = selection.span.covered(ranges.start, ranges.end) * (ranges.thread == main_thread(run))
    return np.maximum(inside - sum_by(run.nesting.parent, inside, len(ranges) + 1)[:-1], 0)


def outermost_loops(run: Run, wanted: Mask) -> Ints:
    """For each wanted loop, the outermost of those that it lies directly in; -1 for other ranges."""
    nesting = run.nesting
    return np.where(wanted, nesting.nearest(~(wanted & pick(wanted, nesting.parent, False))), -1)
