"""What the Python programs share. A sleep stands for a device, a disk or a network; all other work is real."""

import statistics
import sys

import numpy as np

VARIANT = sys.argv[1] if len(sys.argv) > 1 else "before"
FIXED, DECOY = VARIANT == "fix", VARIANT == "decoy"
ITEMS = 96
SKIPPED = 12  # while the queues fill and drain


def picture(height: int, width: int) -> np.ndarray:
    return np.random.default_rng(0).random((height, width), np.float32)


def print_pace(finished: list[float]) -> None:
    steady = sorted(finished)[SKIPPED:-SKIPPED]
    print("pace_ms", 1e3 * statistics.fmean(np.diff(steady)))
