"""The names by which a compiler shows in a capture, when a program compiles its GPU code as it runs."""

import re

_PROCESSES = re.compile(r"nvcc|cicc|ptxas|fatbinary|nvlink|cudafe\+\+|cc1(plus)?|hipcc|clang(\+\+)?(-\d+)?")
_RANGES = re.compile(
    r".* \(dynamo_timed\)$"  # torch.compile, from PyTorch 2.1
    r"|Xla(Compile|Autotun)|nvrtcCompile"
    # Python frames, as PyTorch's profiler names them
    r"|(.*/)?(torch/_dynamo/convert_frame\.py\(\d+\): _compile|triton/compiler/compiler\.py\(\d+\): compile"
    r"|triton/runtime/autotuner\.py\(\d+\): _bench|numba/.*dispatcher\.py\(\d+\): compile"
    r"|cupy/cuda/compiler\.py\(\d+\): _?compile\w*)$"
)


def is_process(name: str) -> bool:
    return _PROCESSES.fullmatch(name.rsplit("/", 1)[-1]) is not None


def is_range(name: str) -> bool:
    return _RANGES.match(name[:300]) is not None
