"""A long run's loops, phases and time, and the stretches that can stand for it."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from gpuwhy.analysis.gpu.partition import Partition
from gpuwhy.analysis.loops.call_counts import call_counts
from gpuwhy.analysis.loops.discovery import LoopChoice, Loops
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.loops.phases import Phases
from gpuwhy.analysis.loops.windows import Selection
from gpuwhy.analysis.pieces.loops import JoinedLoop, joined_loops, main_loop
from gpuwhy.analysis.pieces.totals import added_uses
from gpuwhy.model import shares
from gpuwhy.model.arrays import Floats, Ints, median
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.ledger import EntryKind
from gpuwhy.model.pieces import Stretch, Tally, Totals
from gpuwhy.model.records import replace
from gpuwhy.model.report import LABELS, Window
from gpuwhy.model.scale import Scale
from gpuwhy.model.units import share

MAX_UNUSUAL = 2
MIN_ITERATIONS = 6  # in the stretch that is diagnosed
ODD_PASSES = 2  # the first and the last
_NOTHING = np.zeros(0, np.bool_)


def phase_edges(loops: Loops, partition: Partition, window: Window, earlier_until: int) -> Ints:
    """The window's edges, and the moments in it at which a phase may begin or end."""
    kernels = partition.labels["compute"]
    times: list[Any] = [
        [window.start_ns, window.end_ns, earlier_until],
        kernels.start[:1],
        kernels.start[-1:],
        kernels.end[-1:],
    ]
    for loop in loops.all:
        times += [loop.span.start, loop.span.end, [loop.steady.start_ns]]
    return np.unique(np.concatenate(times).clip(window.start_ns, window.end_ns))


def _end_to_end(tallies: Sequence[Tally], times: list[dict[str, list[int]]]) -> dict[str, Intervals]:
    """Between two edges the times lie end to end, so sums from edge to edge are exact."""
    start, found = np.concatenate([tally.edges[:-1] for tally in tallies]), {}
    for name in dict.fromkeys(name for each in times for name in each):
        ns = np.concatenate(
            [each.get(name, [0] * (len(t.edges) - 1)) for t, each in zip(tallies, times, strict=True)]
        )
        found[name], start = Intervals.of(start, start + ns), start + ns
    return found


def _coarse(tallies: Sequence[Tally]) -> Partition:
    spans = _end_to_end(tallies, [tally.time_between for tally in tallies])
    labels = {label: spans[label] for label in LABELS if label in spans}
    first = tallies[0]
    return Partition(
        labels, {}, Intervals.span(first.window.start_ns, first.window.start_ns + first.lead_in_ns)
    )


def _in_detail(time: dict[str, int], totals: Totals, unit: int) -> dict[tuple[str, str], float]:
    """Kernels and host code are divided among their larger names, as they are in the whole piece."""
    found = {(label, ""): ns / max(unit, 1) for label, ns in time.items()}
    for label, rows in (("compute", totals.kernels), ("host", totals.host)):
        whole_ns, each_ns = sum(row.total_ns for row in rows), found.get((label, ""), 0.0)
        for row in rows:
            # Only what lies above the least share, so that a name does not jump in as it crosses that.
            if (ns := each_ns * (share(row.total_ns, whole_ns) - shares.SMALL)) > 0:
                found[label, row.name] = found.get((label, row.name), 0) + ns
                found[label, ""] -= ns
    return found


def _has_work(totals: Totals) -> bool:
    return bool(totals.kernels or totals.graphs or totals.transfers)


def _most_like(times: Floats, weights: Floats) -> tuple[int, Ints]:
    """The row that the most weight is like, and the rows that are. Of equals, the nearest to their mean."""
    like = np.array([np.abs(times - row).sum(axis=1) <= shares.THIRD * row.sum() for row in times])
    held = like @ weights
    alike = np.flatnonzero(like[held.argmax()])
    mean = np.average(times[alike], axis=0, weights=weights[alike] + 1)
    # A piece with a sliver of the loop has too few iterations to diagnose.
    full = alike[2 * weights[alike] >= np.median(weights[alike])]
    best = int(full[np.abs(times[full] - mean).sum(axis=1).argmin()])
    return best, np.flatnonzero(like[best])


