"""The order of calls on the CPU. A capture does not record when one thread waits for another, so that is inferred."""

import numpy as np

from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.model.arrays import Ints, Mask, groups
from gpuwhy.model.meaning import CallKind

MAX_OVERLAP = 0.01  # of the calls of threads that take turns
CALLS_PER_TURN = 5


class Lanes:
    """Threads that take turns, as PyTorch's forward and backward threads do, form one lane."""

    def __init__(self, waits: Waits, works_for: dict[int, int]) -> None:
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
        rows = np.flatnonzero(self.included)
        for _, at in groups(activity.thread_process[calls.thread[rows]]):
            in_time = rows[at][np.argsort(calls.start[rows[at]], kind="stable")]
            self._merge(in_time, works_for)
            self._link(in_time)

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
