"""The ranks of one job: what is learnt from each alone, and what the report says of them together."""

from msgspec import Struct


class Rank(Struct, frozen=True):
    """Times are for the steady state, or for the run where there are no iterations."""

    rank: int
    path: str
    device: str | None
    length_ns: int
    time: dict[str, int]
    iterations: int | None
    iteration_ns: int | None
    communication_ns: int | None
    exposed_communication_ns: int | None
    clock_offset_ns: int | None
    late_ns: int | None
    last_count: int | None


class Failure(Struct, frozen=True):
    path: str
    error: str
