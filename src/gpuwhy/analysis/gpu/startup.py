"""Tell which calls paid for one-time initialisation.

CUDA creates its context and loads modules and libraries on first use, and bills that to whichever
call came first. So the sign is a call far slower than its like, for no reason that the capture shows.
"""

import numpy as np

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.model.arrays import FOREVER, NEVER, Ints, Mask, max_by, median, pick
from gpuwhy.model.meaning import ALLOCS, COPIES, FREES, SYNCS, CallKind
from gpuwhy.model.trace import OverheadKind
from gpuwhy.model.units import MS

MIN_NS = 20 * MS  # creating a context takes 80 ms or more; a descheduled thread loses up to about this
TIMES_THE_USUAL = 20
STAGING_NS_PER_BYTE = 2  # pageable copies manage 0.5 GB/s even on a Jetson Nano
LONG_PINNING_NS = 100 * MS  # setting up the pool of pinned memory takes less
MAX_LIBRARIES = 5  # that initialise inside an allocation, or inside a free

_NEVER_STARTUP = (CallKind.PREFETCH, CallKind.SHUTDOWN, CallKind.PROFILER, CallKind.POLL)


def startup_calls(activity: Activity, not_waiting_ns: Ints, iterations: Iterations | None) -> Mask:
    calls, work = activity.calls, activity.work
    steady = iterations.of_call >= max(iterations.warmup, 1) if iterations else np.zeros(len(calls), np.bool_)
    loading = activity.overhead_in_calls(OverheadKind.LOADING)
    found = (activity.of_kind([CallKind.INIT]) & ~steady) | ((loading > 0) & (2 * loading > not_waiting_ns))
    slow = np.flatnonzero(
        (not_waiting_ns >= MIN_NS) & activity.is_outer & ~found & ~activity.of_kind(_NEVER_STARTUP)
    )
    if not len(slow):
        return found & activity.is_outer

    process = activity.thread_process[calls.thread]
    processes = len(activity.trace.processes)
    uses = np.flatnonzero(activity.of_kind([*ALLOCS, *COPIES, CallKind.LAUNCH, CallKind.MEMSET]))
    first_use = -max_by(process[uses], -calls.start[uses], processes)[process[slow]]
    last_use = max_by(process[uses], calls.start[uses], processes)[process[slow]]
    is_first = (calls.start[slow] <= first_use) & (not activity.is_later)
    own = activity.last_work[slow]
    names, name_of = np.unique(calls.name[slow], return_inverse=True)
    usual = np.array([_usual(not_waiting_ns[calls.name == name]) for name in names], np.int64)[name_of]
    paid = is_first | (not_waiting_ns[slow] >= TIMES_THE_USUAL * usual)

    # A first call can be a synchronize, but a later long one is a wait that the capture does not explain.
    first_work = work.start.min() if len(work) else NEVER
    paid &= ~activity.of_kind(SYNCS)[slow] | (is_first & (calls.start[slow] < first_work))
    paid &= ~activity.of_kind(FREES)[slow] | (calls.start[slow] < last_use)
    staging_ns = pick(work.size_bytes, own, 0) * STAGING_NS_PER_BYTE
    paid &= ~activity.of_kind(COPIES)[slow] | ((own >= 0) & (not_waiting_ns[slow] > staging_ns + MIN_NS))
    paid &= ~activity.of_kind([*COPIES, *SYNCS])[slow] | (calls.start[slow] >= activity.cut_until)
    # Code is loaded on a kernel's first launch on each device.
    launches = activity.launches_kernel[slow] & (own >= 0)
    first_run = np.zeros(len(slow), np.bool_)
    if launches.any():
        key = work.name.astype(np.int64) * len(activity.trace.devices) + activity.device
        earliest = -max_by(key, -activity.issued, int(key.max()) + 1)
        first_run = launches & (activity.issued[own] <= earliest[key[own]])
    paid &= np.where(launches, first_run, ~steady[slow])
    if len(activity.work_of_device) == 1:  # each further GPU has a context to pay for
        paid &= ~_only_large(activity, slow, paid, not_waiting_ns[slow])
    found[slow[paid]] = True
    return found & activity.is_outer


def _only_large(activity: Activity, slow: Ints, paid: Mask, own_ns: Ints) -> Mask:
    """Once there is a context, allocations are slow for their size if they pin much, or if many are slow.

    A later piece of a long run cannot count them, and takes them to be many.
    """
    if activity.is_later:
        return np.isin(activity.kind[slow], [*ALLOCS, *FREES])
    start = activity.calls.start[slow]
    later = paid & (start > start[paid].min(initial=FOREVER))
    found = later & (activity.kind[slow] == CallKind.ALLOC_HOST) & (own_ns >= LONG_PINNING_NS)
    for kinds in (ALLOCS, FREES):
        alike = later & np.isin(activity.kind[slow], kinds)
        found |= alike & (alike.sum() > MAX_LIBRARIES)
    return found


def _usual(durations: Ints) -> int:
    """What such a call takes without initialisation: the lower half, since a few calls may all pay."""
    return median(np.sort(durations)[: len(durations) // 2])
