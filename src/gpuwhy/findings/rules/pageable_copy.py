import numpy as np

from gpuwhy.analysis.replay.change import Fix, cheaper, shorten, unblock
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.meaning import CallKind
from gpuwhy.model.trace import Memory
from gpuwhy.model.units import share, size

MIN_BYTES = 64 * 1024  # a smaller copy is all latency, pinned or not
PCIE_BYTES_PER_NS = 12  # what PCIe 3.0 x16 delivers; used when the capture has no pinned copy to measure


def check(scene: Scene) -> Diagnosis | None:
    work = scene.work
    large = scene.host_copies[work.size_bytes[scene.host_copies] >= MIN_BYTES]
    copies, pinned = large[work.memory[large] == Memory.PAGEABLE], large[work.memory[large] == Memory.PINNED]
    if not len(copies):
        return None
    total_bytes, total_ns = int(work.size_bytes[copies].sum()), int(work.duration[copies].sum())
    rate = share(int(work.size_bytes[pinned].sum()), int(work.duration[pinned].sum())) or PCIE_BYTES_PER_NS
    calls = scene.launchers(copies)
    calls = calls[~scene.waits.is_startup[calls]]
    staged = cheaper(calls, np.minimum(scene.usual_call_ns / np.maximum(scene.calls.duration[calls], 1), 1.0))
    faster = shorten(
        copies, np.minimum(work.size_bytes[copies] / rate / np.maximum(work.duration[copies], 1), 1.0)
    )
    asynchronous = calls[scene.activity.kind[calls] == CallKind.COPY_ASYNC]
    return Diagnosis(
        title="Copies use pageable memory",
        cost_ns=total_ns + int(scene.waits.own_ns[calls].sum()),
        evidence=[
            f"{scene.each_count(len(copies), 'copy', 'copies')}, {size(total_bytes)} in all at "
            f"{size(share(total_bytes, total_ns) * 1e9)}/s.",
            *scene.call_lines(calls),
        ],
        fix=Fix(
            staged + faster + unblock(asynchronous),
            f"The data is already in pinned memory, which copies at {size(rate * 1e9)}/s or more.",
            staged,
        ),
        work=copies,
    )


RULE = Rule(
    id="pageable-copy",
    summary="Copies go to or from ordinary, pageable host memory.",
    why="The driver must first copy the data to a pinned buffer of its own. That is slower, and makes even "
    "cudaMemcpyAsync block the CPU.",
    signs="Copies of 64 KiB or more have pageable memory on their host side.",
    estimate="The staging goes, and the copies run as fast as the capture's pinned copies, or else "
    "at 12 GB/s. "
    "Cautiously, only the staging goes. The cost of pinning is left out.",
    fixes={
        "CUDA C++": "Allocate the host buffers once with cudaMallocHost, or pin them with cudaHostRegister.",
        "PyTorch": "Set pin_memory=True on the DataLoader, and copy with .to(device, non_blocking=True).",
        "CuPy": "Make the host arrays with cupyx.empty_pinned.",
        "Jetson": (
            "A Jetson's CPU and GPU share their memory, so mapped memory (cudaHostAllocMapped) needs no "
            "copy at all."
        ),
    },
    check=check,
)
