"""Open captures, and ask them questions."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from gpuwhy.analysis import compare as comparing
from gpuwhy.analysis import report as reporting
from gpuwhy.analysis.run import Run
from gpuwhy.api.results import Comparison, Report, WhatIf
from gpuwhy.findings import catalogue, whatif
from gpuwhy.findings.ranking import Diagnoser
from gpuwhy.model.canonical import merged
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.readers.load import read

PathLike: TypeAlias = str | os.PathLike[str]


class Capture:
    """One recorded run. Get one from `gpuwhy.open`."""

    def __init__(self, run: Run, progress: Callable[[str], None]) -> None:
        self._run, self._diagnoser, self._progress = run, Diagnoser(run), progress

    def __repr__(self) -> str:
        return f"<gpuwhy.Capture of {[source.path for source in self._run.trace.sources]}>"

    def report(self, window: str | tuple[int, int] = "all") -> Report:
        """The report for "all", "steady", "last", or (start_ns, end_ns). Findings are always the whole run's."""
        self._progress("Finding iterations and waits")
        selection = self._run.select(window)
        self._run.partition(self._run.device)
        self._progress("Pricing fixes")
        findings = self._diagnoser.findings
        self._progress("Making the tables")
        return Report(reporting.build(selection, findings))

    def whatif(
        self,
        fix: str | Sequence[str] = (),
        speedup: Mapping[str, float] | None = None,
        remove: str | Sequence[str] = (),
    ) -> WhatIf:
        """Predict the time with these findings fixed, these kernels or ranges faster, and these calls gone."""
        self._progress("Replaying")
        fixes, removed = ([each] if isinstance(each, str) else each for each in (fix, remove))
        return WhatIf(whatif.predict(self._diagnoser, fixes, speedup or {}, removed))


def open(
    *paths: PathLike,
    device: int | None = None,
    iterations: int | None = None,
    iteration_range: str | None = None,
    progress: Callable[[str], None] | None = None,
) -> Capture:
    """Open a capture, or the captures of one run's processes or ranks."""
    if not paths:
        raise GpuwhyError("Name at least one capture to open.")
    tell = progress or (lambda _: None)
    once = {os.path.realpath(path): Path(path) for path in paths}
    return Capture(
        Run(merged([read(path, tell) for path in once.values()]), device, iterations, iteration_range), tell
    )


def compare(
    before: Capture | PathLike, after: Capture | PathLike, items: tuple[float, float] | None = None
) -> Comparison:
    """Compare two runs. `items` is how many items an iteration handles, before and after."""
    first, second = (each if isinstance(each, Capture) else open(each) for each in (before, after))
    return Comparison(comparing.compare(first._run, second._run, items))


def explain(finding_id: str) -> str:
    """A finding's page of the manual, in Markdown."""
    return catalogue.page(finding_id)
