"""Records that a capture lost: launches without their work, and work without its launch."""

from functools import cached_property

import numpy as np

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.model.arrays import Ints, Mask, groups, no_ints, pick
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import SYNCS, CallKind


class Losses:
    def __init__(self, activity: Activity) -> None:
        self._activity, self._calls = activity, activity.calls

    def _while_capturing(self, launches: Ints) -> Mask:
        """A launch that is captured into a graph has no work of its own."""
        calls, trace, process = self._calls, self._activity.trace, self._activity.thread_process
        edges, found = trace.meaning.capture_edges, np.zeros(len(launches), np.bool_)
        if not edges:
            return found
        step = trace.per_name(calls.name, lambda name: edges.get(name, 0), np.int8) * self._activity.is_outer
        rows = np.flatnonzero(step)
        for owner, at in groups(process[calls.thread[rows]]):
            own = rows[at][np.argsort(calls.start[rows[at]], kind="stable")]
            depth = np.append(0, np.cumsum(step[own]))
            depth -= depth.min()  # a recording can begin during a capture
            is_open = depth[np.searchsorted(calls.start[own], calls.start[launches])] > 0
            found |= is_open & (process[calls.thread[launches]] == owner)
        return found

    @cached_property
    def launches(self) -> Ints:
        """Those whose work is not on record, in a capture that has some work."""
        activity = self._activity
        if not len(activity.work):
            return no_ints()
        rows = np.flatnonzero(activity.of_kind([CallKind.LAUNCH]) & (activity.last_work < 0))
        if activity.is_piece:  # the work of its last launches may lie in a later piece
            rows = rows[
                self._calls.start[rows] < self._calls.start.compress(activity.last_work >= 0).max(initial=0)
            ]
        return rows[~self._while_capturing(rows)] if len(rows) else rows

    @cached_property
    def unseen(self) -> Intervals:
        """When that work may have run: until its thread has waited for the GPU, or its next recorded work starts."""
        activity, calls, lost = self._activity, self._calls, self.launches
        if not len(lost):
            return Intervals()
        until = np.full(len(lost), activity.window.end_ns)
        for is_sign, time in (
            (activity.of_kind(SYNCS), calls.end),
            (activity.last_work >= 0, pick(activity.work.start, activity.last_work)),
        ):
            signs = np.flatnonzero(is_sign)
            following = pick(signs, np.searchsorted(signs, lost))
            is_own = (following >= 0) & (calls.thread[following] == calls.thread[lost])
            until = np.where(is_own, np.minimum(until, time[following]), until)
        return Intervals.of(calls.start[lost], np.maximum(until, calls.start[lost]))

    @cached_property
    def stand_in(self) -> Ints:
        """For work whose launch was lost, the call of the work before it on its device. Otherwise -1.

        Work that comes before any with a call was launched before the capture began, and has none.
        """
        activity = self._activity
        found = np.full(len(activity.work), -1, np.int32)
        is_unlinked = (activity.launcher < 0) & ~activity.is_migration
        for rows in activity.work_of_device.values() if is_unlinked.any() else ():
            launcher = activity.launcher[rows]
            latest = np.maximum.accumulate(np.where(launcher >= 0, np.arange(len(rows)), -1))
            found[rows] = np.where(is_unlinked[rows], pick(launcher, latest), -1)
        return found
