"""What a report holds. Field names are the JSON's, and docs/json.md describes them."""

from enum import StrEnum

from msgspec import Struct, field

from gpuwhy.model.benchmarks import Benchmark
from gpuwhy.model.board import Board, MemoryHolder, ProcessMemory
from gpuwhy.model.counters import Cause
from gpuwhy.model.gates import Outcome
from gpuwhy.model.kernel_metrics import KernelMetrics
from gpuwhy.model.ledger import EntryKind, Ledger
from gpuwhy.model.networks import Layer, Network
from gpuwhy.model.operators import Category, CollectiveSummary, Generation, Operator, Utilisation
from gpuwhy.model.ranks import Failure, Rank
from gpuwhy.model.trace import Notice, RunFacts, Source

FORMAT_VERSION = 1

BUSY_LABELS = {
    "compute": "running kernels",
    "communication": "communicating with other GPUs",
    "copy": "copying memory",
}
ACCELERATOR = "accelerator"  # a label only where such tasks were recorded
IDLE_LABELS = {
    "profiler": "the profiler's own work",
    "startup": "one-time initialisation",
    "allocation": "allocating or freeing memory",
    "copy_staging": "copy calls on the CPU",
    "sync": "synchronization calls",
    "launch": "launch calls",
    "host": "host code",
    "queued": "launched work that has not started",
    "unknown": "no launch was recorded",
}
LABELS = {**BUSY_LABELS, ACCELERATOR: "an accelerator's work, such as a DLA's", **IDLE_LABELS}


class Limit(StrEnum):
    """The kinds of bottleneck."""

    GPU = "gpu"
    LAUNCH = "launch"
    TRANSFER = "transfer"
    COMMUNICATION = "communication"
    ACCELERATOR = "accelerator"
    HOST = "host"
    SOURCE = "source"
    QUEUE = "queue"
    STARTUP = "startup"
    UNKNOWN = "unknown"


class SavingKind(StrEnum):
    ESTIMATE = "estimate"
    CEILING = "ceiling"


class Held(StrEnum):
    """What a capture can hold, as the report names it."""

    TIMELINE = "timeline"
    GPU_WORK = "gpu_work"
    SUMMARY = "summary"
    ENGINE = "engine"
    BOARD = "board"
    COUNTERS = "counters"
    BENCHMARK = "benchmark"


class RangeRole(StrEnum):
    PROFILER_STEP = "profiler_step"
    ENGINE = "engine"
    DATA_LOADER = "data_loader"


class HostSource(StrEnum):
    RANGE = "range"
    OS_CALL = "os_call"
    SAMPLES = "samples"
    LINE = "line"
    CALLER = "caller"
    WAIT = "wait"
    NONE = "none"


class Bottleneck(Struct, frozen=True):
    kind: Limit = Limit.UNKNOWN
    name: str | None = None
    file: str | None = None
    line: int | None = None


class Window(Struct, frozen=True):
    start_ns: int
    end_ns: int
    name: str = "all"

    @property
    def length_ns(self) -> int:
        return self.end_ns - self.start_ns


class Named(Struct, frozen=True):
    name: str
    total_ns: int
    short_name: str


class Summary(Struct, frozen=True):
    name: str
    count: int
    total_ns: int
    mean_ns: int
    median_ns: int | None
    min_ns: int | None
    max_ns: int | None


class KernelSummary(Summary, frozen=True):
    short_name: str


class Transfer(Struct, frozen=True):
    kind: str
    count: int
    total_ns: int | None
    median_ns: int | None
    bytes: int | None
    bytes_per_second: float | None
    pageable_count: int | None
    pinned_count: int | None


class RangeSummary(Summary, frozen=True):
    kind: str
    domain: str | None
    gpu_ns: int | None
    waited_for_gpu_ns: int | None
    role: RangeRole | None


