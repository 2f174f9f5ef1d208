"""Sum the waits of each API function, with what they waited for and why."""

import numpy as np

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model.arrays import Ints, Mask, expand, groups, pick, running_max, searchsorted, sum_by
from gpuwhy.model.explanations import WaitCause, WaitDetail
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import COPIES, SYNCS, CallKind, Role
from gpuwhy.model.report import Named, Wait
from gpuwhy.model.trace import Content, Trace

NAMED_WORK = 5


def accelerators(trace: Trace) -> list[str]:
    """Those that did a real part of the work."""
    busy = sum_by(trace.tasks.engine, trace.tasks.duration, len(trace.names))
    return [trace.names[engine] for engine in np.flatnonzero(10 * busy > busy.max(initial=0))]


def _edges(activity: Activity) -> dict[int, tuple[Ints, Ints]]:
    """For each device's work, its start and the latest end so far."""
    work = activity.work
    return {
        device: (work.start.take(rows), running_max(work.end.take(rows)))
        for device, rows in activity.work_of_device.items()
    }


def _awaited_work(
    waits: Waits, rows: Ints, earlier: Ints, edges: dict[int, tuple[Ints, Ints]]
) -> list[Named]:
    """What the GPU ran while these calls waited for it."""
    activity = waits.activity
    trace, work = activity.trace, activity.work
    rows = rows.compress(waits.waited_ns[rows] > 0)
    totals = np.zeros(len(trace.names), np.int64)
    for device, at in groups(waits.device[rows]):
        waiting = Intervals.of(trace.calls.start[rows[at]], waits.released[rows[at]])
        counted = earlier[(waits.device[earlier] == device) & (waits.waited_ns[earlier] > 0)]
        waiting -= Intervals.of(trace.calls.start[counted], waits.released[counted])
        ran = activity.work_of_device[device]
        start, reach = edges[device]
        near = Intervals.of(searchsorted(reach, waiting.start), searchsorted(start, waiting.end))
        ran = ran[expand(near.start, near.end)[1]].astype(np.intp)
        totals += sum_by(work.name[ran], waiting.covered(work.start[ran], work.end[ran]), len(totals))
    longest = np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)].tolist()
    return [
        Named(trace.names[name], int(totals[name]), trace.meaning.label(trace.names[name]))
        for name in longest
    ]


def _inside(nesting: Nesting, rows: Ints) -> str | None:
    """The range that most of these calls' time lies in. Within a library, its entry and its last public step."""
    names, family = nesting.families
    if not names:
        return None

    def main(ranges: Ints) -> str | None:
        totals = sum_by(pick(family, ranges), nesting.trace.calls.duration[rows], len(names) + 1)
        top = int(totals.argmax())
        return names[top] if top < len(names) and 2 * totals[top] > totals.sum() else None

    inner = nesting.around_call[rows]
    inner = np.where(
        pick(nesting.ranges.roles, inner, 0) & Role.INTERNAL > 0, pick(nesting.parent, inner), inner
    )
    path = dict.fromkeys(filter(None, (main(nesting.library_around_call[rows]), main(inner))))
    return " > ".join(path) or None


def _cause(waits: Waits, rows: Ints) -> WaitCause:
    activity, blockers = waits.activity, waits.blockers
    kind = activity.kind[rows[0]]
    if blockers.queue_full[rows].any():
        return WaitCause.FULL_QUEUE
    if kind == CallKind.LAUNCH and blockers.launch_blocking:
        return WaitCause.LAUNCH_BLOCKING
    if kind in COPIES:
        own = (blockers.of_call[rows] == activity.last_work[rows]) & (blockers.of_call[rows] >= 0)
        mostly_copying = 2 * activity.launched_ns[rows[own]].sum() > waits.waited_ns[rows].sum()
        return WaitCause.OWN_WORK if mostly_copying else WaitCause.EARLIER_WORK
    if kind in SYNCS:
        return WaitCause.SYNC
    return {CallKind.POLL: WaitCause.POLLING, CallKind.PREFETCH: WaitCause.OWN_WORK}.get(
        kind, WaitCause.EARLIER_WORK
    )


def _gaps_ns(waits: Waits, rows: Ints) -> int:
    """The short stretches in which the GPU was idle before it released these calls."""
    rows = rows[~waits.is_startup[rows]]
    blocked_ns = waits.released[rows] - waits.activity.calls.start[rows]
    named_ns = waits.waited_ns[rows] + waits.accelerator_ns[rows] + waits.unexplained_ns[rows]
    return int(np.maximum(blocked_ns - named_ns - waits.profiler_ns[rows], 0).sum())


def wait_totals(
    waits: Waits, nesting: Nesting, chosen: Mask, piece_from: int | None = None
) -> list[tuple[Wait, WaitDetail]]:
    """For the chosen calls, the longest first. Explanations are left to `render`.

    For a piece of a capture, all awaited work is named, and the time that earlier calls spent too is theirs.
    """
    activity = waits.activity
    trace, calls = activity.trace, activity.calls
    blocking = np.flatnonzero(waits.blocking & chosen)
    is_earlier = waits.blocking & (calls.start < piece_from) if piece_from is not None else chosen[:0]
    before = np.flatnonzero(is_earlier)
    found, edges, engines = [], _edges(activity), accelerators(trace)
    for name, at in groups(calls.name[blocking]):
        rows, earlier = blocking.take(at), before[calls.name[before] == name]
        lasted, counted = (Intervals.of(calls.start[each], calls.end[each]) for each in (rows, earlier))
        paying = rows.compress(waits.is_startup[rows])
        wait = Wait(
            api=trace.names[name],
            count=len(rows),
            total_ns=int(calls.duration[rows].sum()),
            wall_ns=(lasted - counted).total,
            waited_for_gpu_ns=int(waits.waited_ns[rows].sum()) if trace.holds(Content.GPU_WORK) else None,
            waited_for_accelerator_ns=int(waits.accelerator_ns[rows].sum()) if engines else None,
            own_ns=int(waits.own_ns[rows].sum()),
            unexplained_ns=int(waits.unexplained_ns[rows].sum()),
            startup_ns=int(waits.own_ns[paying].sum()),
            startup_count=len(paying),
            profiler_ns=int(waits.profiler_ns[rows].sum()),
            implicit=activity.kind[rows[0]] not in (*SYNCS, CallKind.POLL),
            waited_for=_awaited_work(waits, rows, earlier, edges)[
                : NAMED_WORK if piece_from is None else None
            ],
            inside=_inside(nesting, rows),
            explanation="",
        )
        in_startup_ns = int(waits.profiler_ns[paying].sum())
        at_cut_ns = int(waits.unexplained_ns[rows[calls.start[rows] < activity.cut_until]].sum())
        is_at_cut = 2 * at_cut_ns > (wait.unexplained_ns or 0)
        cause = _cause(waits, rows)
        gaps_ns = _gaps_ns(waits, rows) if cause == WaitCause.SYNC else 0
        is_behind_function = 2 * (lasted & waits.host_functions).total > (wait.unexplained_ns or 0)
        found.append(
            (wait, WaitDetail(cause, in_startup_ns, engines, is_at_cut, gaps_ns, is_behind_function))
        )
    return sorted(found, key=lambda pair: (-pair[0].total_ns, pair[0].api))
