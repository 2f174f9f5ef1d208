"""What changed between two runs."""

from dataclasses import replace

from gpuwhy.analysis.compare.differences import compare
from gpuwhy.analysis.compare.side import Side
from gpuwhy.analysis.loops.noise import margin_ns
from gpuwhy.analysis.loops.statistics import classes
from gpuwhy.analysis.operators.tables import categories, operators
from gpuwhy.analysis.run import Run
from gpuwhy.analysis.summary import tables
from gpuwhy.answers.measures import changes, measures
from gpuwhy.answers.report import waits
from gpuwhy.model.report import ComparisonData
from gpuwhy.render.sentences import comparison as sentences


def _side(run: Run, by_iteration: bool) -> Side:
    trace, whole = run.trace, run.windows.everything
    chosen = run.focus if by_iteration else whole
    return Side(
        trace=trace,
        length_ns=chosen.length_ns,
        iterations=chosen.iteration_count,
        has_loop=run.focus.iteration_count > 0,
        passes=run.passes,
        noun=run.scale.noun,
        margin_ns=margin_ns(run.loop.evened_ns) if by_iteration and run.loop else None,
        classes=classes(run.loop) if by_iteration and run.loop else [],
        devices=list(run.activity.busy),
        all_kernels=tables.kernels(trace, whole),
        time=chosen.time,
        kernels=tables.kernels(trace, chosen),
        transfers=tables.transfers(trace, chosen),
        api=tables.api(trace, chosen),
        ranges=tables.ranges(trace, run.range_times, chosen),
        categories=categories(run.kernels, chosen),
        operators=operators(run.kernels, chosen),
        waits=waits(run, chosen),
        networks=run.networks_in(chosen),
    )


def comparison(before: Run, after: Run, items: tuple[float, float] | None) -> ComparisonData:
    by_iteration = before.focus.iteration_count > 0 and after.focus.iteration_count > 0
    result, detail = compare([_side(before, by_iteration), _side(after, by_iteration)], items)
    result = replace(result, measures=changes(measures(before), measures(after), items))
    return replace(result, summary=sentences.summary(result, detail), warnings=sentences.warnings(detail))
