"""The running total of a profiler's allocation records."""

import numpy as np

from gpuwhy.model.arrays import Ints, Mask
from gpuwhy.model.facts import MIB, Gauge
from gpuwhy.model.trace import Counters
from gpuwhy.readers.plumbing.assemble import Assembler


def add_allocations(out: Assembler, time: Ints, change_bytes: Ints, on_host: Mask) -> None:
    """A free has a negative change."""
    for gauge, wanted in ((Gauge.TRACED_HOST, on_host), (Gauge.TRACED_GPU, ~on_host)):
        rows = np.flatnonzero(wanted)
        rows = rows[np.argsort(time[rows], kind="stable")]
        if len(rows):
            held = np.cumsum(change_bytes[rows] / MIB)
            # What is freed without having been allocated was allocated before the capture.
            out.counters.append(
                Counters(time[rows], np.array(out.name(gauge.value)), held - min(held.min(), 0))
            )
