"""PROGRAM FAULT VARIANT...  What the Python programs share."""

import sys
import time
from collections.abc import Callable

Step = Callable[[], object]
WARMUP, COUNT = 3, 15


def prepare(seconds: float) -> None:
    """Host work beside the GPU's. The decoy halves it."""
    until = time.perf_counter() + seconds
    while time.perf_counter() < until:
        pass


def step(body: Step, wait: Step, host_s: float) -> None:
    body()
    prepare(host_s)
    wait()


def main(faults: dict[str, Callable[[bool], Step]], wait: Step) -> None:
    """Prints the time of a steady step, and that of the whole variant with its set-up."""
    for variant in sys.argv[2:]:
        variant_began = time.perf_counter()
        body, host_s = faults[sys.argv[1]](variant == "fix"), 100e-6 if variant == "faster-host" else 200e-6
        for index in range(WARMUP + COUNT):
            if index == WARMUP:
                began = time.perf_counter()
            step(body, wait, host_s)
        print("pace_ms", variant, 1000 * (time.perf_counter() - began) / COUNT)
        print("whole_ms", variant, 1000 * (time.perf_counter() - variant_began))
