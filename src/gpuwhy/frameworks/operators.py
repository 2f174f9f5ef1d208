"""What a PyTorch operator does, and from its shapes how much arithmetic and memory traffic that takes."""

import math
import re
from collections.abc import Callable

import msgspec
from msgspec import Struct

from gpuwhy.model.meaning import KernelCategory, OperatorCall, Precision
from gpuwhy.model.records import replace

MAX_INPUTS_TEXT = 4000
MAX_COUNT = 2**62
ALIGNMENT = 16  # bytes
NORM_FLOPS = 5  # for each element: a mean, a variance, and a scale and shift
# By PyTorch's names for types in C++: the name in Python, the bytes, and what matrix products run at.
TYPES = {
    "float": ("float32", 4, Precision.FP32),
    "double": ("float64", 8, Precision.UNKNOWN),
    "half": ("float16", 2, Precision.FP16),
    "bfloat16": ("bfloat16", 2, Precision.BF16),
    "long": ("int64", 8, Precision.UNKNOWN),
    "long int": ("int64", 8, Precision.UNKNOWN),
    "int": ("int32", 4, Precision.UNKNOWN),
    "bool": ("bool", 1, Precision.UNKNOWN),
    "byte": ("uint8", 1, Precision.UNKNOWN),
    "unsigned char": ("uint8", 1, Precision.UNKNOWN),
    "signed char": ("int8", 1, Precision.INT8),
    **{f"float8_{each}": (f"float8_{each}", 1, Precision.FP8) for each in ("e4m3fn", "e4m3fnuz", "e5m2")},
}
_POINTWISE = (
    "add sub mul div neg rsub pow sqrt rsqrt exp log sin cos tanh sigmoid relu gelu silu leaky_relu hardtanh clamp "
    "clamp_min abs where masked_fill addcmul addcdiv lerp reciprocal threshold_backward gelu_backward silu_backward "
    "tanh_backward sigmoid_backward native_dropout native_dropout_backward copy fill"
).split()
_NORMS = re.compile(
    r"(native_|cudnn_|miopen_|_fused_)(batch|layer|group|rms)_norm(_backward)?|_(log_)?softmax\w*"
)
_REDUCTIONS = "sum mean max min amax argmax var linalg_vector_norm".split()
_CATEGORIES = {
    KernelCategory.ATTENTION: re.compile(
        r"(?i)^aten::_?(flash|efficient|cudnn)_attention|flash_?attn|unified_attention"
    ),
    KernelCategory.CONVOLUTION: re.compile(r"^aten::(cudnn|miopen|_slow)_conv|^aten::_?conv_depthwise"),
    KernelCategory.ELEMENTWISE: re.compile(r"^aten::_foreach_(?!norm)"),
}
Shape = list[int]


class _Inputs(Struct, frozen=True):
    shapes: list[Shape]
    values: list[str]

    def numbers(self, at: int) -> list[int]:
        """Such as a stride, "[2, 2]", or a flag, "True"."""
        words = re.findall(r"-?\d+|True|False", self.values[at])
        if not words:
            raise ValueError("the value was not recorded")
        return [int(word == "True") if word.isalpha() else int(word) for word in words]


def _product(inputs: _Inputs, first: int) -> tuple[int, int]:
    """Here and below: the FLOP, and the elements that are read or written."""
    left, right = inputs.shapes[first : first + 2]
    result = math.prod(left[:-1]) * right[-1]
    return 2 * result * left[-1], math.prod(left) + math.prod(right) + result


