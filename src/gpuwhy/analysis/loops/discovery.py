"""Find every loop of a run, by taking out the clearest and looking again at what is left."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.loops.choice import CLOSE, Fit, best_fit
from gpuwhy.analysis.loops.growth import grown
from gpuwhy.analysis.loops.interruptions import loops_of
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.loops.patterns import signed_pattern
from gpuwhy.analysis.loops.ranges import named_marker, range_markers, signed_range, usable_ranges
from gpuwhy.analysis.loops.sequence import Sequence
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model import shares
from gpuwhy.model.arrays import Ints
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import ALLOCS, FREES, SYNCS, Role
from gpuwhy.model.pieces import Lead, MarkerSignature
from gpuwhy.model.records import replace

MAX_SEARCHES = 8
SETUP_WEIGHT = 0.25


class LoopChoice(NamedTuple):
    """The user's. `likely` marks the loop of another piece of the capture, or of a run that it is compared with."""

    iterations: int | None = None
    marker: str | None = None
    number: int | None = None
    likely: MarkerSignature | None = None
    is_piece: bool = False  # so it may lack the marker
    lead: Lead | None = None  # of the likely marker

    def check(self) -> None:
        if self.iterations is not None and self.iterations < 1:
            raise GpuwhyError(f"The number of iterations must be 1 or more, not {self.iterations}.")
        if self.number is not None and (self.iterations or self.marker is not None):
            raise GpuwhyError("Choose the loop by its number, or by its iterations or range, but not both.")


MAIN_LOOP = LoopChoice()


class Loops(Struct, frozen=True):
    """In order of time. The user counts them from 1."""

    all: list[Iterations] = []
    main: Iterations | None = None
    kernel_share: float = 1.0  # that they hold together

    def stands_for_run(self, run_ns: int) -> bool:
        """Whether the main loop is the subject. A few unnamed passes in a small corner of the run are not."""
        if (main := self.main) is None:
            return False
        is_most = (
            2 * main.held_ns >= sum(each.held_ns for each in self.all) and self.kernel_share >= shares.THIRD
        )
        is_large = bool(main.steady_ns.sum() >= shares.LARGE * run_ns)
        return is_large or (is_most and (main.marker.is_named or len(main) >= shares.SEVERAL))

    def numbered(self, number: int) -> Iterations:
        if not 1 <= number <= len(self.all):
            has = {0: "no loop", 1: "only loop 1"}.get(len(self.all), f"loops 1 to {len(self.all)}")
            raise GpuwhyError(
                f"There is no loop {number}: this capture has {has}. `gpuwhy report` lists them."
            )
        return self.all[number - 1]


def sets_up(activity: Activity, loop: Iterations) -> bool:
    """Most of its passes allocate, and few free anything or wait for a result."""

    def share(kinds: tuple[int, ...]) -> float:
        made_in = loop.of_call.compress(activity.of_kind(kinds))
        return np.count_nonzero(np.bincount(made_in[made_in >= 0])) / len(loop)

    return share(ALLOCS) > 0.5 > share((*FREES, *SYNCS))


def _main(sequence: Sequence, loops: list[Iterations]) -> Iterations | None:
    """The one that holds the most time. A loop that only sets up for a later one counts for less."""

    def held_ns(loop: Iterations) -> float:
        return loop.held_ns * (
            SETUP_WEIGHT if loop is not loops[-1] and sets_up(sequence.activity, loop) else 1
        )

    if not sequence.has_launches:  # a profiler's own steps are then the only sure sign
        loops = [loop for loop in loops if Role.PROFILER_STEP in loop.marker.roles] or loops
    return max(loops, key=held_ns, default=None)


def _host_span(loop: Iterations) -> Intervals:
    return Intervals.span(int(loop.host_start[0]), int(loop.host_end.max())) - (loop.host_breaks - loop.idle)


def _signed(sequence: Sequence, usable: Ints, sign: MarkerSignature) -> Fit | None:
    if sign.is_range:
        marker = signed_range(sequence.nesting, usable, sign)
        return best_fit(sequence, [marker] if marker else [], patterns=[])
    marker = signed_pattern(sequence, sign)
    return best_fit(sequence, [], patterns=[marker] if marker else [])


def _next_fit(sequence: Sequence, usable: Ints, choice: LoopChoice) -> Fit | None:
    """All pieces of a capture must agree on its loop. Two runs need only where the choice is a close one."""
    likely = choice.likely and _signed(sequence, usable, choice.likely)
    if likely and choice.is_piece:
        return likely._replace(marker=replace(likely.marker, lead=choice.lead))
    best = best_fit(sequence, range_markers(sequence.nesting, usable))
    return likely if likely and best and likely.score >= CLOSE * best.score else best


def find_loops(nesting: Nesting, device: int | None, choice: LoopChoice) -> Loops:
    """With a marker, only the loop of that range. With iterations, one of so many passes if there is any."""
    count, name = choice.iterations, choice.marker
    whole = rest = Sequence(nesting, device)
    if name is not None:
        if (marker := named_marker(nesting, whole, name, may_lack=choice.is_piece)) is None:
            return Loops()
        loop = grown(nesting, whole, marker, count is not None)
        return Loops([loop], loop)
    usable, ranges, found = usable_ranges(nesting, whole), nesting.ranges, list[Iterations]()
    if count is not None and (fit := best_fit(whole, range_markers(nesting, usable), count)):
        loop = grown(nesting, whole, fit.marker, is_counted=True)
        return Loops([loop], loop)
    least_ns, held, explained = shares.NOISE * nesting.activity.window.length_ns, 0.0, 0.0
    for search in range(MAX_SEARCHES):
        if (fit := _next_fit(rest, usable, MAIN_LOOP if search else choice)) is None:
            break
        explained += fit.share * rest.share
        for each in loops_of(fit.marker, rest):
            loop = grown(nesting, rest, each)
            before, rest = rest.share, rest.without(loop.of_call, _host_span(loop))
            is_large = loop.held_ns >= least_ns or (
                whole.has_launches and before - rest.share >= shares.NOISE
            )
            is_named = loop.marker.ranges is not None and len(loop) > 2
            if not search or (is_large and (is_named or len(loop) >= shares.SEVERAL)):
                found.append(loop)
                held += before - rest.share
        if whole.has_launches and np.count_nonzero(rest.launches) < shares.SEVERAL:
            break
        usable = usable[~rest.taken.touches(ranges.start[usable], ranges.end[usable])]
    if explained < shares.HALF and not any(loop.marker.is_named for loop in found):
        return Loops()
    found.sort(key=lambda loop: int(loop.begin[0]))
    return Loops(found, _main(whole, found), held if whole.has_launches else 1.0)
