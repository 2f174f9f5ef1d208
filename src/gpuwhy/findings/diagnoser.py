"""Run every rule that the capture allows, and make a priced finding of each diagnosis."""

import inspect
from functools import cached_property

from gpuwhy.analysis.run import Run
from gpuwhy.findings import advice, catalogue, launches, phrases, preconditions, pricing
from gpuwhy.findings.places import Places
from gpuwhy.findings.preconditions import Precondition
from gpuwhy.findings.pricing import Saving
from gpuwhy.findings.ranking import Candidate, Claim, Weight, merged, ranked
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.rules import gpu_bound, large_entry, startup
from gpuwhy.model import shares
from gpuwhy.model.explanations import Diagnosed
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.ledger import Entry, EntryKind, Ledger
from gpuwhy.model.records import replace
from gpuwhy.model.report import Finding, Limit
from gpuwhy.model.trace import Content
from gpuwhy.model.units import share
from gpuwhy.source.index import SourceIndex

ROUNDING = 1.01  # a saving exceeds its cost if it does by more than this
PLAIN_CREDIT = 0.5  # a finding that only names an entry explains half of it
LEAST_CREDIT = (
    shares.THIRD
)  # of an estimate that may come to nothing, so that a remedy comes before a bare cost
_KINDS = {
    Limit.GPU: (EntryKind.KERNEL,),
    Limit.LAUNCH: (EntryKind.LAUNCH,),
    Limit.TRANSFER: (EntryKind.COPY,),
    Limit.COMMUNICATION: (EntryKind.COMMUNICATION,),
    Limit.ACCELERATOR: (EntryKind.ACCELERATOR,),
    Limit.HOST: (EntryKind.HOST, EntryKind.WAIT),
    Limit.SOURCE: (EntryKind.WAIT,),
    Limit.QUEUE: (EntryKind.WAIT,),
    Limit.STARTUP: (EntryKind.STARTUP, EntryKind.COMPILE),
    Limit.UNKNOWN: (EntryKind.UNKNOWN, EntryKind.PROFILER),
}


