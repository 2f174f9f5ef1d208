"""What a rule is, and what it returns."""

from collections.abc import Callable
from dataclasses import dataclass, field

from gpuwhy.analysis.replay.change import Fix
from gpuwhy.findings.scene import Scene
from gpuwhy.model.arrays import Ints, no_ints
from gpuwhy.model.intervals import Intervals


@dataclass(frozen=True)
class Estimate:
    """A saving where there is no timeline to replay: a share of some GPU time, which `runs` iterations took."""

    share: float
    whole_ns: int
    runs: int | None
    assumption: str


@dataclass(frozen=True)
class Diagnosis:
    title: str
    cost_ns: int
    evidence: list[str]
    fix: Fix | None
    calls: Ints = field(default_factory=no_ints)
    work: Ints = field(default_factory=no_ints)
    ranges: Ints = field(default_factory=no_ints)
    idle: Intervals = field(default_factory=Intervals)
    absorbs: tuple[str, ...] = ()  # rules that only see another side of this cause
    estimate: Estimate | None = None
    share: float | None = None  # how much of the run it concerns, if the cost over the focus does not say
    one_time: bool = False
    bounds: bool = False  # this is what bounds the program, whatever a fix would save
    fires: bool = True  # if not, the fix can still be priced on request


@dataclass(frozen=True)
class Rule:
    """The texts are what `gpuwhy explain` prints and the manual holds."""

    id: str
    summary: str
    why: str
    signs: str
    estimate: str
    fixes: dict[
        str, str
    ]  # by stack; "CUDA C++" serves for any that is not listed, and "Jetson" is added there
    check: Callable[[Scene], Diagnosis | None]
    example: str | None = None
    without_timeline: Callable[[Scene], Diagnosis | None] | None = None  # for a capture with no GPU work
    needs_real_times: bool = True

    @property
    def sections(self) -> dict[str, str]:
        return {
            "Why it matters": self.why,
            "How it is found": self.signs,
            "How the saving is estimated": self.estimate,
        }
