"""Something that happens once in each iteration."""

import numpy as np
from msgspec import Struct

from gpuwhy.model.arrays import Ints, Mask, groups
from gpuwhy.model.meaning import Role
from gpuwhy.model.pieces import Lead, MarkerSignature
from gpuwhy.model.records import replace

MAX_LANES = 64
# That a range is an iteration, the strongest first.
HINTS = (Role.SERVING_STEP, Role.PROFILER_STEP, Role.NAMED_STEP, Role.NAMED_TASK)


class Marker(Struct, frozen=True):
    """One span for each iteration, in order of start."""

    name: str
    start: Ints
    end: Ints
    thread: Ints
    ranges: Ints | None = None  # their rows, if they are ranges
    roles: Role = Role.NONE
    noun: str = "iteration"  # the program's own word for one
    is_of_passes: bool = False  # it comes from a loop's own marks, or from hand-offs
    sign: MarkerSignature | None = None
    lead: Lead | None = None

    @property
    def is_named(self) -> bool:
        """Whether its name says that it is an iteration."""
        return self.is_of_passes or bool(self.roles & Role(sum(HINTS)))

    def take(self, rows: Ints | Mask | slice) -> "Marker":
        ranges = None if self.ranges is None else self.ranges[rows]
        return replace(
            self, start=self.start[rows], end=self.end[rows], thread=self.thread[rows], ranges=ranges
        )

    def lanes(self) -> list[Ints]:
        """The marker's rows for each thread if several threads loop at once, else all as one."""
        by_thread = [rows for _, rows in groups(self.thread)]
        turns = int(np.count_nonzero(self.thread[1:] != self.thread[:-1]))
        concurrent = 1 < len(by_thread) <= min(MAX_LANES, turns // 2)
        return by_thread if concurrent else [np.arange(len(self.start))]