class Wait(Struct, frozen=True):
    api: str
    count: int
    total_ns: int
    wall_ns: int | None
    waited_for_gpu_ns: int | None
    waited_for_accelerator_ns: int | None
    own_ns: int | None
    unexplained_ns: int | None
    startup_ns: int
    startup_count: int
    profiler_ns: int | None
    implicit: bool
    waited_for: list[Named]
    inside: str | None
    explanation: str


class CallCount(Struct, frozen=True):
    name: str
    count: int
    per_iteration: int | None
    in_iterations: int | None
    outside: int | None
    elsewhere: int | None
    in_library: int | None
    libraries: list[str]
    explanation: str
    at_most_per_iteration: int | None
    does_work: bool  # it launches, copies, allocates, frees or waits


class HostShare(Struct, frozen=True):
    name: str
    total_ns: int
    source: HostSource
    parent: str | None = None
    role: RangeRole | None = None


class TreeNode(Struct, frozen=True):
    id: int
    parent: int | None
    depth: int
    name: str
    kind: str
    count: int
    total_ns: int
    self_ns: int
    share_of_parent: float | None
    gpu_ns: int | None
    waited_for_gpu_ns: int | None


class Outlier(Struct, frozen=True):
    index: int
    duration_ns: int


class PhaseKind(StrEnum):
    EARLIER_WORK = "earlier_work"  # from before the capture began
    STARTUP = "startup"
    WARMUP = "warmup"
    LOOP = "loop"
    IDLE = "idle"  # a server waits for requests
    OTHER_WORK = "other_work"
    BETWEEN = "between"
    TEARDOWN = "teardown"


class Phase(Struct, frozen=True):
    kind: PhaseKind
    loop: int | None
    start_ns: int
    end_ns: int
    total_ns: int
    label: str | None  # the one that holds most of its time
    label_ns: int | None


class LoopSummary(Struct, frozen=True):
    number: int
    name: str
    count: int
    median_ns: int
    start_ns: int
    end_ns: int
    total_ns: int
    is_main: bool
    is_shown: bool


class PassClass(Struct, frozen=True):
    name: str
    count: int
    total_ns: int
    mean_ns: int
    median_ns: int
    p99_ns: int
    tokens: int | None
    tokens_per_second: float | None
    ledger: Ledger | None = None


class IterationSummary(Struct, frozen=True):
    count: int | None = None
    warmup_count: int | None = None
    source: str | None = None  # range, pattern or passes
    marker: str | None = None
    noun: str | None = None
    mean_ns: int | None = None
    median_ns: int | None = None
    p99_ns: int | None = None
    min_ns: int | None = None
    max_ns: int | None = None
    per_second: float | None = None
    gpu_busy_ns: int | None = None
    kernel_ns: int | None = None
    host_median_ns: int | None = None
    phases: dict[str, int] | None = None
    outliers: list[Outlier] = []
    classes: list[PassClass] = []


class StageSummary(Struct, frozen=True):
    """Times are one worker's, in one iteration."""

    name: str
    pid: int
    tid: int
    busy_ns: int
    blocked_ns: int
    workers: int
    running_ns: int | None
    gpu_ns: int | None
    outside_ns: int | None
    contended_ns: int | None
    waits_for: str | None
    reads_source: bool
    sets_pace: bool
    is_next: bool
    level: float | None = None  # the buffers in a queue, on average
    dropped: int | None = None
    is_timed: bool = True


class SourceSummary(Struct, frozen=True):
    kind: str
    period_ns: int | None
    frames: int | None
    missed: int | None


class Latency(Struct, frozen=True):
    median_ns: int
    p99_ns: int
    queued_ns: int | None


class Delay(Struct, frozen=True):
    kind: EntryKind
    name: str
    file: str | None
    line: int | None
    total_ns: int  # over the slowest requests, beyond what as many usual ones spend


class RequestSummary(Struct, frozen=True):
    count: int
    mean_ns: int
    median_ns: int
    p99_ns: int
    max_ns: int
    slowest_count: int
    tail: list[Delay]


