"""Each kernel's counters over all its launches, and what bounds it."""

from collections import defaultdict
from collections.abc import Mapping

from gpuwhy.analysis.gpu import causes
from gpuwhy.model import shares
from gpuwhy.model.counters import LIMITS, Cause, KernelCounters, LineCounts
from gpuwhy.model.kernel_metrics import Bound, KernelMetrics, LineCost
from gpuwhy.model.meaning import KernelCategory, KernelName
from gpuwhy.model.records import replace
from gpuwhy.model.trace import Trace
from gpuwhy.model.units import SECOND, share

MAX_LINES = 10


def _bound(compute: float | None, memory: float | None) -> Bound | None:
    if max(compute or 0, memory or 0) >= causes.BUSY:
        return Bound.MEMORY if (memory or 0) >= (compute or 0) else Bound.COMPUTE
    return None if compute is None or memory is None else Bound.LATENCY


def _lines(counts: list[LineCounts], ceilings: dict[Cause, float | None]) -> list[LineCost]:
    """A line's share is its part of a cause, times that cause's part of the kernel. The first cause's line is first."""
    found: dict[tuple[str, int], LineCost] = {}
    for cause, weight in parts(ceilings).items():
        # What no instruction causes, such as low occupancy, is placed where the warps wait.
        ways = (cause, Cause.LATENCY, Cause.DEVICE_MEMORY, Cause.COMPUTE)
        measure = next((way for way in ways if any(way in each.amounts for each in counts)), cause)
        total = sum(each.amounts.get(measure, 0) for each in counts)
        for each in sorted(counts, key=lambda each: -each.amounts.get(measure, 0)):
            if (part := share(each.amounts.get(measure, 0), total)) >= shares.SMALL or (part and not found):
                found.setdefault((each.file, each.line), LineCost(each.file, each.line, weight * part, cause))
    rows = list(found.values())
    return [*rows[:1], *sorted(rows[1:], key=lambda each: -each.share)][:MAX_LINES]


def parts(ceilings: Mapping[Cause, float | None]) -> dict[Cause, float]:
    """Of the kernel's time, each fault takes its share of what the earlier ones leave, and a limit the rest."""
    found, left = dict[Cause, float](), 1.0
    for cause, ceiling in ceilings.items():
        if ceiling is not None and cause != Cause.NEAR_PEAK and left:
            found[cause] = left * (1 if cause in LIMITS else ceiling)
            left -= found[cause]
    return found


def _signals(launches: list[KernelCounters], weights: list[float]) -> dict[str, float]:
    found = {}
    for name in {name for each in launches for name in each.signals}:
        known = [
            (each.signals[name], weight)
            for each, weight in zip(launches, weights, strict=True)
            if name in each.signals
        ]
        found[name] = share(
            sum(value * weight for value, weight in known), sum(weight for _, weight in known)
        )
    return dict(sorted(found.items()))


def _summed(launches: list[KernelCounters], known: KernelName) -> KernelMetrics:
    timed = all(each.duration_ns for each in launches)
    weights = [each.count * ((each.duration_ns or 0) if timed else 1) for each in launches]

    def mean(name: str) -> float | None:
        known = [
            (value, weight)
            for each, weight in zip(launches, weights, strict=True)
            if (value := getattr(each, name)) is not None and weight
        ]
        return (
            sum(value * weight for value, weight in known) / sum(weight for _, weight in known)
            if known
            else None
        )

    def total(name: str) -> float | None:
        values = [getattr(each, name) for each in launches]
        return (
            None
            if None in values
            else sum(value * each.count for value, each in zip(values, launches, strict=True))
        )

    total_ns, size, flops = total("duration_ns"), total("memory_bytes"), total("flops")
    intensity = flops / size if flops and size else None
    memory_roof, compute_roof = mean("peak_bytes_per_second"), mean("peak_flops_per_second")
    compute, memory = mean("compute_share"), mean("memory_share")
    row = KernelMetrics(
        name=launches[0].name,
        count=sum(each.count for each in launches),
        total_ns=None if total_ns is None else round(min(total_ns, 2**62)),
        bound=_bound(compute, memory),
        compute_share=compute,
        memory_share=memory,
        occupancy=mean("occupancy"),
        memory_bytes=None if size is None else round(min(size, 2**62)),
        bytes_per_second=mean("bytes_per_second"),
        peak_bytes_per_second=memory_roof,
        flops_per_byte=intensity,
        flops_per_second=flops * SECOND / total_ns if flops and total_ns else None,
        roof_flops_per_second=min(intensity * memory_roof, compute_roof)
        if intensity and memory_roof and compute_roof
        else None,
        counters=launches[0].counters,
        short_name=known.label,
        causes=[],
        ncu_savings=max(launches, key=lambda each: each.duration_ns or 0).ruled,
        dram_share=mean("dram_share"),
        waves=mean("waves"),
        block_threads=mean("block_threads"),
        active_share=mean("active_share"),
        used_share=mean("used_share"),
    )
    signals = _signals(launches, weights)
    ceilings = causes.causes(row, signals, known.category == KernelCategory.MATMUL)
    busy = causes.loads(row, signals)
    return replace(
        row,
        bound=Bound.MEMORY
        if row.bound == Bound.COMPUTE and busy.get(Cause.COMPUTE, 0) < causes.BUSY
        else row.bound,
        causes=list(ceilings),
        ceilings={cause.value: each for cause, each in ceilings.items() if each is not None},
        signals=signals,
        lines=_lines(next((each.lines for each in launches if each.lines), []), ceilings),
    )


def share_of(some: list[KernelMetrics], rows: list[KernelMetrics]) -> float:
    """Of the time, or without times of the launches."""
    timed = all(row.total_ns for row in rows)
    return share(*(sum((row.total_ns or 0) if timed else row.count for row in each) for each in (some, rows)))


def kernel_metrics(trace: Trace) -> list[KernelMetrics]:
    by_name = defaultdict(list)
    for each in trace.kernel_counters:
        by_name[each.name].append(each)
    return sorted(
        (_summed(launches, trace.meaning.kernels[name]) for name, launches in by_name.items()),
        key=lambda row: (-(row.total_ns or 0), -(row.memory_bytes or 0), row.name),
    )


class Measured:
    """The kernels that have counters, the longest first."""

    def __init__(self, trace: Trace) -> None:
        self.rows = kernel_metrics(trace)
        self.by_name = {row.name: row for row in self.rows}
