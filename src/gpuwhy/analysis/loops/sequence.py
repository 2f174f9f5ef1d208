"""The calls that feed one GPU, in order, and how alike the passes are that a marker cuts them into."""

import copy
from dataclasses import dataclass

import numpy as np

from gpuwhy.analysis.loops.marker import Marker
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model.arrays import Floats, Ints, Mask, expand, is_among, median, pick, prefix_sums, sum_by
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import FREES, SUBMITS, SYNCS, CallKind, Direction

ALIKE = 0.75  # two passes have this share of the longer one's kernels in common
# Libraries choose kernels by size, so long passes of nearly one length need fewer.
NEARLY_AS_LONG = 0.95
ALIKE_IF_AS_LONG = 0.5
LONG_PASS = 10
MAX_COMPARED = 200_000  # beyond this many calls, length alone decides


@dataclass(frozen=True)
class Passes:
    """From each span of a marker to the next. The last of a lane has no next, and so is empty."""

    loose: Ints  # equal where the same kernels and calls occur
    strict: Ints  # and at the same sizes
    calls: Ints
    launches: Ints
    meetings: Ints  # calls at which the host hands over data, or waits
    weight: Floats
    regular: Mask


def _mix(values: Ints) -> Ints:
    """Scramble integers, so that equal sums mean equal multisets."""
    mixed = (values.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
    return (mixed >> np.uint64(28)).astype(np.int64)


class Sequence:
    """The calls of the threads that feed one device, in order of time."""

    def __init__(self, nesting: Nesting, device: int | None) -> None:
        activity = self.activity = nesting.activity
        calls, work = activity.calls, activity.work
        feeding = activity.launches_kernel if activity.launches_kernel.any() else activity.of_kind(SUBMITS)
        counted = feeding
        if device is not None:
            feeding = feeding & (activity.call_device == device)
        self.threads = np.bincount(calls.thread[feeding], minlength=len(activity.trace.threads)) > 0
        if self.threads.any():
            # The busiest process stands for all. Its threads that launch nothing may still wait or copy.
            process = np.bincount(activity.thread_process[calls.thread[feeding]]).argmax()
            elsewhere = np.bincount(calls.thread[counted], minlength=len(self.threads)) > 0
            self.threads = (activity.thread_process == process) & (self.threads | ~elsewhere)
        elif len(self.threads):
            lengths = sum_by(nesting.ranges.thread, nesting.ranges.duration, len(self.threads))
            self.threads = activity.thread_process == activity.thread_process[lengths.argmax()]
        rows = np.flatnonzero(self.threads[calls.thread] & activity.is_outer)
        self.all: Ints = rows[np.argsort(calls.start[rows], kind="stable")]
        self.rows: Ints = self.all[activity.of_kind([*SUBMITS, *SYNCS])[self.all]]
        self.start, self.thread = calls.start[self.rows], calls.thread[self.rows]

        # A launch is known by its kernel, and any other call by its own name.
        last = activity.last_work
        single = np.bincount(activity.launcher + 1, minlength=len(calls) + 1)[1:] == 1
        self.token: Ints = np.where(
            single & (activity.kind == CallKind.LAUNCH), pick(work.name, last), calls.name
        )
        directed = single & (activity.kind != CallKind.LAUNCH)
        self.token = np.where(directed, pick(work.name, last), self.token)
        own = np.where(single, last, -1)[self.rows]
        self.loose = _mix(self.token[self.rows])
        self.strict = _mix(self.loose + pick(work.grid, own) + _mix(pick(work.size_bytes, own)))
        self.launches = feeding[self.rows]
        to_or_from_host = is_among(pick(work.direction, own), [Direction.TO_DEVICE, Direction.TO_HOST])
        self.meets: Mask = to_or_from_host | activity.of_kind(SYNCS)[self.rows]
        unlinked = activity.is_kernel & (activity.launcher < 0) & (activity.device == device)
        # A graph's one launch starts many kernels, and so did those that were not recorded.
        linked = np.count_nonzero(activity.is_kernel & pick(feeding, activity.launcher, False))
        each = max(linked / max(self.launches.sum(), 1), 1)
        self.launch_count = int(self.launches.sum() + unlinked.sum() / each)
        gpu_ns = activity.launched_ns[self.rows] * self.launches
        by_count = self.launches / max(self.launches.sum(), 1)
        # A call's share of the kernels, by number and by time.
        self.weight: Floats = (by_count + (gpu_ns / gpu_ns.sum() if gpu_ns.any() else by_count)) / 2
        self.has_launches = bool(self.launches.any())
        self.share = 1.0  # of the run's kernels, that are still in it
        self.taken = Intervals()  # by the loops that were left out
        self._lanes: dict[int, _Lane] = {}

    def without(self, of_call: Ints, spans: Intervals) -> "Sequence":
        """What is left once a loop is taken out."""
        rest, calls = copy.copy(self), self.activity.calls
        rest.all = self.all[(of_call[self.all] < 0) & ~spans.holds(calls.start[self.all])]
        kept = (of_call[self.rows] < 0) & ~spans.holds(self.start)
        rest.rows, rest.start, rest.thread = self.rows[kept], self.start[kept], self.thread[kept]
        rest.loose, rest.strict = self.loose[kept], self.strict[kept]
        rest.launches, rest.meets = self.launches[kept], self.meets[kept]
        left = float(self.weight[kept].sum())
        rest.weight, rest.share = self.weight[kept] / (left or 1), self.share * left
        rest.launch_count, rest.taken, rest._lanes = int(rest.launches.sum()), self.taken | spans, {}
        return rest

    def lane(self, thread: int = -1) -> "_Lane":
        if thread not in self._lanes:
            self._lanes[thread] = _Lane(self, self.thread == thread if thread >= 0 else slice(None))
        return self._lanes[thread]

    def passes(self, marker: Marker, strict: bool = False) -> Passes:
        size, lanes = len(marker.start), marker.lanes()
        loose, exact, calls, launches, meetings = np.zeros((5, size), np.int64)
        weight, regular = np.zeros(size), np.zeros(size, np.bool_)
        cut = []
        for rows in lanes:
            lane = self.lane(int(marker.thread[rows[0]]) if len(lanes) > 1 else -1)
            edges, whole = np.searchsorted(lane.start, marker.start[rows]), rows[:-1]
            calls[whole], weight[whole] = np.diff(edges), np.diff(lane.weight[edges])
            loose[whole], exact[whole] = np.diff(lane.loose[edges]), np.diff(lane.strict[edges])
            launches[whole], meetings[whole] = np.diff(lane.launches[edges]), np.diff(lane.meets[edges])
            cut.append((whole, lane, edges))
        _, kinds, counts = np.unique(exact if strict else loose, return_inverse=True, return_counts=True)
        regular = (kinds == (np.bincount(kinds, weight) * (counts > 1)).argmax()) & (counts[kinds] > 1)
        for whole, lane, edges in () if strict else cut:
            if len(whole):
                regular[whole] |= lane.alike(edges, kinds[whole], regular[whole])
        return Passes(loose, exact, calls, launches, meetings, weight, regular & (launches > 0))

    def weight_of(self, kernels: Ints) -> float:
        return float(self.weight[np.isin(self.token[self.rows], kernels)].sum())

    def closes(self, calls: Ints) -> Mask:
        """A wait, a result or a free ends what came before, and so does not begin an iteration."""
        activity = self.activity
        reads = pick(activity.work.direction, activity.last_work[calls]) == Direction.TO_HOST
        return reads | is_among(activity.kind[calls], [*SYNCS, *FREES])

    def waits_within(self, start: int, end: int) -> bool:
        return bool(self.closes(self.rows[slice(*np.searchsorted(self.start, [start, end]))]).any())

    def inside(self, marker: Marker) -> tuple[float, float]:
        """The weight of what is launched inside the marker's spans, and from its first span to its last."""
        lane, reach = self.lane(), np.maximum.accumulate(marker.end)
        low = np.searchsorted(lane.start, np.maximum(marker.start, np.append(marker.start[:1], reach[:-1])))
        before, after = lane.weight[low], lane.weight[np.searchsorted(lane.start, reach)]
        return float(np.maximum(after - before, 0).sum()), float(after[-1] - before[0])


class _Lane:
    """Running sums over the calls of one thread, or of all."""

    def __init__(self, sequence: Sequence, rows: Mask | slice) -> None:
        self.start = sequence.start[rows]
        self.loose, self.strict, self.launches, self.meets, self.weight = (
            prefix_sums(each[rows])
            for each in (sequence.loose, sequence.strict, sequence.launches, sequence.meets, sequence.weight)
        )
        self.kernels: Ints = sequence.token[sequence.rows[rows][sequence.launches[rows]]]

    def launched(self, start: int, end: int) -> Ints:
        low, high = self.launches[np.searchsorted(self.start, [start, end])]
        return self.kernels[low:high]

    def alike(self, edges: Ints, kinds: Ints, regular: Mask) -> Mask:
        """The passes that launch much the same as a regular one, or without any as one of median length."""
        low, lengths = self.launches[edges[:-1]], np.diff(self.launches[edges])
        model = int(regular.argmax() if regular.any() else np.abs(lengths - median(lengths)).argmin())
        longer = np.maximum(lengths, lengths[model])
        near = np.flatnonzero((np.minimum(lengths, lengths[model]) >= ALIKE * longer) & ~regular)
        _, first, kind = np.unique(kinds[near], return_index=True, return_inverse=True)
        compared, found = near[first], np.zeros(len(lengths), np.bool_)
        if not lengths[model] or lengths[compared].sum() > MAX_COMPARED:
            found[near] = True
            return found
        which, at = expand(low[compared], low[compared] + lengths[compared])
        usual = np.bincount(self.kernels[low[model] : low[model] + lengths[model]])
        names = len(usual) + 1
        pairs, counts = np.unique(which * names + np.minimum(self.kernels[at], names - 1), return_counts=True)
        common = sum_by(pairs // names, np.minimum(counts, pick(usual, pairs % names, 0)), len(compared))
        is_as_long = np.minimum(lengths[compared], lengths[model]) >= NEARLY_AS_LONG * longer[compared]
        needed = (
            np.where(is_as_long & (lengths[model] >= LONG_PASS), ALIKE_IF_AS_LONG, ALIKE) * longer[compared]
        )
        found[near] = (common >= needed)[kind]
        return found
