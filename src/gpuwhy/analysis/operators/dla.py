"""Without accelerator tracing, a DLA's work looks like an idle GPU."""

import re

from gpuwhy.analysis.operators.networks import networks
from gpuwhy.analysis.run import Run
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.units import US

MIN_GAP_NS = 500 * US
MIN_SHARE = 0.1
SHOWS_DLA = (
    "`gpuwhy run --sudo` would show it, as would nsys with `-t cuda,nvtx,cudla,tegra-accelerators "
    "--accelerator-trace=tegra-accelerators`, or on JetPack 4 `-t cuda,nvtx,nvmedia --accelerator-trace=nvmedia`."
)


def possible_dla_ns(run: Run) -> int:
    """Idle time inside TensorRT's runs that the CPU did not cause, on a board with a DLA."""
    if (
        run.device is None
        or len(run.trace.tasks)
        or not re.search("Xavier|Orin(?! Nano)", run.trace.devices[run.device].name)
    ):
        return 0
    found, labels = networks(run.everything), run.partition(run.device).labels
    # Before TensorRT 7 there are no ranges, and its kernels stand for its runs.
    inferring = found.inferring
    if not len(inferring) and any(re.search("^trt_|nvinfer|cuInt8::", name[:100]) for name in run.names):
        inferring = run.activity.spans_of(run.activity.is_kernel).hull
    idle = Intervals.union(labels[label] for label in ("queued", "sync", "unknown")) & inferring
    gap_ns = idle.where(idle.lengths >= MIN_GAP_NS).total
    return gap_ns if gap_ns >= MIN_SHARE * inferring.total else 0