class Outline:
    def __init__(
        self,
        tallies: Sequence[Tally],
        window: Window,
        choice: LoopChoice,
        has_gpu_work: bool,
        reach: Callable[[int], int],
    ) -> None:
        """`reach` gives the latest end of a stretch, from its start."""
        self._reach = reach
        self.tallies, self.window, self.partition = tallies, window, _coarse(tallies)
        self._joined = joined_loops(tallies, choice.likely, window.length_ns)
        found = [each.iterations for each in self._joined]
        kernels, looping = self.partition.labels["compute"], Intervals.union(each.span for each in found)
        kernel_share = share((kernels & looping).total, kernels.total) if len(kernels) else 1.0
        self.loops = Loops(found, main_loop(self._joined, choice.iterations), kernel_share)
        self.loop: Iterations | None = (
            self.loops.main if choice.number is None else self.loops.numbered(choice.number)
        )
        self.phases = Phases(
            window, self.loops, self.loop, self.partition, tallies[0].earlier_until, has_gpu_work
        )
        is_chosen = choice.number is not None or choice.marker is not None
        self._is_of_loop = bool(self.loop and (is_chosen or self.loops.stands_for_run(window.length_ns)))

    @property
    def joined(self) -> JoinedLoop:
        return next(each for each in self._joined if each.iterations is self.loop)

    @cached_property
    def looping(self) -> Selection:
        """The steady iterations. It has their time, but no events."""
        loop = self.joined.iterations
        breaks = loop.breaks & Intervals.span(loop.steady.start_ns, loop.steady.end_ns)
        return Selection(
            self.partition, loop.steady, _NOTHING, _NOTHING, loop.steady, len(loop.steady_ns), breaks
        )

    @cached_property
    def focus(self) -> Selection:
        return (
            self.looping
            if self._is_of_loop
            else Selection(self.partition, self.window, _NOTHING, _NOTHING, self.window)
        )

    @property
    def scale(self) -> Scale:
        return self.focus.scale(self.loop)

    @property
    def kinds(self) -> dict[EntryKind, int]:
        """The focus's time, by the ledger's kinds."""
        spans = _end_to_end(self.tallies, [tally.kinds_between for tally in self.tallies])
        return {kind: self.focus.within(spans[kind]) for kind in EntryKind}

    @property
    def _passes_in_a_piece(self) -> int:
        return median(np.array([len(part.passes) for _, part in self.joined.parts]))

    @property
    def lags(self) -> bool:
        return any(tally.lags for tally in self.tallies)

    @property
    def _has_equal_passes(self) -> bool:
        """If not, the odd ones may be where a longer iteration begins."""
        if (repeats := self.joined.repeats) is None:
            return False
        passes = len(self.joined.iterations)
        used = added_uses(tally.calls for tally in self.tallies)
        # Nearly all passes make a call equally often, or else do not make it.
        return all(
            spread.alike >= passes - ODD_PASSES or spread.present <= ODD_PASSES
            for count, spread in call_counts(used, repeats, passes)
            if count.does_work
        )

    @property
    def is_one_loop(self) -> bool:
        """Whether one unbroken loop passes many times in nearly every piece, so that none can have misread it."""
        return bool(
            self.loop
            and self._is_of_loop
            and len(self.loops.all) == 1
            and not (len(self.loop.resumed) or self.lags)
            and len(self.joined.parts) >= shares.NEARLY_ALL * len(self.tallies)
            and self._passes_in_a_piece >= shares.MANY
            and (self.loop.marker.is_named or self._has_equal_passes)
        )

    @property
    def may_miss_loop(self) -> bool:
        """Unless a range names the steps, pieces with no loop or different ones may be parts of a longer iteration."""
        if self.loop is None or self._passes_in_a_piece < shares.FEW:
            return True
        return not (self.loop.marker.is_named or self.is_one_loop)

    @cached_property
    def _has_short_iterations(self) -> bool:
        """Whether the focus is a loop, and an iteration from its middle can be analysed at once."""
        if not (self._is_of_loop and (loop := self.loop)):
            return False
        middle = len(loop) // 2
        return bool(loop.host_end[middle] <= self._reach(int(loop.host_start[middle])))

    def _with_enough_iterations(self, stretch: Stretch) -> Stretch:
        end, reach = stretch.end_ns, self._reach(stretch.start_ns)
        if self._has_short_iterations and (loop := self.loop):
            first = int(np.searchsorted(loop.host_start, stretch.start_ns))
            ends = loop.host_end[first : first + MIN_ITERATIONS]
            end = int(ends[ends <= reach].max(initial=end))
        return replace(stretch, end_ns=min(end, reach))

    @cached_property
    def _candidates(self) -> tuple[list[Stretch], Floats]:
        """Each piece's share of the focus, with what its time goes on: in one iteration, or else as shares."""
        found = []
        for piece, part in self.joined.parts if self._has_short_iterations else ():
            if steady := len(part.passes) - part.warmup:
                start, end = int(part.passes["host_start"].min()), int(part.passes["host_end"].max())
                stretch = Stretch(start, end, part.sign, sum(part.time.values()))
                found.append((stretch, _in_detail(part.time, self.tallies[piece].totals, steady)))
        for tally in () if found else self.tallies:
            window, totals, focus = tally.window, tally.totals, self.focus.window
            start, end = max(window.start_ns, focus.start_ns), min(window.end_ns, focus.end_ns)
            if start < end or not focus.length_ns:
                found.append(
                    (
                        Stretch(start, end, None, end - start),
                        _in_detail(totals.time, totals, window.length_ns),
                    )
                )
        keys = list(dict.fromkeys(key for _, time in found for key in time))
        return [stretch for stretch, _ in found], np.array(
            [[time.get(key, 0) for key in keys] for _, time in found]
        )

    def _kinds_of_events(self, stretch: Stretch) -> int:
        """A score: 2 if it has GPU work, and 1 more if it has CUDA calls."""
        near = [
            each.totals
            for each in self.tallies
            if each.window.start_ns < stretch.end_ns and each.window.end_ns > stretch.start_ns
        ]
        return 2 * any(map(_has_work, near)) + any(each.api for each in near)

    @cached_property
    def _division(self) -> tuple[Stretch, list[Stretch]]:
        stretches, times = self._candidates
        weights = np.array([each.represented_ns for each in stretches], np.float64)
        # A piece without work or calls would be diagnosed as a capture that recorded none.
        kinds = np.array([self._kinds_of_events(each) for each in stretches])
        fit = np.flatnonzero(kinds == kinds.max())
        chosen, like = _most_like(times[fit], weights[fit])
        best, alike = int(fit[chosen]), fit[like]
        unlike = [each for at, each in enumerate(stretches) if at not in alike]
        represented_ns = max(self.focus.length_ns - sum(each.represented_ns for each in unlike), 0)
        return self._with_enough_iterations(replace(stretches[best], represented_ns=represented_ns)), unlike

    @property
    def typical(self) -> Stretch:
        """The piece that the most of the focus is like."""
        return self._division[0]

    @property
    def unlike(self) -> Stretch | None:
        """The longest that is not."""
        return max(self._division[1], key=lambda each: each.represented_ns, default=None)

    @cached_property
    def unusual(self) -> list[Stretch]:
        """The pieces with the most time outside the loops, or unlike the rest, where costs that are paid once lie."""
        if self._is_of_loop:
            looping, windows = self.phases.looping, [tally.window for tally in self.tallies]
            found = [
                Stretch(
                    w.start_ns,
                    w.end_ns,
                    self.typical.sign,
                    w.length_ns - looping.within(w.start_ns, w.end_ns),
                )
                for w in windows
            ]
        else:
            found = self._division[1]
        large = [each for each in found if each.represented_ns >= shares.NOISE * self.window.length_ns]
        largest = sorted(large, key=lambda each: -each.represented_ns)[:MAX_UNUSUAL]
        if not (starting := self._starting()):
            return largest
        beyond = [
            each for each in largest if each.start_ns < starting.start_ns or each.end_ns > starting.end_ns
        ]
        return [starting, *beyond]

    def _stretches_from(self, at: int) -> Iterator[Stretch]:
        """Those that begin with a piece and hold GPU work. Each counts its initialisation as `represented_ns`."""
        start, startup_ns, has_work = self.tallies[at].window.start_ns, 0, False
        reach = self._reach(start)
        for tally in self.tallies[at:]:
            if tally.window.start_ns >= reach:
                return
            startup_ns += tally.startup_ns
            has_work |= _has_work(tally.totals)
            if has_work:
                yield Stretch(start, min(tally.window.end_ns, reach), self.typical.sign, startup_ns)

    def _starting(self) -> Stretch | None:
        """The shortest stretch with nearly as much one-time initialisation as any, if that is worth a look."""
        firsts = [at for at, tally in enumerate(self.tallies) if tally.startup_ns > 0]
        found = [each for at in firsts for each in self._stretches_from(at)]
        most_ns = max((each.represented_ns for each in found), default=0)
        least_ns = max(shares.NEARLY_ALL * most_ns, shares.NOISE * self.window.length_ns)
        enough = [each for each in found if each.represented_ns >= least_ns]
        return min(enough, key=lambda each: each.end_ns - each.start_ns, default=None)
