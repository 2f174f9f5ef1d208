"""The report on one window of a run."""

from gpuwhy.analysis.board.state import board, process_memory
from gpuwhy.analysis.gpu.wait_totals import wait_totals
from gpuwhy.analysis.health.gaps import coverage
from gpuwhy.analysis.latency.served import ServedRequests
from gpuwhy.analysis.ledger.requests import place_of
from gpuwhy.analysis.loops.call_counts import call_counts, repeats, uses
from gpuwhy.analysis.loops.classes import Division
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.loops.statistics import listed, statistics
from gpuwhy.analysis.loops.windows import Selection
from gpuwhy.analysis.operators import tables as operator_tables
from gpuwhy.analysis.operators.allocations import at_peak
from gpuwhy.analysis.operators.generation import generation
from gpuwhy.analysis.run import Run
from gpuwhy.analysis.summary import tables, totals
from gpuwhy.analysis.threads.elements import launched_ns
from gpuwhy.analysis.threads.main_thread import own_time
from gpuwhy.analysis.threads.profile import hot_functions
from gpuwhy.findings import counters
from gpuwhy.findings.places import Places
from gpuwhy.model.arrays import p99, sum_by
from gpuwhy.model.explanations import Context, Diagnosed, WaitDetail
from gpuwhy.model.facts import LEFT_OUT
from gpuwhy.model.parallel import side_by_side
from gpuwhy.model.pieces import CallUse, Repeats
from gpuwhy.model.records import replace
from gpuwhy.model.report import (
    BUSY_LABELS,
    FORMAT_VERSION,
    IDLE_LABELS,
    Bottleneck,
    CallCount,
    Delay,
    DeviceTime,
    Held,
    IterationSummary,
    PassClass,
    ReportData,
    RequestSummary,
    Wait,
)
from gpuwhy.model.trace import Content, RangeKind, WorkKind
from gpuwhy.model.units import share
from gpuwhy.render.sentences import calls as call_sentences
from gpuwhy.render.sentences import waits as wait_sentences
from gpuwhy.render.sentences.notices import notices, of_ledger
from gpuwhy.render.sentences.verdict import verdict


def explained(found: list[tuple[Wait, WaitDetail]]) -> list[Wait]:
    return [replace(wait, explanation=wait_sentences.explanation(wait, detail)) for wait, detail in found]


def waits(run: Run, selection: Selection) -> list[Wait]:
    if run.trace.holds(Content.CALLS):
        return explained(wait_totals(run.waits, run.nesting, selection.calls))
    is_known = totals.gpu_work(run.trace) and not totals.lacks_graph_kernels(run.trace)
    gpu_ns = totals.gpu_ns(run.trace) if is_known else None
    return [
        replace(wait, explanation=wait_sentences.summary_explanation(wait, gpu_ns))
        for wait in totals.waits(run.trace)
    ]


def counted_calls(used: list[CallUse], repeated: Repeats, loop: Iterations) -> list[CallCount]:
    return [
        replace(row, explanation=call_sentences.explanation(row, spread, loop.marker.noun))
        for row, spread in call_counts(used, repeated, len(loop))
    ]


def clock_skew_ns(run: Run) -> int | None:
    return int(run.activity.early_by.max(initial=0)) if (run.activity.launcher >= 0).any() else None


def _calls_per_iteration(run: Run) -> list[CallCount]:
    if run.trace.holds(Content.CALLS):
        loop = run.loop
        return (
            counted_calls(uses(run.nesting, loop), repeats(run.nesting, loop.of_call), loop) if loop else []
        )
    passes, noun = totals.iteration_count(run.trace, run.given_iterations)
    if not passes:
        return []
    return [
        replace(row, explanation=call_sentences.summary_explanation(row, passes, noun))
        for row in totals.call_bounds(run.trace, passes)
    ]


def _with_ledger(run: Run, kind: PassClass) -> PassClass:
    """The sizes of a sweep are too many, and one class alone has the subject's."""
    classes = run.loop.classes if run.loop else None
    if classes is None or classes.division == Division.SWEEP or len(classes.names) < 2 or not run.has_timing:
        return kind
    passes = run.windows.of_passes(classes.of_pass == classes.names.index(kind.name))
    return replace(kind, ledger=run.ledger_in(passes))


def _iterations(run: Run) -> IterationSummary:
    if run.loop:
        found = statistics(
            run.loop, run.windows.looping, run.phases.around_loop(), run.trace.holds(Content.GPU_WORK)
        )
        return replace(found, classes=[_with_ledger(run, each) for each in found.classes])
    return (
        IterationSummary()
        if run.trace.holds(Content.TIMELINE) and not run.trace.flow
        else totals.iterations(run.trace, run.given_iterations)
    )


def devices(run: Run, selection: Selection) -> list[DeviceTime]:
    found = []
    for position in run.activity.busy:
        device, time = run.trace.devices[position], run.partition(position).time(selection.window)
        found.append(
            DeviceTime(device.id, device.name or None, sum(time[label] for label in BUSY_LABELS), time)
        )
    return found


def longest_idle(time: dict[str, int]) -> tuple[str, int] | None:
    idle = max(IDLE_LABELS, key=lambda label: time[label])
    return (idle, time[idle]) if time[idle] else None


