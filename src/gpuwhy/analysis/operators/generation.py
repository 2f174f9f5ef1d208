"""A model that generates tokens: how long its first and each further one takes, and what bounds that."""

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.gpu.device_work import DeviceWork
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.loops.windows import Selection
from gpuwhy.analysis.operators.kernels import KernelFacts
from gpuwhy.analysis.operators.workload import Workload
from gpuwhy.model import shares
from gpuwhy.model.arrays import Mask, median, pick
from gpuwhy.model.intervals import Intervals
from gpuwhy.model.meaning import KernelCategory, Purpose, StepKind
from gpuwhy.model.operators import Generation
from gpuwhy.model.units import SECOND, share

FEW_TOKENS = 64  # up to about this many, a product takes longer to read its weights than to multiply by them


class Decoding(Struct, frozen=True):
    """Of one step."""

    tokens: int | None
    products_ns: int
    weight_bytes: int | None  # where shapes tell
    roof_ns: int | None  # to read those
    readable_bytes: int | None  # in the products' time
    doubled_gain: float  # in tokens a second, if the batch were twice as large


def tokens_in(loop: Iterations, is_decode: Mask) -> int | None:
    if loop.classes is None or loop.classes.tokens is None or (loop.classes.tokens[is_decode] < 0).any():
        return None
    return median(loop.classes.tokens[is_decode])


def decoding(
    kernels: KernelFacts, gpu: DeviceWork, workload: Workload, loop: Iterations | None
) -> Decoding | None:
    """None unless the subject is mostly decoding, and with so few tokens that the weights bound it."""
    if loop is None or workload.decoding is None or not workload.is_decoding:
        return None
    is_decode, tokens = workload.decoding, tokens_in(loop, workload.decoding)
    rows = gpu.kernels[pick(is_decode, pick(loop.of_call, kernels.activity.launcher[gpu.kernels]), False)]
    products = rows[kernels.category[rows] == KernelCategory.MATMUL]
    if not len(products) or (tokens or 0) > FEW_TOKENS:
        return None
    steps, products_ns = int(is_decode.sum()), kernels.total_ns(products)
    sizes = kernels.amounts(products)[1]
    is_known = kernels.total_ns(products[~np.isnan(sizes)]) >= shares.NEARLY_ALL * products_ns
    weight_bytes = round(float(np.nansum(sizes)) / steps) if is_known else None
    bytes_per_ns = kernels.peaks.bytes_per_second / SECOND if kernels.peaks else None
    # More tokens leave the reading of dense weights as it is, and reach more of a mixture's experts.
    shared_ns = products_ns * (shares.HALF if Purpose.ROUTING in workload.of_kernels else 1)
    growing = share(kernels.total_ns(rows) - shared_ns, int(loop.duration[is_decode].sum()))
    return Decoding(
        tokens=tokens,
        products_ns=products_ns // steps,
        weight_bytes=weight_bytes,
        roof_ns=round(weight_bytes / bytes_per_ns) if weight_bytes and bytes_per_ns else None,
        readable_bytes=round(products_ns / steps * bytes_per_ns) if bytes_per_ns else None,
        doubled_gain=round(2 / (1 + min(growing, 1)), 1),
    )


def _unmarked_prefill_ns(
    kernels: KernelFacts, gpu: DeviceWork, loop: Iterations, focus: Selection
) -> int | None:
    """What comes before the steady steps, if that is one pass through the model and pays for nothing else."""
    work = kernels.trace.work
    is_product = gpu.on_device & (kernels.category == KernelCategory.MATMUL)
    before = np.flatnonzero(is_product & (work.end <= focus.window.start_ns))
    each = np.count_nonzero(is_product & focus.work) / focus.iteration_count
    if not len(before) or abs(len(before) - each) > shares.THIRD * each:
        return None
    start_ns, end_ns = int(work.start[before[0]]), focus.window.start_ns
    paid_ns = focus.partition.labels["startup"].within(start_ns, end_ns)
    return end_ns - start_ns if paid_ns < shares.NOTABLE * (end_ns - start_ns) else None


def _share_in(kernels: KernelFacts, gpu: DeviceWork, focus: Selection, purpose: Purpose) -> float | None:
    """Its kernels, and its host code while the GPU is idle."""
    is_wanted = kernels.nesting.with_purpose(purpose)
    if not is_wanted.any():
        return None
    ranges, own = kernels.trace.ranges.take(is_wanted), kernels.launched_in(is_wanted, gpu.kernels)
    spans = (Intervals.of(ranges.start, ranges.end) - gpu.busy) | kernels.activity.spans_of(own)
    return share(focus.within(spans), focus.length_ns) or None


def generation(
    kernels: KernelFacts, gpu: DeviceWork, workload: Workload, loop: Iterations | None, focus: Selection
) -> Generation | None:
    if loop is None or (is_decode := workload.decoding) is None:
        return None
    classes, first_ns = loop.classes, None
    if classes and StepKind.PREFILL in classes.names:
        first_ns = median(loop.duration[classes.of_pass == classes.names.index(StepKind.PREFILL)])
    elif is_decode.any():
        first_ns = _unmarked_prefill_ns(kernels, gpu, loop, focus)
    if first_ns is None and not is_decode.any():
        return None
    return Generation(
        first_token_ns=first_ns,
        token_ns=median(loop.duration[is_decode]) if is_decode.any() else None,
        batch=tokens_in(loop, is_decode) if is_decode.any() else None,
        sampler_share=_share_in(kernels, gpu, focus, Purpose.SAMPLING),
        scheduler_share=_share_in(kernels, gpu, focus, Purpose.SCHEDULING),
    )
