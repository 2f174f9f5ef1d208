"""One run as the viewer shows it: its events, and the subject of each loop that can be chosen."""

import shlex
from pathlib import PurePath

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.run import Run
from gpuwhy.analysis.timeline import activity, layout, states
from gpuwhy.api.code import Extent
from gpuwhy.api.loading import Choices
from gpuwhy.api.viewing import findings, ledgers, pipeline, tables, threads
from gpuwhy.api.viewing.code import Code
from gpuwhy.api.viewing.links import Links
from gpuwhy.findings.diagnoser import Diagnoser
from gpuwhy.model.arrays import Ints, Mask, distinct, no_ints
from gpuwhy.model.records import replace
from gpuwhy.model.report import ReportData, Window
from gpuwhy.model.timeline import Series, States, Timeline
from gpuwhy.model.trace import Trace
from gpuwhy.render.pages import report as report_page
from gpuwhy.viewer.messages import Chart, EventColumns, FewTimes, Passes, Subject, View


class Answer(Struct, frozen=True):
    """The report about one loop, and what made it."""

    diagnoser: Diagnoser
    report: ReportData


def _critical(run: Run) -> tuple[Mask, Mask, Mask]:
    """For ranges, calls and work. A range is on the path if the GPU stands idle for it during half of its time."""
    ranges = run.trace.ranges
    of_ranges, of_calls, of_work = (
        np.zeros(len(each), np.bool_) for each in (ranges, run.trace.calls, run.trace.work)
    )
    if run.has_timing:
        calls, work = run.replayer.critical_events()
        of_calls[calls], of_work[work] = True, True
        for thread, idle in run.partition(run.device).host_by_thread.items():
            if rows := run.nesting.ranges_of_thread.get(thread):
                of_ranges[rows] = (
                    2 * idle.covered(ranges.start[rows], ranges.end[rows]) > ranges.duration[rows]
                )
    return of_ranges, of_calls, of_work


def _passes(loop: Iterations | None, noun: str, origin_ns: int) -> Passes:
    if loop is None:
        return Passes(noun, no_ints(), no_ints(), no_ints(), no_ints(), 0, 0, 0)
    start, kind = (
        activity.iteration_starts(loop),
        loop.classes.of_pass if loop.classes else np.zeros(len(loop), np.int8),
    )
    return Passes(
        noun,
        start - origin_ns,
        loop.begin - origin_ns,
        loop.done - origin_ns,
        kind,
        loop.warmup,
        0,
        len(loop),
    )


def _command(answer: Answer, choices: Choices) -> str:
    options = {
        "--device": choices.device,
        "--iterations": choices.iterations,
        "--iteration-range": choices.iteration_range,
        "--loop": None
        if any(each.is_shown and each.is_main for each in answer.report.loops)
        else answer.report.shown_loop,
    }
    files = [PurePath(each.path).name for each in answer.report.sources]
    given = (f"{flag}={value}" for flag, value in options.items() if value is not None)
    return shlex.join(["gpuwhy", "whatif", *files, *given])


def _subject(
    answer: Answer, timeline: Timeline, ids: layout.EventIds, window: Window, code: Code, choices: Choices
) -> Subject:
    run, report, count = answer.diagnoser.run, answer.report, len(timeline.events)
    iteration = ids.spread(layout.iterations(run.activity, run.loop), count, -1)
    typical = activity.typical_iteration(run.loop) if run.loop else -1
    links = Links(timeline.events, ids, window, iteration, typical)
    return Subject(
        loop=answer.report.shown_loop,
        verdict=report.verdict,
        report=(report_page.overview if window.length_ns else report_page.in_full)(report),
        notices=[each.text for each in report.notices],
        phases=report.phases,
        passes=_passes(run.loop, report.iterations.noun or "iteration", window.start_ns),
        iteration=iteration,
        critical=ids.spread(_critical(run), count, False),
        path_is_sampled=run.has_timing and run.replayer.replayed_share < 1,
        ledgers=ledgers.ledgers(run, report, links, code),
        findings=findings.findings(answer.diagnoser, report, links, code),
        grids=tables.grids(run, report, links),
        boxes=pipeline.boxes(run, report, links),
        about_boxes=pipeline.about(report),
        command=_command(answer, choices),
    )


