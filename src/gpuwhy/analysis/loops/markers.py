"""Find something that happens once in each iteration: a range, or a call in a repeating pattern."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model.arrays import Floats, Ints, Mask, distinct, groups, median, pick, prefix_sums, sum_by
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.meaning import SUBMITS, SYNCS, CallKind, Role
from gpuwhy.model.units import clipped

# A loop counts if its regular passes hold this share of the kernels, by number and by time.
MIN_EXPLAINED = 0.5
# The layers of one network repeat the same kernels at other sizes, so names alone must explain nearly all.
MIN_EXPLAINED_BY_NAMES = 0.95
MIN_REGULAR = 2 / 3  # of the passes between the first regular one and the last
CONVINCING_PASSES = 20  # fewer must also hold that share by number alone
MIN_HELD = 0.05  # of all kernels, by a range whose name says it is an iteration
NEARLY_AS_GOOD = 0.97
RANGES_WIN_FROM = 0.85  # of the best pattern's score: the author's own ranges are the better guide
SIMILAR_FROM_LAUNCHES = 20  # passes this long are alike if their launch counts are within a tenth
MAX_CANDIDATES = 24
MAX_STRIDE = 8
MAX_LANES = 64
SCORED_CALLS = 200_000  # candidates are compared on this many calls, from the middle of the run

_HINTS = (
    Role.PROFILER_STEP,
    Role.NAMED_STEP,
    Role.NAMED_TASK,
)  # that a range is an iteration, strongest first


@dataclass(frozen=True)
class Marker:
    """One span for each iteration, in order of start."""

    name: str
    start: Ints
    end: Ints
    thread: Ints
    ranges: Ints | None = None  # their rows, if they are ranges
    roles: Role = Role.NONE
    noun: str = "iteration"  # the program's own word for one
    is_of_passes: bool = False  # it comes from a loop's own marks, or from hand-offs
    score: float = 0.0

    def take(self, rows: Ints | Mask | slice) -> "Marker":
        ranges = None if self.ranges is None else self.ranges[rows]
        return replace(
            self, start=self.start[rows], end=self.end[rows], thread=self.thread[rows], ranges=ranges
        )

    def lanes(self) -> list[Ints]:
        """The marker's rows for each thread if several threads loop at once, else all as one."""
        by_thread = [rows for _, rows in groups(self.thread)]
        turns = int(np.count_nonzero(self.thread[1:] != self.thread[:-1]))
        concurrent = 1 < len(by_thread) <= min(MAX_LANES, turns // 2)
        return by_thread if concurrent else [np.arange(len(self.start))]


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
        unlinked = activity.is_kernel & (activity.launcher < 0) & (activity.device == device)
        self.launch_count = int(self.launches.sum() + unlinked.sum())
        gpu_ns = activity.launched_ns[self.rows] * self.launches
        by_count = self.launches / max(self.launches.sum(), 1)
        self.weight: Floats = (by_count + (gpu_ns / gpu_ns.sum() if gpu_ns.any() else by_count)) / 2
        self._sums: dict[tuple[int, bool], tuple[Ints, Ints, Ints, Floats]] = {}

    def _prefixes(self, thread: int, strict: bool) -> tuple[Ints, Ints, Ints, Floats]:
        if (thread, strict) not in self._sums:
            rows = self.thread == thread if thread >= 0 else slice(None)
            hashes = (self.strict if strict else self.loose)[rows]
            sums = prefix_sums(hashes), prefix_sums(self.launches[rows]), prefix_sums(self.weight[rows])
            self._sums[thread, strict] = (self.start[rows], *sums)
        return self._sums[thread, strict]

    def passes(self, marker: Marker, strict: bool) -> tuple[Mask, Ints, Floats]:
        """From each marker to the next: whether it is a regular pass, its launches and its weight."""
        hashes, launches = np.zeros((2, len(marker.start)), np.int64)
        weight = np.zeros(len(marker.start))
        lanes = marker.lanes()
        for rows in lanes:
            start, *sums = self._prefixes(int(marker.thread[rows[0]]) if len(lanes) > 1 else -1, strict)
            edges = np.searchsorted(start, marker.start[rows])
            hashes[rows[:-1]], launches[rows[:-1]], weight[rows[:-1]] = (
                np.diff(each[edges]) for each in sums
            )
        _, kinds, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        regular = (kinds == (np.bincount(kinds, weight) * (counts > 1)).argmax()) & (counts[kinds] > 1)
        usual = median(launches[regular] if regular.any() else launches)
        if usual >= SIMILAR_FROM_LAUNCHES and not strict:
            regular |= np.abs(launches - usual) * 10 <= usual
        return regular & (launches > 0), launches, weight

    def scored(self, marker: Marker, strict: bool) -> Marker:
        sample = marker
        if len(self.rows) > SCORED_CALLS and len(marker.start) > SCORED_CALLS // 10:
            middle = len(marker.start) // 2
            sample = marker.take(slice(middle - SCORED_CALLS // 20, middle + SCORED_CALLS // 20))
        regular, launches, weight = self.passes(sample, strict)
        at = np.flatnonzero(regular)
        if (count := len(at)) < 2 or count < MIN_REGULAR * (at[-1] - at[0] + 1):
            return marker
        if (
            count < CONVINCING_PASSES
            and launches[at].sum() * (count + 1) < MIN_EXPLAINED * count * self.launch_count
        ):
            return marker
        # Each lane's last pass has no next marker to end it, and is taken to be like the others.
        lanes = len(sample.lanes())
        score = weight[regular].sum() * (count + lanes) / count * len(marker.start) / len(sample.start)
        return replace(marker, score=min(float(score), 1.0))

    def fills(self, marker: Marker) -> bool:
        """Whether most kernels between the marker's first span and its last were launched inside them."""
        start, _, _, weight = self._prefixes(-1, False)
        reach = np.maximum.accumulate(marker.end)
        low = np.searchsorted(start, np.maximum(marker.start, np.append(marker.start[:1], reach[:-1])))
        before, after = weight[low], weight[np.searchsorted(start, reach)]
        return bool(
            np.maximum(after - before, 0).sum() >= max(MIN_EXPLAINED * (after[-1] - before[0]), MIN_HELD)
        )


def _range_markers(nesting: Nesting, sequence: Sequence, wanted: str | None) -> Iterator[Marker]:
    """A marker for each likely family of ranges. One inside another of its family is left out."""
    ranges = nesting.ranges
    names, family = nesting.families
    usable = nesting.nests & ~ranges.unclosed & sequence.threads[ranges.thread]
    if wanted is None:
        usable &= ranges.by_user
    totals = sum_by(family[usable], ranges.duration[usable], len(names))
    counts = np.bincount(family[usable], minlength=len(names))
    longest = [each for each in np.argsort(-totals, kind="stable").tolist() if counts[each]]
    if wanted is None:
        is_hinted = np.bincount(family[usable & ranges.has(Role(sum(_HINTS)))], minlength=len(names)) > 0
        hinted = [each for each in longest if is_hinted[each]]
        repeated = [each for each in longest if counts[each] > 2]
        chosen = list(dict.fromkeys(hinted[:MAX_CANDIDATES] + repeated[:MAX_CANDIDATES]))
    else:
        chosen = [each for each in longest if names[each] == wanted] or [
            e for e in longest if wanted in names[e]
        ][:1]
        if not chosen:
            choices = ", ".join(repr(clipped(names[each])) for each in longest[:12]) or "none"
            raise GpuwhyError(f"No range is called {wanted!r}. The longest ranges are: {choices}.")
    for each in chosen:
        rows = np.flatnonzero(usable & (family == each))
        rows = rows[pick(family, nesting.parent[rows]) != each]
        rows = rows[np.argsort(ranges.start[rows], kind="stable")]
        if len(rows):
            known = nesting.trace.meaning.ranges[nesting.trace.names[ranges.name[rows[0]]]]
            spans = ranges.start[rows], ranges.end[rows], ranges.thread[rows]
            yield Marker(names[each], *spans, rows, known.roles, known.noun)


def _pattern_markers(sequence: Sequence, count: int | None) -> Iterator[Marker]:
    """A marker for the first call to occur each number of times, and for every kth of the rarest."""
    activity, tokens = sequence.activity, sequence.token[sequence.rows]
    occurrences = np.bincount(tokens)
    first = np.full(len(occurrences), len(tokens))
    np.minimum.at(first, tokens, np.arange(len(tokens)))
    launched = np.bincount(tokens, sequence.weight, len(occurrences))
    # Calls that occur equally often are likely parts of one loop. The heaviest groups are tried.
    heavy = np.bincount(occurrences, launched) + 1e-9 / (1 + np.arange(occurrences.max(initial=0) + 1))
    sizes = sorted(
        (size for size in distinct(occurrences).tolist() if size > 2), key=lambda size: -heavy[size]
    )
    sizes = sorted({*sizes[:MAX_CANDIDATES], *sorted(sizes)[: MAX_CANDIDATES // 3]})
    for rank, size in enumerate(sizes):
        alike = np.flatnonzero(occurrences == size)
        for token in dict.fromkeys([alike[first[alike].argmin()], alike[launched[alike].argmax()]]):
            rows = sequence.rows[tokens == token]
            name = activity.trace.meaning.label(activity.trace.names[token])
            marker = Marker(
                name, activity.calls.start[rows], activity.calls.end[rows], activity.calls.thread[rows]
            )
            if count is not None and size % count == 0:
                yield marker.take(slice(None, None, size // count))
            for stride in (
                range(1, min(MAX_STRIDE if rank < 2 else 1, size // 3) + 1) if count is None else ()
            ):
                yield marker.take(slice(None, None, stride))


def _finest(markers: list[Marker], least: float) -> Marker | None:
    best = max((marker.score for marker in markers), default=0.0)
    good = [marker for marker in markers if marker.score >= max(best * NEARLY_AS_GOOD, least)]
    most = max((len(marker.start) for marker in good), default=0)
    # Counts that differ by an edge are the same loop: take the marker that comes first in it.
    return min((m for m in good if len(m.start) * 1.5 > most), key=lambda m: int(m.start[0]), default=None)


def _hinted(markers: list[Marker], sequence: Sequence) -> Marker | None:
    for strength, hint in enumerate(_HINTS):
        for marker in markers:
            repeats = len(marker.start) > 1
            if hint in marker.roles and (
                strength == 0 or (repeats and (not sequence.launches.any() or sequence.fills(marker)))
            ):
                return marker
    return None


def _trimmed(marker: Marker, sequence: Sequence) -> Marker:
    """Without the calls before and after the loop that only share the marker's name."""
    regular, launches, _ = sequence.passes(marker, strict=False)
    at = np.flatnonzero(regular)
    if not len(at):
        return marker
    usual, first = median(launches[regular]), int(at[0])
    while first and launches[first - 1] >= usual:  # warm-up passes do more, never less
        first -= 1
    return marker.take(slice(first, at[-1] + 1 + len(marker.lanes())))


def find_marker(nesting: Nesting, sequence: Sequence, count: int | None, name: str | None) -> Marker | None:
    """The best marker; with `count`, among those that occur so often; with `name`, that range."""
    ranges = [m for m in _range_markers(nesting, sequence, name) if name or count in (None, len(m.start))]
    if name is not None:
        return ranges[0]
    if hinted := _hinted(ranges, sequence):
        return hinted
    if not sequence.launches.any():
        # Without launches to compare, the loop is the one that the most time is spent in.
        repeated = [marker for marker in ranges if len(marker.start) > 2]
        alike = [marker for marker in repeated if abs(len(marker.start) - len(repeated[0].start)) <= 1]
        return min(alike, key=lambda marker: int(marker.start[0]), default=None)
    candidates = list(_pattern_markers(sequence, count))
    pattern = _finest([sequence.scored(marker, strict=True) for marker in candidates], MIN_EXPLAINED)
    if pattern is None or pattern.score < MIN_EXPLAINED_BY_NAMES:
        loose = [sequence.scored(marker, strict=False) for marker in candidates]
        pattern = _finest(loose, MIN_EXPLAINED_BY_NAMES) or pattern
    least = max(MIN_EXPLAINED, RANGES_WIN_FROM * pattern.score if pattern else 0)
    if marked := _finest([sequence.scored(marker, strict=False) for marker in ranges], least):
        return marked
    if count is not None:
        return pattern or next(iter(ranges + candidates), None)
    return pattern and _trimmed(pattern, sequence)
