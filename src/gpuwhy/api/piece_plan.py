"""Look at a little of a long capture, to learn how to read all its pieces alike."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from gpuwhy.analysis.health import clocks
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.api.loading import Loaded
from gpuwhy.frameworks.interpret import interpreted
from gpuwhy.model import shares
from gpuwhy.model.arrays import median
from gpuwhy.model.pieces import Lead, MarkerSignature
from gpuwhy.model.records import replace

if TYPE_CHECKING:
    from gpuwhy.readers.plumbing.pieces import Pieces

MARGIN_ITERATIONS = 3
FIRST_LOOK = 0.125  # of the first piece, which mostly holds the first passes
# Loads the stretch from a start to an end by itself, for a device and the loop that it likely has.
LoadStretch = Callable[[int, int, int | None, MarkerSignature | None], Loaded]


class Plan(NamedTuple):
    """What the middle of the capture says about how to read its pieces."""

    device: int | None
    likely: MarkerSignature | None
    lead: Lead | None
    iteration_ns: int
    is_wide: bool = False

    @property
    def margin_ns(self) -> int:
        return MARGIN_ITERATIONS * self.iteration_ns


def clock_offset_ns(pieces: "Pieces") -> int:
    """Work can lie far from its calls. A little of it suggests an offset, by which a whole piece can then be read."""
    times = pieces.some_work
    if not (times and (possible := clocks.possible_offset_ns(pieces.around(*times).trace))):
        return 0
    moved, start = pieces.corrected(possible), times[0] - possible
    half = moved.piece_events / 2
    trace = interpreted(moved.around(moved.later(start, -half), moved.later(start, half)).trace)
    return clocks.offset_ns(replace(trace, work=trace.work.shifted(possible)))


def _middle_piece(pieces: "Pieces") -> tuple[int, int]:
    at = (len(pieces.edges) - 1) // 2
    return pieces.edges[at], pieces.edges[at + 1]


def first_plan(pieces: "Pieces", load: LoadStretch, device: int | None) -> Plan:
    """By the middle piece, if that shows a named loop or many passes. Otherwise by three pieces."""
    loaded = load(*_middle_piece(pieces), device, None)
    if (loop := loaded.run.loop) and (loop.marker.is_named or len(loop) >= shares.MANY):
        return _plan_by(loaded, pieces, load, device)
    del loaded, loop
    return wide_plan(pieces, load, device)


def wide_plan(pieces: "Pieces", load: LoadStretch, device: int | None) -> Plan:
    """By the middle piece and its neighbours, which can show an iteration that is as long as a piece."""
    start = pieces.later(_middle_piece(pieces)[0], -pieces.piece_events)
    plan = _plan_by(load(start, pieces.reach(start), device, None), pieces, load, device)
    return plan._replace(is_wide=True)


def _plan_by(loaded: Loaded, pieces: "Pieces", load: LoadStretch, device: int | None) -> Plan:
    run = loaded.run
    if device is None:
        is_of_job = loaded.job is not None and run.device is not None
        device = run.trace.devices[run.device or 0].id if is_of_job else pieces.busiest_device
    if run.loop is None:
        return Plan(device, None, None, 0)
    loop = _from_a_start(run.loop, load, device)
    sign = loop.marker.sign
    lead = sign and _lead(pieces, load, sign, device)
    return Plan(device, sign, lead, median(loop.duration))


def _from_a_start(loop: Iterations, load: LoadStretch, device: int | None) -> Iterations:
    """A piece begins anywhere in a pass, but the launch that marks the passes should be their first."""
    if loop.marker.ranges is not None or len(loop) < shares.MANY:
        return loop
    start, end = loop.host_start[[1, shares.MANY - 1]].tolist()
    again = load(start, end, device, None).run.loop
    return again if again and len(again) == shares.MANY - 2 else loop


def _lead(pieces: "Pieces", load: LoadStretch, sign: MarkerSignature, device: int | None) -> Lead | None:
    """If the loop begins in the first piece. The others then cut their passes where that one does."""
    for end in (pieces.later(pieces.edges[0], FIRST_LOOK * pieces.piece_events), pieces.edges[1]):
        if end > pieces.window.start_ns:
            for loop in load(pieces.edges[0], end, device, sign).run.loops.all:
                if loop.marker.sign == sign:
                    return loop.marker.lead
    return None
