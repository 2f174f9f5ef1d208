"""What a Trace can hold besides events: totals, an engine's figures, kernel counters and a board's state."""

from enum import StrEnum
from typing import Any, TypeVar

from msgspec import Struct

from gpuwhy.model.arrays import Ints, median, p99
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.records import replace

Facts = TypeVar("Facts", "LayerFacts", "Engine", "BoardFacts")


LEFT_OUT = (
    "left_out"  # a table of totals: by each other table's name, the time of the rows that were not pasted
)
OVERALL = "overall"  # another, whose row HOST_TIME is all the time that the CPU spent in operators and calls
HOST_TIME = "host"
OWN_TIME = "own"  # another: the time that the CPU spent in each range, outside the ranges and calls in it


class Total(Struct, frozen=True):
    """One row of a profiler's summary."""

    table: str  # api, kernels, transfers, sizes (of transfers, in bytes), ranges, os_calls, or one of those below
    name: str
    count: int
    total: int
    median: int | None = None
    least: int | None = None
    most: int | None = None
    domain: str | None = None

    @property
    def is_cut(self) -> bool:
        """Whether the profiler printed only the start of its name."""
        return self.name.endswith(("…", "..."))


def total_of(name: str, times_ns: Ints) -> Total:
    """Of one component's ranges."""
    total = min(sum(times_ns.tolist()), 2**62)
    return Total(
        "ranges", name, len(times_ns), total, median(times_ns), int(times_ns.min()), int(times_ns.max())
    )


class LayerFacts(Struct, frozen=True):
    name: str
    count: int | None = None
    total_ns: int | None = None
    type: str | None = None
    precision: str | None = None
    device: str | None = None


class Spread(Struct, frozen=True):
    mean_ns: int | None
    median_ns: int | None
    p99_ns: int | None = None
    max_ns: int | None = None


def spread_of(times_ns: Ints) -> Spread:
    return Spread(round(float(times_ns.mean())), median(times_ns), p99(times_ns), int(times_ns.max()))


class Timing(Struct, frozen=True):
    count: int | None
    per_second: float | None
    inference: Spread
    enqueue: Spread
    gpu: Spread
    is_steady: bool  # warm-up runs are known to be left out
    to_device_ns: int | None = None  # the means of its copies
    to_host_ns: int | None = None


class Engine(Struct, frozen=True):
    """What trtexec or ONNX Runtime says about one engine."""

    name: str | None = None
    batch: int | None = None
    precision: str | None = None  # the types that it was built to use
    wants_dla: bool | None = None
    timing: Timing | None = None
    layers: list[LayerFacts] = []
    version: int | None = None  # TensorRT's major version
    is_graphed: bool | None = None
    listed_share: float | None = None  # of an inference, if the layers are only an excerpt
    is_onnx_runtime: bool | None = None


class Element(Struct, frozen=True):
    """One of a GStreamer pipeline. Its times are of one buffer, once the pipeline has filled."""

    name: str
    after: str | None  # the element before it
    thread: (
        int  # that it sends buffers on from, numbered along the pipeline; for a sink, that it gets them on
    )
    buffers: int
    period_ns: int
    held_ns: int | None  # unknown for a source or a sink
    is_queue: bool = False
    starts_thread: bool = False
    is_sink: bool = False
    dropped: int | None = None
    first_period_ns: int | None = None  # of a source, before anything could hold it back


class Flow(Struct, frozen=True):
    """The frames of a video pipeline's own log. The time that each component held them is among the totals."""

    frames: int
    period: Spread | None
    latency: Spread
    elements: list[Element] = []  # from the source on


class BoardFacts(Struct, frozen=True):
    model: str | None = None
    power_mode: str | None = None
    gpu_min_mhz: float | None = None
    gpu_max_mhz: float | None = None
    memory_max_mhz: float | None = None
    bus_bytes: int | None = None  # moved in each cycle of the memory clock
    ram_mib: float | None = None
    cores: int | None = None
    cores_off: int | None = None
    has_times: bool | None = None  # if not, samples are placed a second apart
    faster_mode: tuple[int, str] | None = (
        None  # the number and name of the board's fastest, if it is in another
    )
    knows_modes: bool | None = None
    is_discrete: bool | None = None  # not a Jetson, but a GPU that nvidia-smi watched
    power_limit_watts: float | None = None

    @property
    def has_pinned_clocks(self) -> bool | None:
        return None if self.gpu_max_mhz is None else self.gpu_min_mhz == self.gpu_max_mhz

    @property
    def is_power_limited(self) -> bool:
        if self.knows_modes:
            return self.faster_mode is not None
        # A Xavier NX has no MAXN, and its modes of 20 W are the fastest.
        return bool(self.power_mode) and not any(
            each in str(self.power_mode) for each in ("MAXN", "MODE_20W")
        )


class Gauge(StrEnum):
    """The names of the counters that the analysis knows."""

    GPU = "GPU load (%)"
    GPU_CLOCK = "GPU clock (MHz)"
    CPU = "CPU load (%)"
    BUSIEST_CORE = "Busiest core (%)"
    CPU_CLOCK = "CPU clock (MHz)"
    MEMORY = "Memory controller (%)"
    MEMORY_CLOCK = "Memory clock (MHz)"
    RAM = "RAM used (MiB)"
    SWAP = "Swap used (MiB)"
    RAM_SHARE = "RAM used (%)"
    SWAP_SHARE = "Swap used (%)"
    DECODER = "Video decoder (%)"
    ENCODER = "Video encoder (%)"
    TEMPERATURE = "Temperature (°C)"
    POWER = "Power (W)"
    RSS = "Process RSS (MiB)"
    NVMAP = "Process nvmap (MiB)"
    TRACED_GPU = "Traced on GPU (MiB)"
    TRACED_HOST = "Traced on host (MiB)"


MIB = 1 << 20


def completed(first: Facts, second: Facts) -> Facts:
    """The first, with what it lacks taken from the second."""
    lacking: dict[str, Any] = {
        name: getattr(second, name) for name in first.__struct_fields__ if getattr(first, name) is None
    }
    return replace(first, **lacking)


def _is_timed(engine: Engine) -> bool:
    return any(layer.total_ns is not None for layer in engine.layers)


def joined_layers(first: list[LayerFacts], second: list[LayerFacts]) -> list[LayerFacts]:
    """A layer list also names layers that a fusion removed, so it adds none to a profile."""
    others = {layer.name: layer for layer in second}
    return [completed(layer, others.get(layer.name, layer)) for layer in first] or second


def joined_engines(first: Engine, second: Engine) -> Engine:
    """trtexec writes one run to several files."""
    names = [{layer.name for layer in each.layers} for each in (first, second)]
    totals = [sum(layer.total_ns or 0 for layer in each.layers) for each in (first, second)]
    timings = [each.timing for each in (first, second) if each.timing]
    if (
        all(map(_is_timed, (first, second))) and (names[0] != names[1] or min(totals) < 0.98 * max(totals))
    ) or (len(timings) == 2 and timings[0] != timings[1] and timings[0].is_steady == timings[1].is_steady):
        raise GpuwhyError(
            "These files are from different runs of trtexec. Use `gpuwhy compare`, or give one run's files."
        )
    # The log rounds a layer's time to 10 µs, and the JSON does not.
    order = sorted(
        (first, second),
        key=lambda e: (not _is_timed(e), all((x.total_ns or 0) % 10_000 == 0 for x in e.layers)),
    )
    return replace(
        completed(first, second),
        timing=max(timings, key=lambda timing: timing.is_steady, default=None),
        layers=joined_layers(order[0].layers, order[1].layers),
    )
