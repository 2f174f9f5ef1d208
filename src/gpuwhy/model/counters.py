"""What hardware counters say of a kernel."""

from enum import StrEnum, auto

from msgspec import Struct


class Cause(StrEnum):
    """What holds a kernel back."""

    UNCOALESCED = "uncoalesced"
    BANK_CONFLICTS = "bank-conflicts"
    ATOMICS = "atomics"
    DIVERGENCE = "divergence"
    BARRIERS = "barriers"
    SPILLS = "spills"
    FP64 = "fp64"
    SMALL_GRID = "small-grid"
    SMALL_BLOCKS = "small-blocks"
    OCCUPANCY = "occupancy"
    LATENCY = "latency"
    NO_TENSOR_CORES = "no-tensor-cores"
    DEVICE_MEMORY = "device-memory"
    ON_CHIP_MEMORY = "on-chip-memory"
    COMPUTE = "compute"
    NEAR_PEAK = "near-peak"
    DEBUG_BUILD = "debug-build"


# These say what a kernel meets, and name no fault in it.
LIMITS = (Cause.DEVICE_MEMORY, Cause.ON_CHIP_MEMORY, Cause.COMPUTE, Cause.LATENCY, Cause.NEAR_PEAK)


class Signal(StrEnum):
    """A figure that a report may have. Most are shares."""

    # How busy a unit is
    ARITHMETIC = auto()  # the busiest pipe that computes, or the issue of instructions
    DOUBLES = auto()
    FLOATS = auto()
    TENSOR_CORES = auto()
    CACHES = auto()
    SHARED_MEMORY = auto()
    ATOMIC_UNIT = auto()
    # Of the time that warps spend
    WAITS_FOR_MEMORY = auto()
    WAITS_FOR_SHARED = auto()
    WAITS_AT_BARRIERS = auto()
    # Of the sectors that global and local accesses move
    WASTED = auto()
    LOCAL = auto()
    ATOMIC = auto()
    # Of shared memory's wavefronts
    CONFLICTS = auto()
    SHARED_ATOMICS = auto()
    # The launch and the device
    BLOCKS = auto()
    MULTIPROCESSORS = auto()
    REGISTERS = auto()
    POSSIBLE_OCCUPANCY = auto()
    ROOM_BY_REGISTERS = auto()  # in blocks on a multiprocessor
    ROOM_BY_SHARED = auto()
    ROOM_BY_BLOCKS = auto()
    CAPABILITY = auto()  # such as 8.6
    # Signs of code that was not optimised
    MOVES = auto()  # of the instructions
    FIXED_WAIT = auto()  # cycles for each instruction


class LineCounts(Struct, frozen=True):
    file: str
    line: int
    amounts: dict[str, float]  # by Cause, each in its own unit


class KernelCounters(Struct, frozen=True):
    """The mean of `count` launches. Shares are of the device's peak."""

    name: str
    count: int
    duration_ns: float | None
    compute_share: float | None
    memory_share: float | None
    occupancy: float | None
    memory_bytes: float | None
    bytes_per_second: float | None
    peak_bytes_per_second: float | None
    flops: float | None
    peak_flops_per_second: float | None
    counters: list[str]  # those that gave the bytes
    dram_share: float | None = None
    waves: float | None = None  # how many times over its blocks fill the GPU
    block_threads: float | None = None
    active_share: float | None = None  # of a warp's threads
    used_share: float | None = None  # of the bytes that its global loads fetch
    ruled: dict[str, float] = {}  # by Cause, the share of time that ncu's rules would save
    signals: dict[str, float] = {}  # by Signal
    lines: list[LineCounts] = []  # of the longest launch of each kernel
