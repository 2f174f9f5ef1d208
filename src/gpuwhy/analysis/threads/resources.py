"""What threads compete for: locks, the GIL, an event loop, and the cores."""

from collections import defaultdict

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.threads.stalls import ThreadStates
from gpuwhy.analysis.threads.workers import Worker
from gpuwhy.model.arrays import Ints, distinct, no_ints, pick
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import WaitReason
from gpuwhy.model.trace import HandoffKind

MAX_LOCKS = 8


class Resource(Struct, frozen=True, eq=False):
    """By thread: when it held this, and when it waited for it."""

    kind: WaitReason
    capacity: int | None
    held: dict[int, Intervals]
    awaited: dict[int, Intervals]


def _recorded_holds(states: ThreadStates, thread: int, channel: int) -> Intervals:
    table, rows = states.trace.handoffs, states.handoffs(thread)
    rows = rows[table.channel[rows] == channel]
    acquired, released = (
        table.end[rows[table.kind[rows] == HandoffKind.ACQUIRE]],
        table.end[rows[table.kind[rows] == HandoffKind.RELEASE]],
    )
    return Intervals.of(acquired, pick(released, np.searchsorted(released, acquired), np.iinfo(np.int64).min))


def _inferred_holds(awaited: dict[int, Intervals]) -> dict[int, Intervals]:
    """A thread holds a lock from the end of its wait until another's wait ends."""
    thread: Ints = np.concatenate(
        [no_ints(), *(np.full(len(spans), each) for each, spans in awaited.items())]
    )
    start, end = (
        np.concatenate([no_ints(), *(getattr(each, edge) for each in awaited.values())])
        for edge in ("start", "end")
    )
    order = np.argsort(end, kind="stable")
    thread, start, end = thread[order], start[order], end[order]
    # If the next waiter came late, the lock may have been free meanwhile.
    since = np.where(2 * (end[1:] - start[1:]) >= end[1:] - end[:-1], end[:-1], start[1:])
    return {each: Intervals.of(since[thread[:-1] == each], end[1:][thread[:-1] == each]) for each in awaited}


def _locks(states: ThreadStates, workers: list[Worker]) -> list[Resource]:
    awaited: dict[int, dict[int, Intervals]] = defaultdict(dict)
    for worker in workers:
        stalls = worker.stalls.take(worker.stalls.reason == WaitReason.LOCK)
        for channel in distinct(stalls.channel)[: 100 * MAX_LOCKS].tolist():
            awaited[channel][worker.thread] = Intervals(stalls.start, stalls.end).where(
                stalls.channel == channel
            )
    found = []
    for channel in sorted(awaited, key=lambda each: -sum(spans.total for spans in awaited[each].values()))[
        :MAX_LOCKS
    ]:
        held = {each.thread: _recorded_holds(states, each.thread, channel) for each in workers}
        held = held if any(map(len, held.values())) else _inferred_holds(awaited[channel])
        found.append(Resource(WaitReason.LOCK, 1, held, awaited[channel]))
    return found


def _interpreters(states: ThreadStates, workers: list[Worker]) -> list[Resource]:
    """Each process has a GIL. Its tasks take turns on an event loop in the same way."""
    trace = states.trace
    alike: dict[tuple[int, int | None], list[Worker]] = defaultdict(list)
    for worker in workers:
        thread = trace.threads[worker.thread]
        alike[thread.process, thread.runs_on].append(worker)
    found = []
    for members in alike.values():
        held = {each.thread: states.sampled_with_gil(each.thread) for each in members}
        awaited = {each.thread: each.stalls.spans(WaitReason.GIL) for each in members}
        # A thread waits for the GIL only while another runs with it.
        waiting = Intervals.union(awaited.values())
        if len(waiting):
            held = {each.thread: (held[each.thread] | waiting) & each.on_cpu for each in members}
        if any(map(len, held.values())):
            found.append(Resource(WaitReason.GIL, 1, held, awaited))
    return found


def resources(states: ThreadStates, workers: list[Worker]) -> list[Resource]:
    trace = states.trace
    threads = [each for each in workers if trace.threads[each.thread].runs_on is None]
    known = [each for each in threads if len(states.rows("off_cpu", each.thread))]
    cores = Resource(
        WaitReason.CORE,
        trace.recording.cores if trace.recording else None,
        {each.thread: each.on_cpu for each in known},
        {each.thread: each.stalls.spans(WaitReason.CORE) for each in known},
    )
    return [*_locks(states, workers), *_interpreters(states, workers), cores]
