"""Open captures, and ask them questions."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from gpuwhy.analysis import compare as comparing
from gpuwhy.analysis import report as reporting
from gpuwhy.analysis.run import Run
from gpuwhy.api import exporting, viewing
from gpuwhy.api.results import Comparison, Report, WhatIf
from gpuwhy.files import atomic_output
from gpuwhy.findings import catalogue, whatif
from gpuwhy.findings.ranking import Diagnoser
from gpuwhy.model.canonical import merged
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.readers.load import read
from gpuwhy.source.index import SourceIndex
from gpuwhy.source.tree import SourceTree
from gpuwhy.viewer import page, payload, server
from gpuwhy.writers import saved

PathLike: TypeAlias = str | os.PathLike[str]


class Capture:
    """One recorded run. Get one from `gpuwhy.open`."""

    def __init__(self, run: Run, folders: Sequence[Path], progress: Callable[[str], None]) -> None:
        index = SourceIndex(SourceTree(run.trace.files, folders))
        self._run, self._diagnoser, self._progress = run, Diagnoser(run, index), progress
        self._inputs = [source.path for source in run.trace.sources]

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

    def save(self, path: PathLike) -> None:
        """Write a .gpuwhy file, with the source files that the capture refers to."""
        self._progress("Saving")
        files = {file.path: file for file in (*viewing.used_files(self._diagnoser), *self._run.trace.files)}
        with atomic_output(Path(path), self._inputs) as partial:
            saved.write(replace(self._run.trace, files=list(files.values())), partial)

    def export(self, path: PathLike, table: str | None = None) -> None:
        """Write every event, or one table of the report. The suffix chooses the format."""
        self._progress("Exporting")
        write = exporting.writer(Path(path), table)
        with atomic_output(Path(path), self._inputs) as partial:
            write(self._run, self.report, partial)

    def _page_data(
        self, against: "Capture | None", window: str | tuple[int, int] = "all"
    ) -> list[bytes | memoryview]:
        captures = [self, against] if against else [self]
        self._progress("Laying out the timeline")
        runs = [viewing.view_of(each._diagnoser, each.report()._data, window) for each in captures]
        comparison = compare(self, against)._document() if against else None
        return payload.pack(runs, comparison)

    def view(self, output: PathLike | None = None, *, against: "Capture | None" = None) -> str:
        """Write the viewer as one HTML file, or else open it in a browser. Returns its path or address."""
        data = self._page_data(against)
        if output is None:
            return server.start(data, browser=True).url
        with atomic_output(Path(output), self._inputs + (against._inputs if against else [])) as partial:
            page.write(data, partial)
        return str(output)


def open(
    *paths: PathLike,
    device: int | None = None,
    iterations: int | None = None,
    iteration_range: str | None = None,
    source: PathLike | Sequence[PathLike] = (),
    progress: Callable[[str], None] | None = None,
) -> Capture:
    """Open a capture, or the captures of one run's processes or ranks."""
    if not paths:
        raise GpuwhyError("Name at least one capture to open.")
    tell = progress or (lambda _: None)
    once = {os.path.realpath(path): Path(path) for path in paths}
    folders = [Path(each) for each in ([source] if isinstance(source, str | os.PathLike) else source)]
    trace = merged([read(path, tell) for path in once.values()])
    return Capture(Run(trace, device, iterations, iteration_range), folders, tell)


def compare(
    before: Capture | PathLike, after: Capture | PathLike, items: tuple[float, float] | None = None
) -> Comparison:
    """Compare two runs. `items` is how many items an iteration handles, before and after."""
    first, second = (each if isinstance(each, Capture) else open(each) for each in (before, after))
    return Comparison(comparing.compare(first._run, second._run, items))


def explain(finding_id: str) -> str:
    """A finding's page of the manual, in Markdown."""
    return catalogue.page(finding_id)
