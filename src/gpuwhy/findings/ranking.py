"""Put findings in order, and merge those with one cause. The first is the bottleneck."""

from itertools import compress

from msgspec import Struct

from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.model.explanations import Diagnosed
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.ledger import Ledger
from gpuwhy.model.records import replace
from gpuwhy.model.report import Bottleneck, Finding, Limit


class Weight(Struct, frozen=True):
    """Shares are of the subject, or for what lies outside it, of the run."""

    is_outside: bool
    explained: float
    sure_saving: float  # what we stand behind of an estimate


class Claim(Struct, frozen=True):
    """The time that a finding is about."""

    spans: Intervals
    part: float  # how much of that it accounts for


class Candidate(Struct, frozen=True):
    rule: Rule
    diagnosis: Diagnosis
    finding: Finding
    share: float  # of the working time, that it accounts for
    weight: Weight
    claim: Claim

    @property
    def limit(self) -> Limit:
        return self.diagnosis.limit or self.rule.limit


def _order(candidate: Candidate) -> tuple[bool, bool, float, str]:
    """Of two findings on the same time, the one with a saving that we stand behind comes first."""
    finding, weight = candidate.finding, candidate.weight
    return finding.minor, weight.is_outside, -(weight.explained + weight.sure_saving), finding.id


def _takes_in(cause: Candidate, other: Candidate) -> bool:
    if cause.diagnosis.sets_pace and other.diagnosis.sets_pace:
        return True
    # The gains from faster kernels multiply, so such a finding replaces only a symptom that names the same kernel.
    if cause.limit == Limit.GPU and not (
        other.rule.is_symptom and other.diagnosis.name == cause.diagnosis.name
    ):
        return False
    return 2 * cause.claim.part * (cause.claim.spans & other.claim.spans).total > other.claim.spans.total


def _joined(first: Candidate, others: list[Candidate]) -> Candidate:
    others = [each for each in others if not each.finding.minor]
    finding = replace(
        first.finding,
        merged=[each.finding.id for each in others],
        evidence=first.finding.evidence
        + [f"{each.finding.title}." for each in others if not each.rule.is_symptom],
    )
    explained = max(each.weight.explained for each in (first, *others))
    return replace(first, finding=finding, weight=replace(first.weight, explained=explained))


def merged(candidates: list[Candidate]) -> list[Candidate]:
    """A cause takes in the symptoms and the lesser causes whose time it covers, and then explains theirs too."""
    left, found = sorted(candidates, key=lambda each: (each.rule.is_symptom, _order(each))), []
    while left:
        first, *left = left
        can_explain = not (first.finding.minor or first.rule.is_symptom)
        is_taken = [can_explain and _takes_in(first, each) for each in left]
        found.append(_joined(first, list(compress(left, is_taken))))
        left = [each for each, taken in zip(left, is_taken, strict=True) if not taken]
    return found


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
