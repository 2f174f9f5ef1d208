"""For each call that can block, the GPU work whose end released it.

The rules are those of "API synchronization behavior" in NVIDIA's CUDA documentation. Where the
capture does not say which stream or event a call meant, or CUDA only may block, the times decide.
"""

from functools import cached_property

import numpy as np

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.health.records import Losses
from gpuwhy.model import shares
from gpuwhy.model.arrays import (
    FOREVER,
    NEVER,
    Ints,
    Mask,
    expand,
    groups,
    is_among,
    is_sorted,
    no_ints,
    pick,
    rows_where,
    running_argmax,
    runs,
    searchsorted,
)
from gpuwhy.model.meaning import ALLOCS, COPIES, FREES, SUBMITS, SYNCS, CallKind, Direction
from gpuwhy.model.trace import Memory, OverheadKind, StreamKind, WorkKind
from gpuwhy.model.units import MS, US

# Launching takes tens of microseconds even on a Jetson, and so does waking from a wait.
LONG_NS = 200 * US
ROUNDING_NS = 2 * US  # older PyTorch traces count whole microseconds
MAX_TRUSTED_SKEW_NS = 200 * US
FULL_QUEUE_DEPTH = 900  # CUDA queues about a thousand launches
GRAPH_LAUNCHES = 9  # a graph that was traced as a whole takes at least the room of so many
MAX_SPIN_GAP_NS = 2 * MS
LOOKS_BACK = 8


class _Queue:
    """Some GPU work, to be asked what had been launched, or had ended, by a given time."""

    def __init__(self, activity: Activity, rows: Ints) -> None:
        self.activity, self.rows = activity, rows

    @cached_property
    def _by_issue(self) -> tuple[Ints, Ints]:
        issued, rows = self._ordered_by(self.activity.issued)
        return issued, rows.take(running_argmax(self.activity.work.end.take(rows)))

    @cached_property
    def _by_end(self) -> tuple[Ints, Ints]:
        return self._ordered_by(self.activity.work.end)

    def _ordered_by(self, times: Ints) -> tuple[Ints, Ints]:
        own = times.take(self.rows)
        if is_sorted(own):
            return own, self.rows
        order = np.argsort(own, kind="stable")
        return own.take(order), self.rows.take(order)

    def launched_before(self, time: Ints) -> Ints:
        """Of the work launched before each time, the last to end."""
        issued, latest = self._by_issue
        return pick(latest, searchsorted(issued, time) - 1)

    def ended_by(self, time: Ints, launched_before: Ints) -> Ints:
        """The last work to end by each time, of that launched early enough or with no known launch."""
        if not len(time):
            return no_ints()
        ends, rows = self._by_end
        at = np.searchsorted(ends, time, side="right") - 1

        def is_too_late(at: Ints) -> Mask:
            work = pick(rows, at)
            is_known = pick(self.activity.launcher, work) >= 0
            return is_known & (pick(self.activity.issued, work) >= launched_before)

        for _ in range(LOOKS_BACK):
            at -= is_too_late(at)
        return pick(rows, np.where(is_too_late(at), -1, at))

    def depth(self, time: Ints) -> Ints:
        def pending(queue: "_Queue") -> Ints:
            return np.searchsorted(queue._by_issue[0], time) - np.searchsorted(queue._by_end[0], time)

        graphs = _Queue(self.activity, self.rows[self.activity.work.kind[self.rows] == WorkKind.GRAPH])
        return pending(self) + (GRAPH_LAUNCHES - 1) * pending(graphs)


