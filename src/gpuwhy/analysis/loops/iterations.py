"""Grow each marker into a whole iteration, and time iterations by when their work completes."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gpuwhy.analysis.loops.markers import Marker, Sequence, find_marker
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model.arrays import FOREVER, NEVER, Ints, Mask, distinct, max_by, median, no_ints, pick
from gpuwhy.model.meaning import CallKind
from gpuwhy.model.report import Window

WARMUP_SLOWER_BY = 1.25  # than the median of the iterations that follow
WARMUP_LOOKS_AHEAD = 20
MAX_WARMUP = 10
OUTLIER_FACTOR = 1.5  # times its neighbours' median, and also:
OUTLIER_DEVIATIONS = 5  # median absolute deviations above it
NEIGHBOURS = 51


@dataclass(frozen=True, eq=False)
class Iterations:
    marker: Marker
    host_start: Ints
    host_end: Ints
    done: Ints  # when each iteration's last call, range and GPU work had all ended
    of_call: Ints  # -1 outside iterations
    warmup: int
    threads: Mask  # those that feed the chosen GPU; the others' calls are not part of this loop

    def __len__(self) -> int:
        return len(self.done)

    @cached_property
    def begin(self) -> Ints:
        return np.append(self.host_start[:1], self.done[:-1])

    @cached_property
    def duration(self) -> Ints:
        return self.done - self.begin

    @property
    def steady_ns(self) -> Ints:
        return self.duration[self.warmup :]

    @property
    def steady(self) -> Window:
        return Window(int(self.begin[self.warmup]), int(self.done[-1]), "steady")

    @cached_property
    def outliers(self) -> Ints:
        """Steady iterations far slower than their neighbours, slowest first. A slow drift makes none."""
        steady = self.steady_ns
        if len(steady) < 4:
            return steady[:0]
        blocks = max(len(steady) // NEIGHBOURS, 1)
        size = len(steady) // blocks
        usual = np.median(steady[: blocks * size].reshape(blocks, size), axis=1)
        usual = usual[np.minimum(np.arange(len(steady)) // size, blocks - 1)]
        spread = np.median(np.abs(steady - usual))
        slow = np.flatnonzero(
            steady > np.maximum(usual * OUTLIER_FACTOR, usual + OUTLIER_DEVIATIONS * spread)
        )
        return slow[np.argsort(-steady[slow], kind="stable")] + self.warmup


def _matching(left: Ints, right: Ints) -> int:
    """The length of the common prefix."""
    length = min(len(left), len(right))
    different = np.flatnonzero(left[:length] != right[:length])
    return int(different[0]) if len(different) else length


def _moved_back(start: Ints, floor: Ints, times: Ints, tokens: Ints) -> Ints:
    """`start`, moved back over the events that precede both the first start and the second."""
    at, low = np.searchsorted(times, start), np.searchsorted(times, floor)
    shift = _matching(tokens[: at[0]][::-1], tokens[low[1] : at[1]][::-1])
    first = np.maximum(at - shift, low)
    return np.where(first < at, pick(times, first), start)


class _Lane:
    """One loop. Its markers may sit mid-iteration, so the calls around the first and last tell the edges."""

    def __init__(self, sequence: Sequence, marker: Marker, rows: Ints) -> None:
        self.sequence, self.marker, self.rows = sequence, marker, rows
        activity = sequence.activity
        self.calls = activity.calls
        kind = activity.kind[rows]
        self.regular = rows[kind != CallKind.POLL]
        self.telling = rows[(kind != CallKind.POLL) & (kind != CallKind.OTHER) & (kind != CallKind.INIT)]

    def starts(self, range_starts: Ints, range_families: Ints) -> Ints:
        marker, token = self.marker, self.sequence.token
        if len(marker.start) < 2:
            return marker.start
        floor = np.append(NEVER, np.maximum(marker.end[:-1], marker.start[:-1] + 1))
        start = _moved_back(marker.start, floor, range_starts, range_families)
        times = self.calls.start[self.telling]
        start = _moved_back(start, floor, times, token[self.telling])
        floor = np.maximum(floor, pick(times, np.searchsorted(times, start) - 1, NEVER) + 1)
        return _moved_back(start, floor, self.calls.start[self.regular], token[self.regular])

    def limit(self, start: Ints) -> tuple[int, bool]:
        """Before when the last iteration's calls begin, and whether it is whole."""
        marker = self.marker
        limit, whole = max(int(marker.end[-1]), int(marker.start[-1]) + 1), True
        if len(start) < 2:
            return limit, whole
        before = max(int(marker.end[-2]), int(marker.start[-2]) + 1)
        for rows in (self.telling, self.regular):
            times, tokens = self.calls.start[rows], self.sequence.token[rows]
            low, high, last = np.searchsorted(times, [before, start[-1], limit])
            if matched := _matching(tokens[low:high], tokens[last:]):
                before, limit = int(times[low + matched - 1]) + 1, int(times[last + matched - 1]) + 1
            if rows is self.telling and marker.ranges is None:
                launches = self.sequence.activity.launches_kernel[rows]
                missing = launches[low + matched : high].sum()
                if missing and matched:
                    # An extra call, such as a log line's copy, ends the match without ending the pass.
                    rest = tokens[last + matched :][launches[last + matched :]]
                    missing -= _matching(tokens[low + matched : high][launches[low + matched : high]], rest)
                    later = times[last + matched :][launches[last + matched :]]
                    found = launches[low + matched : high].sum() - missing
                    limit = int(later[found - 1]) + 1 if found else limit
                whole = missing == 0
        return limit, whole


