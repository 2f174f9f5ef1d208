"""Group the threads that work on the same items into stages, and name each for what it does."""

import string
from collections import Counter, defaultdict
from functools import cached_property

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.threads import passes, profile
from gpuwhy.analysis.threads.stalls import ThreadStates
from gpuwhy.analysis.threads.workers import Worker, Workers
from gpuwhy.model import shares
from gpuwhy.model.arrays import Ints, distinct, factorize, sum_by
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import Role, WaitReason

_NO_NAME = Role.LOOP | Role.LIBRARY_CODE | Role.PROFILER_STEP | Role.ENGINE
MOST = 0.6  # of a stage's own time, that the function which names it holds


class Stage(Struct, frozen=True, eq=False, dict=True):
    """One thread, or a pool of them."""

    name: str
    workers: list[Worker]
    edges: list[Ints]  # of each worker's passes

    @property
    def threads(self) -> list[int]:
        return [each.thread for each in self.workers]

    @property
    def passes(self) -> int:
        return sum(max(len(each) - 1, 0) for each in self.edges)

    @cached_property
    def looping(self) -> dict[int, Intervals]:
        """For each thread, from its first pass to its last, or its whole life if it has none."""
        return {
            worker.thread: Intervals.span(int(edges[0]), int(edges[-1])) if len(edges) else worker.life
            for worker, edges in zip(self.workers, self.edges, strict=True)
        }

    @cached_property
    def own(self) -> dict[int, Intervals]:
        return {each.thread: each.own & self.looping[each.thread] for each in self.workers}

    @cached_property
    def own_ns(self) -> float:
        """For one worker."""
        return sum(each.total for each in self.own.values()) / len(self.workers)

    @cached_property
    def active_ns(self) -> float:
        """For one worker: its own time, and its waits for locks and cores."""
        return sum((each.active & self.looping[each.thread]).total for each in self.workers) / len(
            self.workers
        )


def _by_ranges(states: ThreadStates, own: dict[int, Intervals]) -> tuple[str | None, bool]:
    """The innermost function that holds most of the time, or else the one that holds the most. And which it is."""
    trace = states.trace
    ranges, rows, inside = trace.ranges, [], []
    for thread, spans in own.items():
        mine = states.rows("ranges", thread)
        # A stage that only collects what other workers have loaded is not named for loading.
        collects = (ranges.roles[mine] & Role.LOADS_IN_WORKERS).any()
        unfit = _NO_NAME | Role.LOADS_INPUT if collects else _NO_NAME
        usable = (ranges.roles[mine] & unfit == 0) & (ranges.library[mine] < 0)
        rows.append(mine := mine[usable & (ranges.waits_for[mine] == WaitReason.NONE)])
        inside.append(spans.covered(ranges.start[mine], ranges.end[mine]))
    chosen = np.concatenate(rows)
    families, family = factorize(ranges.family[chosen])
    totals = sum_by(family, np.concatenate(inside), len(families))
    if not totals.any():
        return None, False
    own_ns, repeats = sum(each.total for each in own.values()), np.bincount(family) >= shares.FEW
    if (totals[repeats] >= shares.THIRD * own_ns).any():  # that says more than the thread's entry point
        totals[~repeats] = 0
    holding = np.flatnonzero(totals >= MOST * own_ns)
    whole = sum_by(family, ranges.duration[chosen], len(families))
    best = holding[whole[holding].argmin()] if len(holding) else totals.argmax()
    name = trace.names[ranges.name[chosen[family == best][0]]]
    return trace.meaning.ranges[name].function, len(holding) > 0


def _by_lines(states: ThreadStates, own: dict[int, Intervals]) -> str | None:
    stacks, inside = Counter[tuple[str, ...]](), Counter[str]()
    for frames, ns in profile.time_by_stack(states, own).items():
        functions = tuple(each.file if each.function == "<module>" else each.function for each in frames)
        stacks[functions] += ns
        inside.update(dict.fromkeys(functions, ns))
    commonest = max(stacks, key=stacks.__getitem__, default=())
    return next((name for name in commonest if inside[name] >= MOST * stacks.total()), None)


def _name(states: ThreadStates, workers: list[Worker], own: dict[int, Intervals]) -> str:
    thread = states.trace.threads[workers[0].thread]
    (by_ranges, holds_most), by_lines = _by_ranges(states, own), _by_lines(states, own)
    # A script's own loop has no function around it, so a range there may hold little of the time.
    is_flat = by_lines is not None and any(by_lines == each.path for each in states.trace.files)
    name = by_lines if is_flat and not holds_most else by_ranges or by_lines
    if name is None and len({states.trace.threads[each.thread].process for each in workers}) > 1:
        return "worker processes"
    if name is None and thread.runs_on is not None:
        return thread.name  # a task's id means nothing to its author
    return name or (f"thread {thread.tid} ({thread.name})" if thread.name else f"thread {thread.tid}")


