"""Where the time of each of some requests or iterations went, and how the slow ones differ from the usual."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.latency.thread_activity import Nature, ThreadAction, ThreadActivity
from gpuwhy.analysis.ledger.kinds import BLOCKED
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.threads import profile
from gpuwhy.model import shares
from gpuwhy.model.arrays import Floats, Ints, groups, sum_by
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.ledger import EntryKind
from gpuwhy.model.meaning import Frame

MAX_SLOW = 1000
MAX_USUAL = 200
_WORDS = {
    Nature.COLLECTION: (EntryKind.HOST, "garbage collection"),
    Nature.COMPILATION: (EntryKind.COMPILE, "compilation"),
    Nature.GPU: (EntryKind.KERNEL, "waiting for the GPU's work"),
    Nature.LOCK: (EntryKind.WAIT, "waiting for a lock"),
    Nature.GIL: (EntryKind.WAIT, "waiting for the GIL"),
    Nature.CORE: (EntryKind.WAIT, "waiting for a free core"),
    Nature.QUEUE: (EntryKind.WAIT, "queueing behind other requests"),
    Nature.AWAIT: (EntryKind.WAIT, "awaiting, in library code"),
    Nature.OTHER: (EntryKind.UNKNOWN, "library code, or code without ranges"),
}


class Stretch(NamedTuple):
    """An item waited for what a thread did then: its own work, or that of another item ahead of it."""

    item: int
    thread: int
    spans: Intervals
    is_behind: bool = False
    factor: float = 1  # the item lost this many times the spans, as in the backlog that they left


class Cost(Struct, eq=False):
    doing: ThreadAction
    of_item: Ints
    behind_ns: int = 0  # that items spent behind another one's
    blocked_ns: int = 0
    spans: dict[int, Intervals] = {}  # by thread

    @property
    def is_blocked(self) -> bool:
        return 2 * self.blocked_ns > sum(each.total for each in self.spans.values())


class Named(Struct, frozen=True, eq=False):
    """A cost, with some of its time."""

    cost: Cost
    kind: EntryKind
    name: str
    line: Frame | None
    around: str  # the range that it lies in, which gives its place where samples give no line
    total_ns: int


class Account:
    def __init__(self, thread_activity: ThreadActivity, count: int, stretches: list[Stretch]) -> None:
        self._doings, self._count = thread_activity, count
        self.costs: dict[ThreadAction, Cost] = {}
        by_thread = defaultdict(list)
        for each in stretches:
            if len(each.spans):
                by_thread[each.thread].append(each)
        for thread, own in by_thread.items():
            self._add_thread(thread, own)

    def cost(self, doing: ThreadAction) -> Cost:
        if doing not in self.costs:
            self.costs[doing] = Cost(doing, np.zeros(self._count, np.int64))
        return self.costs[doing]

    def _add_thread(self, thread: int, stretches: list[Stretch]) -> None:
        sizes = [len(each.spans) for each in stretches]
        item = np.repeat([each.item for each in stretches], sizes)
        is_behind = np.repeat([each.is_behind for each in stretches], sizes)
        factor = np.repeat([each.factor for each in stretches], sizes)
        start = np.concatenate([each.spans.start for each in stretches])
        end = np.concatenate([each.spans.end for each in stretches])
        blocked = self._doings.states.stalls(thread).spans(*BLOCKED)
        for doing, spans in self._doings.divide(thread, Intervals.of(start, end)).items():
            cost, ns = self.cost(doing), (spans.covered(start, end) * factor).astype(np.int64)
            cost.of_item += sum_by(item, ns, self._count)
            cost.behind_ns += int(ns[is_behind].sum())
            cost.blocked_ns += (spans & blocked).total
            cost.spans[thread] = spans

    def _around(self, cost: Cost) -> str:
        """The function in which its longest stretch lies."""
        if not cost.spans or cost.doing.nature == Nature.OTHER:
            return ""
        ranges = self._doings.trace.ranges
        thread = max(cost.spans, key=lambda each: cost.spans[each].lengths.max())
        spans = cost.spans[thread]
        middle = (spans.start + spans.end)[spans.lengths.argmax()] // 2
        rows = self._doings.functions(thread)
        found = rows[(ranges.start[rows] <= middle) & (ranges.end[rows] > middle)].tolist()
        return self._doings.trace.names[ranges.name[found[-1]]] if found else ""

    def _named(self, cost: Cost, total_ns: int) -> Named:
        doing, trace = cost.doing, self._doings.trace
        line, around = doing.line, self._around(cost)
        if line is None and doing.nature not in (Nature.OTHER, Nature.COLLECTION):
            largest = sorted(cost.spans.items(), key=lambda each: -each[1].total)[: shares.PLENTY]
            sampled = profile.slowest_line(self._doings.states, dict(largest))
            line = sampled[0] if sampled else None
        function = trace.meaning.ranges[around].function if around else None
        if doing.function and line and line.function != (function or "").rpartition(".")[2]:
            line = None  # a sample from just before or after
        if doing.nature == Nature.CODE:
            kind = EntryKind.WAIT if cost.is_blocked else EntryKind.HOST
            name = doing.line.function if doing.line else function or doing.function
        elif doing.nature == Nature.AWAIT and doing.line:
            kind, name = EntryKind.WAIT, f"an await in {doing.line.function}"
        else:
            kind, name = _WORDS[doing.nature]
        return Named(cost, kind, name, line, around, total_ns)

    def weighted(self, weights: Floats, least_ns: float) -> list[Named]:
        """Each cost's sum over the items, the largest first."""
        totals = [(round(float(each.of_item @ weights)), each) for each in self.costs.values()]
        ranked = sorted((each for each in totals if each[0] > least_ns), key=lambda each: -each[0])
        return [self._named(cost, ns) for ns, cost in ranked[: shares.MANY]]

    def excess(self, slow: Ints, usual: Ints, extra_ns: float) -> list[Named]:
        """What the slow items spend beyond as many usual ones. `extra_ns` is that in all."""
        weights = np.zeros(self._count)
        weights[usual], weights[slow] = -len(slow) / max(len(usual), 1), 1
        return self.weighted(weights, shares.NOISE * extra_ns)


def spread(rows: Ints, most: int) -> Ints:
    """Some of the rows, evenly spaced."""
    return rows[((np.arange(most) + 0.5) * len(rows) / most).astype(np.int64)] if len(rows) > most else rows


def of_spikes(thread_activity: ThreadActivity, loop: Iterations, spikes: Ints) -> list[Named]:
    """What the loop's threads did in these iterations, and not in the usual one."""
    steady = np.arange(loop.warmup, len(loop))
    by_time = steady[np.argsort(loop.duration[steady], kind="stable")]
    usual = spread(np.setdiff1d(by_time[len(steady) // 4 : 3 * len(steady) // 4 + 1], spikes), MAX_USUAL)
    chosen = np.concatenate([spikes[:MAX_SLOW], usual])
    stretches = [
        Stretch(item, thread, Intervals.span(int(loop.begin[chosen[item]]), int(loop.done[chosen[item]])))
        for thread, items in groups(loop.marker.thread[chosen])
        for item in items.tolist()
    ]
    slow_count = len(chosen) - len(usual)
    extra_ns = loop.duration[chosen[:slow_count]].sum() - slow_count * loop.duration[usual].mean()
    account = Account(thread_activity, len(chosen), stretches)
    return account.excess(np.arange(slow_count), np.arange(slow_count, len(chosen)), float(extra_ns))
