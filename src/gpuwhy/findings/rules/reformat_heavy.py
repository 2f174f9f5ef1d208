import numpy as np

from gpuwhy.analysis import layer_names
from gpuwhy.analysis.replay.change import Change, Fix, shorten
from gpuwhy.findings.rule import Diagnosis, Estimate, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.arrays import pick
from gpuwhy.model.units import clipped, counted, duration, percent

MIN_SHARE = 0.1
_ASSUMPTION = "Half of the reformatting goes."


def check(scene: Scene) -> Diagnosis | None:
    for network, layers in scene.networks.of_tensorrt():
        found = [
            e
            for e in layers
            if layer_names.is_reformat(e.name) and e.total_ns and not layer_names.waits_for_dla(e.name)
        ]
        part, cost_ns = sum(each.share or 0 for each in found), sum(each.total_ns or 0 for each in found)
        if part < MIN_SHARE:
            continue
        names = {each.name for each in found}
        rows = np.flatnonzero(
            pick(
                np.array([name in names for name in scene.names], np.bool_),
                scene.networks.layer_of_work,
                False,
            )
        )
        return Diagnosis(
            title=f"Reformatting takes {percent(part)} of {network.name}",
            cost_ns=cost_ns,
            evidence=[
                f"{counted(len(found), 'layer')} only change a tensor's layout or type.",
                *(
                    f"'{clipped(e.name, 80)}' takes {duration((e.total_ns or 0) / (e.count or 1))} a run."
                    for e in found[:2]
                ),
            ],
            fix=Fix(shorten(rows, 0.5), _ASSUMPTION, Change(), shorten(rows, 0.0)) if len(rows) else None,
            estimate=Estimate(part / 2, round(cost_ns / part), layers[0].count, _ASSUMPTION),
            work=rows,
        )
    return None


RULE = Rule(
    id="reformat-heavy",
    summary="TensorRT spends much of an inference converting tensors between layouts and types.",
    why="TensorRT adds a reformat wherever two neighbours want different layouts or precisions, and at inputs "
    "and outputs that are not in the engine's own format. Each reads and writes a whole tensor, and computes nothing.",
    signs="Reformat layers take a tenth of an engine's GPU time. The layer that takes a DLA's output is left "
    "out, since its time includes waiting for the DLA.",
    estimate="Half of their time goes; from none of it to all.",
    fixes={
        "CUDA C++": "Give inputs and outputs the engine's own format (`trtexec --inputIOFormats=fp16:chw "
        "--outputIOFormats=fp16:chw`), keep neighbouring layers in one precision, and let plugins accept FP16."
    },
    check=check,
    without_timeline=check,
)
