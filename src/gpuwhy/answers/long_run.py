"""The answers about a long capture: its own totals and loops, with the diagnosis of a typical stretch."""

from typing import Any

from msgspec import Struct
from msgspec.structs import asdict

from gpuwhy.analysis.ledger.branches import widened
from gpuwhy.analysis.loops.statistics import listed, statistics
from gpuwhy.analysis.pieces.outline import Outline
from gpuwhy.analysis.pieces.totals import added_uses
from gpuwhy.analysis.threads.call_tree import arranged
from gpuwhy.answers.report import counted_calls, explained, longest_idle
from gpuwhy.model import shares
from gpuwhy.model.explanations import Context, Diagnosed, JobFacts
from gpuwhy.model.ledger import Ledger
from gpuwhy.model.pieces import Stretch, Totals
from gpuwhy.model.records import replace
from gpuwhy.model.report import (
    Bottleneck,
    Finding,
    Held,
    IterationSummary,
    Prediction,
    ReportData,
    Sample,
    Window,
)
from gpuwhy.model.units import share
from gpuwhy.render.sentences import notices
from gpuwhy.render.sentences import pieces as sentences
from gpuwhy.render.sentences import prediction as prediction_sentences
from gpuwhy.render.sentences.verdict import verdict

_OF_A_CUT = ("lead-in", "unlinked-work")  # notices that cutting a stretch out would give rise to
_RUN_TIMES = ("cost_ns", "saving_ns", "saving_low_ns", "saving_high_ns")


class DiagnosedStretch(Struct, frozen=True):
    """A stretch, analysed as a capture of its own."""

    stretch: Stretch
    report: ReportData
    diagnosed: Diagnosed
    one_time: list[str]  # the ids of those findings
    focus_ns: int
    context: Context
    job: JobFacts | None

    def cost_ns(self, ids: set[str]) -> int:
        return sum(finding.cost_ns for finding in self.diagnosed.findings if finding.id in ids)


def _scaled(finding: Finding, factor: float, run_ns: int) -> Finding:
    times = {name: round(ns * factor) for name in _RUN_TIMES if (ns := getattr(finding, name)) is not None}
    finding = replace(finding, **times)
    if finding.recurring:
        return finding
    part = share(finding.cost_ns if finding.saving_ns is None else finding.saving_ns, run_ns)
    saving_share = None if finding.saving_ns is None else part
    return replace(finding, saving_share=saving_share, minor=finding.minor or part < shares.NOISE)


def _diagnosed(
    typical: DiagnosedStretch, unusual: list[DiagnosedStretch], run_ns: int, like_share: float
) -> Diagnosed:
    """What is paid once counts as it was found. The rest recurs wherever the run is like the typical stretch."""
    factor, found = share(typical.stretch.represented_ns, typical.focus_ns), dict[str, Finding]()
    for finding in typical.diagnosed.findings:
        if finding.id not in typical.one_time:
            found[finding.id] = _scaled(finding, factor, run_ns)
    once = [
        replace(
            _scaled(finding, 1, run_ns),
            evidence=[*finding.evidence, sentences.found_in(each.stretch)],
            entry=finding.entry if each is typical else None,
        )
        for each in (typical, *unusual)
        for finding in each.diagnosed.findings
        if finding.id in each.one_time
    ]
    for finding in sorted(once, key=lambda each: -each.cost_ns):
        found.setdefault(finding.id, finding)
    findings, own = sorted(found.values(), key=lambda each: each.minor), typical.diagnosed
    if findings and own.findings and findings[0].id == own.findings[0].id:
        return replace(own, findings=findings, share=own.share * like_share)
    return Diagnosed(findings, Bottleneck(), own.ledger)


def with_totals(report: ReportData, totals: Totals, window: Window, labels: dict[str, str]) -> ReportData:
    """`labels` tell the kernels of all pieces apart."""

    def labelled(rows: list[Any]) -> list[Any]:
        return [replace(row, short_name=labels.get(row.name, row.short_name)) for row in rows]

    waits = [(replace(wait, waited_for=labelled(wait.waited_for)), detail) for wait, detail in totals.waits]
    special = ("kernels", "waits", "ranges", "call_tree")
    return replace(
        report,
        **{name: value for name, value in asdict(totals).items() if name not in special},
        window=window,
        kernels=labelled(totals.kernels),
        waits=explained(waits),
        ranges=[row for row in totals.ranges if row.kind != "library"],
        library_calls=[row for row in totals.ranges if row.kind == "library"],
        call_tree=arranged(totals.call_tree, Held.GPU_WORK in report.holds),
    )


