"""The profile that ONNX Runtime writes with enable_profiling. A node's time is the CPU's, wherever it runs."""

import re
from collections import defaultdict
from typing import Any

import msgspec
import numpy as np

from gpuwhy.model.errors import CaptureError
from gpuwhy.model.facts import Engine, LayerFacts, Spread, Timing, spread_of
from gpuwhy.model.trace import Trace
from gpuwhy.model.units import SECOND
from gpuwhy.readers.chrome import events as chrome
from gpuwhy.readers.plumbing.protocol import CaptureFile

FORMAT = "ONNX Runtime"
_SIGN = re.compile(
    rb'"cat"\s*:\s*"Session".{0,300}?"(model_loading_\w+|session_initialization|model_run)"', re.DOTALL
)
_ON_GPU = re.compile(r"(?i)cuda|tensorrt|rocm|migraphx|dml|webgpu")
_NODE = "_kernel_time"


class _Args(msgspec.Struct, gc=False):
    op_name: Any = None
    provider: Any = None


def recognises(file: CaptureFile) -> bool:
    return chrome.is_trace(file.head) and _SIGN.search(file.head) is not None


def _device(provider: str) -> str | None:
    return "GPU" if _ON_GPU.search(provider) else provider.removesuffix("ExecutionProvider") or None


def read(file: CaptureFile) -> Trace:
    runs, nodes = [], defaultdict(list)
    with file.stream() as stream:
        for events in chrome.decode(stream, _Args, chrome.Document):
            columns = chrome.Columns(events, _Args(), chrome.Ids())
            for event, start, end in zip(events, columns.start.tolist(), columns.end.tolist(), strict=True):
                name, args = event.name or "", event.args or _Args()
                if name == "model_run" and 0 <= start <= end:
                    runs.append((start, end))
                elif name.endswith(_NODE) and 0 <= start <= end:
                    nodes[name.removesuffix(_NODE), str(args.op_name or ""), str(args.provider or "")].append(
                        (start, end)
                    )
    if not runs:
        raise CaptureError(
            f"{file.name} is a profile of ONNX Runtime without a run. Call end_profiling() after run()."
        )
    steady = np.array(sorted(runs)[len(runs) > 1 :])  # the first run allocates memory and chooses kernels
    began, ended, layers = int(steady[0, 0]), int(steady[:, 1].max()), []
    for (name, kind, provider), spans in nodes.items():
        total_ns = min(sum(end - start for start, end in spans if began <= start <= ended), 2**61)
        layers.append(LayerFacts(name, len(steady), total_ns, kind or None, device=_device(provider)))
    unknown = Spread(None, None)
    rate = len(steady) * SECOND / (ended - began) if ended > began else None
    timing = Timing(
        len(steady), rate, spread_of(steady[:, 1] - steady[:, 0]), unknown, unknown, len(runs) > 1
    )
    return file.labelled(
        Trace(engine=Engine("ONNX model", timing=timing, layers=layers, is_onnx_runtime=True)), FORMAT
    )
