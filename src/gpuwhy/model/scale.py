"""The stretch that findings are about, as the yardstick for their times and shares."""

from msgspec import Struct

from gpuwhy.model.units import counted, duration, percent, share

MOSTLY = 0.9


class Scale(Struct, frozen=True):
    iterations: int  # 0 if the stretch is the whole run
    noun: str
    window_ns: int
    length_ns: int  # less what is paid once, or only under a profiler
    busy_ns: int
    is_even: bool = True  # whether the mean iteration is like the usual one

    def share(self, ns: float) -> float:
        return share(ns, self.length_ns)

    def per_iteration(self, ns: float) -> float:
        return ns / max(self.iterations, 1)

    @property
    def _each(self) -> str:
        return "the" if self.iterations == 1 else "each" if self.is_even else "the mean"

    @property
    def whole(self) -> str:
        return f"{self._each} {self.noun}" if self.iterations else "the run"

    @property
    def _in_each(self) -> str:
        return f" in {self.whole}" if self.iterations > 1 else ""

    def each(self, ns: float) -> str:
        """A total, as a time for each iteration."""
        return duration(self.per_iteration(ns)) + self._in_each

    def each_count(self, count: int, noun: str, plural: str | None = None) -> str:
        return counted(round(self.per_iteration(count), 1), noun, plural) + self._in_each

    def portion(self, ns: float) -> str:
        whole = (
            self.whole if self.iterations or self.length_ns >= 0.99 * self.window_ns else "the working time"
        )
        return f"{percent(min(self.share(ns), 1))} of {whole}"

    @property
    def whole_ns(self) -> int:
        """The length that `scope` names."""
        is_window = self.iterations or self.length_ns >= MOSTLY * self.window_ns
        return self.window_ns if is_window else self.length_ns

    @property
    def subject(self) -> str:
        if self.iterations > 1:
            return f"the mean of {counted(self.iterations, f'steady {self.noun}')}"
        return f"one {self.noun}" if self.iterations else "the whole run"

    @property
    def scope(self) -> str:
        if self.iterations:
            mean = duration(self.per_iteration(self.window_ns))
            return f"{self._each} {mean} {self.noun}"
        if self.whole_ns == self.window_ns:
            return f"the {duration(self.window_ns)} run"
        return f"the {duration(self.length_ns)} of working time"
