"""Facts that have no field in the JSON. `analysis` finds them, and `render.sentences` puts them into words."""

from enum import Enum, StrEnum, auto

from msgspec import Struct

from gpuwhy.model.ledger import EntryKind, Ledger
from gpuwhy.model.report import Bottleneck, Finding, HostShare


class WaitCause(Enum):
    SYNC = auto()
    POLLING = auto()
    OWN_WORK = auto()  # its own copy or prefetch
    EARLIER_WORK = auto()  # an implicit synchronization
    FULL_QUEUE = auto()
    LAUNCH_BLOCKING = auto()


class WaitDetail(Struct, frozen=True):
    cause: WaitCause
    profiler_in_startup_ns: int
    accelerators: list[str]
    is_at_cut: bool  # its unexplained time lies where the capture was cut from a longer run
    gaps_ns: int  # of a synchronize's own time, that in which awaited work had yet to start
    is_behind_function: bool = False  # its unexplained time follows a host function in the stream


class CallSpread(Struct, frozen=True):
    """How one function's calls fall over the iterations."""

    iterations: int
    present: int = 0  # the iterations that make it at all
    least: int = 0
    most: int = 0
    alike: int = 0  # those that make it the usual number of times


class MissingData(Enum):
    TIMELINE = auto()
    GRAPH_KERNELS = auto()
    CUDA = auto()
    GPU_WORK = auto()
    CALLS = auto()
    LAYERS = auto()
    LAYER_DETAIL = auto()


class Coverage(Struct, frozen=True):
    """What a capture lacks, or gets wrong."""

    lacks: list[MissingData]
    unlinked_work: int
    launched_work: int
    lost_launches: int  # of work that ran in the capture
    lost_work: int  # of launches that it holds
    launches: int
    lead_in_ns: int  # how long the first work waited behind work that is not in the capture
    has_dla_wait: bool
    has_warmup_runs: bool
    possible_dla_ns: int
    unclosed: int
    unclosed_names: list[str]
    early_work: int  # that starts before its call
    early_by_ns: int
    wanted_iterations: int | None
    found_iterations: int | None


class Diagnosed(Struct, frozen=True):
    """The findings in order, and the bottleneck that the first of them names."""

    findings: list[Finding]
    bottleneck: Bottleneck
    ledger: Ledger
    because: str | None = None  # the first finding, as a clause
    share: float = 0.0  # of the time, that the largest finding of its kind accounts for
    is_waiting: bool = False  # the thread at fault is blocked, rather than computing
    is_hint: bool = False  # the capture cannot show how much of the time it accounts for


class Context(Struct, frozen=True):
    """What the verdict says beside the bottleneck."""

    run_ns: int
    has_real_times: bool
    lacks_graph_kernels: bool  # of a summary
    is_gpu_idle: bool  # others worked, but not the chosen one
    idle: tuple[str, int] | None  # the label that holds the most idle time, and that time
    busiest_range: tuple[str, int] | None  # with no GPU work: the range with the most time of its own
    calls: int
    ranges: int
    os_calls: int


class PaceLimitKind(Enum):
    STAGE = auto()
    TURNS = auto()  # stages that wait for each other's results
    SOURCE = auto()
    GPU = auto()
    LOCK = auto()
    GIL = auto()
    CORES = auto()
    THREAD = auto()  # the one that launches
    STREAM = auto()
    KERNELS = auto()
    COPIES_IN = auto()
    COPIES_OUT = auto()


class PaceLimit(Struct, frozen=True):
    """What sets the pace."""

    kind: PaceLimitKind
    name: str | None = None


class Floor(Struct, frozen=True):
    """The time that the busiest resource needs, which no iteration can be shorter than."""

    ns: float
    resource: PaceLimit


class Alignment(Enum):
    ALIGNED = auto()
    UNMATCHED = auto()
    NO_COLLECTIVES = auto()


class RankExcess(Struct, frozen=True):
    """What a rank spends more time on than the median rank, in each iteration."""

    label: str
    ns: int
    kernel: str | None
    host: HostShare | None
    part_ns: int  # in that kernel or host code


class Straggler(Struct, frozen=True):
    number: int
    waited_ns: int  # by the median rank
    saving_ns: int  # if it arrived with the last but one
    collectives: int
    last_in: int
    length_ns: int
    iterations: int | None
    excess: RankExcess
    latest_ns: list[int]  # the starts of the collectives at which it is the latest


class Member(StrEnum):
    RANK = "rank"
    GPU = "GPU"


class JobFacts(Struct, frozen=True):
    member: Member
    count: int
    alignment: Alignment
    exposed_share: float  # of the median rank's time, in communication that no computing hides
    straggler: Straggler | None


class Measure(Enum):
    """The one figure by which two runs are compared."""

    RUN = auto()
    ITERATION = auto()
    INFERENCE = auto()
    INFERENCE_ON_GPU = auto()
    GPU_TIME = auto()
    ITERATION_ON_GPU = auto()
    REQUEST = auto()
    FRAME = auto()
    LATENCY = auto()
    LOG = auto()  # two logs of a board, whose lengths say nothing


class Mismatch(Enum):
    DEVICES_DIFFER = auto()
    FEW_COMMON_KERNELS = auto()
    ONE_WITHOUT_KERNELS = auto()
    FEW_COMMON_NAMES = auto()
    ONE_WITHOUT_ITERATIONS = auto()
    METRICS = auto()
    PROFILERS_DIFFER = auto()
    CLASSES_DIFFER = auto()
    BATCHES_DIFFER = auto()
    NO_WALL_TIME = auto()


class LedgerChange(Struct, frozen=True):
    """The change in an entry at the top of the ledger."""

    kind: EntryKind
    before_ns: int
    change_ns: int
    part: str | None  # that accounts for most of it


class ComparisonDetail(Struct, frozen=True):
    measure: Measure
    noun: str
    mismatches: list[Mismatch]
    devices: list[list[str]]
    shifts: list[LedgerChange]  # the largest first