def _patterns(trace: Trace) -> dict[int, str]:
    """A numbered range stands for its family."""
    families = {
        name: trace.meaning.ranges[trace.names[name]].family for name in distinct(trace.ranges.name).tolist()
    }
    return {name: f"range:{family}" for name, family in families.items() if family != trace.names[name]}


def _chart(series: Series, origin_ns: int) -> Chart:
    most = float(series.value.max())
    return Chart(
        series.name, series.time - origin_ns, series.value, max(most, 100) if "%" in series.name else most
    )


def _few(ns: Ints) -> FewTimes:
    rows = np.flatnonzero(ns)
    return FewTimes(rows, ns[rows])


def _title(report: ReportData) -> str:
    files = [PurePath(each.path).name for each in report.sources]
    return f"{files[0]} and {len(files) - 1} more" if len(files) > 2 else ", ".join(files)


def view_of(answers: list[Answer], window: str | tuple[int, int], extent: Extent, choices: Choices) -> View:
    """It opens on the first answer."""
    diagnoser, report = answers[0].diagnoser, answers[0].report
    run, places, code = diagnoser.run, diagnoser.places, Code(diagnoser, extent)
    trace, part = run.trace, run.windows.select(window).window
    timeline, ids = layout.timeline(
        run.nesting, run.waits, run.range_times, None, run.device, None if window == "all" else part
    )
    events, origin_ns, count = timeline.events, part.start_ns, len(timeline.events)
    subjects = [_subject(each, timeline, ids, part, code, choices) for each in answers]
    devices = sorted(run.activity.busy, key=lambda each: each != run.device)

    def shifted(found: list[States]) -> list[States]:
        return [replace(each, start=each.start - origin_ns) for each in found]

    columns = EventColumns(
        start=events.start - origin_ns,
        end=events.end - origin_ns,
        place=ids.spread((places.of_range, places.of_call, places.of_work), count, -1),
        gpu_ns=events.gpu_ns.astype(np.float32),
        waited_ns=events.waited_ns.astype(np.float32),
        recurs=ids.spread([activity.recurs(run.nesting)], count, False),
        **{name: getattr(events, name) for name in ("name", "category", "parent", "link", "node", "shape")},
    )
    stack_samples = threads.samples(trace, code, origin_ns)
    kernels = distinct(trace.work.name[run.activity.is_kernel]).tolist()
    return View(
        title=_title(report),
        about=[
            *(each.format for each in report.sources[:1]),
            *(each.name for each in report.devices[:1] if each.name),
        ],
        simulated=report.simulated,
        is_recording=report.recording is not None,
        origin=str(origin_ns),
        length=part.length_ns,
        is_partial=part.name != "all",
        names=timeline.names,
        short_names={name: trace.meaning.label(trace.names[name]) for name in kernels},
        patterns=_patterns(trace),
        events=columns,
        overlaps=_few(events.overlap_ns),
        unseen=_few(events.unseen_ns),
        lane_edges=np.searchsorted(events.lane, np.arange(sum(each.lanes for each in timeline.tracks) + 1)),
        tracks=timeline.tracks,
        shapes=timeline.shapes,
        node_parent=timeline.node_parent,
        node_name=timeline.node_name,
        charts=[_chart(each, origin_ns) for each in timeline.series],
        gpus=shifted(states.gpu_states(trace, {each: run.partition(each) for each in devices}, part)),
        cpus=shifted(states.cpu_states(run.nesting, run.pipeline, run.waits, run.device, part)),
        threads=shifted(states.thread_states(run.pipeline, part)),
        handovers=threads.handovers(run.pipeline, ids, origin_ns),
        samples=stack_samples,
        loops=report.loops,
        subjects=subjects,
        sources=code.sources(),  # last, since all the rest may add files
    )