def _likeness(states: ThreadStates, worker: Worker) -> object:
    """Threads that repeat the same functions, or else have the same name, are one pool."""
    trace, thread = states.trace, states.trace.threads[worker.thread]
    rows = states.rows("ranges", worker.thread)
    rows = rows[(trace.ranges.roles[rows] & Role.LOOP == 0) & trace.ranges.by_user[rows]]
    if repeated := frozenset(np.flatnonzero(np.bincount(trace.ranges.family[rows]) >= shares.FEW).tolist()):
        return repeated
    stacks = distinct(trace.lines.name[states.rows("lines", worker.thread)]).tolist()
    if entries := frozenset(frames[-1].function for each in stacks if (frames := trace.meaning.frames[each])):
        return entries
    calls = frozenset(distinct(trace.calls.name[states.rows("calls", worker.thread)]).tolist())
    if thread.tid == trace.processes[thread.process].pid:
        return thread.name, calls, "the first of its process"
    return thread.name.rstrip(string.digits) or worker.thread, calls


def _connected(workers: Workers, anchor: int) -> set[int]:
    """A thread is a stage only if items pass through it, and so only waits during the loop join it to others."""
    links, neighbours = workers.links_in_loop, defaultdict(set)
    for (thread, source), count in Counter(
        zip(links.thread.tolist(), links.source.tolist(), strict=True)
    ).items():
        if count >= shares.FEW:
            neighbours[thread].add(source)
            neighbours[source].add(thread)
    # Where waits are known only from samples, every thread that repeats functions may be a neighbour.
    if any(each.waits_blindly for each in workers.by_thread.values()):
        neighbours[anchor] |= {
            thread
            for thread, each in workers.by_thread.items()
            if each.has_own_code and len(passes.edges(workers.states, thread))
        }
    found, pending = {anchor}, [anchor]
    while pending:
        pending += (new := neighbours[pending.pop()] - found)
        found |= new
    return found & workers.by_thread.keys()


def _anchor(workers: Workers, event_loops: set[int]) -> list[int]:
    """Without GPU work: the thread that waits on others the most often, or else the one that runs the longest."""
    coded = [
        each for each in workers.by_thread.values() if each.has_own_code and each.thread not in event_loops
    ]
    linked = np.bincount(workers.links.thread, minlength=len(workers.states.trace.threads))
    looping = [each for each in coded if len(passes.edges(workers.states, each.thread))]
    best = max(
        looping or coded,
        key=lambda each: (linked[each.thread] >= shares.FEW, each.on_cpu.total),
        default=None,
    )
    return [best.thread] if best else []


def _edges_in_life(states: ThreadStates, worker: Worker) -> Ints:
    edges = passes.edges(states, worker.thread)
    return edges[(edges >= worker.life.start[0]) & (edges <= worker.life.end[0])]


def find_stages(workers: Workers, launchers: dict[int, Ints]) -> tuple[list[Stage], list[Worker]]:
    """The stages, and the relays between them. `launchers` has the edges of the passes that feed the GPU."""
    states, threads = workers.states, workers.states.trace.threads
    hosts = {(each.process, each.runs_on) for each in threads if each.runs_on is not None}
    event_loops = {at for at in workers.by_thread if (threads[at].process, threads[at].tid) in hosts}
    anchors = [each for each in launchers if each in workers.by_thread] or _anchor(workers, event_loops)
    members = {each for anchor in anchors for each in _connected(workers, anchor)}
    alike: dict[object, list[Worker]] = defaultdict(list)
    for worker in workers.by_thread.values():
        if not worker.is_relay and worker.thread not in event_loops - launchers.keys():
            is_lane = len(launchers) > 1 and worker.thread in launchers  # they all run the main loop
            alike["the loop" if is_lane else _likeness(states, worker)].append(worker)
    stages, awaited = [], np.bincount(workers.links_in_loop.source, minlength=len(threads)) >= shares.FEW
    for pool in alike.values():
        # A thread that runs none of the program's code, and holds up no other, is a driver's or a library's.
        matters = any(each.has_own_code or awaited[each.thread] for each in pool)
        if matters and members & {each.thread for each in pool}:
            edges = [
                launchers[each.thread] if each.thread in launchers else _edges_in_life(states, each)
                for each in pool
            ]
            stages.append(Stage(_name(states, pool, Stage("", pool, edges).own), pool, edges))
    return stages, [workers.by_thread[each] for each in sorted(members) if workers.by_thread[each].is_relay]
