"""The ledger: a tree that divides the time of the subject, and whose children sum to their parent."""

from collections.abc import Callable, Iterable
from enum import StrEnum

import numpy as np
from msgspec import Struct, field

from gpuwhy.model.arrays import Ints, no_ints
from gpuwhy.model.intervals import Intervals


class EntryKind(StrEnum):
    KERNEL = "kernel"
    MEMSET = "memset"
    COPY = "copy"
    COMMUNICATION = "communication"
    ACCELERATOR = "accelerator"
    LAUNCH = "launch"
    HOST = "host"
    WAIT = "wait"
    COMPILE = "compile"
    STARTUP = "startup"
    PROFILER = "profiler"
    UNKNOWN = "unknown"


MEANINGS = {
    EntryKind.KERNEL: "kernels",
    EntryKind.MEMSET: "memsets",
    EntryKind.COPY: "copies",
    EntryKind.COMMUNICATION: "communication with other GPUs",
    EntryKind.ACCELERATOR: "an accelerator beside the GPU",
    EntryKind.LAUNCH: "launching",
    EntryKind.HOST: "host code",
    EntryKind.WAIT: "waiting on the host",
    EntryKind.COMPILE: "compilation",
    EntryKind.STARTUP: "one-time initialisation",
    EntryKind.PROFILER: "the profiler's own work",
    EntryKind.UNKNOWN: "unknown",
}
REST = "the rest"  # the name of an entry that holds its parent's small parts


class Support(Struct, frozen=True, eq=False):
    """The time that a part of the ledger consists of, and the rows of the Trace that fill it."""

    spans: Intervals
    ranges: Ints = field(default_factory=no_ints)
    work: Ints = field(default_factory=no_ints)
    os_calls: Ints = field(default_factory=no_ints)


def joined(supports: Iterable[Callable[[], Support]]) -> Support:
    parts = [Support(Intervals()), *(each() for each in supports)]
    rows = (
        np.concatenate([getattr(each, table) for each in parts]) for table in ("ranges", "work", "os_calls")
    )
    return Support(Intervals.union(each.spans for each in parts), *rows)


class Entry(Struct, frozen=True):
    id: int
    parent: int | None
    kind: EntryKind
    name: str
    total_ns: int
    share: float  # of the subject
    file: str | None = None
    line: int | None = None


class Ledger(Struct, frozen=True):
    subject: str = ""
    total_ns: int = 0
    passes: int | None = None  # that the total holds, if the subject is a loop
    entries: list[Entry] = []  # each before its children, and the largest first

    def children(self, parent: int | None) -> list[Entry]:
        return [each for each in self.entries if each.parent == parent]

    def top(self, kind: EntryKind) -> Entry | None:
        return next((each for each in self.children(None) if each.kind == kind), None)
