"""A Trace with everything that has been worked out about it, each part computed once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.gpu.blockers import Blockers
from gpuwhy.analysis.gpu.partition import Partition, partition
from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.analysis.loops.iterations import Iterations, find_iterations
from gpuwhy.analysis.threads.host_code import host_breakdown
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model.arrays import Floats, Ints, Mask, groups, pick, sparse
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.report import BUSY_LABELS, HostShare, Window
from gpuwhy.model.threads import side_by_side
from gpuwhy.model.trace import Trace

# A few unnamed passes in a small corner of the run are a detail of it, not its main loop.
MAIN_LOOP_SHARE = 0.2
MAIN_LOOP_ITERATIONS = 10
STARTUP_PART = 0.15


@dataclass(frozen=True, eq=False)
class Selection:
    """A window, with the events that belong to it."""

    run: "Run"
    window: Window
    calls: Mask
    work: Mask
    host_window: Window  # the CPU can run ahead of the window in which the work completes
    iteration_count: int = 0

    def begun(self, start: Ints) -> Mask:
        if self.window.name == "all":
            return np.ones(len(start), np.bool_)
        return (start >= self.host_window.start_ns) & (start < self.host_window.end_ns)

    @cached_property
    def span(self) -> Intervals:
        return Intervals.span(self.window.start_ns, self.window.end_ns)

    @cached_property
    def time(self) -> dict[str, int]:
        return self.run.partition(self.run.device).time(self.window)

    @property
    def known_time(self) -> dict[str, int]:
        """With no GPU work on record, a 0 for the busy labels would claim that there was none."""
        return {label: ns for label, ns in self.time.items() if ns or len(self.run.work)}

    @property
    def busy_ns(self) -> int:
        return sum(self.time[label] for label in BUSY_LABELS)

    @property
    def working_ns(self) -> int:
        """The window less what is paid once, or only under a profiler."""
        return self.window.length_ns - self.time["startup"] - self.time["profiler"]

    @cached_property
    def host(self) -> list[HostShare]:
        run = self.run
        steps = run.iterations.marker.ranges if run.iterations else None
        return host_breakdown(run.nesting, run.partition(run.device).host_by_thread, self.span, steps)


class Run:
    def __init__(
        self,
        trace: Trace,
        device: int | None = None,
        iterations: int | None = None,
        marker: str | None = None,
    ) -> None:
        self.trace, self.calls, self.work, self.names = trace, trace.calls, trace.work, trace.names
        self.activity = Activity(trace)
        self.device = self.activity.busiest_device
        if device is not None:
            ids = [each.id for each in trace.devices]
            if device not in ids:
                raise GpuwhyError(
                    f"There is no GPU {device} in this capture. It has: {', '.join(map(str, ids)) or 'none'}."
                )
            self.device = ids.index(device)
        if iterations is not None and iterations < 1:
            raise GpuwhyError(f"The number of iterations must be 1 or more, not {iterations}.")
        self.expected_iterations, self._marker = iterations, marker
        self.networks_by_window: dict[Window, Any] = {}  # kept by analysis.networks
        self._partitions: dict[int | None, Partition] = {}

    @cached_property
    def nesting(self) -> Nesting:
        return Nesting(self.activity)

    @cached_property
    def iterations(self) -> Iterations | None:
        device = self.device if len(self.work) else None
        found = find_iterations(self.nesting, device, self.expected_iterations, self._marker)
        if found is None and self.expected_iterations is not None:
            return find_iterations(self.nesting, device, None, None)
        return found

    @cached_property
    def blockers(self) -> Blockers:
        return Blockers(self.activity)

    @cached_property
    def waits(self) -> Waits:
        return Waits(self.blockers, self.iterations)

    @cached_property
    def series(self) -> dict[str, tuple[Ints, Floats]]:
        """Each counter's times and values."""
        counters = self.trace.counters
        return {
            self.names[name]: (counters.start[rows], counters.value[rows])
            for name, rows in groups(counters.name)
        }

    @cached_property
    def range_gpu_ns(self) -> Ints:
        """For each range, the GPU time that it launched."""
        return self.nesting.sum_of_calls(self.activity.launched_ns)

    @cached_property
    def range_waited_ns(self) -> Ints:
        return sparse(self.nesting.sum_of_calls(self.waits.waited_ns))

    @cached_property
    def startup(self) -> Intervals:
        """When any thread was paying for one-time initialisation."""
        return Intervals.of(self.calls.start[self.waits.is_startup], self.calls.end[self.waits.is_startup])

    @cached_property
    def startup_dominates(self) -> bool:
        """Whether initialisation is a real part of the run, and outweighs the stretch in which kernels ran."""
        working, paid_ns = self.activity.spans_of(self.activity.is_kernel).hull, self.startup.total
        return (
            paid_ns >= STARTUP_PART * self.activity.window.length_ns
            and paid_ns > (working - self.startup).total
        )

    @property
    def has_timing(self) -> bool:
        """Whether the GPU's work is on record, with the program's own times."""
        return self.device in self.activity.busy and not self.trace.collected_metrics

    def prepare(self) -> None:
        """Work out what every command needs, on two threads."""
        activity = self.activity
        side_by_side(lambda: (self.nesting, self.iterations), lambda: (activity.window, self.blockers))
        side_by_side(lambda: self.partition(self.device), lambda: (self.nesting.libraries, self.range_gpu_ns))

    def partition(self, device: int | None) -> Partition:
        if device not in self._partitions:
            self._partitions[device] = partition(self.waits, device)
        return self._partitions[device]

    @cached_property
    def everything(self) -> Selection:
        window = self.activity.window
        return Selection(
            self, window, np.ones(len(self.calls), np.bool_), np.ones(len(self.work), np.bool_), window
        )

    @cached_property
    def steady(self) -> Selection:
        return self._from_iteration(self._loop("steady").warmup, "steady")

    @cached_property
    def focus(self) -> Selection:
        """What the verdict is about: the steady state of the main loop if there is one, else the run."""
        loop = self.iterations
        if loop is None:
            return self.everything
        is_main = loop.marker.ranges is not None or len(loop) >= MAIN_LOOP_ITERATIONS
        large = loop.steady.length_ns >= MAIN_LOOP_SHARE * self.activity.window.length_ns
        return self.steady if is_main or large else self.everything

    def _loop(self, window: str) -> Iterations:
        if self.iterations is None:
            raise GpuwhyError(
                f"This capture has no iterations, so it has no {window!r} window. Use the window 'all', "
                "or put an NVTX range around each iteration and record again."
            )
        return self.iterations

    def _from_iteration(self, first: int, name: str) -> Selection:
        loop, activity = self._loop(name), self.activity
        window = Window(int(loop.begin[first]), int(loop.done[-1]), name)
        host_start = loop.host_start[first:].min(
            initial=loop.host_end[first - 1] if first else loop.host_start[0]
        )
        host = Window(int(host_start), int(loop.host_end.max()), name)
        # Other devices' threads are not part of the loop, and are chosen by time.
        by_time = (self.calls.start >= host.start_ns) & (self.calls.start < host.end_ns)
        calls = np.where(loop.threads[self.calls.thread], loop.of_call >= first, by_time)
        unlinked = (
            (activity.launcher < 0) & (self.work.start >= window.start_ns) & (self.work.start < window.end_ns)
        )
        return Selection(
            self, window, calls, pick(calls, activity.launcher, False) | unlinked, host, len(loop) - first
        )

    def select(self, window: str | tuple[int, int]) -> Selection:
        if window == "all":
            return self.everything
        if window == "steady":
            return self.steady
        if window == "last":
            return self._from_iteration(len(self._loop("last")) - 1, "last")
        if isinstance(window, str):
            raise GpuwhyError(f"{window!r} is not a window. Use all, steady, last, or a start and an end.")
        whole = self.activity.window
        start, end = max(int(window[0]), whole.start_ns), min(int(window[1]), whole.end_ns)
        if start >= end:
            span = f"{whole.start_ns / 1e9:.6f}s:{whole.end_ns / 1e9:.6f}s"
            raise GpuwhyError(f"That window is empty. The capture covers {span}.")
        chosen = Window(start, end, "custom")
        calls, work = ((table.start >= start) & (table.start < end) for table in (self.calls, self.work))
        return Selection(self, chosen, calls, work, chosen)