class HotFunction(Struct, frozen=True):
    name: str
    samples: int
    self_share: float
    total_share: float


class DeviceTime(Struct, frozen=True):
    id: int
    name: str | None
    busy_ns: int
    time: dict[str, int]


class CounterSummary(Struct, frozen=True):
    name: str
    samples: int
    mean: float
    max: float


class Mark(Struct, frozen=True):
    name: str
    count: int


class ThreadSummary(Struct, frozen=True):
    pid: int
    rank: int | None
    tid: int
    name: str | None
    calls: int


class Location(Struct, frozen=True):
    file: str
    line: int
    function: str | None
    by_name: bool = False  # matched by a name alone, so it may be the wrong place
    changed: bool = False  # the source is not what it was when recorded


class Event(Struct, frozen=True):
    kind: str  # call, work or idle
    name: str
    start_ns: int
    end_ns: int


class Finding(Struct, frozen=True):
    id: str
    title: str
    cost_ns: int
    saving_ns: int | None
    saving_low_ns: int | None
    saving_high_ns: int | None
    saving_per_iteration_ns: int | None
    saving_share: float | None
    recurring: bool
    minor: bool
    evidence: list[str]
    assumption: str | None
    fix: str
    example: str | None
    locations: list[Location]
    events: list[Event]
    merged: list[str]
    saving_kind: SavingKind | None
    also_removes: str | None
    entry: int | None = None  # of the ledger, that it explains
    saving_of: str | None = None  # a figure of requests that the saving is of


class PathPart(Struct, frozen=True):
    kind: str
    name: str
    share: float
    short_name: str


class Prediction(Struct, frozen=True):
    format_version: int
    simulated: bool
    summary: str
    unit: str  # iteration or run
    baseline_ns: int
    predicted_ns: int
    low_ns: int
    high_ns: int
    floor_ns: int
    floor_resource: str
    recorded_ns: int
    run_baseline_ns: int
    run_predicted_ns: int
    pinned_share: float
    replayed_share: float
    assumptions: list[str]
    notes: list[str]
    critical_path: list[PathPart]
    critical_path_after: list[PathPart]
    latency_before: Latency | None = None  # of requests
    latency_after: Latency | None = None

    @classmethod
    def of_figures(
        cls,
        summary: str,
        unit: str,
        before_ns: int,
        after_ns: int,
        doubt_ns: int,
        assumptions: list[str],
        notes: list[str],
        latencies: tuple[Latency, Latency] | None = None,
        simulated: bool = False,
    ) -> "Prediction":
        """One that no replay of a timeline made, and so has no path, no floor, and nothing on the whole run."""
        times = before_ns, after_ns, max(after_ns - doubt_ns, 0), after_ns + doubt_ns
        return cls(
            FORMAT_VERSION, simulated, summary, unit, *times, 0, "", before_ns, 0, 0, 0.0, 1.0,
            assumptions, notes, [], [], *(latencies or ()),
        )  # fmt: skip


class Difference(Struct, frozen=True):
    name: str
    before_ns: int | None
    after_ns: int | None
    change_ns: int
    before_count: float | None = None
    after_count: float | None = None


class Move(Struct, frozen=True):
    from_api: str
    to_api: str
    moved_ns: int


class MeasureChange(Struct, frozen=True):
    name: str
    unit: str
    of: str  # what was measured
    before: float
    after: float
    change: float | None  # for each item, if items are given


class LoopChange(Struct, frozen=True):
    """A loop of one run, and the same loop of the other. Where a run lacks it, its fields are None."""

    name: str
    is_main: bool
    before_number: int | None
    after_number: int | None
    before_ns: int | None
    after_ns: int | None
    change: float | None = None
    noise_ns: int | None = None
    significant: bool | None = None


class Gate(Struct, frozen=True):
    measure: str
    limit: float
    outcome: Outcome
    reasons: list[str]


