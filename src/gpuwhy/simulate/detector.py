"""The demo: an object detector on a Jetson that runs TensorRT on one video frame at a time."""

import random

from gpuwhy.model.units import MS, US
from gpuwhy.simulate.program import Machine, Program

FRAMES = 23
STREAM = 13
BUFFERS = 5
INPUT_BYTES = 3 * 608 * 608 * 4
OUTPUT_BYTES = 22743 * 85 * 4
LAYERS = [("conv_fp16_128x128", 420 * US), ("mish_activation", 95 * US), ("conv_fp16_256x64", 235 * US)] * 36


def _start_up(program: Program) -> None:
    with program.range("deserializeCudaEngine", "TensorRT"):
        program.free(ns=1600 * MS)  # cudaFree(0), the usual way for a library to create the context
        for _ in range(62):
            program.call("cudaMalloc", 90 * US)
            program.copy("HtoD", 2_000_000, STREAM)
        program.sync(STREAM)
    with program.range("createExecutionContext", "TensorRT"):
        for stream in range(16):
            program.call("cudaStreamCreateWithFlags", 15 * US if stream else 1970 * MS)
        for _ in range(2):
            program.copy("HtoD", 4096, STREAM)
            program.sync(STREAM)


def _frame(program: Program, jitter: random.Random, synchronize: bool) -> None:
    def about(ns: int) -> int:
        return round(ns * jitter.uniform(0.97, 1.03))

    with program.range("frame"):
        for _ in range(BUFFERS):
            program.call("cudaMalloc", about(160 * US))
            program.call("cudaMallocHost", about(480 * US))
        with program.range("preprocess"):
            program.cpu(about(9 * MS))
        program.copy("HtoD", INPUT_BYTES, STREAM)
        with program.range("ExecutionContext::enqueue", "TensorRT"):
            for name, ns in LAYERS:
                program.launch(name, about(ns), STREAM, call_ns=about(28 * US))
        program.copy("DtoH", OUTPUT_BYTES, STREAM)
        if synchronize:
            program.sync(STREAM)
        for _ in range(BUFFERS):
            program.free("cudaFreeHost", about(210 * US))
            program.free("cudaFree", about(120 * US))
        with program.range("postprocess"):
            program.cpu(about(6 * MS))


def detector(synchronize: bool = True) -> Machine:
    """The run, with or without a cudaStreamSynchronize after each frame."""
    program = Program(Machine("Simulated Jetson AGX Xavier", integrated=True))
    jitter = random.Random(1)
    _start_up(program)
    for _ in range(FRAMES):
        _frame(program, jitter, synchronize)
    with program.range("ICudaEngine::destroy", "TensorRT"):
        for name, count in (("cudaFree", 308), ("cudaFreeHost", 232)):
            for _ in range(count):
                program.free(name, 40 * US)
    return program.machine
