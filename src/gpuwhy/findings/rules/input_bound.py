import re

import numpy as np

from gpuwhy.analysis.replay.change import Change, Fix, cut_host
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import BY_USER, Scene
from gpuwhy.model.arrays import either, groups
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.trace import RangeKind
from gpuwhy.model.units import clipped

MIN_SHARE = 0.03

_LOADING = re.compile(
    r"(?i)data[ _]?load|(?<![a-z])(load|read|fetch|get|next|decode|grab|capture)(ing)?[ _]?(data|batch|"
    r"input|image|frame|video|sample)|(?<![a-z])(imread|data[ _]?fetch)"
)
_PREPARING = re.compile(r"(?i)pre[ _-]?proc|augment")
_READING_CALLS = re.compile(r"p?(read|poll|select)|epoll_|recv|fread|fgets")


def _blocked_on_input(scene: Scene) -> dict[int, Intervals]:
    """Time in system calls that wait for data, in a loop that then copies something to the device."""
    os_calls, copies = scene.run.trace.os_calls, scene.host_copies
    if not scene.recurs(scene.launchers(copies[scene.to_device(copies)])):
        return {}
    reading = [
        at for at in np.flatnonzero(np.bincount(os_calls.name)) if _READING_CALLS.match(scene.names[at])
    ]
    rows = np.flatnonzero(np.isin(os_calls.name, reading))
    spans = {
        t: Intervals.of(os_calls.start[rows[at]], os_calls.end[rows[at]])
        for t, at in groups(os_calls.thread[rows])
    }
    return {thread: each & scene.span for thread, each in spans.items() if thread in scene.host_idle}


def check(scene: Scene) -> Diagnosis | None:
    loading = scene.ranges_named(_LOADING, BY_USER)
    if not len(loading):
        loading = scene.ranges_named(re.compile(r"utils/data/dataloader\.py.*__next__"), [RangeKind.PYTHON])
    ranges = either(loading, scene.ranges_named(_PREPARING, BY_USER))
    spans, where = scene.range_spans(ranges), ""
    if len(ranges):
        table = scene.run.trace.ranges
        name, _, total_ns = scene.longest(table.name[ranges], table.duration[ranges], 1)[0]
        where = f"'{clipped(name)}' takes {scene.each(total_ns)}."
    if scene.share(scene.idle_in(spans).total) < MIN_SHARE:
        spans, ranges = _blocked_on_input(scene), ranges[:0]
        where = "The thread is blocked in system calls that wait for data, and then copies to the GPU."
    idle = scene.idle_in(spans)
    if not idle.total:
        return None
    evidence = [where]
    # One loader in the background still needs its full time for each batch.
    loader_ns = max(each.total for each in spans.values()) // max(scene.iterations, 1)
    cautious = cut_host(spans, 0.0) + Change(least_pace_ns=loader_ns)
    if len(scene.ranges_named(re.compile("_MultiProcessingDataLoaderIter"), BY_USER)) or not len(ranges):
        evidence.append("The data already comes from elsewhere, but not fast enough.")
        cautious = cut_host(spans, 0.5)
    from_source = len(loading) > 0 or not len(ranges)
    return Diagnosis(
        title=f"The GPU waits for input for {scene.portion(idle.total)}",
        cost_ns=idle.total,
        evidence=evidence,
        fix=Fix(
            cut_host(spans, 0.0),
            "Enough workers prepare input in the background that it is always ready.",
            cautious,
        ),
        ranges=ranges,
        idle=idle,
        absorbs=("serial-pipeline", "slowdown", "repeated-copy") if from_source else (),
        fires=scene.share(idle.total) >= MIN_SHARE,
    )


RULE = Rule(
    id="input-bound",
    summary="Loading or preparing data starves the GPU.",
    why="While the thread that launches work reads, decodes or transforms the next input, the GPU has "
    "nothing to "
    "do. Faster kernels change nothing until that is mended.",
    signs="The GPU is idle for 3% of the time or more while the launching thread is in a range named for "
    "loading or "
    "preprocessing, in PyTorch's DataLoader, or blocked in read or poll in a loop that copies to the device.",
    estimate="That host time is removed. Cautiously, a single background loader sets the pace, or "
    "loaders that are "
    "already in the background get twice as fast. Workers that compete for the CPU are not modelled.",
    fixes={
        "CUDA C++": "Read and prepare the next input on other threads while the GPU works on this one.",
        "TensorRT": (
            "Decode and preprocess the next frame on another thread, or on the GPU (NPP, VPI or CV-CUDA)."
        ),
        "PyTorch": "Raise the DataLoader's num_workers, set persistent_workers=True and "
        "pin_memory=True, and move "
        "heavy transforms to the GPU or do them once, offline.",
        "CuPy": "Load the next input on another thread, and do the preprocessing in CuPy instead of NumPy.",
    },
    check=check,
)
