"""Which range lies inside which, and which ranges lie around each call."""

from functools import cached_property
from typing import Any

import numpy as np

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.model.arrays import FOREVER, Ints, Mask, groups, pick, prefix_sums, runs, searchsorted
from gpuwhy.model.meaning import Purpose, Role
from gpuwhy.model.trace import RangeKind


def depths(parent: Ints) -> Ints:
    depth, above = (parent >= 0).astype(np.int32), parent.copy()
    rows = np.flatnonzero(above >= 0)
    while len(rows):
        nearest = above[rows].astype(np.intp)
        depth[rows] += depth[nearest]
        above[rows] = further = above[nearest]
        rows = rows.compress(further >= 0)
    return depth


def _enclosing(end: Ints) -> Ints:
    """For spans in order of start, the nearest earlier one that ends no sooner, or -1."""
    parent = np.arange(-1, len(end) - 1, dtype=np.int32)
    parent[1:][end[1:] > np.maximum.accumulate(end)[:-1]] = -1
    padded = np.append(end, FOREVER)
    open_rows = np.flatnonzero(padded.take(parent) < end)
    tried, own_end = parent[open_rows], end[open_rows]
    while len(open_rows):
        parent[open_rows] = tried = parent.take(tried)
        short = np.flatnonzero(padded.take(tried) < own_end)
        open_rows, tried, own_end = open_rows[short], tried[short], own_end[short]
    return parent


class Nesting:
    def __init__(self, activity: Activity) -> None:
        self.activity, self.trace, self.ranges = activity, activity.trace, activity.trace.ranges
        ranges, calls = self.ranges, activity.calls
        self.ranges_of_thread = dict(runs(ranges.thread))
        self.parent: Ints = np.full(len(ranges), -1, np.int32)
        self.around_call: Ints = np.full(len(calls), -1, np.int32)
        self.nests: Mask = ranges.kind != RangeKind.MARK
        for thread, part in self.ranges_of_thread.items():
            rows = np.flatnonzero(self.nests[part]) + part.start
            self.parent[rows] = pick(rows, _enclosing(ranges.end[rows]))
            if made := activity.calls_of_thread.get(thread):
                begun = pick(rows, searchsorted(ranges.start[rows], calls.start[made], side="right") - 1)
                self.around_call[made] = self._climb(begun, (calls.start[made] + calls.end[made] + 1) // 2)

    def _climb(self, rows: Ints, until: Ints) -> Ints:
        """From each range, the first one up its chain that lasts until then."""
        end = self.ranges.end
        short = np.flatnonzero((end.take(rows) < until) & (rows >= 0))
        while len(short):
            rows[short] = self.parent[rows[short]]
            short = short[(end[rows[short]] < until[short]) & (rows[short] >= 0)]
        return rows

    def around(self, thread: Ints, time: Ints) -> Ints:
        """The innermost range that each of these threads was in at its time, or -1."""
        found = np.full(len(time), -1, np.int32)
        for each, at in groups(thread):
            if part := self.ranges_of_thread.get(each):
                rows = np.flatnonzero(self.nests[part]) + part.start
                begun = pick(rows, np.searchsorted(self.ranges.start[rows], time[at], side="right") - 1)
                found[at] = self._climb(begun, time[at])
        return found

    def nearest(self, wanted: Mask) -> Ints:
        """For each range, itself or its nearest ancestor that is wanted, or -1."""
        if wanted.all() or not wanted.any():
            return np.where(wanted, np.arange(len(wanted), dtype=np.int32), np.int32(-1))
        found = np.append(np.where(wanted, np.arange(len(wanted), dtype=np.int32), self.parent), np.int32(-1))
        settled = np.append(wanted, True)
        unsettled = np.flatnonzero(~settled.take(found))
        while len(unsettled):
            found[unsettled] = further = found.take(found[unsettled])
            unsettled = unsettled.compress(~settled.take(further))
        return found[:-1]

    def with_purpose(self, *purposes: Purpose) -> Mask:
        known = self.trace.meaning.ranges
        if not any(each.purpose in purposes for each in known.values()):
            return np.zeros(len(self.ranges), np.bool_)
        return self.trace.per_name(self.ranges.name, lambda name: known[name].purpose in purposes)

    def outermost(self, wanted: Mask) -> Ints:
        """For each range, the outermost wanted range at or above it, or -1."""
        return self.nearest(wanted & (pick(self.nearest(wanted), self.parent) < 0))

    @property
    def families(self) -> tuple[list[str], Ints]:
        """The distinct families, and each range's."""
        return self.trace.meaning.families, self.ranges.family

    @cached_property
    def loops(self) -> Mask:
        return self.ranges.by_user & self.ranges.has(Role.LOOP)

    @cached_property
    def library_around_call(self) -> Ints:
        """For each call, the outermost library range around it, or -1."""
        return pick(self.outermost(self.ranges.library >= 0), self.around_call)

    @cached_property
    def works_for(self) -> dict[int, int]:
        """PyTorch runs a backward pass on its own thread, while the thread that asked for it waits."""
        activity, ranges = self.activity, self.ranges
        operators = np.flatnonzero(ranges.kind == RangeKind.OPERATOR)
        is_backward = ranges.roles[operators] & Role.BACKWARD > 0
        backward = np.bincount(
            ranges.thread[operators[is_backward & (self.parent[operators] < 0)]], minlength=1
        )
        roots = np.bincount(ranges.thread[self.nests & (self.parent < 0)], minlength=len(backward))
        helpers = set(np.flatnonzero(2 * backward > roots[: len(backward)]).tolist())
        helpers |= self.trace.meaning.backward_threads
        busiest: dict[int, int] = {}
        for thread, part in sorted(
            activity.calls_of_thread.items(), key=lambda t: activity.launches_kernel[t[1]].sum()
        ):
            if thread not in helpers and activity.launches_kernel[part].any():
                busiest[int(activity.thread_process[thread])] = thread
        owners = {helper: busiest.get(int(activity.thread_process[helper])) for helper in helpers}
        return {helper: owner for helper, owner in owners.items() if owner is not None}

    @cached_property
    def in_backward(self) -> Mask:
        """The calls of a backward pass."""
        found = np.isin(self.trace.calls.thread, list(self.works_for))
        if (is_backward := self.ranges.has(Role.BACKWARD)).any():
            found |= pick(self.nearest(is_backward), self.around_call) >= 0
        return found

    @cached_property
    def _call_spans(self) -> list[tuple[slice, Ints, Ints]]:
        """For the ranges of each thread, the rows of the calls that begin inside them."""
        calls, ranges, spans = self.activity.calls, self.ranges, []
        for thread, made in self.activity.calls_of_thread.items():
            for owner in {thread, self.works_for.get(thread, thread)}:
                if part := self.ranges_of_thread.get(owner):
                    edges = (
                        searchsorted(calls.start[made], each[part]) + made.start
                        for each in (ranges.start, ranges.end)
                    )
                    low, high = (each.astype(np.int32) for each in edges)
                    spans.append((part, low, high))
        return spans

    def sum_of_calls(self, values: Any) -> Ints:
        """For each range, the sum of a value over the calls made inside it."""
        before, sums = prefix_sums(values), np.zeros(len(self.ranges), np.int64)
        for part, low, high in self._call_spans:
            sums[part] += before.take(high) - before.take(low)
        return sums
