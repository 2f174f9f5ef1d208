"""Gather the signs of one-time initialisation in a run, or in one piece of it."""

import numpy as np

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.gpu.blockers import LONG_NS
from gpuwhy.model.arrays import FOREVER, NEVER, Ints, Mask, groups, is_among, max_by, pick, runs
from gpuwhy.model.meaning import ALLOCS, COPIES, SYNCS, CallKind
from gpuwhy.model.startup import TIME_UNIT_NS, CallId, SlowCall, Suspects, Usage
from gpuwhy.model.trace import OverheadKind
from gpuwhy.model.units import MS

MIN_NS = 20 * MS  # creating a context takes 80 ms or more; a descheduled thread loses up to about this
STAGING_NS_PER_BYTE = 2  # pageable copies manage 0.5 GB/s even on a Jetson Nano

_NEVER_STARTUP = (CallKind.PREFETCH, CallKind.SHUTDOWN, CallKind.PROFILER, CallKind.POLL)


def ids_of(activity: Activity, rows: Ints) -> list[CallId]:
    calls = activity.calls
    return list(map(CallId, *(column[rows].tolist() for column in (calls.thread, calls.start, calls.end))))


def _kernel_key(activity: Activity, name: int, device: int) -> str:
    return f"{device} {activity.trace.names[name]}"


def _unexplained(activity: Activity, not_waiting_ns: Ints, slow: Ints) -> Ints:
    """Those of the slow calls that neither the size of a copy nor the cut of a longer run accounts for."""
    kind, work = activity.kind[slow], activity.last_work[slow]
    staging_ns = pick(activity.work.size_bytes, work, 0) * STAGING_NS_PER_BYTE
    may_pay = ~is_among(kind, _NEVER_STARTUP)
    may_pay &= ~is_among(kind, COPIES) | ((work >= 0) & (not_waiting_ns[slow] > staging_ns + MIN_NS))
    may_pay &= ~is_among(kind, [*COPIES, *SYNCS]) | (activity.calls.start[slow] >= activity.cut_until)
    return slow[may_pay]


def _slow_call(activity: Activity, row: int, call: CallId, own_ns: int, in_loop: bool) -> SlowCall:
    work, kernel = activity.last_work[row], None
    if work >= 0 and activity.launches_kernel[row]:
        kernel = _kernel_key(activity, activity.work.name[work], activity.device[work])
    name, process = activity.trace.names[activity.calls.name[row]], int(activity.thread_process[call.thread])
    return SlowCall(call, int(activity.kind[row]), name, process, own_ns, kernel, in_loop)


def suspects(activity: Activity, not_waiting_ns: Ints, in_loop: Mask, chosen: Mask) -> Suspects:
    chosen = chosen & activity.is_outer
    loading_ns = activity.overhead_in_calls(OverheadKind.LOADING)
    loads = chosen & (loading_ns > 0)
    loads[loads] = 2 * loading_ns[loads] > not_waiting_ns[loads]
    inits = chosen & activity.of_kind([CallKind.INIT]) & ~loads
    is_slow = not_waiting_ns >= MIN_NS
    # A kernel's first launch is known to be a first use, and so counts however short it is.
    launches = np.flatnonzero(
        activity.launches_kernel & (not_waiting_ns >= LONG_NS) & (activity.last_work >= 0)
    )
    if len(launches):
        name = activity.work.name[activity.last_work[launches]]
        is_slow[launches[np.unique(name, return_index=True)[1]]] = True
    slow = np.flatnonzero(chosen & is_slow & ~loads & ~inits)
    slow = _unexplained(activity, not_waiting_ns, slow) if len(slow) else slow
    return Suspects(
        certain=ids_of(activity, np.flatnonzero(loads | (inits & ~in_loop))),
        in_loop=ids_of(activity, np.flatnonzero(inits & in_loop)),
        slow=[
            _slow_call(activity, row, call, int(not_waiting_ns[row]), bool(in_loop[row]))
            for row, call in zip(slow.tolist(), ids_of(activity, slow), strict=True)
        ],
    )


def _times(activity: Activity, not_waiting_ns: Ints, chosen: Mask) -> dict[str, dict[int, int]]:
    name, names = activity.calls.name, activity.trace.names
    is_long = not_waiting_ns >= TIME_UNIT_NS
    short, long = np.bincount(name.compress(chosen & ~is_long)), np.flatnonzero(chosen & is_long)
    found = {names[each]: {0: int(short[each])} for each in np.flatnonzero(short).tolist()}
    for each, at in groups(name[long]):
        units, counts = np.unique(not_waiting_ns[long[at]] // TIME_UNIT_NS, return_counts=True)
        found.setdefault(names[each], {}).update(zip(units.tolist(), counts.tolist(), strict=True))
    return found


def _highest(keys: Ints, values: Ints) -> dict[int, int]:
    highest = max_by(keys, values, int(keys.max(initial=-1)) + 1)
    return {key: int(highest[key]) for key in np.flatnonzero(highest > NEVER).tolist()}


def _lowest(keys: Ints, values: Ints) -> dict[int, int]:
    return {key: -value for key, value in _highest(keys, -values).items()}


def usage(activity: Activity, not_waiting_ns: Ints, chosen: Mask) -> Usage:
    """Only the chosen calls are counted. Others may still be the first or the last."""
    calls, work, devices = activity.calls, activity.work, len(activity.trace.devices)
    uses = np.flatnonzero(activity.of_kind([*ALLOCS, *COPIES, CallKind.LAUNCH, CallKind.MEMSET]))
    # A thread's calls are in order of time, so only its first and its last use matter.
    uses = uses[[at for _, part in runs(calls.thread[uses]) for at in (part.start, part.stop - 1)]]
    process, used_at = activity.thread_process[calls.thread[uses]], calls.start[uses]
    launched = _lowest(work.name.astype(np.int64) * devices + activity.device, activity.issued)
    return Usage(
        first_use=_lowest(process, used_at),
        last_use=_highest(process, used_at),
        first_work=int(work.start.min(initial=FOREVER)),
        first_launch={_kernel_key(activity, *divmod(key, devices)): at for key, at in launched.items()},
        times=_times(activity, not_waiting_ns, chosen),
        devices=list(activity.work_of_device),
    )
