"""What the names of layers and kernels tell."""

import re

ENQUEUE = re.compile(r"ExecutionContext::(enqueue|execute)\w*")
_REFORMAT = re.compile(r"Reformatting CopyNode|(input|output) reformatter \d+$| (to|from) nvm$")
_HANDOVER = re.compile(r" (to|from) nvm$| finish$")
# By the kernel families of cuDNN, cuBLAS, CUTLASS and TensorRT. The first that matches decides.
_PRECISIONS = [
    (re.compile(pattern), name)
    for pattern, name in (
        (r"int8|_i8(?![a-z\d])|i8i8|_i(8816|16832)|icudnn|imma|igemm", "INT8"),
        (r"e4m3|e5m2|fp8", "FP8"),
        (r"bf16", "BF16"),
        (r"fp16|f16f16|_f16|_h(884|1688|16816)|hcudnn|hgemm|hmma|nvjet_h", "FP16"),
        (r"tf32|tensorop_s1688", "TF32"),
        (r"scudnn|sgemm|f32f32|(gemv|convolve|[dw]grad|winograd)\w*<float", "FP32"),
    )
]


def is_reformat(layer: str) -> bool:
    return _REFORMAT.search(layer) is not None


def waits_for_dla(layer: str) -> bool:
    """A DLA runs by itself, so its time shows in the layer that takes its output."""
    return layer.endswith(" from nvm")


def is_handover(layer: str) -> bool:
    return _HANDOVER.search(layer) is not None


def precision_of(kernel: str) -> str | None:
    """Only for matrix products and convolutions, whose names say it."""
    return next((name for pattern, name in _PRECISIONS if pattern.search(kernel[:400])), None)
