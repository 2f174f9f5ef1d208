"""Every event of a run in one table, laid out in lanes. The viewer and the exports show it."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from msgspec import Struct

from gpuwhy.model.arrays import Floats, Ints
from gpuwhy.model.table import Spans, column


class Category(IntEnum):
    FUNCTION = 0
    LOOP = 1
    OPERATOR = 2
    LIBRARY = 3
    MARK = 4
    LAUNCH = 5
    TRANSFER_CALL = 6
    ALLOCATION = 7
    WAIT = 8
    OTHER_CALL = 9
    KERNEL = 10
    COMMUNICATION = 11
    TRANSFER = 12
    ACCELERATOR = 13
    OS_CALL = 14
    PROFILER = 15


@dataclass(frozen=True, eq=False)
class Events(Spans):
    """Sorted by lane, then start. The events of a lane do not overlap. -1 is none, or unknown."""

    category: Ints = column(np.int8)
    lane: Ints = column(np.int32)
    parent: Ints = column(np.int32, -1)  # the range around it; for GPU work, its call
    link: Ints = column(np.int32, -1)  # the work that a call waited for
    iteration: Ints = column(np.int32, -1)
    node: Ints = column(np.int32, -1)  # of the call tree
    shape: Ints = column(np.int32, -1)
    gpu_ns: Ints = column(np.int64)  # launched by it, or inside it
    waited_ns: Ints = column(np.int64)
    overlap_ns: Ints = column(np.int64)  # the part of it that the call tree leaves out
    unseen_ns: Ints = column(np.int64)  # of its children that lie outside the window


class Track(Struct, frozen=True):
    owner: int  # a thread's position; after those, a device's; and then the accelerators
    group: str  # the owner's title
    title: str
    first_lane: int
    nested_lanes: int  # these lanes hold one hierarchy, outermost first
    lanes: int  # the rest hold what overlaps without nesting
    minor: bool = False


class Shape(Struct, frozen=True):
    """How a kernel was launched, or what a transfer moved."""

    grid: tuple[int, ...] | None
    block: tuple[int, ...] | None
    registers: int | None
    shared_bytes: int | None
    occupancy: float | None
    occupancy_limit: str | None
    size_bytes: int | None
    memory: str | None


class States(Struct, frozen=True, eq=False):
    """One label for each moment: `label[i]` holds from `start[i]` to `start[i + 1]`."""

    owner: int
    group: str
    labels: list[str]
    start: Ints
    label: Ints


class Series(Struct, frozen=True, eq=False):
    name: str
    time: Ints
    value: Floats


class Timeline(Struct, frozen=True, eq=False):
    names: list[str]
    events: Events
    tracks: list[Track]
    shapes: list[Shape]
    node_parent: list[int]
    node_name: list[str]
    series: list[Series] = []
