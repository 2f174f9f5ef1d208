"""Some nodes of a model that ONNX Runtime runs on the GPU fell back to the CPU.

## Why it matters

Each such node needs its inputs copied to the host and its result copied back, and the GPU waits meanwhile. Small
nodes that only work out shapes are put on the CPU on purpose, and do no harm.

## How it is found

The profile has nodes on the GPU and nodes on the CPU. It is minor when those on the CPU and the copies take under
5% of the time.

## How the saving is estimated

It is not estimated. A copy to the host also holds the wait for the GPU's earlier work.

## What to do

- **CUDA C++:** Set log_severity_level to 0 in the session's options to see why each node is refused. Export the
  model with an opset and types that the GPU's provider supports, or replace those operators.
"""

from gpuwhy.analysis.operators.networks import Networks
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.model.report import Limit
from gpuwhy.model.trace import Content
from gpuwhy.model.units import clipped, counted, listed, percent

COPIES = ("MemcpyToHost", "MemcpyFromHost")


def check(networks: Networks) -> Diagnosis | None:
    fallen = [each for each in networks.layers if each.device == "CPU"]
    if not fallen or not any(each.device == "GPU" for each in networks.layers):
        return None
    copies = [each for each in networks.layers if each.type in COPIES]
    own, moving = (sum(each.share or 0 for each in layers) for layers in (fallen, copies))
    return Diagnosis(
        title=f"{counted(len(fallen), 'node')} fell back from the GPU to the CPU",
        cost_ns=sum(each.total_ns or 0 for each in fallen + copies),
        evidence=[
            f"The longest: {listed([f'{clipped(each.name, 40)!r} ({each.type})' for each in fallen[:3]])}.",
            f"They take {percent(own)} of the time, and the copies around them {percent(moving)}.",
        ],
        name=fallen[0].name,
        fix=None,
        share=own + moving,
    )


RULE = Rule("cpu-fallback", Limit.HOST, {Content.ENGINE: check})
