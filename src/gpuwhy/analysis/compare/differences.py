"""Two runs side by side: what changed, whether that is more than noise, and where time only moved."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable

from gpuwhy.analysis.compare.basis import basis
from gpuwhy.analysis.gpu.wait_totals import wait_table
from gpuwhy.analysis.loops.call_counts import iteration_noun
from gpuwhy.analysis.loops.noise import margin_ns
from gpuwhy.analysis.operators.networks import networks
from gpuwhy.analysis.run import Run, Selection
from gpuwhy.analysis.summary import tables
from gpuwhy.analysis.threads.nesting import family, without_place
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.report import FORMAT_VERSION, ComparisonData, Difference, Move
from gpuwhy.model.trace import Content
from gpuwhy.model.units import SECOND, duration, listed, number, percent, share, short_kernel_name

RELATED_FROM = (
    0.2  # the share of kernel time, or of kernel names, that two runs of one program have in common
)
MOVED_FROM = 0.02  # of the time before

_Row = tuple[str, int | None, int]  # name, count and total time


def kernel_key(name: str) -> str:
    """A kernel's name without what the profilers' demanglers spell differently."""
    name = re.sub(r"\(anonymous namespace\)|<unnamed>|_GLOBAL__N\w+", "", name)
    name = re.sub(r"\{lambda\([^{}]*\)#(\d+)\}|\[lambda\([^\[\]]*\) \(instance (\d+)\)\]", r"L\1\2", name)
    name = name.replace("(bool)1", "true").replace("(bool)0", "false")
    name = re.sub(r"\([\w: ]+\)(?=-?\d)|(?<=\d)u?l{0,2}\b|\bconst\b|^void ", "", name)
    name = re.sub(r"\w+=", "", name)  # nvprof writes a template's arguments as int=4
    depth = 0
    for at, character in enumerate(name):  # parameters are named T1, T2 by one and by type by another
        depth += (character == "<") - (character == ">")
        if character == "(" and at and not depth:
            name = name[:at]
            break
    return name.replace(" ", "")


def _range_key(name: str) -> str:
    """An edit moves a function to another line."""
    return family(without_place(name))


def _differences(
    sides: list[tuple[Iterable[_Row], int]], key: Callable[[str], str] = str
) -> list[Difference]:
    names: dict[str, str] = {}
    sums: list[dict[str, list[float]]] = [defaultdict(lambda: [0.0, 0.0]) for _ in sides]
    counted = True
    for (rows, units), side in zip(sides, sums, strict=True):
        for name, count, total in rows:
            names.setdefault(common := key(name), name if key is not _range_key else common)
            side[common][0] += (count or 0) / units
            side[common][1] += total / units
            counted = count is not None
    found = []
    for common, name in names.items():
        (count_before, before), (count_after, after) = (side.get(common, (0.0, 0.0)) for side in sums)
        counts = (round(count_before, 3), round(count_after, 3)) if counted else (None, None)
        found.append(Difference(name, round(before), round(after), round(after) - round(before), *counts))
    return sorted(found, key=lambda row: (-abs(row.change_ns), row.name))


def _moves(before: Selection, after: Selection, before_ns: int) -> list[Move]:
    rows = [
        ([(w.api, w.count, w.waited_for_gpu_ns or 0) for w in wait_table(s)], _units(s))
        for s in (before, after)
    ]
    changes = _differences([(each, units) for each, units in rows])
    fell = [row for row in changes if row.change_ns < -MOVED_FROM * before_ns]
    rose = [row for row in changes if row.change_ns > MOVED_FROM * before_ns]
    return [Move(a.name, b.name, min(-a.change_ns, b.change_ns)) for a, b in zip(fell, rose, strict=False)]


def _units(selection: Selection) -> int:
    return max(selection.iteration_count, 1)


def _warnings(before: Run, after: Run, by_iteration: bool) -> list[str]:
    found = []
    devices = [
        sorted({run.trace.devices[d].name for d in run.activity.busy} - {""}) for run in (before, after)
    ]
    models = [[re.sub("^NVIDIA ", "", name) for name in names] for names in devices]
    if all(devices) and models[0] != models[1]:
        found.append(
            f"The runs used different devices: {listed(devices[0])} before, {listed(devices[1])} after."
        )
    kernels = [
        [(short_kernel_name(k.name), k.total_ns) for k in tables.kernels(r.everything)]
        for r in (before, after)
    ]
    names = [{name for name, _ in side} for side in kernels]
    common = names[0] & names[1]
    by_time = [
        share(sum(ns for name, ns in side if name in common), sum(ns for _, ns in side)) for side in kernels
    ]
    by_name = share(len(common), len(names[0] | names[1]))
    if all(kernels) and min(by_time) < RELATED_FROM and by_name < RELATED_FROM:
        found.append("The runs have few kernels in common, so they may be unrelated programs.")
    elif any(kernels) and not all(kernels):
        found.append("Only one of the runs has kernels on record, so they may be unrelated programs.")
    if not by_iteration and (before.focus.iteration_count or after.focus.iteration_count):
        found.append("Only one of the runs has iterations, so whole runs are compared.")
    if any(run.trace.collected_metrics and not run.trace.kernel_counters for run in (before, after)):
        found.append(
            "A run collected metrics, which replays kernels, so its times are not the program's own."
        )
    if (
        before.trace.sources[:1]
        and after.trace.sources[:1]
        and before.trace.sources[0].format != after.trace.sources[0].format
    ):
        found.append("The runs were recorded by different profilers, whose overheads differ.")
    return found


def _summary(noun: str, times: list[int], change: float, noise: int | None, rates: list[float] | None) -> str:
    direction = "slower" if change > 0 else "faster"
    if rates:
        text = f"Throughput went from {number(rates[0])} to {number(rates[1])} items a second"
        text += (
            f" ({percent(abs(rates[1] / rates[0] - 1))} {'fewer' if change > 0 else 'more'})"
            if change
            else ""
        )
    else:
        text = f"{noun} went from {duration(times[0])} to {duration(times[1])}"
        text += f" ({percent(abs(change))} {'more' if change > 0 else 'less'} time)" if change else ""
    if not change:
        return f"No change. {text}."
    if noise is None:
        return f"{text}: {direction}, though without repeated iterations the noise is unknown."
    if abs(change) * times[0] > noise:
        return f"{text}: {direction} by more than the noise between iterations (±{percent(noise, times[0])})."
    return (
        f"{text}. That is within the noise between iterations (±{percent(noise, times[0])}), so it "
        "may be chance."
    )


def _layer_means(side: Selection) -> list[_Row]:
    engines = networks(side).of_tensorrt()
    return [
        (e.name, None, round((e.total_ns or 0) / (e.count or 1))) for _, layers in engines for e in layers
    ]


def compare(before: Run, after: Run, items: tuple[float, float] | None = None) -> ComparisonData:
    if items and not all(0 < each < math.inf for each in items):
        raise GpuwhyError("The items in an iteration must be more than 0.")
    runs = (before, after)
    by_iteration = all(run.focus.iteration_count for run in runs)
    sides = [run.focus if by_iteration else run.everything for run in runs]
    has_facts = any(
        not run.trace.holds(Content.TIMELINE) and (run.trace.totals or run.trace.engine or run.trace.board)
        for run in runs
    )
    by_totals = basis(runs) if has_facts else None
    units = by_totals.units if by_totals else list(map(_units, sides))
    times = by_totals.times if by_totals else [round(side.window.length_ns / _units(side)) for side in sides]
    for run, time in zip(runs, times, strict=True):
        if not time:
            name = listed([source.path for source in run.trace.sources])
            raise GpuwhyError(
                f"{name} has no CUDA events or ranges to compare. `gpuwhy report` says how to record them."
            )
    # The time after, for as many items as an iteration had before.
    scale = items[0] / items[1] if items else 1.0
    change = times[1] * scale / times[0] - 1
    margins = [
        margin_ns(run.iterations.steady_ns) if by_iteration and run.iterations else None for run in runs
    ]
    noise = (
        None
        if margins[0] is None or margins[1] is None
        else round(math.hypot(margins[0], margins[1] * scale))
    )
    rates = [count * SECOND / time for count, time in zip(items, times, strict=True)] if items else None

    def table(
        rows: Callable[[Selection], Iterable[_Row]], key: Callable[[str], str] = str
    ) -> list[Difference]:
        return _differences([(rows(side), n) for side, n in zip(sides, units, strict=True)], key)

    noun = f"The mean {iteration_noun(before)}" if by_iteration else "The run"
    warnings = _warnings(before, after, by_iteration or has_facts)
    if by_totals:
        noun, by_iteration = by_totals.noun, by_iteration or by_totals.is_per_iteration
        warnings += [by_totals.warning] if by_totals.warning else []
    return ComparisonData(
        format_version=FORMAT_VERSION,
        simulated=before.trace.simulated or after.trace.simulated,
        summary=_summary(noun, times, change, noise, rates),
        unit="iteration" if by_iteration else "run",
        before_ns=times[0],
        after_ns=times[1],
        change=change,
        noise_ns=noise,
        significant=None if noise is None else abs(change) * times[0] > noise,
        before_iterations=sides[0].iteration_count or None,
        after_iterations=sides[1].iteration_count or None,
        before_items_per_second=rates[0] if rates else None,
        after_items_per_second=rates[1] if rates else None,
        warnings=warnings,
        moved=[] if by_totals else _moves(sides[0], sides[1], times[0]),
        time=table(lambda side: [(label, None, ns) for label, ns in side.time.items() if not by_totals]),
        kernels=table(lambda side: [(k.name, k.count, k.total_ns) for k in tables.kernels(side)], kernel_key),
        transfers=table(lambda side: [(t.kind, t.count, t.total_ns or 0) for t in tables.transfers(side)]),
        api=table(lambda s: [(a.name, a.count, a.total_ns) for a in tables.api(s)]),
        ranges=table(lambda side: [(r.name, r.count, r.total_ns) for r in tables.ranges(side)], _range_key),
        layers=_differences([(_layer_means(side), 1) for side in sides]),
    )
