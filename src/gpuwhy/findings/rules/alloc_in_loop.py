from gpuwhy.analysis.replay.change import Fix, remove
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.meaning import ALLOCS, FREES

IN_ITERATIONS = 0.25


def check(scene: Scene) -> Diagnosis | None:
    if not scene.recurs(scene.calls_of(ALLOCS), IN_ITERATIONS):
        return None
    calls = scene.calls_of([*ALLOCS, *FREES])
    own_ns = int(scene.waits.own_ns[calls].sum())
    evidence = scene.call_lines(calls)
    if waited_ns := int(scene.waits.waited_ns[calls].sum()):
        evidence.append(
            f"Of that, {scene.each(waited_ns)} is waiting for the GPU, which a fix does not save."
        )
    return Diagnosis(
        title="Memory is allocated inside the loop",
        cost_ns=own_ns,
        evidence=evidence,
        fix=Fix(remove(calls), "Buffers are allocated once, before the loop."),
        calls=calls,
        absorbs=("implicit-sync",) if 2 * waited_ns > scene.waits.waited_ns[scene.focus.calls].sum() else (),
    )


RULE = Rule(
    id="alloc-in-loop",
    summary="Device or pinned memory is allocated inside the loop.",
    why="An allocation takes from a hundred microseconds to milliseconds, pinned memory the longest, and "
    "a free also "
    "waits for the whole device.",
    signs="At least a quarter of the steady iterations allocate device, managed or pinned memory.",
    estimate="The loop is replayed without its allocations and frees, or their waits.",
    fixes={
        "CUDA C++": (
            "Allocate once before the loop and reuse the buffers, or use cudaMallocAsync and cudaFreeAsync."
        ),
        "TensorRT": (
            "Create the input and output buffers once, beside the execution context, not for each frame."
        ),
        "PyTorch": "Do not call torch.cuda.empty_cache() in the loop, and keep shapes steady or set "
        "PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True.",
        "CuPy": (
            "Reuse arrays with out=, and drop references to old results so that the memory pool can "
            "reuse them."
        ),
    },
    check=check,
)
