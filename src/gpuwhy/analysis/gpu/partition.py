"""Give each nanosecond of the window exactly one label, for one device."""

from collections import defaultdict

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.gpu.one_time import first_uses
from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.model import shares
from gpuwhy.model.arrays import FOREVER, NEVER, Ints, groups, pick, running_max, searchsorted, selector
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import ALLOCS, COPIES, FREES, SUBMITS, SYNCS, CallKind
from gpuwhy.model.report import ACCELERATOR, IDLE_LABELS, Window
from gpuwhy.model.trace import OverheadKind
from gpuwhy.model.units import MS

_LABEL_OF_KINDS = {
    "profiler": [CallKind.PROFILER],
    "allocation": [*ALLOCS, *FREES, CallKind.POOL, CallKind.SHUTDOWN, CallKind.INIT],
    "copy_staging": [*COPIES, CallKind.PREFETCH],
    "sync": [*SYNCS, CallKind.POLL],
    "launch": [CallKind.LAUNCH, CallKind.MEMSET, CallKind.RECORD, CallKind.WAIT_EVENT],
}
MIN_LEAD_IN_NS = 1 * MS  # on an idle GPU, work starts within microseconds of its launch
CONTEXT_NS = 50 * MS  # making one takes longer
_IDLE = list(IDLE_LABELS)


class Partition(Struct, frozen=True):
    labels: dict[str, Intervals]
    host_by_thread: dict[int, Intervals]
    lead_in: Intervals  # the first work's wait behind work from before the capture began

    def time(self, window: Window) -> dict[str, int]:
        return {label: spans.within(window.start_ns, window.end_ns) for label, spans in self.labels.items()}


def _busy(activity: Activity, device: int | None) -> dict[str, Intervals]:
    own, talking, kernel = activity.device == device, activity.is_communication, activity.is_kernel
    compute = activity.spans_of(own & kernel & ~talking)
    communication = activity.spans_of(own & talking) - compute
    copy = activity.spans_of(own & ~kernel) - compute - communication
    return {"compute": compute, "communication": communication, "copy": copy}


def _awaited(activity: Activity, stand_in: Ints, rows: Ints, idle: Intervals) -> tuple[Ints, Ints]:
    """For each gap, the thread that launches the next work, or -1, and when that launch returned."""
    calls = activity.calls
    rows = rows.compress(~activity.is_migration.take(rows))  # nobody launches a migration
    following = searchsorted(activity.work.start.take(rows), idle.end)
    call = pick(activity.launcher, work := pick(rows, following))
    thread, returned = pick(calls.thread, call), pick(calls.end, call, NEVER)
    lost = pick(stand_in, work)  # its thread is known, but not when it launched
    thread, returned = (
        np.where(lost >= 0, pick(calls.thread, lost), thread),
        np.where(lost >= 0, FOREVER, returned),
    )
    launches = activity.launcher.take(rows)
    launches = launches[selector(launches >= 0)]
    if len(launches):
        last_thread = calls.thread[launches[-1]]
    elif len(calls) and not activity.of_kind(SUBMITS).any():
        last_thread = np.bincount(calls.thread, calls.duration).argmax()
    else:
        last_thread = -1  # launches whose work was not recorded: nothing says that the GPU was idle
    tail = following == len(rows)
    return np.where(tail, last_thread, thread), np.where(tail, FOREVER, returned)


def _by_thread(activity: Activity, thread: Ints, gaps: Intervals) -> dict[int, Intervals]:
    """Before a thread's first event, the first thread of its process holds up the GPU while that still makes calls."""
    trace, found = activity.trace, defaultdict[int, Intervals](Intervals)
    first_call = {each: activity.calls.start[part.start] for each, part in activity.calls_of_thread.items()}
    for key, at in groups(np.where(gaps.end > gaps.start, thread + 1, 0)):
        if not key:
            continue
        own, spans = key - 1, gaps.where(at)
        born = first_call[own]
        for table in (trace.ranges, trace.os_calls):
            row = np.searchsorted(table.thread, own)
            born = min(born, table.start[row]) if row < len(table) and table.thread[row] == own else born
        if born > spans.start[0] and not activity.is_later:
            process = activity.thread_process[own]
            fellows = [each for each in first_call if activity.thread_process[each] == process]
            founder = min(fellows, key=first_call.__getitem__)
            starts = activity.calls.start[activity.calls_of_thread[founder]]
            early = spans & Intervals.span(int(NEVER), int(starts[starts < born].max(initial=NEVER)))
            found[founder] |= early
            spans -= early
        found[own] |= spans
    return found