class Check(Struct, frozen=True):
    name: str
    of: str | None
    unit: str | None
    value: float | None
    limit: float
    passed: bool
    outcome: Outcome
    reasons: list[str]


class CheckData(Struct, frozen=True):
    format_version: int
    simulated: bool
    passed: bool
    outcome: Outcome
    checks: list[Check]
    notices: list[Notice]


class CauseChange(Struct, frozen=True):
    """One kernel's counters in two runs. Its times are of one launch."""

    before: str
    after: str
    before_ns: int | None
    after_ns: int | None
    gone: list[Cause]
    came: list[Cause]


class Setting(Struct, frozen=True):
    name: str
    before: str
    after: str


class ComparisonData(Struct, frozen=True):
    format_version: int
    simulated: bool
    summary: str
    unit: str
    before_ns: int
    after_ns: int
    change: float
    noise_ns: int | None
    significant: bool | None
    before_iterations: int | None
    after_iterations: int | None
    before_items_per_second: float | None
    after_items_per_second: float | None
    warnings: list[str]
    moved: list[Move]
    time: list[Difference]
    kernels: list[Difference]
    transfers: list[Difference]
    api: list[Difference]
    ranges: list[Difference]
    layers: list[Difference]
    classes: list[Difference]
    categories: list[Difference]
    operators: list[Difference]
    short_names: dict[str, str]  # of the kernels
    ledger: list[Difference] = []
    measures: list[MeasureChange] = []
    loops: list[LoopChange] = []
    gate: Gate | None = None
    settings: list[Setting] = []  # those that differ
    explanation: list[str] = []
    causes: list[CauseChange] = []


class Sample(Struct, frozen=True):
    """The stretch that a long capture's findings come from."""

    start_ns: int
    end_ns: int
    like_share: float  # of the main loop's time, or of the run's
    pieces: int
    events: int


class ReportData(Struct, frozen=True):
    format_version: int
    sources: list[Source]
    simulated: bool
    holds: list[Held]
    verdict: str
    bottleneck: Bottleneck
    findings: list[Finding]
    notices: list[Notice]
    window: Window
    time: dict[str, int]
    time_device: int | None
    devices: list[DeviceTime]
    host: list[HostShare]
    iterations: IterationSummary
    loops: list[LoopSummary]
    phases: list[Phase]
    waits: list[Wait]
    calls_per_iteration: list[CallCount]
    api: list[Summary]
    kernels: list[KernelSummary]
    graphs: list[KernelSummary]
    transfers: list[Transfer]
    ranges: list[RangeSummary]
    marks: list[Mark]
    library_calls: list[RangeSummary]
    os_calls: list[Summary]
    call_tree: list[TreeNode]
    gpu_metrics: list[CounterSummary]
    threads: list[ThreadSummary]
    clock_skew_ns: int | None
    recording: RunFacts | None = None
    networks: list[Network] = []
    layers: list[Layer] | None = None
    kernel_metrics: list[KernelMetrics] = []
    board: Board | None = None
    memory: ProcessMemory | None = None
    ranks: list[Rank] = []
    shown_rank: int | None = None
    failed_ranks: list[Failure] = []
    stages: list[StageSummary] = []
    input: SourceSummary | None = None
    latency: Latency | None = None
    requests: RequestSummary | None = None
    hot_functions: list[HotFunction] = []
    categories: list[Category] = []
    operators: list[Operator] = []
    utilisation: Utilisation | None = None
    collectives: list[CollectiveSummary] = []
    allocations: list[MemoryHolder] = []
    generation: Generation | None = None
    benchmarks: list[Benchmark] = []
    sample: Sample | None = None
    ledger: Ledger = field(default_factory=Ledger)
    left_out_ns: dict[str, int] = {}  # of a summary's tables, the rows that were not pasted

    @property
    def shown_loop(self) -> int | None:
        return next((each.number for each in self.loops if each.is_shown), None)
