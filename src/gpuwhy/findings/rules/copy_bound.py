from gpuwhy.analysis.replay.change import Change, Fix, shorten
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.trace import Memory
from gpuwhy.model.units import share, size

MIN_SHARE = 0.7  # below this there is enough else going on to hide the copies behind


def check(scene: Scene) -> Diagnosis | None:
    work = scene.work
    copies = scene.host_copies[work.memory[scene.host_copies] == Memory.PINNED]
    cost_ns = (scene.activity.spans_of(copies) - scene.activity.spans_of(scene.kernels)).total
    if scene.share(cost_ns) < MIN_SHARE:
        return None
    total_bytes = int(work.size_bytes[copies].sum())
    rate = size(share(total_bytes, int(work.duration[copies].sum())) * 1e9)
    return Diagnosis(
        title=f"Copies from or to pinned memory fill {scene.portion(cost_ns)}",
        cost_ns=cost_ns,
        evidence=[
            f"They move {size(total_bytes)} at {rate}/s, against {scene.each(scene.kernel_ns)} of kernels."
        ],
        fix=Fix(shorten(copies, 0.5), "As an illustration, half as much data is copied.", Change()),
        work=copies,
    )


RULE = Rule(
    id="copy-bound",
    summary="The bus is the limit: copies take most of the time, and are already pinned.",
    why="With so little computing to hide them behind, neither overlap nor faster kernels can help.",
    signs="Pinned copies between the host and the device run with no kernel for 70% of the time or more.",
    estimate="As an illustration, the copies take half as long.",
    fixes={
        "CUDA C++": "Copy less: keep data on the GPU between uses, or send a smaller type and "
        "convert it there. "
        "Check the link's width and generation with `nvidia-smi -q`.",
        "PyTorch": (
            "Copy less: offload fewer weights to the CPU, or send uint8 or half precision and convert "
            "on the GPU."
        ),
        "Jetson": "A Jetson's CPU and GPU share their memory, so mapped memory needs no copy at all.",
    },
    check=check,
)
