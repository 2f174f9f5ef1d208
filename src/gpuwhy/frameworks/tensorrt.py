"""The names that TensorRT gives its runs and layers."""

import re

from gpuwhy.model.meaning import Role

LIBRARY = "TensorRT"
_ROLES = {
    Role.ENGINE: re.compile(r"^(ExecutionContext::|myelin)"),
    Role.ENQUEUE: re.compile(r"^ExecutionContext::(enqueue|execute)"),
    Role.REFORMAT: re.compile(r"Reformatting CopyNode|(input|output) reformatter \d+$| (to|from) nvm$"),
    Role.HANDOVER: re.compile(r" (to|from) nvm$| finish$"),
    Role.DLA_HANDOVER: re.compile(r" (to|from) nvm$"),
    Role.DLA_WAIT: re.compile(r" from nvm$"),
    Role.SUBGRAPH: re.compile(r"^\{"),
}


def roles(name: str) -> Role:
    return Role(sum(role for role, pattern in _ROLES.items() if pattern.search(name)))
