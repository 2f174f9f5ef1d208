"""Replay one stretch of the run with a change, and measure how long it then takes."""

from collections import defaultdict
from functools import cached_property

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.gpu.device_work import SHORT_GAP_NS
from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.replay.change import Change, factors
from gpuwhy.analysis.replay.graph import Edge, Graph
from gpuwhy.analysis.replay.lanes import Lanes
from gpuwhy.analysis.replay.remaining import Remaining
from gpuwhy.model import shares
from gpuwhy.model.arrays import NEVER, Floats, Ints, groups, pick, sum_by
from gpuwhy.model.meaning import Direction
from gpuwhy.model.report import Window
from gpuwhy.model.trace import OverheadKind


class Outcome(Struct, frozen=True):
    length_ns: int
    weight: Ints
    time: Ints


class Stretch:
    """Some consecutive calls. If they are iterations, their pace is measured, so filling a pipeline costs nothing."""

    def __init__(
        self,
        waits: Waits,
        lanes: Lanes,
        device: int | None,
        calls: Ints,
        window: Window,
        host_end_ns: int,
        loop: Iterations | None,
    ) -> None:
        blockers, self._profiler_ns = waits.blockers, waits.profiler_ns
        self.blockers, self.lanes, self.device = blockers, lanes, device
        self.window, self.host_end_ns = window, host_end_ns
        self.activity = activity = blockers.activity
        self.trace = activity.trace
        chosen = np.zeros(len(self.trace.calls) + 1, np.bool_)
        chosen[calls] = True
        unlinked = np.flatnonzero((activity.launcher < 0) & ~activity.is_migration)
        chosen_work = chosen[activity.launcher]
        chosen_work[unlinked] = (self.trace.work.start[unlinked] >= window.start_ns) & (
            self.trace.work.start[unlinked] < window.end_ns
        )
        self.graph = graph = Graph(blockers, lanes, calls, np.flatnonzero(chosen_work))
        self.ends = np.concatenate([graph.call_ends, graph.work_ends])
        self.owner = np.concatenate([calls, activity.launcher[graph.work]])
        # Only the ends that concern the chosen GPU count; the others have -1. Fixes are worked out for that GPU.
        acts_on = np.concatenate([activity.call_device[calls], activity.device[graph.work]])
        mine = (acts_on == device) | (acts_on < 0)
        self.iteration = np.where(mine | ~mine.any(), 0, -1)
        if loop:
            self.iteration = pick(loop.of_call, self.owner)
        self.first = int(self.iteration[self.iteration >= 0].min(initial=self.iteration.max(initial=0)))
        self.periods = int(self.iteration.max(initial=0)) - self.first
        self.is_paced = self.periods + 1 >= shares.FEW
        self.timed_iterations = self.periods if self.is_paced else self.periods + 1
        self._of_kind = {kind: np.flatnonzero(graph.edges.kind == kind) for kind in Edge}

    def _host_factor(self, change: Change, thread: Ints, start: Ints, end: Ints) -> Floats:
        factor, lane, cuts = np.ones(len(start)), self.lanes.of_thread, defaultdict(list)
        for cut_thread, spans, remains in change.host:
            own = spans - self.activity.overhead(OverheadKind.PROFILER, cut_thread)
            cuts[int(lane[cut_thread])].append((own, remains))
        for key, rows in groups(lane[thread]):
            if key in cuts:
                rows = rows[end[rows] > start[rows]]
                factor[rows] = Remaining(cuts[key]).of(start[rows], end[rows]) / (end[rows] - start[rows])
        return factor

    def weights(self, change: Change) -> Ints:
        """No change takes away the profiler's own time, since the program would not have had it to lose."""
        graph, edges = self.graph, self.graph.edges
        weight = edges.weight.astype(np.float64)
        host, call, wait, launch, ran = (
            self._of_kind[k] for k in (Edge.HOST, Edge.CALL, Edge.WAIT, Edge.LAUNCH, Edge.RUN)
        )
        if change.host:
            span = graph.recorded[edges.source[host]], graph.recorded[edges.target[host]]
            weight[host] *= self._host_factor(change, self.trace.calls.thread[edges.row[host]], *span)
        own = np.maximum(weight[call] - self._profiler_ns[edges.row[call]], 0)
        weight[call] -= own * (1 - factors(change.calls, edges.row[call]))
        launcher = self.activity.launcher[edges.row[launch]]
        own = np.minimum(weight[launch], self.trace.calls.duration[launcher]) - self._profiler_ns[launcher]
        weight[launch] -= np.maximum(own, 0) * (1 - factors(change.calls, launcher))
        for rows, gap_ns in change.graphed:
            gaps = self._of_kind[Edge.ORDER]
            gaps = gaps[(factors(((rows, 0.0),), edges.row[gaps]) == 0) & (weight[gaps] < SHORT_GAP_NS)]
            weight[gaps] = np.minimum(weight[gaps], gap_ns)
        weight[ran] *= factors(change.work + change.overlapped, edges.row[ran])
        # A negative weight is the part of a copy that went on after its call returned.
        awaited = factors(change.work + change.overlapped, self.blockers.of_call[edges.row[wait]])
        weight[wait] *= np.where(weight[wait] < 0, awaited, factors(change.calls, edges.row[wait]))
        weight[wait[factors(tuple((rows, 0.0) for rows in change.unblocked), edges.row[wait]) == 0]] = NEVER
        return np.rint(weight).astype(np.int64)

    def _busy_floor(self, change: Change, counted: Ints) -> float:
        """Work that shared the GPU cannot all be moved on top of other work for nothing."""
        floor = 0.0
        mine = counted[self.activity.device[counted] == self.device]
        talks, direction = self.activity.is_communication[mine], self.trace.work.direction[mine]
        for rows in (
            mine[self.activity.is_kernel[mine] & ~talks],
            mine[direction == Direction.TO_DEVICE],
            mine[direction == Direction.TO_HOST],
            mine[talks],
        ):
            if total := int((durations := self.trace.work.duration[rows]).sum()):
                floor = max(
                    floor,
                    self.activity.spans_of(rows).total
                    * float(durations @ factors(change.work, rows))
                    / total,
                )
        return floor

    def _length(self, change: Change, time: Ints) -> float:
        graph, ends = self.graph, time[self.ends]
        on_host, counted = np.arange(len(ends)) < len(graph.calls), self.iteration >= 0
        if self.is_paced:
            first = self.iteration == self.first
            # A CPU that had run ahead would hide its own pace behind its lead, so that is measured too.
            paces = [ends[counted & part].max() - ends[first & part].max() for part in (counted, on_host)]
            floor = self._busy_floor(change, graph.work[(counted & ~first)[~on_host]])
            return float(max(*paces, floor, change.least_pace_ns * self.periods))
        end = int(ends[counted].max(initial=self.window.start_ns))
        if (on_host & counted).any():
            last = np.flatnonzero(on_host & counted)[graph.recorded[self.ends[on_host & counted]].argmax()]
            span = graph.recorded[self.ends[last : last + 1]], np.array([self.host_end_ns])
            remains = self._host_factor(change, self.trace.calls.thread[graph.calls[last : last + 1]], *span)[
                0
            ]
            end = max(end, int(ends[last]) + int(max(self.host_end_ns - span[0][0], 0) * remains))
        floor = self._busy_floor(change, graph.work[counted[~on_host]])
        return max(
            end - self.window.start_ns,
            floor,
            change.least_pace_ns * (self.periods + 1) * bool(self.first or self.periods),
        )

    @cached_property
    def recorded_ns(self) -> int:
        return round(self._length(Change(), self.graph.recorded))

    @cached_property
    def baseline(self) -> Outcome:
        weight = self.graph.edges.weight
        time = self.graph.play(weight)
        return Outcome(round(self._length(Change(), time)), weight, time)

    def outcome(self, change: Change) -> Outcome:
        weight = self.weights(change)
        same = np.array_equal(weight, self.baseline.weight)
        time = self.baseline.time if same else self.graph.play(weight)
        return Outcome(round(self._length(change, time)), weight, time)

    def host_ns(self, change: Change) -> float:
        """The busiest lane's own code and calls, in the part of the stretch that is timed."""
        edges, own = self.graph.edges, np.concatenate([self._of_kind[Edge.HOST], self._of_kind[Edge.CALL]])
        if self.is_paced:
            own = own[self.iteration[np.searchsorted(self.graph.calls, edges.row[own])] > self.first]
        weight = self.weights(change)[own]
        lane = self.lanes.of_thread[self.trace.calls.thread[edges.row[own]]]
        return float(np.bincount(lane, weight).max(initial=0))

    def waiting_by_name(self, outcome: Outcome) -> Ints:
        """For each API name, the time that its calls spend blocked."""
        edges, own = self.graph.edges, self._of_kind[Edge.CALL]
        blocked = outcome.time[edges.target[own]] - outcome.time[edges.source[own]] - outcome.weight[own]
        return sum_by(self.trace.calls.name[edges.row[own]], blocked, len(self.trace.names))

    def critical_edges(self, outcome: Outcome) -> Ints:
        ends = self.ends[self.iteration >= 0]
        if not len(ends):
            return ends
        return self.graph.critical_edges(outcome.weight, outcome.time, int(ends[outcome.time[ends].argmax()]))
