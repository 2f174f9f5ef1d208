import numpy as np

from gpuwhy.analysis.facts_verdict import gpu_share, is_enqueue_bound
from gpuwhy.analysis.replay.change import Change, Fix, shorten
from gpuwhy.analysis.verdict import GPU_BOUND_SHARE
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.units import clipped, counted, percent, short_kernel_name

WORTH_SAYING_SHARE = 0.6
TOP_KERNELS = 3


def check(scene: Scene) -> Diagnosis | None:
    busy = scene.share(scene.kernel_ns)
    if not len(scene.kernels):
        return None
    work, kernels = scene.work, scene.kernels
    top = scene.longest(work.name[kernels], work.duration[kernels], TOP_KERNELS)
    total_ns = int(work.duration[kernels].sum())
    heaviest = kernels[np.isin(work.name[kernels], [scene.names.index(name) for name, _, _ in top])]
    evidence = [
        f"{short_kernel_name(name)}: {percent(ns, total_ns)} of kernel time, "
        f"{scene.each_count(count, 'launch', 'launches')}."
        for name, count, ns in top
    ]
    return Diagnosis(
        title=f"Kernels fill {scene.portion(scene.kernel_ns)}, so the CPU's waits are honest",
        cost_ns=scene.kernel_ns,
        evidence=evidence,
        fix=Fix(
            shorten(heaviest, 0.5),
            f"As an illustration, the top {counted(len(top), 'kernel')} become twice as fast.",
            Change(),
        ),
        work=heaviest,
        bounds=busy >= GPU_BOUND_SHARE,
        fires=busy >= WORTH_SAYING_SHARE,
    )


def from_trtexec(scene: Scene) -> Diagnosis | None:
    network = scene.networks.networks[0] if scene.run.trace.engine else None
    if network is None or is_enqueue_bound(network) or (busy := gpu_share(network) or 0) < GPU_BOUND_SHARE:
        return None
    longest = [each for each in scene.networks.layers[:TOP_KERNELS] if each.share]
    return Diagnosis(
        title=f"The GPU computes {percent(min(busy, 1))} of the time",
        cost_ns=(network.gpu_ns or 0) * (network.count or 1),
        evidence=[f"'{clipped(each.name)}' takes {percent(each.share or 0)}." for each in longest]
        or ["--dumpProfile would show its layers."],
        fix=None,
        share=busy,
        bounds=True,
    )


RULE = Rule(
    id="gpu-bound",
    summary="The GPU is busy with kernels nearly all the time.",
    why="This is the healthy state. A long synchronize here is the GPU doing real work, and "
    "removing it gains "
    "nothing. Only less work, or faster kernels, can make the program faster.",
    signs="Kernels fill 80% of the steady time or more. From 60% it is reported after any larger problem.",
    estimate="A timeline cannot show how much faster a kernel could be, so the figure is an "
    "illustration: the three "
    "longest kernels at twice their speed. Try your own with `gpuwhy whatif --speedup NAME=FACTOR`.",
    fixes={
        "CUDA C++": (
            "Profile the top kernels with Nsight Compute to see whether memory or arithmetic bounds them."
        ),
        "TensorRT": "Build the engine with FP16 or INT8, or use a smaller input or model.",
        "PyTorch": "Try mixed precision (torch.autocast), torch.compile and the channels_last layout.",
        "CuPy": "Fuse elementwise steps with cupy.fuse, and prefer float32 to float64.",
        "Jetson": "On a Jetson, first raise the clocks: `sudo nvpmodel -m 0`, then `sudo jetson_clocks`.",
    },
    check=check,
    without_timeline=from_trtexec,
)
