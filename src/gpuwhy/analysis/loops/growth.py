"""Grow a marker into whole iterations."""

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.gpu.partition import MIN_LEAD_IN_NS
from gpuwhy.analysis.latency.detection import is_server
from gpuwhy.analysis.loops.classes import Classes, Division, classify
from gpuwhy.analysis.loops.edges import edges
from gpuwhy.analysis.loops.interruptions import resumptions
from gpuwhy.analysis.loops.iterations import Iterations, warmup
from gpuwhy.analysis.loops.marker import Marker
from gpuwhy.analysis.loops.sequence import Sequence
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.model import shares
from gpuwhy.model.arrays import FOREVER, NEVER, Ints, Mask, max_by, median, no_ints, pick, searchsorted
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import CallKind, Role, StepKind
from gpuwhy.model.pieces import Lead
from gpuwhy.model.records import replace
from gpuwhy.model.trace import RequestPart, Trace
from gpuwhy.model.units import MS

MIN_IDLE_NS = 20 * MS  # scheduling a batch takes less
IDLE_FACTOR = 10  # times the usual gap between two steps


class _Spans(Struct, frozen=True):
    start: Ints
    end: Ints
    of_call: Ints
    is_whole: Mask
    stint: Ints  # which stretch between breaks each is in
    lead: Lead | None  # of the first

    def count(self, calls: Ints) -> Ints:
        """How many of the calls each holds."""
        return np.bincount(self.of_call[calls] + 1, minlength=len(self.start) + 1)[1:]


def _spans(nesting: Nesting, sequence: Sequence, marker: Marker, resumed: Ints) -> _Spans:
    calls, size, lanes = nesting.activity.calls, len(marker.start), marker.lanes()
    start, end = marker.start.copy(), marker.end.copy()
    of_call, is_whole = np.full(len(calls), -1, np.int32), np.ones(size, np.bool_)
    lead = None
    times, since, taken = calls.start[sequence.all], int(NEVER), sequence.taken
    for part in lanes if len(lanes) > 1 else np.split(lanes[0], resumed):
        own = marker.take(part)
        if len(lanes) > 1:
            rows, since = sequence.all[calls.thread[sequence.all] == own.thread[0]], int(NEVER)
        else:
            # Its passes do not reach across another loop.
            before, after = np.searchsorted(taken.end, own.start[[0, -1]])
            since = max(since, int(taken.end[before - 1])) if before else since
            until = min(
                pick(marker.start, part[-1:] + 1, FOREVER)[0],
                pick(taken.start, np.array([after]), FOREVER)[0],
            )
            rows = sequence.all[slice(*np.searchsorted(times, [since, until]))]
        found = edges(nesting, sequence, own, rows, since)
        lead = lead or found.lead
        start[part], end[part], is_whole[part[-1]], since = (
            found.start,
            found.end,
            found.is_last_whole,
            found.limit,
        )
        begun = calls.start[rows]
        inside = slice(begun.searchsorted(found.limit))
        of_call[rows[inside]] = pick(part, searchsorted(found.start, begun[inside], side="right") - 1)
    return _Spans(
        start, end, of_call, is_whole, np.searchsorted(resumed, np.arange(size), side="right"), lead
    )


def _kept(sequence: Sequence, spans: _Spans) -> _Spans:
    """A pass that launches nothing is a part of the next that does."""
    size, activity = len(spans.start), sequence.activity
    submits = activity.last_work[sequence.rows] >= 0 if len(activity.work) else sequence.launches
    works, launches = (spans.count(sequence.rows.compress(each)) > 0 for each in (submits, sequence.launches))
    if not launches.any():
        return spans
    works[np.flatnonzero(launches)[-1] + 1 :] = False  # a loop can end by finding no more data
    works[: launches.argmax()] = False
    if not works.any():  # the launches' work was not recorded
        return spans
    kept = np.flatnonzero(works & spans.is_whole) if (works & spans.is_whole).any() else np.flatnonzero(works)
    joins = pick(kept, np.searchsorted(kept, np.arange(size)))
    joins[(pick(spans.stint, joins) != spans.stint) | (np.arange(size) < kept[0])] = -1
    start = -max_by(joins, -spans.start, size + 1)[:-1]
    is_kept = np.bincount(kept, minlength=size) > 0
    return _Spans(
        np.where(is_kept, start, spans.start),
        spans.end,
        pick(joins.astype(np.int32), spans.of_call),
        is_kept,
        spans.stint,
        spans.lead,
    )


def _last_end(end: Ints, work_done: Ints) -> int:
    """A last range can go on long after its work, as when a profiler stops inside it."""
    if len(end) < 3 or work_done.min() == NEVER:
        return int(end[-1])
    tails = np.maximum(end - work_done, 0)
    if tails[-1] <= tails[1:-1].max() + shares.NOTABLE * median(np.diff(np.maximum(end, work_done)[:-1])):
        return int(end[-1])
    return int(work_done[-1] + median(tails[1:-1]))


def _first_begin(sequence: Sequence, of_call: Ints, start: int) -> int:
    """The first iteration does not begin while its work is queued behind earlier work."""
    activity = sequence.activity
    own = np.flatnonzero(pick(of_call, activity.launcher) == 0)
    if not len(own):
        return start
    first = own[activity.work.start[own].argmin()]
    begun = int(activity.work.start[first])
    return begun if begun - activity.calls.end[activity.launcher[first]] >= MIN_LEAD_IN_NS else start


