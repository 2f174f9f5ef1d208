"""Two runs side by side: what changed, whether that is more than noise, and where time only moved."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from gpuwhy.analysis.compare.basis import basis
from gpuwhy.analysis.compare.side import Side
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.report import FORMAT_VERSION, ComparisonData, Difference, Move
from gpuwhy.model.told import ComparisonDetail, Doubt, Measure
from gpuwhy.model.trace import Content
from gpuwhy.model.units import SECOND, share

RELATED_FROM = (
    0.2  # the share of kernel time, or of kernel names, that two runs of one program have in common
)
MOVED_FROM = 0.02  # of the time before


class _Row(NamedTuple):
    name: str
    number: int | None
    total_ns: int
    key: str | None = None  # what it is matched by, if not its name


def _differences(sides: Iterable[tuple[list[_Row], int]]) -> list[Difference]:
    """Each side is its rows, and what to divide them by."""
    first: dict[str, _Row] = {}
    sums: list[dict[str, list[float]]] = []
    for rows, units in sides:
        side: dict[str, list[float]] = defaultdict(lambda: [0.0, 0.0])
        sums.append(side)
        for row in rows:
            first.setdefault(key := row.key or row.name, row)
            side[key][0] += (row.number or 0) / units
            side[key][1] += row.total_ns / units
    found = []
    for key, row in first.items():
        (count_before, before), (count_after, after) = (side[key] for side in sums)
        counts = [None if row.number is None else round(each, 3) for each in (count_before, count_after)]
        found.append(
            Difference(
                row.name, round(before), round(after), round(after) - round(before), counts[0], counts[1]
            )
        )
    return sorted(found, key=lambda row: (-abs(row.change_ns), row.name))


def _moves(changes: list[Difference], before_ns: int) -> list[Move]:
    fell = [row for row in changes if row.change_ns < -MOVED_FROM * before_ns]
    rose = [row for row in changes if row.change_ns > MOVED_FROM * before_ns]
    return [Move(a.name, b.name, min(-a.change_ns, b.change_ns)) for a, b in zip(fell, rose, strict=False)]


def _doubts(sides: list[Side]) -> Iterator[Doubt]:
    models = [{side.trace.meaning.devices[each].model for each in side.devices} - {""} for side in sides]
    if all(models) and models[0] != models[1]:
        yield Doubt.DEVICES_DIFFER
    kernels = [
        [(side.trace.meaning.kernels[k.name].function, k.total_ns) for k in side.all_kernels]
        for side in sides
    ]
    names = [{name for name, _ in side} for side in kernels]
    common = names[0] & names[1]
    by_time = [
        share(sum(ns for name, ns in side if name in common), sum(ns for _, ns in side)) for side in kernels
    ]
    by_name = share(len(common), len(names[0] | names[1]))
    operators = [{row.name for row in side.operators} for side in sides]
    by_name = max(by_name, share(len(operators[0] & operators[1]), len(operators[0] | operators[1])))
    if all(kernels) and min(by_time) < RELATED_FROM and by_name < RELATED_FROM:
        yield Doubt.FEW_COMMON_KERNELS
    elif any(kernels) and not all(kernels):
        yield Doubt.ONE_WITHOUT_KERNELS
    if any(side.trace.collected_metrics and not side.trace.holds(Content.COUNTERS) for side in sides):
        yield Doubt.METRICS
    if len({source.format for side in sides for source in side.trace.sources[:1]}) > 1:
        yield Doubt.PROFILERS_DIFFER


def _kernels(side: Side) -> list[_Row]:
    known = side.trace.meaning.kernels
    return [_Row(row.name, row.count, row.total_ns, known[row.name].key) for row in side.kernels]


def _ranges(side: Side) -> list[_Row]:
    """An edit moves a function to another line, so its place is left out."""
    return [
        _Row(side.trace.meaning.ranges[row.name].placeless, row.count, row.total_ns) for row in side.ranges
    ]


def _layer_means(side: Side) -> list[_Row]:
    layers = [layer for _, layers in side.networks.of_tensorrt() for layer in layers]
    if side.trace.engine and side.trace.engine.is_onnx_runtime:
        layers = side.networks.layers
    return [_Row(each.name, None, round((each.total_ns or 0) / (each.count or 1))) for each in layers]


def compare(sides: list[Side], items: tuple[float, float] | None) -> tuple[ComparisonData, ComparisonDetail]:
    """The summary and the warnings are left to `render`."""
    if items and not all(0 < each < math.inf for each in items):
        raise GpuwhyError("The items in an iteration must be more than 0.")
    (before, after), chosen = sides, basis(sides)
    times = chosen.times
    scale = items[0] / items[1] if items else 1.0  # to the time after for as many items as before
    change = times[1] * scale / times[0] - 1
    noise = None
    if before.margin_ns is not None and after.margin_ns is not None:
        noise = round(math.hypot(before.margin_ns, after.margin_ns * scale))

    def table(rows: Callable[[Side], list[_Row]]) -> list[Difference]:
        return _differences(zip(map(rows, sides), chosen.units, strict=True))

    waited = table(lambda side: [_Row(w.api, w.count, w.waited_for_gpu_ns or 0) for w in side.waits])
    states = table(lambda side: [_Row(label, None, ns) for label, ns in side.time.items()])
    data = ComparisonData(
        format_version=FORMAT_VERSION,
        simulated=before.trace.simulated or after.trace.simulated,
        summary="",
        unit="log"
        if chosen.measure == Measure.LOG
        else "run"
        if chosen.measure in (Measure.RUN, Measure.GPU_TIME)
        else "iteration",
        before_ns=times[0],
        after_ns=times[1],
        change=change,
        noise_ns=noise,
        significant=None if noise is None else abs(change) * times[0] > noise,
        before_iterations=before.iterations or None,
        after_iterations=after.iterations or None,
        before_items_per_second=items[0] * SECOND / times[0] if items else None,
        after_items_per_second=items[1] * SECOND / times[1] if items else None,
        warnings=[],
        moved=_moves(waited, times[0]) if chosen.is_wall_time else [],
        time=states if chosen.is_wall_time else [],
        kernels=table(_kernels),
        transfers=table(
            lambda side: [_Row(row.kind, row.count, row.total_ns or 0) for row in side.transfers]
        ),
        api=table(lambda side: [_Row(row.name, row.count, row.total_ns) for row in side.api]),
        categories=table(lambda side: [_Row(row.name, None, row.total_ns) for row in side.categories]),
        operators=table(
            lambda side: [_Row(row.name, row.count, row.gpu_ns) for row in side.operators if row.gpu_ns]
        ),
        ranges=table(_ranges),
        short_names={row.name: row.short_name for side in reversed(sides) for row in side.kernels},
        classes=_differences(
            ([_Row(each.name, None, each.mean_ns) for each in side.classes], 1) for side in sides
        ),
        layers=_differences((_layer_means(side), 1) for side in sides),
    )
    devices = [sorted({side.trace.devices[each].name for each in side.devices} - {""}) for side in sides]
    return data, ComparisonDetail(chosen.measure, before.noun, [*_doubts(sides), *chosen.doubts], devices)
