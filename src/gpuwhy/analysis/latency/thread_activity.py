"""What a thread was doing at some moments, as far as that can delay a request or an iteration."""

from collections.abc import Iterator
from enum import Enum, auto
from functools import cached_property

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.analysis.threads.stalls import ThreadStates
from gpuwhy.model import shares
from gpuwhy.model.arrays import Ints, Mask, groups, pick
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import Frame, Purpose, WaitReason
from gpuwhy.model.trace import RangeKind, RequestPart


class Nature(Enum):
    CODE = auto()
    COLLECTION = auto()
    COMPILATION = auto()
    GPU = auto()
    LOCK = auto()
    GIL = auto()
    CORE = auto()
    QUEUE = auto()
    AWAIT = auto()
    OTHER = auto()


class ThreadAction(Struct, frozen=True):
    nature: Nature
    function: str = ""  # the name of its range
    line: Frame | None = None  # where it has no range


_CONTENDED = {Nature.LOCK: WaitReason.LOCK, Nature.GIL: WaitReason.GIL, Nature.CORE: WaitReason.CORE}


class ThreadActivity:
    def __init__(self, nesting: Nesting, states: ThreadStates, waits: Waits) -> None:
        self.nesting, self.states, self.trace, self._waits = nesting, states, nesting.trace, waits

    @cached_property
    def _collections(self) -> dict[int, Intervals]:
        rows = np.flatnonzero(self.nesting.with_purpose(Purpose.COLLECTING))
        ranges, process = self.trace.ranges, self.nesting.activity.thread_process
        return {
            owner: Intervals.of(ranges.start[rows[at]], ranges.end[rows[at]])
            for owner, at in groups(process[ranges.thread[rows]])
        }

    def collections(self, thread: int) -> Intervals:
        """A collection stops every thread of its process."""
        return self._collections.get(self.trace.threads[thread].process, Intervals())

    def functions(self, thread: int) -> Ints:
        """The thread's ranges, less any that holds the whole loop or server, and so says nothing."""
        rows = self.states.rows("ranges", thread)
        return rows[(self.trace.ranges.kind[rows] == RangeKind.USER) & ~self._is_outer[rows]]

    def _in_functions(self, thread: int, spans: Intervals) -> Iterator[tuple[ThreadAction, Intervals]]:
        """The innermost."""
        ranges, rows = self.trace.ranges, self.functions(thread)
        rows = rows[spans.covered(ranges.start[rows], ranges.end[rows]) > 0]
        above = pick(self._nearest_function, self.nesting.parent[rows])
        family_above = pick(ranges.family, above)
        for family, at in groups(ranges.family[rows]):
            own, called = rows[at], rows[(family_above == family) & (ranges.family[rows] != family)]
            inside = Intervals.of(ranges.start[own], ranges.end[own])
            called_in = Intervals.of(ranges.start[called], ranges.end[called])
            yield ThreadAction(Nature.CODE, self.trace.meaning.families[family]), inside - called_in

    @cached_property
    def _nearest_function(self) -> Ints:
        return self.nesting.nearest(self.trace.ranges.kind == RangeKind.USER)

    @cached_property
    def _is_outer(self) -> Mask:
        ranges = self.trace.ranges
        is_long = ranges.duration >= shares.HALF * self.nesting.activity.window.length_ns
        parts = self.trace.requests
        arrivals = np.sort(parts.start[parts.part == RequestPart.WHOLE])
        held = np.searchsorted(arrivals, ranges.end) - np.searchsorted(arrivals, ranges.start)
        return (is_long | (held >= max(shares.NEARLY_ALL * len(arrivals), 2))) & (
            np.bincount(ranges.family)[ranges.family] == 1
        )

    def _at_lines(self, thread: int) -> Iterator[tuple[ThreadAction, Intervals]]:
        """For the functions that were too short to keep their ranges."""
        lines, frames = self.trace.lines.take(self.states.rows("lines", thread)), self.trace.meaning.frames
        for name, at in groups(lines.name):
            if frames[name] and frames[name][0].function in self.trace.meaning.folded_functions:
                yield (
                    ThreadAction(Nature.CODE, line=frames[name][0]),
                    Intervals.of(lines.start[at], lines.end[at]),
                )

    def divide(self, thread: int, spans: Intervals) -> dict[ThreadAction, Intervals]:
        """Each moment goes to the first that claims it."""
        stalls, found = self.states.stalls(thread), dict[ThreadAction, Intervals]()
        claims = [
            (ThreadAction(Nature.COLLECTION), self.collections(thread)),
            (ThreadAction(Nature.COMPILATION), self._waits.compiling),
            (ThreadAction(Nature.GPU), self.states.waiting_for_gpu(thread)),
            *((ThreadAction(nature), stalls.spans(reason)) for nature, reason in _CONTENDED.items()),
            *self._in_functions(thread, spans),
            *self._at_lines(thread),
            (ThreadAction(Nature.OTHER), spans),
        ]
        for doing, claimed in claims:
            if len(taken := spans & claimed):
                found[doing] = found.get(doing, Intervals()) | taken
                spans -= taken
        return found
