"""How each of two runs was set up, which a reader must know before the times mean anything."""

import numpy as np
from msgspec import Struct

from gpuwhy.analysis.gpu.device_work import DeviceWork
from gpuwhy.analysis.loops.iterations import Iterations
from gpuwhy.analysis.operators.generation import tokens_in
from gpuwhy.analysis.operators.kernels import KernelFacts
from gpuwhy.analysis.operators.workload import Workload
from gpuwhy.model import shares
from gpuwhy.model.meaning import Precision
from gpuwhy.model.report import Setting


class Setup(Struct, frozen=True):
    settings: dict[str, str]
    # By what is counted, such as the rows that meet one weight, how many a step has. Only like counts compare.
    items: dict[str, int]


def _items(kernels: KernelFacts, workload: Workload, loop: Iterations | None) -> dict[str, int]:
    if loop and workload.decoding is not None and workload.is_decoding:
        return {"tokens": tokens} if (tokens := tokens_in(loop, workload.decoding)) else {}
    owners = kernels.owner[workload.products]
    if not len(owners := owners[owners >= 0]):
        return {}
    first = kernels.trace.meaning.operators[kernels.trace.ranges.operator[owners[0]]]
    return {first.weight: first.rows} if first.weight and first.rows else {}


def setup(kernels: KernelFacts, gpu: DeviceWork, workload: Workload, loop: Iterations | None) -> Setup:
    rows, settings = workload.products, {}
    time = np.bincount(kernels.precision(rows), kernels.trace.work.duration[rows], len(Precision))
    if time.max() > shares.HALF * time.sum() and time.argmax():
        settings["precision"] = Precision(int(time.argmax())).name
    if len(gpu.kernels):
        settings["CUDA graphs"] = "on" if gpu.in_graphs.any() else "off"
        settings["torch.compile"] = "on" if kernels.of_kernel("is_compiled", gpu.kernels).any() else "off"
    return Setup(settings, _items(kernels, workload, loop))


def changed(before: Setup, after: Setup) -> list[Setting]:
    both = [(name, value, after.settings.get(name)) for name, value in before.settings.items()]
    both += [
        ("items", str(count), str(after.items[key]))
        for key, count in before.items.items()
        if key in after.items
    ]
    return [Setting(name, old, new) for name, old, new in both if new is not None and old != new]
