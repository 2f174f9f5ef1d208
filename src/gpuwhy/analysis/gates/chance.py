"""How much of a figure, or of a change in it, can be chance. Margins are of 95% intervals."""

import math
from typing import NamedTuple

from gpuwhy.analysis.gates.reading import TAILS, TIMES, Reading
from gpuwhy.analysis.loops.noise import NORMAL_T, margin_ns, resampled_margins

TAIL_SHARE = 0.01  # of the iterations, beyond the p99
P99_DEVIATIONS = (
    2.33  # above the median, for normal noise. A longer tail has more, so this overstates its noise
)


class Noise(NamedTuple):
    """How far the true figure can lie below and above the measured one, as shares of that."""

    below: float
    above: float


NONE = Noise(0.0, 0.0)


def _of_summary(measure: str, reading: Reading) -> float | None:
    """From a tool's few figures, taking the times above the median to fall off exponentially."""
    spread, count = reading.spread, reading.count
    if not (spread and count and spread.median_ns and spread.p99_ns and spread.max_ns and reading.value):
        return None
    tail_ns, beyond_ns = abs(spread.p99_ns - spread.median_ns), abs(spread.max_ns - spread.p99_ns)
    if measure == "max":
        return beyond_ns / reading.value
    if measure == "p99":
        return NORMAL_T * tail_ns / math.log(0.5 / TAIL_SHARE) / math.sqrt(TAIL_SHARE * count) / reading.value
    deviation_ns = math.hypot(tail_ns / P99_DEVIATIONS, math.sqrt(TAIL_SHARE) * beyond_ns)
    return NORMAL_T * deviation_ns / math.sqrt(count) / reading.value


def of_figure(measure: str, reading: Reading) -> Noise | None:
    """For a budget. A peak, or a tail, is held to it as it occurred."""
    if measure not in TIMES or measure in TAILS or not reading.value:
        return NONE
    if reading.times is None:
        margin = _of_summary(measure, reading)
        return None if margin is None else Noise(margin, margin)
    if measure == "mean":
        below = above = margin_ns(reading.times) or 0.0
    else:
        below, above = resampled_margins(TIMES[measure], reading.times)
    return Noise(below / reading.value, above / reading.value)


def of_ratio(measure: str, before: Reading, after: Reading) -> Noise | None:
    if measure not in TIMES:
        return NONE
    if before.times is None or after.times is None:
        first, second = _of_summary(measure, before), _of_summary(measure, after)
        return None if first is None or second is None else Noise(*[math.hypot(first, second)] * 2)
    if min(len(before.times), len(after.times)) < 2 or not (before.value and after.value):
        return None
    figure, ratio = TIMES[measure], after.value / before.value
    below, above = resampled_margins(lambda a, b: figure(b) / max(figure(a), 1), before.times, after.times)
    # No draw exceeds a run's longest time, though another run can, by as much as the draws fall short.
    if measure == "max":
        below = above = below + above
    return Noise(below / ratio, above / ratio)


def is_new_tail(measure: str, before: Reading, after_ns: float) -> bool:
    """Whether it lies twice as far above the usual time as anything did before.

    A few spikes are missing from many of the draws that give a tail's noise, though they are the very change.
    """
    spread = before.spread
    if measure not in TAILS or not (spread and spread.max_ns and spread.median_ns):
        return False
    return after_ns - spread.median_ns > 2 * (spread.max_ns - spread.median_ns)
