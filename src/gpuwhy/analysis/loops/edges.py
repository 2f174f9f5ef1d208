"""Where each iteration begins and ends. A marker may sit anywhere inside one."""

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.loops.marker import Marker
from gpuwhy.analysis.loops.passes import ALIKE
from gpuwhy.analysis.loops.sequence import Sequence
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model import shares
from gpuwhy.model.arrays import (
    FOREVER,
    NEVER,
    Ints,
    Mask,
    distinct,
    factorize,
    is_among,
    max_by,
    no_ints,
    pick,
    searchsorted,
    selector,
)
from gpuwhy.model.meaning import CallKind
from gpuwhy.model.pieces import Lead

SLACK = 8  # calls, beyond twice those that the last pass should still make


class Edges(Struct, frozen=True):
    start: Ints
    end: Ints  # of each iteration's ranges
    limit: int  # the last iteration's calls begin before this
    is_last_whole: bool
    lead: Lead | None


def _matching(left: Ints, right: Ints) -> int:
    """The length of the common prefix."""
    length = min(len(left), len(right))
    different = np.flatnonzero(left[:length] != right[:length])
    return int(different[0]) if len(different) else length


def _shared(start: Ints, floor: Ints, times: Ints, tokens: Ints, closes: Mask | None = None) -> int:
    """How many events precede both the first start and the second."""
    one, low_two, two = np.searchsorted(times, [start[0], floor[1], start[1]])
    shift = _matching(tokens[:one][::-1], tokens[low_two:two][::-1])
    while shift and closes is not None and closes[one - shift]:
        shift -= 1
    return shift


def _moved_back(start: Ints, floor: Ints, times: Ints, shift: int) -> Ints:
    """By so many events."""
    if not shift:
        return start
    at, low = searchsorted(times, start), searchsorted(times, floor)
    first = np.maximum(at - shift, low)
    return np.where(first < at, pick(times, first), start)


def _after_closing(start: Ints, floor: Ints, times: Ints, closes: Mask) -> Ints:
    """`start`, moved back to the call that follows the one which closes the pass before, if any does."""
    at, low = np.searchsorted(times, start), np.searchsorted(times, floor)
    closing = np.flatnonzero(closes)
    first = pick(closing, closing.searchsorted(at) - 1) + 1
    return np.where((first > low) & (first < at), pick(times, first), start)


def _ranks(tokens: Ints) -> Ints:
    """How many equal tokens come before each."""
    order, ranks = np.argsort(tokens, kind="stable"), np.empty(len(tokens), np.int64)
    ranks[order] = np.arange(len(tokens)) - np.searchsorted(tokens[order], tokens[order])
    return ranks


