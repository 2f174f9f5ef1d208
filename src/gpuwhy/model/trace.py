"""The Trace: what every reader returns and all analysis reads.

Times are int64 nanoseconds from the capture's start, and may be negative.
Host tables are sorted by thread, then start, outer spans first. Work is sorted by start, and
hand-offs by end.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Flag, IntEnum, auto
from functools import cached_property
from typing import Any

import numpy as np
from msgspec import Struct

from gpuwhy.model.arrays import Floats, Ints, Mask, factorize, is_among
from gpuwhy.model.benchmarks import Benchmark
from gpuwhy.model.counters import KernelCounters
from gpuwhy.model.facts import BoardFacts, Engine, Flow, Total
from gpuwhy.model.meaning import Meaning, Role
from gpuwhy.model.table import Spans, Table, coded, column, interpreted, reference, time_column
from gpuwhy.model.units import SECOND


class WorkKind(IntEnum):
    KERNEL = 0
    COPY = 1
    MEMSET = 2
    MIGRATION = 3  # unified memory, moved by the driver
    GRAPH = 4  # a CUDA graph traced as a whole


class Memory(IntEnum):
    """The host side of a copy, or the cause of a migration."""

    UNKNOWN = 0
    PAGEABLE = 1
    PINNED = 2
    FAULTED = 3
    PREFETCHED = 4


class RangeKind(IntEnum):
    # Of two ranges with equal times, the lower kind is the outer one.
    USER = 0
    PYTHON = 1
    OPERATOR = 2
    LIBRARY = 3  # a cuDNN, cuBLAS or OpenACC call
    ASYNC = 4  # an NVTX start/end range, which need not nest
    MARK = 5


class OverheadKind(IntEnum):
    PROFILER = 0
    LOADING = 1  # the driver compiles or loads code on first use
    QUEUE_FULL = 2


class HandoffKind(IntEnum):
    PUT = 0
    GET = 1
    SIGNAL = 2
    AWAIT = 3
    ACQUIRE = 4
    RELEASE = 5


class RequestPart(IntEnum):
    WHOLE = 0  # from its arrival to its answer
    QUEUED = 1  # for the thread that then took it
    RUNNING = 2
    STEP = 3  # running on an event loop
    AWAITING = 4


class Content(Flag):
    """What a capture holds."""

    CALLS = auto()
    GPU_WORK = auto()
    RANGES = auto()
    ACCELERATOR = auto()
    SUMMARY = auto()
    ENGINE = auto()
    BOARD = auto()
    COUNTERS = auto()
    SAMPLES = auto()
    THREAD_STATES = auto()
    FLOW = auto()
    REQUESTS = auto()
    BENCHMARK = auto()
    CUDA = CALLS | GPU_WORK
    TIMELINE = CALLS | GPU_WORK | RANGES


class StreamKind(IntEnum):
    UNKNOWN = 0
    BLOCKING = 1
    NON_BLOCKING = 2
    LEGACY = 3


@dataclass(frozen=True, eq=False)
class ThreadSpans(Spans):
    thread: Ints = reference("threads")


@dataclass(frozen=True, eq=False)
class Calls(ThreadSpans):
    """CUDA runtime and driver calls."""

    stream: Ints = reference("streams")  # of a synchronize, an event record or an event wait
    record: Ints = reference("calls")  # the event record that this call waits for
    stack: Ints = reference("names")  # functions joined by ";", innermost first
    kind: Ints = interpreted(np.int8)  # a CallKind
    is_runtime: Mask = interpreted(np.bool_)


@dataclass(frozen=True, eq=False)
class OsCalls(ThreadSpans):
    stack: Ints = reference("names")
    caller: Ints = reference("names")  # the program's own innermost function on that stack
    reason: Ints = interpreted(np.int8)  # a WaitReason


@dataclass(frozen=True, eq=False)
class OffCpu(ThreadSpans):
    """When a thread was not running. The name is what it was blocked in, as far as that is known."""

    channel: Ints = column(np.int64)  # the address of a mutex
    is_sampled: Mask = column(np.bool_)  # its edges are right only to some milliseconds
    reason: Ints = interpreted(np.int8)  # a WaitReason


@dataclass(frozen=True, eq=False)
class Handoffs(Table):
    """Uses of a queue, a condition or a lock, which `channel` stands for."""

    end: Ints = time_column()
    thread: Ints = reference("threads")
    kind: Ints = coded(HandoffKind)
    channel: Ints = column(np.int64)
    capacity: Ints = column(np.int32)  # of a queue; 0 is unbounded
    polls: Ints = column(np.int32)  # how often a get found nothing first


@dataclass(frozen=True, eq=False)
class Passes(Table):
    """The start of each pass of an outermost loop."""

    name: Ints = reference("names")
    thread: Ints = reference("threads")


@dataclass(frozen=True, eq=False)
class Lines(ThreadSpans):
    """Where a Python thread was, running or not, from one sample to the next. The name is its stack."""

    holds_gil: Mask = column(np.bool_)  # or, for a task, its event loop


@dataclass(frozen=True, eq=False)
class Requests(ThreadSpans):
    """The requests that a server answered, and their longer parts. An await's name is its stack."""

    number: Ints = column(np.int64)
    part: Ints = coded(RequestPart)