def context(run: Run) -> Context:
    trace, busiest_range = run.trace, None
    if trace.recording and trace.holds(Content.RANGES) and not trace.holds(Content.GPU_WORK):
        own = sum_by(trace.ranges.name, own_time(run.nesting, run.loop, run.focus.span), len(trace.names))
        busiest_range = (trace.names[int(own.argmax())], int(own.max())) if own.any() else None
    return Context(
        run_ns=run.activity.window.length_ns,
        has_real_times=not trace.collected_metrics,
        lacks_graph_kernels=totals.lacks_graph_kernels(trace),
        is_gpu_idle=run.device not in run.activity.busy,
        idle=longest_idle(run.focus.time),
        busiest_range=busiest_range,
        calls=len(trace.calls),
        ranges=len(trace.ranges),
        os_calls=len(trace.os_calls),
    )


def _requests(served: ServedRequests, places: Places) -> RequestSummary:
    tail = []
    for each in served.tail:
        at = place_of(each, places)
        tail.append(
            Delay(each.kind, each.name, at.file if at else None, at.line if at else None, each.total_ns)
        )
    times = served.times
    mean_ns = round(float(times.mean()))
    return RequestSummary(
        len(times), mean_ns, served.median_ns, p99(times), int(times.max()), len(served.slowest), tail
    )


def _tables(run: Run, selection: Selection, places: Places) -> ReportData:
    trace, window, networks = run.trace, selection.window, run.networks_in(selection)
    ranges = tables.ranges(trace, run.range_times, selection)
    report = ReportData(
        format_version=FORMAT_VERSION,
        sources=trace.sources,
        simulated=trace.simulated,
        holds=[each for each in Held if trace.holds(Content[each.name])],
        verdict="",
        bottleneck=Bottleneck(),
        findings=[],
        notices=trace.notices,
        window=window,
        time=selection.known_time(trace.holds(Content.GPU_WORK)),
        time_device=None if run.device is None else trace.devices[run.device].id,
        devices=devices(run, selection),
        host=run.host_code_in(selection),
        iterations=_iterations(run),
        loops=listed(run.loops, run.loop),
        phases=run.phases.listed(),
        waits=waits(run, selection),
        calls_per_iteration=_calls_per_iteration(run),
        api=tables.api(trace, selection),
        kernels=tables.kernels(trace, selection),
        graphs=tables.kernels(trace, selection, WorkKind.GRAPH),
        transfers=tables.transfers(trace, selection),
        ranges=[row for row in ranges if row.kind != "library"],
        marks=tables.marks(trace, selection),
        library_calls=[row for row in ranges if row.kind == "library"],
        os_calls=tables.os_calls(trace, selection),
        call_tree=[],
        gpu_metrics=run.gauges.summaries(window),
        threads=tables.threads(trace, selection),
        clock_skew_ns=clock_skew_ns(run),
        recording=trace.recording,
        networks=networks.networks,
        layers=networks.layers or None,
        kernel_metrics=[counters.explained(trace, row) for row in run.measured.rows],
        board=board(trace, run.gauges, window, run.focus, run.given_iterations),
        stages=run.elements.stages(launched_ns(run.nesting, run.range_times.gpu_ns))
        if run.elements
        else run.budget.stages(),
        requests=_requests(run.served, places) if run.served else None,
        input=run.budget.source(),
        latency=(None if run.elements else run.budget.latency()) or totals.latency(trace),
        left_out_ns={row.name: row.total for row in totals.table(trace, LEFT_OUT)},
        hot_functions=hot_functions(trace, selection.begun(trace.samples.start)),
        categories=operator_tables.categories(run.kernels, selection),
        operators=operator_tables.operators(run.kernels, selection, places.commonest),
        utilisation=operator_tables.utilisation(run.kernels, run.gpu.kernels, run.focus),
        collectives=operator_tables.collectives(run.kernels, selection),
        generation=generation(run.kernels, run.gpu, run.workload, run.loop, run.focus),
        benchmarks=trace.benchmarks,
        allocations=at_peak(run.nesting, selection, places.commonest),
        memory=process_memory(run.gauges, window, run.focus),
    )
    found_iterations = len(run.loop) if run.loop else None
    gaps = coverage(
        run.activity,
        run.waits.losses,
        selection.partition,
        run.networks,
        run.possible_dla_ns,
        run.given_iterations,
        found_iterations,
    )
    return replace(report, notices=list(notices(gaps, report)))


def tables_of(run: Run, selection: Selection, places: Places) -> ReportData:
    """All but the findings and the verdict, which `with_story` adds."""
    report, tree = side_by_side(lambda: _tables(run, selection, places), lambda: run.call_tree_in(selection))
    return replace(report, call_tree=tree)


def with_story(report: ReportData, run: Run, diagnosed: Diagnosed) -> ReportData:
    """The findings, the bottleneck and the verdict are the whole run's, whatever the window."""
    said, whole = verdict(report, diagnosed, run.scale, context(run), run.job), run.activity.window
    compiling = share(run.waits.compiling.within(whole.start_ns, whole.end_ns), whole.length_ns)
    distortions = of_ledger(diagnosed.ledger, run.tracing_ns[RangeKind.PYTHON], compiling)
    return replace(
        report,
        findings=diagnosed.findings,
        bottleneck=diagnosed.bottleneck,
        verdict=said,
        ledger=diagnosed.ledger,
        notices=[*report.notices, *distortions],
    )
