"""Sum the waits of each API function, and say in words why it took so long."""

from dataclasses import replace

import numpy as np

from gpuwhy.analysis.run import Run, Selection
from gpuwhy.analysis.summary.totals import waits as summary_waits
from gpuwhy.frameworks.cuda import call_kind
from gpuwhy.model.arrays import Ints, expand, groups, pick, sum_by
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import COPIES, FREES, SYNCS, CallKind
from gpuwhy.model.report import Named, Wait
from gpuwhy.model.units import clipped, counted, duration, listed, short_kernel_name

WORTH_A_MENTION = 0.05  # of the call's time
NAMED_WORK = 5

_TRANSFERS = {"HtoD": "copies to the GPU", "DtoH": "copies to the host", "DtoD": "copies within the GPU"}
_TRANSFERS |= {"PtoP": "copies between GPUs", "memset": "memsets"}
_TRANSFERS |= {"unified HtoD": "migrations to the GPU", "unified DtoH": "migrations to the host"}


def work_in_words(name: str) -> str:
    return _TRANSFERS.get(name) or short_kernel_name(name)


def accelerators(run: Run) -> str:
    tasks = run.trace.tasks
    busy = sum_by(tasks.engine, tasks.duration, len(run.names))
    return listed([run.names[engine] for engine in np.flatnonzero(10 * busy > busy.max())])


def _edges(run: Run) -> dict[int, tuple[Ints, Ints]]:
    """For each device's work, its start and the latest end so far."""
    return {
        device: (run.work.start[rows], np.maximum.accumulate(run.work.end[rows]))
        for device, rows in run.activity.work_of_device.items()
    }


def _awaited_work(run: Run, rows: Ints, edges: dict[int, tuple[Ints, Ints]]) -> list[Named]:
    """What the GPU ran while these calls waited for it."""
    activity, work, waits = run.activity, run.work, run.waits
    rows = rows[waits.waited_ns[rows] > 0]
    totals = np.zeros(len(run.names), np.int64)
    for device, at in groups(waits.device[rows]):
        waiting = Intervals.of(run.calls.start[rows[at]], waits.released[rows[at]])
        ran = activity.work_of_device[device]
        start, reach = edges[device]
        near = Intervals.of(np.searchsorted(reach, waiting.start), np.searchsorted(start, waiting.end))
        ran = ran[expand(near.start, near.end)[1]]
        totals += sum_by(work.name[ran], waiting.covered(work.start[ran], work.end[ran]), len(totals))
    longest = np.argsort(-totals, kind="stable")[:NAMED_WORK].tolist()
    return [Named(run.names[name], int(totals[name])) for name in longest if totals[name]]


def _inside(run: Run, rows: Ints) -> str | None:
    """The range that most of these calls' time lies in. Within a library, its entry and its last public step."""
    nesting = run.nesting
    names, family = nesting.families

    def main(ranges: Ints) -> str | None:
        totals = sum_by(pick(family, ranges), run.calls.duration[rows], len(names) + 1)
        top = int(totals.argmax())
        return names[top] if top < len(names) and 2 * totals[top] > totals.sum() else None

    inner = nesting.around_call[rows]
    is_private = np.array([name.startswith("aten::_") for name in names], np.bool_)
    inner = np.where(pick(is_private, pick(family, inner), False), pick(nesting.parent, inner), inner)
    path = dict.fromkeys(filter(None, (main(nesting.library_around_call[rows]), main(inner))))
    return " > ".join(path) or None


def _why_it_waits(run: Run, rows: Ints, kind: CallKind) -> str:
    blockers = run.waits.blockers
    if blockers.queue_full[rows].any():
        return "is spent blocked on a full launch queue, behind"
    if kind == CallKind.LAUNCH and blockers.launch_blocking:
        return "is spent blocked, as under CUDA_LAUNCH_BLOCKING, on"
    if kind in FREES:
        return "is a hidden sync, waiting for the GPU to finish"
    if kind in COPIES:
        own = (blockers.of_call[rows] == run.activity.last_work[rows]) & (blockers.of_call[rows] >= 0)
        copying_ns = run.activity.launched_ns[rows[own]].sum()
        return (
            "is waiting for"
            if 2 * copying_ns > run.waits.waited_ns[rows].sum()
            else "is a hidden sync, waiting for"
        )
    return {CallKind.POLL: "is polling for", CallKind.PREFETCH: "is waiting for"}.get(
        kind, "is waiting for the GPU to finish"
    )


