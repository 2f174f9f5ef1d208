"""Sets of time, in which overlap is never counted twice."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from msgspec import Struct, field

from gpuwhy.model.arrays import (
    FOREVER,
    NEVER,
    Ints,
    Mask,
    expand,
    no_ints,
    prefix_sums,
    searchsorted,
    selector,
)


def _sorted(times: Ints) -> Ints:
    """The stable sort is quick on what is nearly in order."""
    return np.sort(times, kind="stable") if (times[1:] < times[:-1]).any() else times


def _merged(first: Ints, second: Ints) -> Ints:
    both = np.concatenate([first, second])
    both.sort(kind="stable")
    return both


class Intervals(Struct, frozen=True, eq=False):
    """Sorted half-open intervals that do not overlap. `of` builds them from any spans."""

    start: Ints = field(default_factory=no_ints)
    end: Ints = field(default_factory=no_ints)

    @staticmethod
    def of(start: Ints, end: Ints) -> Intervals:
        lasting = end > start
        if not lasting.all():
            start, end = start.compress(lasting), end.compress(lasting)
        if not len(start):
            return Intervals()
        # There is a gap wherever as many spans have ended as have begun, whichever they are.
        start, end = _sorted(start), _sorted(end)
        breaks = start[1:] > end[:-1]
        if breaks.all():
            return Intervals(start, end)
        rows = np.flatnonzero(breaks)
        return Intervals(start.take(np.append(0, rows + 1)), end.take(np.append(rows, -1)))

    @staticmethod
    def span(start: int, end: int) -> Intervals:
        return Intervals.of(np.array([start], np.int64), np.array([end], np.int64))

    @staticmethod
    def union(parts: Iterable[Intervals]) -> Intervals:
        filled = [part for part in parts if len(part)]
        if len(filled) < 2:
            return filled[0] if filled else Intervals()
        return Intervals.of(
            np.concatenate([p.start for p in filled]), np.concatenate([p.end for p in filled])
        )

    def __len__(self) -> int:
        return len(self.start)

    def __or__(self, other: Intervals) -> Intervals:
        return Intervals.union([self, other])

    def __and__(self, other: Intervals) -> Intervals:
        few, many = sorted((self, other), key=len)
        if not len(few):
            return few
        if len(few) == 1:
            part = many._touching(few.start[0], few.end[0])
            return Intervals(np.maximum(part.start, few.start[0]), np.minimum(part.end, few.end[0]))
        # Both sets hold wherever the next start comes before the next end.
        many = many._touching(few.start[0], few.end[-1])
        start, end = _merged(few.start, many.start)[1:], _merged(few.end, many.end)[:-1]
        rows = np.flatnonzero(start < end)
        return Intervals(start.take(rows), end.take(rows))

    def __sub__(self, other: Intervals) -> Intervals:
        if not (len(self) and len(other)):
            return self
        near = other._touching(self.start[0], self.end[-1])
        return self & near.gaps() if len(near) else self

    def _touching(self, start: int, end: int) -> Intervals:
        return self.where(slice(self.end.searchsorted(start, side="right"), self.start.searchsorted(end)))

    @property
    def lengths(self) -> Ints:
        return self.end - self.start

    @property
    def total(self) -> int:
        return int(self.lengths.sum())

    @property
    def hull(self) -> Intervals:
        """From the first start to the last end."""
        return Intervals(self.start[:1], self.end[-1:])

    def where(self, keep: Mask | Ints | slice) -> Intervals:
        rows = keep if isinstance(keep, slice) else selector(keep)
        return Intervals(self.start[rows], self.end[rows])

    def gaps(self, low: int = int(NEVER), high: int = int(FOREVER)) -> Intervals:
        """The rest of [low, high)."""
        near = self._touching(low, high)
        start, end = np.append(low, near.end), np.append(near.start, high)
        return Intervals(start, end).where(end > start)

    def overlaps(self, start: Ints, end: Ints) -> tuple[Ints, Ints, Ints, Ints]:
        """Every piece shared with the given spans: the span, our interval, its start and its end."""
        low = searchsorted(self.end, start, side="right")
        high = searchsorted(self.start, end, side="left")
        theirs, ours = expand(low, np.where(end > start, high, low))
        return (
            theirs,
            ours,
            np.maximum(start[theirs], self.start[ours]),
            np.minimum(end[theirs], self.end[ours]),
        )

    def covered(self, start: Ints, end: Ints) -> Ints:
        """How much of each given span lies in the set."""
        if not (len(self) and len(start)):
            return np.zeros(len(start), np.int64)
        low, high = np.searchsorted(self.end, start.min()), np.searchsorted(self.start, end.max())
        if high <= low:
            return np.zeros(len(start), np.int64)
        # The covered time so far rises through each interval, and is level between them.
        begins, ends = self.start[low:high], self.end[low:high]
        before = prefix_sums(ends - begins)

        def until(time: Ints) -> Ints:
            at = np.maximum(searchsorted(begins, time, side="right") - 1, 0)
            return np.minimum(before[at] + np.maximum(time - begins[at], 0), before[at + 1])

        if 8 * len(begins) > len(start):
            return np.maximum(until(end) - until(start), 0)
        # Among few intervals, most spans touch none, or lie within one.
        first = searchsorted(ends, start, side="right")
        first_start, first_end = np.append(begins, FOREVER).take(first), np.append(ends, FOREVER).take(first)
        found = np.maximum(end - np.maximum(start, first_start), 0)
        rows = np.flatnonzero(end > first_end)
        found[rows] = np.maximum(until(end[rows]) - until(start[rows]), 0)
        return found

    def touches(self, start: Ints, end: Ints) -> Mask:
        """Whether any time from each start to its end, both included, lies in the set."""
        if len(self) == 1:
            return (start < self.end[0]) & (end >= self.start[0])
        return searchsorted(self.start, end, side="right") > searchsorted(self.end, start, side="right")

    def within(self, start: int, end: int) -> int:
        low, high = np.searchsorted(self.end, start, side="right"), np.searchsorted(self.start, end)
        if high <= low or end <= start:
            return 0
        outside = max(start - int(self.start[low]), 0) + max(int(self.end[high - 1]) - end, 0)
        return int((self.end[low:high] - self.start[low:high]).sum()) - outside

    def holds(self, time: Ints) -> Mask:
        if len(self) == 1:
            return (time >= self.start[0]) & (time < self.end[0])
        return searchsorted(self.start, time, side="right") > searchsorted(self.end, time, side="right")