def _after_idling(marker: Marker, classes: Classes | None, done: Ints, start: Ints, trace: Trace) -> Ints:
    """A long gap without a request, or before a prefill with nothing to decode, is a wait for requests."""
    gaps = start - done
    if is_server(trace):
        wholes = trace.requests.take(trace.requests.part == RequestPart.WHOLE)
        unasked_ns = gaps - Intervals.of(wholes.start, wholes.end).covered(done, np.maximum(start, done))
        return np.flatnonzero(unasked_ns >= MS) + 1
    if Role.REQUEST in marker.roles:
        return np.flatnonzero(gaps >= MS) + 1
    if not classes or classes.division != Division.SERVING or StepKind.PREFILL not in classes.names:
        return no_ints()
    is_new = classes.of_pass[1:] == classes.names.index(StepKind.PREFILL)
    return np.flatnonzero(is_new & (gaps >= max(MIN_IDLE_NS, IDLE_FACTOR * median(gaps[~is_new])))) + 1


def _holds_launches(sequence: Sequence, marker: Marker) -> bool:
    inside, spanned = sequence.inside(marker)
    return marker.is_named or 2 * inside >= spanned


def _name(sequence: Sequence, marker: Marker, of_call: Ints) -> str:
    activity, trace = sequence.activity, sequence.activity.trace
    if marker.ranges is not None and _holds_launches(sequence, marker):
        return marker.name
    own = np.flatnonzero(activity.is_kernel & (pick(of_call, activity.launcher) >= 0))
    if not len(own):
        return marker.name
    return trace.meaning.label(
        trace.names[np.bincount(trace.work.name[own], trace.work.duration[own]).argmax()]
    )


def _ends_in_stub(sequence: Sequence, spans: _Spans) -> bool:
    counts = spans.count(sequence.rows.compress(sequence.launches))
    return len(counts) > shares.FEW and bool(counts[-1] < shares.LARGE * counts[:-1].min())


def _as_beginnings(sequence: Sequence, marker: Marker) -> Marker:
    """A marker that little follows the last time ends its passes. The first of them may be unlike the rest."""
    lane, calls = sequence.lane(), sequence.activity.calls
    at = lane.launches[np.searchsorted(lane.start, marker.start)]
    tail, least = len(lane.launched) - at[-1], np.diff(at).min()
    if len(sequence.taken) or tail >= shares.LARGE * least or at[0] < shares.HALF * least:
        return marker
    rows = sequence.rows[lane.launched[np.append(0, at[:-1] + tail)]]
    return replace(
        marker,
        start=calls.start[rows],
        end=calls.end[rows],
        thread=calls.thread[rows],
        ranges=None,
        lead=None,
    )


def grown(nesting: Nesting, sequence: Sequence, marker: Marker, is_counted: bool = False) -> Iterations:
    """With `is_counted`, the user gave the number of passes, and each of them stays."""
    activity, size, is_one_lane = sequence.activity, len(marker.start), len(marker.lanes()) == 1
    spans = _spans(nesting, sequence, marker, no_ints() if is_counted else resumptions(marker, sequence))
    lead = spans.lead
    if is_one_lane and not marker.is_named and _ends_in_stub(sequence, spans):
        marker = _as_beginnings(sequence, marker)
        spans = _spans(nesting, sequence, marker, no_ints() if is_counted else resumptions(marker, sequence))
    spans = spans if is_counted else _kept(sequence, spans)
    # A watchdog thread's polls say nothing about when an iteration ended.
    ending = np.where(activity.kind == CallKind.POLL, -1, spans.of_call)
    end = np.maximum(spans.end, max_by(ending, activity.calls.end, size + 1)[:-1])
    work_done = max_by(pick(spans.of_call, activity.launcher), activity.work.end, size + 1)[:-1]
    kept = np.flatnonzero(spans.is_whole | is_counted)
    if not is_one_lane:
        kept = kept[np.argsort(np.maximum(end, work_done)[kept], kind="stable")]
    position = np.full(size + 1, -1, np.int32)
    position[kept] = np.arange(len(kept))
    marker, start, end, work_done = marker.take(kept), spans.start[kept], end[kept], work_done[kept]
    of_call, start[0] = position.take(spans.of_call), start.min()
    if is_one_lane and (last_end := _last_end(end, work_done)) < end[-1]:
        end[-1] = last_end
        of_call[(of_call == len(kept) - 1) & (activity.calls.start >= last_end)] = -1
    done = np.maximum.accumulate(np.maximum(end, work_done))
    keeps_up = int((done - end).max()) * 20 <= (done[-1] - start[0]) * min(1, 10 / len(kept))
    if is_one_lane and marker.ranges is not None and keeps_up:
        done = np.maximum.accumulate(end)  # the program's own ranges give the pace
    begin = np.append(min(_first_begin(sequence, of_call, int(start[0])), done[0]), done[:-1])
    classes = classify(nesting, marker, of_call, done - begin)
    after_idling = _after_idling(marker, classes, done[:-1], start[1:], activity.trace)
    resumed = np.union1d(np.flatnonzero(np.diff(spans.stint[kept])) + 1, after_idling)
    begin[resumed] = np.maximum(start[resumed], begin[resumed])
    duration = done - begin
    # Where the CPU pauses between iterations, the first lacks its pause and cannot stand for the others.
    pause = median(np.delete(np.maximum(start[1:] - end[:-1], 0), resumed - 1))
    first_is_whole = is_one_lane and marker.ranges is not None and pause * 20 <= median(duration)
    leading = warmup(
        classes.evened(duration) if classes else duration, first_is_whole or Role.SERVING_STEP in marker.roles
    )
    return Iterations(
        replace(marker, lead=lead),
        start,
        end,
        begin,
        done,
        of_call.take(activity.outer),
        leading,
        sequence.threads,
        _name(sequence, marker, of_call),
        classes,
        after_idling,
    )
