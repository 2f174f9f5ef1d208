"""Replay a pipeline's threads: each goes through its own time, and stops where it waited for another.

Recorded hand-offs give an edge for every item, and for every slot of a bounded queue. Inferred ones give edges only
where a thread did wait, so each stage and each resource also sets a floor.
"""

import math
from collections import Counter, defaultdict

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.replay.change import Change
from gpuwhy.analysis.replay.remaining import Remaining
from gpuwhy.analysis.threads.budget import Budget
from gpuwhy.analysis.threads.resources import Resource
from gpuwhy.analysis.threads.stages import Stage
from gpuwhy.analysis.threads.workers import Worker
from gpuwhy.model import shares
from gpuwhy.model.arrays import Floats, Ints, distinct, groups
from gpuwhy.model.explanations import Floor, PaceLimit, PaceLimitKind
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import WaitReason
from gpuwhy.model.records import replace
from gpuwhy.model.units import share

MAX_LINKS = 30_000  # a longer run is replayed from a stretch in its middle
_KINDS = {
    WaitReason.LOCK: PaceLimitKind.LOCK,
    WaitReason.GIL: PaceLimitKind.GIL,
    WaitReason.CORE: PaceLimitKind.CORES,
}
_Cuts = dict[int, list[tuple[Intervals, float]]]


class GpuSide(Struct, frozen=True):
    """What the replay of CUDA's calls says of the threads that feed the GPU, if nothing else holds them up."""

    ratio: float = 1.0
    pace_ns: float = 0.0


class Pace(Struct, frozen=True):
    ns: float
    binding: PaceLimit
    path: Counter[str]  # the time on the critical path, by stage
    floor: Floor | None = None


