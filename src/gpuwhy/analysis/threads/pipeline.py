"""The stages that an item passes through, and what sets their pace: one of them, or their source."""

from collections import Counter
from functools import cached_property

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.threads import clock
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.analysis.threads.resources import Resource, resources
from gpuwhy.analysis.threads.stages import Stage, find_stages
from gpuwhy.analysis.threads.stalls import ThreadStates
from gpuwhy.analysis.threads.workers import OUTSIDE, Links, Worker, Workers
from gpuwhy.model import shares
from gpuwhy.model.arrays import Ints, groups
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import Role, WaitReason
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Content

KEEPS_UP = 0.93  # a stage that is active for less of its time than this can follow its source
AS_ACTIVE = 0.85  # of the most active stage's time
MIN_HANDED = 0.25  # items for each pass. Results that come in a bunch end only one wait
MAX_HOPS = 8


class Source(Struct, frozen=True, eq=False):
    """What feeds the first stage from outside."""

    stage: Stage
    waits: dict[int, Intervals]
    reason: WaitReason
    clock: clock.Clock | None  # without one, it may be a camera or just a slow read


def _launchers(nesting: Nesting, loop: Iterations | None) -> dict[int, Ints]:
    """The threads that feed the GPU in its main loop, with the edges of their passes."""
    if loop is None or not nesting.activity.launches_kernel.any():
        return {}
    return {
        nesting.works_for.get(thread, thread): np.sort(loop.host_start[rows])
        for thread, rows in groups(loop.marker.thread)
        if len(rows) > 1
    }


def _commonest_reason(workers: list[Worker], waits: dict[int, Intervals]) -> WaitReason:
    totals = Counter(
        {
            reason: sum((each.stalls.spans(reason) & waits[each.thread]).total for each in workers)
            for reason in OUTSIDE
        }
    )
    return totals.most_common(1)[0][0]


