from gpuwhy.analysis import layer_names
from gpuwhy.findings.rule import Diagnosis, Rule
from gpuwhy.findings.scene import Scene
from gpuwhy.model.units import clipped, counted, listed, percent


def check(scene: Scene) -> Diagnosis | None:
    engine = scene.run.trace.engine
    for network, layers in scene.networks.of_tensorrt():
        if not (
            (engine and engine.wants_dla) or any(e.device == "DLA" or e.name.endswith(" nvm") for e in layers)
        ):
            continue
        on_dla = [
            each
            for each in layers
            if each.device == "DLA" or (each.name.startswith("{") and not each.kernels)
        ]
        glue = [
            each
            for each in layers
            if layer_names.is_reformat(each.name) or layer_names.is_handover(each.name)
        ]
        fallen = [each for each in layers if each not in on_dla and each not in glue]
        if not fallen:
            continue
        moved = [each for each in glue if not layer_names.waits_for_dla(each.name)]
        part = sum(each.share or 0 for each in fallen + moved)
        return Diagnosis(
            title=f"{counted(len(fallen), 'layer')} of {network.name} fell back from the DLA to the GPU",
            cost_ns=sum(each.total_ns or 0 for each in fallen + moved),
            evidence=[
                f"The longest: {listed([repr(clipped(each.name, 40)) for each in fallen[:3]])}.",
                f"The DLA runs {counted(len(on_dla), 'subgraph')}. The GPU's layers and the "
                f"hand-overs take {percent(part)}.",
            ],
            fix=None,
            share=part,
        )
    return None


RULE = Rule(
    id="dla-fallback",
    summary="Part of a network that was meant for the DLA runs on the GPU.",
    why="Each layer that the DLA does not support splits the network. Every split costs a hand-over and two "
    "reformats, and keeps the GPU from other work.",
    signs="An engine was built for the DLA or has DLA subgraphs, and has other layers besides reformats. It is "
    "minor when those and the hand-overs take under 5%.",
    estimate="It is not estimated: a layer may well be slower on the DLA than on the GPU.",
    fixes={
        "CUDA C++": "Build with `trtexec --useDLACore=0 --verbose` and without --allowGPUFallback, to see why "
        "each layer is refused. Replace those layers, or move them to the end of the network."
    },
    check=check,
    without_timeline=check,
)
