"""Put findings in order, and merge those with one cause. The first is the bottleneck."""

from dataclasses import dataclass, replace

from gpuwhy.findings.rule import Diagnosis, Rule, Standing
from gpuwhy.model.report import Bottleneck, Finding, Limit, SavingKind
from gpuwhy.model.told import Diagnosed

NOISE_SHARE = 0.02  # below this a change is seldom measurable
REAL_SHARE = 0.05  # of an iteration: a recurring saving this large comes before any one-time saving
GOOD_SHARE = 0.1  # a saving this large comes before what is only likely to bound the program
REAL_SHARE_OF_RUN = 0.15  # as REAL_SHARE, without iterations


@dataclass(frozen=True)
class Candidate:
    rule: Rule
    diagnosis: Diagnosis
    finding: Finding
    share: float  # of the time, that it accounts for

    @property
    def limit(self) -> Limit:
        return self.diagnosis.limit or self.rule.limit


def _order(candidate: Candidate) -> tuple[int, float, str]:
    diagnosis, finding = candidate.diagnosis, candidate.finding
    lasting_share = 0.0 if diagnosis.one_time else finding.saving_share or 0.0
    if diagnosis.standing == Standing.CERTAIN:
        return 0, -(finding.saving_share or 0), finding.id
    is_real = lasting_share >= (REAL_SHARE if finding.recurring else REAL_SHARE_OF_RUN)
    # What is only likely to bound the program has a large ceiling in any case, which no fix reaches.
    is_own_ceiling = diagnosis.standing == Standing.LIKELY and finding.saving_kind == SavingKind.CEILING
    if is_real and lasting_share >= GOOD_SHARE and not is_own_ceiling:
        return 1, -(finding.saving_ns or 0), finding.id
    if diagnosis.standing == Standing.LIKELY:
        return 2, -candidate.share, finding.id
    if finding.minor:
        return 5, -(finding.saving_ns or 0), finding.id
    return 3 if is_real else 4, -(finding.saving_share or candidate.share), finding.id


def _explains(sharp: Candidate, vague: Candidate) -> bool:
    idle = vague.diagnosis.idle
    return vague.rule.id in sharp.rule.explains and 2 * (sharp.diagnosis.idle & idle).total > idle.total


def _absorbs(first: Candidate, other: Candidate) -> bool:
    outranked = other.diagnosis.standing == Standing.CERTAIN and first.diagnosis.standing != Standing.CERTAIN
    return other.rule.id in first.diagnosis.absorbs and not outranked


def _merged(candidates: list[Candidate]) -> list[Candidate]:
    left = {each.rule.id: each for each in sorted(candidates, key=_order)}
    for rule_id in list(left):
        if (first := left.get(rule_id)) is None or first.finding.minor:
            continue
        explained = [left.pop(key) for key, other in list(left.items()) if _explains(first, other)]
        absorbed = [left.pop(key) for key, other in list(left.items()) if _absorbs(first, other)]
        others = [each.finding for each in explained + absorbed if not each.finding.minor]
        finding = replace(
            first.finding,
            merged=first.finding.merged + [name for each in others for name in (each.id, *each.merged)],
            evidence=first.finding.evidence
            + [f"{each.finding.title}." for each in absorbed if not each.finding.minor],
        )
        # What stands for the likely limit takes its place.
        diagnosis = first.diagnosis
        if diagnosis.standing == Standing.NONE and any(
            each.diagnosis.standing == Standing.LIKELY for each in absorbed
        ):
            diagnosis = replace(diagnosis, standing=Standing.LIKELY)
        left[rule_id] = replace(first, finding=finding, diagnosis=diagnosis)
    return sorted(left.values(), key=_order)


def _as_clause(title: str) -> str:
    """A word with more capitals is a name or an acronym, and keeps its first."""
    first_word = title.split()[0]
    return title if first_word[1:] != first_word[1:].lower() else title[0].lower() + title[1:]


def ranked(candidates: list[Candidate], by_whole_run: bool) -> Diagnosed:
    """What recurs comes first, unless the loop is too small a part of the work for that."""
    ordered = _merged(candidates)
    if by_whole_run:
        ordered.sort(key=lambda each: (each.finding.minor, -(each.finding.saving_ns or each.finding.cost_ns)))
    findings = [each.finding for each in ordered]
    if not findings or findings[0].minor:
        return Diagnosed(findings, Bottleneck())
    first, at = ordered[0], next(iter(findings[0].locations), None)
    diagnosis = first.diagnosis
    bottleneck = Bottleneck(first.limit, diagnosis.name, at.file if at else None, at.line if at else None)
    share = max(each.share for each in ordered if each.limit == first.limit)
    return Diagnosed(
        findings,
        bottleneck,
        diagnosis.because or _as_clause(diagnosis.title),
        share,
        diagnosis.is_waiting,
        diagnosis.is_hint,
    )
