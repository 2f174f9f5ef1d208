"""Instrument functions that are already imported, for as long as a recording lasts."""

import gc
import linecache
import os
import sys
from types import CodeType, FunctionType
from typing import Dict, List, Tuple

from gpuwhy_agent import rewrite, usercode
from gpuwhy_agent.compilers import after_import

Swapped = List[Tuple[FunctionType, CodeType]]


def _plain_constants(code: CodeType) -> List[str]:
    return [repr(each) for each in code.co_consts if not isinstance(each, (CodeType, frozenset))]


def _is_same(running: CodeType, compiled: CodeType) -> bool:
    """Whether the file still holds the function that runs."""
    return (running.co_code, running.co_names, _plain_constants(running)) == (
        compiled.co_code,
        compiled.co_names,
        _plain_constants(compiled),
    )


def instrument(roots: List[str]) -> Swapped:
    for name in ("numba.core.bytecode", "numba.bytecode", "torch._dynamo"):
        if name in sys.modules:
            after_import(name)
    by_file: Dict[str, List[FunctionType]] = {}
    for each in gc.get_objects():
        if type(each) is FunctionType:
            by_file.setdefault(each.__code__.co_filename, []).append(each)
    swapped: Swapped = []
    for filename, functions in by_file.items():
        # A notebook's cell has no file, and cannot have changed.
        is_cell = not os.path.exists(filename) and any(each.__module__ == "__main__" for each in functions)
        label = os.path.basename(filename).strip("<>") if is_cell else usercode.label_of(filename, roots)
        if not label or not (is_cell or os.path.isfile(filename)):
            continue
        linecache.checkcache(filename)
        label = label if label.endswith(".py") else label + ".py"
        module = usercode.compiled("".join(linecache.getlines(filename)), filename, label)
        inner = rewrite.functions_in(module) if module else ()
        ranged = {usercode.key_of(code): code for code in inner if rewrite.SITES in code.co_names}
        for function in functions:
            old, key = function.__code__, usercode.key_of(function.__code__)
            fits = key in ranged and ranged[key].co_freevars == old.co_freevars
            if fits and (is_cell or _is_same(old, usercode.ORIGINALS[key])):
                swapped.append((function, old))
                function.__code__ = ranged[key]
    return swapped


def restore(swapped: Swapped) -> None:
    for function, code in swapped:
        function.__code__ = code
