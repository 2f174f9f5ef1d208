import numpy as np

from gpuwhy.analysis.gpu.occupancy import occupancy
from gpuwhy.analysis.replay.change import Fix, shorten
from gpuwhy.analysis.verdict import GPU_BOUND_SHARE
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.trace import volume
from gpuwhy.model.units import US, counted, duration, percent, short_kernel_name

THREADS_PER_SM = 128  # one warp for each of an SM's four schedulers
MAX_FILL = 0.25
MIN_KERNEL_NS = 50 * US  # a shorter kernel is mostly latency, however it is launched
MIN_SHARE = 0.05
EXPLAINS = 0.5  # of the kernel time


def check(scene: Scene) -> Diagnosis | None:
    work, device = scene.work, scene.run.trace.devices[scene.run.device or 0]
    kernels = scene.kernels[work.duration[scene.kernels] >= MIN_KERNEL_NS]
    if not device.sm_count:
        return None
    blocks, threads = volume(work.grid[kernels]), volume(work.block[kernels])
    fill = np.minimum(blocks / device.sm_count, blocks * (threads / (device.sm_count * THREADS_PER_SM)))
    small = (fill > 0) & (fill <= MAX_FILL)
    kernels, fill = kernels[small], fill[small]
    # Small kernels that run beside others may fill the GPU between them.
    cost_ns = scene.activity.spans_of(kernels).total
    crowded = work.duration[scene.kernels].sum() > 1.5 * scene.kernel_ns
    if crowded or scene.share(cost_ns) < MIN_SHARE:
        return None
    name = scene.longest(work.name[kernels], work.duration[kernels], 1)[0][0]
    same = kernels[work.name[kernels] == scene.names.index(name)]
    worst = same[work.duration[same].argmax(keepdims=True)]
    grid, block = int(volume(work.grid[worst])[0]), int(volume(work.block[worst])[0])
    evidence = [
        f"{short_kernel_name(name)} runs for {duration(int(work.duration[worst][0]))} as "
        f"{counted(grid, 'block')} of "
        f"{counted(block, 'thread')}, on a GPU with {device.sm_count} multiprocessors."
    ]
    if found := occupancy(device, block, int(work.registers[worst][0]), int(work.shared_bytes[worst][0])):
        evidence.append(
            f"With enough blocks its theoretical occupancy would be {percent(found.share)}, limited by "
            f"{found.limit}."
        )
    explains = cost_ns >= EXPLAINS * scene.kernel_ns
    return Diagnosis(
        title=f"Kernels too small for this GPU take {scene.portion(cost_ns)}",
        cost_ns=cost_ns,
        evidence=evidence,
        fix=Fix(
            shorten(kernels, np.maximum(fill, 5 * US / work.duration[kernels])),
            "The work divides evenly over enough threads to use every multiprocessor.",
            shorten(kernels, 0.5),
        ),
        work=kernels,
        absorbs=("gpu-bound", "low-concurrency") if explains else ("low-concurrency",),
        bounds=explains and scene.share(scene.kernel_ns) >= GPU_BOUND_SHARE,
    )


RULE = Rule(
    id="few-threads",
    summary="A kernel is launched with too few threads for this GPU.",
    why=(
        "The GPU counts as busy while any kernel runs, even one that leaves nearly every "
        "multiprocessor empty."
    ),
    signs="Kernels of 50 µs or more have blocks for at most a quarter of the multiprocessors, or at most "
    "32 threads "
    "for each, and take 5% of the time.",
    estimate="Each shrinks to the share of the GPU that it used, which is the ideal; cautiously, to half.",
    fixes={
        "CUDA C++": "Launch a thread for each element, in blocks of 128 to 256, or use a grid-stride loop "
        "over several "
        "blocks for each multiprocessor.",
        "TensorRT": "Use a larger batch, or run several inputs at once in separate streams.",
        "PyTorch": "Use a larger batch, and join small operations into one on a larger tensor.",
        "CuPy": "Work on whole arrays instead of slices, and give a RawKernel a thread for each element.",
    },
    check=check,
)
