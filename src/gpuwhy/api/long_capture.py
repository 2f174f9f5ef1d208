"""A capture with very many events. Its pieces are tallied, and a few are analysed in full."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import numpy as np

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.health import clocks
from gpuwhy.analysis.loops.discovery import MAIN_LOOP, LoopChoice
from gpuwhy.analysis.loops.windows import required, within_run
from gpuwhy.analysis.pieces.loops import joined_loops, main_loop
from gpuwhy.analysis.pieces.outline import Outline
from gpuwhy.analysis.pieces.startup import startup_of, wrong_guesses
from gpuwhy.analysis.pieces.totals import added
from gpuwhy.analysis.run import Run
from gpuwhy.answers import job as jobs
from gpuwhy.answers import long_run, tally
from gpuwhy.answers.long_run import DiagnosedStretch
from gpuwhy.answers.report import context, tables_of
from gpuwhy.api.capture import Amend, Capture
from gpuwhy.api.code import Extent
from gpuwhy.api.loading import InputFile, Loaded
from gpuwhy.api.piece_plan import Plan, clock_offset_ns, first_plan, wide_plan
from gpuwhy.api.results import WhatIf
from gpuwhy.findings.places import Places
from gpuwhy.frameworks import kernels
from gpuwhy.frameworks.interpret import interpreted
from gpuwhy.model.arrays import no_ints
from gpuwhy.model.cut import cut
from gpuwhy.model.errors import GpuwhyError
from gpuwhy.model.explanations import Member
from gpuwhy.model.parallel import each_of
from gpuwhy.model.pieces import Lead, MarkerSignature, Stretch, Tally, Totals
from gpuwhy.model.records import replace
from gpuwhy.model.report import ReportData, Window
from gpuwhy.model.startup import CallId
from gpuwhy.model.trace import TABLES, SourceFile
from gpuwhy.model.units import share
from gpuwhy.source.index import SourceIndex
from gpuwhy.source.tree import SourceTree

if TYPE_CHECKING:
    from gpuwhy.readers.plumbing.pieces import Pieces, Surroundings
    from gpuwhy.viewer.messages import View

Found = TypeVar("Found")


class _AddedUp(NamedTuple):
    plan: Plan
    tallies: list[Tally]
    startup: list[CallId]


def _with_totals(report: ReportData, totals: Totals, window: Window) -> ReportData:
    known = kernels.describe({row.name for row in (*totals.kernels, *totals.graphs)})
    return long_run.with_totals(report, totals, window, {name: each.label for name, each in known.items()})


class LongCapture(Capture):
    """`save`, `export` and `compare` still hold every event."""

    _opened: tuple[Stretch, Capture] | None = None

    @cached_property
    def _pieces(self) -> "Pieces":
        pieces = self._loaded.files[0].pieces
        assert pieces is not None
        offset = self._of_pieces("clock offset", int, lambda: clock_offset_ns(pieces))
        return pieces.corrected(offset, clocks.notice_of(offset)) if offset else pieces

    @property
    def _recorded_files(self) -> list[SourceFile]:
        return []

    def _alone(
        self,
        start: int,
        end: int,
        device: int | None,
        likely: MarkerSignature | None,
        startup: list[CallId] | None = None,
        lead: Lead | None = None,
    ) -> Capture:
        """A stretch as a capture of its own. One that reaches an end of the run keeps what lies beyond."""
        file, pieces = self._loaded.files[0], self._pieces
        low = pieces.edges[0] if start <= pieces.window.start_ns else start
        high = pieces.edges[-1] if end >= pieces.window.end_ns else end
        trace = cut(pieces.around(low, high).trace, low, high, with_backlog=likely is None)
        choices = self._loaded.choices._replace(
            device=device,
            iterations=None,
            loop=None,
            likely=likely,
            is_piece=True,
            is_later=low > pieces.edges[0],
            startup=startup,
            lead=lead,
        )
        own = InputFile(file.path, file.source.path, lambda _: None, trace=trace)
        return Capture(Loaded([own], choices, lambda _: None), self._folders)

    def _load(self, start: int, end: int, device: int | None, likely: MarkerSignature | None) -> Loaded:
        return self._alone(start, end, device, likely)._loaded

    @cached_property
    def _first_plan(self) -> Plan:
        device = self._loaded.choices.device
        return self._of_pieces("plan", Plan, lambda: first_plan(self._pieces, self._load, device))

    @property
    def _plan(self) -> Plan:
        return self._added_up.plan

    def _of_pieces(self, what: object, kind: type[Found], compute: Callable[[], Found]) -> Found:
        """The pieces are the same whichever loop is chosen."""
        return self._loaded.remembered(
            what, kind, compute, self._loaded.choices._replace(loop=None, iterations=None)
        )

    def _run_on(
        self, piece: "Surroundings", plan: Plan, startup: list[CallId] | None, number: int | None = None
    ) -> Run:
        marker = self._loaded.choices.iteration_range
        is_later = piece.window.start_ns > self._pieces.window.start_ns
        activity = Activity(interpreted(piece.trace), piece.window, is_later, startup)
        choice = LoopChoice(
            marker=marker,
            number=None if marker else number,
            likely=plan.likely,
            is_piece=True,
            lead=plan.lead,
        )
        return Run(activity, plan.device, choice)

    def _run_around(self, start: int, end: int, number: int | None = None) -> Run:
        piece = self._pieces.around(start, end, self._plan.margin_ns)
        return self._run_on(piece, self._plan, self._added_up.startup, number)

    def _tallied(self, positions: Sequence[int], plan: Plan, startup: list[CallId] | None) -> list[Tally]:
        edges = self._pieces.edges

        def tallied(at: int) -> Tally:
            piece = self._pieces.around(edges[at], edges[at + 1], plan.margin_ns)
            return tally.tally(self._run_on(piece, plan, startup), edges[at], edges[at + 1], piece.lags)

        found, again = [], "" if startup is None else " again"
        for at, each in zip(positions, each_of(tallied, positions), strict=True):
            self._progress(f"Added up piece {at + 1} of {len(edges) - 1}{again}")
            found.append(each)
        return found

    def _added_up_by(self, plan: Plan) -> _AddedUp:
        """Each piece first guesses by itself what is start-up. One that guessed wrong is added up again."""
        tallies = self._tallied(range(len(self._pieces.edges) - 1), plan, None)
        loops = joined_loops(tallies, plan.likely, self._pieces.window.length_ns)
        startup = startup_of(tallies, main_loop(loops, None))
        wrong = wrong_guesses(tallies, startup)
        for at, again in zip(wrong, self._tallied(wrong, plan, startup), strict=True):
            tallies[at] = again
        return _AddedUp(plan, tallies, startup)

    @cached_property
    def _added_up(self) -> _AddedUp:
        """If the passes that one piece showed may be parts of a longer iteration, that is looked for."""

        def added_up() -> _AddedUp:
            first = self._added_up_by(self._first_plan)
            can_look_wider = not (first.plan.is_wide or self._pieces.fits_at_once)
            if not (can_look_wider and self._outline_of(first, MAIN_LOOP).may_miss_loop):
                return first
            self._progress("Looking for a longer iteration")
            wide = wide_plan(self._pieces, self._load, self._loaded.choices.device)
            return self._added_up_by(wide) if wide.iteration_ns > 2 * first.plan.iteration_ns else first

        return self._of_pieces("tallies", _AddedUp, added_up)

    def _outline_of(self, added_up: _AddedUp, choice: LoopChoice) -> Outline:
        pieces, choice = self._pieces, choice._replace(likely=added_up.plan.likely)
        return Outline(added_up.tallies, pieces.window, choice, pieces.count("work") > 0, pieces.reach)

    @cached_property
    def _outline(self) -> Outline:
        found = self._outline_of(self._added_up, choice := self._loaded.choices.of_loop)
        if choice.marker is not None and found.loop is None:
            raise GpuwhyError(
                f"No range is called {choice.marker!r}. `gpuwhy report --table ranges` lists them."
            )
        return found

    @cached_property
    def _whole(self) -> Capture | None:
        """Where pieces may have misread the run, and it is short enough to do without them."""

        def is_misread() -> bool:
            if not self._pieces.fits_at_once:
                return False
            if self._first_plan.likely is None:
                return True
            return not self._outline_of(self._added_up, MAIN_LOOP).is_one_loop

        return Capture(self._loaded, self._folders) if self._of_pieces("whole", bool, is_misread) else None

    def _capture_of(self, stretch: Stretch) -> Capture:
        """The latest is kept, since a viewer goes on asking about it."""
        if not (opened := self._opened) or opened[0] != stretch:
            self._opened, plan = None, self._plan
            lead = plan.lead if stretch.sign == plan.likely else None
            self._opened = opened = (
                stretch,
                self._alone(
                    stretch.start_ns, stretch.end_ns, plan.device, stretch.sign, self._added_up.startup, lead
                ),
            )
        return opened[1]

    def _examined(self, stretch: Stretch) -> DiagnosedStretch:
        def examine() -> DiagnosedStretch:
            self._progress("Diagnosing")
            capture = self._capture_of(stretch)
            report, diagnoser, run = capture._report("all"), capture._diagnoser, capture._run
            if (
                (job := capture._loaded.job)
                and job.facts.member == Member.RANK
                and self._loaded.choices.device is None
            ):
                report = jobs.with_ranks(report, job)
            once = [rule.id for rule, diagnosis in diagnoser.fired() if diagnosis.one_time]
            return DiagnosedStretch(
                stretch, report, diagnoser.diagnosed, once, run.focus.length_ns, context(run), run.job
            )

        return self._remembered(("examined", stretch), DiagnosedStretch, examine)

    def _totals(self, window: Window) -> Totals:
        def of_part(times: tuple[int, int]) -> Totals:
            return tally.totals(self._run_around(*times), *times, window)

        parts = {
            (max(each.window.start_ns, window.start_ns), min(each.window.end_ns, window.end_ns)): each
            for each in self._added_up.tallies
            if each.window.start_ns < window.end_ns and each.window.end_ns > window.start_ns
        }
        cut_parts = [
            (start, end) for (start, end), each in parts.items() if end - start < each.window.length_ns
        ]
        anew = dict(zip(cut_parts, each_of(of_part, cut_parts), strict=True))
        return added([anew.get(times, each.totals) for times, each in parts.items()])

    def _in_full(self, run: Run, window: str | tuple[int, int]) -> ReportData:
        index = SourceIndex(self._tree or SourceTree([], ()))
        return tables_of(run, run.windows.select(window), Places(run.nesting, index))

    def _tables(self, window: str | tuple[int, int], typical: ReportData) -> ReportData:
        pieces, outline = self._pieces, self._outline
        if window == "all":
            return _with_totals(
                typical, added([each.totals for each in self._added_up.tallies]), pieces.window
            )
        if window == "last":
            required(outline.loop, "last")
            at, part = outline.joined.parts[-1]
            return self._in_full(
                self._run_around(pieces.edges[at], pieces.edges[at + 1], part.number), "last"
            )
        chosen = (
            required(outline.loop, "steady").steady
            if window == "steady"
            else within_run(window, pieces.window)
        )
        start, end = chosen.start_ns, chosen.end_ns
        if pieces.events_before(end) - pieces.events_before(start) <= pieces.piece_events:
            return replace(self._in_full(self._run_around(start, end), (start, end)), window=chosen)
        return _with_totals(typical, self._totals(chosen), chosen)

    def _report(self, window: str | tuple[int, int]) -> ReportData:
        if self._whole:
            return self._whole._report(window)
        outline = self._outline
        unusual, typical = [self._examined(each) for each in outline.unusual], self._examined(outline.typical)
        counts = {name: self._pieces.count(name) for name in TABLES}
        tables = self._tables(window, typical.report)
        return long_run.with_story(tables, outline, typical, unusual, counts, self._loaded.choices.iterations)

    def whatif(
        self,
        fix: str | Sequence[str] = (),
        speedup: Mapping[str, float] | None = None,
        remove: str | Sequence[str] = (),
        workers: Mapping[str, int] | None = None,
        queue: str | Sequence[str] = (),
    ) -> WhatIf:
        if self._whole:
            return self._whole.whatif(fix, speedup, remove, workers, queue)
        outline, fixes = self._outline, {fix} if isinstance(fix, str) else set(fix)
        is_only_fixes = fixes and not (speedup or remove or workers)
        unusual = [self._examined(each) for each in outline.unusual] if is_only_fixes else []
        paying = [each for each in unusual if fixes <= set(each.one_time)]
        stretch = max(paying, key=lambda each: each.cost_ns(fixes)).stretch if paying else outline.typical
        self._progress("Replaying")
        capture = self._capture_of(stretch)
        result = capture.whatif(fix, speedup, remove, workers, queue)._data
        is_once = stretch != outline.typical or (
            is_only_fixes and fixes <= set(self._examined(stretch).one_time)
        )
        factor = 1.0 if is_once else share(stretch.represented_ns, capture._run.focus.length_ns)
        return WhatIf(
            long_run.for_whole_run(
                result, stretch, factor, outline, bool(fixes or speedup or remove or workers)
            )
        )

    def _view(
        self, window: str | tuple[int, int], extent: Extent, amend: Amend, carries_loops: bool
    ) -> "View":
        """A window that is given by its times is diagnosed by itself."""
        from gpuwhy.api.viewing.view import Answer, view_of
        from gpuwhy.viewer.messages import Piece

        if self._whole:
            return self._whole._view(window, extent, amend, carries_loops)
        report = amend(self.report()._data)
        outline, pieces, stretch = self._outline, self._pieces, self._outline.typical
        if window == "last":
            required(outline.loop, "last")
            last = outline.joined.parts[-1][1].passes
            stretch = replace(
                stretch, start_ns=int(last["host_start"].min()), end_ns=int(last["host_end"].max())
            )
        elif window not in ("all", "steady"):
            chosen = within_run(window, pieces.window)
            end = min(chosen.end_ns, pieces.reach(chosen.start_ns))
            stretch = Stretch(chosen.start_ns, end, self._plan.likely, 0)
        capture = self._capture_of(stretch)
        shown = long_run.for_viewer(capture._report("all"), report, stretch, stretch == outline.typical)
        view = view_of([Answer(capture._diagnoser, shown)], "all", extent, self._loaded.choices)
        subject, own = view.subjects[0], capture._run.loop
        done = outline.loop.done if outline.loop else no_ints()
        passes = subject.passes
        if own and outline.loop and own.marker.sign == outline.loop.marker.sign:
            before = int(np.searchsorted(done, (own.begin[0] + own.done[0]) // 2))
            passes = replace(passes, before=before, count=max(len(done), before + len(own)))
        overview = [
            Piece(
                each.window.start_ns,
                each.window.end_ns,
                each.busy,
                int(np.searchsorted(done, each.window.start_ns)),
            )
            for each in self._added_up.tallies
        ]
        subject = replace(subject, passes=passes, loop=report.shown_loop)
        return replace(view, pieces=overview, loops=report.loops, subjects=[subject])
