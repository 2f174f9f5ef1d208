"""A figure that a gate can be put on, with what it was made from."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from gpuwhy.model.arrays import Ints, p99
from gpuwhy.model.facts import Spread

TIMES: dict[str, Callable[[Ints], float]] = {
    "mean": lambda times: float(times.mean()),
    "median": lambda times: float(np.median(times)),
    "p99": p99,
    "max": lambda times: int(times.max()),
}
TAILS = ("p99", "max")


class Reading(Struct, frozen=True, eq=False):
    value: float
    unit: str
    of: str
    count: int | None = None  # of the iterations, if it is a figure of one
    samples: int | None = None  # if a gauge was read for it
    spread: Spread | None = None
    times: Ints | None = None  # unless a tool gave only their spread
