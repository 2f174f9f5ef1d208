"""Price a change over the whole run, by replaying its phases or samples of them."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.loops.windows import Selection
from gpuwhy.analysis.replay.change import Change, Fix, cut_host
from gpuwhy.analysis.replay.graph import Edge
from gpuwhy.analysis.replay.lanes import Lanes
from gpuwhy.analysis.replay.remaining import Remaining
from gpuwhy.analysis.replay.stretch import PACED_FROM_ITERATIONS, Outcome, Stretch
from gpuwhy.analysis.replay.threads import GpuSide, Pace, ThreadReplay
from gpuwhy.analysis.threads.budget import Budget
from gpuwhy.analysis.threads.main_thread import main_thread
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model.arrays import Ints, Mask, distinct, no_ints
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.report import PathPart, Window
from gpuwhy.model.told import Binding, BindingKind
from gpuwhy.model.trace import Content
from gpuwhy.model.units import share

# Replay is a sequential loop. A longer phase is sampled, in stretches spread evenly over it.
MAX_CALLS = 24_000
SAMPLES = 6
LONG_CALLS = 8  # of a sampled phase without iterations, these get stretches of their own
MOVED_SHARE = 0.5


@dataclass(frozen=True)
class Phase:
    length_ns: int
    stretches: list[Stretch]
    exact: list[Stretch]  # these stand only for themselves

    def replayed_ns(self, change: Change | None) -> float:
        """The phase's length, in proportion to what its stretches took."""

        def length(stretch: Stretch) -> int:
            return (stretch.baseline if change is None else stretch.outcome(change)).length_ns

        rest_ns = self.length_ns - sum(each.recorded_ns for each in self.exact)
        recorded = sum(each.recorded_ns for each in self.stretches)
        if (
            not self.exact
            and len(self.stretches) == 1
            and self.stretches[0].periods + 1 < PACED_FROM_ITERATIONS
        ):
            return max(rest_ns + length(self.stretches[0]) - recorded, 0)
        scale = share(sum(map(length, self.stretches)), recorded) if recorded else 1.0
        return rest_ns * scale + sum(map(length, self.exact))


@dataclass(frozen=True)
class Times:
    """Of the mean steady iteration if there is a main loop, else of the run; and of the whole run."""

    unit_ns: int
    run_ns: int


@dataclass(frozen=True)
class Price:
    expected: Times
    slowest: Times
    fastest: Times


