import numpy as np

from gpuwhy.analysis.replay.change import Fix, shorten
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.arrays import Ints, groups, median, sum_by
from gpuwhy.model.report import LABELS
from gpuwhy.model.units import counted

MIN_SHARE = 0.05
LAST_IN = 0.6  # the share of all waiting that one GPU must cause


def _collectives(scene: Scene) -> tuple[list[int], Ints]:
    """The devices that communicate, and a row of work for each, in which a column is one collective."""
    activity, work = scene.activity, scene.work
    rows = np.flatnonzero(activity.is_communication)
    by_device = {device: rows[at] for device, at in groups(activity.device[rows])}
    columns = []
    for name in np.unique(work.name[rows]) if len(by_device) > 1 else ():
        same = [each[work.name[each] == name] for each in by_device.values()]
        if len({len(each) for each in same}) == 1:  # otherwise nothing says which belong together
            columns.append(np.stack(same))
    return list(by_device), np.concatenate(columns, axis=1) if columns else np.empty(
        (len(by_device), 0), np.int64
    )


def check(scene: Scene) -> Diagnosis | None:
    devices, rows = _collectives(scene)
    rows = rows[:, scene.focus.work[rows].any(axis=0)]
    if not rows.size:
        return None
    # A collective ends for all at once, so the GPU that spends least time in it arrived last.
    durations = scene.work.duration[rows]
    waiting = durations - durations.min(axis=0)
    caused = sum_by(durations.argmin(axis=0), waiting.sum(axis=0), len(devices)) // (len(devices) - 1)
    last, cost_ns = int(caused.argmax()), int(caused.max())
    if scene.share(cost_ns) < MIN_SHARE or cost_ns < LAST_IN * caused.sum():
        return None
    trace, late = scene.run.trace, durations.argmin(axis=0) == last
    rank = trace.processes[scene.activity.stream_process[scene.work.stream[rows[last, 0]]]].rank
    who = f"GPU {trace.devices[devices[last]].id}" + ("" if rank is None else f" (rank {rank})")
    times = [scene.run.partition(device).time(scene.focus.window) for device in devices]
    excess = {
        label: ns - median(np.array([t[label] for t in times if t is not times[last]]))
        for label, ns in times[last].items()
    }
    label = max(excess, key=lambda each: excess[each])
    waiters = rows[:, late].ravel()
    order = np.argsort(waiters)
    remains = (durations.min(axis=0) / np.maximum(durations, 1))[:, late].ravel()
    return Diagnosis(
        title=f"The other GPUs wait for {who}",
        cost_ns=cost_ns,
        evidence=[
            f"It arrives last at {late.sum():,} of {counted(len(late), 'collective')}, and the others "
            f"wait {scene.each(cost_ns)}.",
            f"It spends {scene.each(excess[label])} more than they do on {LABELS[label]}.",
        ],
        fix=Fix(
            shorten(waiters[order], remains[order]),
            f"{who} becomes as fast as the others.",
            shorten(waiters[order], (1 + remains[order]) / 2),
        ),
        work=waiters[order],
    )


RULE = Rule(
    id="straggler",
    summary="One GPU reaches the collectives late, and the others wait for it.",
    why=(
        "A collective cannot finish until every rank has joined, so the others' waiting looks like slow "
        "communication."
    ),
    signs=(
        "With several GPUs, one causes 60% of the waiting inside matching collectives, and that is 5% "
        "of the time."
    ),
    estimate=(
        "On the other GPUs, each such collective takes only as long as on the straggler; cautiously, halfway."
    ),
    fixes={
        "CUDA C++": "Divide the work evenly, and check that GPU's clocks, CPU affinity and input.",
        "PyTorch": (
            "Balance batches by length across ranks, and keep logging and checkpoints off the step of rank 0."
        ),
    },
    check=check,
)
