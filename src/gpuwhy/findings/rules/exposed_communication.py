import numpy as np

from gpuwhy.analysis.replay.change import Change, Fix, overlap
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.units import percent, short_kernel_name

MIN_SHARE = 0.05


def check(scene: Scene) -> Diagnosis | None:
    exposed_ns = scene.focus.time["communication"]
    rows = np.flatnonzero(scene.on_device & scene.activity.is_communication)
    if scene.share(exposed_ns) < MIN_SHARE or not len(rows):
        return None
    work, total_ns = scene.work, scene.activity.spans_of(rows).total
    exposed = (
        scene.run.partition(scene.run.device)
        .labels["communication"]
        .covered(work.start[rows], work.end[rows])
    )
    hideable = exposed / np.maximum(work.duration[rows], 1) * min(scene.kernel_ns / exposed_ns, 1)
    top = scene.longest(work.name[rows], exposed, 2)
    return Diagnosis(
        title=f"Communication that no computing hides takes {scene.portion(exposed_ns)}",
        cost_ns=exposed_ns,
        evidence=[
            f"Of {scene.each(total_ns)} of communication, "
            f"{percent(max(total_ns - exposed_ns, 0), total_ns)} runs beside other kernels.",
            *(f"{short_kernel_name(name)} is exposed for {scene.each(ns)}." for name, _, ns in top if ns),
        ],
        fix=Fix(
            overlap(rows, 1 - hideable / 2),
            "Half of it can run beside computation.",
            Change(),
            overlap(rows, 1 - hideable),
        ),
        work=rows,
    )


RULE = Rule(
    id="exposed-communication",
    summary="The GPU communicates while it computes nothing.",
    why="Communication that runs beside computation is nearly free. The rest adds to every step, and "
    "grows with the "
    "number of GPUs.",
    signs="NCCL or RCCL kernels run with no other kernel for 5% of the time or more.",
    estimate=(
        "Half of the exposed time is hidden, as far as there is computation to hide it; from none "
        "to all of it."
    ),
    fixes={
        "CUDA C++": (
            "Start each collective in its own stream as soon as its data is ready, and send less: half "
            "precision, or less often."
        ),
        "PyTorch": (
            "Tune DDP's bucket_cap_mb or FSDP's prefetching, accumulate gradients under no_sync(), or "
            "reduce them in bf16."
        ),
    },
    check=check,
)
