"""What stands above the tables of layers and operators: what their time consists of, and the roofline."""

from collections import Counter
from collections.abc import Iterable

from gpuwhy.analysis.operators.networks import is_dlas
from gpuwhy.analysis.run import Run
from gpuwhy.model.meaning import Precision
from gpuwhy.model.networks import Layer
from gpuwhy.model.operators import Operator
from gpuwhy.model.records import replace
from gpuwhy.model.report import ReportData
from gpuwhy.model.units import UNKNOWN, duration, percent
from gpuwhy.render.document import Document, Text
from gpuwhy.render.pages import networks as networks_page
from gpuwhy.viewer.messages import Bar, Dot, Grid, Roofline

MAX_DOTS = 60
MAX_PARTS = 6  # there are no more colours


def _bars(title: str, times: Iterable[tuple[str | None, int | None]]) -> list[Bar]:
    sums = Counter[str]()
    for key, ns in times:
        sums[key or UNKNOWN] += ns or 0
    parts = (+sums).most_common()
    parts[MAX_PARTS:] = [("the rest", sum(ns for _, ns in parts[MAX_PARTS:]))] * (len(parts) > MAX_PARTS)
    return [Bar(title, parts)] if any(key != UNKNOWN for key, _ in parts) else []


def _by_category(report: ReportData) -> list[Bar]:
    return _bars("Kernel time by category", ((each.name, each.total_ns) for each in report.categories))


def _coverage(report: ReportData, layers: list[Layer]) -> Document:
    """A layer's share is of its own network, which can be little of the run."""
    on_gpu = {each.name for each in report.networks if each.layer_time == "gpu"}
    layers_ns = sum(each.total_ns or 0 for each in layers if each.network in on_gpu)
    work_ns = sum(each.total_ns for each in (*report.kernels, *report.graphs))
    work_ns += sum(each.total_ns or 0 for each in report.transfers)
    if not (layers_ns and work_ns and report.window.length_ns):
        return []
    text = (
        f"These layers hold {duration(layers_ns)} on the GPU: {percent(min(layers_ns, work_ns), work_ns)} of its work, "
        f"in a run of {duration(report.window.length_ns)}. Each share is of the layer's own network."
    )
    return [Text(text, "quiet")]


def of_layers(grid: Grid, run: Run, report: ReportData) -> Grid:
    layers = report.layers or []
    on_dla = [is_dlas(run.trace.meaning, each) for each in layers]

    def by(title: str, keys: Iterable[str | None], of_dla: str | None) -> list[Bar]:
        rows = zip(keys, on_dla, layers, strict=True)
        return _bars(title, (((is_on_dla and of_dla) or key, each.total_ns) for key, is_on_dla, each in rows))

    bars = [
        *_by_category(report),
        *by("Time by layer type", (each.type for each in layers), "on the DLA"),
        *by("By precision", (each.precision for each in layers), None),
        *by("By device", (each.device for each in layers), "DLA"),
    ]
    above = [*networks_page.networks(report), *_coverage(report, layers)]
    if any(is_on_dla and each.device != "DLA" for is_on_dla, each in zip(on_dla, layers, strict=True)):
        above.append(
            Text(
                "A GPU layer that takes the DLA's output waits for it, so its time counts as the DLA's.",
                "quiet",
            )
        )
    return replace(grid, above=above, bars=bars)


def _title(row: Operator) -> str:
    reached = "" if row.share_of_peak is None else f", {percent(row.share_of_peak)} of its roof"
    return f"{' '.join(filter(None, (row.name, row.dtype, row.shapes)))}: {duration(row.gpu_ns)}{reached}"


def of_operators(grid: Grid, run: Run, report: ReportData) -> Grid:
    """A dot has the colour that its category has in the bar."""
    bars, peaks = _by_category(report), run.gpu.traits.peaks
    legend = [name for bar in bars for name, _ in bar.parts]
    dots = [
        Dot(
            row.name.removeprefix("aten::"),
            _title(row),
            legend.index(row.category) if row.category in legend else MAX_PARTS,
            (row.flops or 0) / row.bytes,
            row.flops_per_second,
            row.gpu_ns or 0,
            cells.target,
        )
        for row, cells in zip(report.operators, grid.rows, strict=False)
        if row.flops_per_second and row.bytes
    ]
    rates = peaks.flops_per_second if peaks else {}
    roofs = {each.name: rates[each] for each in (Precision.FP32, Precision.FP16) if each in rates}
    roofline = Roofline(dots[:MAX_DOTS], legend, roofs, peaks.bytes_per_second if peaks else None)
    return replace(grid, bars=bars, roofline=roofline if dots else None)
