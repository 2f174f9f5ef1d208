"""What bounds the program, in one or two plain sentences."""

from gpuwhy.analysis import facts_verdict
from gpuwhy.analysis.board.state import board
from gpuwhy.analysis.gpu.kernel_metrics import kernel_metrics
from gpuwhy.analysis.gpu.wait_totals import accelerators, work_in_words
from gpuwhy.analysis.loops.call_counts import iteration_noun
from gpuwhy.analysis.operators.networks import networks
from gpuwhy.analysis.run import Run, Selection
from gpuwhy.analysis.threads.main_thread import own_time
from gpuwhy.model.arrays import Mask, median, sum_by
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.report import ACCELERATOR, BUSY_LABELS, IDLE_LABELS, HostShare, Wait
from gpuwhy.model.trace import Content, Memory
from gpuwhy.model.units import MS, US, clipped, counted, duration, listed, percent, share

GPU_BOUND_SHARE = 0.8
MOSTLY_BUSY_SHARE = 0.7
STARTUP_MATTERS = 0.25
FAULT_GAP_NS = 10 * MS
SHORT_GAP_NS = 200 * US  # the Python and dispatch code between two launches of a framework


def heaviest(run: Run, rows: Mask) -> tuple[str, float]:
    """The name that takes the most time in this work, and its share of it."""
    totals = sum_by(run.work.name[rows], run.work.duration[rows], len(run.names))
    return run.names[int(totals.argmax())], share(int(totals.max()), int(totals.sum()))


def launch_gaps_ns(selection: Selection) -> int:
    """Idle time that comes in small pieces between launches."""
    run, window = selection.run, selection.window
    idle = run.activity.busy[run.device or 0].gaps(window.start_ns, window.end_ns)
    long = idle.where(idle.lengths >= SHORT_GAP_NS)
    labels = run.partition(run.device).labels
    return sum(
        labels[label].within(window.start_ns, window.end_ns) - (labels[label] & long).total
        for label in ("host", "launch", "queued")
    )


def between_faults(selection: Selection) -> Intervals:
    """From one page fault's migration to the next, while they keep coming."""
    run = selection.run
    between = (
        run.activity.spans_of(selection.work & (run.work.memory == Memory.FAULTED)).gaps().where(slice(1, -1))
    )
    return between.where(between.lengths < FAULT_GAP_NS)


def host_in_words(top: HostShare) -> str:
    name = clipped(top.name, 50)
    if "DataLoader" in top.name:
        return "the DataLoader"
    return {"range": f"'{name}'", "os_call": f"the system call {name}", "samples": name}.get(top.source, "")


def _scope(run: Run, focus: Selection) -> str:
    if focus.iteration_count:
        mean = duration(focus.window.length_ns / focus.iteration_count)
        return f"{'each' if focus.iteration_count > 1 else 'the'} {mean} {iteration_noun(run)}"
    if focus.working_ns < 0.9 * focus.window.length_ns:
        return f"the {duration(focus.working_ns)} left after start-up and profiling"
    return f"the {duration(focus.window.length_ns)} run"


def _gpu_bound(run: Run, focus: Selection, whole_ns: int) -> str:
    activity, label = run.activity, max(BUSY_LABELS, key=lambda each: focus.time[each])
    kinds = {
        "compute": activity.is_kernel & ~activity.is_communication,
        "communication": activity.is_communication,
    }
    rows = kinds.get(label, ~activity.is_kernel) & (activity.device == run.device)
    name, part = heaviest(run, rows & focus.work if (rows & focus.work).any() else rows)
    what = f"{'mostly with' if part > 0.5 else 'most of all with'} {work_in_words(name)}"
    limit = {"compute": "The GPU is", "communication": "Communication between GPUs is", "copy": "Copies are"}[
        label
    ]
    busy = f"{'it' if label == 'compute' else 'the GPU'} is busy {percent(focus.busy_ns, whole_ns)}"
    degree = "" if focus.busy_ns >= GPU_BOUND_SHARE * focus.working_ns else "main "
    return f"{limit} the {degree}limit: {busy} of {_scope(run, focus)}, {what}."


def _idle_cause(run: Run, focus: Selection) -> tuple[str, str]:
    """What the limit is, and a clause about it."""
    time = focus.time
    causes = {label: time[label] for label in IDLE_LABELS if label not in ("startup", "profiler")}
    idle_ns, label = sum(causes.values()), max(causes, key=lambda each: causes[each])
    each = max(focus.iteration_count, 1)
    faulting_ns = (between_faults(focus) & run.partition(run.device).labels["host"]).total
    if 2 * faulting_ns > time["host"] and label == "host":
        return (
            "Page faults are",
            f"the CPU spends {duration(faulting_ns / each)} touching unified memory that is on the GPU",
        )
    kernels = focus.work & run.activity.is_kernel
    if 2 * launch_gaps_ns(focus) > idle_ns and kernels.any():
        typical = duration(median(run.work.duration[kernels]))
        count = counted(round(kernels.sum() / each), "kernel")
        return "Launching is", f"finishes {count} (median {typical}) faster than the CPU launches them"
    if label == "host":
        top = focus.host[0]
        named = 3 * top.total_ns > time["host"] and host_in_words(top)
        amount = duration((top.total_ns if named else time["host"]) / each)
        return "The CPU is", f"waits {amount} for {named or IDLE_LABELS['host']}"
    if label == "unknown":
        return "", f"is idle for {duration(time[label] / each)} before work whose launch was not recorded"
    if label == "queued":
        return (
            "",
            f"launched work waits {duration(time[label] / each)} to start, as when another process "
            "has the GPU",
        )
    return "The CPU is", f"waits {duration(time[label] / each)} for {IDLE_LABELS[label]}"


