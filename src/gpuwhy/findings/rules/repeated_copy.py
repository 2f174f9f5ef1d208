import numpy as np

from gpuwhy.analysis.replay.change import Change, Fix, remove, shorten
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.arrays import factorize
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.units import listed, size

MIN_BYTES = 4096
IN_MOST = 0.9
WRITE_BYTES_PER_NS = 20  # faster than one core can fill a buffer


def check(scene: Scene) -> Diagnosis | None:
    work, copies = scene.work, scene.host_copies
    copies = copies[scene.to_device(copies) & (work.size_bytes[copies] >= MIN_BYTES)]
    if scene.iterations < 3 or not len(copies):
        return None
    sizes, group = factorize(work.size_bytes[copies])
    frequent = np.flatnonzero(np.bincount(group) >= IN_MOST * scene.iterations)
    repeated = [
        each for each in frequent.tolist() if scene.recurs(scene.launchers(copies[group == each]), IN_MOST)
    ]
    copies = copies[np.isin(group, repeated)]
    if not len(copies):
        return None
    calls, total_bytes = scene.launchers(copies), int(work.size_bytes[copies].sum())
    in_calls = Intervals.of(scene.calls.start[scene.focus.calls], scene.calls.end[scene.focus.calls])
    threads = np.count_nonzero(np.bincount(scene.calls.thread[calls]))
    outside_ns = scene.span.total - int(in_calls.covered(scene.span.start, scene.span.end).sum())
    unchanged = threads == 1 and outside_ns * WRITE_BYTES_PER_NS < total_bytes
    dropped = remove(calls) + shorten(copies, 0.0)
    verdict = (
        "The CPU spends too little time outside CUDA to have rewritten that much."
        if unchanged
        else "A capture does not hold the data. If it is new input each time, there is nothing to fix."
    )
    assumption = (
        "The data does not change, and is copied once."
        if unchanged
        else "Only the high estimate takes the data to be unchanged."
    )
    return Diagnosis(
        title=f"The same amount is copied to the GPU in every {scene.noun}",
        cost_ns=int(work.duration[copies].sum()),
        evidence=[
            f"Copies of {listed([size(int(sizes[each])) for each in repeated[::-1][:3]])} recur.",
            verdict,
        ],
        fix=Fix(dropped if unchanged else Change(), assumption, Change(), dropped),
        work=copies,
        absorbs=("no-overlap", "pageable-copy"),
    )


RULE = Rule(
    id="repeated-copy",
    summary="The same transfer to the GPU is made in every iteration.",
    why="Weights, tables and other constants need to cross only once.",
    signs="A copy to the device of one size, 4 KiB or more, occurs in 90% of the iterations. A capture "
    "does not hold "
    "the data, so the finding is minor unless the CPU had no time to rewrite it.",
    estimate="The copies are removed if the data cannot have changed; otherwise only in the high estimate.",
    fixes={
        "CUDA C++": "Copy what does not change once, before the loop, and keep it on the device.",
        "PyTorch": "Move constant tensors to the GPU once, for instance with register_buffer.",
        "CuPy": "Call cupy.asarray on constants once, before the loop.",
    },
    check=check,
)
