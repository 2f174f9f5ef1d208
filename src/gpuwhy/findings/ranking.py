"""Run every rule, price each fix by replay, merge findings with one cause, and put them in order."""

from dataclasses import replace
from functools import cached_property

from gpuwhy.analysis.replay.predict import Replayer
from gpuwhy.analysis.run import Run
from gpuwhy.findings.catalogue import all_rules
from gpuwhy.findings.places import Places
from gpuwhy.findings.rule import Diagnosis, Estimate, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.report import Finding
from gpuwhy.model.units import share
from gpuwhy.source.index import SourceIndex

REAL_SHARE = 0.05  # of an iteration: a recurring saving this large comes before any one-time saving
NOISE_SHARE = 0.02  # below this a change is seldom measurable
_EXPLAINED_BY = {
    "gpu-gap": ("input-bound", "cpu-loop", "page-faults", "serial-pipeline", "slowdown"),
    "cpu-loop": ("input-bound", "page-faults"),
}


def _estimated(finding: Finding, estimate: Estimate) -> Finding:
    saving = round(estimate.share * estimate.whole_ns)
    return replace(
        finding,
        saving_ns=saving,
        saving_low_ns=0,
        saving_high_ns=finding.cost_ns,
        saving_per_iteration_ns=round(saving / estimate.runs) if estimate.runs else None,
        saving_share=estimate.share,
        recurring=bool(estimate.runs),
        minor=estimate.share < NOISE_SHARE,
        assumption=estimate.assumption,
    )


class Diagnoser:
    def __init__(self, run: Run, index: SourceIndex) -> None:
        self.run, self.index = run, index
        self._checked: dict[str, Diagnosis | None] = {}

    @cached_property
    def scene(self) -> Scene:
        return Scene(self.run)

    @cached_property
    def replayer(self) -> Replayer:
        return Replayer(self.run)

    @cached_property
    def places(self) -> Places:
        return Places(self.run, self.index)

    def diagnosis(self, rule_id: str) -> Diagnosis | None:
        if rule_id not in self._checked:
            rule = all_rules()[rule_id]
            check = rule.check if self.scene.is_timed else rule.without_timeline
            is_misled = rule.needs_real_times and self.run.trace.collected_metrics
            self._checked[rule_id] = check(self.scene) if check and not is_misled else None
        return self._checked[rule_id]

    @cached_property
    def diagnoses(self) -> dict[str, Diagnosis]:
        return {rule_id: found for rule_id in all_rules() if (found := self.diagnosis(rule_id))}

    def _advice(self, rule: Rule) -> str:
        text = rule.fixes.get(self.scene.stack, rule.fixes["CUDA C++"])
        return f"{text} {rule.fixes['Jetson']}" if self.scene.on_jetson and "Jetson" in rule.fixes else text

    def _finding(self, rule: Rule, diagnosis: Diagnosis) -> Finding:
        recurring = bool(self.scene.iterations) and not diagnosis.one_time
        finding = Finding(
            id=rule.id,
            title=diagnosis.title,
            cost_ns=diagnosis.cost_ns,
            saving_ns=None,
            saving_low_ns=None,
            saving_high_ns=None,
            saving_per_iteration_ns=None,
            saving_share=None,
            recurring=recurring,
            minor=(self.scene.share(diagnosis.cost_ns) if diagnosis.share is None else diagnosis.share)
            < REAL_SHARE,
            evidence=diagnosis.evidence,
            assumption=None,
            fix=self._advice(rule),
            example=rule.example,
            locations=self.places.locations(diagnosis),
            events=self.places.events(diagnosis),
            merged=[],
        )
        if diagnosis.fix is None:
            return finding if diagnosis.estimate is None else _estimated(finding, diagnosis.estimate)
        before, price = self.replayer.baseline, self.replayer.price(diagnosis.fix)
        saving, each = (
            max(before.run_ns - price.expected.run_ns, 0),
            max(before.unit_ns - price.expected.unit_ns, 0),
        )
        portion = share(each, before.unit_ns) if recurring else share(saving, before.run_ns)
        moved = self.replayer.moved_wait(diagnosis.fix.expected) if portion < REAL_SHARE else None
        return replace(
            finding,
            saving_ns=saving,
            saving_low_ns=max(before.run_ns - price.slowest.run_ns, 0),
            saving_high_ns=max(before.run_ns - price.fastest.run_ns, 0),
            saving_per_iteration_ns=each if recurring else None,
            saving_share=portion,
            minor=portion < NOISE_SHARE and not diagnosis.bounds,
            assumption=diagnosis.fix.assumption,
            evidence=diagnosis.evidence + ([moved_in_words(*moved)] if moved else []),
        )

    def _order(self, finding: Finding) -> tuple[int, float, str]:
        if self.diagnoses[finding.id].bounds:
            tier = 0
        elif finding.minor:
            tier = 3
        else:
            # Faster kernels are a wish, not a fix, until they are what bounds the program.
            real = (
                finding.recurring and (finding.saving_share or 0) >= REAL_SHARE and finding.id != "gpu-bound"
            )
            tier = 1 if real else 2
        return tier, -(finding.saving_ns or 0), finding.id

    def _absorbs(self, rule_id: str, other_id: str) -> bool:
        """By the rule's word, or since it names the cause of most of a vaguer finding's idle time."""
        sharp, other = self.diagnoses[rule_id], self.diagnoses[other_id]
        if rule_id in _EXPLAINED_BY.get(other_id, ()):
            return 2 * (sharp.idle & other.idle).total > other.idle.total
        return other_id in sharp.absorbs and not (other.bounds and not sharp.bounds)

    @cached_property
    def findings(self) -> list[Finding]:
        fired = {rule_id: each for rule_id, each in self.diagnoses.items() if each.fires}
        found = {rule_id: self._finding(all_rules()[rule_id], each) for rule_id, each in fired.items()}
        for rule_id in [each.id for each in sorted(found.values(), key=self._order)]:
            if rule_id in found and not found[rule_id].minor:
                absorbed = [found.pop(other) for other in list(found) if self._absorbs(rule_id, other)]
                absorbed = [each for each in absorbed if not each.minor]
                merged = [name for each in absorbed for name in (each.id, *each.merged)]
                evidence = found[rule_id].evidence + [
                    f"{each.title}." for each in absorbed if each.id != "gpu-gap"
                ]
                found[rule_id] = replace(
                    found[rule_id], merged=found[rule_id].merged + merged, evidence=evidence
                )
        return sorted(found.values(), key=self._order)


def moved_in_words(freed: str, burdened: str) -> str:
    return f"Without the wait in {freed}, the CPU waits in {burdened} instead: the wait only moves."
