"""Data is copied to the host and then back, where a copy within the GPU would do.

## Why it matters

This is typical where one library hands its result to another through a host array. It crosses the bus twice,
and makes the CPU wait.

## How it is found

A copy to the host of 4 KiB or more is promptly followed by one of the same size to the device, with no kernel
between.

## How the saving is estimated

Both are replaced by one copy at a tenth of the time. Cautiously nothing is saved, since the data may differ.

## What to do

- **CUDA C++:** Pass the device pointer on, or copy with cudaMemcpyDeviceToDevice.
- **TensorRT:** Bind the device pointer of your preprocessed input (array.data.ptr, tensor.data_ptr())
  directly.
- **PyTorch:** Avoid .cpu().numpy() between steps; torch.from_dlpack shares GPU memory with other libraries.
- **CuPy:** Avoid .get() between steps; hand over array.data.ptr, or use DLPack.
"""

import numpy as np

from gpuwhy.analysis.gpu.activity import Activity
from gpuwhy.analysis.gpu.api_calls import ApiCalls
from gpuwhy.analysis.gpu.device_work import DeviceWork
from gpuwhy.analysis.replay.change import Change, Fix, remove, shorten
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.model.arrays import median, union_of_rows
from gpuwhy.model.report import Limit
from gpuwhy.model.scale import Scale
from gpuwhy.model.trace import Content, Trace
from gpuwhy.model.units import US, size

MIN_BYTES = 4096
DEVICE_COPY_FACTOR = 0.1  # device memory is ten times as fast as PCIe, or more
PASS_NS_PER_BYTE = 1  # what one simple pass of the CPU over the data takes, at most


def check(trace: Trace, activity: Activity, scale: Scale, gpu: DeviceWork, api: ApiCalls) -> Diagnosis | None:
    work, copies = trace.work, gpu.host_copies
    down, up, to_device = copies[:-1], copies[1:], gpu.to_device(copies)
    size_bytes = work.size_bytes[down]
    pair = ~to_device[:-1] & to_device[1:] & (size_bytes == work.size_bytes[up]) & (size_bytes >= MIN_BYTES)
    pair &= np.searchsorted(gpu.kernels, down) == np.searchsorted(gpu.kernels, up)
    # After a longer pause, the second copy is more likely the next input.
    pair &= activity.issued[up] - work.end[down] <= 200 * US + size_bytes * PASS_NS_PER_BYTE
    if not pair.any():
        return None
    down, up = down[pair], up[pair]
    both = union_of_rows(down, up)
    calls = api.launchers(both)
    return Diagnosis(
        title="Data goes to the host and straight back",
        cost_ns=int(work.duration[both].sum()),
        evidence=[
            f"{scale.each_count(len(down), 'copy', 'copies')} to the host, of typically "
            f"{size(median(work.size_bytes[down]))}, "
            "followed by one of the same size to the GPU with no kernel between."
        ],
        fix=Fix(
            remove(calls) + shorten(down, 0.0) + shorten(up, DEVICE_COPY_FACTOR),
            "It is the same data, and one copy within the GPU replaces both.",
            Change(),
        ),
        work=both,
        absorbs=("no-overlap", "pageable-copy", "repeated-copy"),
    )


RULE = Rule("round-trip", Limit.TRANSFER, {Content.GPU_WORK: check})
