"""The order of calls on the CPU. Where a capture does not record that one thread waits for another, it is inferred."""

import numpy as np

from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.analysis.threads.stalls import ThreadStates
from gpuwhy.model.arrays import Ints, Mask, groups, pick
from gpuwhy.model.meaning import CallKind, WaitReason
from gpuwhy.model.units import MS, US

MAX_OVERLAP = 0.01  # of the calls of threads that take turns
CALLS_PER_TURN = 5
MIN_SILENCE_NS = 2 * MS
WAKES_WITHIN_NS = 500 * US
WAKES_WITHIN = 0.05  # of the silence
MIN_WAKES = 8
CHANCE_FACTOR = 5


class Lanes:
    """Threads that take turns, as PyTorch's forward and backward threads do, form one lane."""

    def __init__(self, waits: Waits, works_for: dict[int, int], states: ThreadStates) -> None:
        activity, calls = waits.activity, waits.activity.calls
        self.calls = calls
        acts = (activity.last_work >= 0) | (waits.waited_ns > 0) | waits.is_startup | activity.launches_kernel
        active = np.bincount(calls.thread[acts], minlength=len(activity.trace.threads)) > 0
        # Queries that cannot block or launch are simply part of the host's time.
        telling = ((activity.kind != CallKind.OTHER) & (activity.kind != CallKind.POLL)) | waits.blocking
        self.included: Mask = activity.is_outer & (telling | (activity.last_work >= 0))
        self.included &= active[calls.thread] | ~active.any()
        self.of_thread: Ints = np.arange(len(active))
        self.previous: Ints = np.full(len(calls), -1, np.int32)
        self.after: Ints = np.full(
            len(calls), -1, np.int32
        )  # a call in another lane that started or ended this wait
        # For the calls that are taken to have waited for another lane's sync, how long.
        self.held_back_ns: dict[int, int] = {}
        rows = np.flatnonzero(self.included)
        for _, at in groups(activity.thread_process[calls.thread[rows]]):
            in_time = rows[at][np.argsort(calls.start[rows[at]], kind="stable")]
            self._merge(in_time, works_for)
            self._link(in_time)
            self._link_to_syncs(in_time, waits, states)

    def _merge(self, rows: Ints, works_for: dict[int, int]) -> None:
        calls, thread = self.calls, self.calls.thread[rows]
        for helper in np.flatnonzero(np.bincount(thread)).tolist():
            self.of_thread[helper] = works_for.get(helper, helper)
        lane = self.of_thread[thread]
        turns = np.flatnonzero(lane[1:] != lane[:-1])
        overlapping = calls.start[rows[turns + 1]] < np.maximum.accumulate(calls.end[rows])[turns]
        if len(turns) * CALLS_PER_TURN <= len(rows) and overlapping.sum() <= MAX_OVERLAP * len(turns):
            self.of_thread[np.isin(self.of_thread, lane)] = np.bincount(lane).argmax()

    def _link(self, rows: Ints) -> None:
        calls, lane = self.calls, self.of_thread[self.calls.thread[rows]]
        members = [at for _, at in groups(lane)]
        for at in members:
            self.previous[rows[at[1:]]] = rows[at[:-1]]
        for at in members if len(members) > 1 else ():
            # A lane begins after the call before it, and one that ends releases a lane that had been quiet.
            if at[0] and calls.end[rows[at[0] - 1]] <= calls.start[rows[at[0]]]:
                self.after[rows[at[0]]] = rows[at[0] - 1]
            if at[-1] + 1 < len(rows):
                last, following = rows[at[-1]], rows[at[-1] + 1]
                quiet = calls.end[self.previous[following]] < calls.start[rows[at[len(at) // 2]]]
                if quiet and calls.end[last] <= calls.start[following]:
                    self.after[following] = last

    def _link_to_syncs(self, rows: Ints, waits: Waits, states: ThreadStates) -> None:
        """A lane that keeps ending a long silence just as another's wait for the GPU ends was waiting for that one.

        It is what a lock around an inference looks like, when the OS's calls were not recorded.
        """
        calls, lane = self.calls, self.of_thread[self.calls.thread[rows]]
        syncs = rows[waits.waited_ns[rows] >= MIN_SILENCE_NS]
        if len(syncs) < MIN_WAKES or (lane == lane[0]).all():
            return
        syncs = syncs[np.argsort(calls.end[syncs], kind="stable")]
        sync_ends = calls.end[syncs]
        rows = rows[(self.previous[rows] >= 0) & (self.after[rows] < 0)]
        rows = rows[calls.start[rows] - calls.end[self.previous[rows]] >= MIN_SILENCE_NS]
        for thread, at in groups(calls.thread[rows]):
            if len(own := rows[at]) < MIN_WAKES:
                continue
            since, until = calls.end[self.previous[own]], calls.start[own]
            sync = pick(syncs, np.searchsorted(sync_ends, until, side="right") - 1)
            near_ns = np.minimum(WAKES_WITHIN * (until - since), WAKES_WITHIN_NS)
            woken = (sync >= 0) & (until - calls.end[sync] <= near_ns)
            woken &= 2 * states.stalls(thread).spans(*WaitReason).covered(since, until) < until - since
            by_chance = near_ns.sum() * len(syncs) / max(until[-1] - since[0], 1)
            if woken.sum() >= max(MIN_WAKES, CHANCE_FACTOR * by_chance):
                self.after[own[woken]] = sync[woken]
                self.held_back_ns.update(
                    zip(own[woken].tolist(), (until - since)[woken].tolist(), strict=True)
                )
