"""A gate's outcome as an exit code."""

import sys
from collections.abc import Iterable

from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.gates import Outcome
from gpuwhy.model.units import printable

GATE_FAILED = 1


def exit_code(outcome: Outcome, reasons: Iterable[str]) -> int:
    """The result may have gone to a file, so the reasons go to standard error too."""
    said = " ".join(dict.fromkeys(reasons))
    if outcome == Outcome.UNDECIDED:
        raise GpuwhyError(f"The gate cannot tell. {said}")
    if outcome == Outcome.PASSED:
        return 0
    if said:
        print(f"gpuwhy: {printable(said)}", file=sys.stderr)
    return GATE_FAILED
