"""Data seems to be copied to the host and then back, where it could stay on the GPU.

## Why it matters

This is typical where one library hands its result to another through a host array, and where OpenMP or OpenACC
maps arrays around each kernel. The data crosses the bus twice, and the CPU waits.

## How it is found

The host waits for copies from the GPU of 4 KiB or more, and promptly sends copies of the same sizes back, with
no kernel between. Profilers do not record the addresses of such copies, so equal sizes are only a sign, and the
finding says "possibly".

## How the saving is estimated

All those copies are removed. Cautiously nothing is saved, since the data may differ. Where a single array
leaves one iteration and one enters the next, the sign is too weak for a figure, and only `whatif` gives one.

## What to do

- **CUDA C++:** Pass the device pointer on, or copy with cudaMemcpyDeviceToDevice. With OpenMP or OpenACC, put one
  data region around the loop.
- **TensorRT:** Bind the device pointer of your preprocessed input (array.data.ptr, tensor.data_ptr())
  directly.
- **PyTorch:** Avoid .cpu().numpy() between steps; torch.from_dlpack shares GPU memory with other libraries.
- **CuPy:** Avoid .get() between steps; hand over array.data.ptr, or use DLPack.
"""

import numpy as np

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.gpu.api_calls import ApiCalls
from gpuwhy.analysis.gpu.device_work import DeviceWork
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.replay.change import Change, Fix, remove, shorten
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.model import shares
from gpuwhy.model.arrays import (
    FOREVER,
    NEVER,
    Ints,
    distinct,
    group_order,
    max_by,
    median,
    pick,
    sum_by,
    union_of_rows,
)
from gpuwhy.model.grouping import Groups
from gpuwhy.model.meaning import SYNCS, CallKind
from gpuwhy.model.report import Limit, SavingKind
from gpuwhy.model.scale import Scale
from gpuwhy.model.trace import Content, Memory, Trace
from gpuwhy.model.units import US, size

MIN_BYTES = 4096
PROMPT_NS = 200 * US
PASS_NS_PER_BYTE = 1  # what one simple pass of the CPU over the data takes, at most


def _of_equal_size(trace: Trace, gpu: DeviceWork, copies: Ints) -> tuple[Ints, Ints]:
    """Copies out, each with a later copy in of its size between the same two kernels."""
    groups = Groups(np.searchsorted(gpu.kernels, copies), trace.work.size_bytes[copies])
    group, is_in = groups.of_row, gpu.to_device(copies)
    # Two inputs and one result of one size are a sum of vectors, not a trip.
    may_pair = (groups.sums(is_in) <= groups.sums(~is_in))[group]
    first_out = -max_by(group[~is_in], -copies[~is_in], len(groups))
    out, back = (np.flatnonzero(may_pair & each) for each in (~is_in, is_in & (copies > first_out[group])))
    # The first copy out goes with the first copy back, and so on.
    out, back = (each[group_order(group[each])] for each in (out, back))
    rank = np.arange(len(back)) - np.searchsorted(group[back], group[back])
    out = out[np.searchsorted(group[out], group[back]) + rank]
    order = np.argsort(out)
    return copies[out[order]], copies[back[order]]


def _arrived(trace: Trace, activity: Activity, down: Ints) -> Ints:
    """When the host could first know that each copy had ended."""
    calls, work, call = trace.calls, trace.work, activity.launcher[down]
    waits = np.sort(calls.end[activity.of_kind([*SYNCS, CallKind.COPY, CallKind.POLL])])
    blocks = (pick(activity.kind, call) == CallKind.COPY) | (work.memory[down] == Memory.PAGEABLE)
    blocks |= pick(calls.end, call, NEVER) >= work.end[down]
    return np.where(blocks, work.end[down], pick(waits, np.searchsorted(waits, work.end[down]), FOREVER))


def _at_the_edges(trace: Trace, gpu: DeviceWork, copies: Ints, paired: Ints) -> Ints:
    """The loop's first copies in and its last copies out have no partner, but would leave the loop too."""
    sizes = trace.work.size_bytes
    alike = copies[np.isin(sizes[copies], sizes[paired])]
    gap = np.searchsorted(gpu.kernels, alike)
    return alike[np.where(gpu.to_device(alike), gap == 0, gap == len(gpu.kernels))]


def _is_likely(activity: Activity, loop: Iterations | None, down: Ints, up: Ints, trip: Ints) -> bool:
    """One array that leaves an iteration, and one of its size that enters the next, may be a filter's images."""
    if loop is None or len(trip) > 1.5 * len(distinct(trip)):
        return True
    first, second = (pick(loop.of_call, activity.launcher[each]) for each in (down, up))
    return bool((first == second).mean() >= 0.5)


def check(
    trace: Trace, activity: Activity, loop: Iterations | None, scale: Scale, gpu: DeviceWork, api: ApiCalls
) -> Diagnosis | None:
    work, copies = trace.work, gpu.host_copies
    copies = copies[work.size_bytes[copies] >= MIN_BYTES]
    down, up = _of_equal_size(trace, gpu, copies)
    if not len(down):
        return None
    # After a longer pause, the copies in are more likely the next input.
    _, trip = np.unique(np.searchsorted(gpu.kernels, down), return_inverse=True)
    count = int(trip.max()) + 1
    pause_ns = -max_by(trip, -activity.issued[up], count) - max_by(trip, work.end[down], count)
    is_prompt = pause_ns <= PROMPT_NS + sum_by(trip, work.size_bytes[down], count) * PASS_NS_PER_BYTE
    is_pair = is_prompt[trip] & (_arrived(trace, activity, down) <= activity.issued[up])
    if not is_pair.any():
        return None
    down, up = down[is_pair], up[is_pair]
    both, is_likely = union_of_rows(down, np.sort(up)), _is_likely(activity, loop, down, up, trip[is_pair])
    if api.recur(api.launchers(down), shares.MOST):
        both = union_of_rows(both, _at_the_edges(trace, gpu, copies, down))
    cost_ns = int(work.duration[both].sum())
    return Diagnosis(
        title="Data possibly goes to the host and straight back",
        cost_ns=cost_ns,
        evidence=[
            f"{scale.each_count(len(down), 'copy', 'copies')} to the host, of typically "
            f"{size(median(work.size_bytes[down]))}, then the same sizes back, with no kernel between.",
            "The capture holds no addresses, so check in the code that it is the same data.",
        ],
        because=f"data possibly goes to the host and straight back, which takes {scale.each(cost_ns)}",
        fix=Fix(
            remove(api.launchers(both)) + shorten(both, 0.0),
            "It is the same data, and stays on the GPU.",
            Change(),
            kind=SavingKind.ESTIMATE if is_likely else None,
        ),
        work=both,
    )


RULE = Rule("round-trip", Limit.TRANSFER, {Content.GPU_WORK: check})
