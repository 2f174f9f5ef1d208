"""The calls that feed one GPU, in order, as symbols in which a loop can be looked for."""

import copy
from functools import cached_property

import numpy as np
from xxhash import xxh32_intdigest

from gpuwhy.analysis.loops.marker import Marker
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model.arrays import (
    Floats,
    Ints,
    Mask,
    factorize,
    group_order,
    is_among,
    is_sorted,
    max_by,
    pick,
    prefix_sums,
    running_max,
    sum_by,
)
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import FREES, PRODUCTS, SUBMITS, SYNCS, Direction

_COLUMNS = ("rows", "start", "thread", "named", "sized", "job", "multiplies", "launches", "meets", "cost_ns")


def scrambled(values: Ints) -> Ints:
    """Integers of 36 bits, so evenly spread that equal sums mean equal multisets."""
    mixed = values.astype(np.uint64)
    mixed += np.uint64(1)
    mixed *= np.uint64(0x9E3779B97F4A7C15)
    mixed ^= mixed >> np.uint64(29)
    mixed *= np.uint64(0xBF58476D1CE4E5B9)
    mixed >>= np.uint64(28)
    return mixed.view(np.int64)


def _recurring_ns(symbols: Ints, cost_ns: Ints, gpu_ns: Ints) -> Ints:
    """Each call's cost, cut to what its symbol costs a second time. No loop could explain the rest."""
    size = int(symbols.max(initial=0)) + 1
    is_largest = cost_ns == max_by(symbols, cost_ns, size)[symbols]
    is_largest &= (np.bincount(symbols.compress(is_largest), minlength=size) == 1)[symbols]
    second_ns = max_by(symbols, np.where(is_largest, 0, cost_ns), size)[symbols]
    return np.minimum(cost_ns, np.maximum(second_ns, gpu_ns))


