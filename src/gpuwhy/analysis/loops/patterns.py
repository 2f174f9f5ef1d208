"""The launches that might mark a loop: those that recur, alone or in the same company."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpuwhy.analysis.loops.marker import Marker
from gpuwhy.analysis.loops.sequence import Sequence, scrambled
from gpuwhy.model.arrays import Floats, Ints, factorize, group_order
from gpuwhy.model.pieces import MarkerSignature

MAX_PATTERNS = 16  # for each context


class Context(NamedTuple):
    """A way to tell one launch from another. A kernel that each pass launches twice differs in one of these."""

    by_size: bool = False
    before: int = 0  # calls
    after: int = 0


CONTEXTS = (
    Context(),
    Context(by_size=True),
    *(context for calls in (1, 3, 7) for context in (Context(before=calls), Context(after=calls))),
)


def _symbols(sequence: Sequence, context: Context) -> Ints:
    """For each launch. Its company is of its own thread, since threads interleave by chance."""
    if not (context.before or context.after):
        return (sequence.sized if context.by_size else sequence.named).compress(sequence.launches)
    # Whether a library also clears memory depends on the size of the problem, as its kernel does.
    telling = np.flatnonzero(sequence.launches | sequence.meets)
    order = telling[group_order(sequence.thread[telling])]
    padded = np.pad(sequence.job[order], (context.before, context.after))
    ordered, symbols = np.zeros(len(order), np.int64), np.zeros(len(sequence.rows), np.int64)
    for offset in range(context.before + context.after + 1):
        ordered = ordered * 1_000_003 + padded[offset : offset + len(order)]
    symbols[order] = ordered
    return scrambled(symbols[sequence.launches])


def _with_first(sequence: Sequence, launches: Ints) -> Ints:
    """The first pass follows other calls than the rest do, and so its launch lacks their company."""
    named = sequence.named[sequence.lane().launched[: launches[0] + 1]]
    earlier = np.flatnonzero(named[:-1] == named[-1])
    if len(launches) < 2 or not len(earlier):
        return launches
    length = launches[1] - launches[0]
    first = earlier[np.abs(launches[0] - length - earlier).argmin()]
    return np.append(first, launches) if length <= 2 * (launches[0] - first) <= 4 * length else launches


def _marker(sequence: Sequence, launches: Ints, context: int, symbol: int, stride: int = 1) -> Marker:
    if CONTEXTS[context].before and stride == 1:
        launches = _with_first(sequence, launches)
    trace, rows = sequence.activity.trace, sequence.rows[sequence.lane().launched[launches[::stride]]]
    name, calls = trace.names[sequence.token[rows[0]]], trace.calls
    return Marker(
        trace.meaning.label(name),
        calls.start[rows],
        calls.end[rows],
        calls.thread[rows],
        sign=MarkerSignature(name, False, context, symbol, stride),
    )


def _evenness(sequence: Sequence, symbols: Ints) -> Floats:
    """For every symbol at once, a rough score: the launches and the time in passes as long as the one before."""
    lane, order = sequence.lane(), group_order(symbols)
    ordered, evenness = symbols[order], np.zeros(symbols.max() + 1)
    is_pair = ordered[2:] == ordered[:-2]
    for sums in (np.arange(len(symbols) + 1), lane.cost_ns[np.append(lane.launched, -1)]):
        lengths = np.diff(sums[order])
        even = np.minimum(lengths[1:], lengths[:-1]) * is_pair
        evenness += np.bincount(ordered[2:], even, len(evenness)) / max(sums[-1], 1)
    return evenness


def pattern_markers(sequence: Sequence, context: int, count: int | None) -> Iterator[Marker]:
    """The most even first. With `count`, only those that can be cut into so many passes.

    Launches that occur equally often are likely parts of one loop, so only the first of them and the most even
    are tried.
    """
    distinct, symbols = factorize(_symbols(sequence, CONTEXTS[context]))
    if not len(symbols):
        return
    sizes, evenness = np.bincount(symbols), _evenness(sequence, symbols)
    first = np.full(len(sizes), len(symbols))
    np.minimum.at(first, symbols, np.arange(len(symbols)))
    fitting = np.flatnonzero((sizes > 1) & (sizes % (count or 1) == 0))
    ranked = fitting[np.lexsort((first[fitting], -evenness[fitting]))]
    for size in list(dict.fromkeys(sizes[ranked].tolist()))[:MAX_PATTERNS]:
        alike = ranked[sizes[ranked] == size]
        for symbol in dict.fromkeys((alike[first[alike].argmin()], alike[0])):
            stride = size // count if count else 1
            yield _marker(sequence, np.flatnonzero(symbols == symbol), context, int(distinct[symbol]), stride)


def signed_pattern(sequence: Sequence, sign: MarkerSignature) -> Marker | None:
    launches = np.flatnonzero(_symbols(sequence, CONTEXTS[sign.context]) == sign.symbol)
    return _marker(sequence, launches, sign.context, sign.symbol, sign.stride) if len(launches) else None
