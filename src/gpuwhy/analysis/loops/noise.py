"""How far a figure of a loop's times can be trusted. Neighbours are alike, so batches of them are compared."""

from collections.abc import Callable

import numpy as np

from gpuwhy.model.arrays import Floats, Ints

BATCHES = 20
RESAMPLES = 400  # ten of them lie beyond each end of a 95% interval
NORMAL_T = 1.96
# Student's t at 95%, two-sided, by degrees of freedom.
_T = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 7: 2.36, 10: 2.23, 19: 2.09}


def _batches(*runs: Ints) -> list[list[Ints]]:
    """Each run in as many batches as the others."""
    return [np.array_split(times, min(BATCHES, *map(len, runs))) for times in runs]


def _t(count: int) -> float:
    return float(np.interp(count - 1, list(_T), list(_T.values())))


def _margin(values: Floats) -> float:
    return float(_t(len(values)) * values.std(ddof=1) / np.sqrt(len(values)))


def margin_ns(durations: Ints) -> float | None:
    """Half the 95% interval of the mean."""
    if len(durations) < 2:
        return None
    return _margin(np.array([batch.mean() for batch in _batches(durations)[0]]))


def ratio_margin(before: Ints, after: Ints) -> float | None:
    """Half the 95% interval of the ratio of two means, as a share of it.

    Each batch is held against the other run's at the same place, so that a drift which both runs have is no noise.
    """
    if min(len(before), len(after)) < 2 or not (before.any() and after.any()):
        return None
    first, second = (np.array([batch.mean() for batch in run]) for run in _batches(before, after))
    return _margin(second / second.mean() - first / first.mean())


def resampled_margins(figure: Callable[..., float], *runs: Ints) -> tuple[float, float]:
    """How far the 95% interval of any figure of these runs reaches below it and above it.

    Batches are drawn again, at the same places in each run. The seed is fixed, so that a gate gives one answer.
    """
    batches = _batches(*runs)
    count, value = len(batches[0]), figure(*runs)
    figures = [
        figure(*(np.concatenate([run[at] for at in drawn]) for run in batches))
        for drawn in np.random.default_rng(0).integers(count, size=(RESAMPLES, count))
    ]
    low, high = np.quantile(figures, [0.025, 0.975])
    widened = _t(count) / NORMAL_T * np.sqrt(count / (count - 1))  # few batches understate their own spread
    return float(max(value - low, 0) * widened), float(max(high - value, 0) * widened)
