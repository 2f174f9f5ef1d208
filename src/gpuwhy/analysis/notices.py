"""What a capture lacks or gets wrong, and how to record the rest."""

from collections.abc import Iterator

import numpy as np

from gpuwhy.analysis.blockers import ROUNDING_NS
from gpuwhy.analysis.run import Run
from gpuwhy.model.cuda import SUBMITS
from gpuwhy.model.trace import Notice
from gpuwhy.model.units import clipped, counted, duration, listed, percent

HOW_TO_RECORD = (
    "Record with `nsys profile -t cuda,nvtx,osrt` (with sudo on a Jetson, and without a --delay "
    "that outlasts "
    "the program), or give torch.profiler ProfilerActivity.CUDA."
)


def _missing(run: Run) -> Iterator[Notice]:
    activity = run.activity
    if not len(run.calls) and not len(run.work):
        how = "If the program uses a GPU, `gpuwhy doctor` says why." if run.trace.recording else HOW_TO_RECORD
        yield Notice("no-cuda", f"There are no CUDA events. {how}")
    elif not len(run.work) and activity.of_kind(SUBMITS).any():
        yield Notice(
            "no-gpu-work",
            "The program launched work, but none of it was recorded. That happens when the profiler "
            "is older than "
            "the driver, runs under WSL, or loses its buffers at exit. Update it, synchronize before "
            "the program "
            "ends, and record again.",
        )
    elif not len(run.calls):
        yield Notice(
            "no-calls",
            "There are no CUDA calls, so idle time has no known cause. Record with API tracing on.",
        )
    elif unlinked := int(((activity.launcher < 0) & ~activity.is_migration).sum()):
        share = percent(unlinked, int((~activity.is_migration).sum()))
        text = (
            f"The call is missing for {counted(unlinked, 'GPU event')} ({share}), as when a capture "
            "begins mid-run."
        )
        yield Notice("unlinked-work", text)


def notices(run: Run) -> list[Notice]:
    found = [*run.trace.notices, *_missing(run)]
    ranges, early = run.trace.ranges, run.activity.early_by
    if run.trace.simulated:
        found.insert(0, Notice("simulated", "This capture is simulated. No GPU ran it."))
    if unclosed := int(ranges.unclosed.sum()):
        names = [repr(clipped(run.names[name], 30)) for name in np.unique(ranges.name[ranges.unclosed])[:3]]
        text = (
            f"{counted(unclosed, 'range')} never closed ({listed(names)}), and counted until the last "
            "NVTX event."
        )
        found.append(Notice("unclosed-ranges", text))
    if early.max(initial=0) > ROUNDING_NS:
        text = (
            f"The CPU and GPU clocks disagree: {counted(len(early), 'GPU event')} start before their calls, "
        )
        found.append(Notice("clock-skew", text + f"by up to {duration(int(early.max()))}."))
    wanted, loop = run.expected_iterations, run.iterations
    if wanted is not None and (loop is None or len(loop) != wanted):
        instead = f"the {len(loop):,} that were found are used" if loop else "none were found"
        found.append(Notice("iterations-differ", f"Nothing repeats {wanted:,} times; {instead}."))
    return found