class Diagnoser:
    def __init__(self, run: Run, index: SourceIndex) -> None:
        self.run, self.index = run, index
        self._checked: dict[str, Diagnosis | None] = {}

    @cached_property
    def places(self) -> Places:
        return Places(self.run.nesting, self.index)

    def _allows(self, need: Content) -> bool:
        run = self.run
        if run.trace.collected_metrics and need != Content.COUNTERS:
            return False
        if need == Content.GPU_WORK:
            return run.has_timing and run.scale.length_ns > 0
        return run.trace.holds(need)

    def diagnosis(self, rule: Rule) -> Diagnosis | None:
        if rule.id not in self._checked:
            self._checked[rule.id] = None
            if self.run.is_about_requests and not rule.is_of_requests:
                return None
            if self.run.is_about_elements and not rule.is_of_elements:
                return None
            if check := next((check for need, check in rule.checks.items() if self._allows(need)), None):
                self._checked[rule.id] = check(
                    *(getattr(self.run, part) for part in inspect.signature(check).parameters)
                )
        return self._checked[rule.id]

    def behind(self, finding: Finding) -> Diagnosis | None:
        """What this run shows of it."""
        if finding.id != large_entry.RULE.id:
            return self.diagnosis(catalogue.rule_named(finding.id))
        others = {each.id for each in self.ledger.children(None) if each.id != finding.entry}
        return (self._plain(others) or (None, None))[1]

    def _plain(self, explained: set[int]) -> tuple[Entry, Diagnosis] | None:
        run = self.run
        if not run.has_timing:
            return None
        return large_entry.diagnosis(self.ledger, explained, run.scale, run.kinds, run.activity, run.gpu)

    def fired(self) -> list[tuple[Rule, Diagnosis]]:
        found = [(rule, self.diagnosis(rule)) for rule in catalogue.all_rules().values()]
        return [(rule, diagnosis) for rule, diagnosis in found if diagnosis and diagnosis.fires]

    @cached_property
    def _circumstances(self) -> frozenset[preconditions.Precondition]:
        return preconditions.of_run(self.run.trace, self.run.kernels, self.run.gpu, self.run.workload)

    @cached_property
    def ledger(self) -> Ledger:
        return self.run.ledger(self.places)

    def _entries(self, limit: Limit) -> list[Entry]:
        return [each for each in self.ledger.children(None) if each.kind in _KINDS[limit]]

    def _entry(self, limit: Limit, diagnosis: Diagnosis) -> Entry | None:
        """Of the entries that such a limit can be about, the one that holds most of its idle time, or the largest."""
        if diagnosis.one_time and self.run.scale.iterations:
            return None
        entries = self._entries(limit)
        if diagnosis.delays and (entry := self.ledger.top(diagnosis.delays[0].kind)):
            return entry
        if len(entries) > 1 and len(diagnosis.idle):
            return max(entries, key=lambda each: (self.run.kinds.spans(each.kind) & diagnosis.idle).total)
        return next(iter(entries), None)

    def _share(self, diagnosis: Diagnosis, limit: Limit) -> float:
        """Of the working time. A cost can include waiting for the GPU's work, which belongs to another entry."""
        if diagnosis.share is not None:
            return diagnosis.share
        if diagnosis.one_time or not self.run.has_timing:
            return self.run.scale.share(diagnosis.cost_ns)
        return self.run.scale.share(
            min(diagnosis.cost_ns, sum(each.total_ns for each in self._entries(limit)))
        )

    def _weight(
        self, diagnosis: Diagnosis, part: float, entry: Entry | None, saving: Saving | None
    ) -> Weight:
        run, scale = self.run, self.run.scale
        explained, sure = 1.0 if diagnosis.sets_pace else part, 0.0
        if run.has_timing and not diagnosis.one_time:
            explained *= share(scale.length_ns, scale.window_ns)
            explained = min(explained, entry.share) if entry and diagnosis.share is None else explained
        if saving and saving.likely_share:
            sure = max(saving.share * share(saving.low_ns, saving.ns), LEAST_CREDIT * saving.likely_share)
        factor = PLAIN_CREDIT if diagnosis.is_plain else 1.0
        is_outside = diagnosis.one_time and scale.iterations > 0
        return Weight(is_outside, factor * explained, factor * sure)

    def _claim(self, diagnosis: Diagnosis, saving: Saving | None) -> Claim:
        """Work has to be done, so a finding accounts for it only if its fix leaves little of it."""
        if len(diagnosis.idle):
            return Claim(diagnosis.idle, min(share(diagnosis.cost_ns, diagnosis.idle.total), 1))
        trace = self.run.trace
        table, rows = (trace.work, diagnosis.work) if len(diagnosis.work) else (trace.calls, diagnosis.calls)
        spans = Intervals.of(table.start[rows], table.end[rows])
        likely_ns = saving.ns if saving else 0.0
        if saving and saving.likely_share is not None:
            likely_ns *= share(saving.likely_share, saving.share)
        return Claim(spans, float(saving is not None and likely_ns >= shares.BULK * spans.total))

    def _advice(self, rule: Rule, diagnosis: Diagnosis) -> str:
        holds = self._circumstances | diagnosis.preconditions
        # What to do about compiling is the same whichever rule met it.
        page = catalogue.page(startup.RULE.id if Precondition.COMPILATION in holds else rule.id)
        stack = self.run.trace.meaning.stack
        if diagnosis.advice is None:
            return advice.chosen(page.advice, stack, holds)
        # Low clocks hold back any kernel, whatever else does.
        general = [each for each in page.advice if Precondition.FREE_CLOCKS in each.needs]
        return f"{diagnosis.advice} {advice.chosen(general, stack, holds)}".strip()

    def _candidate(self, rule: Rule, diagnosis: Diagnosis, entry: Entry | None = None) -> Candidate:
        run, fix, page = self.run, diagnosis.fix, catalogue.page(rule.id)
        scale, limit = run.scale, diagnosis.limit or rule.limit
        recurring, evidence = bool(scale.iterations) and not diagnosis.one_time, diagnosis.evidence
        saving = also_removes = None
        if fix and fix.kind:
            saving = pricing.replayed(run.replayer, fix, fix.kind, recurring)
            if saving.share < shares.SMALL and (moved := run.replayer.moved_wait(fix.expected)):
                evidence = [*evidence, phrases.moved_wait(*moved)]
            if max(saving.ns, (saving.each_ns or 0) * scale.iterations) > ROUNDING * diagnosis.cost_ns:
                also_removes = pricing.also_removed(run.replayer, fix)
        elif diagnosis.estimate:
            saving, recurring = pricing.estimated(diagnosis.estimate), bool(diagnosis.estimate.runs)
        entry = entry or self._entry(limit, diagnosis)
        part = self._share(diagnosis, limit)
        gain = (
            part if saving is None else saving.share if saving.likely_share is None else saving.likely_share
        )
        gain = part if diagnosis.is_measured else gain
        is_small = gain < (shares.NOISE if saving and saving.likely_share is not None else shares.SMALL)
        if saving and limit in (Limit.LAUNCH, Limit.HOST) and not diagnosis.one_time:
            evidence = [*evidence, *phrases.inflation(scale, run.tracing_ns, saving.each_ns)]
        finding = Finding(
            id=rule.id,
            title=diagnosis.title,
            cost_ns=diagnosis.cost_ns,
            saving_ns=saving.ns if saving else None,
            saving_low_ns=saving.low_ns if saving else None,
            saving_high_ns=saving.high_ns if saving else None,
            saving_per_iteration_ns=saving.each_ns if saving else None,
            saving_share=saving.share if saving else None,
            recurring=recurring,
            minor=is_small and not diagnosis.sets_pace,
            evidence=evidence,
            assumption=saving.assumption if saving else None,
            fix=self._advice(rule, diagnosis),
            example=page.example,
            locations=self.places.locations(diagnosis),
            events=self.places.events(diagnosis),
            merged=[],
            saving_kind=saving.kind if saving else None,
            also_removes=also_removes,
            entry=entry.id if entry else None,
            saving_of=diagnosis.estimate.of if diagnosis.estimate else None,
        )
        weight = self._weight(diagnosis, part, entry, saving)
        part = max(part, gain)
        return Candidate(rule, diagnosis, finding, part, weight, self._claim(diagnosis, saving))

    def _with_source(self, rule: Rule, diagnosis: Diagnosis) -> Diagnosis:
        """Without counters, what the longest kernel's source shows."""
        if (
            rule is not gpu_bound.RULE
            or diagnosis.is_measured
            or not (diagnosis.name and self.index.tree.paths)
        ):
            return diagnosis
        return launches.with_source(diagnosis, self.index, self.run.gpu)

    def _with_reason(self, entry: Entry, plain: Diagnosis) -> Diagnosis:
        """A network's kernels have their reason even where they are not most of the time."""
        why = self.diagnosis(gpu_bound.RULE) if entry.kind == EntryKind.KERNEL else None
        if why is None or not why.preconditions:
            return plain
        evidence = [why.evidence[0], *plain.evidence[1:]]
        return replace(plain, evidence=evidence, advice=self._advice(gpu_bound.RULE, why))

    @cached_property
    def diagnosed(self) -> Diagnosed:
        found = [
            self._candidate(rule, self._with_source(rule, diagnosis)) for rule, diagnosis in self.fired()
        ]
        explained = {
            each.finding.entry for each in found if not each.finding.minor and each.finding.entry is not None
        }
        found = merged(found)
        if plain := self._plain(explained):
            found.append(self._candidate(large_entry.RULE, self._with_reason(*plain), plain[0]))
        return ranked(found, self.ledger)
