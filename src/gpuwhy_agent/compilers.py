"""Keep ranges out of sight of the compilers that read bytecode. Triton and TorchScript read source."""

import builtins
import contextlib
import sys
from types import FunctionType
from typing import Any, Callable, Dict

from gpuwhy_agent import operators
from gpuwhy_agent.rewrite import COMPILING, SITES
from gpuwhy_agent.tracker import TRACKER
from gpuwhy_agent.usercode import ORIGINALS, key_of


def restore(function: Any) -> None:
    if isinstance(function, FunctionType) and SITES in function.__code__.co_names:
        original = ORIGINALS.get(key_of(function.__code__))
        if original and original.co_freevars == function.__code__.co_freevars:
            function.__code__ = original


def _numba(bytecode: Any) -> None:
    """A function gets its own code back when Numba first looks at it."""
    find = bytecode.get_function_object

    def get_function_object(given: Any) -> Any:
        function = find(given)
        restore(function)
        return function

    bytecode.get_function_object = get_function_object


def _dynamo(dynamo: Any) -> None:
    """Dynamo takes this test as a constant, and so follows only the plain copy of the code."""
    compiler = getattr(__import__("torch"), "compiler", None)
    vars(builtins)[COMPILING] = getattr(compiler, "is_dynamo_compiling", None) or dynamo.is_compiling


def _torch(torch: Any) -> None:
    TRACKER.torch_is_ready = True
    TRACKER.poll()
    if TRACKER.settings.get("operators"):
        with contextlib.suppress(TypeError):  # before PyTorch 1.12, its configuration had other fields
            operators.mark(torch, torch.autograd.ProfilerState.NVTX)


AFTER_IMPORT: Dict[str, Callable[[Any], None]] = {
    "numba.core.bytecode": _numba,
    "numba.bytecode": _numba,
    "torch._dynamo": _dynamo,
    "torch": _torch,
}


def after_import(name: str) -> None:
    with contextlib.suppress(AttributeError):  # a version of the library that lacks what we look for
        AFTER_IMPORT[name](sys.modules[name])