def _until_others_started(host: Intervals, startup: Intervals) -> Intervals:
    """A thread that goes on just as another one's initialisation ends was waiting for that."""
    shared = host & startup.where(host.holds(startup.end - 1))
    went_on = host.end[np.searchsorted(host.end, shared.end)]
    return shared.where(went_on - shared.end <= shares.SMALL * shared.lengths)


def _by_thread_state(waits: Waits, label_of_call: Ints, thread: int, idle: Intervals) -> dict[str, Intervals]:
    activity = waits.activity
    part = activity.calls_of_thread[thread]
    rows = np.flatnonzero(label_of_call[part] >= 0) + part.start
    end = running_max(activity.calls.end[rows])
    start = np.maximum(waits.blockers.since[rows], np.append(NEVER, end[:-1]))
    lasting = selector(end > start)
    in_calls, label = Intervals(start[lasting], end[lasting]), label_of_call[rows[lasting]]

    profiler = activity.overhead(OverheadKind.PROFILER, thread)
    loading = activity.overhead(OverheadKind.LOADING, thread)
    found = {"profiler": idle & profiler, "startup": (idle & loading) - profiler}
    idle = idle - (profiler | loading)
    _, call, start, end = in_calls.overlaps(idle.start, idle.end)
    for position, at in groups(label[call]):
        name = _IDLE[position]
        found[name] = Intervals(start.take(at), end.take(at)) | found.get(name, Intervals())
    host = idle - in_calls
    found["sync"] = found.get("sync", Intervals()) | (host & waits.host_functions)
    host -= waits.host_functions
    once = _until_others_started(host, waits.startup) | (host & waits.compiling)
    once |= first_uses(activity, thread, host - once)
    return found | {"startup": found["startup"] | once, "host": host - once}


def partition(waits: Waits, device: int | None) -> Partition:
    activity = waits.activity
    window = activity.window
    rows = activity.work_of_device.get(-1 if device is None else device, np.empty(0, np.int64))
    busy = Intervals() if device is None else activity.busy.get(device, Intervals())
    accelerated = activity.accelerating - busy
    idle = (busy | accelerated).gaps(window.start_ns, window.end_ns)
    thread, returned = _awaited(activity, waits.losses.stand_in, rows, idle)
    launched = np.clip(returned, idle.start, idle.end)

    label_of_kind = np.full(len(CallKind), -1, np.int8)
    for label, kinds in _LABEL_OF_KINDS.items():
        label_of_kind[kinds] = _IDLE.index(label)
    label_of_call = np.where(
        waits.is_startup, np.int8(_IDLE.index("startup")), label_of_kind.take(activity.kind)
    )
    label_of_call[~activity.is_outer] = -1

    pieces: dict[str, list[Intervals]] = defaultdict(list)
    pieces["unknown"].append(idle.where(thread < 0))
    pieces["queued"].append(Intervals(launched, idle.end).where((thread >= 0) & (launched < idle.end)))
    host_by_thread = {}
    for own, gaps in _by_thread(activity, thread, Intervals(idle.start, launched)).items():
        found = _by_thread_state(waits, label_of_call, own, gaps)
        host_by_thread[own] = found["host"]
        for label, spans in found.items():
            pieces[label].append(spans)
    labels = _busy(activity, device) | ({ACCELERATOR: accelerated} if len(activity.trace.tasks) else {})
    labels |= {label: Intervals.union(pieces[label]) for label in IDLE_LABELS}
    if len(unseen := waits.losses.unseen & idle):  # work that is missing is never idle time
        unseen -= labels["startup"] | labels["profiler"]
        labels |= {label: labels[label] - unseen for label in IDLE_LABELS} | {
            "unknown": labels["unknown"] | unseen
        }
        host_by_thread = {thread: spans - unseen for thread, spans in host_by_thread.items()}
    first_ns = max(int(busy.start[0]) if len(busy) else 0, activity.cut_until)
    calls, held_up = activity.calls, np.flatnonzero(waits.unexplained_ns > 0)
    held_up = held_up[calls.start[held_up] < activity.cut_until]
    waiting = labels["queued"] | (Intervals.of(calls.start[held_up], calls.end[held_up]) & idle)
    before_any = waiting & Intervals.span(window.start_ns, first_ns)
    # A process that has only just made its context has no earlier work.
    is_new = waits.startup.within(window.start_ns, first_ns) >= CONTEXT_NS
    lead_in = Intervals() if is_new else before_any.where(before_any.lengths >= MIN_LEAD_IN_NS)
    return Partition(labels, host_by_thread, lead_in)