@dataclass(frozen=True, eq=False)
class Work(Spans):
    """What the GPU did. The name of a transfer is its direction, such as HtoD."""

    kind: Ints = coded(WorkKind)
    stream: Ints = reference("streams")
    call: Ints = reference("calls")
    size_bytes: Ints = column(np.int64, -1)
    memory: Ints = coded(Memory)
    grid: Ints = column(np.int64)  # see pack_dims; 0 is unknown
    block: Ints = column(np.int64)
    registers: Ints = column(np.int16, -1)
    shared_bytes: Ints = column(np.int32, -1)
    collective: Ints = reference("names")  # its name and its group's ranks, on two lines
    direction: Ints = interpreted(np.int8)  # a Direction
    role: Ints = interpreted(np.int8)  # a KernelRole
    precision: Ints = interpreted(np.int8)  # a Precision
    category: Ints = interpreted(np.int8)  # a KernelCategory, by the kernel's name


@dataclass(frozen=True, eq=False)
class Ranges(ThreadSpans):
    kind: Ints = coded(RangeKind)
    domain: Ints = reference("names")
    stack: Ints = reference("names")  # Python frames joined by ";", innermost first
    unclosed: Mask = column(np.bool_)
    inputs: Ints = reference(
        "names"
    )  # of an operator, as JSON: their shapes, their types, and constants' values
    operator: Ints = interpreted(np.int32, -1)
    roles: Ints = interpreted(np.int32)
    family: Ints = interpreted(np.int32)
    library: Ints = interpreted(np.int16, -1)
    waits_for: Ints = interpreted(np.int8)  # a WaitReason

    def has(self, roles: Role) -> Mask:
        """The ranges with any of these roles."""
        return self.roles & np.int32(roles) > 0

    @property
    def by_user(self) -> Mask:
        return is_among(self.kind, (RangeKind.USER, RangeKind.ASYNC))


@dataclass(frozen=True, eq=False)
class Overheads(ThreadSpans):
    """Thread id 0 stands for the whole process."""

    kind: Ints = coded(OverheadKind)


@dataclass(frozen=True, eq=False)
class Tasks(Spans):
    """What an accelerator beside the GPU did, such as a DLA."""

    engine: Ints = reference("names")


@dataclass(frozen=True, eq=False)
class Samples(Table):
    """The function that a thread was running at an instant."""

    name: Ints = reference("names")
    thread: Ints = reference("threads")
    stack: Ints = reference("names")  # that function and its callers, joined by ";"
    caller: Ints = reference("names")  # the innermost of those that is the program's own


@dataclass(frozen=True, eq=False)
class Counters(Table):
    name: Ints = reference("names")
    value: Floats = column(np.float64)


@dataclass(frozen=True, eq=False)
class Allocations(Table):
    """The blocks of GPU memory that a framework's allocator gave out and, with negative sizes, took back."""

    thread: Ints = reference("threads")
    address: Ints = column(np.int64)
    size_bytes: Ints = column(np.int64)


class Process(Struct, frozen=True):
    pid: int
    name: str = ""
    rank: int | None = None
    file: str = ""  # where several were merged, the one that it came from


class Thread(Struct, frozen=True):
    process: int
    tid: int
    name: str = ""
    runs_on: int | None = None  # for an asyncio task, the id of its thread


class Device(Struct, frozen=True):
    id: int
    name: str = ""
    uuid: str = ""
    integrated: bool | None = None
    sm_count: int | None = None
    warp_size: int | None = None
    warps_per_sm: int | None = None
    blocks_per_sm: int | None = None
    registers_per_sm: int | None = None
    shared_bytes_per_sm: int | None = None
    compute_major: int | None = None
    compute_minor: int | None = None

    @property
    def label(self) -> str:
        return f"GPU {self.id} ({self.name})" if self.name else f"GPU {self.id}"


class Stream(Struct, frozen=True):
    process: int
    device: int
    context: int
    id: int  # -1 stands for the whole context
    kind: int = StreamKind.UNKNOWN


class Notice(Struct, frozen=True):
    """Something about the capture that its reader should know."""

    id: str
    text: str


class Source(Struct, frozen=True):
    path: str
    format: str


class SourceFile(Struct, frozen=True):
    path: str
    text: str
    left_out: tuple[tuple[int, int], ...] = ()  # the first and last line of each stretch that was made blank

    def lacks(self, line: int) -> bool:
        return any(first <= line <= last for first, last in self.left_out)


class Folded(Struct, frozen=True):
    """A function or loop too short and frequent for ranges."""

    name: str
    count: int | None = None  # of its calls after it was folded, where the recorder counted them


