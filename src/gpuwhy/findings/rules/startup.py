import numpy as np

from gpuwhy.analysis.replay.change import Fix, cheaper, cut_host
from gpuwhy.analysis.summary import totals
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.units import duration


def check(scene: Scene) -> Diagnosis | None:
    calls = np.flatnonzero(scene.waits.is_startup)
    if not (cost_ns := scene.run.startup.total):
        return None
    payers = scene.longest(scene.calls.name[calls], scene.calls.duration[calls])
    evidence = [f"{name} pays {duration(ns)} of it." for name, _, ns in payers if 20 * ns >= cost_ns]
    if 20 * (profiler_ns := int(scene.waits.profiler_ns[calls].sum())) >= cost_ns:
        evidence.append(f"{duration(profiler_ns)} of it is the profiler's, and goes when you run without it.")
    # A thread that is silent while another initialises is taken to be waiting for it.
    gone = cheaper(calls, 0.0) + cut_host(
        dict.fromkeys(scene.activity.calls_of_thread, scene.run.startup), 0.0
    )
    return Diagnosis(
        title=f"One-time initialisation takes {duration(cost_ns)}",
        cost_ns=cost_ns,
        evidence=evidence,
        fix=Fix(
            gone,
            "It is paid before the work that matters, as in a process that stays alive.",
            cheaper(calls, 0.5),
        ),
        calls=calls,
        one_time=True,
    )


def from_summary(scene: Scene) -> Diagnosis | None:
    waits = (
        [] if len(scene.calls) else sorted(totals.waits(scene.run.trace), key=lambda wait: -wait.startup_ns)
    )
    if not (cost_ns := sum(wait.startup_ns for wait in waits)):
        return None
    return Diagnosis(
        title=f"One-time initialisation seems to take {duration(cost_ns)} or more",
        cost_ns=cost_ns,
        evidence=[f"{wait.api}: {wait.explanation}." for wait in waits[:3] if wait.startup_ns],
        fix=None,
        share=cost_ns / sum(row.total for row in totals.table(scene.run.trace, "api")),
        one_time=True,
    )


RULE = Rule(
    id="startup",
    summary="CUDA's one-time initialisation is a large part of the run.",
    why="Creating a context and loading modules and libraries takes from a tenth of a second to "
    "many seconds. "
    "CUDA does it on first use, and bills it to whichever call came first, so a cudaFree or a "
    "cudaStreamCreateWithFlags looks absurdly slow. Removing that call only hands the bill to the next.",
    signs="A call whose job is initialisation, or one that takes 20 ms or more, is the first to need a "
    "context or "
    "20 times slower than its like, and is not explained by GPU work. In a summary, it is a "
    "call whose maximum is like that.",
    estimate="Those calls are replayed at no cost; cautiously, at half. The saving is once for each run.",
    fixes={
        "CUDA C++": "Keep the process alive between jobs, or call cudaFree(0) on a thread while you load "
        "data. Build "
        "for your GPU's architecture, so that nothing is compiled at start, and set "
        "CUDA_MODULE_LOADING=LAZY.",
        "TensorRT": "Deserialise the engine once and keep the process alive. Build the engine without "
        "the cuDNN and "
        "cuBLAS tactic sources, so that those libraries need not load.",
        "PyTorch": "Keep the process alive between jobs, and run a warm-up step before you time anything.",
        "CuPy": "Keep the process alive between jobs, and keep CUPY_CACHE_DIR so that kernels compile once.",
    },
    check=check,
    without_timeline=from_summary,
)
