"""Put findings in order, and merge those with one cause. The first is the bottleneck."""

from dataclasses import dataclass, replace

from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.model.ledger import Ledger
from gpuwhy.model.report import Bottleneck, Finding, Limit
from gpuwhy.model.told import Diagnosed

NOISE_SHARE = 0.02  # below this a change is seldom measurable
REAL_SHARE = 0.05  # a cost that has no price is minor below this


@dataclass(frozen=True)
class Weight:
    """Shares are of the subject, or for what lies outside it, of the run."""

    is_outside: bool
    explained: float
    sure_saving: float  # what we stand behind of an estimate


@dataclass(frozen=True)
class Candidate:
    rule: Rule
    diagnosis: Diagnosis
    finding: Finding
    share: float  # of the working time, that it accounts for
    weight: Weight

    @property
    def limit(self) -> Limit:
        return self.diagnosis.limit or self.rule.limit


def _order(candidate: Candidate) -> tuple[bool, bool, float, str]:
    """Of two findings on the same time, the one with a saving that we stand behind comes first."""
    finding, weight = candidate.finding, candidate.weight
    return finding.minor, weight.is_outside, -(weight.explained + weight.sure_saving), finding.id


def _explains(sharp: Candidate, vague: Candidate) -> bool:
    if vague.rule.id not in sharp.rule.explains or 2 * sharp.finding.cost_ns <= vague.finding.cost_ns:
        return False
    return 2 * (sharp.diagnosis.idle & vague.diagnosis.idle).total > vague.diagnosis.idle.total


def merged(candidates: list[Candidate]) -> list[Candidate]:
    """A finding that takes in others explains their time too."""
    left = {
        each.rule.id: each
        for each in sorted(candidates, key=lambda each: (-each.weight.explained, each.rule.id))
    }
    for rule_id in list(left):
        if (first := left.get(rule_id)) is None or first.finding.minor:
            continue
        explained = [left.pop(key) for key, other in list(left.items()) if _explains(first, other)]
        absorbed = [left.pop(key) for key in list(left) if key in first.diagnosis.absorbs]
        others = [each for each in explained + absorbed if not each.finding.minor]
        finding = replace(
            first.finding,
            merged=[name for each in others for name in (each.finding.id, *each.finding.merged)],
            evidence=first.finding.evidence
            + [f"{each.finding.title}." for each in absorbed if not each.finding.minor],
        )
        weight = replace(first.weight, explained=max(each.weight.explained for each in (first, *others)))
        left[rule_id] = replace(first, finding=finding, weight=weight)
    return list(left.values())


def _as_clause(title: str) -> str:
    """A word with more capitals is a name or an acronym, and keeps its first."""
    first_word = title.split()[0]
    return title if first_word[1:] != first_word[1:].lower() else title[0].lower() + title[1:]


def ranked(candidates: list[Candidate], ledger: Ledger) -> Diagnosed:
    ordered = sorted(candidates, key=_order)
    findings = [each.finding for each in ordered]
    if not findings or findings[0].minor:
        return Diagnosed(findings, Bottleneck(), ledger)
    first, at = ordered[0], next(iter(findings[0].locations), None)
    diagnosis = first.diagnosis
    bottleneck = Bottleneck(first.limit, diagnosis.name, at.file if at else None, at.line if at else None)
    share = max(each.share for each in ordered if each.limit == first.limit)
    return Diagnosed(
        findings,
        bottleneck,
        ledger,
        diagnosis.because or _as_clause(diagnosis.title),
        share,
        diagnosis.is_waiting,
        diagnosis.is_hint,
    )
