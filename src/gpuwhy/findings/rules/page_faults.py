import numpy as np

from gpuwhy.analysis.replay.change import Fix, cut_host, shorten
from gpuwhy.analysis.verdict import between_faults
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.arrays import median
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.trace import Memory
from gpuwhy.model.units import US, counted, duration, size

MIN_FAULTS = 10
GPU_FAULT_NS = 30 * US  # about what the driver takes to serve one group of GPU faults


def check(scene: Scene) -> Diagnosis | None:
    work = scene.work
    faults = np.flatnonzero(scene.on_device & (work.memory == Memory.FAULTED))
    if len(faults) < MIN_FAULTS:
        return None
    between = between_faults(scene.focus)
    on_host = {thread: spans & between for thread, spans in scene.host_idle.items()}
    idle, kernels = Intervals.union(on_host.values()), scene.kernels
    serving = Intervals.of(work.start[faults] - GPU_FAULT_NS, work.start[faults])
    stalled_ns = serving.covered(work.start[kernels], work.end[kernels])
    unstalled = shorten(kernels, 1 - stalled_ns / np.maximum(work.duration[kernels], 1))
    evidence = [
        f"{counted(count, 'migration')} ({name}) on demand, taking {duration(ns)} themselves."
        for name, count, ns in scene.longest(work.name[faults], work.duration[faults])
    ]
    evidence.append(
        f"They move {size(int(work.size_bytes[faults].sum()))}, typically "
        f"{size(median(work.size_bytes[faults]))} at a time."
    )
    if idle.total:
        evidence.append(f"The CPU spends {scene.each(idle.total)} between its faults, while the GPU is idle.")
    return Diagnosis(
        title="Unified memory moves by page faults",
        cost_ns=idle.total + int(stalled_ns.sum() + work.duration[faults].sum()),
        evidence=evidence,
        fix=Fix(
            unstalled + cut_host(on_host, 0.5),
            "The memory is prefetched, and half of the CPU's time between faults was spent serving them.",
            cut_host(on_host, 0.9),
            unstalled + cut_host(on_host, 0.0),
        ),
        work=faults,
        idle=idle,
    )


RULE = Rule(
    id="page-faults",
    summary="Unified memory is moved on demand, one page fault at a time.",
    why="Whoever touches a page that is on the other side stalls while the driver fetches it. The "
    "stalls cost far "
    "more than the transfers, and a profiler lists only the transfers.",
    signs="Ten or more migrations were caused by faults, or by the driver's guesses around them.",
    estimate="The transfers stay. Kernels lose 30 µs for each migration, and the CPU's time between faults "
    "is halved; "
    "a capture cannot tell that time from useful work, so the range runs from a tenth of it to all.",
    fixes={
        "CUDA C++": "Call cudaMemPrefetchAsync before each side reads the memory, including back to the CPU "
        "(cudaCpuDeviceId), or use explicit copies."
    },
    check=check,
)
