from gpuwhy.analysis.replay.change import Change, Fix, overlap
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.units import duration, percent

LOW_OVERLAP = 0.1


def check(scene: Scene) -> Diagnosis | None:
    copies = scene.host_copies
    if not len(copies) or not len(scene.kernels):
        return None
    copying = scene.activity.spans_of(copies)
    hidden_ns = (copying & scene.activity.spans_of(scene.kernels)).total
    possible_ns = min(copying.total, scene.kernel_ns)
    if not possible_ns or hidden_ns >= LOW_OVERLAP * possible_ns:
        return None
    # Copies can hide only behind as much kernel time as there is. A single pass must be cut into pieces first.
    hideable = possible_ns / copying.total
    most, half = overlap(copies, 1 - hideable), overlap(copies, 1 - hideable / 2)
    return Diagnosis(
        title="Copies and kernels do not overlap",
        cost_ns=copying.total - hidden_ns,
        evidence=[
            f"Copy and kernel overlap: {duration(hidden_ns)} / {duration(copying.total)} = "
            f"{percent(hidden_ns, copying.total)}."
        ],
        fix=Fix(
            most if scene.iterations > 1 else half,
            "The next piece is copied in another stream while kernels work on this one.",
            Change(),
            most,
        ),
        work=copies,
    )


RULE = Rule(
    id="no-overlap",
    summary="Copies and kernels never run at the same time.",
    why="A GPU has separate engines for copying and computing. Visual Profiler warns of this for almost any "
    "program, but it matters only if the copies are a real share of the time and the GPU is what bounds it.",
    signs="Less than a tenth of the copy time that kernels could hide is hidden. The figure is Visual "
    "Profiler's: "
    "overlapped time over copy time.",
    estimate="Copies are hidden behind as much kernel time as there is, or half of that without iterations. "
    "Cautiously nothing is saved, since the data may not be ready early.",
    fixes={
        "CUDA C++": (
            "Copy the next piece with cudaMemcpyAsync from pinned memory in a second stream, and order "
            "the two with events."
        ),
        "PyTorch": (
            "Copy the next batch in a torch.cuda.Stream with non_blocking=True while this one is computed."
        ),
        "Jetson": "A Jetson's CPU and GPU share their memory, so mapped memory can replace the copies.",
    },
    check=check,
)
