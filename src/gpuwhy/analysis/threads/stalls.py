"""When each thread was not working, and what it waited for. The strongest evidence for a moment decides."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuwhy.analysis.gpu.blockers import Blockers
from gpuwhy.analysis.threads.handoffs import Matches, match
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model import shares
from gpuwhy.model.arrays import NEVER, Ints, Mask, factorize, groups, is_among, no_ints, pick, runs, sum_by
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import CODECS, WaitReason
from gpuwhy.model.records import replace
from gpuwhy.model.table import Spans, column
from gpuwhy.model.trace import HandoffKind
from gpuwhy.model.units import US

MIN_BLOCKED_NS = 500 * US  # a thread that is off its core for less, for no known reason, was only preempted
MIN_LOCK_WAIT_NS = 50 * US
MOSTLY_WAITING = 0.75  # a function that samples find blocked for this much of its own time is a wait


@dataclass(frozen=True, eq=False)
class Stalls(Spans):
    """One thread's waits, in order and without overlap."""

    reason: Ints = column(np.int8)
    channel: Ints = column(np.int64)
    is_sampled: Mask = column(np.bool_)
    is_matched: Mask = column(np.bool_)  # with a recorded hand-off

    def spans(self, *reasons: WaitReason) -> Intervals:
        every = Intervals(self.start, self.end)
        return every.where(np.isin(self.reason, reasons)) if len(self) else every


_NONE = Stalls()


def _beneath(layers: list[Stalls], taken: Intervals) -> Stalls:
    """Each layer where no earlier one, and nothing `taken`, lies."""
    kept = []
    for layer in filter(len, layers):
        layer = layer.take(np.argsort(layer.start, kind="stable"))
        start = np.maximum(layer.start, np.append(NEVER, np.maximum.accumulate(layer.end)[:-1]))
        rows, _, start, end = taken.gaps().overlaps(start, layer.end)
        kept.append(replace(layer.take(rows), start=start, end=end))
        taken |= Intervals(start, end)
    whole = Stalls.concat(kept)
    return whole.take(np.argsort(whole.start, kind="stable"))


