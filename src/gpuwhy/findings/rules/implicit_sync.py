"""A call that is not a synchronize waits for the GPU: an implicit synchronization.

## Why it matters

cudaFree and cudaFreeHost wait for the whole device, and cudaMemcpy for its stream. They look slow in a table,
but the time is the GPU's work. The harm is that the CPU cannot queue what comes next.

## How it is found

Frees, allocations, copies, or syncs inside PyTorch operators spend 2% of the time waiting for earlier work.

## How the saving is estimated

Those waits are removed. Cautiously nothing is saved, since the CPU may need the result there.

## What to do

- **CUDA C++:** Free after the loop or with cudaFreeAsync, and copy with cudaMemcpyAsync and pinned memory.
- **TensorRT:** Keep the buffers for the life of the execution context; a buffer's destructor waits for the
  GPU.
- **PyTorch:** Avoid .item(), .cpu(), print and `if tensor:` in the loop: keep totals on the GPU and read them
  every few steps. torch.cuda.set_sync_debug_mode(1) shows each place.
- **CuPy:** Avoid .get(), float() and `if array:` in the loop, and leave the memory pool on.
"""

import numpy as np

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.gpu.api_calls import ApiCalls
from gpuwhy.analysis.gpu.blockers import Blockers
from gpuwhy.analysis.gpu.waits import Waits
from gpuwhy.analysis.replay.change import Change, Fix, unblock
from gpuwhy.analysis.summary.tables import longest
from gpuwhy.analysis.threads.nesting import Nesting
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.model.arrays import pick, union_of_rows
from gpuwhy.model.meaning import ALLOCS, COPIES, FREES, SYNCS
from gpuwhy.model.report import Limit
from gpuwhy.model.scale import Scale
from gpuwhy.model.trace import Content, RangeKind, Trace
from gpuwhy.model.units import clipped

MIN_SHARE = 0.02


def check(
    trace: Trace,
    activity: Activity,
    nesting: Nesting,
    blockers: Blockers,
    waits: Waits,
    scale: Scale,
    api: ApiCalls,
) -> Diagnosis | None:
    calls = trace.calls
    # PyTorch synchronizes inside operators such as item and nonzero, where its user sees no sync.
    syncs = api.of_kind(SYNCS)
    in_operator = pick(trace.ranges.kind, nesting.around_call[syncs]) == RangeKind.OPERATOR
    hidden = union_of_rows(api.of_kind([*FREES, *ALLOCS, *COPIES]), syncs[in_operator])
    hidden = hidden[(blockers.of_call[hidden] >= 0) & ~blockers.queue_full[hidden]]
    for_others_ns = np.maximum(waits.waited_ns[hidden] - activity.launched_ns[hidden], 0)
    if not (cost_ns := int(for_others_ns.sum())):
        return None
    top = longest(trace, calls.name[hidden], for_others_ns)
    waiting = hidden[for_others_ns > 0]
    evidence = [
        f"{name} waits {scale.each(ns)} for work launched before it."
        for name, _, ns in top
        if 10 * ns >= cost_ns
    ]
    operators = nesting.library_around_call[waiting]
    if (known := operators >= 0).any():
        name = longest(trace, trace.ranges.name[operators[known]], waits.waited_ns[waiting[known]], 1)[0][0]
        evidence.append(f"The longest waits are inside {clipped(name)}.")
    return Diagnosis(
        title=f"{top[0][0]} synchronizes implicitly",
        because=f"an implicit synchronization in {top[0][0]} stops the CPU from queueing work ahead",
        name=top[0][0],
        cost_ns=cost_ns,
        evidence=evidence,
        fix=Fix(
            unblock(hidden),
            "Those calls stop waiting, and the CPU needs nothing from the GPU at that point.",
            Change(),
        ),
        calls=waiting,
        fires=scale.share(cost_ns) >= MIN_SHARE,
    )


RULE = Rule("implicit-sync", Limit.HOST, {Content.GPU_WORK: check})
