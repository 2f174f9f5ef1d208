"""Split each blocking call's time into waiting for the GPU, its own cost, and the unexplained."""

from functools import cached_property

import numpy as np

from gpuwhy.analysis.gpu.blockers import LONG_NS, Blockers
from gpuwhy.analysis.gpu.host_functions import host_functions
from gpuwhy.analysis.gpu.one_time import compiling
from gpuwhy.analysis.gpu.startup import startup_calls
from gpuwhy.analysis.gpu.startup_signs import MIN_NS
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.model.arrays import Ints, Mask, groups, is_among, sparse
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import COPIES, SYNCS, CallKind
from gpuwhy.model.trace import OverheadKind


class Waits:
    """Every array has a row for each call."""

    def __init__(self, blockers: Blockers, iterations: Iterations | None) -> None:
        self.blockers = blockers
        self.activity = activity = blockers.activity
        self.losses, self.compiling = blockers.losses, compiling(activity.trace)
        calls, work = activity.calls, activity.work
        blocked = np.flatnonzero(blockers.of_call >= 0)
        blocker = blockers.of_call[blocked]
        self.released: Ints = calls.start.copy()
        self.released[blocked] = np.clip(work.end.take(blocker), calls.start[blocked], calls.end[blocked])
        self.released[blockers.queue_full] = calls.end[blockers.queue_full]
        self.waited_ns: Ints = np.zeros(len(calls), np.int64)
        self.device: Ints = activity.call_device.copy()
        self.device[blocked] = activity.device.take(blocker)
        waiting = np.flatnonzero(self.released > calls.start)
        waiting = waiting[is_among(self.device[waiting], list(activity.busy))]
        for device, at in groups(self.device[waiting]):
            rows = waiting.take(at)
            self.waited_ns[rows] = activity.busy[device].covered(calls.start[rows], self.released[rows])
        self.accelerator_ns, late_ns = self._for_accelerators()
        not_waiting_ns = calls.duration - self.waited_ns - self.accelerator_ns
        self.is_startup: Mask = startup_calls(activity, not_waiting_ns, iterations)
        self.profiler_ns: Ints = np.minimum(activity.overhead_in_calls(OverheadKind.PROFILER), not_waiting_ns)

        self.unexplained_ns: Ints = sparse(self._unexplained_ns(not_waiting_ns, late_ns))
        self.own_ns: Ints = not_waiting_ns - self.unexplained_ns
        self.profiler_ns = sparse(self.profiler_ns)
        self.blocking: Mask = blockers.blocking | self.is_startup

    def _stalled_ns(self, rows: Ints) -> Ints:
        """How long the GPU was idle, in long stretches, before it released each of these calls."""
        activity, found = self.activity, np.zeros(len(rows), np.int64)
        for device, busy in activity.busy.items():
            own = rows[at := np.flatnonzero(self.device[rows] == device)]
            if len(own):
                idle = (busy | activity.accelerating).gaps(activity.window.start_ns, activity.window.end_ns)
                found[at] = idle.where(idle.lengths >= LONG_NS).covered(
                    activity.calls.start[own], self.released[own]
                )
        return found

    def _unexplained_ns(self, not_waiting_ns: Ints, late_ns: Ints) -> Ints:
        activity, calls = self.activity, self.activity.calls
        found = np.zeros(len(calls), np.int64)
        # A synchronize has no work of its own, so a long stretch of it over an idle GPU is a riddle.
        rows = np.flatnonzero(activity.of_kind([*SYNCS, CallKind.POLL]) & ~self.is_startup)
        found[rows] = not_waiting_ns[rows]
        if len(activity.work):
            idle = (self._stalled_ns(rows), calls.end[rows] - self.released[rows] - late_ns[rows])
            found[rows] = sum(each * (each >= LONG_NS) for each in idle)
        # So is a copy that was held up where a longer run was cut.
        is_held_up = (
            activity.of_kind(COPIES) & (calls.start < activity.cut_until) & (not_waiting_ns >= MIN_NS)
        )
        held_up = np.flatnonzero(is_held_up & ~self.is_startup)
        found[held_up], rows = not_waiting_ns[held_up], np.append(rows, held_up)
        found[rows] = np.maximum(found[rows] - self.profiler_ns[rows], 0)
        return found

    def _for_accelerators(self) -> tuple[Ints, Ints]:
        """How long each blocking call waited while only an accelerator worked, and how much of that came last."""
        activity, calls = self.activity, self.activity.calls
        whole, late = (np.broadcast_to(np.int64(0), len(calls)),) * 2
        if len(activity.accelerating):
            alone = activity.accelerating - Intervals.union(activity.busy.values())
            syncs = activity.of_kind([*SYNCS, CallKind.POLL])
            # Any other call waits only until the work that it was blocked on has ended.
            late = alone.covered(self.released, calls.end) * syncs
            whole = alone.covered(calls.start, self.released) + late
            whole = np.minimum(whole, calls.duration - self.waited_ns)
        return whole, late

    @cached_property
    def host_functions(self) -> Intervals:
        return host_functions(self.activity)

    @cached_property
    def startup_ns(self) -> Ints:
        return sparse(self.own_ns * self.is_startup)

    @cached_property
    def startup(self) -> Intervals:
        """When any thread was paying for one-time initialisation."""
        calls = self.activity.calls
        return Intervals.of(calls.start[self.is_startup], calls.end[self.is_startup])
