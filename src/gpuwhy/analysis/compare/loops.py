"""Which loop of one run is which loop of the other."""

from collections import Counter
from functools import cached_property
from itertools import product

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.loops.noise import ratio_margin
from gpuwhy.analysis.loops.statistics import classes
from gpuwhy.model import shares
from gpuwhy.model.arrays import Ints, pick
from gpuwhy.model.report import PassClass
from gpuwhy.model.units import share


class Loop(Struct, frozen=True, eq=False, dict=True):
    number: int
    iterations: Iterations
    name: str  # less its file and line, which an edit changes
    launches: Counter[str]  # of each kernel
    matters: bool

    @cached_property
    def classes(self) -> dict[str, PassClass]:
        """Those that do different jobs. A change of pace is a change of speed."""
        return {each.name: each for each in classes(self.iterations)} if self.iterations.classes else {}

    @property
    def mean_ns(self) -> int:
        return round(float(self.iterations.steady_ns.mean()))


def described(activity: Activity, loops: list[Iterations]) -> list[Loop]:
    trace, found = activity.trace, []
    for number, loop in enumerate(loops, 1):
        counts = np.bincount(
            trace.work.name[activity.is_kernel & (pick(loop.of_call, activity.launcher) >= 0)]
        )
        launches = Counter[str]()
        for name in np.flatnonzero(counts).tolist():
            launches[trace.meaning.kernels[trace.names[name]].placeless] += int(counts[name])
        known = trace.meaning.ranges.get(loop.marker.name)
        matters = share(loop.held_ns, sum(each.held_ns for each in loops)) >= shares.NOTABLE
        found.append(Loop(number, loop, known.placeless if known else loop.marker.name, launches, matters))
    return found


def _likeness(before: Loop, after: Loop) -> float:
    """By names alone, since times are what may have changed. It is 2 for loops that nothing tells apart."""
    kernels = [set(each.launches) for each in (before, after)]
    is_named_alike = before.name == after.name
    if not any(kernels):
        return 2.0 * is_named_alike
    return len(kernels[0] & kernels[1]) / len(kernels[0] | kernels[1]) + is_named_alike


Pair = tuple[Loop | None, Loop | None]


def paired(before: list[Loop], after: list[Loop], mains: Pair) -> list[Pair]:
    """The most alike first, and equals in their order. A loop that matters and has no match is paired with None."""
    likeness = {pair: _likeness(*pair) for pair in product(before, after)}
    pairs: list[Pair] = []
    taken: set[Loop | None] = set()
    for pair in sorted(likeness, key=lambda pair: -likeness[pair]):
        if likeness[pair] >= shares.LARGE and taken.isdisjoint(pair):
            pairs.append(pair)
            taken.update(pair)
    if all(mains) and taken.isdisjoint(mains):  # the change rewrote it
        pairs.append(mains)
        taken.update(mains)
    for loop in (*before, *after):
        if loop not in taken and (loop.matters or loop in mains):
            # A pause can split a loop in two in one run, and not in the other.
            twins = [pair for pair in likeness if loop in pair and likeness[pair] == 2]
            pairs.append(twins[0] if twins else (loop, None) if loop in before else (None, loop))
    return pairs


def mixes_differ(before: Loop, after: Loop) -> bool:
    """Whether they have classes of passes in common, but in other proportions."""
    first, second = (
        {name: round(each.count / len(loop.iterations.steady_ns), 2) for name, each in loop.classes.items()}
        for loop in (before, after)
    )
    return bool(first.keys() & second.keys()) and first != second


def means_ns(before: Loop, after: Loop) -> list[int]:
    """Where the mixes differ, the classes that both have are weighted as before."""
    if not mixes_differ(before, after):
        return [before.mean_ns or 1, after.mean_ns or 1]
    counts = {name: each.count for name, each in before.classes.items() if name in after.classes}
    return [
        round(
            sum(count * loop.classes[name].mean_ns for name, count in counts.items()) / sum(counts.values())
        )
        or 1
        for loop in (before, after)
    ]


def _order_of_classes(loop: Iterations) -> Ints | None:
    return loop.classes.of_pass[loop.warmup :] if loop.classes else None


def mean_margin(before: Loop, after: Loop) -> float | None:
    """The noise in the ratio of those means, as a share of it. That passes differ by their class is no noise."""
    first, second = before.iterations, after.iterations
    orders = _order_of_classes(first), _order_of_classes(second)
    if orders[0] is None or orders[1] is None or np.array_equal(orders[0], orders[1]):
        return ratio_margin(first.steady_ns, second.steady_ns)
    return ratio_margin(first.evened_ns, second.evened_ns)
