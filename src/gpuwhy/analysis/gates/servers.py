"""Whether a loop is a server's. Its iterations then follow the arrivals of requests, and say nothing of latency.

Accepting connections does not make a server: a training job does so, and so may a camera's loop. The loop's threads
must also wait on a socket, or run handlers that a framework calls, or take their items from such handlers.
"""

from typing import NamedTuple

import numpy as np

from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model.arrays import Ints, Mask, is_among
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import Role, SocketCall, WaitReason
from gpuwhy.model.trace import HandoffKind, Trace

# Of the iterations. Requests can arrive together, and a thread that is sampled wakes unseen.
MIN_ARRIVALS = 0.1
MIN_IDLE = 0.05  # of the loop's time. A training loop also leaves its step's range for a moment
OVERLAPPING_FROM = 1.5  # handlers under way at once, on average


class _Waits(NamedTuple):
    """Calls on sockets."""

    start: Ints
    end: Ints
    thread: Ints
    call: Ints


def _socket_waits(trace: Trace) -> _Waits:
    kinds = np.zeros(len(trace.names), np.int8)
    kinds[list(trace.meaning.socket_calls)] = list(trace.meaning.socket_calls.values())
    tables = [table.take(kinds[table.name] > 0) for table in (trace.os_calls, trace.off_cpu)]
    start, end, thread, name = (
        np.concatenate([getattr(table, column) for table in tables])
        for column in ("start", "end", "thread", "name")
    )
    return _Waits(start, end, thread, kinds[name])


def _hosts(trace: Trace) -> Ints:
    """For each thread itself, and for an asyncio task the thread that it runs on."""
    position = {(each.process, each.tid): at for at, each in enumerate(trace.threads)}
    return np.array(
        [position.get((each.process, each.runs_on or each.tid), at) for at, each in enumerate(trace.threads)],
        np.int64,
    )


def _has_other_source(trace: Trace, loop: Iterations) -> bool:
    """It trains, or reads a camera, or an engine marks its own steps without the waits between them."""
    return bool(
        loop.marker.roles & (Role.PROFILER_STEP | Role.SERVING_STEP)
        or trace.meaning.backward_threads
        or trace.ranges.has(Role.BACKWARD | Role.DATA_LOADER).any()
        or trace.meaning.camera_threads
        or (trace.os_calls.reason == WaitReason.CAMERA).any()
    )


def _fed_by(trace: Trace, hosts: Ints, threads: Ints) -> Ints:
    """These threads, and all from which items reach them through queues."""
    table = trace.handoffs
    host, gets, puts = hosts[table.thread], table.kind == HandoffKind.GET, table.kind == HandoffKind.PUT
    while True:
        feeding = host[puts & np.isin(table.channel, table.channel[gets & np.isin(host, threads)])]
        if np.isin(feeding, threads).all():
            return threads
        threads = np.union1d(threads, feeding)


def _handlers(nesting: Nesting, hosts: Ints, threads: Ints, span: Intervals) -> Ints:
    """The outermost ranges of those threads, where no loop of the program's own makes them repeat."""
    trace, ranges = nesting.trace, nesting.ranges
    is_outermost = nesting.nests & ranges.by_user & (nesting.parent < 0) & span.holds(ranges.start)
    is_outermost &= np.isin(hosts[ranges.thread], threads) & ~nesting.loops
    # A script's loop, or a coroutine's, has no range around it, but marks its passes.
    passes = trace.passes
    is_own = (nesting.around(passes.thread, passes.start) < 0) & span.holds(passes.start)
    looping = np.flatnonzero(np.bincount(hosts[passes.thread[is_own]]) > 1)
    return np.flatnonzero(is_outermost & ~np.isin(hosts[ranges.thread], looping))


def serves_requests(nesting: Nesting, loop: Iterations) -> bool:
    trace, span, ranges = nesting.trace, loop.span, nesting.ranges
    if Role.REQUEST in loop.marker.roles:
        return True
    if _has_other_source(trace, loop):
        return False
    waits, hosts, process = _socket_waits(trace), _hosts(trace), nesting.activity.thread_process
    threads = _fed_by(trace, hosts, np.unique(hosts[loop.marker.thread]))
    accepting = np.array(
        [*waits.thread[waits.call == SocketCall.ACCEPT], *trace.meaning.server_threads], np.int64
    )
    if not np.isin(process[accepting], process[threads]).any():
        return False
    least = max(MIN_ARRIVALS * len(loop), 2)

    def waited(rows: Mask) -> Intervals:
        """When these waits were under way, if they end often enough to be arrivals."""
        is_often = np.count_nonzero(rows & span.holds(waits.end)) >= least
        return Intervals.of(waits.start[rows], waits.end[rows]) & span if is_often else Intervals()

    on_socket = is_among(waits.call, (SocketCall.ACCEPT, SocketCall.EVENT_LOOP, SocketCall.RECEIVE))
    if waited(on_socket & np.isin(waits.thread, threads)).total >= MIN_IDLE * span.total:
        return True
    if len(handlers := _handlers(nesting, hosts, threads, span)) < least:
        return False
    if np.isin(hosts[ranges.thread[handlers]], hosts[hosts != np.arange(len(hosts))]).any():
        return True  # they run on an event loop, which shows no waits if it is never idle
    # Only gpuwhy's own recordings show a program's loops. In others, a poll may be such a loop's wait for input.
    calls = (SocketCall.ACCEPT, SocketCall.EVENT_LOOP, *([SocketCall.POLL] if trace.recording else []))
    listening = waited(np.isin(process[waits.thread], process[threads]) & is_among(waits.call, calls))
    handling = Intervals.of(ranges.start[handlers], ranges.end[handlers])
    overlap = int(ranges.duration[handlers].sum()) >= OVERLAPPING_FROM * handling.total
    return len(listening) > 0 and (overlap or (listening - handling).total >= MIN_IDLE * span.total)
