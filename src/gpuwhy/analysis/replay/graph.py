"""The dependency graph of some calls and their GPU work.

Each call and each piece of work has a start node and an end node. A node happens once all its edges
allow: at the latest of source time plus weight. Nodes outside the chosen part keep their recorded times.
"""

from enum import IntEnum
from functools import cached_property

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.gpu.blockers import Blockers
from gpuwhy.analysis.replay.lanes import Lanes
from gpuwhy.analysis.replay.player import Player
from gpuwhy.model.arrays import NEVER, Ints, factorize, groups, max_by, median, no_ints, pick
from gpuwhy.model.meaning import CallKind
from gpuwhy.model.units import US

# Used when the capture holds no example to measure.
DEFAULT_GAP_NS = 1 * US
DEFAULT_LATENCY_NS = 5 * US
HELD_BACK_NS = 10 * US  # work that starts this much later than its known causes allow has another cause


class Edge(IntEnum):
    HOST = 0  # host code, from one call's end to the next one's start
    CALL = 1  # a call's own time
    WAIT = 2  # from the end of the awaited work to the call's return
    LAUNCH = 3  # from a call's start to its work's start
    ORDER = 4  # stream order, an event, or work that visibly held this back
    RUN = 5
    PIN = 6  # work without a call starts no sooner than recorded, after the call before it or the window's start
    FOLLOW = 7  # thread order, where another thread decides the time


class Edges(Struct, frozen=True):
    source: Ints
    target: Ints
    weight: Ints
    kind: Ints
    row: Ints  # of the target's call or work


