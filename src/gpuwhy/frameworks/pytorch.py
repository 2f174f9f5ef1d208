"""The names that PyTorch gives its ranges and threads."""

import re

from gpuwhy.model.meaning import Role

LIBRARY = "PyTorch"
MODULE_PREFIX = "nn.Module: "
_ROLES = {
    Role.PROFILER_STEP: re.compile(r"^ProfilerStep#"),
    Role.MODULE: re.compile(f"^{MODULE_PREFIX}"),
    Role.OPERATOR: re.compile(r"^(aten::|triton_)"),
    Role.INTERNAL: re.compile(r"^aten::_"),
    Role.BACKWARD: re.compile(r"Backward|autograd::"),
    Role.DATA_LOADER: re.compile(r"DataLoader|utils/data/dataloader\.py.*__next__"),
    Role.COMPILED: re.compile(r"^Torch-Compiled Region|CompiledF(xGraph|unction)|^triton_(poi|red|per|tem)_"),
    Role.COMMUNICATES: re.compile(r"^(c10d::|_c10d_functional::|nccl:|record_param_comms)"),
    Role.LOADS_IN_WORKERS: re.compile(r"_MultiProcessingDataLoaderIter"),
}


def roles(name: str) -> Role:
    return Role(sum(role for role, pattern in _ROLES.items() if pattern.search(name[:300])))


def layer_type(name: str, its_roles: Role) -> str | None:
    if not its_roles & (Role.MODULE | Role.OPERATOR):
        return None
    return re.sub(rf"^{MODULE_PREFIX}|^aten::|_\d+$", "", name)


def is_backward_thread(name: str) -> bool:
    return name.startswith("pt_autograd")
