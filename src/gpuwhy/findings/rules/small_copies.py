import numpy as np

from gpuwhy.analysis.replay.change import Fix, cheaper, remove, shorten
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.arrays import median
from gpuwhy.model.units import duration, size

SMALL_BYTES = 64 * 1024
MIN_IN_ITERATION = 5
MIN_IN_RUN = 50


def check(scene: Scene) -> Diagnosis | None:
    work, copies = scene.work, scene.host_copies
    small = copies[(work.size_bytes[copies] >= 0) & (work.size_bytes[copies] < SMALL_BYTES)]
    # Copies can be joined if they go the same way with no kernel between them.
    batch = np.searchsorted(scene.kernels, small) * 2 + scene.to_device(small)
    extra = np.delete(small, np.unique(batch, return_index=True)[1])
    if len(extra) < (MIN_IN_ITERATION * scene.iterations or MIN_IN_RUN):
        return None
    calls = scene.launchers(extra)
    return Diagnosis(
        title=f"Data crosses in many small copies: {scene.each_count(len(small), 'copy', 'copies')}",
        cost_ns=int(scene.waits.own_ns[calls].sum() + work.duration[extra].sum()),
        evidence=[
            f"The median copy is {size(median(work.size_bytes[small]))} and takes the GPU "
            f"{duration(median(work.duration[small]))}.",
            *scene.call_lines(calls),
        ],
        fix=Fix(
            remove(calls) + shorten(extra, 0.0),
            "Small copies with no kernel between them become one.",
            cheaper(calls, 0.5),
        ),
        calls=calls,
    )


RULE = Rule(
    id="small-copies",
    summary="Data crosses between the host and the GPU in many small pieces.",
    why=(
        "Each copy has a fixed cost of microseconds on both sides, which for a few kilobytes is "
        "nearly all of it."
    ),
    signs="Five or more copies in an iteration, or fifty in a run, are under 64 KiB and follow another "
    "in the same "
    "direction with no kernel between.",
    estimate="All but the first of each such group are removed; cautiously, their calls take half as long.",
    fixes={
        "CUDA C++": (
            "Pack the pieces into one buffer and copy that, or pass small values as kernel arguments."
        ),
        "PyTorch": "Stack the tensors before .to(device), and create constants on the GPU with device=.",
        "CuPy": "Concatenate the arrays before cupy.asarray.",
    },
    check=check,
)