def _with_loops(report: ReportData, outline: Outline) -> ReportData:
    loop, iterations, calls = outline.loop, IterationSummary(), []
    if loop:
        iterations = statistics(
            loop, outline.looping, outline.phases.around_loop(), Held.GPU_WORK in report.holds
        )
        if (repeats := outline.joined.repeats) is not None:
            calls = counted_calls(added_uses(tally.calls for tally in outline.tallies), repeats, loop)
    return replace(
        report,
        iterations=iterations,
        calls_per_iteration=calls,
        loops=listed(outline.loops, loop),
        phases=outline.phases.listed(),
    )


def _moved(finding: Finding, old: Ledger, new: Ledger) -> Finding:
    """A finding is about an entry at the top."""
    entry = None if finding.entry is None else new.top(old.entries[finding.entry].kind)
    return replace(finding, entry=entry.id if entry else None)


def with_story(
    report: ReportData,
    outline: Outline,
    typical: DiagnosedStretch,
    unusual: list[DiagnosedStretch],
    counts: dict[str, int],
    wanted: int | None,
) -> ReportData:
    """`counts` has the events of each table, and `wanted` is the number of iterations that the user gave."""
    scale, run_ns, stretch = outline.scale, outline.window.length_ns, typical.stretch
    like_share = share(stretch.represented_ns, scale.window_ns)
    sample = Sample(stretch.start_ns, stretch.end_ns, like_share, len(outline.tallies), sum(counts.values()))
    diagnosed, is_of_loop = _diagnosed(typical, unusual, run_ns, like_share), scale.iterations > 0
    report = _with_loops(report, outline)
    ledger = widened(
        diagnosed.ledger, scale.subject, scale.window_ns, scale.iterations or None, outline.kinds
    )
    context = replace(
        typical.context,
        run_ns=run_ns,
        idle=longest_idle(outline.focus.time),
        calls=counts["calls"],
        ranges=counts["ranges"],
        os_calls=counts["os_calls"],
    )
    said = [verdict(report, diagnosed, scale, context, typical.job), *sentences.caution(sample, is_of_loop)]
    return replace(
        report,
        verdict=" ".join(said),
        findings=[_moved(each, diagnosed.ledger, ledger) for each in diagnosed.findings],
        bottleneck=diagnosed.bottleneck,
        sample=sample,
        requests=None,  # those of one stretch would give a false count and tail
        ledger=ledger,
        notices=[
            sentences.notice(sample, is_of_loop, outline.unlike),
            *sentences.doubts(sample, outline.may_miss_loop, outline.lags),
            *(each for each in report.notices if each.id not in _OF_A_CUT),
            *notices.of_iterations(wanted, report.iterations.count),
        ],
    )


def for_whole_run(
    result: Prediction, stretch: Stretch, factor: float, outline: Outline, is_changed: bool
) -> Prediction:
    """`result` is for the stretch, and what it saves there is saved `factor` times."""
    run_ns = outline.window.length_ns

    def in_run(ns: int) -> int:
        return max(round(run_ns - (result.run_baseline_ns - ns) * factor), 0)

    like_share = min(share(factor * result.run_baseline_ns, run_ns), 1)
    whole = replace(
        result,
        run_baseline_ns=run_ns,
        run_predicted_ns=in_run(result.run_predicted_ns),
        replayed_share=result.replayed_share * min(share(result.run_baseline_ns, run_ns), 1),
        notes=[*result.notes, sentences.replayed(stretch, like_share)],
    )
    if result.unit == "run":
        times = {
            name: in_run(getattr(result, name)) for name in ("predicted_ns", "low_ns", "high_ns", "floor_ns")
        }
        whole = replace(whole, baseline_ns=run_ns, recorded_ns=run_ns, **times)  # type: ignore[arg-type]
    noun = None if result.unit == "run" else outline.scale.noun
    return replace(whole, summary=prediction_sentences.summary(whole, noun, is_changed))


def for_viewer(own: ReportData, whole: ReportData, stretch: Stretch, is_typical: bool) -> ReportData:
    """`own` is the report on the stretch that is shown. The typical one tells the story of the whole run."""
    if not is_typical:
        return replace(own, verdict=f"{sentences.only(stretch)} {own.verdict}")

    def is_shown(finding: Finding) -> bool:
        return all(
            stretch.start_ns <= event.end_ns and event.start_ns <= stretch.end_ns for event in finding.events
        )

    findings = [each if is_shown(each) else replace(each, events=[]) for each in whole.findings]
    story = {name: getattr(whole, name) for name in ("verdict", "bottleneck", "notices", "ledger")}
    return replace(own, findings=findings, **story)
