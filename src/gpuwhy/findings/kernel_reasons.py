"""Why a network's kernels take their time: what they are, and which of the GPU's limits they meet."""

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.gpu.device_work import DeviceWork
from gpuwhy.analysis.operators.generation import Decoding
from gpuwhy.analysis.operators.kernels import KernelFacts
from gpuwhy.analysis.operators.workload import Workload
from gpuwhy.findings.preconditions import Precondition
from gpuwhy.model import shares
from gpuwhy.model.arrays import Ints
from gpuwhy.model.meaning import KernelCategory, Precision
from gpuwhy.model.trace import volume
from gpuwhy.model.units import capitalised, counted, duration, number, percent, share, size

_PRODUCTS = "matrix products and convolutions"
_ATTENTION = "attention kernels"
_TENSORS = "elementwise kernels and reductions"
_OTHERS = "other kernels"
_GROUPS = {
    _PRODUCTS: (KernelCategory.MATMUL, KernelCategory.CONVOLUTION),
    _ATTENTION: (KernelCategory.ATTENTION,),
    _TENSORS: (KernelCategory.ELEMENTWISE, KernelCategory.REDUCTION),
    _OTHERS: (KernelCategory.OTHER,),
}


class Reason(Struct, frozen=True):
    evidence: list[str]
    precondition: Precondition
    is_near_roof: bool = False


def _roof(kernels: KernelFacts, rows: Ints) -> tuple[float, bool] | None:
    """The share of their roof that they reach, and whether memory sets it; if shapes tell that for most of them."""
    reached = kernels.share_of_peak(rows) if kernels.trace.meaning.operators else None
    if not reached or reached[1] < shares.HALF * kernels.total_ns(rows):
        return None
    arithmetic_ns, memory_ns = kernels.roofs_ns(rows)
    return reached[0], bool(np.nansum(memory_ns) > np.nansum(arithmetic_ns))


def _of_decoding(decoding: Decoding) -> Reason:
    said = [
        f"A step reads the weights to decode {counted(decoding.tokens, 'token')}, so memory bandwidth sets its pace."
        if decoding.tokens
        else "A step reads the weights to decode one token of each sequence, so unless the batch is large, memory "
        "bandwidth sets its pace."
    ]
    if decoding.weight_bytes and decoding.roof_ns:
        said.append(
            f"Reading those {size(decoding.weight_bytes)} takes {duration(decoding.roof_ns)} at this "
            "GPU's peak, and the "
            f"products take {duration(decoding.products_ns)}."
        )
    elif decoding.readable_bytes:
        said.append(
            f"In the products' {duration(decoding.products_ns)} this GPU can read "
            f"{size(decoding.readable_bytes)}. If its "
            "share of the weights is near that, no kernel can be faster."
        )
    said.append(
        f"Twice the batch would give an estimated {number(decoding.doubled_gain)} times the tokens a second."
    )
    return Reason(said, Precondition.WEIGHTS)


def _of_products(kernels: KernelFacts, gpu: DeviceWork, workload: Workload, rows: Ints) -> Reason:
    if roof := _roof(kernels, rows):
        part, by_memory = roof
        said = f"By their shapes they reach {percent(part)} of the roof that this GPU's "
        said += "memory sets." if by_memory else "arithmetic sets."
        limit = Precondition.WEIGHTS if by_memory else Precondition.ARITHMETIC
        return Reason(
            [said], limit if part >= shares.THIRD else Precondition.UNDERFILLED, part >= shares.HALF
        )
    if workload.has_few_rows:
        return Reason(
            ["Most multiply a matrix by one row or a few, so reading it sets their pace."],
            Precondition.WEIGHTS,
        )
    blocks = volume(kernels.trace.work.grid[rows])
    small_ns = kernels.total_ns(rows[(blocks > 0) & (blocks < shares.HALF * (gpu.device.sm_count or 0))])
    if (part := share(small_ns, kernels.total_ns(rows))) >= shares.THIRD:
        said = (
            f"{percent(part)} of their time is in launches that leave over half of the multiprocessors empty."
        )
        return Reason([said], Precondition.UNDERFILLED)
    said = "They are probably compute-bound."
    if not gpu.traits.peaks:
        said += " This GPU's peak is unknown, and so is how near they come to it."
    elif kernels.trace.meaning.operators and not any(each.shapes for each in kernels.trace.meaning.operators):
        said += " torch.profiler's record_shapes=True would show how near they come to the roof."
    return Reason([said], Precondition.ARITHMETIC)


def _of_tensors(kernels: KernelFacts, rows: Ints) -> Reason:
    said = "Each reads and writes whole tensors for little arithmetic, so memory bandwidth bounds them"
    roof = _roof(kernels, rows)
    return Reason(
        [f"{said}: they reach {percent(roof[0])} of it." if roof else f"{said}."], Precondition.TENSORS
    )


def _type_of(kernels: KernelFacts, rows: Ints) -> str:
    if kernels.total_ns(rows[kernels.of_kernel("is_quantised", rows)]) > shares.HALF * kernels.total_ns(rows):
        return " with quantised weights"
    time = np.bincount(kernels.precision(rows), kernels.trace.work.duration[rows], len(Precision))
    usual = Precision(int(time.argmax()))
    return f" in {usual.name}" if usual and time[usual] > shares.HALF * time.sum() else ""


def reason(kernels: KernelFacts, gpu: DeviceWork, workload: Workload, decoding: Decoding | None) -> Reason:
    groups = {
        name: gpu.kernels[np.isin(kernels.category[gpu.kernels], each)] for name, each in _GROUPS.items()
    }
    parts = {
        name: share(kernels.total_ns(rows), kernels.total_ns(gpu.kernels)) for name, rows in groups.items()
    }
    first, *others = sorted(parts, key=lambda name: -parts[name])
    rows, kind = groups[first], _type_of(kernels, groups[first]) if first == _PRODUCTS else ""
    names = {name: name for name in parts}
    if not (kernels.category[groups[_PRODUCTS]] == KernelCategory.CONVOLUTION).any():
        names[_PRODUCTS] = "matrix products"
    rest = [f"{names[name]} {percent(parts[name])}" for name in others if parts[name] >= shares.NOTABLE]
    division = f"{capitalised(names[first])}{kind} take {percent(parts[first])} of the kernel time"
    division += f" ({', '.join(rest)})." if rest else "."
    if first == _PRODUCTS:
        found = _of_decoding(decoding) if decoding else _of_products(kernels, gpu, workload, rows)
    elif first == _TENSORS:
        found = _of_tensors(kernels, rows)
    elif first == _ATTENTION:
        grows = (
            "reads the whole KV cache in each step"
            if decoding
            else "grows with the square of a sequence's length"
        )
        found = Reason([f"Attention is fused already, and {grows}."], Precondition.ATTENTION)
    else:
        found = Reason(["Their names do not say what they do."], Precondition.OWN_KERNELS)
    return Reason([" ".join([division, *found.evidence])], found.precondition, found.is_near_roof)
