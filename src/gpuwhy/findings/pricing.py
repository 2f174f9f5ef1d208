"""What a finding's fix would save."""

from msgspec import Struct

from gpuwhy.analysis.replay.change import Fix
from gpuwhy.analysis.replay.predict import Replayer, Times
from gpuwhy.findings.rule import Estimate
from gpuwhy.model import shares
from gpuwhy.model.report import SavingKind
from gpuwhy.model.units import listed, share

MAX_NAMED = 4


class Saving(Struct, frozen=True):
    """For the whole run, but for `each_ns`. The share is of an iteration if there is such a figure."""

    kind: SavingKind
    ns: int
    low_ns: int
    high_ns: int
    each_ns: int | None
    share: float
    assumption: str
    likely_share: float | None  # what a remedy is expected to save, even where only a ceiling is shown


def _is_estimate(kind: SavingKind, low_ns: int, high_ns: int) -> bool:
    """A saving that may come to nothing, or to a small part of its high end, is only a ceiling."""
    return kind == SavingKind.ESTIMATE and low_ns > shares.THIRD * high_ns


def estimated(estimate: Estimate) -> Saving:
    ns, low, high = (
        round(part * estimate.whole_ns) for part in (estimate.share, estimate.low_share, estimate.high_share)
    )
    likely_share = estimate.share if estimate.kind == SavingKind.ESTIMATE else None
    kind, part = SavingKind.ESTIMATE, estimate.share
    if not _is_estimate(estimate.kind, low, high):
        kind, part, ns = SavingKind.CEILING, estimate.high_share, high
    each_ns = round(ns / estimate.runs) if estimate.runs else None
    return Saving(kind, ns, low, high, each_ns, part, estimate.assumption, likely_share)


def replayed(replayer: Replayer, fix: Fix, kind: SavingKind, recurring: bool) -> Saving:
    before, price = replayer.baseline, replayer.price(fix)

    def in_run(times: Times) -> int:
        return max(before.run_ns - times.run_ns, 0)

    def saved(times: Times) -> int:
        """What a fix costs once may outweigh its gain in a short capture, and would not in a longer run."""
        return max(before.unit_ns - times.unit_ns, 0) if recurring else in_run(times)

    whole_ns = before.unit_ns if recurring else before.run_ns
    is_estimate = _is_estimate(kind, saved(price.slowest), saved(price.fastest))
    shown, high = (price.expected, price.fastest) if is_estimate else (price.hopeful, price.hopeful)
    return Saving(
        SavingKind.ESTIMATE if is_estimate else SavingKind.CEILING,
        in_run(shown),
        in_run(price.slowest),
        in_run(high),
        saved(shown) if recurring else None,
        share(saved(shown), whole_ns),
        fix.assumption,
        share(saved(price.expected), whole_ns) if kind == SavingKind.ESTIMATE else None,
    )


def also_removed(replayer: Replayer, fix: Fix) -> str:
    """Why a saving is more than its finding's cost."""
    parts = replayer.removed_from_path(fix.expected)
    named = dict.fromkeys(
        part.short_name for at, part in enumerate(parts) if at == 0 or part.share >= shares.NOTABLE
    )
    what = listed(list(named)[:MAX_NAMED]) or "the waits that it causes"
    return f"That is more than the cost above, because the fix also removes or hides time spent in {what}."
