"""What each GPU, and the thread that feeds it, was doing at every moment."""

import numpy as np

from gpuwhy.analysis.run import Run
from gpuwhy.analysis.threads.host_code import rows_of_thread
from gpuwhy.analysis.timeline.layout import thread_title, threads_by_importance
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.report import Window
from gpuwhy.model.timeline import States


def _states(group: str, labels: dict[str, Intervals], window: Window) -> States:
    """The labels must cover the window, without overlap."""
    span = Intervals.span(window.start_ns, window.end_ns)
    starts = [(each & span).start for each in labels.values()]
    start = np.concatenate(starts)
    order = np.argsort(start, kind="stable")
    label = np.repeat(np.arange(len(labels), dtype=np.int8), list(map(len, starts)))
    return States(group, list(labels), np.append(start[order], window.end_ns), label[order])


def gpu_states(run: Run, window: Window) -> list[States]:
    """The chosen GPU first."""
    devices = sorted(run.activity.busy, key=lambda each: each != run.device)
    return [_states(run.trace.devices[each].label, run.partition(each).labels, window) for each in devices]


def cpu_states(run: Run, window: Window) -> States | None:
    if not (order := threads_by_importance(run)):
        return None
    calls, os_calls, main = run.calls, run.trace.os_calls, order[0]
    helpers = [helper for helper, owner in run.nesting.works_for.items() if owner == main]
    rows = np.concatenate([rows_of_thread(calls.thread, thread) for thread in (main, *helpers)])
    waiting = Intervals.of(run.waits.blockers.since[rows], run.waits.released[rows])
    in_calls = Intervals.of(calls.start[rows], calls.end[rows]) - waiting
    # While a helper works, the main thread is blocked on its behalf.
    ranges = run.trace.ranges
    helping = np.flatnonzero(np.isin(ranges.thread, helpers) & (run.nesting.parent < 0))
    rows = rows_of_thread(os_calls.thread, main)
    blocked = Intervals.of(os_calls.start[rows], os_calls.end[rows]) - waiting - in_calls
    blocked -= Intervals.of(ranges.start[helping], ranges.end[helping])
    own = (waiting | in_calls | blocked).gaps(window.start_ns, window.end_ns)
    return _states(
        thread_title(run, main), {"own": own, "calls": in_calls, "waiting": waiting, "os": blocked}, window
    )