def _convolution(inputs: _Inputs) -> tuple[int, int]:
    image, weight = inputs.shapes[:2]
    sides = len(image) - 2
    stride, padding, dilation, extra = (inputs.numbers(at) * sides for at in (3, 4, 5, 7))
    spans = [d * (k - 1) + 1 - 2 * p for k, d, p in zip(weight[2:], dilation, padding, strict=False)]
    if inputs.numbers(6)[0]:  # transposed: each input position is spread over the result
        out = [(n - 1) * s + span + e for n, s, span, e in zip(image[2:], stride, spans, extra, strict=False)]
        positions, channels = math.prod(image[2:]), weight[1] * inputs.numbers(8)[0]
    else:
        out = [(n - span) // s + 1 for n, s, span in zip(image[2:], stride, spans, strict=False)]
        positions, channels = math.prod(out), weight[0]
    elements = math.prod(image) + math.prod(weight) + image[0] * channels * math.prod(out)
    return 2 * image[0] * positions * math.prod(weight), elements


def _convolution_backward(inputs: _Inputs) -> tuple[int, int]:
    gradient, image, weight = inputs.shapes[:3]
    positions, passes = (
        math.prod((image if inputs.numbers(7)[0] else gradient)[2:]),
        sum(inputs.numbers(10)[:2]),
    )
    return 2 * image[0] * positions * math.prod(weight) * passes, passes * sum(
        map(math.prod, (gradient, image, weight))
    )


def _attention(inputs: _Inputs, first: int) -> tuple[int, int]:
    """The backward pass makes the scores again, and four more products. A causal mask is not taken off."""
    query, key, value = inputs.shapes[first : first + 3]
    scores, elements = (
        math.prod(query[:-1]) * key[-2],
        2 * math.prod(query) + math.prod(key) + math.prod(value),
    )
    if first:
        return 2 * scores * (3 * query[-1] + 2 * value[-1]), 2 * elements
    return 2 * scores * (query[-1] + value[-1]), elements


def _pointwise(inputs: _Inputs, writes_first: bool) -> tuple[int, int]:
    sizes = [math.prod(shape) for shape in inputs.shapes if shape] or [1]
    return max(sizes), sum(sizes) + (0 if writes_first else max(sizes))


def _norm(inputs: _Inputs) -> tuple[int, int]:
    flops, elements = _pointwise(inputs, False)
    return NORM_FLOPS * flops, elements


def _work_of(name: str) -> tuple[KernelCategory | None, Callable[[_Inputs], tuple[int, int]] | None]:
    plain = name.removeprefix("aten::")
    if plain in ("mm", "bmm", "_scaled_mm", "_int_mm", "addmm", "baddbmm", "_addmm_activation"):
        return KernelCategory.MATMUL, lambda inputs: _product(inputs, int("add" in plain))
    if plain in ("convolution", "convolution_backward"):
        return KernelCategory.CONVOLUTION, _convolution_backward if "backward" in plain else _convolution
    if re.match(r"_scaled_dot_product_(flash|efficient|cudnn)_attention", plain):
        return KernelCategory.ATTENTION, lambda inputs: _attention(inputs, int("backward" in plain))
    if _NORMS.fullmatch(plain):
        return KernelCategory.REDUCTION, _norm
    if plain in _REDUCTIONS:
        return KernelCategory.REDUCTION, lambda inputs: (math.prod(inputs.shapes[0]),) * 2
    if plain.removesuffix("_") in _POINTWISE:
        return KernelCategory.ELEMENTWISE, lambda inputs: _pointwise(inputs, plain in ("copy_", "fill_"))
    return next(
        (category for category, pattern in _CATEGORIES.items() if pattern.search(name[:300])), None
    ), None


def type_named(name: str) -> tuple[str, int, Precision] | None:
    return TYPES.get(name.removeprefix("c10::").lower())


def _is_shape(value: object) -> bool:
    return (
        isinstance(value, list) and len(value) < 16 and all(type(n) is int and 0 <= n < 2**40 for n in value)
    )


def describe(name: str, text: str | None) -> OperatorCall:
    """`text` is as in `Ranges.inputs`."""
    category, work = _work_of(name)
    products = (KernelCategory.MATMUL, KernelCategory.CONVOLUTION, KernelCategory.ATTENTION)
    call = OperatorCall(
        name, category, bool(work) and category in products, name.endswith(("::bmm", "::baddbmm"))
    )
    try:
        given, types, values = msgspec.json.decode(
            (text or "")[:MAX_INPUTS_TEXT], type=tuple[list[object], list[str] | None, list[str] | None]
        )
    except msgspec.DecodeError:
        return call
    shapes: list[Shape] = [each if isinstance(each, list) and _is_shape(each) else [] for each in given]
    kinds = [type_named(kind) for kind, shape in zip(types or (), shapes, strict=False) if shape]
    # A mask says nothing of the type that an operator computes in.
    typed = sorted(filter(None, kinds), key=lambda kind: kind[0] == "bool")
    dtype, width, precision = next(iter(typed), (None, 0, Precision.UNKNOWN))
    call = replace(
        call,
        shapes=" ".join(str(each).replace(" ", "") for each in shapes if each) or None,
        dtype=dtype,
        precision=precision,
    )
    if work is None or call.shapes is None:
        return call
    try:
        flops, elements = work(_Inputs(shapes, values or []))
    except (IndexError, ValueError, ZeroDivisionError):
        return call
    size_bytes = elements * width
    if category == KernelCategory.ELEMENTWISE:  # each input has its own width
        sized = zip(filter(None, shapes), kinds, strict=False)
        size_bytes += sum(math.prod(shape) * (kind[1] - width) for shape, kind in sized if kind)
    if not 0 <= flops < MAX_COUNT or not 0 <= size_bytes < MAX_COUNT:
        return call
    if category in products[:2] and not call.is_batched:
        data, weight = shapes[int("add" in name) :][:2]
        call = replace(call, rows=data[0] if data else None, weight=str(weight))
    rows = [shape[-1] for shape in shapes if len(shape) > 1 and shape[-1] > 1]
    is_misaligned = category == KernelCategory.MATMUL and any(n * width % ALIGNMENT for n in rows)
    return replace(call, flops=flops, size_bytes=size_bytes or None, is_misaligned=is_misaligned)
