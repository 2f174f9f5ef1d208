"""What changed between two runs."""

from msgspec import Struct

from gpuwhy.analysis.compare import causes
from gpuwhy.analysis.compare.differences import compare, item_scale, loop_change
from gpuwhy.analysis.compare.loops import Loop, Pair, described, paired
from gpuwhy.analysis.compare.setup import changed, setup
from gpuwhy.analysis.compare.side import Side
from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.operators.tables import categories, operators
from gpuwhy.analysis.run import Run
from gpuwhy.analysis.summary import tables
from gpuwhy.answers.measures import changes, measures
from gpuwhy.answers.report import waits
from gpuwhy.model.explanations import ComparisonDetail
from gpuwhy.model.records import replace
from gpuwhy.model.report import ComparisonData
from gpuwhy.render.sentences import comparison as sentences


class Compared(Struct, frozen=True):
    runs: tuple[Run, Run]  # each is about its side of the main pair
    main: Pair
    others: list[Pair]  # those that matter
    scale: float  # to the time after for as many items as before
    data: ComparisonData
    detail: ComparisonDetail


def _side(run: Run, loop: Loop | None) -> Side:
    trace, whole = run.trace, run.windows.everything
    chosen = run.focus if loop else whole
    return Side(
        trace=trace,
        length_ns=chosen.length_ns,
        iterations=chosen.iteration_count,
        has_loop=run.focus.iteration_count > 0,
        passes=run.passes,
        noun=run.scale.noun,
        loop=loop,
        devices=list(run.activity.busy),
        members=run.job.count if run.job and len(run.activity.busy) > 1 else 1,
        all_kernels=tables.kernels(trace, whole),
        time=chosen.time,
        ledger=run.ledger() if chosen is run.focus else None,
        kernels=tables.kernels(trace, chosen),
        transfers=tables.transfers(trace, chosen),
        api=tables.api(trace, chosen),
        ranges=tables.ranges(trace, run.range_times, chosen),
        categories=categories(run.kernels, chosen),
        operators=operators(run.kernels, chosen),
        waits=waits(run, chosen),
        request_times=run.served.times if run.served else None,
        networks=run.networks_in(chosen),
    )


def _pairs(before: Run, after: Run) -> tuple[Pair, list[Pair]]:
    """The pair that the comparison is about, and the others that matter. A change can make another loop main."""
    if not (before.focus.iteration_count and after.focus.iteration_count):
        return (None, None), []
    first, second = (described(run.activity, run.loops.all) for run in (before, after))
    mains = (
        next(each for each in first if each.iterations is before.loop),
        next(each for each in second if each.iterations is after.loop),
    )
    if before.is_loop_chosen or after.is_loop_chosen:
        return mains, []
    pairs = paired(first, second, mains)
    main = next(pair for side in (0, 1) for pair in pairs if all(pair) and pair[side] is mains[side])
    others = [
        pair
        for pair in pairs
        if pair is not main and any(each and (each.matters or each in mains) for each in pair)
    ]
    return main, sorted(others, key=lambda pair: next(each.number for each in pair if each))


def _about(run: Run, loop: Loop | None) -> Run:
    return run if loop is None or loop.iterations is run.loop else run.about(loop.number)


def compared(before: Run, after: Run, items: tuple[float, float] | None) -> Compared:
    after = after.like(before)
    main, others = _pairs(before, after)
    before, after, scale = _about(before, main[0]), _about(after, main[1]), item_scale(items)
    result, detail = compare([_side(before, main[0]), _side(after, main[1])], items)
    result = replace(
        result,
        measures=changes(measures(before), measures(after), scale),
        settings=changed(*(setup(run.kernels, run.gpu, run.workload, run.loop) for run in (before, after))),
        causes=causes.changes((before.trace, after.trace), before.measured, after.measured),
        loops=[loop_change(pair, pair is main, scale) for pair in (main, *others) if any(pair)],
    )
    result = replace(
        result,
        summary=sentences.summary(result, detail),
        warnings=sentences.warnings(detail),
        explanation=sentences.explanation(result, detail.shifts),
    )
    return Compared((before, after), main, others, scale, result, detail)


def comparison(before: Run, after: Run, items: tuple[float, float] | None) -> ComparisonData:
    return compared(before, after, items).data


def of_kernels(before: Run, after: Run, names: tuple[str, str]) -> ComparisonData:
    first, second = (
        Run(Activity(causes.only(run.trace, name))) for run, name in zip((before, after), names, strict=True)
    )
    return comparison(first, second, None)
