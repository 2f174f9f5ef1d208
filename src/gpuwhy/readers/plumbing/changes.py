"""From records of a thread's changes of state to the spans between them."""

import numpy as np

from gpuwhy.model.arrays import Ints


def until_next(thread: Ints, time: Ints, last_ns: int) -> Ints:
    """For each record, when its thread's next one is, or `last_ns`."""
    order = np.lexsort([time, thread])
    has_next = np.append(thread[order][1:] == thread[order][:-1], False)[: len(order)]
    end = np.empty(len(time), np.int64)
    end[order] = np.where(has_next, np.roll(time[order], -1), np.maximum(time[order], last_ns))
    return end
