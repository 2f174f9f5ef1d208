"""The GPU runs kernels most of the time.

## Why it matters

A long synchronize here is the GPU doing real work, and removing it gains nothing. Only less work, or faster
kernels, can make the program faster.

## How it is found

Kernels fill 60% of the working time, or the GPU is 80% busy and kernels are much of that; and they are a fifth of all
the time. From trtexec, the GPU computes 80% of the time. From kernel counters, the longest kernel has a
[cause](../kernels.md) outside memory and its launch. In a board's log, the GPU is at 90% in half of the samples.

For a network, the evidence goes on to the kind of kernel that takes the most time, and the limit that it meets:
arithmetic, reading weights, reading tensors, or too little work in a launch. Recorded shapes give its share of the
roof. Decoding is set against the time that it takes to read the weights.

## How the saving is estimated

With counters beside the timeline, a ceiling: the longest kernel loses its first cause. Otherwise it is not
estimated: a timeline cannot show how much faster a kernel could be. `gpuwhy whatif --speedup
NAME=FACTOR` prices a speed-up of your own, and `--fix gpu-bound` makes the three longest kernels twice as
fast.

## What to do

- **CUDA C++:** Profile the top kernels with `gpuwhy run --metrics`, or Nsight Compute, to see what bounds them.
- **TensorRT:** Use a smaller input or model.
- **TensorRT, not of known type:** If the engine computes in 32 bits, build it in FP16.
- **TensorRT, in 32 bits:** Or build the engine in FP16, and check the accuracy.
- **TensorRT, in 16 bits, not on a Nano or TX2:** Or quantise it to INT8, and check the accuracy.
- **PyTorch, not bound by reading weights, not bound by arithmetic, not with small products, not bound by attention, not
  bound by reading tensors:** Profile the top kernels with `gpuwhy run --metrics`, to see what bounds them.
- **PyTorch, near the roof:** The products are near the hardware's limit, so tuning them can gain little.
- **PyTorch, bound by arithmetic:** It takes fewer FLOPs or a lower precision to speed them up.
- **PyTorch, bound by arithmetic, in 32 bits:** Try mixed precision with torch.autocast.
- **PyTorch, bound by arithmetic, in 16 bits, with FP8 unused, not quantised:** This GPU multiplies FP8 twice as fast,
  if the accuracy allows it.
- **PyTorch, with small products:** A larger batch gives each product more of the GPU to use.
- **PyTorch, bound by attention:** Use shorter sequences, or sliding-window attention.
- **PyTorch, bound by reading tensors:** Read and write the tensors fewer times.
- **PyTorch, bound by reading tensors, not compiled, not in CUDA graphs, not in a serving engine:** torch.compile fuses
  such kernels.
- **PyTorch, bound by reading tensors, in 32 bits:** Mixed precision with torch.autocast halves their bytes.
- **Bound by reading weights:** A larger batch shares each read among more inputs.
- **Bound by reading weights, not in training, not quantised:** Weights of 8 or 4 bits are read in a half or a quarter
  of the time, if the accuracy allows it.
- **Bound by reading weights, generating tokens:** Speculative decoding gets several tokens from one read.
- **CuPy:** Fuse elementwise steps with cupy.fuse.
- **CuPy, in 64 bits:** Prefer float32 to float64.
- **With clocks that may be low:** On a Jetson, first raise the clocks with `sudo jetson_clocks`.
"""

import numpy as np

from gpuwhy.analysis.board.gauges import Gauges
from gpuwhy.analysis.gpu.device_work import DeviceWork
from gpuwhy.analysis.gpu.kernel_metrics import Measured
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.operators.generation import decoding
from gpuwhy.analysis.operators.kernels import KernelFacts
from gpuwhy.analysis.operators.networks import Networks, is_enqueue_bound, slow_copy_ns
from gpuwhy.analysis.operators.workload import Workload
from gpuwhy.analysis.replay.change import Change, Fix, shorten
from gpuwhy.analysis.summary.tables import longest
from gpuwhy.findings import counters, kernel_reasons, launches
from gpuwhy.findings.preconditions import Precondition, holding
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.model import shares
from gpuwhy.model.arrays import Ints
from gpuwhy.model.facts import Gauge
from gpuwhy.model.meaning import Compiler, Stack
from gpuwhy.model.records import replace
from gpuwhy.model.report import Limit, SavingKind
from gpuwhy.model.scale import Scale
from gpuwhy.model.trace import Content, Trace, WorkKind
from gpuwhy.model.units import clipped, percent, share

MIN_SHARE = 0.6
TOP_KERNELS = 3
NEARLY_ALL = 0.98
_INSIDE_GRAPH = (
    "The graph was traced as a whole, so its kernels are unknown. Record again with `gpuwhy run`, or with "
    "`nsys profile --cuda-graph-trace=node`."
)


