from gpuwhy.analysis.operators.dla import SHOWS_DLA, possible_dla_ns
from gpuwhy.analysis.replay.change import Fix, cut_host
from gpuwhy.analysis.threads.host_code import UNRECORDED, host_breakdown
from gpuwhy.analysis.verdict import host_in_words
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import PAUSE_NS, Scene
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.units import duration

MIN_SHARE = 0.1


def _not_the_hosts(scene: Scene) -> Diagnosis | None:
    labels = scene.run.partition(scene.run.device).labels
    idle = (labels["queued"] | labels["unknown"]) & scene.span
    idle = idle.where(idle.lengths >= PAUSE_NS)
    if scene.share(idle.total) < MIN_SHARE:
        return None
    return Diagnosis(
        title=f"The GPU is idle for {scene.portion(idle.total)}, for no recorded reason",
        cost_ns=idle.total,
        evidence=[
            "The next work had been launched already, or its launch was not recorded.",
            f"It is possibly DLA work. {SHOWS_DLA}"
            if possible_dla_ns(scene.run)
            else "Another process or an accelerator may have held it up. `nsys profile --gpuctxsw=true` "
            "would show the first.",
        ],
        fix=None,
        idle=idle,
    )


def check(scene: Scene) -> Diagnosis | None:
    idle = Intervals.union(scene.pauses.values())
    if scene.share(idle.total) < MIN_SHARE:
        return _not_the_hosts(scene)
    evidence = [
        f"{scene.each_count(len(idle), 'pause')}; the longest lasts {duration(int(idle.lengths.max()))}."
    ]
    run = scene.run
    for part in host_breakdown(
        run.nesting, scene.pauses, scene.span, run.iterations.marker.ranges if run.iterations else None
    )[:3]:
        if part.name == UNRECORDED and 10 * part.total_ns >= idle.total:
            evidence.append(
                f"Nothing was recorded for {scene.each(part.total_ns)}. NVTX ranges around your host "
                "code would show "
                "it, as would `nsys profile -t cuda,nvtx,osrt --sample=cpu` or torch.profiler's "
                "with_stack=True."
            )
        elif 10 * part.total_ns >= idle.total:
            evidence.append(f"{scene.each(part.total_ns)} is spent in {host_in_words(part)}.")
    return Diagnosis(
        title=f"The GPU sits idle during host code for {scene.portion(idle.total)}",
        cost_ns=idle.total,
        evidence=evidence,
        fix=Fix(
            cut_host(scene.pauses, 0.0),
            "At best, that host code leaves the thread that launches work.",
            cut_host(scene.pauses, 0.5),
        ),
        idle=idle,
    )


RULE = Rule(
    id="gpu-gap",
    summary="The GPU is idle for long stretches, and no sharper cause was recorded.",
    why="The time is not in CUDA at all, so no tuning of kernels, copies or allocations can win it back.",
    signs="Pauses of 1 ms or more fill a tenth of the time. Without iterations, only pauses "
    "between the first "
    "kernel and the last GPU work count. A sharper finding that explains most of the same pauses "
    "replaces this one.",
    estimate="The pauses are removed, which is an upper bound; cautiously, halved.",
    fixes={
        "CUDA C++": "Find what the CPU does there, then shorten it or move it to another thread.",
        "PyTorch": "Find what the CPU does there with torch.profiler.record_function; logging, metrics and "
        "checkpoints are the usual causes. Do it less often, or on another thread.",
    },
    check=check,
)
