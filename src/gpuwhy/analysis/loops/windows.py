"""Stretches of a run, each with the events that belong to it."""

from functools import cached_property

import numpy as np
from msgspec import Struct, field

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.gpu.partition import Partition
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.model.arrays import Ints, Mask, pick
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.records import replace
from gpuwhy.model.report import BUSY_LABELS, Window
from gpuwhy.model.scale import Scale


class Selection(Struct, frozen=True, eq=False, dict=True):
    """A window, with the events that belong to it."""

    partition: Partition  # of the chosen GPU
    window: Window
    calls: Mask
    work: Mask
    host_window: Window  # the CPU can run ahead of the window in which the work completes
    iteration_count: int = 0
    breaks: Intervals = field(default_factory=Intervals)  # the parts of the window that are left out
    host_breaks: Intervals = field(default_factory=Intervals)

    def begun(self, start: Ints) -> Mask:
        if self.window.name == "all":
            return np.ones(len(start), np.bool_)
        inside = (start >= self.host_window.start_ns) & (start < self.host_window.end_ns)
        return inside & ~self.host_breaks.holds(start) if len(self.host_breaks) else inside

    @cached_property
    def span(self) -> Intervals:
        return Intervals.span(self.window.start_ns, self.window.end_ns) - self.breaks

    @property
    def host_span(self) -> Intervals:
        return Intervals.span(self.host_window.start_ns, self.host_window.end_ns) - self.host_breaks

    @property
    def length_ns(self) -> int:
        return self.span.total

    def within(self, spans: Intervals) -> int:
        """How much of the spans lies in it."""
        inside = spans.within(self.window.start_ns, self.window.end_ns)
        return inside - int(spans.covered(self.breaks.start, self.breaks.end).sum())

    @cached_property
    def time(self) -> dict[str, int]:
        return {label: self.within(spans) for label, spans in self.partition.labels.items()}

    def known_time(self, has_gpu_work: bool) -> dict[str, int]:
        """With no GPU work on record, a 0 for the busy labels would claim that there was none."""
        return {label: ns for label, ns in self.time.items() if ns or has_gpu_work}

    @property
    def busy_ns(self) -> int:
        return sum(self.time[label] for label in BUSY_LABELS)

    @property
    def working_ns(self) -> int:
        """The window less what is paid once, only under a profiler, or for work from before the capture."""
        lead_in_ns = (self.partition.lead_in & self.span).total
        return self.length_ns - self.time["startup"] - self.time["profiler"] - lead_in_ns

    def scale(self, loop: Iterations | None) -> Scale:
        noun, is_even = (loop.marker.noun, loop.is_even) if loop else ("iteration", True)
        return Scale(self.iteration_count, noun, self.length_ns, self.working_ns, self.busy_ns, is_even)


def required(loop: Iterations | None, window: str) -> Iterations:
    if loop is None:
        raise GpuwhyError(
            f"This capture has no iterations, so it has no {window!r} window. Use the window 'all', "
            "or put an NVTX range around each iteration and record again."
        )
    return loop


def within_run(window: str | tuple[int, int], whole: Window) -> Window:
    """A window that the user gave by its times."""
    if isinstance(window, str):
        raise GpuwhyError(f"{window!r} is not a window. Use all, steady, last, or a start and an end.")
    start, end = max(int(window[0]), whole.start_ns), min(int(window[1]), whole.end_ns)
    if start >= end:
        span = f"{whole.start_ns / 1e9:.6f}s:{whole.end_ns / 1e9:.6f}s"
        raise GpuwhyError(f"That window is empty. The capture covers {span}.")
    return Window(start, end, "custom")


