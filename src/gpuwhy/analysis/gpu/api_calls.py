"""The CUDA calls in the stretch that findings are about."""

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.loops.windows import Selection
from gpuwhy.model.arrays import Ints, median
from gpuwhy.model.meaning import CallKind
from gpuwhy.model.units import US


class ApiCalls:
    def __init__(self, waits: Waits, loop: Iterations | None, focus: Selection) -> None:
        self._activity, self._loop, self._iterations = waits.activity, loop, focus.iteration_count
        self._chosen = focus.calls & ~waits.is_startup

    def of_kind(self, kinds: Iterable[int]) -> Ints:
        """Less those that paid for initialisation."""
        return np.flatnonzero(self._activity.of_kind(kinds) & self._chosen)

    def recur(self, calls: Ints, least: float = 0.5) -> bool:
        """Whether such calls are made in this share of the steady iterations."""
        if self._iterations < 2 or self._loop is None:
            return False
        made_in = self._loop.of_call[calls]
        return int(np.count_nonzero(np.bincount(made_in[made_in >= 0]))) >= max(least * self._iterations, 2)

    def launchers(self, work: Ints) -> Ints:
        found = np.zeros(len(self._chosen) + 1, np.bool_)
        found[self._activity.launcher[work]] = True
        return np.flatnonzero(found[:-1])

    @cached_property
    def usual_launch_ns(self) -> int:
        return median(self._activity.calls.duration[self.of_kind([CallKind.LAUNCH])[:1000]], 5 * US)
