"""The Pipeline pane: a box for each stage or element, and the queues by which items come to it."""

import numpy as np

from gpuwhy.analysis.run import Run
from gpuwhy.analysis.threads.elements import Elements
from gpuwhy.analysis.threads.pipeline import Pipeline
from gpuwhy.analysis.threads.stages import Stage
from gpuwhy.api.viewing.links import Links
from gpuwhy.model import shares
from gpuwhy.model.arrays import Ints
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.records import replace
from gpuwhy.model.report import ReportData, StageSummary
from gpuwhy.model.units import counted, duration, share
from gpuwhy.viewer.messages import Box, Inlet, Target


def _box(stage: StageSummary, inlets: list[Inlet], target: Target | None) -> Box:
    waits = f"Waits for {stage.waits_for}" if stage.waits_for else ""
    return Box(
        f"{stage.name} \u00d7 {stage.workers}" if stage.workers > 1 else stage.name,
        f"Busy {duration(stage.busy_ns)}, waits {duration(stage.blocked_ns)}"
        if stage.is_timed
        else "Not timed",
        "Sets the pace" if stage.sets_pace else "Would set it next" if stage.is_next else waits,
        share(stage.busy_ns, stage.busy_ns + stage.blocked_ns) if stage.is_timed else None,
        stage.sets_pace,
        0,
        inlets,
        target,
    )


def _level(items: float, capacity: int = 0) -> str:
    if capacity and items >= shares.MOST * capacity:
        return "mostly full"
    return "mostly empty" if items < shares.HALF else f"holds {counted(round(items, 1), 'item')}"


def _inlet(pipeline: Pipeline, source: int, taken: Ints, links: Links) -> Inlet:
    """`taken` are the hand-offs by which items came. Their time in the queue gives its level, by Little's law."""
    table, given_ns = pipeline.trace.handoffs, pipeline.states.matches.caused_at[taken]
    held_ns = table.end[taken] - given_ns
    capacity = int(table.capacity[pipeline.states.matches.cause[taken]].max())
    level = share(int(held_ns.sum()), int(table.end[taken].max() - given_ns.min()))
    usual = np.argsort(held_ns, kind="stable")[len(taken) // 2]
    spans = Intervals.span(int(given_ns[usual]), int(table.end[taken[usual]]) + 1)
    return Inlet(source, _level(level, capacity), next(iter(links.longest_spans(spans, 1)), None))


def _inlets(pipeline: Pipeline, stage: Stage, links: Links) -> list[Inlet]:
    """Without hand-offs between its stages, only their order is known."""
    table, matches, position = pipeline.trace.handoffs, pipeline.states.matches, pipeline.stages.index(stage)
    taken, found = np.flatnonzero(matches.is_item & np.isin(table.thread, stage.threads)), []
    for at, giver in enumerate(pipeline.stages):
        own = taken[np.isin(table.thread[matches.cause[taken]], giver.threads)]
        found += [_inlet(pipeline, at, own, links)] if giver is not stage and len(own) >= shares.FEW else []
    return found or [Inlet(position - 1, "", None)] * (position > 0)


def _of_stage(run: Run, stage: Stage, links: Links) -> Target | None:
    """The function that it is named for, or else a stretch of its own work."""
    trace = run.trace
    rows = np.flatnonzero(np.isin(trace.ranges.thread, stage.threads))
    is_named = trace.per_name(
        trace.ranges.name[rows], lambda name: trace.meaning.ranges[name].function == stage.name
    )
    spans = links.longest_spans(Intervals.union(stage.own.values()), 1)
    return links.best(links.ids.ranges[rows[is_named]]) or next(iter(spans), None)


def _of_threads(run: Run, report: ReportData, links: Links) -> list[Box]:
    pipeline = run.pipeline
    boxes = [
        _box(summary, _inlets(pipeline, stage, links), _of_stage(run, stage, links))
        for summary, stage in zip(report.stages, pipeline.stages, strict=False)
    ]
    if boxes and (source := pipeline.source) and report.input and report.input.period_ns:
        wait = next(
            iter(links.longest_spans(Intervals.union(source.waits.values()) & run.focus.span, 1)), None
        )
        reader = pipeline.stages.index(source.stage)
        boxes[reader] = replace(boxes[reader], inlets=[*boxes[reader].inlets, Inlet(len(boxes), "", wait)])
        boxes.append(
            Box("Source", f"One in {duration(report.input.period_ns)}", "", None, False, 0, [], wait)
        )
    return boxes


def _of_elements(run: Run, elements: Elements, report: ReportData, links: Links) -> list[Box]:
    positions, ranges, boxes = {each.name: at for at, each in enumerate(elements.all)}, run.trace.ranges, []
    for stage, element in zip(report.stages, elements.all, strict=False):
        state = _level(elements.level(element)) if element.starts_thread else ""
        names = [name for name, owner in run.trace.meaning.elements.items() if owner == element.name]
        target = links.best(links.ids.ranges[np.isin(ranges.name, names) | np.isin(ranges.domain, names)])
        boxes.append(
            _box(
                stage,
                [Inlet(positions[element.after], state, None)] if element.after in positions else [],
                target,
            )
        )
    return boxes


def boxes(run: Run, report: ReportData, links: Links) -> list[Box]:
    """Each stands to the right of those that feed it. Results that go back to an earlier stage do not count."""
    found = (
        _of_elements(run, run.elements, report, links) if run.elements else _of_threads(run, report, links)
    )
    columns = {at: 0 for at, each in enumerate(found) if not each.inlets}
    for at, each in enumerate(found):
        columns[at] = max(
            (columns[inlet.source] + 1 for inlet in each.inlets if inlet.source in columns), default=0
        )
    return [replace(each, column=columns[at]) for at, each in enumerate(found)] if len(found) > 1 else []


def about(report: ReportData) -> str:
    said = f"Times are for one {report.iterations.noun or 'item'}."
    if latency := report.latency:
        queued = f", {duration(latency.queued_ns)} of it in queues" if latency.queued_ns else ""
        said += f" An item takes {duration(latency.median_ns)} from end to end{queued}."
    return said
