"""The report's operators, collectives and token generation. docs/json.md describes the fields."""

from msgspec import Struct

from gpuwhy.model.kernel_metrics import Bound


class Category(Struct, frozen=True):
    name: str
    total_ns: int
    share: float


class Operator(Struct, frozen=True):
    """Its calls with one set of shapes. The work is that of all of them."""

    name: str
    shapes: str | None
    dtype: str | None
    category: str
    count: int
    gpu_ns: int | None
    flops: float | None
    bytes: float | None
    flops_per_second: float | None
    bytes_per_second: float | None
    share_of_peak: float | None
    bound: Bound | None  # the roof that is nearer
    file: str | None = None
    line: int | None = None


class Utilisation(Struct, frozen=True):
    """Of the steady iterations, or without a loop of the run."""

    flops: float  # of matrix products, convolutions and attention, in one iteration
    flops_per_second: float
    share_of_peak: float | None
    covered_share: float  # of those kernels' time, that whose shapes are known


class CollectiveSummary(Struct, frozen=True):
    name: str
    group: str | None
    count: int
    bytes: int | None
    total_ns: int
    median_ns: int
    transfer_ns: int | None  # if each took as long as the fastest of its size
    waiting_ns: int | None  # the rest
    bytes_per_second: float | None  # while it transfers


class Generation(Struct, frozen=True):
    """Of a model that generates tokens. The shares are of the subject."""

    first_token_ns: int | None  # a prefill, without any wait in a server's queue
    token_ns: int | None
    batch: int | None
    sampler_share: float | None
    scheduler_share: float | None
