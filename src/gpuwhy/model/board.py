"""The report's board state and memory use. docs/json.md describes the fields."""

from msgspec import Struct


class Board(Struct, frozen=True):
    model: str | None
    power_mode: str | None
    clocks_pinned: bool | None
    samples: int
    duration_ns: int | None
    gpu_percent_mean: float | None
    gpu_percent_max: float | None
    gpu_mhz_mean: float | None
    cpu_percent_mean: float | None
    cores: int | None
    cores_off: int | None
    memory_percent_mean: float | None
    ram_peak_bytes: int | None
    ram_total_bytes: int | None
    swap_peak_bytes: int | None
    temperature_max: float | None
    power_watts_mean: float | None
    power_watts_max: float | None
    energy_joules: float | None
    joules_per_iteration: float | None
    bytes_per_second: float | None
    idle_bytes_per_second: float | None
    peak_bytes_per_second: float | None
    is_jetson: bool
    gpu_saturated_share: float | None  # of the samples
    busy_core_share: float | None  # of the samples, those with one core saturated and most others not
    memory_mhz_mean: float | None
    memory_mhz_limit: float | None
    power_limit_watts: float | None = None


class ProcessMemory(Struct, frozen=True):
    peak_bytes: int | None
    rss_peak_bytes: int | None
    nvmap_peak_bytes: int | None
    growth_bytes_per_iteration: int | None
    traced_gpu_peak_bytes: int | None
    traced_host_peak_bytes: int | None
    unexplained_share: float | None


class MemoryHolder(Struct, frozen=True):
    """The blocks of GPU memory that one operator, on one line, held at the peak."""

    operator: str | None
    count: int
    bytes: int
    file: str | None
    line: int | None
