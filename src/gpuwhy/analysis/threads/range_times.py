"""For each range, the GPU time that it launched, and how long it waited for the GPU."""

from functools import cached_property

from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model.arrays import Ints, Mask, sparse


class RangeTimes:
    def __init__(self, nesting: Nesting, waits: Waits, calls: Mask | bool = True) -> None:
        """Only the chosen `calls` count."""
        self._nesting, self._waits, self._calls = nesting, waits, calls

    @cached_property
    def gpu_ns(self) -> Ints:
        return self._nesting.sum_of_calls(self._waits.activity.launched_ns * self._calls)

    @cached_property
    def waited_ns(self) -> Ints:
        return sparse(self._nesting.sum_of_calls(self._waits.waited_ns * self._calls))
