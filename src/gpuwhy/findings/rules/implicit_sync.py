import numpy as np

from gpuwhy.analysis.replay.change import Change, Fix, unblock
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.arrays import either, pick
from gpuwhy.model.meaning import ALLOCS, COPIES, FREES, SYNCS
from gpuwhy.model.trace import RangeKind
from gpuwhy.model.units import clipped

MIN_SHARE = 0.02


def check(scene: Scene) -> Diagnosis | None:
    calls, waits, nesting = scene.calls, scene.waits, scene.run.nesting
    # PyTorch synchronizes inside operators such as item and nonzero, where its user sees no sync.
    syncs = scene.calls_of(SYNCS)
    in_operator = pick(scene.run.trace.ranges.kind, nesting.around_call[syncs]) == RangeKind.OPERATOR
    hidden = either(scene.calls_of([*FREES, *ALLOCS, *COPIES]), syncs[in_operator])
    hidden = hidden[(waits.blockers.of_call[hidden] >= 0) & ~waits.blockers.queue_full[hidden]]
    for_others_ns = np.maximum(waits.waited_ns[hidden] - scene.activity.launched_ns[hidden], 0)
    if not (cost_ns := int(for_others_ns.sum())):
        return None
    top = scene.longest(calls.name[hidden], for_others_ns)
    waiting = hidden[for_others_ns > 0]
    evidence = [
        f"{name} waits {scene.each(ns)} for work launched before it."
        for name, _, ns in top
        if 10 * ns >= cost_ns
    ]
    operators = nesting.library_around_call[waiting]
    if (known := operators >= 0).any():
        name = scene.longest(
            scene.run.trace.ranges.name[operators[known]], waits.waited_ns[waiting[known]], 1
        )[0][0]
        evidence.append(f"The longest waits are inside {clipped(name)}.")
    return Diagnosis(
        title=f"{top[0][0]} waits for the GPU without saying so",
        cost_ns=cost_ns,
        evidence=evidence,
        fix=Fix(
            unblock(hidden),
            "Those calls stop waiting, and the CPU needs nothing from the GPU at that point.",
            Change(),
        ),
        calls=waiting,
        fires=scene.share(cost_ns) >= MIN_SHARE,
    )


RULE = Rule(
    id="implicit-sync",
    summary="A call that does not look like a synchronize waits for the GPU.",
    why="cudaFree and cudaFreeHost wait for the whole device, and cudaMemcpy for its stream. They "
    "look slow in a "
    "table, but the time is the GPU's work. The harm is that the CPU cannot queue what comes next.",
    signs=(
        "Frees, allocations, copies, or syncs inside PyTorch operators spend 2% of the time waiting for "
        "earlier work."
    ),
    estimate="Those waits are removed. Cautiously nothing is saved, since the CPU may need the result there.",
    fixes={
        "CUDA C++": (
            "Free after the loop or with cudaFreeAsync, and copy with cudaMemcpyAsync and pinned memory."
        ),
        "TensorRT": (
            "Keep the buffers for the life of the execution context; a buffer's destructor waits for the GPU."
        ),
        "PyTorch": "Avoid .item(), .cpu(), print and `if tensor:` in the loop: keep totals on the GPU "
        "and read them "
        "every few steps. torch.cuda.set_sync_debug_mode(1) shows each place.",
        "CuPy": "Avoid .get(), float() and `if array:` in the loop, and leave the memory pool on.",
    },
    check=check,
)
