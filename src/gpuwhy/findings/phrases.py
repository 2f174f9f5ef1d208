"""Words that several rules use."""

from gpuwhy.analysis.summary.tables import longest
from gpuwhy.model.advice import SHOWS_HOST_CODE
from gpuwhy.model.arrays import Ints
from gpuwhy.model.report import HostShare, HostSource, RangeRole
from gpuwhy.model.scale import Scale
from gpuwhy.model.trace import Trace
from gpuwhy.model.units import clipped, duration
from gpuwhy.model.wait_words import awaited


def call_lines(trace: Trace, scale: Scale, calls: Ints) -> list[str]:
    return [
        f"{name}: {scale.each_count(count, 'call')}, taking {duration(scale.per_iteration(ns))}."
        for name, count, ns in longest(trace, trace.calls.name[calls], trace.calls.duration[calls], 4)
    ]


def host_code(share: HostShare) -> str:
    name = clipped(share.name, 60)
    if share.source == HostSource.WAIT:
        return f"a wait for {awaited(share.name)}"
    if share.role == RangeRole.DATA_LOADER:
        return "the DataLoader"
    return {
        HostSource.RANGE: f"'{name}'",
        HostSource.OS_CALL: f"the system call {name}",
        HostSource.SAMPLES: name,
        HostSource.LINE: name,
        HostSource.NONE: "host code",
    }[share.source]


def moved_wait(freed: str, burdened: str) -> str:
    return f"Without the wait in {freed}, the CPU waits in {burdened} instead: the wait only moves."


def host_lines(scale: Scale, parts: list[HostShare], whole_ns: int) -> list[str]:
    """Where some host time went: each part with a tenth of it or more."""
    return [
        f"Nothing was recorded for {scale.each(part.total_ns)}. {SHOWS_HOST_CODE}"
        if part.source == HostSource.NONE
        else f"The CPU spends {scale.each(part.total_ns)} in {host_code(part)}."
        for part in parts[:3]
        if 10 * part.total_ns >= whole_ns
    ]
