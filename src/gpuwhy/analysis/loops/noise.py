"""How far the mean iteration time can be trusted."""

import numpy as np

from gpuwhy.model.arrays import Ints

BATCHES = 20
# Student's t at 95%, two-sided, by degrees of freedom.
_T = {1: 12.71, 2: 4.30, 3: 3.18, 4: 2.78, 5: 2.57, 7: 2.36, 10: 2.23, 19: 2.09}


def margin_ns(durations: Ints) -> float | None:
    """Half the 95% interval of the mean. Neighbours are alike, so the means of batches are compared."""
    if len(durations) < 2:
        return None
    means = np.array([batch.mean() for batch in np.array_split(durations, min(BATCHES, len(durations)))])
    t = np.interp(len(means) - 1, list(_T), list(_T.values()))
    return float(t * means.std(ddof=1) / np.sqrt(len(means)))
