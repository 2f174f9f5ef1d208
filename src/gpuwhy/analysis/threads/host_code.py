"""Say what the program's own CPU code was doing while the GPU waited for it."""

from collections import Counter, defaultdict
from collections.abc import Callable
from functools import partial

import numpy as np

from gpuwhy.analysis.threads import profile
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.analysis.threads.pipeline import Pipeline
from gpuwhy.model.arrays import Ints, Mask, factorize, is_among, pick, searchsorted, selector, sum_by
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.ledger import Support, joined
from gpuwhy.model.meaning import CODECS, Frame, Role, WaitReason
from gpuwhy.model.report import HostShare, HostSource, RangeRole

UNRECORDED = "(nothing recorded)"
MIN_SAMPLES = 10  # fewer say nothing about shares

_Key = tuple[str, HostSource, str | None]  # name, source, parent


class _Breakdown:
    def __init__(self, nesting: Nesting, pipeline: Pipeline) -> None:
        self.states = pipeline.states
        self.for_camera = {each.thread: each.for_camera for each in pipeline.workers}
        self.has_frames = np.zeros(len(nesting.trace.names), np.bool_)
        self.has_frames[[name for name, frames in nesting.trace.meaning.frames.items() if frames]] = True
        self.nesting, self.trace, self.ranges = nesting, nesting.trace, nesting.ranges
        self.totals: Counter[_Key] = Counter()
        self.supports: dict[_Key, list[Callable[[], Support]]] = defaultdict(list)

    def credit(self, key: _Key, ns: int, support: Callable[[], Support]) -> None:
        self.totals[key] += ns
        self.supports[key].append(support)

    def _of_ranges(self, spans: Intervals, rows: Ints, above: Ints, keys: Ints, key: int) -> Support:
        """The time of those rows that have the key, outside the other rows in them."""
        own = rows[keys == key]
        inner = rows[(keys != key) & np.isin(above[rows], own)]
        whole, nested = (
            Intervals.of(self.ranges.start[each], self.ranges.end[each]) for each in (own, inner)
        )
        return Support((spans & whole) - nested, ranges=own)

    def _of_line(self, spans: Intervals, thread: int, line: Frame) -> Support:
        lines = self.trace.lines.take(profile.rows_at(self.states, thread, line))
        return Support(spans & Intervals.of(lines.start, lines.end))

    def _of_os_calls(self, spans: Intervals, rows: Ints, keys: Ints, key: int) -> Support:
        calls, own = self.trace.os_calls, rows[keys == key]
        return Support(spans & Intervals.of(calls.start[own], calls.end[own]), os_calls=own)

    def by_ranges(self, spans: Intervals, thread: int, wanted: Mask, above: Ints) -> Intervals:
        """Credit the innermost wanted range of the thread, and return what none covers."""
        part = self.nesting.ranges_of_thread.get(thread)
        if part is None or not len(spans):
            return spans
        ranges, (names, family) = self.ranges, self.nesting.families
        rows = np.flatnonzero(wanted[part]) + part.start
        roots = rows.compress(above[rows] < 0)
        inclusive = spans.covered(ranges.start[rows], ranges.end[rows])
        rows, inclusive = rows.compress(inclusive > 0), inclusive.compress(inclusive > 0)
        position = searchsorted(rows, above[rows])
        own = np.maximum(
            inclusive - sum_by(np.where(above[rows] < 0, -1, position), inclusive, len(rows) + 1)[:-1], 0
        )
        rest = spans - Intervals.of(ranges.start[roots], ranges.end[roots])
        if own.sum() > spans.total - rest.total:  # start/end ranges may overlap their siblings
            own = (own * ((spans.total - rest.total) / own.sum())).astype(np.int64)
        pairs, pair = factorize(
            family[rows].astype(np.int64) * (len(names) + 1) + pick(family, above[rows]) + 1
        )
        for at, total in enumerate(sum_by(pair, own, len(pairs)).tolist()):
            name, parent = divmod(int(pairs[at]), len(names) + 1)
            key = names[name], HostSource.RANGE, names[parent - 1] if parent else None
            self.credit(key, total, partial(self._of_ranges, spans, rows, above, pair, at))
        return rest

    def by_lines(self, spans: Intervals, thread: int) -> Intervals:
        lines, rows = self.trace.lines, self.states.rows("lines", thread)
        if not len(rows := rows[self.has_frames[lines.name[rows]]]):
            return spans
        sampled = spans & Intervals.of(lines.start[rows], lines.end[rows])
        by_line = profile.time_by_line(profile.time_by_stack(self.states, {thread: sampled}))
        if not by_line:
            return spans
        for line, ns in by_line.items():
            key = f"{line.file}:{line.line}", HostSource.LINE, line.function
            self.credit(key, ns, partial(self._of_line, sampled, thread, line))
        self.totals[UNRECORDED, HostSource.NONE, None] += sampled.total - by_line.total()  # from rounding
        return spans - sampled

    def by_waits(self, spans: Intervals, thread: int) -> Intervals:
        """Where only scheduling events or samples show that the thread was not running."""
        if not (len(spans) and len(self.states.rows("off_cpu", thread))):
            return spans
        stalls = self.states.stalls(thread)
        camera = WaitReason.CAMERA, self.for_camera.get(thread, Intervals())
        for reason, waiting in (camera, *((reason, stalls.spans(reason)) for reason in WaitReason)):
            own = spans & waiting
            self.credit((reason.name.lower(), HostSource.WAIT, None), own.total, partial(Support, own))
            spans -= waiting
        return spans

    def by_os_calls(self, spans: Intervals, thread: int) -> Intervals:
        os_calls, rows = self.trace.os_calls, self.states.rows("os_calls", thread)
        if not len(rows):
            return spans
        end = np.maximum.accumulate(os_calls.end[rows])
        start = np.maximum(os_calls.start[rows], np.append(os_calls.start[rows[:1]], end[:-1]))
        names, name = factorize((os_calls.caller[rows].astype(np.int64) + 1) << 32 | os_calls.name[rows])
        totals = sum_by(name, spans.covered(start, end), len(names))
        for at, (key, total) in enumerate(zip(names.tolist(), totals.tolist(), strict=True)):
            call, caller = self.trace.names[key & 0xFFFFFFFF], (key >> 32) - 1
            own = (self.trace.names[caller], HostSource.CALLER, call) if caller >= 0 else None
            self.credit(
                own or (call, HostSource.OS_CALL, None),
                total,
                partial(self._of_os_calls, spans, rows, name, at),
            )
        return spans - Intervals.of(start, end)

    def by_samples(self, spans: Intervals, thread: int) -> Intervals:
        samples, rows = self.trace.samples, self.states.rows("samples", thread)
        inside = rows[spans.holds(samples.start[rows])]
        counts = np.bincount(
            np.where(samples.caller[inside] >= 0, samples.caller[inside], samples.name[inside])
        )
        own = set(samples.caller[inside].tolist())
        if counts.sum() < MIN_SAMPLES:
            return spans
        # Samples show only a running thread, so they stand for no more than their own period each.
        period_ns = min(spans.total / counts.sum(), 2 * float(np.median(np.diff(samples.start[rows]))))
        shares = {name: int(counts[name] * period_ns) for name in np.flatnonzero(counts).tolist()}
        for name, ns in shares.items():
            source = HostSource.CALLER if name in own else HostSource.SAMPLES
            self.credit((self.trace.names[name], source, None), ns, partial(Support, spans))
        self.credit(
            (UNRECORDED, HostSource.NONE, None), spans.total - sum(shares.values()), partial(Support, spans)
        )
        return Intervals()

    def without_ranges(self, spans: Intervals, thread: int) -> Intervals:
        """Credit all else that names what the thread did, and return what none of it covers."""
        for credit in (self.by_lines, self.by_os_calls, self.by_waits, self.by_samples):
            spans = credit(spans, thread) if len(spans) else spans
        return spans

    def in_steps_alone(self, spans: Intervals, thread: int, is_step: Mask) -> Intervals:
        """The part of the spans in which the thread's innermost range is a step."""
        if (part := self.nesting.ranges_of_thread.get(thread)) is None:
            return Intervals()
        start, end = self.ranges.start[part], self.ranges.end[part]
        steps, inner = selector(is_step[part]), selector(pick(is_step, self.nesting.parent[part], False))
        return (spans & Intervals.of(start[steps], end[steps])) - Intervals.of(start[inner], end[inner])