class Sequence:
    """The calls of the threads that feed one device, in order of time."""

    def __init__(self, nesting: Nesting, device: int | None) -> None:
        self.nesting = nesting
        activity = self.activity = nesting.activity
        calls, work = activity.calls, activity.work
        feeding = activity.launches_kernel if activity.launches_kernel.any() else activity.of_kind(SUBMITS)
        counted = feeding
        if device is not None:
            feeding = feeding & (activity.call_device == device)
        fed = activity.count_by_thread(feeding)
        self.threads = fed > 0
        if self.threads.any():
            # The busiest process stands for all. Its threads that launch nothing may still wait or copy.
            process = np.bincount(activity.thread_process, fed).argmax()
            elsewhere = activity.count_by_thread(counted) > 0
            self.threads = (activity.thread_process == process) & (self.threads | ~elsewhere)
        elif len(self.threads):
            lengths = sum_by(nesting.ranges.thread, nesting.ranges.duration, len(self.threads))
            self.threads = activity.thread_process == activity.thread_process[lengths.argmax()]
        self.all: Ints = np.flatnonzero(activity.on_threads(self.threads) & activity.is_outer)
        if not is_sorted(times := calls.start[self.all]):
            self.all = self.all[np.argsort(times, kind="stable")]
        self.rows: Ints = self.all.compress(activity.of_kind([*SUBMITS, *SYNCS])[self.all])
        self.start, self.thread = calls.start[self.rows], calls.thread[self.rows]

        # A call that launches one thing is known by that, and any other by its own name.
        last = activity.last_work
        single = np.bincount(activity.launcher + 1, minlength=len(calls) + 1)[1:] == 1
        self.token: Ints = calls.name.copy()
        singles = np.flatnonzero(single)
        self.token[singles] = work.name.take(last[singles])
        own = np.where(single[self.rows], last[self.rows], np.intp(-1))
        tokens, symbols = factorize(self.token[self.rows])
        names = [activity.trace.names[token] for token in tokens.tolist()]
        # These come from the text of a name, and so are the same in every piece of a capture.
        self.named = np.array([xxh32_intdigest(name.encode(errors="replace")) for name in names], np.int64)[
            symbols
        ]
        self.sized = scrambled(self.named + pick(work.grid, own) + scrambled(pick(work.size_bytes, own)))
        # A library chooses its kernel by the size of the problem, so all its products of one kind do one job.
        kernels = activity.trace.meaning.kernels
        categories = np.array([kernels[name].category if name in kernels else 0 for name in names], np.int32)
        self.multiplies = is_among(categories, PRODUCTS)[symbols]
        self.job: Ints = np.where(self.multiplies, categories[symbols], self.named)
        self.launches = feeding[self.rows]
        to_or_from_host = is_among(pick(work.direction, own), [Direction.TO_DEVICE, Direction.TO_HOST])
        self.meets: Mask = to_or_from_host | activity.of_kind(SYNCS)[self.rows]
        gpu_ns = activity.launched_ns[self.rows] * self.launches
        by_count = self.launches / max(self.launches.sum(), 1)
        # A call's share of the kernels, by number and by time.
        self.weight: Floats = (by_count + (gpu_ns / gpu_ns.sum() if gpu_ns.any() else by_count)) / 2
        self.has_launches = bool(self.launches.any())
        # A call costs what it adds to the time at which everything so far is done.
        work_end = max_by(activity.launcher, work.end, len(calls) + 1)[self.rows]
        done = running_max(np.maximum(calls.end[self.rows], work_end))
        self.cost_ns = _recurring_ns(symbols, np.diff(done, prepend=self.start[:1]), gpu_ns)
        self.cost_ns[: self.launches.argmax() if self.has_launches else 0] = 0
        self.share = 1.0  # of the run's kernels, that are still in it
        self.taken = Intervals()  # by the loops that were left out
        self._lanes: dict[int, Lane] = {}

    def without(self, of_call: Ints, spans: Intervals) -> "Sequence":
        """What is left once a loop is taken out."""
        rest, calls = copy.copy(self), self.activity.calls
        is_kept = (of_call < 0) & ~spans.holds(calls.start)
        rest.all, kept = self.all.compress(is_kept[self.all]), np.flatnonzero(is_kept[self.rows])
        for column in _COLUMNS:
            setattr(rest, column, getattr(self, column)[kept])
        left = float(self.weight[kept].sum())
        rest.weight, rest.share = self.weight[kept] / (left or 1), self.share * left
        rest.taken, rest._lanes = self.taken | spans, {}
        return rest

    def lane(self, thread: int = -1) -> "Lane":
        if thread not in self._lanes:
            self._lanes[thread] = Lane(self, self.thread == thread if thread >= 0 else slice(None))
        return self._lanes[thread]

    def closes(self, calls: Ints) -> Mask:
        """A wait, a result or a free ends what came before, and so does not begin an iteration."""
        activity = self.activity
        reads = pick(activity.work.direction, activity.last_work[calls]) == Direction.TO_HOST
        return reads | is_among(activity.kind[calls], [*SYNCS, *FREES])

    def inside(self, marker: Marker) -> tuple[float, float]:
        """The weight of what is launched inside the marker's spans, and from its first span to its last."""
        lane, reach = self.lane(), np.maximum.accumulate(marker.end)
        low = np.searchsorted(lane.start, np.maximum(marker.start, np.append(marker.start[:1], reach[:-1])))
        before, after = lane.weight[low], lane.weight[np.searchsorted(lane.start, reach)]
        return float(np.maximum(after - before, 0).sum()), float(after[-1] - before[0])


class Lane:
    """Running sums over the calls of one thread or of all, and the launches among those calls."""

    def __init__(self, sequence: Sequence, rows: Mask | slice) -> None:
        self.start = sequence.start[rows]
        columns = (sequence.launches, sequence.meets, sequence.weight, sequence.cost_ns, sequence.sized)
        self.launches, self.meets, self.weight, self.cost_ns, self.sized = (
            prefix_sums(each[rows]) for each in columns
        )
        self.launched: Ints = np.arange(len(sequence.rows))[rows].compress(sequence.launches[rows])
        self.job: Ints = factorize(sequence.job[self.launched])[1]
        self.recurring_jobs = int(np.count_nonzero(np.bincount(self.job) > 1))
        self.jobs = prefix_sums(scrambled(self.job))

    @cached_property
    def previous(self) -> Ints:
        """For each launch, the last one before it that does the same job, or -1."""
        order, previous = group_order(self.job), np.full(len(self.job), -1, np.int32)
        is_same = self.job[order[1:]] == self.job[order[:-1]]
        previous[order[1:][is_same]] = order[:-1][is_same]
        return previous
