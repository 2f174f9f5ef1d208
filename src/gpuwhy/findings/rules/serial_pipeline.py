from gpuwhy.analysis.replay.change import Change, Fix, remove, unblock
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import ALLOCS, COPIES, FREES, SYNCS, CallKind

MIN_SHARE = 0.1  # for each side of the turn


def check(scene: Scene) -> Diagnosis | None:
    waits = scene.calls_of([*SYNCS, *COPIES, *FREES, CallKind.POLL])
    waiting = waits[scene.waits.waited_ns[waits] > 0]
    if not scene.recurs(waiting):
        return None
    idle, waited_ns = Intervals.union(scene.pauses.values()), int(scene.waits.waited_ns[waiting].sum())
    name = scene.longest(scene.calls.name[waiting], scene.waits.waited_ns[waiting], 1)[0][0]
    evidence = [
        f"The GPU waits {scene.each(idle.total)} for host code.",
        f"The CPU then waits {scene.each(waited_ns)} for the GPU, mostly in {name}.",
    ]
    frees = scene.calls_of(FREES)
    if scene.recurs(frees):
        evidence.append(
            f"{scene.names[scene.calls.name[frees[0]]]} in the loop waits for the GPU too, so deleting "
            "a synchronize alone saves nothing."
        )
    allocations = scene.calls_of([*ALLOCS, *FREES])
    pipelined = unblock(waits) + remove(allocations)
    return Diagnosis(
        title="The CPU and the GPU take turns instead of working at once",
        cost_ns=min(idle.total, waited_ns),
        evidence=evidence,
        fix=Fix(
            pipelined,
            f"Two sets of buffers are allocated once, and no {scene.noun} needs the result of the "
            "one before.",
            pipelined
            + Change(least_pace_ns=(scene.length_ns - min(idle.total, waited_ns) // 2) // scene.iterations),
        ),
        calls=waiting,
        idle=idle,
        absorbs=("input-bound", "implicit-sync", "no-overlap"),
        fires=min(scene.share(idle.total), scene.share(waited_ns)) >= MIN_SHARE,
    )


RULE = Rule(
    id="serial-pipeline",
    summary="Preprocessing, inference and postprocessing take turns.",
    why="An iteration takes the CPU's time plus the GPU's. With two sets of buffers the CPU prepares the "
    "next input "
    "and handles the last output while the GPU works, and an iteration takes only the longer of the two. "
    "Throughput rises; the latency of a single frame does not fall.",
    signs="In most iterations the CPU waits for the GPU, and those waits and the GPU's pauses for "
    "host code each "
    "take a tenth of the time or more.",
    estimate=(
        "The loop is replayed without its waits and allocations. Cautiously, only half of the shorter "
        "side is hidden."
    ),
    fixes={
        "CUDA C++": "Double-buffer: allocate two sets of pinned and device buffers before the loop, queue "
        "item n, and "
        "only then wait for item n-1's event and postprocess it.",
        "TensorRT": "Double-buffer: allocate two sets of bindings before the loop, enqueue frame n, and "
        "only then wait "
        "for frame n-1's event and postprocess it.",
        "PyTorch": "Copy results to pinned memory with non_blocking=True, record a "
        "torch.cuda.Event, and read "
        "step n-1's "
        "results only after queueing step n.",
    },
    check=check,
    example="""\
// Once: in[2] and out[2] from cudaMallocHost, dIn and dOut from cudaMalloc, and events done[2].
int n = 0;
for (; read(frame); ++n) {
    const int now = n % 2, last = 1 - now;
    preprocess(frame, in[now]);            // the GPU is still working on frame n-1
    cudaMemcpyAsync(dIn, in[now], inBytes, cudaMemcpyHostToDevice, stream);
    infer(dIn, dOut, stream);              // such as context->enqueueV3(stream)
    cudaMemcpyAsync(out[now], dOut, outBytes, cudaMemcpyDeviceToHost, stream);
    cudaEventRecord(done[now], stream);
    if (n > 0) {
        cudaEventSynchronize(done[last]);
        postprocess(out[last]);            // while the GPU works on frame n
    }
}
if (n > 0) {
    cudaEventSynchronize(done[(n - 1) % 2]);
    postprocess(out[(n - 1) % 2]);
}""",
)
