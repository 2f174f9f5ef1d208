"""What a rule is, and what it returns. A rule's module docstring is its page of the manual."""

from collections.abc import Callable
from typing import TypeAlias

from msgspec import Struct, field

from gpuwhy.analysis.latency.account import Named
from gpuwhy.analysis.replay.change import Fix
from gpuwhy.findings.preconditions import Precondition
from gpuwhy.model.arrays import Ints, no_ints
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import Frame
from gpuwhy.model.report import Limit, Location, SavingKind
from gpuwhy.model.trace import Content


class Estimate(Struct, frozen=True):
    """A saving that the replay cannot give: shares of a time, which `runs` iterations took."""

    share: float
    low_share: float
    high_share: float
    whole_ns: int
    runs: int | None
    assumption: str
    kind: SavingKind = SavingKind.ESTIMATE
    of: str | None = None  # that time, if it is neither an iteration nor the run


class Diagnosis(Struct, frozen=True):
    title: str
    cost_ns: int
    evidence: list[str]
    fix: Fix | None
    because: str | None = None  # the verdict's clause if this comes first; the title serves otherwise
    name: str | None = None  # the kernel, engine, function or range at fault
    line: Frame | None = None  # the slowest, where samples show it
    place: Location | None = None  # in a kernel
    delays: list[Named] = []  # what makes requests or iterations slow
    named_place: str | None = None  # a name that holds a file and a line
    advice: str | None = None  # in place of the page's, where the evidence allows better
    preconditions: frozenset[Precondition] = frozenset()  # which choose among the page's advice
    limit: Limit | None = None  # if it is not the rule's usual one
    calls: Ints = field(default_factory=no_ints)
    work: Ints = field(default_factory=no_ints)
    ranges: Ints = field(default_factory=no_ints)
    idle: Intervals = field(default_factory=Intervals)
    estimate: Estimate | None = None
    share: float | None = None  # how much of the run it concerns, if the cost over the focus does not say
    one_time: bool = False
    sets_pace: bool = False  # all else waits for it, so it explains all of the time
    is_waiting: bool = False  # the thread at fault is blocked, rather than computing
    is_plain: bool = False  # it names an entry of the ledger, and no cause
    is_measured: bool = False  # it names a kernel's limit, which matters however little could be saved
    is_hint: bool = False  # the capture cannot show how much of the wall time it accounts for
    fires: bool = True  # if not, the fix can still be priced on request


# Each parameter is named for the part of `analysis.run.Run` that it is given.
Check: TypeAlias = Callable[..., Diagnosis | None]


class Rule(Struct, frozen=True):
    id: str
    limit: Limit
    # By what each needs. The first that the capture allows is run. GPU_WORK must be the chosen GPU's, and
    # only COUNTERS can do without the program's real times.
    checks: dict[Content, Check]
    is_symptom: bool = False  # it says where the time goes, and another rule may know why
    is_of_requests: bool = False
    is_of_elements: bool = False
