"""What a profiler's summary can support: its tables, one-time costs, and bounds on waits and on calls per iteration."""

from collections import defaultdict

from msgspec.structs import asdict

from gpuwhy.analysis.gpu.startup import TIMES_THE_USUAL
from gpuwhy.analysis.gpu.startup_signs import MIN_NS
from gpuwhy.analysis.summary import benchmarks
from gpuwhy.model.facts import LEFT_OUT, OVERALL, OWN_TIME, Total
from gpuwhy.model.meaning import COPIES, DOES_WORK, FREES, SYNCS, CallKind, Role
from gpuwhy.model.records import replace
from gpuwhy.model.report import (
    CallCount,
    IterationSummary,
    Latency,
    RangeRole,
    RangeSummary,
    Summary,
    Transfer,
    Wait,
)
from gpuwhy.model.trace import Trace
from gpuwhy.model.units import MS, SECOND

QUEUE_DEPTH = 1024  # launches; a call cannot wait for more work than CUDA queues
_MAY_WAIT = (*COPIES, *FREES, CallKind.PREFETCH, CallKind.LAUNCH)


def _joined(rows: list[Total]) -> Total:
    leasts, mosts = [each.least for each in rows], [each.most for each in rows]
    return replace(
        rows[0],
        count=sum(each.count for each in rows),
        total=min(sum(each.total for each in rows), 2**62),
        median=rows[0].median if len(rows) == 1 else None,
        least=None if None in leasts else min(each or 0 for each in leasts),
        most=None if None in mosts else max(each or 0 for each in mosts),
    )


def table(trace: Trace, name: str) -> list[Total]:
    """The largest first. Kernels whose names the profiler cut to the same text stay apart."""
    by_name = defaultdict(list)
    for at, each in enumerate(trace.totals):
        if each.table == name:
            by_name[each.name, each.domain, at if each.is_cut else 0].append(each)
    return sorted(map(_joined, by_name.values()), key=lambda row: (-row.total, row.name))


def left_out_ns(trace: Trace, name: str) -> int:
    """The time of a table's rows that were not pasted."""
    return sum(each.total for each in table(trace, LEFT_OUT) if each.name == name)


def total_ns(trace: Trace, name: str) -> int:
    """The time of a whole table, with the rows that were not pasted."""
    return sum(row.total for row in table(trace, name)) + left_out_ns(trace, name)


def is_fuller(trace: Trace, name: str) -> bool:
    """Whether a paste's summary counts more than the rows of its trace, which are then an excerpt."""
    return sum(each.count for each in table(trace, name)) > len(trace.work)


def summaries(trace: Trace, name: str) -> list[Summary]:
    return [
        Summary(r.name, r.count, r.total, round(r.total / max(r.count, 1)), r.median, r.least, r.most)
        for r in table(trace, name)
    ]


def range_role(roles: int) -> RangeRole | None:
    known = {
        Role.PROFILER_STEP: RangeRole.PROFILER_STEP,
        Role.ENGINE: RangeRole.ENGINE,
        Role.DATA_LOADER: RangeRole.DATA_LOADER,
    }
    return next((shown for role, shown in known.items() if role & roles), None)


def ranges(trace: Trace) -> list[RangeSummary]:
    rows = zip(summaries(trace, "ranges"), table(trace, "ranges"), strict=True)
    return [
        RangeSummary(
            **asdict(row),
            kind="user",
            domain=each.domain,
            gpu_ns=None,
            waited_for_gpu_ns=None,
            role=range_role(trace.meaning.ranges[row.name].roles),
        )
        for row, each in rows
    ]


def transfers(trace: Trace) -> list[Transfer]:
    sizes, found = {row.name: row for row in table(trace, "sizes")}, []
    for row in table(trace, "transfers"):
        size = sizes.pop(row.name).total if row.name in sizes else None
        rate = size * SECOND / row.total if size and row.total else None
        found.append(Transfer(row.name, row.count, row.total, row.median, size, rate, None, None))
    return found + [
        Transfer(row.name, row.count, None, None, row.total, None, None, None) for row in sizes.values()
    ]


def gpu_work(trace: Trace) -> list[Total]:
    return sorted(table(trace, "kernels") + table(trace, "transfers"), key=lambda row: -row.total)


def lacks_graph_kernels(trace: Trace) -> bool:
    """A graph that was traced as a whole is in no table of kernels, so other launches account for every row."""
    kernels = sum(row.count for row in table(trace, "kernels"))
    launches = [row for row in table(trace, "api") if trace.meaning.calls[row.name] == CallKind.LAUNCH]
    plain = [row for row in launches if row.name not in trace.meaning.graph_launches]
    is_whole = kernels > 0 and not left_out_ns(trace, "kernels")
    return is_whole and len(plain) < len(launches) and kernels <= sum(row.count for row in plain)


