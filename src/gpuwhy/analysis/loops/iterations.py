"""A loop's iterations, timed by when their work completes."""

from functools import cached_property

import numpy as np
from msgspec import Struct, field

from gpuwhy.analysis.loops.classes import Classes
from gpuwhy.analysis.loops.marker import Marker
from gpuwhy.analysis.loops.pace import pace_change
from gpuwhy.model import shares
from gpuwhy.model.arrays import Ints, Mask, median, no_ints
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.report import Window

WARMUP_SLOWER_BY = 1.25  # than the median of the iterations that follow
MAX_WARMUP = 10
OUTLIER_FACTOR = 1.5  # times its neighbours' median, and also:
OUTLIER_DEVIATIONS = 5  # median absolute deviations above it
NEIGHBOURS = 51


class Iterations(Struct, frozen=True, eq=False, dict=True):
    marker: Marker
    host_start: Ints
    host_end: Ints
    begin: Ints  # when the one before was done, unless there was a break
    done: Ints  # when each iteration's last call, range and GPU work had all ended
    of_call: Ints  # -1 outside iterations
    warmup: int
    threads: Mask  # those that feed the chosen GPU; the others' calls are not part of this loop
    name: str  # its range, or its longest kernel
    classes: Classes | None = None
    after_idling: Ints = field(default_factory=no_ints)  # those that a server waited for

    def __len__(self) -> int:
        return len(self.done)

    @cached_property
    def resumed(self) -> Ints:
        """The iterations that follow a break."""
        return np.flatnonzero(self.begin[1:] > self.done[:-1]) + 1

    @property
    def breaks(self) -> Intervals:
        """When the loop stood still, for other work or for lack of requests."""
        return Intervals(self.done[self.resumed - 1], self.begin[self.resumed])

    @property
    def idle(self) -> Intervals:
        return Intervals(self.done[self.after_idling - 1], self.begin[self.after_idling])

    @property
    def span(self) -> Intervals:
        return Intervals.span(int(self.begin[0]), int(self.done[-1])) - self.breaks

    @property
    def host_breaks(self) -> Intervals:
        return Intervals.of(self.host_end[self.resumed - 1], self.host_start[self.resumed])

    @property
    def held_ns(self) -> int:
        """Its time, without what warming up added."""
        return int(self.steady_ns.sum()) + self.warmup * median(self.steady_ns)

    @cached_property
    def duration(self) -> Ints:
        return self.done - self.begin

    @property
    def steady_ns(self) -> Ints:
        return self.duration[self.warmup :]

    @property
    def evened_ns(self) -> Ints:
        """The steady times, without the differences between classes."""
        return self.classes.evened(self.duration)[self.warmup :] if self.classes else self.steady_ns

    @cached_property
    def pace_change(self) -> int | None:
        """The first iteration at another pace, which then lasts."""
        at = pace_change(self.evened_ns)
        return None if at is None else self.warmup + at

    @property
    def is_even(self) -> bool:
        """Whether the mean iteration is like the usual one."""
        return self.pace_change is None and self.steady_ns.mean() <= OUTLIER_FACTOR * median(self.steady_ns)

    @property
    def steady(self) -> Window:
        return Window(int(self.begin[self.warmup]), int(self.done[-1]), "steady")

    @cached_property
    def outliers(self) -> Ints:
        """Steady iterations far slower than their neighbours, slowest first. A slow drift makes none."""
        steady = self.evened_ns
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


def warmup(duration: Ints, first_is_whole: bool) -> int:
    """How many leading iterations are unlike those that follow."""
    count = 0 if first_is_whole or len(duration) < 2 else 1
    for at in range(min(max(len(duration) // 3, 1), MAX_WARMUP, len(duration) - 1)):
        later = duration[at + 1 : at + 1 + shares.MANY]
        usual = np.median(later)
        slow = duration[at] > max(usual * WARMUP_SLOWER_BY, np.quantile(later, 0.9) * (1 if at == 0 else 1.1))
        if slow or (at == 0 and duration[0] * WARMUP_SLOWER_BY < later.min()):
            count = at + 1
        elif at >= count:
            break
    return count
