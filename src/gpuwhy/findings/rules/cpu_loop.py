import numpy as np

from gpuwhy.analysis.replay.change import Fix, cut_host
from gpuwhy.analysis.threads.main_thread import main_thread, outermost_loops, own_time
from gpuwhy.analysis.threads.nesting import without_place
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import BY_USER, Scene
from gpuwhy.model.arrays import Ints, either, factorize, pick, sum_by
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.trace import RangeKind
from gpuwhy.model.units import clipped

MIN_SHARE = 0.05
MIN_PASSES = 20


def _loops(scene: Scene) -> tuple[Ints, Ints]:
    """Ranges named as loops, and ranges that are one of many passes under one parent."""
    nesting, ranges = scene.run.nesting, scene.run.trace.ranges
    named = np.flatnonzero(nesting.loops & scene.focus.begun(ranges.start))
    rows = np.flatnonzero(np.isin(ranges.kind, [*BY_USER, RangeKind.PYTHON]) & (scene.range_launches == 0))
    rows = rows[(nesting.parent[rows] >= 0) & (scene.range_launches[nesting.parent[rows]] == 0)]
    names, family = nesting.families
    _, group = factorize(nesting.parent[rows].astype(np.int64) * len(names) + family[rows])
    return named[scene.range_launches[named] == 0], rows[np.bincount(group)[group] >= MIN_PASSES]


def _fix(spans: dict[int, Intervals]) -> Fix:
    return Fix(
        cut_host(spans, 0.1),
        "The loop becomes ten times as fast.",
        cut_host(spans, 0.5),
        cut_host(spans, 0.0),
    )


def _without_cuda(scene: Scene) -> Diagnosis | None:
    """The loop that spends the most time in its own statements, rather than in functions that it calls."""
    run, ranges = scene.run, scene.run.trace.ranges
    if len(run.calls) or not len(ranges):
        return None
    inner = run.nesting.loops.copy()
    if run.iterations and run.iterations.marker.ranges is not None:
        inner[run.nesting.parent[run.iterations.marker.ranges].clip(min=0)] = False
    loop, own = outermost_loops(run, inner), own_time(scene.focus)
    totals = sum_by(pick(ranges.name, loop), own, len(scene.names) + 1)[:-1]
    if scene.share(total_ns := int(totals.max())) < MIN_SHARE:
        return None
    members = (pick(ranges.name, loop) == totals.argmax()) & (ranges.thread == main_thread(run))
    rows, called = (
        np.flatnonzero(members & (loop == np.arange(len(loop)))),
        ~members & pick(members, run.nesting.parent, False),
    )
    spans = Intervals.of(ranges.start[rows], ranges.end[rows]) - Intervals.of(
        ranges.start[called], ranges.end[called]
    )
    return Diagnosis(
        title=f"A CPU loop takes {scene.portion(total_ns)}",
        cost_ns=total_ns,
        evidence=[
            f"'{clipped(without_place(scene.names[totals.argmax()]))}' takes {scene.each(total_ns)}.",
            "No CUDA events were recorded, so some of that may be waiting for a GPU.",
        ],
        fix=_fix({int(ranges.thread[rows[0]]): spans}),
        ranges=rows,
    )


def check(scene: Scene) -> Diagnosis | None:
    ranges = scene.run.trace.ranges
    if not len(ranges):
        return None
    named, passes = _loops(scene)
    rows = either(named, passes)
    spans = scene.range_spans(rows)
    idle = scene.idle_in(spans)
    if scene.share(idle.total) < MIN_SHARE:
        return None
    name, count, total_ns = scene.longest(
        ranges.name[rows], idle.covered(ranges.start[rows], ranges.end[rows]), 1
    )[0]
    return Diagnosis(
        title=f"A CPU loop that launches nothing takes {scene.portion(idle.total)}",
        cost_ns=idle.total,
        evidence=[
            f"'{clipped(name)}' runs {scene.each_count(count, 'time')}, and keeps the GPU idle for "
            f"{scene.each(total_ns)}."
        ],
        fix=_fix(spans),
        ranges=rows,
        idle=idle,
    )


RULE = Rule(
    id="cpu-loop",
    summary="A long loop runs on the CPU and launches nothing.",
    why="One loop over pixels or elements that stayed on the CPU can take longer than all the kernels "
    "around it, "
    "and its data must cross to the host and back.",
    signs="A range named as a loop, or 20 or more passes of one range or Python function under one "
    "parent, launches "
    "no kernel and keeps the GPU idle for 5% of the time or more. Without CUDA events, it is "
    "the loop with the most time in its own statements.",
    estimate="The loop is replayed ten times as fast; cautiously twice, and hopefully at no cost.",
    fixes={
        "CUDA C++": "Make the loop a kernel, or use Thrust or CUB if it is a scan, a sort or a reduction.",
        "Python": "Replace the loop with operations on whole arrays, in NumPy or CuPy, or compile it with Numba.",
        "PyTorch": "Replace the loop with operations on whole tensors that stay on the GPU.",
        "CuPy": "Replace the loop with operations on whole arrays, or a cupy.ElementwiseKernel.",
    },
    check=check,
    without_timeline=_without_cuda,
)