def gpu_ns(trace: Trace) -> int:
    """The time of the GPU's work that the summary counts."""
    return total_ns(trace, "kernels") + total_ns(trace, "transfers")


def known_gpu_ns(trace: Trace) -> int | None:
    """The time of all the GPU's work, unless the summary lacks kernels."""
    if not table(trace, "kernels") or lacks_graph_kernels(trace):
        return None
    return gpu_ns(trace)


def least_run_ns(trace: Trace) -> int:
    """A summary has no wall time, but the run took at least as long as the GPU's work, or PyTorch's on the CPU."""
    return max(gpu_ns(trace), total_ns(trace, OVERALL))


def host_code(trace: Trace) -> list[Total]:
    """The ranges of PyTorch's table that keep the CPU for far longer than it takes to launch an operator."""
    return [row for row in table(trace, OWN_TIME) if row.total >= row.count * MS]


def _startup_ns(row: Total, kind: CallKind, work: list[Total]) -> int:
    """A call's longest time, if that is far above its others and no GPU work could account for it."""
    longest = row.most or 0
    if longest < MIN_NS or kind in (*SYNCS, CallKind.POLL, CallKind.SHUTDOWN, CallKind.PROFILER):
        return 0
    if kind in _MAY_WAIT:
        total, count = sum(each.total for each in work), sum(each.count for each in work)
        queued = QUEUE_DEPTH * total / max(count, 1) + max(
            (each.most or each.total for each in work), default=0
        )
        if not work or longest <= 2 * min(total, queued):
            return 0
    usual = min(row.median or longest, (row.total - longest) / (row.count - 1)) if row.count > 1 else 0
    return longest if kind == CallKind.INIT or longest >= TIMES_THE_USUAL * usual else 0


def waits(trace: Trace) -> list[Wait]:
    """The calls that can wait, or that seem to have paid for initialisation."""
    work, found = gpu_work(trace), []
    for row in table(trace, "api"):
        kind = trace.meaning.calls[row.name]
        once_ns = _startup_ns(row, kind, work)
        if once_ns or kind in (*SYNCS, CallKind.COPY, *FREES):
            wait = Wait(
                row.name,
                row.count,
                row.total,
                wall_ns=None,
                waited_for_gpu_ns=None,
                waited_for_accelerator_ns=None,
                own_ns=None,
                unexplained_ns=None,
                startup_ns=once_ns,
                startup_count=int(once_ns > 0),
                profiler_ns=None,
                implicit=kind not in SYNCS,
                waited_for=[],
                inside=None,
                explanation="",
            )
            found.append(wait)
    return found


def iteration_count(trace: Trace, given: int | None) -> tuple[int | None, str]:
    """The user's number, else that of an engine's inferences."""
    if given:
        return given, "iteration"
    known = trace.meaning.ranges
    return sum(
        row.count for row in table(trace, "ranges") if Role.ENQUEUE in known[row.name].roles
    ) or None, "inference"


def iterations(trace: Trace, given: int | None) -> IterationSummary:
    if run := benchmarks.subject(trace):
        return IterationSummary(run.count, noun=run.noun, mean_ns=run.pace_ns, per_second=run.per_second)
    timing = trace.engine and trace.engine.timing
    if timing and timing.per_second:
        pace_ns, gpu_ns = round(SECOND / timing.per_second), timing.gpu.mean_ns
        return IterationSummary(
            timing.count, noun="inference", mean_ns=pace_ns, per_second=timing.per_second, gpu_busy_ns=gpu_ns
        )
    if trace.flow and (period := trace.flow.period) and period.mean_ns:
        times = {f"{key}_ns": getattr(period, f"{key}_ns") for key in ("mean", "median", "p99", "max")}
        return IterationSummary(trace.flow.frames, noun="frame", per_second=SECOND / period.mean_ns, **times)
    count, noun = iteration_count(trace, given)
    return IterationSummary(count, noun=noun) if count else IterationSummary()


def call_bounds(trace: Trace, passes: int) -> list[CallCount]:
    """The most often that each iteration can have made each call."""
    return [
        CallCount(
            row.name,
            row.count,
            None,
            None,
            None,
            None,
            None,
            [],
            "",
            row.count // passes,
            does_work=trace.meaning.calls[row.name] in DOES_WORK,
        )
        for row in sorted(table(trace, "api"), key=lambda row: (-row.count, row.name))
    ]


def latency(trace: Trace) -> Latency | None:
    return (
        Latency(trace.flow.latency.median_ns or 0, trace.flow.latency.p99_ns or 0, None)
        if trace.flow
        else None
    )