class ThreadReplay:
    def __init__(self, budget: Budget, loop: Iterations) -> None:
        self._budget, self._pipeline = budget, budget.pipeline
        pipeline, links = self._pipeline, self._pipeline.links
        self._threads = {each.thread: each for each in pipeline.workers + pipeline.relays}
        self._stage_of = {thread: stage for stage in pipeline.stages for thread in stage.threads}
        ticks = np.flatnonzero(np.isin(loop.marker.thread, list(self._threads)))[max(loop.warmup - 1, 0) :]
        if len(links) > MAX_LINKS:
            count = max(len(ticks) * MAX_LINKS // len(links), 8)
            ticks = ticks[max(len(ticks) - count, 0) // 2 :][:count]
            low, high = loop.host_start[ticks[0]], loop.host_end[ticks[-1]]
            links = links.take((links.source_at >= low) & (links.start <= high))
        tick_thread, tick_time = loop.marker.thread[ticks], loop.host_end[ticks]
        threads, times = (
            np.concatenate(each)
            for each in ((links.thread, links.source, tick_thread), (links.start, links.source_at, tick_time))
        )
        self._points = {each: distinct(times[threads == each]) for each in self._threads}
        self._first = dict(
            zip(self._points, np.cumsum([0, *map(len, self._points.values())]).tolist(), strict=False)
        )
        self._time = np.concatenate(list(self._points.values()))
        self._thread = np.repeat(list(self._points), list(map(len, self._points.values())))
        self._ticks = self._nodes(tick_thread, tick_time)
        self._causes: dict[int, list[int]] = defaultdict(list)
        for target, source in zip(
            self._nodes(links.thread, links.start).tolist(),
            self._nodes(links.source, links.source_at).tolist(),
            strict=True,
        ):
            self._causes[target].append(source)
        self._polled = links.take((links.poll_ns > 0) & (links.late_ns > 0))
        # An effect is never earlier than its cause. Of equal times, what has a cause goes last.
        self._order = np.lexsort(
            [np.isin(np.arange(len(self._time)), list(self._causes)), self._time]
        ).tolist()
        self._unchanged_ns = self._pace(Change(), GpuSide()).ns

    def _nodes(self, threads: Ints, times: Ints) -> Ints:
        nodes = np.zeros(len(threads), np.int64)
        for thread, points in self._points.items():
            nodes[threads == thread] = self._first[thread] + np.searchsorted(points, times[threads == thread])
        return nodes

    def _work_cuts(self, change: Change, gpu: GpuSide) -> _Cuts:
        """How the change scales each thread's work, whoever does it."""
        cuts: _Cuts = defaultdict(list)
        for thread, spans, factor in change.host:
            if thread not in self._pipeline.launchers:
                cuts[thread].append((spans, factor))
        for thread in self._pipeline.launchers.keys() & self._threads.keys():
            cuts[thread].append((self._threads[thread].life, gpu.ratio))
        return cuts

    @staticmethod
    def _others_share(resource: Resource, thread: int, work: dict[int, Remaining]) -> float:
        """How much of the other threads' use of a resource is left."""
        others = {each: spans for each, spans in resource.held.items() if each != thread}
        before = sum(spans.total for spans in others.values())
        after = sum(
            work[each].total(spans) if each in work else spans.total for each, spans in others.items()
        )
        return after / before if before else 1.0

    def _remaining(
        self, worker: Worker, change: Change, cuts: _Cuts, work: dict[int, Remaining]
    ) -> Remaining:
        thread = worker.thread
        own = [*cuts[thread], (worker.for_others | worker.for_camera, 0.0)]
        own += [(worker.life, part) for each, part in change.workers if each == thread]
        if worker.is_relay:
            own.append((worker.life - worker.on_cpu, 0.0))
        for resource in self._pipeline.resources:
            if len(awaited := resource.awaited.get(thread, Intervals())):
                is_free = resource.kind in change.uncontended
                own.append((awaited, 0.0 if is_free else self._others_share(resource, thread, work)))
        return Remaining(own)

    def _polls(self, remaining: dict[int, Remaining]) -> dict[int, tuple[float, float]]:
        """By node, as far as the change leaves them: the time between tries, and how late the thread was."""
        found = {}
        for thread, rows in groups(self._polled.thread):
            links = self._polled.take(rows)
            late_ns = remaining[thread].of(links.start, links.start + links.late_ns)
            poll_ns = links.poll_ns * late_ns / links.late_ns
            nodes = self._nodes(links.thread, links.start)
            for node, poll, late in zip(nodes.tolist(), poll_ns.tolist(), late_ns.tolist(), strict=True):
                if poll >= 1:
                    found[node] = poll, late
        return found

    def _play(self, weight: Floats, polls: dict[int, tuple[float, float]]) -> tuple[float, Counter[str]]:
        """The mean time from one iteration's end to the next, and what the last one waited behind."""
        starts, weights, causes = set(self._first.values()), weight.tolist(), self._causes
        time, came_from = self._time.astype(np.float64).tolist(), [-1] * len(weights)
        for node in self._order:
            if node not in starts:
                time[node], came_from[node] = time[node - 1] + weights[node], node - 1
            elif node in causes:
                time[node] = -np.inf
            arrived = time[node]
            for source in causes.get(node, ()):
                if time[source] > time[node]:
                    time[node], came_from[node] = time[source], source
            if node in polls and node not in starts:
                # It goes on at its next try. Its recorded lateness is in the weight that follows.
                poll_ns, late_ns = polls[node]
                time[node] = arrived + poll_ns * math.ceil((time[node] - arrived) / poll_ns) - late_ns
        ticks = sorted(self._ticks.tolist(), key=time.__getitem__)
        node, path = ticks[-1], Counter[str]()
        for _ in weights:
            if (before := came_from[node]) < 0:
                break
            if stage := self._stage_of.get(int(self._thread[node])):
                path[stage.name] += round(time[node] - time[before])
            node = before
        return (time[ticks[-1]] - time[ticks[0]]) / max(len(ticks) - 1, 1), path

    def _stage_floor(self, stage: Stage, remaining: dict[int, Remaining]) -> float:
        active = {each.thread: each.active & stage.looping[each.thread] for each in stage.workers}
        left = share(
            sum(remaining[each].total(spans) for each, spans in active.items()),
            sum(s.total for s in active.values()),
        )
        return self._budget.each(stage, lambda worker: worker.active) * left

    def _resource_floor(self, resource: Resource, work: dict[int, Remaining]) -> float:
        def holding(worker: Worker) -> Intervals:
            return resource.held.get(worker.thread, Intervals()) & worker.active

        needed_ns = 0.0
        for stage in self._pipeline.stages:
            left = share(
                sum(work[each.thread].total(holding(each)) for each in stage.workers),
                sum(holding(each).total for each in stage.workers),
            )
            needed_ns += self._budget.each(stage, holding) * len(stage.workers) * left
        return needed_ns / (resource.capacity or np.inf)

    def _pace(self, change: Change, gpu: GpuSide) -> Pace:
        pipeline, cuts = self._pipeline, self._work_cuts(change, gpu)
        work = {thread: Remaining(cuts[thread]) for thread in {*cuts, *self._threads}}
        remaining = {
            thread: self._remaining(worker, change, cuts, work) for thread, worker in self._threads.items()
        }
        weight = [
            remaining[thread].of(np.append(points[:1], points[:-1]), points)
            for thread, points in self._points.items()
        ]
        played_ns, path = self._play(np.concatenate(weight), self._polls(remaining))
        floors = [
            (self._stage_floor(stage, remaining), PaceLimit(PaceLimitKind.STAGE, stage.name))
            for stage in pipeline.stages
        ]
        for resource in pipeline.resources:
            if resource.kind not in change.uncontended:
                # No more of it can have been used than there was.
                excess = max(
                    self._resource_floor(resource, defaultdict(lambda: Remaining(())))
                    / self._budget.period_ns,
                    1,
                )
                floors.append(
                    (self._resource_floor(resource, work) / excess, PaceLimit(_KINDS[resource.kind]))
                )
        floor_ns, binding = max(floors, key=lambda each: each[0])
        floor = Floor(floor_ns, binding)
        if change.uncontended and pipeline.is_one_way:
            played_ns = floor_ns  # the lock decided which worker took each item, and no longer would
        if floor_ns < shares.NEARLY_ALL * played_ns:
            binding = PaceLimit(PaceLimitKind.TURNS)
        return Pace(
            max(played_ns, floor_ns),
            binding,
            path if binding.kind == PaceLimitKind.TURNS else Counter(),
            floor,
        )

    def pace(self, change: Change, gpu: GpuSide) -> Pace:
        """One iteration's time. With no change it is the recorded one."""
        pipeline, period_ns, source = self._pipeline, self._budget.period_ns, self._pipeline.source
        found = (
            Pace(gpu.pace_ns, PaceLimit(PaceLimitKind.GPU), Counter())
            if change.is_supplied
            else self._pace(change, gpu)
        )
        is_clocked = source is not None and source.clock is not None
        # What the model lacks, such as the time to wake a thread, is taken to scale with the rest.
        scale = (
            1.0
            if change.is_supplied or (is_clocked and pipeline.is_source_paced)
            else share(period_ns, self._unchanged_ns)
        )
        paces = [Pace(max(found.ns * scale, change.least_pace_ns), found.binding, found.path)]
        paces.append(
            Pace(min(gpu.pace_ns, period_ns * max(gpu.ratio, 1)), PaceLimit(PaceLimitKind.GPU), Counter())
        )
        if source and source.clock:
            source_ns = period_ns if pipeline.is_source_paced else min(source.clock.period_ns, period_ns)
            paces.insert(0, Pace(source_ns, PaceLimit(PaceLimitKind.SOURCE, source.stage.name), Counter()))
        floors = [replace(found.floor, ns=found.floor.ns * scale)] if found.floor else []
        floors += [
            Floor(each.ns, each.binding) for each in paces if each.binding.kind == PaceLimitKind.SOURCE
        ]
        slowest = replace(
            max(paces, key=lambda each: each.ns), floor=max(floors, key=lambda each: each.ns, default=None)
        )
        if slowest.binding.kind == PaceLimitKind.TURNS and gpu.pace_ns >= shares.NEARLY_ALL * slowest.ns:
            return replace(slowest, binding=PaceLimit(PaceLimitKind.GPU), path=Counter())
        return slowest