class Blockers:
    def __init__(self, activity: Activity) -> None:
        self.activity, self.calls, self.work = activity, activity.calls, activity.work
        self.losses = Losses(activity)
        self.tolerance = ROUNDING_NS + min(int(activity.early_by.max(initial=0)), MAX_TRUSTED_SKEW_NS)
        self._queues: dict[tuple[int, ...], _Queue] = {}
        self._end = np.append(self.work.end, NEVER)
        self.of_call: Ints = np.full(len(self.calls), -1, np.int32)
        self.blocking: Mask = activity.of_kind([*SYNCS, *FREES, *ALLOCS, CallKind.COPY, CallKind.PREFETCH])
        self.queue_full: Mask = np.zeros(len(self.calls), np.bool_)
        self.spinning: Mask = np.zeros(len(self.calls), np.bool_)
        self.since: Ints = self.calls.start  # when the wait that each call ends began
        self.launch_blocking = False
        if len(self.work):
            self._synchronizes()
            self._memory_calls()
            self._copies()
            self._prefetches()
            self._launches()
            self._spins()
        self._queues.clear()
        del self._end

    def _queue(self, process: int, device: int) -> _Queue:
        if (process, device) not in self._queues:
            activity = self.activity
            mine = (activity.stream_process == process) & ((activity.stream_device == device) | (device < 0))
            rows = rows_where(mine.take(self.work.stream) & ~activity.is_migration)
            self._queues[process, device] = _Queue(activity, rows)
        return self._queues[process, device]

    def _by_device(self, rows: Ints, any_device: bool = False) -> list[tuple[_Queue, Ints]]:
        """The queue of each process and device, with the positions in `rows` of the calls that act on it."""
        activity = self.activity
        slots = len(activity.trace.devices) + 1
        device = 0 if any_device or slots == 2 else activity.call_device[rows] + 1
        keys = activity.thread_process[self.calls.thread[rows]] * slots + device
        return [(self._queue(key // slots, key % slots - 1), at) for key, at in groups(keys)]

    def last_in_stream(self, stream: Ints, time: Ints) -> Ints:
        found = np.full(len(stream), -1)
        for key, at in groups(stream + 1):
            if (key,) not in self._queues:
                self._queues[key,] = _Queue(
                    self.activity, self.activity.work_of_stream.get(key - 1, no_ints())
                )
            found[at] = self._queues[key,].launched_before(time[at])
        return found

    def _last_on_device(self, rows: Ints) -> Ints:
        found = np.full(len(rows), -1)
        for queue, at in self._by_device(rows):
            found[at] = queue.launched_before(self.calls.start[rows[at]])
        return found

    def _just_ended(self, rows: Ints, any_device: bool = False) -> Ints:
        found = np.full(len(rows), -1)
        for queue, at in self._by_device(rows, any_device):
            found[at] = queue.ended_by(self.calls.end[rows[at]] + self.tolerance, self.calls.start[rows[at]])
        return found

    def _ended_by_return(self, work: Ints, rows: Ints) -> Mask:
        return self._end.take(work) <= self.calls.end[rows] + self.tolerance

    def _synchronizes(self) -> None:
        activity, calls = self.activity, self.calls
        rows = np.flatnonzero(activity.of_kind(SYNCS))
        kind, record = activity.kind[rows], calls.record[rows]
        on_event = (kind == CallKind.SYNC_EVENT) & (record >= 0)
        stream = np.where(
            on_event,
            pick(calls.stream, record),
            np.where(kind == CallKind.SYNC_STREAM, calls.stream[rows], -1),
        )
        known = pick(np.array([each.id >= 0 for each in activity.trace.streams]), stream, False)
        time = calls.start[np.where(on_event, record, rows)]
        whole = self._last_on_device(rows)
        blocker = np.where(known, self.last_in_stream(np.where(known, stream, -1), time), whole)
        # The legacy stream also waits for every blocking stream.
        kinds = np.array([each.kind for each in activity.trace.streams])
        legacy = known & ~on_event & (pick(kinds, stream) == StreamKind.LEGACY) & (whole >= 0)
        legacy &= (kinds[self.work.stream[whole]] == StreamKind.BLOCKING) & self._ended_by_return(whole, rows)
        blocker = np.where(legacy, whole, blocker)

        outlived = ~self._ended_by_return(blocker, rows) & ~known
        long_after = calls.end[rows] - np.maximum(self._end[blocker], calls.start[rows]) >= LONG_NS
        doubtful = np.flatnonzero(outlived | long_after)
        seen = self._just_ended(rows[doubtful], any_device=True)
        released = (calls.end[rows[doubtful]] - self._end[seen] < LONG_NS) | outlived[doubtful]
        blocker[doubtful[released]] = seen[released]
        self.of_call[rows] = blocker

    def _memory_calls(self) -> None:
        """Freeing waits for the whole device unless the times show otherwise. Allocating seldom does."""
        rows = np.flatnonzero(self.activity.of_kind([*FREES, *ALLOCS, CallKind.SHUTDOWN]))
        blocker = self._last_on_device(rows)
        waited = self._end[blocker] - self.calls.start[rows]
        mostly_waited = (waited >= LONG_NS) & (2 * waited > self.calls.duration[rows])
        blocks = self._ended_by_return(blocker, rows) & (self.activity.of_kind(FREES)[rows] | mostly_waited)
        self.of_call[rows[blocks]] = blocker[blocks]
        self.blocking[rows[blocks & mostly_waited]] = True

    def _copies(self) -> None:
        activity, calls, work = self.activity, self.calls, self.work
        rows = np.flatnonzero(activity.of_kind(COPIES) & (activity.last_work >= 0))
        own = activity.last_work[rows].astype(np.intp)
        on_device = is_among(work.direction[own], [Direction.NONE, Direction.ON_DEVICES, Direction.TO_PEER])
        plain = (activity.kind[rows] == CallKind.COPY) & ~on_device
        blocks = plain | ((work.memory[own] == Memory.PAGEABLE) & ~on_device)
        self.blocking[rows] = blocks
        # A pageable copy to the device returns once it is staged, which can be before the transfer starts.
        before = activity.previous_in_stream[own]
        staged = np.where(
            self._ended_by_return(before, rows) & (plain | (self._end[before] > calls.start[rows])),
            before,
            -1,
        )
        begun = work.start[own] <= calls.end[rows]
        self.of_call[rows] = np.where(blocks, np.where(begun, own, staged), -1)

    def _prefetches(self) -> None:
        rows = np.flatnonzero(self.activity.of_kind([CallKind.PREFETCH]))
        moved = np.flatnonzero(self.work.memory == Memory.PREFETCHED)
        last = pick(moved, np.searchsorted(self.work.start[moved], self.calls.end[rows]) - 1)
        self.of_call[rows] = np.where(self._end[last] > self.calls.start[rows], last, -1)

    def _launches(self) -> None:
        activity, calls = self.activity, self.calls
        rows = np.flatnonzero(activity.launches_kernel)
        own = activity.last_work[rows]
        inside = self._ended_by_return(own, rows)
        if len(rows) > 2 and inside.all() and (self.work.duration[own] >= LONG_NS).any():
            self.launch_blocking = True
            self.of_call[rows], self.blocking[rows] = own, True
        queueing = activity.of_kind([*SUBMITS, CallKind.RECORD, CallKind.WAIT_EVENT]) & ~self.blocking
        rows = np.flatnonzero(queueing & (calls.duration >= LONG_NS))
        full = activity.overhead_in_calls(OverheadKind.QUEUE_FULL)[rows] > 0
        for queue, at in self._by_device(rows):
            full[at] |= queue.depth(calls.end[rows[at]]) >= FULL_QUEUE_DEPTH
        rows = rows[full]
        self.of_call[rows], self.blocking[rows], self.queue_full[rows] = self._just_ended(rows), True, True

    def _spins(self) -> None:
        """A run of polls that stops just as some work ends is one wait for that work."""
        activity, calls = self.activity, self.calls
        polls = np.flatnonzero(activity.of_kind([CallKind.POLL]))
        parts = [activity.calls_of_thread[thread] for thread, _ in runs(calls.thread[polls])]
        is_counted = np.zeros(len(calls), np.bool_)
        for part in parts:
            is_counted[part] = (activity.last_work[part] >= 0).any()
        rows = np.flatnonzero(is_counted & activity.is_outer & (activity.kind != CallKind.OTHER))
        poll = activity.kind[rows] == CallKind.POLL
        if not (poll[1:] & poll[:-1]).any():
            return
        gap = np.where(
            calls.thread[rows[1:]] == calls.thread[rows[:-1]],
            calls.start[rows[1:]] - calls.end[rows[:-1]],
            FOREVER,
        )
        joined = poll[1:] & poll[:-1] & (gap <= MAX_SPIN_GAP_NS)
        first, last = (
            np.flatnonzero(poll & ~np.append(False, joined)),
            np.flatnonzero(poll & ~np.append(joined, False)),
        )
        enough = last - first + 1 >= shares.FEW
        first, last = first[enough], last[enough]
        blocker = self._just_ended(rows[last], any_device=True)
        released = self._end[blocker] >= calls.start[rows[last - 1]] - self.tolerance
        released &= calls.end[rows[last]] - calls.start[rows[first]] >= LONG_NS
        first, last, blocker = first[released], last[released], blocker[released]
        spin, at = expand(first, last + 1)
        self.of_call[rows[at]], self.blocking[rows[at]] = blocker[spin], True
        self.spinning[rows[at]] = True
        self.since = calls.start.copy()
        self.since[rows[at]] = np.where(at > first[spin], calls.end[rows[at - 1]], calls.start[rows[at]])