class Replayer:
    def __init__(
        self,
        waits: Waits,
        nesting: Nesting,
        device: int | None,
        loop: Iterations | None,
        focus: Selection,
        budget: Budget,
    ) -> None:
        self.blockers, self.activity, self.trace = waits.blockers, waits.activity, nesting.trace
        self.device, self.loop, self.focus = device, loop, focus
        self.lanes, self._main_thread = Lanes(waits, nesting.works_for), main_thread(nesting, loop)
        self._pipeline, self._threads = budget.pipeline, None
        is_paced = loop is not None and focus.iteration_count >= PACED_FROM_ITERATIONS
        if loop and is_paced and budget.pipeline.is_concurrent and budget.pipeline.runs(loop):
            self._threads = ThreadReplay(budget, loop)
        window, included = self.activity.window, self.lanes.included
        self.units = max(focus.iteration_count, 1)
        self.others: list[Phase] = []
        if not focus.iteration_count:
            self.main = self._plain_phase(included, window)
            return
        self.main = self._loop_phase(included & focus.calls)
        early = self.trace.calls.start < focus.host_window.start_ns
        if loop:
            early |= loop.of_call >= 0
        self.others = [
            self._plain_phase(
                included & ~focus.calls & early, Window(window.start_ns, focus.window.start_ns)
            ),
            self._plain_phase(included & ~focus.calls & ~early, Window(focus.window.end_ns, window.end_ns)),
        ]

    def _stretch(self, calls: Ints, window: Window) -> Stretch:
        return Stretch(self.blockers, self.lanes, self.device, calls, window, window.end_ns, None)

    def _plain_phase(self, chosen: Mask, window: Window) -> Phase:
        rows = np.flatnonzero(chosen)
        if len(rows) <= MAX_CALLS:
            return Phase(window.length_ns, [self._stretch(rows, window)], [])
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
            return self._stretch(np.sort(rows[edges[at] : edges[at + 1]]), part)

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

    def _loop_phase(self, chosen: Mask) -> Phase:
        loop, rows = self.loop, np.flatnonzero(chosen)
        assert loop is not None
        count = len(loop) - loop.warmup
        each = max(count * MAX_CALLS // SAMPLES // max(len(rows), 1), PACED_FROM_ITERATIONS)
        spans = [(loop.warmup, len(loop))]
        if len(rows) > MAX_CALLS and count > each:
            samples = int(np.clip(count * MAX_CALLS // len(rows) // each, 1, min(SAMPLES, count // each)))
            edges = np.linspace(loop.warmup, len(loop), samples + 1)
            spans = [(first := int((low + high - each) / 2), first + each) for low, high in pairwise(edges)]
        iteration, start, stretches = loop.of_call[rows], self.trace.calls.start[rows], []
        for low, high in spans:
            host_end = int(loop.host_end[low:high].max())
            inside = (iteration >= low) & (iteration < high)
            inside |= (iteration < 0) & (start >= loop.host_start[low:high].min()) & (start < host_end)
            window = Window(int(loop.begin[low]), int(loop.done[high - 1]))
            stretches.append(
                Stretch(self.blockers, self.lanes, self.device, rows[inside], window, host_end, loop)
            )
        return Phase(self.focus.length_ns, stretches, [])

    def _without_calls(self, change: Change | None) -> Times:
        """With no CUDA call, the run is the host code of its main thread, one thing after another."""
        cuts = change.host if change else ()
        left = Remaining((spans, factor) for thread, spans, factor in cuts if thread == self._main_thread)
        focus_ns, whole_ns = (
            left.total(Intervals.span(each.start_ns, each.end_ns))
            for each in (self.focus.window, self.activity.window)
        )
        return Times(round(focus_ns / self.units), round(whole_ns))

    @cached_property
    def _unhindered(self) -> Change:
        """The threads that feed the GPU wait for no other thread, and no source."""
        launchers = [each for each in self._pipeline.workers if each.thread in self._pipeline.launchers]
        return cut_host({each.thread: each.for_others | each.for_camera for each in launchers}, 0.0)

    @cached_property
    def _unhindered_ns(self) -> float:
        return self.main.replayed_ns(self._unhindered) / self.units

    def _pace(self, threads: ThreadReplay, change: Change) -> Pace:
        gpu = GpuSide()
        if self._pipeline.launchers:
            pace_ns = self.main.replayed_ns(change + self._unhindered) / self.units
            gpu = GpuSide(share(pace_ns, self._unhindered_ns) or 1.0, pace_ns)
        return threads.pace(change, gpu)

    def binding(self, change: Change) -> Binding | None:
        """What would set the pace of a pipeline."""
        return self._pace(self._threads, change).binding if self._threads else None

    def times(self, change: Change | None) -> Times:
        if self._threads is None or change is None:
            return self._in_order(change)
        before = self.baseline
        unit_ns = round(
            self._pace(self._threads, change).ns * share(before.unit_ns, self.focus.length_ns / self.units)
        )
        elsewhere_ns = 0.0
        if self.trace.holds(Content.CUDA):
            elsewhere_ns = sum(each.replayed_ns(None) - each.replayed_ns(change) for each in self.others)
        return Times(unit_ns, round(before.run_ns - (before.unit_ns - unit_ns) * self.units - elsewhere_ns))

    def _in_order(self, change: Change | None) -> Times:
        """By the order of CUDA's calls alone."""
        if not self.trace.holds(Content.CUDA):
            return self._without_calls(change)
        main_ns = self.main.replayed_ns(change)
        return Times(
            round(main_ns / self.units),
            round(main_ns + sum(each.replayed_ns(change) for each in self.others)),
        )

    @cached_property
    def baseline(self) -> Times:
        return self.times(None)

    def price(self, fix: Fix) -> Price:
        expected = self.times(fix.expected)
        cases = [
            expected,
            *(self.times(change) for change in (fix.cautious, fix.hopeful) if change is not None),
        ]
        slowest = Times(max(case.unit_ns for case in cases), max(case.run_ns for case in cases))
        return Price(
            expected, slowest, Times(min(case.unit_ns for case in cases), min(case.run_ns for case in cases))
        )

    @property
    def _main_stretches(self) -> list[Stretch]:
        return self.main.stretches + self.main.exact

    @property
    def replayed_share(self) -> float:
        stretches = [each for phase in (self.main, *self.others) for each in phase.stretches + phase.exact]
        return share(sum(len(each.graph.calls) for each in stretches), int(self.lanes.included.sum())) or 1.0

    @property
    def pinned_share(self) -> float:
        """The share of GPU time whose launch was not recorded."""
        activity, chosen = self.activity, self.focus.work & ~self.activity.is_migration
        duration = self.trace.work.duration
        return share(int(duration[chosen & (activity.launcher < 0)].sum()), int(duration[chosen].sum()))

    def moved_wait(self, change: Change) -> tuple[str, str] | None:
        """The call that a change frees from waiting and the call that waits instead, if most of it just moves."""
        if not change.unblocked:
            return None
        shifts = (
            each.waiting_by_name(each.outcome(change)) - each.waiting_by_name(each.baseline)
            for each in self._main_stretches
        )
        shift: Ints = np.sum(list(shifts), axis=0)
        freed, burdened = int(shift.argmin()), int(shift.argmax())
        replayed_ns = sum(each.recorded_ns for each in self._main_stretches)
        moved = shift[burdened] >= max(-MOVED_SHARE * shift[freed], 0.01 * replayed_ns) and shift[freed] < 0
        return (self.trace.names[freed], self.trace.names[burdened]) if moved else None

    def _path_totals(self, change: Change) -> Counter[tuple[str, str]]:
        totals: Counter[tuple[str, str]] = Counter()
        if self._threads:
            pace = self._pace(self._threads, change)
            feeds_gpu = any(
                self._pipeline.launches(s) and s.name == pace.binding.name for s in self._pipeline.stages
            )
            if pace.path:
                return Counter(
                    {
                        ("stage", name): round(pace.ns * self.units * ns / pace.path.total())
                        for name, ns in pace.path.items()
                        if ns
                    }
                )
            if pace.binding.kind != BindingKind.GPU and not (
                feeds_gpu and pace.binding.kind == BindingKind.STAGE
            ):
                kind = pace.binding.kind.name.lower()
                return Counter({(kind, pace.binding.name or kind): round(pace.ns * self.units)})
            change += self._unhindered
        for stretch in self._main_stretches:
            self._add_path(stretch, stretch.outcome(change), totals)
        return totals

    def critical_path(self, change: Change) -> list[PathPart]:
        """What the chain of dependencies that sets the time is made of, the largest part first."""
        totals, label = self._path_totals(change), self.trace.meaning.label
        whole = sum(totals.values())
        return [
            PathPart(kind, name, ns / whole, label(name)) for (kind, name), ns in totals.most_common() if ns
        ]

    def removed_from_path(self, change: Change) -> list[PathPart]:
        """What a change takes off the critical path, each with its share of that."""
        totals, label = self._path_totals(Change()) - self._path_totals(change), self.trace.meaning.label
        whole = sum(totals.values())
        return [PathPart(kind, name, ns / whole, label(name)) for (kind, name), ns in totals.most_common()]

    def critical_events(self) -> tuple[Ints, Ints]:
        """The calls and the work on the critical path of each replayed stretch, and of the last iteration."""
        loop = self.loop
        stretches = [each for phase in (self.main, *self.others) for each in phase.stretches + phase.exact]
        if loop and self.replayed_share < 1:
            rows = np.flatnonzero(self.lanes.included & (loop.of_call == len(loop) - 1))
            window = Window(int(loop.begin[-1]), int(loop.done[-1]))
            if len(rows) <= MAX_CALLS:
                stretches.append(self._stretch(rows, window))
        calls, work = [no_ints()], [no_ints()]
        for stretch in stretches:
            edges, path = stretch.graph.edges, stretch.critical_edges(stretch.baseline)
            calls.append(edges.row[path[np.isin(edges.kind[path], [Edge.CALL, Edge.WAIT])]])
            work.append(edges.row[path[edges.kind[path] == Edge.RUN]])
            calls.append(self.activity.launcher[edges.row[path[edges.kind[path] == Edge.LAUNCH]]])
        return np.concatenate(calls), np.concatenate(work)

    def _add_path(self, stretch: Stretch, outcome: Outcome, totals: Counter[tuple[str, str]]) -> None:
        edges, path = stretch.graph.edges, stretch.critical_edges(outcome)
        # Only what lies inside the stretch counts, and the host code after its last call does.
        arrival = outcome.time[edges.target[path]]
        weight = np.clip(outcome.weight[path], 0, np.maximum(arrival - stretch.window.start_ns, 0))
        if not stretch.periods:
            totals["host", "host code"] += max(outcome.length_ns - int(weight.sum()), 0)
        for kind, row, ns in zip(
            edges.kind[path].tolist(), edges.row[path].tolist(), weight.tolist(), strict=True
        ):
            if kind == Edge.RUN:
                totals[
                    "kernel" if self.activity.is_kernel[row] else "transfer",
                    self.trace.names[self.trace.work.name[row]],
                ] += ns
            elif kind in (Edge.CALL, Edge.WAIT):
                totals["call", self.trace.names[self.trace.calls.name[row]]] += ns
            else:
                totals[_PATH_LABELS[kind]] += ns


_PATH_LABELS: dict[int, tuple[str, str]] = {
    Edge.HOST: ("host", "host code"),
    Edge.FOLLOW: ("host", "host code"),
    Edge.LAUNCH: ("latency", "launching"),
    Edge.ORDER: ("latency", "gaps between queued work"),
    Edge.PIN: ("unknown", "before work with no recorded launch"),
}
