"""Each planted fault, what a report should say of it, and how it is recorded."""

import re
from dataclasses import dataclass
from enum import StrEnum
from itertools import zip_longest
from pathlib import Path
from typing import Any

PROGRAMS = Path(__file__).parent / "programs"
# A decoy is a real change that should gain next to nothing. Here each is as a user would put it to `whatif`.
DECOYS: dict[str, dict[str, Any]] = {
    "faster-kernel": {"speedup": {"kernel:work": 2}},
    "faster-host": {"speedup": {"prepare": 2}},
    "no-sync": {"remove": "cudaStreamSynchronize"},
}
NCU_REPORT = "ncu-rep"  # Nsight Compute by itself, which can keep each instruction's line and the source


class Kind(StrEnum):
    LOOP = "loop"
    ONCE = "once"
    KERNEL = "kernel"


@dataclass(frozen=True)
class Case:
    name: str
    kind: Kind
    program: str
    fault: str  # the program's first argument
    expected: str  # the id of a finding or a notice, or a kernel's cause
    backends: tuple[str, ...]  # the first that is here records it
    decoy: str | None = None
    planted_flags: tuple[str, ...] = ()  # for nvcc, where the fault is in the build

    @property
    def variants(self) -> list[str]:
        return ["planted", "fix", *([self.decoy] if self.decoy else [])]

    def true_lines(self) -> list[int]:
        lines = (PROGRAMS / self.program).read_text().splitlines()
        marks = (re.search(r"// cause: (.*)", each) for each in lines)
        return [number for number, mark in enumerate(marks, 1) if mark and self.fault in mark[1].split()]


_TIMELINE, _TORCH = ("nsys", "nvprof"), ("torch",)
_PROGRAMS = {"cuda": "faults.cu", "torch": "torch_faults.py", "cupy": "cupy_faults.py"}


def _loop(family: str, fault: str, backends: tuple[str, ...], decoy: str = "faster-host") -> Case:
    return Case(f"{family}-{fault}", Kind.LOOP, _PROGRAMS[family], fault, fault, backends, decoy)


def _once(program: str, fault: str, expected: str, backends: tuple[str, ...], *flags: str) -> Case:
    return Case(f"once-{fault}", Kind.ONCE, program, fault, expected, backends, None, flags)


def _kernel(cause: str, *flags: str) -> Case:
    return Case(f"kernel-{cause}", Kind.KERNEL, "kernels.cu", cause, cause, (NCU_REPORT,), None, flags)


_IN_CUDA = (
    "gpu-bound sync-per-launch implicit-sync pageable-copy alloc-in-loop gpu-gap copy-bound no-overlap polling "
    "slowdown small-copies repeated-copy round-trip few-threads low-concurrency page-faults"
)
_IN_PYTORCH = "full-precision input-bound unfused-attention unfused-elementwise slow-matmul growing-input"
_CAUSES = (
    "uncoalesced bank-conflicts atomics divergence barriers spills fp64 small-grid small-blocks occupancy latency "
    "no-tensor-cores device-memory on-chip-memory compute near-peak"
)
_FAMILIES = [
    [
        Case(
            "detector", Kind.LOOP, "detector.cu", "serial-pipeline", "serial-pipeline", _TIMELINE, "no-sync"
        ),
        _loop("cuda", "launch-bound", _TIMELINE, "faster-kernel"),
        *(_loop("cuda", each, _TIMELINE) for each in _IN_CUDA.split()),
    ],
    [*map(_kernel, _CAUSES.split()), _kernel("debug-build", "-G")],
    [_loop("torch", each, _TORCH) for each in _IN_PYTORCH.split()],
    [
        _once("first_use.cu", "context", "startup", _TIMELINE),
        _once("first_use.cu", "lazy-loading", "startup", _TIMELINE),
        _once("first_use.cu", "ptx-compilation", "compilation", _TIMELINE, "-code=compute_{capability}"),
        _once("torch_faults.py", "autotuning", "startup", _TORCH),
        _once("first_use.cu", "graph-capture", "startup", _TIMELINE),
        _once("cupy_faults.py", "cupy-compilation", "compilation", _TIMELINE),
        _once("torch_faults.py", "torch-compilation", "compilation", _TORCH),
    ],
    [
        _loop("cupy", "cpu-loop", (*_TIMELINE, "host")),
        _loop("cuda", "memory-bound", ("ncu",)),
        Case(
            "nsys-torch",
            Kind.LOOP,
            "torch_faults.py",
            "full-precision",
            "full-precision",
            ("nsys",),
            "faster-host",
        ),
        _loop("cupy", "unfused-elementwise", _TIMELINE),
    ],
]
# The families take turns, each with its most common faults first, so that a run cut short has some of each.
CASES = [case for turn in zip_longest(*_FAMILIES) for case in turn if case]
