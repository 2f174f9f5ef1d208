"""Data crosses between the host and the GPU in many small pieces.

## Why it matters

Each copy has a fixed cost of microseconds on both sides, which for a few kilobytes is nearly all of it.

## How it is found

Five or more copies in an iteration, or fifty in a run, are under 64 KiB and follow another in the same
direction with no kernel between.

## How the saving is estimated

All but the first of each such group are removed; cautiously, their calls take half as long.

## What to do

- **CUDA C++:** Pack the pieces into one buffer and copy that, or pass small values as kernel arguments.
- **PyTorch:** Stack the tensors before .to(device), and create constants on the GPU with device=.
- **CuPy:** Concatenate the arrays before cupy.asarray.
"""

import numpy as np

from gpuwhy.analysis.gpu.api_calls import ApiCalls
from gpuwhy.analysis.gpu.device_work import DeviceWork
from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.analysis.replay.change import Fix, cheaper, remove, shorten
from gpuwhy.findings import phrases
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.model.arrays import median
from gpuwhy.model.report import Limit
from gpuwhy.model.scale import Scale
from gpuwhy.model.trace import Content, Trace
from gpuwhy.model.units import duration, size

SMALL_BYTES = 64 * 1024
MIN_IN_ITERATION = 5
MIN_IN_RUN = 50


def check(trace: Trace, waits: Waits, scale: Scale, gpu: DeviceWork, api: ApiCalls) -> Diagnosis | None:
    work, copies = trace.work, gpu.host_copies
    small = copies[(work.size_bytes[copies] >= 0) & (work.size_bytes[copies] < SMALL_BYTES)]
    # Copies can be joined if they go the same way with no kernel between them.
    batch = np.searchsorted(gpu.kernels, small) * 2 + gpu.to_device(small)
    extra = np.delete(small, np.unique(batch, return_index=True)[1])
    if len(extra) < (MIN_IN_ITERATION * scale.iterations or MIN_IN_RUN):
        return None
    calls = api.launchers(extra)
    return Diagnosis(
        title=f"Data crosses in many small copies: {scale.each_count(len(small), 'copy', 'copies')}",
        cost_ns=int(waits.own_ns[calls].sum() + work.duration[extra].sum()),
        evidence=[
            f"The median copy is {size(median(work.size_bytes[small]))} and takes the GPU "
            f"{duration(median(work.duration[small]))}.",
            *phrases.call_lines(trace, scale, calls),
        ],
        fix=Fix(
            remove(calls) + shorten(extra, 0.0),
            "Small copies with no kernel between them become one.",
            cheaper(calls, 0.5),
        ),
        calls=calls,
    )


RULE = Rule("small-copies", Limit.TRANSFER, {Content.GPU_WORK: check})