class Windows:
    def __init__(
        self, activity: Activity, loop: Iterations | None, partition: Partition, is_subject: bool
    ) -> None:
        """`is_subject` is whether the answers are about the loop, and not about the whole run."""
        self._is_subject = is_subject
        self._activity, self._iterations, self._partition = activity, loop, partition
        self._calls, self._work = activity.calls, activity.work

    @cached_property
    def everything(self) -> Selection:
        window = self._activity.window
        return Selection(
            self._partition,
            window,
            np.ones(len(self._calls), np.bool_),
            np.ones(len(self._work), np.bool_),
            window,
        )

    @cached_property
    def steady(self) -> Selection:
        return self._from_iteration(required(self._iterations, "steady").warmup, "steady")

    @cached_property
    def looping(self) -> Selection:
        """The steady iterations, without the breaks between them."""
        loop, steady = required(self._iterations, "steady"), self.steady
        if not len(loop.resumed):
            return steady
        breaks, host_breaks = loop.breaks & steady.span, loop.host_breaks
        calls = steady.calls & ((loop.of_call >= 0) | ~host_breaks.holds(self._calls.start))
        work = steady.work & pick(calls, self._activity.launcher, False)
        work |= steady.work & (self._activity.launcher < 0) & ~breaks.holds(self._work.start)
        return replace(steady, calls=calls, work=work, breaks=breaks, host_breaks=host_breaks)

    @cached_property
    def focus(self) -> Selection:
        """What the verdict is about: the steady state of the main loop if there is one, else the run."""
        return self.looping if self._iterations and self._is_subject else self.everything

    def _from_iteration(self, first: int, name: str) -> Selection:
        loop, activity = required(self._iterations, name), self._activity
        window = Window(int(loop.begin[first]), int(loop.done[-1]), name)
        host_start = loop.host_start[first:].min(
            initial=loop.host_end[first - 1] if first else loop.host_start[0]
        )
        host = Window(int(host_start), int(loop.host_end.max()), name)
        # Other devices' threads are not part of the loop, and are chosen by time.
        by_time = (self._calls.start >= host.start_ns) & (self._calls.start < host.end_ns)
        calls = np.where(activity.on_threads(loop.threads), loop.of_call >= first, by_time)
        unlinked = (
            (activity.launcher < 0)
            & (self._work.start >= window.start_ns)
            & (self._work.start < window.end_ns)
        )
        return Selection(
            self._partition,
            window,
            calls,
            pick(calls, activity.launcher, False) | unlinked,
            host,
            len(loop) - first,
        )

    def of_passes(self, is_chosen: Mask) -> Selection:
        """Some of the steady iterations."""
        loop, looping = required(self._iterations, "steady"), self.looping
        is_chosen = is_chosen & (np.arange(len(loop)) >= loop.warmup)
        breaks = looping.span - Intervals.of(loop.begin[is_chosen], loop.done[is_chosen])
        calls = looping.calls & pick(is_chosen, loop.of_call, False)
        unlinked = (self._activity.launcher < 0) & ~breaks.holds(self._work.start)
        return replace(
            looping,
            calls=calls,
            work=looping.work & (pick(calls, self._activity.launcher, False) | unlinked),
            iteration_count=int(is_chosen.sum()),
            breaks=breaks | looping.breaks,
            host_breaks=looping.host_breaks
            | Intervals.of(loop.host_start[~is_chosen], loop.host_end[~is_chosen]),
        )

    def select(self, window: str | tuple[int, int]) -> Selection:
        if window == "all":
            return self.everything
        if window == "steady":
            return self.steady
        if window == "last":
            return self._from_iteration(len(required(self._iterations, "last")) - 1, "last")
        chosen = within_run(window, self._activity.window)
        return self.between(chosen.start_ns, chosen.end_ns)

    def between(self, start: int, end: int) -> Selection:
        """The events that begin in a stretch, which may reach beyond the run."""
        whole = self._activity.window
        window = Window(max(start, whole.start_ns), min(end, whole.end_ns), "custom")
        calls, work = ((table.start >= start) & (table.start < end) for table in (self._calls, self._work))
        return Selection(self._partition, window, calls, work, Window(start, end, "custom"))
