"""Price a change over the whole run, by replaying its phases or samples of them."""

import math
from collections import Counter
from functools import cached_property

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.loops.windows import Selection
from gpuwhy.analysis.replay.change import Change, Fix, cut_host
from gpuwhy.analysis.replay.floor import GpuFloor
from gpuwhy.analysis.replay.graph import Edge
from gpuwhy.analysis.replay.lanes import Lanes
from gpuwhy.analysis.replay.remaining import Remaining
from gpuwhy.analysis.replay.sampling import MAX_CALLS, Phase, Sampler
from gpuwhy.analysis.replay.stretch import Outcome, Stretch
from gpuwhy.analysis.replay.threads import GpuSide, Pace, ThreadReplay
from gpuwhy.analysis.threads.budget import Budget
from gpuwhy.analysis.threads.main_thread import main_thread
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model import shares
from gpuwhy.model.arrays import Ints, groups, is_among, no_ints
from gpuwhy.model.explanations import Floor, PaceLimit, PaceLimitKind
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.records import replace
from gpuwhy.model.report import PathPart, SavingKind, Window
from gpuwhy.model.trace import Content
from gpuwhy.model.units import share

MAX_BREAKS = 4  # the longest are replayed, and the others keep their time
# A change also moves what is not replayed: caches, clocks, and contention for cores and memory. The doubt is this
# share of the saving, or of the time that is left if that is less.
MODEL_DOUBT = 0.2


class Times(Struct, frozen=True):
    """Of the mean steady iteration if there is a main loop, else of the run; and of the whole run."""

    unit_ns: int
    run_ns: int


