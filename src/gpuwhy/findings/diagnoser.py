"""Run every rule that the capture allows, and make a priced finding of each diagnosis."""

import inspect
from functools import cached_property

from gpuwhy.analysis.run import Run
from gpuwhy.findings import advice, catalogue, circumstances, phrases, pricing
from gpuwhy.findings.places import Places
from gpuwhy.findings.ranking import NOISE_SHARE, REAL_SHARE, Candidate, ranked
from gpuwhy.findings.rule import Diagnosis, Rule, Standing
from gpuwhy.model.report import Finding
from gpuwhy.model.told import Diagnosed
from gpuwhy.model.trace import Content
from gpuwhy.source.index import SourceIndex

ROUNDING = 1.01  # a saving exceeds its cost if it does by more than this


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
            if check := next((check for need, check in rule.checks.items() if self._allows(need)), None):
                self._checked[rule.id] = check(
                    *(getattr(self.run, part) for part in inspect.signature(check).parameters)
                )
        return self._checked[rule.id]

    def fired(self) -> list[tuple[Rule, Diagnosis]]:
        found = [(rule, self.diagnosis(rule)) for rule in catalogue.all_rules().values()]
        return [(rule, diagnosis) for rule, diagnosis in found if diagnosis and diagnosis.fires]

    @cached_property
    def _circumstances(self) -> frozenset[circumstances.Circumstance]:
        return circumstances.of_run(self.run.trace, self.run.kernels, self.run.gpu)

    def _candidate(self, rule: Rule, diagnosis: Diagnosis) -> Candidate:
        scale, fix, page = self.run.scale, diagnosis.fix, catalogue.page(rule.id)
        recurring, evidence = bool(scale.iterations) and not diagnosis.one_time, diagnosis.evidence
        saving = also_removes = None
        if fix and fix.kind:
            replayer = self.run.replayer
            saving = pricing.replayed(replayer, fix, fix.kind, recurring)
            if saving.share < REAL_SHARE and (moved := replayer.moved_wait(fix.expected)):
                evidence = [*evidence, phrases.moved_wait(*moved)]
            if max(saving.ns, (saving.each_ns or 0) * scale.iterations) > ROUNDING * diagnosis.cost_ns:
                also_removes = pricing.also_removed(replayer, fix)
        elif diagnosis.estimate:
            saving, recurring = pricing.estimated(diagnosis.estimate), bool(diagnosis.estimate.runs)
        if diagnosis.share is not None:
            share = max(diagnosis.share, saving.share if saving else 0.0)
        elif saving and diagnosis.standing == Standing.NONE:  # its cost can be waiting that no fix would save
            share = max(saving.share, scale.share(diagnosis.idle.total))
        else:
            share = scale.share(diagnosis.cost_ns)
        is_small = saving.share < NOISE_SHARE if saving else share < REAL_SHARE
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
            minor=is_small and diagnosis.standing == Standing.NONE,
            evidence=evidence,
            assumption=saving.assumption if saving else None,
            fix=diagnosis.advice
            or advice.chosen(
                page.advice, self.run.trace.meaning.stack, self._circumstances | diagnosis.circumstances
            ),
            example=page.example,
            locations=self.places.locations(diagnosis),
            events=self.places.events(diagnosis),
            merged=[],
            saving_kind=saving.kind if saving else None,
            also_removes=also_removes,
        )
        return Candidate(rule, diagnosis, finding, share)

    @cached_property
    def diagnosed(self) -> Diagnosed:
        return ranked(
            [self._candidate(rule, diagnosis) for rule, diagnosis in self.fired()], self.run.is_loop_minor
        )
