import numpy as np

from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.trace import volume
from gpuwhy.model.units import US, duration, percent, share

MIN_SHARE = 0.3
SHORT_LAYER_NS = 50 * US  # little more than it takes to start and drain a kernel


def check(scene: Scene) -> Diagnosis | None:
    sms = scene.run.trace.devices[scene.run.device or 0].sm_count
    if not (sms and len(scene.networks.layer_of_work)):
        return None
    work = scene.work
    kernels = scene.kernels[scene.networks.layer_of_work[scene.kernels] >= 0]
    blocks = volume(work.grid[kernels])
    rows = kernels[(blocks > 0) & (blocks < sms)]
    cost_ns = int(work.duration[rows].sum())
    if (part := share(cost_ns, int(work.duration[kernels].sum()))) < MIN_SHARE:
        return None
    return Diagnosis(
        title=f"Layers too small to fill the GPU take {percent(part)} of the network's time",
        cost_ns=cost_ns,
        evidence=[f"They launch a median of {np.median(volume(work.grid[rows])):.0f} blocks, for {sms} SMs."],
        fix=None,
        work=rows,
        absorbs=("few-threads",),
    )


def without_timeline(scene: Scene) -> Diagnosis | None:
    for network, layers in scene.networks.of_tensorrt():
        short = [each for each in layers if (each.total_ns or 0) < SHORT_LAYER_NS * (each.count or 1)]
        if network.batch == 1 and (part := sum(each.share or 0 for each in short)) >= MIN_SHARE:
            return Diagnosis(
                title=f"With a batch of 1, very short layers take {percent(part)} of {network.name}",
                cost_ns=sum(each.total_ns or 0 for each in short),
                evidence=[
                    f"{len(short):,} of its {len(layers):,} layers take under {duration(SHORT_LAYER_NS)}."
                ],
                fix=None,
                share=part,
            )
    return None


RULE = Rule(
    id="small-batch",
    summary="Each inference gives the GPU too little work to fill it.",
    why="A layer with fewer blocks than the GPU has SMs leaves some idle, and takes nearly as long for one "
    "input as for several.",
    signs="In a TensorRT engine, 30% of the time is in kernels with fewer blocks than SMs; or, from trtexec, the "
    "batch is 1 and layers under 50 µs take that share.",
    estimate="It is not estimated. Record a larger batch, and use `gpuwhy compare --items`.",
    fixes={
        "CUDA C++": "Build the engine for a larger batch, or run several inputs at once in separate contexts and "
        "streams. Throughput rises, and so does each input's latency."
    },
    check=check,
    without_timeline=without_timeline,
)
