"""Libraries that read a function's bytecode, to compile it or to send it elsewhere, are given the function's own.

Triton and TorchScript read source, and so need nothing.
"""

import builtins
import functools
from types import FunctionType
from typing import Any, Callable, Dict, List

from gpuwhy_agent import originals
from gpuwhy_agent.rewrite import COMPILING


def _numba(bytecode: Any) -> None:
    """A function gets its own code back when Numba first looks at it."""
    find = bytecode.get_function_object

    def get_function_object(given: Any) -> Any:
        function = find(given)
        originals.restore(function)
        return function

    bytecode.get_function_object = get_function_object


def _dynamo(dynamo: Any) -> None:
    """Dynamo takes this test as a constant, and so follows only the plain copy of the code."""
    compiler = getattr(__import__("torch"), "compiler", None)
    vars(builtins)[COMPILING] = getattr(compiler, "is_dynamo_compiling", None) or dynamo.is_compiling


def _sending_its_own_code(save: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(save)
    def save_original(pickler: Any, function: FunctionType) -> Any:
        with originals.restored(function):
            return save(pickler, function)

    return save_original


def _dill(module: Any) -> None:
    module.Pickler.dispatch[FunctionType] = _sending_its_own_code(module.Pickler.dispatch[FunctionType])


def _cloudpickle(roots: List[str], module: Any) -> None:
    """A worker that is recorded too gives the function its ranges again. The names differ from Python 3.8 on."""
    pickler = module.CloudPickler
    for name in {"_dynamic_function_reduce", "save_function_tuple"} & vars(pickler).keys():
        setattr(pickler, name, _sending_its_own_code(vars(pickler)[name]))

    def receiving(fill: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(fill)
        def fill_and_give_ranges(function: FunctionType, *state: Any) -> Any:
            filled = fill(function, *state)
            originals.give_ranges(function, roots)
            return filled

        return fill_and_give_ranges

    for name in {"_function_setstate", "_fill_function"} & vars(module).keys():
        if vars(module)[name].__module__ == module.__name__:  # pickle finds it by these names
            setattr(module, name, receiving(vars(module)[name]))


def after_import(roots: List[str]) -> Dict[str, Callable[[Any], None]]:
    """By the end of a module's name, since Ray, joblib, Spark and Numba each carry a copy of cloudpickle."""
    return {
        "numba.bytecode": _numba,
        "numba.core.bytecode": _numba,
        "numba.cuda.core.bytecode": _numba,
        "torch._dynamo": _dynamo,
        "dill._dill": _dill,
        "cloudpickle.cloudpickle": functools.partial(_cloudpickle, roots),
        "cloudpickle.cloudpickle_fast": functools.partial(_cloudpickle, roots),
    }
