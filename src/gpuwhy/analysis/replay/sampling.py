"""Cut a phase of the run into the stretches that are replayed."""

import math
from itertools import pairwise

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.replay.change import Change
from gpuwhy.analysis.replay.lanes import Lanes
from gpuwhy.analysis.replay.stretch import Stretch
from gpuwhy.model import shares
from gpuwhy.model.arrays import Ints, Mask, distinct
from gpuwhy.model.report import Window
from gpuwhy.model.units import share

# Replay is a sequential loop. A longer phase is sampled, in stretches spread evenly over it.
MAX_CALLS = 24_000
SAMPLES = 6
LONG_CALLS = 8  # of a sampled phase without iterations, these get stretches of their own
MAX_STINTS = 24  # of a loop with breaks


class Phase(Struct, frozen=True):
    length_ns: int
    stretches: list[Stretch]
    exact: list[Stretch]  # these stand only for themselves
    units: int = 0  # iterations

    def replayed_ns(self, change: Change | None, floors: tuple[float, float] = (0, 0)) -> float:
        """In proportion to what its stretches took. `floors` are those of an iteration, before and after."""

        def length(stretch: Stretch) -> int:
            return (stretch.baseline if change is None else stretch.outcome(change)).length_ns

        rest_ns = self.length_ns - sum(each.recorded_ns for each in self.exact)
        recorded, replayed = (
            sum(each.recorded_ns for each in self.stretches),
            sum(map(length, self.stretches)),
        )
        if not self.exact and len(self.stretches) == 1 and not self.stretches[0].is_paced:
            return max(rest_ns + replayed - recorded, 0)
        if self.units and recorded:
            # Where the samples differ from the mean iteration, it is in the time above the floor, if there is enough.
            each = self.units / sum(stretch.timed_iterations for stretch in self.stretches)
            before, after = recorded * each - floors[0] * self.units, replayed * each - floors[1] * self.units
            if before > abs(missed := rest_ns - recorded * each):
                return replayed * each + missed * max(after, 0) / before
        return rest_ns * (share(replayed, recorded) if recorded else 1.0) + sum(map(length, self.exact))


class Sampler:
    def __init__(self, waits: Waits, lanes: Lanes, device: int | None) -> None:
        self.waits, self.lanes, self.device, self.trace = waits, lanes, device, waits.activity.trace

    def stretch(self, calls: Ints, window: Window) -> Stretch:
        return Stretch(self.waits, self.lanes, self.device, calls, window, window.end_ns, None)

    def plain(self, chosen: Mask, window: Window) -> Phase:
        rows = np.flatnonzero(chosen)
        if len(rows) <= MAX_CALLS:
            return Phase(window.length_ns, [self.stretch(rows, window)], [])
        rows = rows[np.argsort(self.trace.calls.start[rows], kind="stable")]
        edges = np.append(np.arange(0, len(rows), MAX_CALLS // SAMPLES // 2), len(rows))
        reach = np.maximum.accumulate(self.trace.calls.end[rows])
        ends = np.clip(
            np.concatenate([[window.start_ns], reach[edges[1:-1] - 1], [window.end_ns]]),
            window.start_ns,
            window.end_ns,
        )

        def stretch(at: int) -> Stretch:
            part = Window(int(ends[at]), int(ends[at + 1]))
            return self.stretch(np.sort(rows[edges[at] : edges[at + 1]]), part)

        lengths = np.diff(ends)
        longest = np.argsort(-lengths)[:LONG_CALLS]
        unusual = longest[lengths[longest] > 3 * np.median(lengths)]
        rest = np.setdiff1d(np.arange(len(lengths)), unusual)
        sampled = distinct(rest[((np.arange(SAMPLES) + 0.5) * len(rest) / SAMPLES).astype(np.int64)])
        return Phase(
            window.length_ns,
            [stretch(at) for at in sampled.tolist()],
            [stretch(at) for at in unusual.tolist()],
        )

    def looped(self, chosen: Mask, loop: Iterations) -> Phase:
        rows = np.flatnonzero(chosen)
        count = len(loop) - loop.warmup
        each = max(count * MAX_CALLS // SAMPLES // max(len(rows), 1), shares.FEW)
        spans = [(loop.warmup, len(loop))]
        if len(rows) > MAX_CALLS and count > each:
            samples = int(np.clip(count * MAX_CALLS // len(rows) // each, 1, min(SAMPLES, count // each)))
            edges = np.linspace(loop.warmup, len(loop), samples + 1)
            spans = [(first := int((low + high - each) / 2), first + each) for low, high in pairwise(edges)]
        resumed = loop.resumed.tolist()
        spans = [
            stint
            for low, high in spans
            for stint in pairwise([low, *(at for at in resumed if low < at < high), high])
        ]
        iteration, start, stretches = loop.of_call[rows], self.trace.calls.start[rows], []
        for low, high in spans[:: math.ceil(len(spans) / MAX_STINTS)]:
            host_end = int(loop.host_end[low:high].max())
            inside = (iteration >= low) & (iteration < high)
            inside |= (iteration < 0) & (start >= loop.host_start[low:high].min()) & (start < host_end)
            window = Window(int(loop.begin[low]), int(loop.done[high - 1]))
            stretches.append(
                Stretch(self.waits, self.lanes, self.device, rows[inside], window, host_end, loop)
            )
        return Phase(int(loop.steady_ns.sum()), stretches, [], count)