class _Lane:
    """One loop. The calls around its first and last markers tell the edges."""

    def __init__(self, sequence: Sequence, marker: Marker, rows: Ints) -> None:
        self.sequence, self.marker, self.rows = sequence, marker, rows
        activity = sequence.activity
        self.calls = activity.calls
        kind = activity.kind[rows]
        self.regular = rows[selector(kind != CallKind.POLL)]
        self.telling = rows[selector(~is_among(kind, (CallKind.POLL, CallKind.OTHER, CallKind.INIT)))]
        self.regular_times, self.telling_times = (
            self.calls.start[self.regular],
            self.calls.start[self.telling],
        )

    def starts(self, range_starts: Ints, range_families: Ints) -> tuple[Ints, Lead | None]:
        marker, token, lead = self.marker, self.sequence.token, self.marker.lead
        if len(marker.start) < 2:
            return marker.start, lead
        floor = np.append(NEVER, np.maximum(marker.end[:-1], marker.start[:-1] + 1))
        times, closes = self.telling_times, self.sequence.closes(self.telling)
        # In a later piece, what precedes the first marker depends on where the piece was cut.
        if self.sequence.activity.is_later and not lead:
            start = _after_closing(marker.start, floor, times, closes)
        else:
            ranges = lead.ranges if lead else _shared(marker.start, floor, range_starts, range_families)
            start = _moved_back(marker.start, floor, range_starts, ranges)
            lead = lead or Lead(ranges, _shared(start, floor, times, token[self.telling], closes))
            start = _moved_back(start, floor, times, lead.calls)
        floor = np.maximum(floor, pick(times, np.searchsorted(times, start) - 1, NEVER) + 1)
        shift = _shared(start, floor, self.regular_times, token[self.regular])
        return _moved_back(start, floor, self.regular_times, shift), lead

    def _last_launch(self, since: Ints, until: Ints, limit: int) -> tuple[int, int, bool]:
        """Just after the last launch of the pass before the last, and of the last; and whether that is whole.

        The last pass may launch each kernel as often as any of the recent ones did from `since` to `until`.
        """
        rows = self.telling.compress(self.sequence.activity.launches_kernel[self.telling])
        times, tokens = self.calls.start[rows], factorize(self.sequence.token[rows])[1]
        low, high, last = (
            np.searchsorted(times, since),
            np.searchsorted(times, until),
            np.searchsorted(times, limit),
        )
        if high[-1] <= low[-1]:
            return int(since[-1]), limit, True
        counts = [
            np.bincount(tokens[a:b], minlength=tokens.max() + 1) for a, b in zip(low, high, strict=True)
        ]
        following = tokens[last : last + 2 * (high - low).max() + SLACK]
        is_due = _ranks(following) < np.max(counts, axis=0)[following]
        lead = np.cumsum(np.where(is_due, 1, -1))
        if not len(lead) or lead.max() <= 0:
            return int(since[-1]), limit, False
        end = len(lead) - int(lead[::-1].argmax())
        is_whole = is_due[:end].sum() + 1 >= ALIKE * ((high - low).min() + 1)  # each has its marker too
        return int(times[high[-1] - 1]) + 1, int(times[last + end - 1]) + 1, bool(is_whole)

    def limit(self, start: Ints) -> tuple[int, bool]:
        marker = self.marker
        limit = max(int(marker.end[-1]), int(marker.start[-1]) + 1)
        if len(start) < 2:
            return limit, True
        recent = np.arange(len(start) - 1)[min(1, len(start) - 2) :][
            -shares.MANY :
        ]  # the first may also set up
        since = np.maximum(marker.end, marker.start + 1)[recent]
        before, limit, whole = self._last_launch(since, start[recent + 1], limit)
        token = self.sequence.token
        for rows, times in ((self.telling, self.telling_times), (self.regular, self.regular_times)):
            low, high, last = np.searchsorted(times, [before, start[-1], limit])
            if matched := _matching(token[rows[low:high]], token[rows[last:]]):
                before, limit = int(times[low + matched - 1]) + 1, int(times[last + matched - 1]) + 1
        return limit, whole or marker.ranges is not None


def _beside(nesting: Nesting, marker: Marker) -> Ints:
    """The ranges of the marker's kind that share its parents, on the thread of its first."""
    if marker.ranges is None:
        return no_ints()
    part, kind = nesting.ranges_of_thread[int(marker.thread[0])], nesting.ranges.kind
    alike = np.isin(nesting.parent[part], distinct(nesting.parent[marker.ranges]))
    return (
        np.flatnonzero(alike & ~nesting.ranges.unclosed[part] & (kind[part] == kind[marker.ranges[0]]))
        + part.start
    )


def _range_ends(nesting: Nesting, beside: Ints, marker: Marker, start: Ints) -> Ints:
    """When the ranges of each iteration end. The last has those that repeat the one before it."""
    ranges, family = nesting.ranges, nesting.families[1]
    owner = searchsorted(start, ranges.start[beside], side="right") - 1
    last = beside[owner == len(start) - 1]
    last = last[: _matching(family[last], family[beside[(owner == len(start) - 2) & (owner >= 0)]])]
    inner = (owner >= 0) & (owner < len(start) - 1)
    ends = np.maximum(max_by(owner[inner], ranges.end[beside[inner]], len(start)), marker.end)
    ends[-1] = ranges.end[last].max(initial=ends[-1])
    return ends


def edges(nesting: Nesting, sequence: Sequence, marker: Marker, rows: Ints, since: int) -> Edges:
    """Of passes that follow each other on one lane. `rows` are the calls that they may hold, from `since` on."""
    lane, beside, ranges = _Lane(sequence, marker, rows), _beside(nesting, marker), nesting.ranges
    beside = beside[(ranges.start[beside] >= since) & ~sequence.taken.holds(ranges.start[beside])]
    start, lead = lane.starts(ranges.start[beside], nesting.families[1][beside])
    ends = _range_ends(nesting, beside, marker, start)
    limit, whole = lane.limit(start)
    if marker.ranges is not None:
        # A range around the last two passes is around the loop.
        around = int(nesting.parent[marker.ranges[-1]])
        while around >= 0 and ranges.start[around] > marker.start[max(len(start) - 2, 0)]:
            around = int(nesting.parent[around])
        ceiling = ranges.end[around] if around >= 0 else FOREVER
        limit = int(min(max(limit, ends[-1]), ceiling))
    return Edges(start, ends, limit, whole, lead)