class Graph:
    def __init__(self, blockers: Blockers, lanes: Lanes, calls: Ints, work: Ints) -> None:
        self.activity, self.trace = blockers.activity, blockers.activity.trace
        self.blockers, self.lanes, self.calls, self.work = blockers, lanes, calls, work
        self._parts: list[tuple[Ints, Ints, Ints, int, Ints]] = []
        self._work_base = 1 + 2 * len(self.trace.calls)  # node 0 is the start of the window
        self._host_edges()
        self._call_edges()
        self._work_edges()
        source, target, weight = (np.concatenate([part[at] for part in self._parts]) for at in range(3))
        kind = np.concatenate([np.full(len(part[0]), part[3], np.int8) for part in self._parts])
        row = np.concatenate([part[4] for part in self._parts])
        self.nodes, local = factorize(np.concatenate([source, target]))
        self.recorded: Ints = self._time(self.nodes)
        source, target = local[: len(source)], local[len(source) :]
        order = _in_dependency_order(source, target, self.recorded)
        self.edges = Edges(source[order], target[order], weight[order], kind[order], row[order])
        self.play = Player(self.edges.source, self.edges.target, self.recorded).play

    def call_node(self, rows: Ints, end: int) -> Ints:
        return np.where(rows < 0, 0, 1 + 2 * rows.astype(np.int64) + end)

    def work_node(self, rows: Ints, end: int) -> Ints:
        return self._work_base + 2 * rows.astype(np.int64) + end

    @cached_property
    def call_ends(self) -> Ints:
        return np.searchsorted(self.nodes, self.call_node(self.calls, 1))

    @cached_property
    def work_ends(self) -> Ints:
        return np.searchsorted(self.nodes, self.work_node(self.work, 1))

    def _time(self, nodes: Ints) -> Ints:
        time = np.full(len(nodes), self.activity.window.start_ns, np.int64)
        for table, base, limit in (
            (self.trace.calls, 1, self._work_base),
            (self.trace.work, self._work_base, 2**62),
        ):
            mine = (nodes >= base) & (nodes < limit)
            row, is_end = np.divmod(nodes[mine] - base, 2)
            time[mine] = np.where(is_end, table.end[row], table.start[row])
        return time

    def _add(self, kind: Edge, source: Ints, target: Ints, row: Ints, weight: Ints | None = None) -> None:
        weight = self._time(target) - self._time(source) if weight is None else weight
        self._parts.append((source, target, weight, kind, row))

    def _host_edges(self) -> None:
        rows = self.calls
        previous, after = self.lanes.previous[rows], self.lanes.after[rows]
        source = self.call_node(np.where(after >= 0, after, previous), 1)
        gap = self._time(self.call_node(rows, 0)) - self._time(source)
        # Between two polls of a spin the thread is only waiting.
        spinning = self.blockers.since[rows] < self.trace.calls.start[rows]
        self._add(Edge.HOST, source, self.call_node(rows, 0), rows, np.where(spinning, 0, gap))
        joins = (after >= 0) & (previous >= 0)
        nothing = np.zeros(joins.sum(), np.int64)
        self._add(
            Edge.FOLLOW,
            self.call_node(previous[joins], 1),
            self.call_node(rows[joins], 0),
            rows[joins],
            nothing,
        )

    def _call_edges(self) -> None:
        calls, rows, blockers = self.trace.calls, self.calls, self.blockers
        blocker = blockers.of_call[rows]
        blocker = np.where(pick(self.activity.is_migration, blocker, True), -1, blocker)  # not in the graph
        # What a call does once its wait is over, it would do without one.
        tail = np.minimum(calls.end[rows] - pick(self.trace.work.end, blocker, NEVER), calls.duration[rows])
        is_last = ~np.isin(rows, self.lanes.previous[rows[blockers.since[rows] < calls.start[rows]]])
        tail = np.where(
            blockers.spinning[rows],
            np.where(is_last, calls.end[rows] - pick(self.trace.work.end, blocker), 0),
            tail,
        )
        self._own = np.clip(tail, 0, calls.duration[rows])
        self._own = np.where(
            blockers.queue_full[rows] & (blocker >= 0), np.minimum(self._own, HELD_BACK_NS), self._own
        )
        self._add(Edge.CALL, self.call_node(rows, 0), self.call_node(rows, 1), rows, self._own)
        waits = (blocker >= 0) & is_last
        self._add(
            Edge.WAIT,
            self.work_node(blocker[waits], 1),
            self.call_node(rows[waits], 1),
            rows[waits],
            tail[waits],
        )

    def _event_pairs(self) -> tuple[Ints, Ints]:
        """For each cudaStreamWaitEvent, the work that it awaits, and the position of the work that it holds."""
        calls, activity = self.trace.calls, self.activity
        rows = self.calls[
            (activity.kind[self.calls] == CallKind.WAIT_EVENT) & (calls.record[self.calls] >= 0)
        ]
        if not len(rows) or not len(self.work):
            return no_ints(), no_ints()
        record = calls.record[rows]
        source = self.blockers.last_in_stream(calls.stream[record], calls.start[record])
        held = np.full(len(rows), -1)
        of_stream = dict(groups(self.trace.work.stream[self.work]))
        for stream, at in groups(calls.stream[rows] + 1):
            if (members := of_stream.get(stream - 1)) is not None:
                issued = np.maximum.accumulate(activity.issued[self.work[members]])
                held[at] = pick(members, np.searchsorted(issued, calls.start[rows[at]], side="right"))
        valid = (source >= 0) & (held >= 0)
        valid &= (
            self.trace.work.end[source] <= self.trace.work.start[self.work[held]] + self.blockers.tolerance
        )
        return source[valid], held[valid]

    def _last_to_end(self, rows: Ints) -> Ints:
        """For each work, the last other work on its device that ended before it began."""
        found = np.full(len(rows), -1)
        for _, at in groups(self.activity.device[rows]):
            near = self.work[self.activity.device[self.work] == self.activity.device[rows[at[0]]]]
            near = near[np.argsort(self.trace.work.end[near], kind="stable")]
            found[at] = pick(
                near,
                np.searchsorted(self.trace.work.end[near], self.trace.work.start[rows[at]], side="right") - 1,
            )
        return np.where(self.trace.work.start[found] < self.trace.work.start[rows], found, -1)

    def _calls_before(self, unlinked: Ints) -> Ints:
        """For work whose launch was lost, the last call to begin before it on the thread that launched it, or -1."""
        calls, stand_in = self.trace.calls, self.blockers.losses.stand_in[unlinked]
        found = np.full(len(unlinked), -1)
        for thread, at in groups(pick(calls.thread, stand_in) + 1):
            own = self.calls[calls.thread[self.calls] == thread - 1]
            found[at] = pick(own, np.searchsorted(calls.start[own], self.trace.work.start[unlinked[at]]) - 1)
        return found

    def _work_edges(self) -> None:
        rows, work = self.work, self.trace.work
        self._add(Edge.RUN, self.work_node(rows, 0), self.work_node(rows, 1), rows)
        launcher, previous, start = (
            self.activity.launcher[rows],
            self.activity.previous_in_stream[rows],
            work.start[rows],
        )
        linked, ordered = np.flatnonzero(launcher >= 0), np.flatnonzero(previous >= 0)
        unlinked = rows[launcher < 0]
        self._add(
            Edge.PIN, self.call_node(self._calls_before(unlinked), 0), self.work_node(unlinked, 0), unlinked
        )

        own = self._own[np.searchsorted(self.calls, launcher[linked])]
        submitted = self.trace.calls.start[launcher[linked]] + own
        free = pick(work.end, previous[linked], NEVER)
        queued = submitted + HELD_BACK_NS < free
        gap = int(np.clip(median((start[linked] - free)[queued], DEFAULT_GAP_NS), 0, HELD_BACK_NS))
        latency = median((start[linked] - submitted)[free < submitted - own], DEFAULT_LATENCY_NS)
        event_source, event_held = self._event_pairs()
        source = np.concatenate(
            [
                self.call_node(launcher[linked], 0),
                self.work_node(np.append(previous[ordered], event_source), 1),
            ]
        )
        held = np.concatenate([linked, ordered, event_held])
        usual = np.append(
            np.maximum(own + min(latency, 10 * HELD_BACK_NS), 0), np.full(len(held) - len(linked), gap)
        )

        ready = max_by(held, self._time(source) + usual, len(rows))
        late = np.flatnonzero((start - ready > HELD_BACK_NS) & (launcher >= 0))
        other = self._last_to_end(rows[late])
        seen = (other >= 0) & (work.end[other] + gap > ready[late])
        source, held = np.append(source, self.work_node(other[seen], 1)), np.append(held, late[seen])
        usual = np.append(usual, np.full(seen.sum(), gap))

        # The cause that came last gets the delay that was recorded; the others get a usual one.
        allows, slack = self._time(source) + usual, start[held] - self._time(source)
        binding = (allows == max_by(held, allows, len(rows))[held]) & (launcher[held] >= 0)
        weight = np.where(binding, slack, np.minimum(usual, slack))
        for kind, part in ((Edge.LAUNCH, slice(len(linked))), (Edge.ORDER, slice(len(linked), None))):
            self._add(kind, source[part], self.work_node(rows[held[part]], 0), rows[held[part]], weight[part])

    def critical_edges(self, weight: Ints, time: Ints, last: int) -> Ints:
        """The chain of edges that decided when node `last` happened."""
        edges, decided_by = self.edges, np.full(len(time), -1)
        tight = np.flatnonzero(time[edges.source] + weight == time[edges.target])
        decided_by[edges.target[tight]] = tight
        deciding, sources, path = decided_by.tolist(), edges.source.tolist(), []
        while (edge := deciding[last]) >= 0:
            path.append(edge)
            last = sources[edge]
        return np.array(path[::-1], np.int64)


def _in_dependency_order(source: Ints, target: Ints, recorded: Ints) -> Ints:
    """An order of the edges by Kahn's algorithm. Times cannot give it, since clocks disagree.

    Contradictory records can make a cycle, whose earliest node then loses its remaining edges.
    """
    by_source = np.argsort(source, kind="stable")
    first = np.searchsorted(source[by_source], np.arange(len(recorded) + 1)).tolist()
    targets = target[by_source].tolist()
    waiting_for = np.bincount(target, minlength=len(recorded))
    done: list[int] = np.flatnonzero(waiting_for == 0).tolist()
    remaining, earliest = waiting_for.tolist(), iter(np.argsort(recorded, kind="stable").tolist())
    for node in done:  # the list grows as nodes become ready
        for following in targets[first[node] : first[node + 1]]:
            remaining[following] -= 1
            if not remaining[following]:
                done.append(following)
        if node == done[-1] and len(done) < len(remaining):
            done.append(next(each for each in earliest if remaining[each] > 0))
            remaining[done[-1]] = -1
    position = np.empty(len(recorded), np.int64)
    position[done] = np.arange(len(done))
    forward = np.flatnonzero(position[source] < position[target])
    return forward[np.argsort(position[target[forward]], kind="stable")]
