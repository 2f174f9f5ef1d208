"""Who ended each wait. A recorded hand-off says so; otherwise it is the thread that acted just as the wait ended."""

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.threads.stalls import Stalls, ThreadStates
from gpuwhy.model import shares
from gpuwhy.model.arrays import FOREVER, NEVER, Ints, is_among, pick, sum_by
from gpuwhy.model.meaning import WaitReason
from gpuwhy.model.units import US

MIN_WAIT_NS = 200 * US
BEFORE_NS, AFTER_NS = 600 * US, 200 * US  # how near to a wait's end the waker's own event lies
MIN_PART = 0.15  # of a thread's waiting, that one waker must end
CHANCE_FACTOR = 2  # a waker must be near twice as often as it would be by chance
_SHIFT_NS = 3_100 * US  # to moments when it would be near only by chance


class Wakeups(Struct, frozen=True, eq=False):
    """For each of a thread's stalls: the thread that ended it or -1, and when that thread did so."""

    waker: Ints
    at: Ints


def _events(states: ThreadStates, thread: int) -> Ints:
    """Moments at which a thread finished something: a function, a call, or its turn on a core."""
    trace, times = states.trace, [np.array([NEVER, FOREVER])]
    for table, edges in (
        ("ranges", ("start", "end")),
        ("calls", ("end",)),
        ("os_calls", ("start",)),
        ("off_cpu", ("start",)),
    ):
        rows, spans = states.rows(table, thread), getattr(trace, table)
        rows = rows[~spans.is_sampled[rows]] if table == "off_cpu" else rows
        times += [getattr(spans, edge)[rows] for edge in edges]
    return np.sort(np.concatenate(times), kind="stable")  # it merges the sorted runs


def _distance(events: Ints, stalls: Stalls, ends: Ints) -> tuple[Ints, Ints]:
    """How far the nearest event is from each end, or FOREVER, and when the thread can have acted."""
    at = np.searchsorted(events, ends)
    before, after = ends - events[at - 1], events[at] - ends
    distance = np.minimum(
        np.where(before <= BEFORE_NS, before, FOREVER), np.where(after <= AFTER_NS, after, FOREVER)
    )
    # A thread that had been blocked all along woke nobody. It was woken by the same cause.
    waiting = pick(np.arange(len(stalls)), np.searchsorted(stalls.start, ends) - 1)
    had_waited, woke = (
        pick(stalls.start, waiting, FOREVER) < ends - BEFORE_NS,
        pick(stalls.end, waiting, NEVER),
    )
    asleep = had_waited & (woke >= ends)
    # So may one have been that woke a moment sooner. A thread that was running is likelier.
    distance += np.where(had_waited & (woke >= ends - BEFORE_NS) & (distance < FOREVER), BEFORE_NS, 0)
    return np.where(asleep, FOREVER, distance), np.where(
        before <= np.minimum(after, BEFORE_NS), events[at - 1], ends
    )


class Wakers:
    def __init__(self, states: ThreadStates, threads: list[int]) -> None:
        self._states, self._threads = states, threads
        self._events: dict[int, Ints] = {}

    def _nearness(self, thread: int, ends: Ints) -> tuple[Ints, Ints]:
        if thread not in self._events:
            self._events[thread] = _events(self._states, thread)
        return _distance(self._events[thread], self._states.stalls(thread), ends)

    def infer(self, thread: int) -> Wakeups:
        stalls, threads = self._states.stalls(thread), self._states.trace.threads
        waker, at = np.full(len(stalls), -1), stalls.end.copy()
        on_thread = is_among(stalls.reason, [WaitReason.THREAD, WaitReason.UNKNOWN])
        rows = np.flatnonzero(
            (on_thread | (stalls.reason == WaitReason.DATA))
            & ~(stalls.is_sampled | stalls.is_matched)
            & (stalls.duration >= MIN_WAIT_NS)
        )
        others = [each for each in self._threads if each != thread]
        if len(rows) < shares.FEW or not others:
            return Wakeups(waker, at)
        ends, weight = stalls.end[rows], stalls.duration[rows]
        distances, times = np.stack([self._nearness(each, ends) for each in others], axis=1)
        for position, other in enumerate(others):
            if threads[other].process == threads[thread].process:  # only another process writes to its pipes
                distances[position, ~on_thread[rows]] = FOREVER
            by_chance = weight[self._nearness(other, ends - _SHIFT_NS)[0] < FOREVER].sum()
            if weight[distances[position] < FOREVER].sum() < CHANCE_FACTOR * by_chance and len(others) > 1:
                distances[position] += np.where(
                    distances[position] < FOREVER, BEFORE_NS, 0
                )  # any other is likelier
        nearest = np.where(distances.min(axis=0) < FOREVER, distances.argmin(axis=0), len(others))
        votes, ended_ns = (
            np.bincount(nearest, minlength=len(others) + 1),
            sum_by(nearest, weight, len(others) + 1),
        )
        distances[((votes < shares.FEW) | (ended_ns < MIN_PART * weight.sum()))[:-1]] = FOREVER
        is_known, nearest = distances.min(axis=0) < FOREVER, distances.argmin(axis=0)
        if weight[is_known].sum() >= shares.HALF * weight.sum():
            waker[rows[is_known]] = np.array(others)[nearest[is_known]]
            at[rows] = times[nearest, np.arange(len(rows))]
        return Wakeups(waker, at)