def _bound(run: Run, focus: Selection) -> str:
    whole_ns = focus.window.length_ns if focus.iteration_count else focus.working_ns
    if focus.busy_ns >= MOSTLY_BUSY_SHARE * focus.working_ns:
        return _gpu_bound(run, focus, whole_ns)
    limit, clause = _idle_cause(run, focus)
    busy = f"GPU is busy {percent(focus.busy_ns, whole_ns)} of {_scope(run, focus)}"
    waited_ns = int(run.waits.waited_ns[focus.calls].sum())
    if (
        limit == "The CPU is"
        and focus.iteration_count > 1
        and 4 * min(waited_ns, focus.time["host"]) > whole_ns
    ):
        return f"The CPU and the GPU take turns: the {busy}, and {clause}."
    if not limit or 2 * focus.busy_ns > whole_ns:
        return f"The {busy}, and {clause}."
    return f"{limit} the limit: the {busy}, and {clause}."


def _startup(run: Run, waits: list[Wait]) -> str:
    payers = sorted(
        (wait for wait in waits if 10 * wait.startup_ns > run.startup.total), key=lambda w: -w.startup_ns
    )
    billed = f", billed to {listed([wait.api for wait in payers[:3]])}" if payers else ""
    whole = duration(run.activity.window.length_ns)
    return f"One-time initialisation takes {duration(run.startup.total)} of the {whole} run{billed}."


def _without_gpu_work(run: Run) -> str:
    trace, window = run.trace, run.activity.window
    counts = ((trace.calls, "CUDA call"), (trace.ranges, "range"), (trace.os_calls, "OS call"))
    held = ", ".join(counted(len(table), noun) for table, noun in counts if len(table)) or "no events"
    lacks = "no GPU work" if len(trace.calls) else "no CUDA events"
    over = f" over {duration(window.length_ns)}" if window.length_ns else ""
    unknown = f"This capture has {lacks}, so what the GPU did is unknown."
    if trace.recording and run.focus.window.length_ns and len(trace.ranges):
        totals = sum_by(trace.ranges.name, own_time(run.focus), len(run.names))
        if totals.any():
            most = f"{percent(int(totals.max()), run.focus.window.length_ns)} of {_scope(run, run.focus)}"
            return (
                f"{unknown} On the CPU, {most} is spent in '{clipped(run.names[int(totals.argmax())], 80)}'."
            )
    return f"{unknown} It holds {held}{over}."


def _by_facts(selection: Selection) -> str | None:
    run, trace = selection.run, selection.run.trace
    if trace.kernel_counters:
        return facts_verdict.of_kernels(kernel_metrics(trace))
    if trace.engine:
        found = networks(selection)
        own = [layer for layer in found.layers if layer.network == found.networks[0].name]
        return facts_verdict.of_engine(found.networks[0], own, not trace.collected_metrics)
    if trace.totals:
        return facts_verdict.of_totals(run)
    state = None if trace.holds(Content.TIMELINE) else board(selection)
    return facts_verdict.of_board(state) if state and state.samples else None


def verdict(selection: Selection, waits: list[Wait]) -> str:
    run = selection.run
    if not (len(run.work) or len(run.calls)) and (said := _by_facts(selection)):
        return said
    accelerated_ns = run.focus.time.get(ACCELERATOR, 0)
    if accelerated_ns > max(run.focus.busy_ns, run.focus.working_ns / 3):
        scope, whole_ns = _scope(run, run.focus), run.focus.window.length_ns
        return (
            f"{accelerators(run)} is the limit: it works alone for "
            f"{percent(accelerated_ns, whole_ns)} of {scope}, and the GPU is busy "
            f"{percent(run.focus.busy_ns, whole_ns)}."
        )
    if run.device not in run.activity.busy:
        return _without_gpu_work(run) if not len(run.work) else "This GPU did no work in the capture."
    if run.trace.collected_metrics:
        return (
            "This run collected metrics, which replays and serialises kernels, so its times do not show "
            "what bounds it."
        )
    is_whole = selection.window.name == "all"
    focus = run.focus if is_whole else selection
    bound = _bound(run, focus) if focus.busy_ns else f"The GPU is idle throughout {_scope(run, focus)}."
    if is_whole and run.startup_dominates and not focus.iteration_count:
        kernels = run.work.start[run.activity.is_kernel]
        first = (
            f"The first kernel starts after {duration(kernels[0] - focus.window.start_ns)}, and the"
            if len(kernels)
            else "The"
        )
        return f"{_startup(run, waits)} {first} GPU works for only {duration(focus.busy_ns)} in all."
    if is_whole and run.startup.total >= STARTUP_MATTERS * selection.window.length_ns:
        brief = focus.window.length_ns < run.startup.total / 5
        return f"{_startup(run, waits)} {bound}" if brief else f"{bound} {_startup(run, waits)}"
    longest = max(waits, key=lambda wait: wait.waited_for_gpu_ns or 0, default=None)
    if longest and 4 * (longest.waited_for_gpu_ns or 0) > selection.window.length_ns:
        total = duration(longest.total_ns)
        return (
            f"{bound} {longest.api} totals {total} because it waits for the GPU's work, not because "
            "it is slow."
        )
    return bound
