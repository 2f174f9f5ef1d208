"""What a profiler's summary can support: its tables, one-time costs, and bounds on waits and on calls per iteration."""

from collections import defaultdict
from dataclasses import replace

from gpuwhy.analysis.gpu.startup import MIN_NS, TIMES_THE_USUAL
from gpuwhy.analysis.layer_names import ENQUEUE
from gpuwhy.analysis.run import Run
from gpuwhy.frameworks.cuda import call_kind
from gpuwhy.model.facts import Total
from gpuwhy.model.meaning import COPIES, FREES, SYNCS, CallKind
from gpuwhy.model.report import CallCount, RangeSummary, Summary, Transfer, Wait
from gpuwhy.model.trace import Trace
from gpuwhy.model.units import SECOND, counted, duration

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
            by_name[each.name, each.domain, at * each.name.endswith(("…", "..."))].append(each)
    return sorted(map(_joined, by_name.values()), key=lambda row: (-row.total, row.name))


def summaries(trace: Trace, name: str) -> list[Summary]:
    return [
        Summary(r.name, r.count, r.total, round(r.total / max(r.count, 1)), r.median, r.least, r.most)
        for r in table(trace, name)
    ]


def ranges(trace: Trace) -> list[RangeSummary]:
    rows = zip(summaries(trace, "ranges"), table(trace, "ranges"), strict=True)
    return [
        RangeSummary(**vars(row), kind="user", domain=each.domain, gpu_ns=None, waited_for_gpu_ns=None)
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


def startup_ns(row: Total, work: list[Total]) -> int:
    """A call's longest time, if that is far above its others and no GPU work could account for it."""
    kind, longest = call_kind(row.name), row.most or 0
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
    work, found = gpu_work(trace), []
    gpu_ns = sum(each.total for each in work)
    for row in table(trace, "api"):
        kind, once_ns = call_kind(row.name), startup_ns(row, work)
        if once_ns:
            rest = (
                f", and the other {counted(row.count - 1, 'call')} average "
                f"{duration((row.total - once_ns) / (row.count - 1))}"
                if row.count > 1
                else ""
            )
            text = f"one call of {duration(once_ns)} looks like one-time initialisation{rest}"
        elif kind in (*SYNCS, CallKind.COPY, *FREES):
            verb = "waits" if kind in SYNCS else "can wait"
            text = (
                f"it {verb} for the GPU, whose work totals {duration(gpu_ns) if work else 'an unknown time'}"
            )
        else:
            continue
        unknown = dict.fromkeys(
            (
                "wall_ns",
                "waited_for_gpu_ns",
                "waited_for_accelerator_ns",
                "own_ns",
                "unexplained_ns",
                "profiler_ns",
                "inside",
            )
        )
        wait = Wait(
            row.name,
            row.count,
            row.total,
            startup_ns=once_ns,
            startup_count=int(once_ns > 0),
            implicit=kind not in SYNCS,
            waited_for=[],
            explanation=text,
            **unknown,
        )
        found.append(wait)
    return found


def iteration_count(run: Run) -> tuple[int | None, str]:
    """The user's number, else that of TensorRT's inferences."""
    enqueued = sum(row.count for row in table(run.trace, "ranges") if ENQUEUE.fullmatch(row.name))
    return (
        (run.expected_iterations, "iteration") if run.expected_iterations else (enqueued or None, "inference")
    )


def call_bounds(run: Run) -> list[CallCount]:
    (passes, noun), found = iteration_count(run), []
    for row in sorted(table(run.trace, "api"), key=lambda row: (-row.count, row.name)) if passes else ():
        most, rest = divmod(row.count, passes or 1)
        text = (
            f"at most {most:,} in each" + f", with {rest:,} or more besides" * bool(rest)
            if most
            else "not in every one"
        )
        words = f"{row.count:,} in {counted(passes or 1, noun)}: {text}"
        found.append(
            CallCount(
                row.name, row.count, None, None, None, None, None, [], words, at_most_per_iteration=most
            )
        )
    return found
