"""A tool's own timing of one run, as it printed it. docs/json.md describes the fields."""

from enum import StrEnum

from msgspec import Struct

from gpuwhy.model.units import SECOND


class Tool(StrEnum):
    TRTEXEC = "trtexec"
    PYTORCH = "PyTorch's table"
    ULTRALYTICS = "Ultralytics"
    JETSON_INFERENCE = "jetson-inference"
    PERF_ANALYZER = "perf_analyzer"
    SERVING = "a serving benchmark"
    DEEPSTREAM = "DeepStream's frame rates"


class StepRole(StrEnum):
    PREPARE = "prepare"
    NETWORK = "network"
    FINISH = "finish"
    DRAW = "draw"
    COPY_IN = "copy_in"
    COPY_OUT = "copy_out"
    QUEUE = "queue"
    OVERHEAD = "overhead"
    TRANSPORT = "transport"
    FIRST_TOKEN = "first_token"
    DECODE = "decode"


class Step(Struct, frozen=True):
    name: str
    role: StepRole
    ns: int
    gpu_ns: int | None = None  # the same step between CUDA's events, which overlaps the CPU's time
    parts: list["Step"] = []


class StreamRate(Struct, frozen=True):
    name: str
    per_second: float  # the median
    first: float
    last: float


class Benchmark(Struct, frozen=True):
    """Its times are means for one frame, request or inference."""

    tool: Tool
    noun: str
    label: str | None = None
    count: int | None = None
    per_second: float | None = None  # as the tool measured it
    total_ns: int | None = None
    gpu_ns: int | None = None  # the total between CUDA's events
    server_ns: int | None = None
    enqueue_ns: int | None = None
    steps: list[Step] = []
    warm_up_ns: int | None = None  # a first one, which is left out
    is_steady: bool = False  # the tool itself leaves out its warm-up, or averages many
    is_on_cpu: bool = False
    concurrency: float | None = None
    batch: float | None = None
    token_ns: int | None = None
    tokens_per_second: float | None = None
    streams: list[StreamRate] = []

    @property
    def is_summary(self) -> bool:
        """Whether it only sums up a run for a comparison, since the Trace holds more of the last one."""
        return self.tool in (Tool.TRTEXEC, Tool.PYTORCH)

    @property
    def longest_ns(self) -> int | None:
        """By the clock that gives the longer total."""
        return max(self.total_ns or 0, self.gpu_ns or 0) or None

    def step_ns(self, step: Step) -> int:
        """By that clock."""
        return step.gpu_ns or 0 if (self.gpu_ns or 0) > (self.total_ns or 0) else step.ns

    @property
    def pace_ns(self) -> int | None:
        """From one to the next."""
        return round(SECOND / self.per_second) if self.per_second else self.longest_ns


def compared(runs: list[Benchmark]) -> list[Benchmark]:
    """The last run, after the earlier ones of the same tool."""
    return [each for each in runs if each.tool == runs[-1].tool]
