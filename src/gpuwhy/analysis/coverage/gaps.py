"""What a capture lacks or gets wrong, and how to record the rest."""

from collections.abc import Iterator

import numpy as np

from gpuwhy.analysis.gpu.blockers import ROUNDING_NS
from gpuwhy.analysis.layer_names import waits_for_dla
from gpuwhy.analysis.operators.dla import SHOWS_DLA, possible_dla_ns
from gpuwhy.analysis.operators.networks import networks
from gpuwhy.analysis.run import Run
from gpuwhy.analysis.summary.totals import iteration_count
from gpuwhy.model.meaning import SUBMITS
from gpuwhy.model.trace import Content, Notice
from gpuwhy.model.units import clipped, counted, duration, listed, percent

HOW_TO_RECORD = (
    "Record with `nsys profile -t cuda,nvtx,osrt` (with sudo on a Jetson, and without a --delay "
    "that outlasts "
    "the program), or give torch.profiler ProfilerActivity.CUDA."
)


def _missing(run: Run) -> Iterator[Notice]:
    activity, trace = run.activity, run.trace
    if not trace.holds(Content.TIMELINE) and (
        trace.totals or trace.engine or trace.kernel_counters or trace.board
    ):
        if trace.totals and not trace.collected_metrics:
            text = (
                "This is a summary. Idle time, what each wait was for, and what a fix would "
                "save need a full capture: `gpuwhy run`, or the profiler's own file."
            )
            yield Notice(
                "summary-only",
                text + " --iterations N gives the calls in each." * (iteration_count(run)[0] is None),
            )
    elif trace.kernel_counters:
        return
    elif not len(run.calls) and not len(run.work):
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


def _of_networks(run: Run) -> Iterator[Notice]:
    found = networks(run.everything)
    engines = [each for each in found.networks if each.source in ("TensorRT", "trtexec")]
    layers = [each for each in found.layers if each.network in {engine.name for engine in engines}]
    rebuild = "rebuild the engine with `trtexec --profilingVerbosity=detailed`"
    if engines and not layers:
        how = (
            "Run trtexec with --dumpProfile --separateProfileRun"
            if run.trace.engine
            else f"Run it without a CUDA graph, or {rebuild}"
        )
        yield Notice("no-layers", f"The engine's layers were not recorded. {how}.")
    elif layers and not any(each.type not in (None, "Reformat") for each in layers):
        yield Notice(
            "no-layer-detail",
            f"For each layer's type and precision, {rebuild}, and add the file of its --exportLayerInfo.",
        )
    if any(waits_for_dla(each.name) for each in layers):
        yield Notice(
            "dla-time",
            "A DLA works by itself, so most of its time shows in the 'from nvm' layer that waits for its output.",
        )
    if engines and run.trace.engine and run.trace.engine.timing and not run.trace.engine.timing.is_steady:
        yield Notice(
            "with-warmup", "Older versions of trtexec export their warm-up runs too. Its log leaves them out."
        )
    if gap_ns := possible_dla_ns(run):
        yield Notice(
            "possibly-dla",
            f"The GPU is idle for {duration(gap_ns)} inside TensorRT's runs, with its next work already launched. "
            f"That is possibly DLA work. {SHOWS_DLA}",
        )


def notices(run: Run) -> list[Notice]:
    found = [*run.trace.notices, *_missing(run), *_of_networks(run)]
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
    if wanted is not None and run.trace.holds(Content.TIMELINE) and (loop is None or len(loop) != wanted):
        instead = f"the {len(loop):,} that were found are used" if loop else "none were found"
        found.append(Notice("iterations-differ", f"Nothing repeats {wanted:,} times; {instead}."))
    return found
