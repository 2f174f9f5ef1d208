"""The names that TensorRT gives its runs and layers."""

import re
from collections.abc import Iterator

from gpuwhy.model.facts import Engine, LayerFacts
from gpuwhy.model.meaning import Precision, Role

LIBRARY = "TensorRT"
_ROLES = {
    Role.ENGINE: re.compile(r"^(ExecutionContext::|myelin)"),
    Role.ENQUEUE: re.compile(r"^ExecutionContext::(enqueue|execute)"),
    Role.REFORMAT: re.compile(r"Reformatting CopyNode|(input|output) reformatter \d+$| (to|from) nvm$"),
    Role.HANDOVER: re.compile(r" (to|from) nvm$| finish$"),
    Role.DLA_HANDOVER: re.compile(r" (to|from) nvm$"),
    Role.DLA_WAIT: re.compile(r" from nvm$"),
    # The reformats around a subgraph are named after it.
    Role.SUBGRAPH: re.compile(r"^\{(?!.* (reformatter \d+|finish|(to|from) nvm)$)"),
}


def roles(name: str) -> Role:
    return Role(sum(role for role, pattern in _ROLES.items() if pattern.search(name)))


def _is_on_dla(layer: LayerFacts, engine: Engine) -> bool:
    """Since TensorRT 8 the subgraphs that Myelin compiles for the GPU are foreign nodes too."""
    if layer.device or layer.type:
        return "DLA" in (layer.device, layer.type)
    has_nvm = any(each.name.endswith(" nvm") for each in engine.layers)
    return "ForeignNode" not in layer.name or has_nvm or bool(engine.wants_dla)


def dla_roles(engine: Engine) -> Iterator[tuple[str, Role]]:
    """A profile times only the submission of a DLA subgraph. The reformat that takes its output holds the wait."""
    is_running = False
    for layer in engine.layers:
        its_roles = roles(layer.name)
        if Role.SUBGRAPH in its_roles:
            if is_running := _is_on_dla(layer, engine):
                yield layer.name, Role.DLA_SUBGRAPH
        elif is_running and not layer.name.endswith((" finish", " to nvm")):
            is_running = False
            if Role.REFORMAT in its_roles:
                yield layer.name, Role.DLA_WAIT | Role.DLA_HANDOVER


def types_of(engine: Engine) -> frozenset[Precision]:
    named = {each.precision for each in engine.layers if each.precision} | set(
        (engine.precision or "").split("+")
    )
    return frozenset(each for each in Precision if each.name in named)
