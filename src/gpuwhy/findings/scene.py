"""What several rules need to know about a run, worked out once."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from gpuwhy.analysis.loops.call_counts import iteration_noun
from gpuwhy.analysis.operators.networks import Networks, networks
from gpuwhy.analysis.run import Run
from gpuwhy.frameworks.devices import JETSON_GPU
from gpuwhy.model.arrays import NEVER, Ints, Mask, groups, median, pick, rows_where, sum_by
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import CallKind
from gpuwhy.model.trace import RangeKind, WorkKind
from gpuwhy.model.units import MS, US, counted, duration, percent, share

PAUSE_NS = 1 * MS  # host code that keeps the GPU idle this long is more than the overhead of launching

_STACK_KERNELS = {
    "TensorRT": r"^trt_|nvinfer|_trt$|^__myl",
    "PyTorch": r"at::native|^triton_",
    "CuPy": r"^cupy_",
}


class Scene:
    """Rules look at the focus: the steady state of the main loop, or else the whole run."""

    def __init__(self, run: Run) -> None:
        self.run, self.focus, self.activity = run, run.focus, run.activity
        self.calls, self.work, self.waits, self.names = run.calls, run.work, run.waits, run.names
        self.iterations = self.focus.iteration_count
        self.length_ns = self.focus.working_ns
        self.is_timed = run.has_timing and self.length_ns > 0
        self.noun = iteration_noun(run)
        self.on_device: Mask = self.focus.work & (run.activity.device == run.device)
        self.kernels: Ints = rows_where(
            self.on_device & run.activity.is_kernel & ~run.activity.is_communication
        )

    def share(self, ns: float) -> float:
        return share(ns, self.length_ns)

    def each(self, ns: float) -> str:
        """A total over the focus, as a time for each iteration."""
        return f"{duration(ns / self.iterations)} in each {self.noun}" if self.iterations else duration(ns)

    def each_count(self, count: int, noun: str, plural: str | None = None) -> str:
        amount = counted(round(count / max(self.iterations, 1), 1), noun, plural)
        return f"{amount} in each {self.noun}" if self.iterations else amount

    @property
    def _whole(self) -> str:
        return "the run after start-up" if self.length_ns < 0.99 * self.focus.window.length_ns else "the run"

    def portion(self, ns: float) -> str:
        return f"{percent(min(self.share(ns), 1))} of {'the steady time' if self.iterations else self._whole}"

    def calls_of(self, kinds: Iterable[int]) -> Ints:
        """Calls in the focus, less those that paid for initialisation."""
        return np.flatnonzero(self.activity.of_kind(kinds) & self.focus.calls & ~self.waits.is_startup)

    def recurs(self, calls: Ints, least: float = 0.5) -> bool:
        """Whether such calls are made in this share of the steady iterations."""
        if self.iterations < 2 or self.run.iterations is None:
            return False
        made_in = self.run.iterations.of_call[calls]
        return int(np.count_nonzero(np.bincount(made_in[made_in >= 0]))) >= max(least * self.iterations, 2)

    def longest(self, names: Ints, durations: Ints, most: int = 3) -> list[tuple[str, int, int]]:
        """The names that take the most time, each with its count and total."""
        totals, counts = (
            sum_by(names, durations, len(self.names)),
            np.bincount(names, minlength=len(self.names)),
        )
        top = [name for name in np.argsort(-totals, kind="stable")[:most].tolist() if counts[name]]
        return [(self.names[name], int(counts[name]), int(totals[name])) for name in top]

    def call_lines(self, calls: Ints) -> list[str]:
        top = self.longest(self.calls.name[calls], self.calls.duration[calls], 4)
        return [
            f"{name}: {self.each_count(count, 'call')}, taking {duration(ns / max(self.iterations, 1))}."
            for name, count, ns in top
        ]

    def launchers(self, work: Ints) -> Ints:
        found = np.zeros(len(self.calls) + 1, np.bool_)
        found[self.activity.launcher[work]] = True
        return np.flatnonzero(found[:-1])

    @cached_property
    def networks(self) -> Networks:
        return networks(self.run.everything)

    @cached_property
    def kernel_ns(self) -> int:
        return self.focus.time["compute"]

    @cached_property
    def usual_call_ns(self) -> int:
        return median(self.calls.duration[self.calls_of([CallKind.LAUNCH])[:1000]], 5 * US)

    @cached_property
    def host_copies(self) -> Ints:
        """Copies between the host and the device, in order."""
        rows = np.flatnonzero(self.on_device & (self.work.kind == WorkKind.COPY))
        return rows[self.run.trace.per_name(self.work.name[rows], lambda name: name.count("H") == 1)]

    def to_device(self, copies: Ints) -> Mask:
        return self.run.trace.per_name(self.work.name[copies], lambda name: name.startswith("H"))

    @cached_property
    def span(self) -> Intervals:
        """When the focus's host code ran. Without iterations, from the first GPU work to the last."""
        if self.iterations:
            return Intervals.span(self.focus.host_window.start_ns, self.focus.host_window.end_ns)
        return self.activity.busy[self.run.device or 0].hull

    @cached_property
    def host_idle(self) -> dict[int, Intervals]:
        """For each thread, when the GPU was idle waiting for its own code."""
        by_thread = self.run.partition(self.run.device).host_by_thread
        return {thread: spans & self.span for thread, spans in by_thread.items()}

    @cached_property
    def pauses(self) -> dict[int, Intervals]:
        """The long stretches of `host_idle`, once setting up is over and the first kernel has begun."""
        begun = int(self.work.start[self.kernels[0]]) if len(self.kernels) and not self.iterations else NEVER
        return {
            t: spans.where((spans.lengths >= PAUSE_NS) & (spans.start >= begun))
            for t, spans in self.host_idle.items()
        }

    def range_spans(self, rows: Ints) -> dict[int, Intervals]:
        """For each thread that feeds the device, the time in these ranges."""
        ranges = self.run.trace.ranges
        return {
            thread: Intervals.of(ranges.start[rows[at]], ranges.end[rows[at]]) & self.span
            for thread, at in groups(ranges.thread[rows])
            if thread in self.host_idle
        }

    def idle_in(self, by_thread: dict[int, Intervals]) -> Intervals:
        return Intervals.union(spans & self.host_idle[thread] for thread, spans in by_thread.items())

    def ranges_named(self, pattern: re.Pattern[str], kinds: Iterable[int]) -> Ints:
        ranges = self.run.trace.ranges
        names, family = self.run.nesting.families
        matches = np.array([bool(pattern.search(name[:300])) for name in names], np.bool_)
        rows = np.flatnonzero(pick(matches, family, False)) if matches.any() else family[:0]
        return rows[np.isin(ranges.kind[rows], list(kinds)) & self.focus.begun(ranges.start[rows])]

    @cached_property
    def range_launches(self) -> Ints:
        return self.run.nesting.sum_of_calls(self.activity.launches_kernel).astype(np.int32)

    @cached_property
    def stack(self) -> str:
        """The library that the user writes their GPU code with."""
        libraries, of_range = self.run.nesting.libraries
        used = {libraries[each - 1] for each in np.flatnonzero(np.bincount(of_range + 1)) if each}
        kernels = [self.names[name] for name in np.flatnonzero(np.bincount(self.work.name[self.kernels]))]
        kernels += [each.name for each in self.run.trace.totals if each.table == "kernels"]
        used |= {"TensorRT"} if self.run.trace.engine else set()
        for stack, pattern in _STACK_KERNELS.items():
            if stack in used or any(re.search(pattern, name[:300]) for name in kernels):
                return stack
        return "Python" if any(file.path.endswith(".py") for file in self.run.trace.files) else "CUDA C++"

    @cached_property
    def on_jetson(self) -> bool:
        if self.run.trace.board or not self.run.trace.devices:
            return self.run.trace.board is not None
        device = self.run.trace.devices[self.run.device or 0]
        return bool(device.integrated or JETSON_GPU.search(device.name))


BY_USER = (RangeKind.USER, RangeKind.ASYNC)
