"""The pages of `whatif` and `compare`."""

from collections.abc import Callable

from gpuwhy.model.report import IDLE_LABELS, LABELS, ComparisonData, Difference, PathPart, Prediction
from gpuwhy.model.units import duration, number, percent
from gpuwhy.render.document import NAME, Column, Document, Heading, Item, Table, Text
from gpuwhy.render.sentences.comparison import amount

SHOWN = 5
VISIBLE_SHARE = 0.005


def _lead(text: str, simulated: bool) -> Text:
    return Text(f"[Simulated] {text}" if simulated else text, "strong")


def _path(title: str, parts: list[PathPart]) -> Document:
    shown = [part for part in parts[:SHOWN] if part.share >= VISIBLE_SHARE]
    rows = [[percent(p.share), p.kind, p.short_name] for p in shown]
    if (rest := 1 - sum(part.share for part in shown)) >= VISIBLE_SHARE:
        rows.append([percent(rest), "", "the rest"])
    return [Heading(title), Table([Column("share"), Column("kind", True, True), NAME], rows)] if parts else []


def prediction(result: Prediction) -> Document:
    blocks: Document = [
        _lead(result.summary, result.simulated),
        *(Text(note, "warning") for note in result.notes),
    ]
    if result.floor_ns:
        blocks.append(Text(f"The floor is {duration(result.floor_ns)}, for {result.floor_resource}."))
    if result.unit == "iteration":
        blocks.append(
            Text(f"The whole run: {duration(result.run_baseline_ns)} to {duration(result.run_predicted_ns)}.")
        )
    if result.replayed_share < 0.9:
        blocks.append(
            Text(
                f"Evenly spread samples were replayed, holding {percent(result.replayed_share)} "
                "of the calls.",
                "quiet",
            )
        )
    blocks += [Heading("Assumptions"), *(Item("", text) for text in result.assumptions)]
    blocks += _path("Critical path", result.critical_path)
    if result.critical_path_after != result.critical_path:
        blocks += _path("Critical path after the change", result.critical_path_after)
    return blocks


def _differences(
    title: str, rows: list[Difference], whole_ns: int, name: Callable[[str], str] = str
) -> Document:
    shown = [row for row in rows[:SHOWN] if abs(row.change_ns) >= VISIBLE_SHARE * whole_ns]
    if not shown:
        return []
    counted = shown[0].before_count is not None
    cells = [
        [
            ("+" if row.change_ns > 0 else "") + duration(row.change_ns),
            duration(row.before_ns),
            duration(row.after_ns),
            *([f"{number(row.before_count or 0)} to {number(row.after_count or 0)}"] if counted else []),
            name(row.name),
        ]
        for row in shown
    ]
    columns = [
        Column("change"),
        Column("before"),
        Column("after"),
        *([Column("count", optional=True)] if counted else []),
        NAME,
    ]
    return [Heading(title), Table(columns, cells)]


def _state(label: str) -> str:
    return f"{'idle' if label in IDLE_LABELS else 'busy'}: {LABELS[label]}"


def comparison(result: ComparisonData) -> Document:
    blocks: Document = [
        _lead(result.summary, result.simulated),
        *(Text(f"Warning: {text}", "warning") for text in result.warnings),
    ]
    for move in result.moved:
        blocks.append(
            Text(f"{duration(move.moved_ns)} of waiting only moved, from {move.from_api} to {move.to_api}.")
        )
    if result.before_iterations and result.after_iterations:
        counts = (
            f"{result.before_iterations:,} steady iterations before and {result.after_iterations:,} after"
        )
        blocks.append(Text(f"Times are for one iteration, from {counts}.", "quiet"))
    rows = [
        [
            f"{each.change:+.1%}" if each.change is not None else "",
            amount(each.before, each.unit),
            amount(each.after, each.unit),
            f"{each.name}: {each.of}",
        ]
        for each in result.measures
        if each.name != "mean"
    ]
    if rows and result.before_iterations != 1:
        blocks += [
            Heading("Other measures"),
            Table([Column("change"), Column("before"), Column("after"), NAME], rows),
        ]
    whole_ns = max(result.before_ns, result.after_ns)
    if result.kernels or result.transfers or result.api:
        blocks += _differences("GPU time", result.time, whole_ns, _state)
    blocks += _differences("Classes of passes", result.classes, whole_ns)
    if len(result.categories) > 1:
        blocks += _differences("Kernel time by category", result.categories, whole_ns)
    blocks += _differences("Operators", result.operators, whole_ns)
    blocks += _differences("Kernels", result.kernels, whole_ns, result.short_names.__getitem__)
    blocks += _differences("Layers", result.layers, whole_ns)
    blocks += _differences("Transfers", result.transfers, whole_ns)
    return (
        blocks
        + _differences("CUDA calls", result.api, whole_ns)
        + _differences("Ranges", result.ranges, whole_ns)
    )
