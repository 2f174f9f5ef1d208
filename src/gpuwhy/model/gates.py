"""What a gate decides, and what keeps it from deciding."""

from enum import Enum, StrEnum, auto

from msgspec import Struct


class Outcome(StrEnum):
    PASSED = auto()
    FAILED = auto()
    UNDECIDED = auto()


class Flaw(Enum):
    """Why evidence cannot bear a gate."""

    DAMAGED = auto()
    CRASHED = auto()
    REPLAYED = auto()
    LOST_WORK = auto()
    NO_MEASURE = auto()
    NO_COMMON_MEASURE = auto()
    MINOR_LOOP = auto()
    SERVER = auto()
    FEW_ITERATIONS = auto()
    FEW_SAMPLES = auto()
    UNKNOWN_NOISE = auto()
    NOISY = auto()
    UNRELATED = auto()
    BATCHES_DIFFER = auto()
    UNMATCHED_LOOP = auto()
    UNMATCHED_CLASS = auto()
    OTHER_ITERATION = auto()


class Objection(Struct, frozen=True):
    flaw: Flaw
    capture: str = ""
    about: str = ""  # a reader's own words, or the name of a loop or a class
    found: float = 0  # a count, a share or an exit code
    needed: float = 0


class Decision(Struct, frozen=True):
    """On one measure of one loop. The value is a figure held to a budget, or the change between two runs."""

    measure: str
    outcome: Outcome
    value: float | None = None
    objections: list[Objection] = []
    loop: str | None = None  # its name, if it is not the main one


def overall(outcomes: list[Outcome]) -> Outcome:
    """A sure failure stands, whatever else is in doubt."""
    return next(each for each in (Outcome.FAILED, Outcome.UNDECIDED, Outcome.PASSED) if each in outcomes)
