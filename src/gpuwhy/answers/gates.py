"""The answers of `check` and `compare --fail-above`."""

import math
from collections.abc import Iterable, Sequence

from gpuwhy.analysis.compare.loops import Pair
from gpuwhy.analysis.gates import chance, decisions, evidence
from gpuwhy.analysis.gates.reading import TIMES, Reading
from gpuwhy.analysis.run import Run
from gpuwhy.answers.comparison import Compared
from gpuwhy.answers.measures import change_of, in_common, measures, of_loop
from gpuwhy.model.gates import Decision, Flaw, Objection, Outcome, overall
from gpuwhy.model.records import replace
from gpuwhy.model.report import FORMAT_VERSION, Check, CheckData, ComparisonData, Gate, LoopChange
from gpuwhy.model.trace import Notice
from gpuwhy.model.units import listed
from gpuwhy.render.sentences import gates as sentences


def _in(run: Run, objections: Iterable[Objection]) -> list[Objection]:
    name = listed([source.path for source in run.trace.sources])
    return [replace(each, capture=name) for each in objections]


def _objections(run: Run, notices: list[Notice], measure: str, reading: Reading | None) -> list[Objection]:
    """To a gate on this reading of a run. `notices` are from opening it. Damage explains all else that is wrong."""
    if damage := _in(run, evidence.of_capture(run.trace, [*notices, *run.trace.notices])):
        return damage
    if reading is None:
        return _in(run, [Objection(Flaw.NO_MEASURE)])
    is_of_requests = run.served is not None and measure in TIMES
    loop = run.loop if reading.count is not None and not is_of_requests else None
    unfit = list(evidence.of_loop(run.nesting, loop, run.focus.iteration_count > 0)) if loop else []
    return _in(run, unfit or evidence.of_reading(measure, reading))


def check(run: Run, notices: list[Notice], budgets: Sequence[tuple[str, float]]) -> CheckData:
    known, checks = measures(run), []
    for measure, limit in budgets:
        reading = known[measure][0] if measure in known else None
        if (objections := _objections(run, notices, measure, reading)) or reading is None:
            ruling = Decision(measure, Outcome.UNDECIDED, objections=objections)
        else:
            noise = chance.of_figure(measure, reading)
            ruling = decisions.of_budget(measure, reading.value, limit, noise, reading.count or 0)
        of, unit, value = (reading.of, reading.unit, reading.value) if reading else (None, None, None)
        passed, reasons = ruling.outcome == Outcome.PASSED, sentences.of_budget(ruling)
        checks.append(Check(measure, of, unit, value, limit, passed, ruling.outcome, reasons))
    outcome, notices = overall([each.outcome for each in checks]), [*notices, *run.trace.notices]
    return CheckData(FORMAT_VERSION, run.trace.simulated, outcome == Outcome.PASSED, outcome, checks, notices)


def _ruling(
    measure: str,
    readings: tuple[Reading, Reading],
    scale: float,
    limit: float,
    mean: ComparisonData | LoopChange,
) -> Decision:
    """`mean` is the comparison of the means, which allows for classes of passes and for an engine's throughput."""
    before, after = readings
    change = mean.change if measure == "mean" else change_of(measure, before, after, scale)
    if change is None:
        change = math.inf if after.value else 0.0
    if measure == "mean" and mean.noise_ns is not None and mean.before_ns:
        margin = mean.noise_ns / mean.before_ns / (1 + change)
        noise: chance.Noise | None = chance.Noise(margin, margin)
    else:
        noise = chance.of_ratio(measure, before, after)
    is_sure = chance.is_new_tail(measure, before, after.value * scale)
    return decisions.of_change(
        measure, change, limit, noise, min(before.count or 0, after.count or 0), is_sure
    )


def _of_pair(pair: Pair, ruling: Decision, has_items: bool) -> Decision:
    """The ruling, unless the two loops' iterations cannot be held against each other."""
    before, after = pair
    if not (before and after):
        return ruling
    objections = [] if has_items else list(evidence.of_iterations(before, after))
    if ruling.measure == "mean" and ruling.outcome != Outcome.FAILED:
        objections += evidence.unmatched_classes(before, after)
    return replace(ruling, outcome=Outcome.UNDECIDED, objections=objections) if objections else ruling


def _of_other_loop(compared: Compared, pair: Pair, row: LoopChange, measure: str, limit: float) -> Decision:
    """A short loop is judged by its noise alone, so that a few steps of evaluation do not block every gate."""
    before, after = pair
    if not (before and after):
        alone = _in(compared.runs[before is None], [Objection(Flaw.UNMATCHED_LOOP, about=row.name)])
        return Decision(measure, Outcome.UNDECIDED, objections=alone)
    readings = of_loop(before.iterations)[measure], of_loop(after.iterations)[measure]
    ruling = replace(_ruling(measure, readings, compared.scale, limit, row), loop=row.name)
    return _of_pair(pair, ruling, compared.data.before_items_per_second is not None)


def _rulings(compared: Compared, notices: list[list[Notice]], measure: str, limit: float) -> list[Decision]:
    data, known = compared.data, [measures(run) for run in compared.runs]
    readings, has_items = in_common(*known).get(measure), data.before_items_per_second is not None
    own = readings or [each[measure][0] if measure in each else None for each in known]
    objections = [
        objection
        for run, said, reading in zip(compared.runs, notices, own, strict=True)
        for objection in _objections(run, said, measure, reading)
    ] or list(evidence.of_programs(compared.detail.mismatches, has_items))
    if objections or readings is None:
        return [
            Decision(measure, Outcome.UNDECIDED, objections=objections or [Objection(Flaw.NO_COMMON_MEASURE)])
        ]
    main = _ruling(measure, readings, compared.scale, limit, data)
    if measure not in TIMES or compared.runs[0].served:
        return [main]
    others = zip(compared.others, data.loops[1:], strict=True)
    return [
        _of_pair(compared.main, main, has_items),
        *(_of_other_loop(compared, pair, row, measure, limit) for pair, row in others),
    ]


def gated(compared: Compared, notices: list[list[Notice]], measure: str, limit: float) -> ComparisonData:
    """With items, the limit on the mean is on the fall in items a second."""
    is_of_rate = measure == "mean" and compared.data.before_items_per_second is not None
    most = (limit / (1 - limit) if limit < 1 else math.inf) if is_of_rate else limit
    found = _rulings(compared, notices, measure, most)
    outcome = overall([each.outcome for each in found])
    reasons = [
        text
        for each in found
        if each.outcome == outcome
        for text in sentences.of_change(each, limit, is_of_rate)
    ]
    return replace(compared.data, gate=Gate(measure, limit, outcome, list(dict.fromkeys(reasons))))
