"""A capture, and the questions that it answers."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from gpuwhy.analysis.run import Run
from gpuwhy.answers import job as jobs
from gpuwhy.answers.prediction import prediction
from gpuwhy.answers.report import tables_of, with_story
from gpuwhy.api.code import Extent, shared_files
from gpuwhy.api.loading import Loaded
from gpuwhy.api.results import Report, WhatIf
from gpuwhy.files import atomic_output
from gpuwhy.findings.diagnoser import Diagnoser
from gpuwhy.findings.places import Places
from gpuwhy.model.explanations import Diagnosed, Member
from gpuwhy.model.parallel import side_by_side
from gpuwhy.model.records import replace
from gpuwhy.model.report import ReportData
from gpuwhy.model.trace import SourceFile
from gpuwhy.render.sentences.contents import contents
from gpuwhy.source.index import SourceIndex
from gpuwhy.source.tree import SourceTree
from gpuwhy.store import private, trace_file
from gpuwhy.store.cache import Result

if TYPE_CHECKING:
    from gpuwhy.api.page import Page
    from gpuwhy.api.viewing.view import Answer
    from gpuwhy.viewer.messages import Job, View
    from gpuwhy.viewer.server import Asked, Predict

PathLike: TypeAlias = str | os.PathLike[str]
Amend: TypeAlias = Callable[[ReportData], ReportData]
# One HTML file also answers for this many other loops, if its capture has no more events than this.
MAX_CARRIED_LOOPS, MAX_CARRYING_EVENTS = 6, 500_000


class Capture:
    """One recorded run. Get one from `gpuwhy.open`."""

    def __init__(self, loaded: Loaded, folders: Sequence[Path]) -> None:
        self._loaded, self._folders = loaded, folders
        self._inputs, self._names = loaded.paths, [source.path for source in loaded.sources]
        self._rank_names = self._names if len(self._names) > 1 else None  # results depend on them
        self._other_loop: tuple[int, Capture] | None = None
        self._tree = SourceTree(self._recorded_files, folders) if folders else None

    def __repr__(self) -> str:
        return f"<gpuwhy.Capture of {self._names}>"

    @property
    def _run(self) -> Run:
        return self._loaded.run

    @property
    def _recorded_files(self) -> list[SourceFile]:
        return self._run.trace.files

    def _progress(self, text: str) -> None:
        self._loaded.on_progress(text)

    @cached_property
    def _diagnoser(self) -> Diagnoser:
        run = self._loaded.analysed()
        return Diagnoser(run, SourceIndex(self._tree or SourceTree(run.trace.files, ())))

    def _remembered(self, what: object, kind: type[Result], compute: Callable[[], Result]) -> Result:
        """Findings name lines of the source folders, which the cache does not follow."""
        return compute() if self._folders else self._loaded.remembered(what, kind, compute)

    def _report(self, window: str | tuple[int, int]) -> ReportData:
        run = self._loaded.analysed(with_tree=window == "all")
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
        notices = private.public_notices([*self._loaded.notices, *data.notices], data.recording)
        recording = private.public_recording(data.recording)
        return Report(replace(data, sources=self._loaded.sources, notices=notices, recording=recording))

    def whatif(
        self,
        fix: str | Sequence[str] = (),
        speedup: Mapping[str, float] | None = None,
        remove: str | Sequence[str] = (),
        workers: Mapping[str, int] | None = None,
        queue: str | Sequence[str] = (),
    ) -> WhatIf:
        """Predict the time with findings fixed, kernels or ranges faster, calls gone, or stages given workers."""
        self._progress("Replaying")
        fixes, removed, queues = ([each] if isinstance(each, str) else each for each in (fix, remove, queue))
        return WhatIf(prediction(self._diagnoser, fixes, speedup or {}, removed, workers or {}, queues))

    def save(self, path: PathLike, *, whole_sources: bool = False) -> str:
        """Write a .gpuwhy file, with the functions that the capture points to. Returns a line on what it holds."""
        self._progress("Saving")
        trace = private.public(self._loaded.recorded)
        files = shared_files(self._diagnoser, Extent.of(whole_sources))
        with atomic_output(Path(path), self._inputs) as partial:
            trace_file.write(replace(trace, files=files), partial)
        is_whole = whole_sources and not any(file.left_out for file in files)
        return contents(os.fspath(path), len(files), is_whole, trace.recording is not None)

    def export(self, path: PathLike, table: str | None = None) -> None:
        """Write every event, or one table of the report. The suffix chooses the format."""
        from gpuwhy.api import exporting

        self._progress("Exporting")
        write = exporting.writer(Path(path), table)
        with atomic_output(Path(path), self._inputs) as file:
            write(self._run, self.report, file)

    def _about(self, loop: int | None) -> "Capture":
        """The same files, with answers about another loop. The latest is kept, since a viewer goes on asking."""
        if loop is None:
            return self
        if self._other_loop is None or self._other_loop[0] != loop:
            loaded = Loaded(
                self._loaded.files, self._loaded.choices._replace(loop=loop), self._loaded.on_progress
            )
            self._other_loop = loop, type(self)(loaded, self._folders)
        return self._other_loop[1]

    def _answer(self, amend: Amend = lambda report: report) -> "Answer":
        from gpuwhy.api.viewing.view import Answer

        report = amend(self.report()._data)
        return Answer(self._diagnoser, report)

    def _view(
        self, window: str | tuple[int, int], extent: Extent, amend: Amend, carries_loops: bool
    ) -> "View":
        from gpuwhy.api.viewing.view import view_of

        answers, trace = [self._answer(amend)], self._run.trace
        if carries_loops and len(trace.calls) + len(trace.work) + len(trace.ranges) <= MAX_CARRYING_EVENTS:
            others = sorted(
                (each for each in answers[0].report.loops if not each.is_shown),
                key=lambda each: -each.total_ns,
            )
            answers += [self._about(each.number)._answer() for each in others[:MAX_CARRIED_LOOPS]]
        return view_of(answers, window, extent, self._loaded.choices)

    def _page(
        self,
        against: "Capture | None",
        window: str | tuple[int, int],
        extent: Extent,
        job: "Job | None" = None,
        amend: Amend = lambda report: report,
    ) -> "Page":
        from gpuwhy.answers.comparison import comparison
        from gpuwhy.api.page import Page
        from gpuwhy.api.viewing import comparison as compared

        self._progress("Laying out the timeline")
        if against is None:
            carries_loops = extent != Extent.AS_THEY_ARE and window == "all" and job is None
            return Page([self._view(window, extent, amend, carries_loops)], None, job, extent)
        runs = [each._loaded.analysed() for each in (self, against)]
        result = comparison(runs[0], runs[1], None)
        # The comparison may be about another loop than a run's own main one.
        numbers = next(((e.before_number, e.after_number) for e in result.loops if e.is_main), (None, None))
        captures = (
            each if number in (None, each.report()._data.shown_loop) else each._about(number)
            for each, number in zip((self, against), numbers, strict=True)
        )
        views = [each._view(window, extent, amend, False) for each in captures]
        return Page(
            views, compared.comparison(result, views, [each.trace.meaning for each in runs]), job, extent
        )

    def _page_data(
        self, against: "Capture | None", window: str | tuple[int, int] = "all"
    ) -> list[bytes | memoryview]:
        """For this machine's own browser."""
        return self._page(against, window, Extent.AS_THEY_ARE).data()

    def _asked_data(
        self, against: "Capture | None", window: str | tuple[int, int], asked: "Asked"
    ) -> list[bytes | memoryview]:
        return self._about(asked.loop)._page_data(against, asked.window or window)

    def _predictor(self, against: "Capture | None") -> "Predict":
        from gpuwhy.api.viewing.findings import predicted

        def predict(run: int, loop: int | None, pattern: str, factor: float) -> list[str]:
            capture = against if run and against else self
            return predicted(capture._about(loop).whatif(speedup={pattern: factor})._data)

        return predict

    def view(
        self, output: PathLike | None = None, *, against: "Capture | None" = None, whole_sources: bool = False
    ) -> str:
        """Write the viewer as one HTML file, or else open it in a browser. Returns its path or address."""
        from gpuwhy.viewer import server

        if output is None:
            other = partial(self._asked_data, against, "all")
            return server.start(self._page_data(against), 0, True, other, self._predictor(against)).url
        inputs = self._inputs + (against._inputs if against else [])
        self._page(against, "all", Extent.of(whole_sources)).write(Path(output), inputs)
        return str(output)