class ThreadStates:
    def __init__(self, nesting: Nesting, blockers: Blockers) -> None:
        self._nesting, self._blockers, self.trace = nesting, blockers, nesting.trace
        self._parts = {
            name: dict(runs(getattr(self.trace, name).thread))
            for name in ("calls", "ranges", "os_calls", "off_cpu", "lines", "passes", "samples")
        }
        self._handoffs = dict(groups(self.trace.handoffs.thread))
        self._stalls: dict[int, Stalls] = {}

    def rows(self, table: str, thread: int) -> Ints:
        """A thread's rows in one of the Trace's tables."""
        part = self._parts[table].get(thread)
        return np.arange(part.start, part.stop) if part else no_ints()

    @cached_property
    def matches(self) -> Matches:
        return match(self.trace.handoffs)

    def handoffs(self, thread: int) -> Ints:
        return self._handoffs.get(thread, no_ints())

    def _may_stall(self, thread: int) -> bool:
        if thread in self._handoffs or any(
            thread in self._parts[each] for each in ("os_calls", "off_cpu", "lines")
        ):
            return True
        return bool((self.trace.ranges.waits_for[self.rows("ranges", thread)] != WaitReason.NONE).any())

    def waiting_for_gpu(self, thread: int) -> Intervals:
        calls, rows = self.trace.calls, self.rows("calls", thread)
        released = pick(self.trace.work.end, self._blockers.of_call[rows], NEVER)
        return Intervals.of(self._blockers.since[rows], np.minimum(released, calls.end[rows]))

    def off_cpu(self, thread: int) -> Intervals:
        """Whatever else is known about those moments."""
        table, rows = self.trace.off_cpu, self.rows("off_cpu", thread)
        blocking = self.rows("os_calls", thread)
        blocking = blocking[self.trace.os_calls.reason[blocking] != WaitReason.NONE]
        in_calls = Intervals.of(self.trace.os_calls.start[blocking], self.trace.os_calls.end[blocking])
        return Intervals.of(table.start[rows], table.end[rows]) | in_calls

    def sampled_with_gil(self, thread: int) -> Intervals:
        """From each sample that took the GIL from it, until the next."""
        lines = self.trace.lines.take(self.rows("lines", thread))
        return Intervals.of(lines.start[lines.holds_gil], lines.end[lines.holds_gil])

    def _of_handoffs(self, thread: int) -> Stalls:
        table, matches, rows = self.trace.handoffs, self.matches, self.handoffs(thread)
        if not len(rows):
            return _NONE
        kind, is_matched = table.kind[rows], matches.cause[rows] >= 0
        is_lock = (kind == HandoffKind.ACQUIRE) & (table.end[rows] - table.start[rows] >= MIN_LOCK_WAIT_NS)
        # A get whose put is not on record waited for something, but the rest only timed out or never waited.
        is_blind = (
            ~is_matched & (kind == HandoffKind.GET) & (table.end[rows] - table.start[rows] >= MIN_BLOCKED_NS)
        )
        end = np.where(is_matched, matches.free_at[rows], table.end[rows])
        reason = np.where(is_lock, WaitReason.LOCK, WaitReason.THREAD)
        found = Stalls(
            table.start[rows], end, reason=reason, channel=table.channel[rows], is_matched=is_matched
        )
        return found.take((is_matched | is_lock | is_blind) & (end > table.start[rows]))

    def _of_waiting_functions(self, thread: int, sampled: Intervals) -> Stalls:
        """Samples give a wait's edges only roughly, but a function that does little else has exact ones."""
        ranges, rows = self.trace.ranges, self.rows("ranges", thread)
        if not (len(sampled) and len(rows)):
            return _NONE
        families, family = factorize(ranges.family[rows])
        blocked = sum_by(family, sampled.covered(ranges.start[rows], ranges.end[rows]), len(families))
        waits = blocked >= MOSTLY_WAITING * np.maximum(
            sum_by(family, ranges.duration[rows], len(families)), 1
        )
        waits &= np.bincount(family) >= shares.SEVERAL
        inner = rows[waits[family]]
        # One that calls other functions does more than wait, unless they wait too.
        inner = inner[
            ~np.isin(ranges.family[inner], pick(ranges.family, self._nesting.parent[rows[~waits[family]]]))
        ]
        return Stalls(ranges.start[inner], ranges.end[inner], reason=np.array(WaitReason.THREAD))

    def _find(self, thread: int) -> Stalls:
        trace, recorded = self.trace, self._of_handoffs(thread)
        ranges, rows = trace.ranges, self.rows("ranges", thread)
        rows = rows[ranges.waits_for[rows] != WaitReason.NONE]
        named = Stalls(ranges.start[rows], ranges.end[rows], ranges.name[rows], ranges.waits_for[rows])
        calls = trace.os_calls.take(self.rows("os_calls", thread))
        in_os = Stalls(calls.start, calls.end, calls.name, calls.reason).take(calls.reason != WaitReason.NONE)
        off = trace.off_cpu.take(self.rows("off_cpu", thread))
        # Where OS calls are traced, a thread that is off its core outside them was preempted.
        was_preempted = (off.reason == WaitReason.UNKNOWN) & ~off.is_sampled
        was_preempted &= (off.duration < MIN_BLOCKED_NS) | (len(calls) > 0)
        reason = np.where(was_preempted, WaitReason.CORE, off.reason)
        unscheduled = Stalls(off.start, off.end, off.name, reason, off.channel, off.is_sampled)
        own = self.handoffs(thread)
        layers = [recorded, named, in_os, unscheduled]
        if len(own):  # what the system saw of a recorded hand-off says nothing more
            during = Intervals.of(trace.handoffs.start[own], trace.handoffs.end[own])
            layers[2:] = [
                each.take(
                    (each.reason != WaitReason.THREAD)
                    | (2 * during.covered(each.start, each.end) < each.duration)
                )
                for each in layers[2:]
            ]
        else:
            sampled = unscheduled.take(unscheduled.is_sampled).spans(WaitReason.THREAD)
            layers.insert(2, self._of_waiting_functions(thread, sampled))
        if trace.threads[thread].runs_on is not None:
            samples = trace.lines.take(self.rows("lines", thread))
            suspended = Intervals(samples.start, samples.end).where(~samples.holds_gil)
            layers.append(
                Stalls(
                    suspended.start,
                    suspended.end,
                    reason=np.array(WaitReason.AWAIT),
                    is_sampled=np.array(True),
                )
            )
        in_cuda = self.rows("calls", thread)
        return _beneath(layers, Intervals.of(trace.calls.start[in_cuda], trace.calls.end[in_cuda]))

    @cached_property
    def _uses_codec(self) -> bool:
        reasons = self.trace.ranges.waits_for, self.trace.os_calls.reason, self.trace.off_cpu.reason
        return any(is_among(each, CODECS).any() for each in reasons)

    def waiting_for_codec(self, thread: int) -> Intervals:
        return self.stalls(thread).spans(*CODECS) if self._uses_codec else Intervals()

    def stalls(self, thread: int) -> Stalls:
        """Outside CUDA's calls."""
        if thread not in self._stalls:
            self._stalls[thread] = self._find(thread) if self._may_stall(thread) else _NONE
        return self._stalls[thread]
