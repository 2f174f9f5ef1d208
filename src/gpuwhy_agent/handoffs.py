"""Record where one thread, task or process hands work to another, or waits for it.

Each hand-off has a channel, which is the same number wherever its queue, condition or lock is used.
"""

import collections
import threading
import weakref
from os import getpid
from time import perf_counter
from typing import Any, Callable, Counter, Dict, List, Optional, Set

from gpuwhy_agent.hostlog import HostLog
from gpuwhy_agent.tracker import TRACKER

PUT, GET, SIGNAL, AWAIT, ACQUIRE, RELEASE = range(6)  # as in gpuwhy.model.trace.HandoffKind
REVIEW_EVERY = 1024
ALLOWANCE = 20_000  # hand-offs, so that a burst of them is recorded whole
MIN_INTERVAL_S = 150e-6  # one costs about 3 microseconds, which is 2% of this
MAX_TASKS = 256
FIRST_TASK = 2**30  # above any thread id of Linux's


class Lane:
    """What one thread or task is in the middle of."""

    def __init__(self) -> None:
        self.is_inside = False  # of a hand-off, whose own locks and conditions say nothing more
        self.waiting_on, self.since, self.polls = 0, 0, 0
        self.task = 0


class _ThreadLane(Lane, threading.local):
    pass


LANE = _ThreadLane()
_task_numbers = iter(range(FIRST_TASK, FIRST_TASK + MAX_TASKS))
TASKS: "weakref.WeakKeyDictionary[Any, Lane]" = weakref.WeakKeyDictionary()


class _Budget:
    """Channels so busy that recording them would slow the program are muted."""

    def __init__(self) -> None:
        self.muted: Set[int] = set()
        self.mutes_all = False
        self._recent: List[int] = []
        self._count, self._began = 0, perf_counter()

    def spend(self, log: HostLog, channel: int) -> None:
        self._recent.append(channel)
        if len(self._recent) < REVIEW_EVERY:
            return
        recent: Counter[int] = collections.Counter(self._recent)
        self._recent, self._count = [], self._count + REVIEW_EVERY
        if self._count > ALLOWANCE + (perf_counter() - self._began) / MIN_INTERVAL_S:
            busy = [each for each, count in recent.items() if 16 * count >= REVIEW_EVERY]
            self.muted.update(busy)
            self.mutes_all = not busy
            log.note(
                "W", "Some queues or locks were used so often that only their first hand-offs were recorded."
            )


BUDGET = _Budget()


def channel_of(thing: Any) -> int:
    """For what lives in one process."""
    return (id(thing) + (getpid() << 44)) % 2**62


def is_muted(channel: int) -> bool:
    return BUDGET.mutes_all or channel in BUDGET.muted


def log_for(channel: int) -> Optional[HostLog]:
    return None if is_muted(channel) else TRACKER.active_log()


def note(log: HostLog, lane: Lane, began: int, kind: int, channel: int, capacity: int = 0) -> None:
    """A get that failed before counts from its first try."""
    timed, polls = perf_counter(), 0
    if kind == GET and lane.waiting_on == channel:
        began, polls = lane.since, lane.polls
    if kind in (GET, PUT):
        lane.waiting_on = 0
    log.handoff(lane.task or log.thread(), began, log.now(), kind, channel, capacity, polls)
    BUDGET.spend(log, channel)
    TRACKER.charge(2 * (perf_counter() - timed))  # the wrapper around this costs about as much again


def note_failure(lane: Lane, began: int, channel: int, is_poll: bool) -> None:
    if lane.waiting_on != channel:
        lane.waiting_on, lane.since, lane.polls = channel, began, 0
    lane.polls += is_poll


def instant(kind: int, channel: int) -> None:
    log = None if LANE.is_inside else log_for(channel)
    if log:
        note(log, LANE, log.now(), kind, channel)


def timed(
    kind: int, channel: int, capacity: int, call: Callable[..., Any], args: Any, options: Dict[str, Any]
) -> Any:
    log = None if LANE.is_inside else log_for(channel)
    if log is None:
        return call(*args, **options)
    began, LANE.is_inside = log.now(), True
    try:
        result = call(*args, **options)
    except Exception:
        if kind == GET:  # the queue was empty. One that waited a millisecond was blocked, not polling
            note_failure(LANE, began, channel, log.now() - began < 1_000_000)
        raise
    finally:
        LANE.is_inside = False
    if kind != ACQUIRE or result:
        note(log, LANE, began, kind, channel, capacity)
    return result


def lane_of_task(log: HostLog, task: Any) -> Optional[Lane]:
    lane = TASKS.get(task) if task else None
    number = next(_task_numbers, None) if task and lane is None else None
    if number is not None:
        lane = TASKS[task] = Lane()
        lane.task = number
        log.note("T", lane.task, "task " + getattr(task._coro, "__qualname__", ""))
        log.note("A", lane.task, log.thread())
    return lane