def supported_breakdown(
    nesting: Nesting,
    pipeline: Pipeline,
    host_by_thread: dict[int, Intervals],
    within: Intervals,
    steps: Ints | None,
) -> list[tuple[HostShare, Callable[[], Support]]]:
    """The user's own ranges say the most, then any other range, then Python's lines, OS calls, waits and CPU samples.

    The ranges in `steps` mark whole iterations, and so they and those around them say the least.
    """
    breakdown, ranges = _Breakdown(nesting, pipeline), nesting.ranges
    is_step = np.zeros(len(ranges), np.bool_)
    if steps is not None:
        is_step[steps] = True
    by_user = ranges.by_user & ~is_step
    in_codec = is_among(ranges.waits_for, CODECS)
    tiers = [
        (mask, pick(nesting.nearest(mask), nesting.parent))
        for mask in (by_user | in_codec, nesting.nests)
        if mask.any()
    ]
    for thread, host in host_by_thread.items():
        spans = host & within
        if steps is not None:
            bare = breakdown.in_steps_alone(spans, thread, is_step)
            spans -= bare - breakdown.without_ranges(bare, thread)
        for wanted, above in tiers:
            for owner in dict.fromkeys([thread, nesting.works_for.get(thread, thread)]):
                spans = breakdown.by_ranges(spans, owner, wanted, above)
        unnamed = breakdown.without_ranges(spans, thread)
        breakdown.credit((UNRECORDED, HostSource.NONE, None), unnamed.total, partial(Support, unnamed))
    loaders = {
        each.family for each in nesting.trace.meaning.ranges.values() if Role.DATA_LOADER in each.roles
    }
    shares = [
        HostShare(name, total, source, parent, RangeRole.DATA_LOADER if name in loaders else None)
        for (name, source, parent), total in breakdown.totals.items()
    ]
    shares = sorted(
        (each for each in shares if each.total_ns), key=lambda s: (-s.total_ns, s.name, s.parent or "")
    )
    return [
        (each, partial(joined, breakdown.supports[each.name, each.source, each.parent])) for each in shares
    ]


def host_breakdown(
    nesting: Nesting,
    pipeline: Pipeline,
    host_by_thread: dict[int, Intervals],
    within: Intervals,
    steps: Ints | None,
) -> list[HostShare]:
    return [share for share, _ in supported_breakdown(nesting, pipeline, host_by_thread, within, steps)]
