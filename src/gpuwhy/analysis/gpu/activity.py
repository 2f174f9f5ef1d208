"""The basic facts about calls and GPU work that every other step starts from."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from gpuwhy.model.arrays import (
    FOREVER,
    NEVER,
    Ints,
    Mask,
    constant,
    expand,
    groups,
    is_among,
    latest_where,
    pick,
    running_argmax,
    running_max,
    runs,
    selector,
    sum_by,
)
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import ALLOCS, CallKind, KernelRole
from gpuwhy.model.report import Window
from gpuwhy.model.startup import CallId
from gpuwhy.model.trace import Content, OverheadKind, RangeKind, Trace, WorkKind
from gpuwhy.model.units import MS

UNDER_WAY = 0.01  # of the kernel time, or a millisecond of it


class Activity:
    def __init__(
        self,
        trace: Trace,
        window: Window | None = None,
        is_later: bool = False,
        startup: Sequence[CallId] | None = None,
    ) -> None:
        """A piece of a longer capture is told its `window`, if the run began before it, and the run's `startup`."""
        self._given_window, self.is_later, self.startup = window, is_later, startup
        self.is_piece = window is not None
        self.trace, self.calls, self.work = trace, trace.calls, trace.work
        self.kind: Ints = self.calls.kind
        self.thread_process = np.array([thread.process for thread in trace.threads], np.int32)
        self.stream_device = np.array([stream.device for stream in trace.streams], np.int32)
        self.stream_process = np.array([stream.process for stream in trace.streams], np.int32)
        self.calls_of_thread = dict(runs(self.calls.thread))
        self.outer = self._outer_calls()
        self.is_outer: Mask = self.outer == np.arange(len(self.calls), dtype=np.int32)
        self.launcher: Ints = pick(self.outer, self.work.call)  # for each work, its outer call or -1
        self.device: Ints = self.stream_device.take(self.work.stream)
        self.is_migration: Mask = self.work.kind == WorkKind.MIGRATION
        self.is_kernel: Mask = (self.work.kind == WorkKind.KERNEL) | (self.work.kind == WorkKind.GRAPH)

    def _outer_calls(self) -> Ints:
        """For a call made by a runtime call, that runtime call; for any other, itself.

        The inner one is the driver's, or the same call again under its versioned name.
        """
        calls, outer = self.calls, np.arange(len(self.calls), dtype=np.int32)
        is_runtime = calls.is_runtime
        for part in self.calls_of_thread.values():
            start, end = calls.start[part], calls.end[part]
            if is_runtime[part].any() and (start[1:] < end[:-1]).any():
                longest = running_argmax(end) + part.start
                is_twin = calls.name[part] == calls.name[longest]
                inside = (start < calls.end[longest]) & is_runtime[longest] & (is_twin | ~is_runtime[part])
                outer[part] = np.where(inside, longest, outer[part])
        return outer

    def of_kind(self, kinds: Iterable[int]) -> Mask:
        """The outer calls of these kinds."""
        return is_among(self.kind, set(kinds)) & self.is_outer

    def count_by_thread(self, chosen: Mask) -> Ints:
        """Of the chosen calls."""
        counts = np.zeros(len(self.trace.threads), np.int64)
        for thread, part in self.calls_of_thread.items():
            counts[thread] = np.count_nonzero(chosen[part])
        return counts

    def on_threads(self, is_chosen: Mask) -> Mask:
        """The calls of the chosen threads."""
        parts = self.calls_of_thread
        return np.repeat(is_chosen[list(parts)], [part.stop - part.start for part in parts.values()])

    @cached_property
    def window(self) -> Window:
        if self._given_window:
            return self._given_window
        ranges = self.trace.ranges
        closed = ~ranges.unclosed & (ranges.kind != RangeKind.MARK)
        spans = [(self.calls.start, self.calls.end), (self.work.start, self.work.end)]
        spans.append((self.trace.requests.start, self.trace.requests.end))
        if closed.any():
            spans.append(
                (
                    ranges.start.min(where=closed, initial=FOREVER, keepdims=True),
                    ranges.end.max(where=closed, initial=NEVER, keepdims=True),
                )
            )
        spans = [(start, end) for start, end in spans if len(start)]
        if not self.trace.holds(Content.CUDA):  # a script without functions has only samples and passes
            spans += [] if spans else self._sampled_spans()
            spans += [(each.start, each.start) for each in (self.trace.lines, self.trace.passes) if len(each)]
        if not spans:
            times = self.trace.counters.start
            return Window(int(times[0]), int(times[-1])) if self.trace.board and len(times) else Window(0, 0)
        return Window(min(int(start.min()) for start, _ in spans), max(int(end.max()) for _, end in spans))

    def _sampled_spans(self) -> list[tuple[Ints, Ints]]:
        """Of a native program without ranges. If its own code spans most of that, the rest is loading and exit."""
        samples, calls = self.trace.samples, self.trace.os_calls
        own_calls = calls.take(calls.caller >= 0)
        shown = own_calls if len(samples) else calls  # without samples, only they show how long it ran
        seen = np.concatenate([samples.start, shown.start, shown.end])
        own = np.concatenate([samples.start[samples.caller >= 0], own_calls.start, own_calls.end])
        times = own if len(own) and 2 * np.ptp(own) >= np.ptp(seen) else seen
        return [(times, times)] if len(times) else []

    @cached_property
    def cut_until(self) -> int:
        """If the capture was cut from a longer run, when its own kernels got under way.

        A whole program allocates before its first kernel."""
        kernels = np.flatnonzero(self.is_kernel)
        has_margin = self.is_later and self.is_piece
        if has_margin or not (len(kernels) and len(self.calls)):
            return int(NEVER)
        if (
            self.calls.start[self.of_kind([*ALLOCS, CallKind.INIT, CallKind.POOL])]
            <= self.work.start[kernels[0]]
        ).any():
            return int(NEVER)
        so_far = np.cumsum(self.work.duration[kernels])
        return int(self.work.start[kernels[np.searchsorted(so_far, min(UNDER_WAY * so_far[-1], MS))]])

    @cached_property
    def is_communication(self) -> Mask:
        return self.work.role != KernelRole.COMPUTE

    @cached_property
    def work_of_device(self) -> dict[int, Ints]:
        return dict(groups(self.device))

    @cached_property
    def work_of_stream(self) -> dict[int, Ints]:
        return dict(groups(np.where(self.is_migration, len(self.trace.streams), self.work.stream)))

    def spans_of(self, work: Ints | Mask) -> Intervals:
        rows = selector(work)
        return Intervals.of(self.work.start[rows], self.work.end[rows])

    @cached_property
    def busy(self) -> dict[int, Intervals]:
        return {device: self.spans_of(rows) for device, rows in self.work_of_device.items()}

    @cached_property
    def accelerating(self) -> Intervals:
        """When an accelerator beside the GPU was working."""
        tasks = self.trace.tasks
        return Intervals.of(tasks.start, tasks.end) & Intervals.span(self.window.start_ns, self.window.end_ns)

    @cached_property
    def busiest_device(self) -> int | None:
        return max(self.busy, key=lambda device: self.busy[device].total, default=None)

    @cached_property
    def previous_in_stream(self) -> Ints:
        previous = np.full(len(self.work), -1, np.int32)
        for rows in self.work_of_stream.values():
            previous[rows[1:]] = rows[:-1]
        return np.where(self.is_migration, -1, previous)

    @cached_property
    def issued(self) -> Ints:
        """When each work was launched. Without its call, no later than the next work in its stream."""
        issued = np.where(self.launcher >= 0, pick(self.calls.start, self.launcher), self.work.start)
        if (self.launcher < 0).any():
            for rows in self.work_of_stream.values():
                latest = np.minimum.accumulate(issued[rows][::-1])[::-1]
                issued[rows] = np.where(self.launcher[rows] < 0, latest, issued[rows])
        return np.where(self.is_migration, FOREVER, issued)

    @cached_property
    def last_work(self) -> Ints:
        """For each call, the last work that it launched, or -1."""
        last = np.full(len(self.calls) + 1, -1, np.int32)
        last[self.launcher.astype(np.intp)] = np.arange(len(self.work), dtype=np.int32)
        return last[:-1]

    @cached_property
    def launched_ns(self) -> Ints:
        return sum_by(self.launcher, self.work.duration, len(self.calls) + 1)[:-1]

    @cached_property
    def launches_kernel(self) -> Mask:
        found = np.zeros(len(self.calls) + 1, np.bool_)
        found[self.launcher.compress(self.is_kernel).astype(np.intp)] = True
        return found[:-1] if len(self.work) else self.of_kind([CallKind.LAUNCH])

    @cached_property
    def early_by(self) -> Ints:
        """For work that seems to start before its call, by how much. The two clocks disagree there."""
        lead = pick(self.calls.start, self.launcher, NEVER) - self.work.start
        return lead.compress(lead > 0)

    @cached_property
    def call_device(self) -> Ints:
        """The device that each call acts on: its own, else its thread's latest, else -1."""
        device = pick(self.device, self.last_work)
        # Event and sync records can carry a default device number, so a device must have the process's work.
        slots = self.stream_process.astype(np.int64) * len(self.trace.devices) + self.stream_device
        used = np.isin(slots, slots[np.bincount(self.work.stream, minlength=len(slots)) > 0])
        device = np.where(
            device >= 0, device, pick(np.where(used, self.stream_device, -1), self.calls.stream)
        )
        for part in self.calls_of_thread.values():
            device[part] = pick(device[part], latest_where(device[part] >= 0))
        return device

    def overhead(self, kind: OverheadKind, thread: int) -> Intervals:
        """Overhead recorded on this thread, or for its whole process."""
        owners = {thread, self._whole_process.get(int(self.thread_process[thread]), thread)}
        return Intervals.union(
            self._overheads[kind, each] for each in owners if (kind, each) in self._overheads
        )

    @cached_property
    def _whole_process(self) -> dict[int, int]:
        """The thread that stands for each process."""
        return {thread.process: at for at, thread in enumerate(self.trace.threads) if thread.tid == 0}

    @cached_property
    def _overheads(self) -> dict[tuple[int, int], Intervals]:
        spans = self.trace.overheads
        return {
            (kind, thread): Intervals.of(spans.start[rows[own]], spans.end[rows[own]])
            for thread, rows in groups(spans.thread)
            for kind, own in groups(spans.kind[rows])
        }

    def overhead_in_calls(self, kind: OverheadKind) -> Ints:
        inside = constant(np.array(0), len(self.calls))
        if (self.trace.overheads.kind == kind).any():
            inside = np.zeros(len(self.calls), np.int64)
            for thread, part in self.calls_of_thread.items():
                spans = self.overhead(kind, thread)
                low = np.searchsorted(running_max(self.calls.end[part]), spans.start)
                high = np.searchsorted(self.calls.start[part], spans.end)
                near = Intervals.of(low, high)
                rows = expand(near.start, near.end)[1] + part.start
                inside[rows] = spans.covered(self.calls.start[rows], self.calls.end[rows])
        return inside
