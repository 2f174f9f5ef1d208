"""What the report says of a kernel's counters. docs/json.md describes the fields."""

from enum import StrEnum

from msgspec import Struct

from gpuwhy.model.counters import Cause


class Bound(StrEnum):
    MEMORY = "memory"
    COMPUTE = "compute"
    LATENCY = "latency"


class LineCost(Struct, frozen=True):
    file: str
    line: int
    share: float  # of its kernel's time
    cause: Cause


class KernelMetrics(Struct, frozen=True):
    name: str
    count: int
    total_ns: int | None
    bound: Bound | None
    compute_share: float | None
    memory_share: float | None
    occupancy: float | None
    memory_bytes: int | None
    bytes_per_second: float | None
    peak_bytes_per_second: float | None
    flops_per_byte: float | None
    flops_per_second: float | None
    roof_flops_per_second: float | None
    counters: list[str]
    short_name: str
    causes: list[Cause]
    ncu_savings: dict[str, float]  # by cause, the share of its time that ncu's own rules would save
    dram_share: float | None
    waves: float | None
    block_threads: float | None
    active_share: float | None
    used_share: float | None
    ceilings: dict[str, float] = {}  # by cause, the most of its time that could go
    signals: dict[str, float] = {}
    lines: list[LineCost] = []
    explanation: str = ""
    remedy: str = ""
