"""Which of a kernel's causes went or came between two sets of counters."""

from gpuwhy.analysis.gpu.kernel_metrics import Measured
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.kernel_metrics import KernelMetrics
from gpuwhy.model.records import replace
from gpuwhy.model.report import CauseChange
from gpuwhy.model.trace import Trace
from gpuwhy.model.units import clipped


def _change(before: KernelMetrics, after: KernelMetrics) -> CauseChange:
    before_ns, after_ns = (
        None if each.total_ns is None else each.total_ns // each.count for each in (before, after)
    )
    gone, came = (
        [each for each in one.causes if each not in other.causes]
        for one, other in ((before, after), (after, before))
    )
    return CauseChange(before.short_name, after.short_name, before_ns, after_ns, gone, came)


def changes(traces: tuple[Trace, Trace], before: Measured, after: Measured) -> list[CauseChange]:
    """Kernels are paired by name. If one is left on each side, it was renamed."""
    old, new = (
        {trace.meaning.kernels[row.name].label: row for row in side.rows}
        for trace, side in zip(traces, (before, after), strict=True)
    )
    pairs = [(row, new[name]) for name, row in old.items() if name in new]
    gone, came = (
        [row for name, row in one.items() if name not in other] for one, other in ((old, new), (new, old))
    )
    return [_change(*pair) for pair in ([(gone[0], came[0])] if len(gone) == len(came) == 1 else []) + pairs]


def only(trace: Trace, wanted: str) -> Trace:
    """The counters of one kernel."""
    known = trace.meaning.kernels
    names = {each.name for each in trace.kernel_counters}
    chosen = {name for name in names if wanted in (name, known[name].function, known[name].label)}
    if len(chosen) != 1:
        choices = ", ".join(sorted(clipped(known[name].label) for name in chosen or names)) or "none"
        raise GpuwhyError(f"{wanted!r} does not name one kernel with counters. The choices are: {choices}.")
    return replace(
        trace,
        kernel_counters=[each for each in trace.kernel_counters if each.name in chosen],
        totals=[each for each in trace.totals if each.name in chosen],
    )