def _explanation(run: Run, rows: Ints, wait: Wait) -> str:
    parts: list[tuple[int, str]] = []
    kind = call_kind(wait.api)
    if wait.waited_for_gpu_ns:
        top = [each for each in wait.waited_for[:2] if 4 * each.total_ns >= wait.waited_for[0].total_ns]
        names = list(dict.fromkeys(work_in_words(each.name) for each in top))
        if 4 * sum(each.total_ns for each in top) < 3 * min(wait.waited_for_gpu_ns, wait.wall_ns or 0):
            names.append("other work")
        parts.append((wait.waited_for_gpu_ns, f"{_why_it_waits(run, rows, kind)} {listed(names)}"))
    if wait.waited_for_accelerator_ns:
        parts.append((wait.waited_for_accelerator_ns, f"is waiting for {accelerators(run)}"))
    own_ns, profiler_ns = wait.own_ns or 0, wait.profiler_ns or 0
    profiler_in_startup = int(run.waits.profiler_ns[rows[run.waits.is_startup[rows]]].sum())
    if wait.startup_ns:
        text = "is one-time initialisation"
        text += f", paid by {counted(wait.startup_count, 'call')}" if wait.count > wait.startup_count else ""
        if profiler_in_startup >= WORTH_A_MENTION * wait.startup_ns:
            text += f" ({duration(profiler_in_startup)} of it the profiler's)"
        parts.append((wait.startup_ns, text))
    parts.append((profiler_ns - profiler_in_startup, "is the profiler's own cost"))
    own_ns -= wait.startup_ns + (profiler_ns - profiler_in_startup)
    each = f" ({duration(own_ns / plain)} a call)" if (plain := wait.count - wait.startup_count) > 1 else ""
    parts.append((own_ns, f"is its own cost{each}"))
    riddle = "the GPU ran nothing that was recorded" if len(run.work) else "no GPU work was recorded"
    parts.append((wait.unexplained_ns or 0, f"is unexplained: {riddle}"))
    parts.sort(key=lambda part: -part[0])
    said = [
        f"{'all of it' if ns >= 0.995 * wait.total_ns else duration(ns)} {text}"
        for at, (ns, text) in enumerate(parts)
        if not at or ns > WORTH_A_MENTION * wait.total_ns
    ]
    return "; ".join(said) + (f". Called in {clipped(wait.inside, 50)}" if wait.inside else "")


def wait_table(selection: Selection) -> list[Wait]:
    run = selection.run
    if not len(run.calls):
        return summary_waits(run.trace)
    calls, waits = run.calls, run.waits
    blocking = np.flatnonzero(waits.blocking & selection.calls)
    found, edges = [], _edges(run)
    for name, at in groups(calls.name[blocking]):
        rows = blocking[at]
        wait = Wait(
            api=run.names[name],
            count=len(rows),
            total_ns=int(calls.duration[rows].sum()),
            wall_ns=Intervals.of(calls.start[rows], calls.end[rows]).total,
            waited_for_gpu_ns=int(waits.waited_ns[rows].sum()) if len(run.work) else None,
            waited_for_accelerator_ns=int(waits.accelerator_ns[rows].sum()) if len(run.trace.tasks) else None,
            own_ns=int(waits.own_ns[rows].sum()),
            unexplained_ns=int(waits.unexplained_ns[rows].sum()),
            startup_ns=int(waits.startup_ns[rows].sum()),
            startup_count=int(waits.is_startup[rows].sum()),
            profiler_ns=int(waits.profiler_ns[rows].sum()),
            implicit=call_kind(run.names[name]) not in (*SYNCS, CallKind.POLL),
            waited_for=_awaited_work(run, rows, edges),
            inside=_inside(run, rows),
            explanation="",
        )
        found.append(replace(wait, explanation=_explanation(run, rows, wait)))
    return sorted(found, key=lambda wait: (-wait.total_ns, wait.api))
