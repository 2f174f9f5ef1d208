"""Account for how often each call was made: in every iteration, outside them, or by a library."""

from collections import defaultdict

import numpy as np

from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model.arrays import Ints, Mask, frequencies, pick, selector
from gpuwhy.model.explanations import CallSpread
from gpuwhy.model.meaning import DOES_WORK
from gpuwhy.model.pieces import CallUse, Repeats
from gpuwhy.model.report import CallCount


def _pairs(first: Ints, second: Ints) -> tuple[Ints, Ints, Ints]:
    """The distinct pairs of non-negative values, and how often each occurs."""
    width = int(second.max(initial=0)) + 1
    keys, counts = frequencies(first * np.int64(width) + second)
    return keys // width, keys % width, counts


def uses(nesting: Nesting, loop: Iterations | None, chosen: Mask | slice = slice(None)) -> list[CallUse]:
    """Those that are `elsewhere` are by threads that do not feed the loop's GPU."""
    trace, rows = nesting.trace, chosen if isinstance(chosen, slice) else selector(chosen)
    name, library = trace.calls.name[rows], pick(trace.ranges.library, nesting.library_around_call[rows])
    elsewhere = name.compress(~nesting.activity.on_threads(loop.threads)[rows]) if loop else name[:0]
    counts, others = (np.bincount(each, minlength=len(trace.names)) for each in (name, elsewhere))
    by_library: dict[int, dict[str, int]] = defaultdict(dict)
    own = selector(library >= 0)
    for each, inside, count in np.transpose(_pairs(name[own], library[own])).tolist():
        by_library[each][trace.meaning.libraries[inside]] = count
    return [
        CallUse(
            text,
            int(counts[each]),
            int(others[each]),
            by_library[each],
            trace.meaning.calls[text] in DOES_WORK,
        )
        for each in np.flatnonzero(counts).tolist()
        for text in [trace.names[each]]
    ]


def repeats(nesting: Nesting, of_call: Ints) -> Repeats:
    trace, inside, found = nesting.trace, selector(of_call >= 0), Repeats()
    name, _, made = _pairs(trace.calls.name[inside], of_call[inside])
    for each, times, iterations in np.transpose(_pairs(name, made)).tolist():
        found.setdefault(trace.names[each], {})[times] = iterations
    return found


def call_counts(
    used: list[CallUse], repeated: Repeats, iterations: int
) -> list[tuple[CallCount, CallSpread]]:
    """The most frequent first. Explanations are left to `render`."""
    found = []
    for use in sorted(used, key=lambda each: (-each.calls, each.name)):
        spread = repeated.get(use.name) or {0: 0}
        usual = min(spread, key=lambda times: (-spread[times], times))
        inside, present = sum(times * count for times, count in spread.items()), sum(spread.values())
        count = CallCount(
            name=use.name,
            count=use.calls,
            per_iteration=usual if 2 * present > iterations else 0,
            in_iterations=inside,
            outside=use.calls - inside - use.elsewhere,
            elsewhere=use.elsewhere,
            in_library=sum(use.by_library.values()),
            libraries=sorted(use.by_library),
            explanation="",
            at_most_per_iteration=None,
            does_work=use.does_work,
        )
        found.append((count, CallSpread(iterations, present, min(spread), max(spread), spread[usual])))
    return found