class Price(Struct, frozen=True):
    expected: Times
    slowest: Times
    fastest: Times
    hopeful: Times  # the fastest, without the model's own doubt
    least_ns: float  # for a unit, by the hard floor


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
        self.lanes = Lanes(waits, nesting.works_for, budget.pipeline.states)
        self._main_thread = main_thread(nesting, loop)
        self._pipeline, self._threads = budget.pipeline, None
        is_paced = loop is not None and focus.iteration_count >= shares.FEW
        if loop and is_paced and budget.pipeline.is_concurrent and budget.pipeline.runs(loop):
            self._threads = ThreadReplay(budget, loop)
        self.units, self._sampler = max(focus.iteration_count, 1), Sampler(waits, self.lanes, device)
        self._gpu_floor = GpuFloor(self.activity, device, focus)
        # Of each unit: waits that the capture does not explain, and so may or may not shrink with the rest.
        self.unknown_ns = int(waits.unexplained_ns[focus.calls & self.lanes.included].sum()) / self.units
        # And silences that are taken for waits for another thread, but may hold work.
        self.inferred_ns = (
            sum(ns for row, ns in self.lanes.held_back_ns.items() if focus.calls[row]) / self.units
        )
        self.others: list[Phase] = []
        if loop and focus.iteration_count:
            self.main = self._sampler.looped(self.lanes.included & focus.calls, loop)
            self.others = self._around_loop(loop)
        else:
            self.main = self._sampler.plain(self.lanes.included, self.activity.window)

    def _around_loop(self, loop: Iterations) -> list[Phase]:
        window, focus, start = self.activity.window, self.focus, self.trace.calls.start
        rest, plain = self.lanes.included & ~focus.calls, self._sampler.plain
        early = (start < focus.host_window.start_ns) | (loop.of_call >= 0)
        late = ~early & ~focus.host_breaks.holds(start)
        phases = [
            plain(rest & early, Window(window.start_ns, focus.window.start_ns)),
            plain(rest & late, Window(focus.window.end_ns, window.end_ns)),
        ]
        resumed = loop.resumed[loop.resumed > loop.warmup]
        lengths = loop.begin[resumed] - loop.done[resumed - 1]
        order = np.argsort(-lengths, kind="stable")
        for at in resumed[order[:MAX_BREAKS]].tolist():
            inside = rest & ~early & (start >= loop.host_end[at - 1]) & (start < loop.host_start[at])
            phases.append(plain(inside, Window(int(loop.done[at - 1]), int(loop.begin[at]))))
        return [*phases, Phase(int(lengths[order[MAX_BREAKS:]].sum()), [], [])]

    def _main_ns(self, change: Change | None) -> float:
        before, after = (self._gpu_floor.after(each).ns for each in (Change(), change or Change()))
        return max(self.main.replayed_ns(change, (before, after)), after * self.units)

    def _without_calls(self, change: Change | None) -> Times:
        """With no CUDA call, the run is the host code of its main thread, one thing after another."""
        cuts, window = change.host if change else (), self.activity.window
        left = Remaining((spans, factor) for thread, spans, factor in cuts if thread == self._main_thread)
        focus_ns, whole_ns = (
            left.total(each) for each in (self.focus.span, Intervals.span(window.start_ns, window.end_ns))
        )
        held_ns = max((change.least_pace_ns if change else 0) * self.units - focus_ns, 0)
        return Times(round((focus_ns + held_ns) / self.units), round(whole_ns + held_ns))

    @cached_property
    def _unhindered(self) -> Change:
        """The threads that feed the GPU wait for no other thread, and no source."""
        launchers = [each for each in self._pipeline.workers if each.thread in self._pipeline.launchers]
        return cut_host({each.thread: each.for_others | each.for_camera for each in launchers}, 0.0)

    @cached_property
    def _unhindered_ns(self) -> float:
        return self._main_ns(self._unhindered) / self.units

    def _pace(self, threads: ThreadReplay, change: Change) -> Pace:
        gpu = GpuSide()
        if self._pipeline.launchers:
            pace_ns = self._main_ns(change + self._unhindered) / self.units
            gpu = GpuSide(share(pace_ns, self._unhindered_ns) or 1.0, pace_ns)
        return threads.pace(change, gpu)

    def binding(self, change: Change) -> PaceLimit | None:
        """What would set the pace of a pipeline."""
        return self._pace(self._threads, change).binding if self._threads else None

    def times(self, change: Change | None) -> Times:
        found, once_ns = self._recurring(change), change.once_ns if change else 0
        return Times(found.unit_ns + (0 if self.focus.iteration_count else once_ns), found.run_ns + once_ns)

    def _recurring(self, change: Change | None) -> Times:
        if self._threads is None or change is None:
            return self._in_order(change)
        before = self.baseline
        unit_ns = round(
            self._pace(self._threads, change).ns * share(before.unit_ns, self.focus.length_ns / self.units)
        )
        unit_ns, elsewhere_ns = max(unit_ns, round(self._gpu_floor.after(change).ns)), 0.0
        if self.trace.holds(Content.CUDA):
            elsewhere_ns = sum(each.replayed_ns(None) - each.replayed_ns(change) for each in self.others)
        return Times(unit_ns, round(before.run_ns - (before.unit_ns - unit_ns) * self.units - elsewhere_ns))

    def _in_order(self, change: Change | None) -> Times:
        """By the order of CUDA's calls alone."""
        if not self.trace.holds(Content.CUDA):
            return self._without_calls(change)
        main_ns = self._main_ns(change)
        return Times(
            round(main_ns / self.units),
            round(main_ns + sum(each.replayed_ns(change) for each in self.others)),
        )

    @cached_property
    def baseline(self) -> Times:
        return self.times(None)

    def hard_floor_ns(self, change: Change) -> float:
        """That of the GPU and the source, which do not vary from run to run as a thread's time does."""
        of_threads = self._floor_of_threads(change)
        source_ns = of_threads.ns if of_threads and of_threads.resource.kind == PaceLimitKind.SOURCE else 0
        return max(self._gpu_floor.after(change).ns, source_ns)

    def _floor_of_threads(self, change: Change) -> Floor | None:
        return self._pace(self._threads, change).floor if self._threads else None

    def floor(self, change: Change) -> Floor:
        """The busiest resource after a change, in one iteration."""
        unit_ns, stretches = self.times(change).unit_ns, self._main_stretches
        of_host = self._floor_of_threads(change)
        if of_host is None:
            own = change + self._unhindered if self._threads else change
            part = share(
                sum(each.host_ns(own) for each in stretches),
                sum(each.outcome(own).length_ns for each in stretches),
            )
            of_host = Floor(
                unit_ns * (part if self.trace.holds(Content.CUDA) else 1), PaceLimit(PaceLimitKind.THREAD)
            )
        of_host = replace(of_host, ns=min(of_host.ns, unit_ns))
        return max(self._gpu_floor.after(change), of_host, key=lambda each: each.ns)

    def _doubted(self, times: Times, direction: int, least_ns: float) -> Times:
        """Moved by the model's doubt, but not past the floor, nor back past where it began."""
        before = self.baseline
        saved_ns = before.unit_ns - times.unit_ns
        unknown_ns = self.unknown_ns + (self.inferred_ns if direction > 0 else 0)
        doubt_ns = MODEL_DOUBT * min(abs(saved_ns), times.unit_ns) + min(unknown_ns, abs(saved_ns))
        low, high = (
            (min(least_ns, times.unit_ns), before.unit_ns) if saved_ns > 0 else (before.unit_ns, math.inf)
        )
        moved_ns = round(min(max(times.unit_ns + direction * doubt_ns, low), high)) - times.unit_ns
        return Times(times.unit_ns + moved_ns, times.run_ns + moved_ns * self.units)

    def price(self, fix: Fix) -> Price:
        changes = [each for each in (fix.expected, fix.cautious, fix.hopeful) if each is not None]
        cases = [self.times(change) for change in changes]
        slowest = Times(max(case.unit_ns for case in cases), max(case.run_ns for case in cases))
        fastest = Times(min(case.unit_ns for case in cases), min(case.run_ns for case in cases))
        least_ns = self.hard_floor_ns(changes[int(np.argmin([case.unit_ns for case in cases]))])
        doubted = fastest if fix.kind == SavingKind.CEILING else self._doubted(fastest, -1, least_ns)
        return Price(cases[0], self._doubted(slowest, 1, least_ns), doubted, fastest, least_ns)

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
        moved = shift[burdened] >= max(-shares.HALF * shift[freed], 0.01 * replayed_ns) and shift[freed] < 0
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
            if pace.binding.kind != PaceLimitKind.GPU and not (
                feeds_gpu and pace.binding.kind == PaceLimitKind.STAGE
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
                stretches.append(self._sampler.stretch(rows, window))
        calls, work = [no_ints()], [no_ints()]
        for stretch in stretches:
            edges, path = stretch.graph.edges, stretch.critical_edges(stretch.baseline)
            calls.append(edges.row[path[is_among(edges.kind[path], [Edge.CALL, Edge.WAIT])]])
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
        work, names = self.trace.work, self.trace.names
        for kind, at in groups(edges.kind[path]):
            rows = edges.row[path[at]]
            if kind == Edge.RUN:
                keys = 2 * work.name[rows] + self.activity.is_kernel[rows]
                for key, own in groups(keys):
                    totals["kernel" if key % 2 else "transfer", names[key // 2]] += int(weight[at[own]].sum())
            elif kind in (Edge.CALL, Edge.WAIT):
                for name, own in groups(self.trace.calls.name[rows]):
                    totals["call", names[name]] += int(weight[at[own]].sum())
            else:
                totals[_PATH_LABELS[kind]] += int(weight[at].sum())


_PATH_LABELS: dict[int, tuple[str, str]] = {
    Edge.HOST: ("host", "host code"),
    Edge.FOLLOW: ("host", "host code"),
    Edge.LAUNCH: ("latency", "launching"),
    Edge.ORDER: ("latency", "gaps between queued work"),
    Edge.PIN: ("unknown", "before work with no recorded launch"),
}
