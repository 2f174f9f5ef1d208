"""What might mark a loop: each likely family of ranges, and calls that recur."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from gpuwhy.analysis.loops.marker import HINTS, Marker
from gpuwhy.analysis.loops.sequence import Sequence
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model.arrays import Ints, distinct, pick, sum_by
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.pieces import Sign
from gpuwhy.model.units import clipped

MAX_CANDIDATES = 24
MAX_STRIDE = 8


def usable_ranges(nesting: Nesting, sequence: Sequence, any_kind: bool = False) -> Ints:
    ranges = nesting.ranges
    return np.flatnonzero(
        nesting.nests & ~ranges.unclosed & sequence.threads[ranges.thread] & (ranges.by_user | any_kind)
    )


def _longest_first(nesting: Nesting, usable: Ints) -> tuple[list[int], Ints]:
    names, family = nesting.families
    totals = sum_by(family[usable], nesting.ranges.duration[usable], len(names))
    counts = np.bincount(family[usable], minlength=len(names))
    return [each for each in np.argsort(-totals, kind="stable").tolist() if counts[each]], counts


def _of_families(nesting: Nesting, usable: Ints, wanted: Iterable[int]) -> Iterator[Marker]:
    """A range inside another of its family is left out."""
    ranges, (names, family) = nesting.ranges, nesting.families
    own = np.where(pick(family, nesting.parent) == family, -1, family)[usable]
    for chosen in wanted:
        rows = usable[own == chosen]
        if not len(rows):
            continue
        if ranges.thread[rows[0]] != ranges.thread[rows[-1]]:
            rows = rows[np.argsort(ranges.start[rows], kind="stable")]
        known = nesting.trace.meaning.ranges[nesting.trace.names[ranges.name[rows[0]]]]
        spans = ranges.start[rows], ranges.end[rows], ranges.thread[rows]
        yield Marker(
            names[chosen], *spans, rows, known.roles, known.noun, sign=Sign(names[chosen], is_range=True)
        )


def named_marker(nesting: Nesting, sequence: Sequence, wanted: str, may_lack: bool) -> Marker | None:
    usable, names = usable_ranges(nesting, sequence, any_kind=True), nesting.families[0]
    longest, _ = _longest_first(nesting, usable)
    chosen = [each for each in longest if names[each] == wanted] or [e for e in longest if wanted in names[e]]
    found = next(_of_families(nesting, usable, chosen), None)
    if found is None and not may_lack:
        choices = ", ".join(repr(clipped(names[each])) for each in longest[:12]) or "none"
        raise GpuwhyError(f"No range is called {wanted!r}. The longest ranges are: {choices}.")
    return found


def range_markers(nesting: Nesting, usable: Ints) -> list[Marker]:
    """The longest first, but those whose names suggest an iteration before the others."""
    ranges, family = nesting.ranges, nesting.families[1]
    longest, counts = _longest_first(nesting, usable)
    suggestive = usable[ranges.roles[usable] & sum(HINTS) > 0]
    is_hinted = np.bincount(family[suggestive], minlength=len(counts)) > 0
    hinted = [each for each in longest if is_hinted[each]]
    repeated = [each for each in longest if counts[each] > 2]
    chosen = dict.fromkeys(hinted[:MAX_CANDIDATES] + repeated[:MAX_CANDIDATES])
    return list(_of_families(nesting, usable, chosen)) if chosen else []


def _alternates(sequence: Sequence, marker: Marker) -> bool:
    """A call that occurs several times in each pass is followed by different things in turn."""
    lane = sequence.lane()
    contents = np.diff(lane.strict[np.searchsorted(lane.start, marker.start)])
    return bool(np.count_nonzero(np.diff(contents)) * MAX_STRIDE >= len(contents))


def _of_token(sequence: Sequence, tokens: Ints, token: int) -> Marker:
    trace, is_own = sequence.activity.trace, tokens == token
    rows = sequence.rows[is_own]
    return Marker(
        trace.meaning.label(trace.names[token]),
        trace.calls.start[rows],
        trace.calls.end[rows],
        trace.calls.thread[rows],
        is_shared=not sequence.weight[is_own].any(),
        closes=bool(sequence.closes(rows[:1]).any()),
        sign=Sign(trace.names[token], is_range=False),
    )


def _every(marker: Marker, stride: int) -> Marker:
    return replace(
        marker.take(slice(None, None, stride)), sign=marker.sign and marker.sign._replace(stride=stride)
    )


def signed_markers(nesting: Nesting, sequence: Sequence, usable: Ints, sign: Sign) -> list[Marker]:
    """The marker with this sign, if the capture has it."""
    names = nesting.families[0] if sign.is_range else nesting.trace.names
    if sign.name not in names:
        return []
    if sign.is_range:
        return list(_of_families(nesting, usable, [names.index(sign.name)]))
    marker = _every(_of_token(sequence, sequence.token[sequence.rows], names.index(sign.name)), sign.stride)
    return [marker] if len(marker.start) > 2 else []


def pattern_markers(sequence: Sequence, count: int | None) -> Iterator[Marker]:
    """A marker for the first call to occur each number of times, and for every kth of the rarest."""
    tokens = sequence.token[sequence.rows]
    occurrences = np.bincount(tokens)
    first = np.full(len(occurrences), len(tokens))
    np.minimum.at(first, tokens, np.arange(len(tokens)))
    launched = np.bincount(tokens, sequence.weight, len(occurrences))
    # Calls that occur equally often are likely parts of one loop. The heaviest groups are tried.
    heavy = np.bincount(occurrences, launched) + 1e-9 / (1 + np.arange(occurrences.max(initial=0) + 1))
    sizes = sorted(
        (size for size in distinct(occurrences).tolist() if size > 2), key=lambda size: -heavy[size]
    )
    sizes = sorted({*sizes[:MAX_CANDIDATES], *sorted(sizes)[: MAX_CANDIDATES // 3]})
    for rank, size in enumerate(sizes):
        alike = np.flatnonzero(occurrences == size)
        for token in dict.fromkeys([alike[first[alike].argmin()], alike[launched[alike].argmax()]]):
            marker = _of_token(sequence, tokens, token)
            if count is None:
                yield marker
                for stride in (
                    range(2, min(MAX_STRIDE, size // 3) + 1)
                    if rank < 2 and _alternates(sequence, marker)
                    else ()
                ):
                    yield _every(marker, stride)
            elif size % count == 0:
                yield _every(marker, size // count)
