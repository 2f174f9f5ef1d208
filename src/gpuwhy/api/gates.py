"""Hold a capture to budgets, or to another capture."""

from collections.abc import Sequence

from gpuwhy.answers import gates
from gpuwhy.answers.comparison import compared
from gpuwhy.api.capture import Capture
from gpuwhy.api.results import Checks, Comparison


def check(capture: Capture, budgets: Sequence[tuple[str, float]]) -> Checks:
    return Checks(gates.check(capture._loaded.analysed(), capture._loaded.notices, budgets))


def gate(
    before: Capture, after: Capture, items: tuple[float, float] | None, measure: str, limit: float
) -> Comparison:
    """`limit` is the share by which the measure may grow."""
    first, second = before._loaded, after._loaded
    found = compared(first.analysed(), second.analysed(), items)
    return Comparison(gates.gated(found, [first.notices, second.notices], measure, limit))
