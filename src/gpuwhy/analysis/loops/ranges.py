"""The families of ranges that might mark a loop."""

from collections.abc import Iterable, Iterator

import numpy as np

from gpuwhy.analysis.loops.marker import HINTS, Marker
from gpuwhy.analysis.loops.sequence import Sequence
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model.arrays import Ints, pick, sum_by
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.pieces import MarkerSignature
from gpuwhy.model.units import clipped

MAX_CANDIDATES = 24


def usable_ranges(nesting: Nesting, sequence: Sequence, any_kind: bool = False) -> Ints:
    ranges = nesting.ranges
    return np.flatnonzero(
        nesting.nests & ~ranges.unclosed & sequence.threads.take(ranges.thread) & (ranges.by_user | any_kind)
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
        rows = usable.compress(own == chosen)
        if not len(rows):
            continue
        if ranges.thread[rows[0]] != ranges.thread[rows[-1]]:
            rows = rows[np.argsort(ranges.start[rows], kind="stable")]
        known = nesting.trace.meaning.ranges[nesting.trace.names[ranges.name[rows[0]]]]
        spans = ranges.start[rows], ranges.end[rows], ranges.thread[rows]
        yield Marker(
            names[chosen],
            *spans,
            rows,
            known.roles,
            known.noun,
            sign=MarkerSignature(names[chosen], is_range=True),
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


def signed_range(nesting: Nesting, usable: Ints, sign: MarkerSignature) -> Marker | None:
    names = nesting.families[0]
    return next(_of_families(nesting, usable, [names.index(sign.name)] if sign.name in names else []), None)
