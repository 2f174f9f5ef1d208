"""Each planted fault, named for its finding, and its decoy: a real change that should gain next to nothing."""

from dataclasses import dataclass
from typing import Any

# Each variant of a program, as a user would put it to `whatif`.
DECOYS: dict[str, dict[str, Any]] = {
    "faster-kernel": {"speedup": {"kernel:work": 2}},
    "faster-host": {"speedup": {"prepare": 2}},
    "no-sync": {"remove": "cudaStreamSynchronize"},
}


@dataclass(frozen=True)
class Case:
    program: str
    finding: str
    decoy: str = "faster-host"
    backends: tuple[str, ...] = ("nsys", "nvprof")

    @property
    def name(self) -> str:
        return f"{self.program.split('.')[0]}-{self.finding}"


_IN_CUDA = (
    "gpu-bound sync-per-launch implicit-sync polling gpu-gap slowdown alloc-in-loop pageable-copy copy-bound "
    "small-copies no-overlap repeated-copy round-trip few-threads low-concurrency page-faults"
)
_IN_PYTORCH = "input-bound full-precision slow-matmul unfused-attention unfused-elementwise growing-input"
CASES = [
    Case("detector.cu", "serial-pipeline", "no-sync"),
    Case("cupy_faults.py", "cpu-loop", backends=("nsys", "nvprof", "host")),
    Case("faults.cu", "launch-bound", "faster-kernel"),
    *(Case("torch_faults.py", each, backends=("nsys", "torch")) for each in _IN_PYTORCH.split()),
    *(Case("faults.cu", each) for each in _IN_CUDA.split()),
    Case("cupy_faults.py", "unfused-elementwise"),
    Case("faults.cu", "memory-bound", backends=("ncu",)),
]
