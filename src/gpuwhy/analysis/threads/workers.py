"""The threads that matter, each with its time divided into work and kinds of waiting, and who waits for whom."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.threads.handoffs import MIN_POLLS
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.analysis.threads.stalls import Stalls, ThreadStates
from gpuwhy.analysis.threads.wakers import Wakers
from gpuwhy.model import shares
from gpuwhy.model.arrays import FOREVER, NEVER, Ints, max_by, sum_by
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import Role, WaitReason
from gpuwhy.model.report import Window
from gpuwhy.model.table import Table, column
from gpuwhy.model.trace import Trace

MAX_THREADS = 64  # those with the most events
OUTSIDE = (
    WaitReason.DATA,
    WaitReason.TIMER,
    WaitReason.DEVICE,
    WaitReason.CAMERA,
    WaitReason.DECODER,
    WaitReason.ENCODER,
    WaitReason.UNKNOWN,
    WaitReason.AWAIT,
)
CONTENDED = (WaitReason.LOCK, WaitReason.GIL, WaitReason.CORE)


@dataclass(frozen=True, eq=False)
class Links(Table):
    """`thread` could not pass `start` until `source` had reached `source_at`."""

    thread: Ints = column(np.int32)
    source: Ints = column(np.int32)
    source_at: Ints = column(np.int64)
    waited_ns: Ints = column(np.int64)
    poll_ns: Ints = column(np.int64)  # if it polled: from one try to the next
    late_ns: Ints = column(np.int64)  # from `start` until it went on


class Worker(Struct, frozen=True, eq=False, dict=True):
    thread: int
    life: Intervals  # from its first event to its last, within the loop that feeds the GPU
    stalls: Stalls
    for_others: Intervals  # waiting for another thread
    for_camera: Intervals
    for_gpu: Intervals
    on_cpu: Intervals
    has_own_code: bool
    waits_blindly: bool  # some of its waiting is for a thread that the capture does not identify

    @cached_property
    def active(self) -> Intervals:
        """When it was waiting for neither a neighbour nor a camera."""
        return self.life - self.for_others - self.for_camera

    @cached_property
    def own(self) -> Intervals:
        """Its work and its own blocking calls."""
        return self.active - self.stalls.spans(*CONTENDED)

    @property
    def is_relay(self) -> bool:
        """It only passes things on, as the threads inside a process pool do."""
        return not self.has_own_code and self.on_cpu.total < shares.HALF * self.life.total


def _lives(trace: Trace) -> tuple[Ints, Ints, Ints]:
    """For each thread, its first moment, its last, and its number of events."""
    size = len(trace.threads)
    first, last, count = np.full(size, FOREVER), np.full(size, NEVER), np.zeros(size, np.int64)
    events = [(each.thread, each.start, each.end) for each in (trace.calls, trace.ranges, trace.lines)]
    events.append((trace.handoffs.thread, trace.handoffs.start, trace.handoffs.end))
    # A long wait at the end shows only that the thread existed.
    events += [(each.thread, each.start, each.start) for each in (trace.os_calls, trace.off_cpu)]
    events.append((trace.passes.thread, trace.passes.start, trace.passes.start))
    for thread, start, end in events:
        if len(thread):
            first = np.minimum(first, -max_by(thread, -start, size))
            last = np.maximum(last, max_by(thread, end, size))
            count += np.bincount(thread, minlength=size)
    return first, last, count


class Workers:
    def __init__(self, nesting: Nesting, states: ThreadStates, during: Window | None) -> None:
        """Only threads that live `during` the main loop matter."""
        self.states, self._nesting, trace = states, nesting, nesting.trace
        first, last, count = _lives(trace)
        count[list(trace.meaning.tool_threads)] = 0
        low, high = (during.start_ns, during.end_ns) if during else (NEVER, FOREVER)
        life_ns = np.where(count > 0, np.minimum(last, high) - np.maximum(first, low), 0)
        lasting = np.flatnonzero((life_ns > 0) & (life_ns >= shares.NOTABLE * life_ns.max(initial=0)))
        threads = sorted(lasting[np.argsort(-count[lasting], kind="stable")[:MAX_THREADS]].tolist())
        self._wakers = Wakers(states, [each for each in threads if count[each] >= shares.SEVERAL])
        self._helpers = set(nesting.works_for)
        ranges = trace.ranges
        functions = sum_by(ranges.thread, ranges.by_user & (ranges.library < 0), len(trace.threads))
        self._is_coded = functions + np.bincount(trace.lines.thread, minlength=len(functions)) > 0
        self._is_coded |= (
            np.bincount(trace.calls.thread[nesting.activity.launches_kernel], minlength=len(functions)) > 0
        )
        self._has_company = np.count_nonzero(functions[threads] >= shares.SEVERAL) > 1
        self._links: list[Links] = [self._recorded_links(threads)]
        self.by_thread = {
            each: self._worker(each, Intervals.span(int(max(first[each], low)), int(min(last[each], high))))
            for each in threads
            if each not in self._helpers
        }
        self.links = Links.concat(self._links)
        self.links_in_loop = self.links.take((self.links.start >= low) & (self.links.start <= high))

    def _recorded_links(self, threads: list[int]) -> Links:
        table, matches = self.states.trace.handoffs, self.states.matches
        rows = np.flatnonzero(matches.cause >= 0)
        source, free_at = table.thread[matches.cause[rows]], matches.free_at[rows]
        start, end, polls = table.start[rows], table.end[rows], table.polls[rows]
        poll_ns = np.where(polls >= MIN_POLLS, (end - start) // np.maximum(polls, 1), 0)
        links = Links(
            free_at,
            table.thread[rows],
            source,
            matches.caused_at[rows],
            free_at - start,
            poll_ns,
            end - free_at,
        )
        known = [each for each in threads if each not in self._helpers]
        return links.take(np.isin(links.thread, known) & np.isin(links.source, known))

    def _worker(self, thread: int, life: Intervals) -> Worker:
        states, trace = self.states, self.states.trace
        stalls, woken = states.stalls(thread), self._wakers.infer(thread)
        by_camera = np.isin(woken.waker, list(trace.meaning.camera_threads)) | (
            stalls.reason == WaitReason.CAMERA
        )
        # While a helper runs a backward pass, the thread that waits for it is at work.
        inferred = (woken.waker >= 0) & ~by_camera & ~np.isin(woken.waker, list(self._helpers))
        links = Links(stalls.end, np.array(thread), woken.waker, woken.at, stalls.duration).take(inferred)
        self._links.append(links)
        recorded = self._links[0].take(self._links[0].thread == thread)
        blind = (stalls.reason == WaitReason.THREAD) & (woken.waker < 0) & ~stalls.is_matched
        is_blind = bool(
            self._has_company and blind.sum() >= shares.SEVERAL and not len(states.handoffs(thread))
        )
        spans = Intervals(stalls.start, stalls.end)
        for_others = spans.where(inferred | blind if is_blind else inferred)
        rows = states.rows("ranges", thread)
        collecting = trace.ranges.take(rows[trace.ranges.roles[rows] & Role.LOADS_IN_WORKERS.value > 0])
        for_others |= Intervals.of(collecting.start, collecting.end) & spans
        return Worker(
            thread=thread,
            life=life,
            stalls=stalls,
            for_others=for_others | Intervals.of(recorded.start - recorded.waited_ns, recorded.start),
            for_camera=spans.where(by_camera),
            for_gpu=states.waiting_for_gpu(thread),
            on_cpu=life - states.off_cpu(thread) - spans.where(stalls.reason != WaitReason.THREAD),
            has_own_code=bool(self._is_coded[thread]) and thread not in trace.meaning.camera_threads,
            waits_blindly=is_blind,
        )
