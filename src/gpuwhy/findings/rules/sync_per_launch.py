import numpy as np

from gpuwhy.analysis.replay.change import Fix, remove, unblock
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.arrays import pick
from gpuwhy.model.meaning import SYNCS, CallKind
from gpuwhy.model.units import counted, duration

MIN_LAUNCHES = 10
MIN_FOLLOWED = 0.8


def check(scene: Scene) -> Diagnosis | None:
    syncs, launches = scene.calls_of(SYNCS), scene.calls_of([CallKind.LAUNCH])
    if scene.waits.blockers.launch_blocking:
        change, calls, followed = unblock(launches), launches, len(launches)
        evidence = ["Every launch returns only once its kernel has ended, as under CUDA_LAUNCH_BLOCKING=1."]
    elif len(syncs) and len(launches):
        # Calls are in order on each thread, so a sync follows a launch if it comes before the next launch.
        following = pick(syncs, np.searchsorted(syncs, launches))
        same_thread = scene.calls.thread[following] == scene.calls.thread[launches]
        followed = int(
            ((following >= 0) & same_thread & (following < np.append(launches[1:], len(scene.calls)))).sum()
        )
        change, calls = remove(syncs), syncs
        evidence = [
            f"{followed:,} of {counted(len(launches), 'launch', 'launches')} are followed by a sync.",
            *scene.call_lines(syncs),
        ]
    else:
        return None
    # Cautiously, the last wait of each iteration stays, since the CPU may read a result there.
    loop = scene.run.iterations
    inner = calls[:-1][np.diff(loop.of_call[calls]) == 0] if loop and scene.iterations else calls[:-1]
    idle_ns = scene.length_ns - scene.focus.busy_ns
    evidence.append(
        f"Most of a sync is the kernel itself: only the GPU's idle time, {duration(idle_ns)} in all, "
        "can be saved."
    )
    return Diagnosis(
        title="The CPU waits after every launch",
        cost_ns=int(scene.calls.duration[calls].sum()),
        evidence=evidence,
        fix=Fix(
            change, "The synchronize calls go; stream order already keeps the results right.", unblock(inner)
        ),
        calls=calls,
        absorbs=("launch-bound",),
        fires=len(launches) >= MIN_LAUNCHES and followed >= MIN_FOLLOWED * len(launches),
    )


RULE = Rule(
    id="sync-per-launch",
    summary="Nearly every launch is followed by a synchronize.",
    why="Work in one stream runs in order anyway. Waiting after each launch empties the queue, so "
    "the GPU idles "
    "while the CPU wakes and launches again.",
    signs=(
        "Of ten or more launches, 80% are followed by a synchronize before the next, or launches "
        "themselves block."
    ),
    estimate="The synchronize calls are removed; cautiously, the last of each iteration stays. If a "
    "later call "
    "then waits instead, the saving is nil and "
    "the finding "
    "says so. `gpuwhy whatif --fix sync-per-launch` prices this for any loop that synchronizes.",
    fixes={
        "CUDA C++": "Synchronize only where the CPU reads a result. Check launches with cudaGetLastError, "
        "which does "
        "not wait, and unset CUDA_LAUNCH_BLOCKING.",
        "PyTorch": "Remove torch.cuda.synchronize() from the loop, and unset CUDA_LAUNCH_BLOCKING.",
        "CuPy": "Remove synchronize() calls from the loop; time with cupy.cuda.Event instead.",
    },
    check=check,
)