class Pipeline:
    """It has no stages where the capture does not show what threads wait for."""

    def __init__(self, nesting: Nesting, states: ThreadStates, loop: Iterations | None) -> None:
        self.states, self.trace = states, nesting.trace
        self.launchers = _launchers(nesting, loop)
        self.stages: list[Stage] = []
        self.relays: list[Worker] = []
        self.links, self._everyone, self.source = Links(), list[Worker](), None
        has_waits = self.trace.holds(Content.THREAD_STATES) or self.trace.ranges.waits_for.any()
        if has_waits and (self.launchers or not self.trace.holds(Content.GPU_WORK)):
            workers = Workers(nesting, states, loop.steady if loop and self.launchers else None)
            self.stages, self.relays = find_stages(workers, self.launchers)
            members = [each.thread for each in self.workers + self.relays]
            self.links = workers.links.take(
                np.isin(workers.links.thread, members) & np.isin(workers.links.source, members)
            )
            self._everyone = list(workers.by_thread.values())
            self.stages.sort(key=self._place_in_flow)
            self.source = self._clocked_source() or self._blocked_source()

    @property
    def workers(self) -> list[Worker]:
        return [worker for stage in self.stages for worker in stage.workers]

    def _place_in_flow(self, stage: Stage) -> tuple[bool, int]:
        """Each stage finishes its last item after the one before it does, but a camera's reader goes on."""
        return self._is_handed_items(stage), max(int(edges[-1]) if len(edges) else 0 for edges in stage.edges)

    def _is_handed_items(self, stage: Stage) -> bool:
        handoffs = self.trace.handoffs
        items = np.count_nonzero(self.states.matches.is_item & np.isin(handoffs.thread, stage.threads))
        return bool(items > MIN_HANDED * stage.passes)

    def _receives_items(self, stage: Stage) -> bool:
        return self._is_handed_items(stage) if len(self.trace.handoffs) else stage is not self.stages[0]

    @property
    def is_one_way(self) -> bool:
        """Whether hand-offs show that its first stage waits for no results."""
        return len(self.trace.handoffs) > 0 and not self._is_handed_items(self.stages[0])

    def _outside(self, stage: Stage) -> dict[int, Intervals]:
        return {each.thread: each.stalls.spans(*OUTSIDE) & stage.own[each.thread] for each in stage.workers}

    def _for_input(self, thread: int, outside: Intervals) -> Intervals:
        """Of a thread's waits, those that fetch its input: by a function's name, or else the longest of each pass."""
        ranges, rows = self.trace.ranges, self.states.rows("ranges", thread)
        rows = rows[ranges.roles[rows] & Role.LOADS_INPUT > 0]
        named = outside & Intervals.of(ranges.start[rows], ranges.end[rows])
        return named if len(named) else outside

    def _clocked_source(self) -> Source | None:
        """Its waits are taken out of the stage's own time, since they shrink as the stage's work grows."""
        for position, stage in enumerate(self.stages):
            (worker, *others), edges = stage.workers, stage.edges[0]
            if others or len(edges) < clock.BLOCK:
                continue
            looping = stage.looping[worker.thread]
            waits, found = worker.for_camera & looping, None
            if waits.total >= shares.NOTABLE * looping.total:
                return Source(stage, {worker.thread: waits}, WaitReason.CAMERA, clock.of_camera(edges))
            is_free = (worker.for_others & looping).total <= shares.NOTABLE * looping.total
            waits = self._for_input(worker.thread, self._outside(stage)[worker.thread])
            if is_free and not self._receives_items(stage) and waits.total >= shares.NOTABLE * looping.total:
                found = clock.detect(edges)
            if found:
                self.stages[position] = stage = replace(stage, workers=[replace(worker, for_camera=waits)])
                by_thread = {worker.thread: waits}
                return Source(stage, by_thread, _commonest_reason([worker], by_thread), found)
        return None

    def _blocked_source(self) -> Source | None:
        stage = self.slowest
        if stage is None or len(self.stages) < 2 or self._receives_items(stage) or len(stage.workers) > 1:
            return None
        waits = self._outside(stage)
        if sum(each.total for each in waits.values()) < shares.MOST * stage.active_ns:
            return None
        return Source(stage, waits, _commonest_reason(stage.workers, waits), None)

    @property
    def slowest(self) -> Stage | None:
        """Every stage handles every item, so their total times compare.

        A lock can keep several from ever waiting for a neighbour. Then it is the one with the most work of its own.
        """
        most_ns = max((stage.active_ns for stage in self.stages), default=0)
        busiest = [stage for stage in self.stages if stage.active_ns >= AS_ACTIVE * most_ns]
        return max(busiest, key=lambda stage: stage.own_ns, default=None)

    @staticmethod
    def load(stage: Stage) -> float:
        """The share of its time in which a stage was not waiting for a neighbour or a source."""
        return (
            stage.active_ns * len(stage.workers) / max(sum(each.total for each in stage.looping.values()), 1)
        )

    @cached_property
    def is_source_paced(self) -> bool:
        source = self.source
        return source is not None and (
            source.clock is None or all(self.load(each) < KEEPS_UP for each in self.stages)
        )

    @property
    def pace_setter(self) -> Stage | None:
        return self.source.stage if self.source and self.is_source_paced else self.slowest

    @property
    def is_concurrent(self) -> bool:
        """Whether anything but a single thread's own order decides the time."""
        return len(self.workers) > 1 or self.source is not None

    def runs(self, loop: Iterations) -> bool:
        """Whether the loop's iterations are passes of its threads."""
        return bool(np.isin(loop.marker.thread, [each.thread for each in self.workers]).mean() > 0.5)

    def launches(self, stage: Stage) -> bool:
        return any(thread in self.launchers for thread in stage.threads)

    @property
    def is_paced_elsewhere(self) -> bool:
        """Whether something other than the threads that feed the GPU sets the pace."""
        slowest = self.slowest
        return self.is_source_paced or (slowest is not None and not self.launches(slowest))

    @cached_property
    def resources(self) -> list[Resource]:
        return resources(self.states, self._everyone)

    def awaited_by(self, stage: Stage) -> Stage | None:
        """The other stage that it waits for the longest, through any relays."""
        threads, passed = stage.threads, set(stage.threads)
        for _ in range(MAX_HOPS):
            links = self.links.take(
                np.isin(self.links.thread, threads) & ~np.isin(self.links.source, list(passed))
            )
            if not links.waited_ns.any():
                break
            threads = [int(np.bincount(links.source, links.waited_ns).argmax())]
            passed.update(threads)
            if found := next((each for each in self.stages if threads[0] in each.threads), None):
                return found
        is_blind = any(each.waits_blindly for each in stage.workers) and stage is not self.pace_setter
        return self.pace_setter if is_blind else None
