"""Put the GPU's times on the CPU's clock, where a capture shows that the two are offset.

Work cannot start before its launch, and cannot end after a call that waited for it has returned. Where most of the
evidence breaks one of those rules by far, one offset is at fault, and the quickest launches say how large it is.
"""

import numpy as np

from gpuwhy.model.arrays import NEVER, Ints, median, pick
from gpuwhy.model.meaning import CallKind, Direction
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Notice, Trace
from gpuwhy.model.units import MS, duration

MAX_SKEW_NS = 1 * MS  # clocks that were synchronised still drift apart, by up to a few hundred microseconds
QUICKEST = 0.01  # of the launches. These start on an idle GPU, within microseconds


def _ends_after_waits(trace: Trace, linked: Ints) -> Ints:
    """For each call that must have waited for some work, how long after its return that work ended."""
    calls, work, launcher = trace.calls, trace.work, trace.work.call[linked]
    reads = (calls.kind[launcher] == CallKind.COPY) & (work.direction[linked] == Direction.TO_HOST)
    late = [work.end[linked[reads]] - calls.end[launcher[reads]]]
    syncs = np.flatnonzero(calls.kind == CallKind.SYNC_DEVICE)
    if len(syncs) and len({each.device for each in trace.streams}) == 1:
        # A thread's calls are in order, so the launch before a synchronize is the one in the nearest row.
        last_work = np.full(len(calls), NEVER, np.int64)
        last_work[launcher] = work.end[linked]
        launches = np.flatnonzero(last_work > NEVER)
        before = pick(launches, np.searchsorted(launches, syncs) - 1)
        is_own = (before >= 0) & (calls.thread[before] == calls.thread[syncs])
        late.append(last_work[before[is_own]] - calls.end[syncs[is_own]])
    return np.concatenate(late)


def _delays(trace: Trace, linked: Ints) -> Ints:
    return trace.work.start[linked] - trace.calls.start[trace.work.call[linked]]


def possible_offset_ns(trace: Trace) -> int:
    """How long after their launch the quickest start, if that is too far from 0. Otherwise 0."""
    delays = _delays(trace, np.flatnonzero(trace.work.call >= 0))
    quickest = int(np.quantile(delays, QUICKEST, method="lower")) if len(delays) else 0
    return quickest if abs(quickest) > MAX_SKEW_NS else 0


def offset_ns(trace: Trace) -> int:
    """How far the GPU's clock is ahead of the CPU's, or 0."""
    if not (quickest := possible_offset_ns(trace)):
        return 0
    linked = np.flatnonzero(trace.work.call >= 0)
    if quickest < 0:
        return quickest if median(_delays(trace, linked)) < -MAX_SKEW_NS else 0
    return quickest if median(_ends_after_waits(trace, linked), 0) > MAX_SKEW_NS else 0


def notice_of(offset: int) -> Notice:
    text = (
        f"The GPU's clock is {duration(abs(offset))} {'ahead of' if offset > 0 else 'behind'} the CPU's, so its "
        "events were moved by that much. Their lengths are as recorded."
    )
    return Notice("clock-offset", text)


def on_one_clock(trace: Trace) -> Trace:
    if not (offset := offset_ns(trace)):
        return trace
    return replace(trace, work=trace.work.shifted(-offset), notices=[*trace.notices, notice_of(offset)])