def check(
    trace: Trace,
    scale: Scale,
    gpu: DeviceWork,
    kernels: KernelFacts,
    workload: Workload,
    loop: Iterations | None,
    measured: Measured,
) -> Diagnosis | None:
    work, rows, busy = trace.work, gpu.kernels, scale.share(gpu.kernel_ns)
    if not len(rows):
        return None
    top = longest(trace, work.name[rows], work.duration[rows], TOP_KERNELS)
    total_ns, label = int(work.duration[rows].sum()), trace.meaning.label
    heaviest = rows[np.isin(work.name[rows], [trace.names.index(name) for name, _, _ in top])]
    fills_gpu = scale.share(scale.busy_ns) >= shares.BULK and gpu.kernel_ns >= shares.THIRD * scale.busy_ns
    fires = (busy >= MIN_SHARE or fills_gpu) and gpu.kernel_ns >= shares.LARGE * scale.window_ns
    part = "nearly all" if top[0][2] >= NEARLY_ALL * total_ns else percent(top[0][2], total_ns)
    which = "The longest kernel becomes" if len(top) == 1 else f"The {len(top)} longest kernels become"
    is_graph = work.kind[heaviest[work.duration[heaviest].argmax()]] == WorkKind.GRAPH
    is_network = (
        workload.is_generating
        or trace.meaning.stack in (Stack.PYTORCH, Stack.TENSORRT)
        or Compiler.XLA in workload.compilers
    )
    reason = None
    if is_network and not is_graph:
        reason = kernel_reasons.reason(kernels, gpu, workload, decoding(kernels, gpu, workload, loop))
    own = rows[work.name[rows] == trace.names.index(top[0][0])]
    is_unexplained = not (is_network or is_graph)
    found = Diagnosis(
        title=f"Kernels run for {scale.portion(gpu.kernel_ns)}",
        cost_ns=gpu.kernel_ns,
        evidence=(reason.evidence if reason else launches.signs(trace, gpu, own) if is_unexplained else [])
        + [
            f"{label(name)}: {percent(ns, total_ns)} of kernel time, {scale.each_count(count, 'launch', 'launches')}."
            for name, count, ns in top
        ],
        because=f"kernels run {percent(min(busy, 1))} of the time, and {part} of that is {label(top[0][0])}",
        name=top[0][0],
        fix=Fix(shorten(heaviest, 0.5), f"{which} twice as fast.", Change(), kind=None),
        work=own,
        advice=_INSIDE_GRAPH
        if is_graph
        else launches.how_to_measure(trace, top[0][0])
        if is_unexplained
        else None,
        preconditions=holding(
            {reason.precondition: True, Precondition.NEAR_ROOF: reason.is_near_roof} if reason else {}
        ),
        fires=fires,
    )
    return _with_cause(trace, found, rows, measured, scale)


def _with_cause(trace: Trace, found: Diagnosis, rows: Ints, measured: Measured, scale: Scale) -> Diagnosis:
    """Where counters were given too, the longest of their kernels is priced in the timeline."""
    work = trace.work
    ranked = longest(trace, work.name[rows], work.duration[rows], shares.MANY) if measured.rows else []
    for name, _, total_ns in ranked:
        if (row := measured.by_name.get(name)) and row.causes and scale.share(total_ns) >= shares.NOTABLE:
            own, ceiling = rows[work.name[rows] == trace.names.index(name)], row.ceilings.get(row.causes[0])
            cause = counters.diagnosis(trace, row)
            return replace(
                cause,
                cost_ns=found.cost_ns,
                evidence=[f"It takes {scale.portion(total_ns)}. {cause.evidence[0]}", *cause.evidence[1:]],
                name=name,
                work=own,
                fix=Fix(
                    shorten(own, 1 - ceiling), counters.assumption(row), Change(), kind=SavingKind.CEILING
                )
                if ceiling
                else found.fix,
            )
    return found


def from_trtexec(networks: Networks) -> Diagnosis | None:
    network = networks.networks[0]
    busy = network.gpu_share or share(network.gpu_ns or 0, network.inference_ns or 0)
    if is_enqueue_bound(network) or slow_copy_ns(network) or busy < shares.BULK:
        return None
    layers = [each for each in networks.layers[:TOP_KERNELS] if each.share]
    return Diagnosis(
        title=f"The GPU computes {percent(min(busy, 1))} of the time",
        cost_ns=(network.gpu_ns or 0) * (network.count or 1),
        evidence=[f"'{clipped(each.name)}' takes {percent(each.share or 0)}." for each in layers]
        or ["trtexec's --dumpProfile would show its layers."],
        name=layers[0].name if layers else network.name,
        fix=None,
        share=busy,
    )


def from_counters(trace: Trace, measured: Measured) -> Diagnosis | None:
    return counters.alone(
        trace, measured.rows, lambda cause: cause not in (*counters.OF_LAUNCH, *counters.OF_MEMORY)
    )


def from_board(trace: Trace, gauges: Gauges) -> Diagnosis | None:
    if (
        trace.holds(Content.TIMELINE | Content.SUMMARY | Content.BENCHMARK)
        or (part := gauges.saturated_share() or 0) < shares.HALF
    ):
        return None
    return Diagnosis(
        title=f"The GPU is saturated in {percent(part)} of the samples"
        if len(gauges.series(Gauge.GPU)[0]) > 1
        else "The GPU is saturated",
        cost_ns=0,
        evidence=["Its load counts any time that a kernel runs."],
        fix=None,
        advice="Record the program with `gpuwhy run`, to see which kernels run.",
        share=part,
        is_plain=True,
        is_hint=True,
    )


RULE = Rule(
    "gpu-bound",
    Limit.GPU,
    {
        Content.GPU_WORK: check,
        Content.ENGINE: from_trtexec,
        Content.COUNTERS: from_counters,
        Content.BOARD: from_board,
    },
    is_symptom=True,
)