class RunFacts(Struct, frozen=True):
    """How gpuwhy recorded the run."""

    command: list[str]
    backend: str
    host: str
    exit_code: int | None
    overhead_ns: int | None  # an estimate of what the ranges in Python code cost
    folded: list[Folded]
    cores: int | None = None  # that the program could use


@dataclass(frozen=True, eq=False)
class Trace:
    names: list[str] = field(default_factory=list)
    processes: list[Process] = field(default_factory=list)
    threads: list[Thread] = field(default_factory=list)
    devices: list[Device] = field(default_factory=list)
    streams: list[Stream] = field(default_factory=list)
    calls: Calls = field(default_factory=Calls)
    work: Work = field(default_factory=Work)
    ranges: Ranges = field(default_factory=Ranges)
    os_calls: OsCalls = field(default_factory=OsCalls)
    overheads: Overheads = field(default_factory=Overheads)
    tasks: Tasks = field(default_factory=Tasks)
    samples: Samples = field(default_factory=Samples)
    counters: Counters = field(default_factory=Counters)
    off_cpu: OffCpu = field(default_factory=OffCpu)
    handoffs: Handoffs = field(default_factory=Handoffs)
    passes: Passes = field(default_factory=Passes)
    lines: Lines = field(default_factory=Lines)
    allocations: Allocations = field(default_factory=Allocations)
    requests: Requests = field(default_factory=Requests)
    sources: list[Source] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)
    files: list[SourceFile] = field(default_factory=list)  # the program's code, as it was when recorded
    recording: RunFacts | None = None
    totals: list[Total] = field(default_factory=list)
    kernel_counters: list[KernelCounters] = field(default_factory=list)
    engine: Engine | None = None
    board: BoardFacts | None = None
    flow: Flow | None = None
    benchmarks: list[Benchmark] = field(default_factory=list)  # the report is about the last
    epoch_ns: int | None = None  # the wall clock at time 0
    epoch_is_local: bool = False  # it is in a time zone that the file does not name
    simulated: bool = False
    collected_metrics: bool = False  # kernels were replayed, so timing means little
    records_gradients: bool = False  # PyTorch's autograd was building a graph
    meaning: Meaning = field(default_factory=Meaning)

    @cached_property
    def content(self) -> Content:
        parts = {
            Content.CALLS: len(self.calls),
            Content.GPU_WORK: len(self.work),
            Content.RANGES: len(self.ranges),
            Content.ACCELERATOR: len(self.tasks),
            Content.SAMPLES: len(self.samples) or len(self.lines),
            Content.THREAD_STATES: len(self.os_calls) or len(self.off_cpu) or len(self.handoffs),
            Content.SUMMARY: self.totals,
            Content.ENGINE: self.engine,
            Content.BOARD: self.board,
            Content.FLOW: self.flow,
            Content.BENCHMARK: self.benchmarks,
            Content.REQUESTS: len(self.requests),
            Content.COUNTERS: self.kernel_counters,
        }
        return Content(sum(content.value for content, held in parts.items() if held))

    def holds(self, content: Content) -> bool:
        """Whether it holds any of this."""
        return bool(self.content & content)

    def per_name(self, names: Ints, describe: Callable[[str], Any], dtype: type = np.bool_) -> Any:
        """`describe` of each row's name, run once for each distinct name."""
        return self.describer(names)(describe, dtype)

    def describer(self, names: Ints) -> Callable[[Callable[[str], Any], type], Any]:
        """As `per_name`, for several questions about one column."""
        used, positions = factorize(names)

        def described(describe: Callable[[str], Any], dtype: type) -> Any:
            table: Any = np.array([describe(self.names[name]) for name in used.tolist()], dtype)
            return np.full(len(names), table[0]) if len(set(table.tolist())) == 1 else table.take(positions)

        return described


# No profiler runs for a month. A time further than this from the rest is a damaged record.
MAX_DISTANCE_NS = 30 * 24 * 3600 * SECOND
SINCE_VERSION_2 = ("off_cpu", "handoffs", "passes", "lines", "allocations")  # of the saved format
OPTIONAL = ("requests",)  # a saved file may lack these
TABLES = (
    "calls",
    "work",
    "ranges",
    "os_calls",
    "overheads",
    "tasks",
    "samples",
    "counters",
    *SINCE_VERSION_2,
    *OPTIONAL,
)


def pack_dims(x: Ints, y: Ints, z: Ints) -> Ints:
    """Three launch dimensions in one integer. CUDA limits x to 31 bits, and y and z to 16."""
    return (x & 0x7FFFFFFF) | (y & 0xFFFF) << 31 | (z & 0xFFFF) << 47


def unpack_dims(packed: Ints) -> tuple[Ints, Ints, Ints]:
    return packed & 0x7FFFFFFF, packed >> 31 & 0xFFFF, packed >> 47


def volume(packed: Ints) -> Ints:
    x, y, z = unpack_dims(packed)
    return x * y * z
