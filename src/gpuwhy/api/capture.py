"""Open captures, and ask them questions."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias

from gpuwhy.analysis.run import Run
from gpuwhy.answers import job as jobs
from gpuwhy.answers.comparison import comparison
from gpuwhy.answers.prediction import prediction
from gpuwhy.answers.report import tables_of, with_story
from gpuwhy.api import exporting, viewing
from gpuwhy.api.loading import Choices, Loaded, load
from gpuwhy.api.results import Comparison, Report, WhatIf
from gpuwhy.files import atomic_output
from gpuwhy.findings import catalogue
from gpuwhy.findings.diagnoser import Diagnoser
from gpuwhy.findings.places import Places
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.report import ReportData
from gpuwhy.model.threads import side_by_side
from gpuwhy.model.told import Diagnosed, Member
from gpuwhy.source.index import SourceIndex
from gpuwhy.source.tree import SourceTree
from gpuwhy.store import trace_file
from gpuwhy.store.cache import Result

PathLike: TypeAlias = str | os.PathLike[str]


class Capture:
    """One recorded run. Get one from `gpuwhy.open`."""

    def __init__(self, loaded: Loaded, folders: Sequence[Path]) -> None:
        self._loaded, self._folders = loaded, folders
        self._inputs, self._names = loaded.paths, [source.path for source in loaded.sources]
        self._rank_names = self._names if len(self._names) > 1 else None  # results depend on them
        self._tree = SourceTree(self._run.trace.files, folders) if folders else None

    def __repr__(self) -> str:
        return f"<gpuwhy.Capture of {self._names}>"

    @property
    def _run(self) -> Run:
        return self._loaded.run

    def _progress(self, text: str) -> None:
        self._loaded.tell(text)

    @cached_property
    def _diagnoser(self) -> Diagnoser:
        run = self._loaded.analysed()
        return Diagnoser(run, SourceIndex(self._tree or SourceTree(run.trace.files, ())))

    def _remembered(self, what: object, kind: type[Result], compute: Callable[[], Result]) -> Result:
        """Findings name lines of the source folders, which the cache does not follow."""
        return compute() if self._folders else self._loaded.remembered(what, kind, compute)

    def _report(self, window: str | tuple[int, int]) -> ReportData:
        run = self._loaded.analysed()
        selection, _ = run.windows.select(window), run.networks  # both threads need the networks
        index = self._diagnoser.index
        self._progress("Pricing fixes, and making the tables")
        diagnosed, data = side_by_side(
            lambda: self._remembered(
                ("findings", self._rank_names), Diagnosed, lambda: self._diagnoser.diagnosed
            ),
            lambda: tables_of(run, selection, Places(run.nesting, index)),
        )
        data, job = with_story(data, run, diagnosed), self._loaded.job
        shows_rank = job and job.facts.member == Member.RANK and self._loaded.choices.device is None
        return jobs.with_ranks(data, job) if job and shows_rank else data

    def report(self, window: str | tuple[int, int] = "all") -> Report:
        """The report for "all", "steady", "last", or (start_ns, end_ns). Findings are always the whole run's."""
        data = self._remembered(
            ("report", window, self._rank_names), ReportData, lambda: self._report(window)
        )
        return Report(
            replace(data, sources=self._loaded.sources, notices=[*self._loaded.notices, *data.notices])
        )

    def whatif(
        self,
        fix: str | Sequence[str] = (),
        speedup: Mapping[str, float] | None = None,
        remove: str | Sequence[str] = (),
        workers: Mapping[str, int] | None = None,
    ) -> WhatIf:
        """Predict the time with findings fixed, kernels or ranges faster, calls gone, or stages given workers."""
        self._progress("Replaying")
        fixes, removed = ([each] if isinstance(each, str) else each for each in (fix, remove))
        return WhatIf(prediction(self._diagnoser, fixes, speedup or {}, removed, workers or {}))

    def save(self, path: PathLike) -> None:
        """Write a .gpuwhy file, with the source files that the capture refers to."""
        self._progress("Saving")
        files = {file.path: file for file in (*viewing.used_files(self._diagnoser), *self._run.trace.files)}
        with atomic_output(Path(path), self._inputs) as partial:
            trace_file.write(replace(self._loaded.recorded, files=list(files.values())), partial)

    def export(self, path: PathLike, table: str | None = None) -> None:
        """Write every event, or one table of the report. The suffix chooses the format."""
        self._progress("Exporting")
        write = exporting.writer(Path(path), table)
        with atomic_output(Path(path), self._inputs) as partial:
            write(self._run, self.report, partial)

    def _page_data(
        self,
        against: "Capture | None",
        window: str | tuple[int, int] = "all",
        job: dict[str, Any] | None = None,
        amend: Callable[[ReportData], ReportData] = lambda report: report,
    ) -> list[bytes | memoryview]:
        from gpuwhy.viewer import payload

        captures = [self, against] if against else [self]
        self._progress("Laying out the timeline")
        runs = [viewing.view_of(each._diagnoser, amend(each.report()._data), window) for each in captures]
        compared = compare(self, against)._data if against else None
        return payload.pack(runs, compared, job)

    def _predictor(self, against: "Capture | None") -> Callable[[int, str, float], list[str]]:
        from gpuwhy.viewer.payload import predicted

        return lambda run, pattern, factor: predicted(
            (against if run and against else self).whatif(speedup={pattern: factor})._data
        )

    def view(self, output: PathLike | None = None, *, against: "Capture | None" = None) -> str:
        """Write the viewer as one HTML file, or else open it in a browser. Returns its path or address."""
        from gpuwhy.viewer import page, server

        data = self._page_data(against)
        if output is None:
            return server.start(data, browser=True, predict=self._predictor(against)).url
        with atomic_output(Path(output), self._inputs + (against._inputs if against else [])) as partial:
            page.write(data, partial)
        return str(output)


def open(
    *paths: PathLike,
    device: int | None = None,
    iterations: int | None = None,
    iteration_range: str | None = None,
    loop: int | None = None,
    source: PathLike | Sequence[PathLike] = (),
    progress: Callable[[str], None] | None = None,
) -> Capture:
    """Open a capture, or the captures of one run's processes or ranks."""
    if not paths:
        raise GpuwhyError("Name at least one capture to open.")
    folders = [Path(each) for each in ([source] if isinstance(source, str | os.PathLike) else source)]
    return Capture(
        load(paths, Choices(device, iterations, iteration_range, loop=loop), progress or (lambda _: None)),
        folders,
    )


def compare(
    before: Capture | PathLike, after: Capture | PathLike, items: tuple[float, float] | None = None
) -> Comparison:
    """Compare two runs. `items` is how many items an iteration handles, before and after."""
    first, second = (each if isinstance(each, Capture) else open(each) for each in (before, after))
    return Comparison(comparison(first._loaded.analysed(), second._loaded.analysed(), items))


def explain(finding_id: str) -> str:
    """A finding's page of the manual, in Markdown."""
    return catalogue.page(finding_id).markdown
