"""Whether a loop keeps time with a clock, as a camera's reader does, or runs as fast as it can.

A clocked pass that comes late is followed by a short one, and the period is a round figure. A free loop's delays
add up instead.
"""

import numpy as np
from msgspec import Struct

from gpuwhy.model import shares
from gpuwhy.model.arrays import Floats, Ints
from gpuwhy.model.units import MS, SECOND

MIN_PASSES = 16
BLOCK = 8
ROUND_WITHIN = 0.0007
NAMED_WITHIN = 0.03  # a camera's jitter and dropped frames blur its rate by this much
MAX_JITTER = 0.25  # of the period
_FRAME_RATES = (5, 10, 15, 20, 24000 / 1001, 24, 25, 30000 / 1001, 30, 50, 60000 / 1001, 60, 90, 100, 120)
_ROUND_NS = np.array(
    [SECOND / rate for rate in (*_FRAME_RATES, *range(1, 121))] + [ms * MS for ms in range(4, 1001)]
)


class Clock(Struct, frozen=True):
    period_ns: int
    ticks: int
    missed: int  # the ticks that no pass took


def _nearest(periods: Floats, period_ns: float, within: float) -> float | None:
    nearest = float(periods[np.abs(periods - period_ns).argmin()])
    return nearest if abs(nearest - period_ns) <= within * period_ns else None


def _clock(times: Ints, period_ns: float) -> Clock:
    ticks = max(round(int(times[-1] - times[0]) / period_ns), len(times) - 1)
    return Clock(round(period_ns), ticks, ticks - len(times) + 1)


def of_camera(times: Ints) -> Clock:
    """For a loop that is known to wait for one."""
    block = min(BLOCK, len(times) - 1)
    period_ns = max(float(np.median(times[block:] - times[:-block])) / block, 1.0)
    return _clock(
        times,
        _nearest(SECOND / np.array([*_FRAME_RATES[:4], 24, 25, 30, 50, 60, 90, 120]), period_ns, NAMED_WITHIN)
        or period_ns,
    )


def detect(times: Ints) -> Clock | None:
    times = times[1:]  # the first pass warms up
    if len(times) <= MIN_PASSES or (usual_ns := float(np.median(np.diff(times)))) <= 0:
        return None
    ticks = np.append(0, np.cumsum(np.maximum(np.rint(np.diff(times) / usual_ns), 1)))
    half = len(times) // 2
    period_ns = float(
        np.median((times[half : 2 * half] - times[:half]) / (ticks[half : 2 * half] - ticks[:half]))
    )
    lateness = times - times[0] - ticks * period_ns
    steps = np.diff(lateness)
    if np.median(np.abs(lateness - np.median(lateness))) > MAX_JITTER * period_ns:
        return None
    # Free passes drift apart by the square root of their number, and clocked ones not at all.
    spread, block_spread = (
        float(np.quantile(np.abs(each), 0.75)) for each in (steps, lateness[BLOCK:] - lateness[:-BLOCK])
    )
    growth = block_spread / max(spread, 1.0)
    round_ns = _nearest(_ROUND_NS, period_ns, ROUND_WITHIN)
    if (round_ns and growth < 1.8) or (len(times) >= shares.PLENTY and growth < 1.25 and spread > 0):
        return _clock(times, round_ns or period_ns)
    return None
