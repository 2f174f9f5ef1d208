"""Where one marker's passes turn into another loop, and where other work interrupts them."""

from itertools import pairwise

import numpy as np

from gpuwhy.analysis.loops.marker import Marker
from gpuwhy.analysis.loops.pace import OTHER_PACE
from gpuwhy.analysis.loops.passes import Passes
from gpuwhy.analysis.loops.sequence import Sequence
from gpuwhy.model import shares
from gpuwhy.model.arrays import Ints, Mask, median, no_ints
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import ALLOCS

PAUSE_FACTOR = 10
# A pass that has this many times the usual launches or calls holds something else.
FOREIGN_LAUNCHES = 8
FOREIGN_CALLS = 50
MAX_BREAKS = 200


def _lasts(kinds: Ints, before: int, after: int) -> bool:
    """Whether the kind at `before` gives way for good to that at `after`."""
    early, late = kinds[: before + 1], kinds[after:]
    return bool(max((early == kinds[after]).mean(), (late == kinds[before]).mean()) <= shares.NOTABLE)


def loops_of(marker: Marker, sequence: Sequence) -> list[Marker]:
    """Passes that change for good are another loop: after a pause, or if no range names them, at another pace."""
    if len(marker.lanes()) > 1 or not sequence.has_launches or len(marker.start) <= 2 * shares.SEVERAL:
        return [marker]
    passes, lengths = Passes(sequence.lane(), marker), np.diff(marker.start)
    activity = sequence.activity
    allocations = activity.calls.start[sequence.all.compress(activity.of_kind(ALLOCS)[sequence.all])]
    jobs = np.diff(passes.lane.jobs[passes.launch_edges])
    kinds = np.diff(passes.lane.sized[passes.edges]) + np.diff(
        np.searchsorted(allocations, marker.start), append=len(allocations)
    )
    edges = np.flatnonzero(np.diff(kinds[:-1], prepend=-1, append=-1))
    is_long = np.diff(edges) >= shares.SEVERAL
    runs = list(zip(edges[:-1][is_long].tolist(), edges[1:][is_long].tolist(), strict=True))
    changes = [(a, b) for a, b in pairwise(runs) if kinds[a[0]] != kinds[b[0]]]
    cuts = []
    for (low, high), (begun, ended) in changes if len(changes) <= shares.SEVERAL else ():
        slower, faster = sorted((median(lengths[low:high]), median(lengths[begun:ended])), reverse=True)
        longest = high - 1 + int(lengths[high - 1 : begun].argmax())
        pauses = lengths[longest] >= PAUSE_FACTOR * slower and _lasts(kinds, high - 1, begun)
        differs = slower >= OTHER_PACE * faster or passes.is_own[low] != passes.is_own[begun]
        if pauses or (marker.ranges is None and differs and _lasts(jobs, high - 1, begun)):
            cuts.append(longest + 1)
    return [marker.take(slice(low, high)) for low, high in pairwise([0, *cuts, len(marker.start)])]


def _foreign(marker: Marker, sequence: Sequence) -> Mask:
    """Passes with far more calls than the usual one, or an unmarked one that pauses as long as the rest take."""
    lane = sequence.lane()
    edges = np.searchsorted(lane.start, marker.start)
    launches, calls = np.diff(lane.launches[edges]), np.diff(edges)
    usual_launches, usual_calls = max(median(launches), 1), max(median(calls), 1)
    if marker.ranges is not None:  # what is inside a range is its own
        low, high = np.searchsorted(lane.start, [marker.end[:-1], marker.start[1:]])
        launches, calls = 2 * (lane.launches[high] - lane.launches[low]), high - low
    found = (launches >= FOREIGN_LAUNCHES * usual_launches) | (calls >= FOREIGN_CALLS * usual_calls)
    if marker.ranges is None:
        busy = Intervals.union(sequence.activity.busy.values())
        lengths = np.diff(marker.start)
        found |= lengths - busy.covered(marker.start[:-1], marker.start[1:]) > len(lengths) * median(lengths)
    found[: shares.FEW] = False
    return found & (found.sum() <= min(shares.LARGE * len(found), MAX_BREAKS))


def resumptions(marker: Marker, sequence: Sequence) -> Ints:
    """The passes that follow other work, such as the evaluation between two epochs."""
    if len(marker.lanes()) > 1 or len(marker.start) < 2:
        return no_ints()
    interrupted = sequence.taken.covered(marker.start[:-1], marker.start[1:]) > 0
    if sequence.has_launches:
        interrupted |= _foreign(marker, sequence)
    return np.flatnonzero(interrupted) + 1
