"""What decides which calls paid for one-time initialisation. That of several pieces joins into that of the run."""

from typing import NamedTuple

from msgspec import Struct

TIME_UNIT_NS = 100_000


class CallId(NamedTuple):
    """It is the same in every piece that holds the call."""

    thread: int
    start_ns: int
    end_ns: int


class SlowCall(NamedTuple):
    id: CallId
    kind: int
    name: str
    process: int
    own_ns: int  # not spent waiting
    kernel: str | None  # that it launches, as a key of `Usage.first_launch`
    in_loop: bool


class Suspects(Struct, frozen=True):
    certain: list[CallId]
    in_loop: list[CallId]  # their job is initialisation, but they may recur
    slow: list[SlowCall]


class Usage(Struct, frozen=True):
    """What slow calls are judged against."""

    first_use: dict[int, int]  # of the GPU, by each process
    last_use: dict[int, int]
    first_work: int
    first_launch: dict[str, int]  # of each kernel on each device
    times: dict[str, dict[int, int]]  # for each call's name, how many take so many TIME_UNIT_NS
    devices: list[int]  # that have work
