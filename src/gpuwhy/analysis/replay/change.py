"""What a fix does to a run, in terms that the replay understands."""

from typing import TypeAlias

import numpy as np
from msgspec import Struct

from gpuwhy.model.arrays import Floats, Ints, searchsorted
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import WaitReason
from gpuwhy.model.report import SavingKind

Factor: TypeAlias = float | Floats  # the share of the time that remains, for all rows or for each


class Change(Struct, frozen=True):
    """Rows are sorted. Changes add up, and two factors for one row multiply."""

    calls: tuple[tuple[Ints, Factor], ...] = ()
    work: tuple[tuple[Ints, Factor], ...] = ()
    host: tuple[tuple[int, Intervals, float], ...] = ()  # the thread, when, and the factor
    unblocked: tuple[Ints, ...] = ()
    overlapped: tuple[tuple[Ints, Factor], ...] = ()  # work that still runs, but beside its stream
    least_pace_ns: int = 0
    workers: tuple[tuple[int, float], ...] = ()  # a thread, and the share of its items that it keeps
    uncontended: tuple[WaitReason, ...] = ()  # kinds of resource that threads no longer share
    is_supplied: bool = False  # other threads keep up with those that feed the GPU
    graphed: tuple[tuple[Ints, int], ...] = ()  # work, and the longest gap that is left before each
    once_ns: int = 0  # what the change itself costs, once in a run

    def __add__(self, other: "Change") -> "Change":
        return Change(
            self.calls + other.calls,
            self.work + other.work,
            self.host + other.host,
            self.unblocked + other.unblocked,
            self.overlapped + other.overlapped,
            max(self.least_pace_ns, other.least_pace_ns),
            self.workers + other.workers,
            self.uncontended + other.uncontended,
            self.is_supplied or other.is_supplied,
            self.graphed + other.graphed,
            self.once_ns + other.once_ns,
        )


def cheaper(calls: Ints, factor: Factor) -> Change:
    return Change(calls=((calls, factor),))


def unblock(calls: Ints) -> Change:
    return Change(unblocked=(calls,))


def remove(calls: Ints) -> Change:
    return cheaper(calls, 0.0) + unblock(calls)


def shorten(work: Ints, factor: Factor) -> Change:
    return Change(work=((work, factor),))


def overlap(work: Ints, still_exposed: Factor) -> Change:
    return Change(overlapped=((work, still_exposed),))


def close_gaps(work: Ints, gap_ns: int) -> Change:
    return Change(graphed=((work, gap_ns),))


def cut_host(by_thread: dict[int, Intervals], factor: float) -> Change:
    return Change(host=tuple((thread, spans, factor) for thread, spans in by_thread.items()))


def factors(parts: tuple[tuple[Ints, Factor], ...], rows: Ints) -> Floats:
    """The combined factor for each of these rows."""
    combined = np.ones(len(rows))
    for changed, factor in parts:
        if len(changed):
            at = searchsorted(changed, rows).clip(max=len(changed) - 1)
            combined *= np.where(
                changed[at] == rows, factor[at] if isinstance(factor, np.ndarray) else factor, 1.0
            )
    return combined


class Fix(Struct, frozen=True):
    """The expected change, between a cautious and a hopeful one."""

    expected: Change
    assumption: str
    cautious: Change | None = None
    hopeful: Change | None = None
    kind: SavingKind | None = SavingKind.ESTIMATE  # None for a mere example, which only `whatif` shows

    def __add__(self, other: "Fix") -> "Fix":
        return Fix(
            self.expected + other.expected,
            f"{self.assumption} {other.assumption}".strip(),
            (self.cautious or self.expected) + (other.cautious or other.expected),
            (self.hopeful or self.expected) + (other.hopeful or other.expected),
        )