def _beside(nesting: Nesting, marker: Marker) -> Ints:
    """The ranges of the marker's kind that share its parents, on the thread of its first."""
    if marker.ranges is None:
        return no_ints()
    part, kind = nesting.ranges_of_thread[int(marker.thread[0])], nesting.ranges.kind
    alike = np.isin(nesting.parent[part], distinct(nesting.parent[marker.ranges]))
    return (
        np.flatnonzero(alike & ~nesting.ranges.unclosed[part] & (kind[part] == kind[marker.ranges[0]]))
        + part.start
    )


def _range_ends(nesting: Nesting, beside: Ints, marker: Marker, start: Ints) -> Ints:
    """When the ranges of each iteration end. The last has those that repeat the one before it."""
    ranges, family = nesting.ranges, nesting.families[1]
    owner = np.searchsorted(start, ranges.start[beside], side="right") - 1
    last = beside[owner == len(start) - 1]
    last = last[: _matching(family[last], family[beside[(owner == len(start) - 2) & (owner >= 0)]])]
    inner = (owner >= 0) & (owner < len(start) - 1)
    ends = np.maximum(max_by(owner[inner], ranges.end[beside[inner]], len(start)), marker.end)
    ends[-1] = ranges.end[last].max(initial=ends[-1])
    return ends


def warmup(duration: Ints, first_is_whole: bool) -> int:
    """How many leading iterations are unlike those that follow."""
    count = 0 if first_is_whole or len(duration) < 2 else 1
    for at in range(min(max(len(duration) // 3, 1), MAX_WARMUP, len(duration) - 1)):
        later = duration[at + 1 : at + 1 + WARMUP_LOOKS_AHEAD]
        usual = np.median(later)
        slow = duration[at] > max(usual * WARMUP_SLOWER_BY, np.quantile(later, 0.9) * (1 if at == 0 else 1.1))
        if slow or (at == 0 and duration[0] * WARMUP_SLOWER_BY < later.min()):
            count = at + 1
        elif at >= count:
            break
    return count


def find_iterations(
    nesting: Nesting, device: int | None, count: int | None, name: str | None
) -> Iterations | None:
    sequence = Sequence(nesting, device)
    marker = find_marker(nesting, sequence, count, name)
    if marker is None:
        return None
    activity = nesting.activity
    calls, size = activity.calls, len(marker.start)
    host_start, host_end = marker.start.copy(), marker.end.copy()
    of_call, keep = np.full(len(calls), -1, np.int32), np.ones(size, np.bool_)
    lanes = marker.lanes()
    for lane_rows in lanes:
        own, rows = marker.take(lane_rows), sequence.all
        rows = rows[calls.thread[rows] == own.thread[0]] if len(lanes) > 1 else rows
        lane = _Lane(sequence, own, rows)
        beside = _beside(nesting, own)
        start = lane.starts(nesting.ranges.start[beside], nesting.families[1][beside])
        ends = _range_ends(nesting, beside, own, start)
        limit, whole = lane.limit(start)
        if own.ranges is not None:
            ceiling = pick(nesting.ranges.end, nesting.parent[own.ranges[-1:]], FOREVER)[0]
            limit = int(min(max(limit, ends[-1]), ceiling))
        keep[lane_rows[-1]] = whole or count is not None
        host_start[lane_rows], host_end[lane_rows] = start, ends
        rows = rows[calls.start[rows] < limit]
        of_call[rows] = pick(lane_rows, np.searchsorted(start, calls.start[rows], side="right") - 1)

    working = np.bincount(of_call[sequence.rows[sequence.launches]] + 1, minlength=size + 1)[1:] > 0
    if working.any() and count is None:
        # A loop that ends by finding no more data leaves a last marker with no work.
        keep[np.flatnonzero(working)[-1] + 1 :] = False
    return _timed(sequence, marker, keep, host_start, host_end, of_call)


def _timed(
    sequence: Sequence, marker: Marker, keep: Mask, start: Ints, end: Ints, of_call: Ints
) -> Iterations:
    activity, size = sequence.activity, len(start)
    # A watchdog thread's polls say nothing about when an iteration ended.
    ending = np.where(activity.kind == CallKind.POLL, -1, of_call)
    end = np.maximum(end, max_by(ending, activity.calls.end, size + 1)[:-1])
    done = np.maximum(end, max_by(pick(of_call, activity.launcher), activity.work.end, size + 1)[:-1])
    kept = np.flatnonzero(keep)
    concurrent = len(marker.lanes())
    if concurrent > 1:
        kept = kept[np.argsort(done[kept], kind="stable")]
    position = np.full(size + 1, -1, np.int32)
    position[kept] = np.arange(len(kept))
    start, end, done = start[kept], end[kept], np.maximum.accumulate(done[kept])
    start[0] = start.min()
    lag = int((done - end).max())
    if (
        concurrent == 1
        and marker.ranges is not None
        and lag * 20 <= (done[-1] - start[0]) * min(1, 10 / len(kept))
    ):
        done = np.maximum.accumulate(end)  # the GPU keeps up, so the program's own ranges give the pace
    duration = np.diff(done, prepend=start[0])
    # Where the CPU pauses between iterations, the first lacks its pause and cannot stand for the others.
    pause = median(np.maximum(start[1:] - end[:-1], 0))
    first_is_whole = concurrent == 1 and marker.ranges is not None and pause * 20 <= median(duration)
    leading = warmup(duration, first_is_whole)
    return Iterations(
        marker.take(kept), start, end, done, position[of_call][activity.outer], leading, sequence.threads
    )
