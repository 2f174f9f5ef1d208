"""The report's tables that have a tab in the viewer. Each is one declaration in TABLES."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.run import Run
from gpuwhy.api.viewing import dashboard
from gpuwhy.api.viewing.links import Links
from gpuwhy.model.arrays import pick
from gpuwhy.model.records import replace
from gpuwhy.model.report import ReportData
from gpuwhy.viewer.messages import Grid, GridColumn, GridRow, Target, Unit

MAX_ROWS = 2000
Targets = list[Target | None]


class Declared(Struct, frozen=True):
    field: str  # of the report
    title: str
    columns: list[tuple[str, Unit, Callable[[Any], str | float | None]]]  # one that no row has is left out
    targets: Callable[[Run, Links, Sequence[Any]], Targets]
    adorned: Callable[[Grid, Run, ReportData], Grid] = lambda grid, *_: grid


def _of_layers(run: Run, links: Links, layers: Sequence[Any]) -> Targets:
    """A layer leads to its longest work, or without any to its range."""
    trace, found = run.trace, dict[tuple[str, str], Target]()
    for network, (ranges, range_of_work) in run.networks.layer_ranges.items():
        own = links.best_by(links.ids.ranges[ranges], trace.ranges.name[ranges])
        own |= links.best_by(
            links.ids.work,
            np.where(np.isin(range_of_work, ranges), pick(trace.ranges.name, range_of_work), -1),
        )
        found |= {(network, trace.names[name]): target for name, target in own.items()}
    return [found.get((each.network, each.name)) for each in layers]


def _of_operators(run: Run, links: Links, operators: Sequence[Any]) -> Targets:
    ranges, is_whole = run.trace.ranges, run.kernels.whole == np.arange(len(run.trace.ranges))
    own = links.best_by(links.ids.ranges[is_whole], ranges.operator[is_whole])
    own |= links.best_by(
        links.ids.work, np.where(run.activity.is_kernel, pick(ranges.operator, run.kernels.owner), -1)
    )
    calls = run.trace.meaning.operators
    found = {(calls[at].name, calls[at].shapes, calls[at].dtype): target for at, target in own.items()}
    return [found.get((each.name, each.shapes, each.dtype)) for each in operators]


def _of_kernels(run: Run, links: Links, kernels: Sequence[Any]) -> Targets:
    found = {
        run.trace.names[name]: each
        for name, each in links.best_by(links.ids.work, run.trace.work.name).items()
    }
    return [found.get(each.name) for each in kernels]


TABLES = (
    Declared(
        "layers",
        "Layers",
        [
            ("Layer", Unit.TEXT, lambda row: row.name),
            ("Total", Unit.TIME, lambda row: row.total_ns),
            ("Share", Unit.SHARE, lambda row: row.share),
            ("Runs", Unit.COUNT, lambda row: row.count),
            ("Mean", Unit.TIME, lambda row: row.total_ns and row.total_ns / (row.count or 1)),
            ("Network", Unit.TEXT, lambda row: row.network),
            ("Type", Unit.TEXT, lambda row: row.type),
            ("Precision", Unit.TEXT, lambda row: row.precision),
            ("Device", Unit.TEXT, lambda row: row.device),
            ("Kernels", Unit.TEXT, lambda row: ", ".join(row.kernels) or None),
        ],
        _of_layers,
        dashboard.of_layers,
    ),
    Declared(
        "operators",
        "Operators",
        [
            ("Operator", Unit.TEXT, lambda row: row.name),
            ("GPU time", Unit.TIME, lambda row: row.gpu_ns),
            ("Calls", Unit.COUNT, lambda row: row.count),
            ("Of its roof", Unit.SHARE, lambda row: row.share_of_peak),
            ("Category", Unit.TEXT, lambda row: row.category),
            ("Type", Unit.TEXT, lambda row: row.dtype),
            ("Shapes", Unit.TEXT, lambda row: row.shapes),
        ],
        _of_operators,
        dashboard.of_operators,
    ),
    Declared(
        "kernel_metrics",
        "Counters",
        [
            ("Kernel", Unit.TEXT, lambda row: row.short_name),
            ("Total", Unit.TIME, lambda row: row.total_ns),
            ("Arithmetic", Unit.SHARE, lambda row: row.compute_share),
            ("Memory", Unit.SHARE, lambda row: row.memory_share),
            ("Causes", Unit.TEXT, lambda row: ", ".join(row.causes) or None),
        ],
        _of_kernels,
    ),
)


def grids(run: Run, report: ReportData, links: Links) -> list[Grid]:
    found = []
    for table in TABLES:
        if rows := (getattr(report, table.field) or [])[:MAX_ROWS]:
            columns = [each for each in table.columns if any(each[2](row) is not None for row in rows)]
            grid = Grid(table.field, table.title, [GridColumn(title, unit) for title, unit, _ in columns], [])
            cells = ([value(row) for _, _, value in columns] for row in rows)
            linked = list(map(GridRow, cells, table.targets(run, links, rows)))
            found.append(table.adorned(replace(grid, rows=linked), run, report))
    return found
