"""What is kept of each piece of a long capture. All of it adds up, or joins end to end."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from msgspec import Struct

from gpuwhy.model.board import ProcessMemory
from gpuwhy.model.explanations import WaitDetail
from gpuwhy.model.operators import Category, CollectiveSummary
from gpuwhy.model.report import (
    CounterSummary,
    DeviceTime,
    HostShare,
    KernelSummary,
    Mark,
    RangeSummary,
    Summary,
    ThreadSummary,
    Transfer,
    Wait,
    Window,
)
from gpuwhy.model.startup import CallId, Suspects, Usage

Repeats: TypeAlias = dict[str, dict[int, int]]  # for each call, how many iterations make it how many times
PASS = np.dtype(
    [
        *((name, np.int64) for name in ("host_start", "host_end", "begin", "done")),
        ("tokens", np.int32),
        ("kind", np.int16),  # its class
        ("resumes", np.bool_),  # it follows a break
        ("waited", np.bool_),  # for a request
    ]
)


class MarkerSignature(NamedTuple):
    """How to find a loop's marker again: a family of ranges, or a kernel in the company of certain calls."""

    name: str
    is_range: bool
    context: int = 0  # which of the ways to tell one launch from another
    symbol: int = 0  # of the launch, told in that way
    stride: int = 1


class Lead(NamedTuple):
    """How many ranges and calls of a pass come before its marker. Only the loop's beginning shows that."""

    ranges: int
    calls: int


class Node(NamedTuple):
    """Of the call tree. It comes after its parent, which is -1 at the top."""

    parent: int
    name: str
    kind: str
    times: int
    total_ns: int
    self_ns: int
    gpu_ns: int
    waited_ns: int


class CallUse(NamedTuple):
    name: str
    calls: int
    elsewhere: int
    by_library: dict[str, int]
    does_work: bool


class LoopPart(Struct, frozen=True):
    """The iterations of one loop whose markers begin in a piece."""

    number: int  # among the piece's loops
    name: str
    marker: str
    sign: MarkerSignature | None
    roles: int
    noun: str
    is_of_passes: bool
    sets_up: bool
    packed: bytes
    warmup: int  # if the loop begins here
    classes: list[str]
    time: dict[str, int]  # of those after the warm-up
    repeats: Repeats | None  # unknown if an iteration reaches beyond what was read

    @property
    def passes(self) -> Any:
        return np.frombuffer(self.packed, PASS)


class Totals(Struct, frozen=True):
    """Each is the report's field of that name. `ranges` has the libraries' too."""

    time: dict[str, int]
    devices: list[DeviceTime]
    host: list[HostShare]
    waits: list[tuple[Wait, WaitDetail]]
    api: list[Summary]
    kernels: list[KernelSummary]
    graphs: list[KernelSummary]
    transfers: list[Transfer]
    ranges: list[RangeSummary]
    marks: list[Mark]
    os_calls: list[Summary]
    call_tree: list[Node]
    gpu_metrics: list[CounterSummary]
    threads: list[ThreadSummary]
    categories: list[Category]
    collectives: list[CollectiveSummary]
    memory: ProcessMemory | None
    clock_skew_ns: int | None


class Tally(Struct, frozen=True):
    window: Window
    totals: Totals
    loops: list[LoopPart]
    calls: list[CallUse]
    edges: list[int]  # of the window, and of every phase that may begin or end in it
    time_between: dict[str, list[int]]  # each label's, from one edge to the next
    kinds_between: dict[str, list[int]]  # and that of each of the ledger's kinds
    busy: list[float]  # for the viewer's picture of the whole run
    suspects: Suspects
    usage: Usage
    startup: list[CallId]  # the calls that it took for start-up
    startup_ns: int
    lead_in_ns: int
    earlier_until: int  # the end of work from before the capture
    lags: bool  # some of its launches' work lay too far behind to be seen with them


class Stretch(Struct, frozen=True):
    """A part of a long capture that is analysed in full."""

    start_ns: int
    end_ns: int
    sign: MarkerSignature | None  # of its loop
    represented_ns: int  # how much of the run is like it
