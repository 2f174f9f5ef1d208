"""One run, reduced to what a comparison needs."""

from msgspec import Struct

from gpuwhy.analysis.compare.loops import Loop
from gpuwhy.analysis.operators.networks import Networks
from gpuwhy.model.arrays import Ints
from gpuwhy.model.ledger import Ledger
from gpuwhy.model.operators import Category, Operator
from gpuwhy.model.report import KernelSummary, RangeSummary, Summary, Transfer, Wait
from gpuwhy.model.trace import Trace


class Side(Struct, frozen=True):
    """The tables are of the steady state if both runs have one, and else of the whole run."""

    trace: Trace
    length_ns: int
    iterations: int  # in that length, or 0
    has_loop: bool
    passes: int | None  # in the whole run
    noun: str
    loop: Loop | None  # if the tables are of it
    devices: list[int]  # those that worked
    members: int  # the ranks or GPUs of a job, which its tables add up
    all_kernels: list[KernelSummary]
    time: dict[str, int]
    ledger: Ledger | None  # where it is about the same stretch
    kernels: list[KernelSummary]
    transfers: list[Transfer]
    api: list[Summary]
    ranges: list[RangeSummary]
    categories: list[Category]
    operators: list[Operator]
    waits: list[Wait]
    request_times: Ints | None
    networks: Networks
