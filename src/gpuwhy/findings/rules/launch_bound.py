from gpuwhy.analysis.facts_verdict import is_enqueue_bound
from gpuwhy.analysis.replay.change import Change, Fix, cheaper, cut_host
from gpuwhy.analysis.verdict import launch_gaps_ns
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import PAUSE_NS, Scene
from gpuwhy.model.arrays import median
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import SUBMITS, CallKind
from gpuwhy.model.units import duration

MIN_SHARE = 0.1
MIN_LAUNCHES = 10


def _between_launches(scene: Scene) -> dict[int, Intervals]:
    """The short stretches of host code that surround CUDA calls."""
    found, by_process = {}, {}
    for thread in scene.host_idle:
        process = scene.activity.thread_process[thread]
        if scene.run.nesting.works_for.get(thread) in scene.host_idle:
            continue
        if process not in by_process:
            mine = (
                scene.focus.calls
                & scene.activity.is_outer
                & (scene.activity.thread_process == process)[scene.calls.thread]
            )
            # Spans that are stretched by a pause join unless a pause lies between them.
            near = Intervals.of(scene.calls.start[mine], scene.calls.end[mine] + PAUSE_NS)
            gaps = Intervals(near.start, near.end - PAUSE_NS + 1).gaps() & scene.span
            by_process[process] = gaps.where(gaps.lengths >= PAUSE_NS).gaps() & scene.span
        found[thread] = by_process[process]
    return found


def check(scene: Scene) -> Diagnosis | None:
    launches = scene.calls_of([*SUBMITS, CallKind.RECORD, CallKind.WAIT_EVENT])
    launches = launches[~scene.waits.blocking[launches]]
    if len(scene.kernels) < MIN_LAUNCHES or not len(launches):
        return None
    idle_ns, host = launch_gaps_ns(scene.focus), _between_launches(scene)
    typical = duration(median(scene.work.duration[scene.kernels]))

    def graphed(remains: float) -> Change:
        return cheaper(launches, remains) + cut_host(host, remains)

    each = max(scene.iterations, 1)
    one_launch = Change(least_pace_ns=scene.usual_call_ns)
    return Diagnosis(
        title=f"The GPU waits for launches for {scene.portion(idle_ns)}",
        cost_ns=idle_ns,
        evidence=[
            f"{scene.each_count(len(scene.kernels), 'kernel')}, with a median length of {typical}.",
            f"They run for {duration(scene.kernel_ns / each)}, and the short gaps between them add up "
            f"to {duration(idle_ns / each)}.",
        ],
        fix=Fix(
            graphed(0.0) + one_launch,
            "A CUDA graph replaces the launches and the host code between them.",
            graphed(0.5),
        ),
        calls=launches,
        absorbs=("low-concurrency",),
        fires=scene.share(idle_ns) >= MIN_SHARE,
    )


def from_trtexec(scene: Scene) -> Diagnosis | None:
    network = scene.networks.networks[0] if scene.run.trace.engine else None
    if network is None or not is_enqueue_bound(network):
        return None
    enqueue_ns = network.enqueue_median_ns or network.enqueue_ns or 0
    return Diagnosis(
        title="Enqueueing an inference takes about as long as computing it",
        cost_ns=enqueue_ns * (network.count or 1),
        evidence=[
            f"The enqueue takes {duration(enqueue_ns)}, and the GPU's "
            f"{duration(network.gpu_median_ns)} includes waiting for it."
        ],
        fix=None,
        share=1.0,
        bounds=True,
    )


RULE = Rule(
    id="launch-bound",
    summary="Launching the work takes as long as doing it.",
    why="Each launch costs the CPU some microseconds, and a framework adds tens more. When kernels are "
    "shorter than "
    "that, the GPU finishes each before the next arrives.",
    signs="Gaps under 200 µs between kernels, spent in launches or host code, fill a tenth of "
    "the time. From trtexec, the enqueue takes 80% as long as the GPU.",
    estimate="Launches, and host code shorter than 1 ms between calls, are replayed at no cost, as under a "
    "CUDA graph; "
    "cautiously, at half. Waits stay where they are.",
    fixes={
        "CUDA C++": (
            "Capture the launches in a CUDA graph, fuse small kernels, or give each launch more work."
        ),
        "TensorRT": (
            "Capture the enqueue in a CUDA graph (try `trtexec --useCudaGraph`), or use a larger batch."
        ),
        "PyTorch": (
            'Use torch.compile(mode="reduce-overhead") or torch.cuda.graph, a fused optimizer, or a '
            "larger batch."
        ),
        "CuPy": (
            "Fuse steps with cupy.fuse, capture a graph with Stream.begin_capture, or work on larger arrays."
        ),
    },
    check=check,
    without_timeline=from_trtexec,
)
